/*
 * A stream is a queue in the front. stream.c accepts ops at its tail, dispatch.c takes them from
 * its head, and flight.c keeps those that have gone to the worker until a fence covers them.
 */
#ifndef GCD_STREAM_H
#define GCD_STREAM_H

#include "daemon/front/queue/batch.h"
#include "daemon/front/queue/event.h"

enum gcd_op_type {
    GCD_OP_COMMAND, /* For a launch in flight, `number` is the tag that a violation names. */
    GCD_OP_RECORD,
    GCD_OP_WAIT,
    GCD_OP_MARK,  /* `number` is the ticket. */
    GCD_OP_SYNC,  /* `number` is the request's serial. */
    GCD_OP_READ,  /* The same. `index` and `offset` are how far it has come. */
    GCD_OP_STRAY, /* An error of the connection's, which no stream has a claim to. */
    GCD_OP_CHUNK, /* In flight only: `size` bytes of a read. */
    GCD_OP_GRID,  /* In flight only: an indirect grid. */
};

struct gcd_op {
    struct gcd_op *prev, *next;
    uint8_t type;
    bool wants_elapsed;
    bool wakes;     /* For a mark: the client sleeps on the slot. */
    uint8_t weight; /* In the window: 0 for all but the first launch of a scope's graph. */
    uint32_t cost;  /* On the last op of a submit. */
    uint32_t number;
    uint32_t index;
    uint32_t size;
    uint32_t sequence;
    uint32_t fence;       /* The count of the fence that will cover it. */
    uint32_t deadline_ms; /* The administrator's, when it was sent. */
    uint64_t offset;
    uint64_t order_end; /* In flight: the worker cannot run it before it has read this far. */
    struct gcd_command *command;
    struct gcd_record *record;
    struct gcd_run *run;     /* Whose first launch `command` is, until it is unfolded. */
    struct gcd_graph *graph; /* That could stand for the run, or that has been sent from here on. */
    struct gcd_block *bounce;
};

/* deadline.c's, for the oldest op in flight. */
struct gcd_clock {
    uv_timer_t *timer;
    enum {
        GCD_CLOCK_OWN,
        GCD_CLOCK_ADMINISTRATORS,
        GCD_CLOCK_GRACE
    } stage;
    uint64_t started_ns; /* 0 while it is not running. */
    uint32_t overruns;   /* Of other tenants, when it was last set. */
};

/* It is notified whenever ops have finished. */
struct gcd_stream {
    struct gcd_object object;
    struct gcd_tenant *tenant;
    uint64_t id;
    uint64_t created_ns;
    uint32_t flags;
    int32_t priority;
    uint32_t queue_depth;
    uint32_t slot_index;
    struct gcp_slot *slot; /* NULL once it is released and empty. */

    uint64_t stay; /* The tenant's, when these three were brought. */
    uint64_t slot_address;
    struct gcd_block *cell;
    bool must_resume; /* The cell may be set. */

    struct gcd_op *queue;
    uint64_t queued;   /* The cost of the ops. */
    uint32_t op_count; /* Queued and in flight, as if all were unfolded. */
    bool released;
    bool is_leg;         /* It is part of another stream's relay. */
    bool unseen_work;    /* By the default stream. */
    uint64_t seen_epoch; /* Of the default stream. */
    struct gcd_task dispatch;
    struct gcd_relay *relay; /* At work on the first op. */

    struct gcd_op *flight;
    struct gcd_lane *lane;
    struct gcd_standing standing;
    uint32_t weight;
    uint32_t unfenced; /* Weight, since the last fence. */
    uint32_t bounce_bytes;
    uint32_t sequence;
    uint32_t fences_sent, fences_landed, fences_seen;
    bool sent_lately;
    struct gcd_task linger;
    struct gcd_object landing; /* Notified only when ops in flight have finished. */
    uint32_t recalls;          /* Since a fence last landed. */
    struct gcd_pace pace;
    struct gcd_batch batch;
    struct gcd_clock clock;

    uint32_t ticket_accepted, ticket_sent, ticket_reached;
    uint32_t failed_from;      /* The first op in flight that `error` spoils, by sequence. */
    struct gcd_failure *error; /* Waits for a sync or read. Until then, work is skipped. */
    bool refused;              /* The worker has failed an order since the last error was taken. */
    gcp_dim grid;
    bool has_grid;
    bool timing;
    uint64_t elapsed_ns;
    uint64_t traced_ns; /* Where its latest span of a trace ended. */
    uint32_t traced_round;
    uint64_t launches, graph_launches, checked_launches;
    struct gcd_stream *prev, *next;
};

extern const struct gcd_class gcd_stream_class;

/* The tenant's page is ready, and the options are valid. */
int gcd_stream_new(struct gcd_tenant *tenant, const struct gcp_msg_stream_create *options,
                   struct gcd_stream **out, struct gcp_error *error);

/* Its handle has gone. Its work still runs. */
void gcd_stream_release(struct gcd_stream *stream);

/* Fails all its work, that in flight too, unless it has an error already. */
void gcd_stream_cancel(struct gcd_stream *stream, struct gcd_failure *failure);

int gcd_stream_attach(struct gcd_stream *stream, void **out_obstacle, struct gcp_error *error);

/* Settles its tenant, and gives it what it needs to send orders to that worker. */
static inline int gcd_stream_bring(struct gcd_stream *stream, void **out_obstacle,
                                   struct gcp_error *error)
{
    return stream->stay == stream->tenant->stay ? 0
                                                : gcd_stream_attach(stream, out_obstacle, error);
}

/* Gives that back. It has nothing in flight. */
void gcd_stream_detach(struct gcd_stream *stream);

/* Comes before work is added, and orders that with the default stream. */
void gcd_stream_begin_work(struct gcd_stream *stream);

/* Both add an op at the tail. The second takes the caller's reference to `command`. */
struct gcd_op *gcd_stream_add(struct gcd_stream *stream, enum gcd_op_type type);
struct gcd_op *gcd_stream_add_command(struct gcd_stream *stream, struct gcd_command *command);

/* Adds a record of the work so far. The caller gets no reference. */
struct gcd_record *gcd_stream_add_record(struct gcd_stream *stream);

static inline struct gcd_op *gcd_stream_pop(struct gcd_stream *stream)
{
    struct gcd_op *op = stream->queue;
    DL_DELETE(stream->queue, op);
    stream->has_grid = false;
    return op;
}

/* Comes after the commands of a submit or replay, which arrived in a frame of `frame_size`. */
void gcd_stream_charge(struct gcd_stream *stream, size_t frame_size);

/* Whether it holds so much more than its depth that its connection must wait. */
bool gcd_stream_is_crowded(const struct gcd_stream *stream);

/* For a released stream that has become empty. It may free the stream. */
void gcd_stream_retire(struct gcd_stream *stream);

/* dispatch.c: the stream's task. */
void gcd_stream_dispatch(void *owner);

/* ---- op.c ---- */

static inline void gcd_stream_count_ops(struct gcd_stream *stream, int32_t change)
{
    stream->op_count += (uint32_t)change;
    stream->tenant->op_count += (uint32_t)change;
}

/* An op that is on no list yet. */
struct gcd_op *gcd_op_new(struct gcd_stream *stream, enum gcd_op_type type);

/* Frees the spare ops, each of which would keep a page of an otherwise empty heap. */
void gcd_ops_shrink(void);

/* Ends an op that is on no list: well, or for the reason in `failure`. That of a run ends only
 * well, and only if the run is plain. */
void gcd_op_finish(struct gcd_stream *stream, struct gcd_op *op, struct gcd_failure *failure);

/* Makes an op that has come out of flight unrun fit to be sent again. */
void gcd_op_reset(struct gcd_stream *stream, struct gcd_op *op);

#endif

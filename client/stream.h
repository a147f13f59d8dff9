/* Streams, and how work is queued on them. Unless noted, these run under the connection's lock. */
#ifndef GCI_STREAM_H
#define GCI_STREAM_H

#include "client/connection.h"

/* The work that an open scope holds. */
struct gci_batch {
    struct gcp_bytes commands;
    struct gcp_bytes ends;    /* A gci_end for each command. */
    struct gcp_bytes objects; /* References. A launch has its kernel, then one for each argument. */
    uint32_t count;
    uint32_t launch_count;
    uint64_t shape; /* A hash of the opcodes and the launches' keys. */
};

struct gci_end {
    uint32_t command_bytes;
    uint32_t object_count;
};

/* The mark that waits with a timeout share while no work is added, so that a caller who polls
 * leaves nothing new in the daemon each time. */
struct gci_probe {
    uint64_t ticket;
    uint64_t own_cost;     /* The stream's work before it. */
    uint64_t ordered_cost; /* Stands for the work of other streams that it follows. */
    _Atomic bool is_open;  /* No wait has seen it reached. */
    struct gci_call *await;
};

struct gc_stream {
    struct gci_object object;
    gc_stream_info info;
    uint32_t slot_index;
    const void *thread; /* That a per-thread stream belongs to. */
    bool destroyed;

    _Atomic uint64_t ticket; /* The latest. The wire and the page have only the low half. */
    uint64_t cost_sent;
    _Atomic uint64_t cost_done;    /* As far as is known. */
    _Atomic uint64_t cost_checked; /* The errors of this much work have been asked for. */
    uint64_t milestone;            /* The ticket before the latest `command_count` commands. */
    uint32_t command_count;
    struct gci_probe probe;
    _Atomic int64_t nap_ns; /* For its next sync that may not poll. */

    uint32_t scope_depth;
    bool scope_split; /* Part of the open scope has been submitted. */
    struct gci_batch held;
    struct gci_shape *shapes;

    gc_buffer *_Atomic workspace; /* For a library's matrix products. */
    struct gci_staging *_Atomic staging;
    _Atomic bool staging_in_use;
    gc_stream *prev, *next;
};

/* NULL if the connection has no fence page. Needs no lock. */
static inline const struct gcp_slot *gci_slot(const gc_stream *stream)
{
    const struct gcp_slot *page = atomic_load_explicit(
        &stream->object.client->devices[stream->info.device].page, memory_order_acquire);
    return page ? page + stream->slot_index : NULL;
}

/* Whether work on each follows the other's earlier work. */
static inline bool gci_are_ordered(const gc_stream *one, const gc_stream *other)
{
    uint32_t flags = one->info.flags | other->info.flags;
    return one != other && one->info.device == other->info.device && (flags & GC_STREAM_DEFAULT) &&
           !(flags & GC_STREAM_NON_BLOCKING);
}

/* ---- queue.c ---- */

/* Takes the connection's lock, once the stream's queue has room. Gives GC_ERR_STATE if the stream
 * has been destroyed, as a kept scope's may be. */
gc_status gci_lock_with_room(gc_stream *stream);

/* Takes the lock for work that an open scope would hold, and so needs room only if there is none.
 */
gc_status gci_queue_begin(gc_stream *stream);

/* Submits what other streams hold that work on this one, or a use of `object`, has to follow.
 * Either may be NULL. */
gc_status gci_flush_others(gc_client *client, const gc_stream *stream, const void *object);

/* Notes an object, or NULL, that the next command uses. */
static inline void gci_queue_use(gc_stream *stream, void *object)
{
    if (stream->scope_depth && gcp_bytes_reserve(&stream->held.objects, sizeof object))
        gcp_bytes_append(&stream->held.objects, &(void *){gci_ref(object)}, sizeof object);
}

/* Holds the command if a scope is open, and otherwise submits it. */
gc_status gci_queue_add(gc_stream *stream, const struct gcp_message *command);

/* What a launch adds to its scope's shape: all that the daemon would build another graph for. */
static inline uint32_t gci_launch_key(const struct gcp_msg_execute *launch)
{
    return launch->kernel << 3 | !gcp_launch_is_plain(launch) << 2 |
           (launch->mode == GCP_MODE_UNCHECKED) << 1 | (launch->timeout_ms != 0);
}

/* Holds a command that is encoded already. `key` is a launch's, or 0. */
gc_status gci_queue_hold(gc_stream *stream, gcp_bin command, uint32_t key);

/* Whether the open scope can hold these commands as well, and has the memory for them. */
bool gci_queue_reserve(gc_stream *stream, size_t bytes, uint32_t count, size_t object_bytes);

/* Submits it now, after whatever is held. */
gc_status gci_submit(gc_stream *stream, const struct gcp_message *command);

/* Without the lock: all of the above, for a command that uses up to two objects. */
gc_status gci_queue(gc_stream *stream, const struct gcp_message *command, void *first,
                    void *second);

/* Sends a submit or replay, and counts it against the queue's depth. */
gc_status gci_send_work(gc_stream *stream, const struct gcp_message *request,
                        uint32_t command_count);

gc_status gci_flush(gc_stream *stream);

static inline gcp_bin gci_batch_command(const struct gci_batch *batch, uint32_t index)
{
    const struct gci_end *ends = (const struct gci_end *)batch->ends.data;
    uint32_t start = index ? ends[index - 1].command_bytes : 0;
    return (gcp_bin){batch->commands.data + start, ends[index].command_bytes - start};
}

/* What the daemon counts against the client for storing it as a scope. */
static inline uint64_t gci_batch_stored_bytes(const struct gci_batch *batch)
{
    return batch->commands.size + (uint64_t)batch->count * 64;
}

/* A command is a short array, so its opcode is its second byte. */
static inline uint32_t gci_command_opcode(gcp_bin command)
{
    return (unsigned char)command.data[1];
}

void gci_batch_fini(struct gci_batch *batch);

/* ---- shapes.c ---- */

/* Sends what is held, as a replay of an earlier scope if there is one like it. */
gc_status gci_shapes_send(gc_stream *stream);
void gci_shapes_fini(gc_stream *stream);

/* ---- sync.c ---- */

gc_status gci_mark(gc_stream *stream, uint64_t *out_ticket);

/* Before a stream goes: has the error of its unchecked work kept for the next sync or read. */
void gci_hand_on_error(gc_stream *stream);

void gci_probe_fini(gc_stream *stream);

/* The rest run without the lock. */

/* Whether a mark is known to have been reached. Ticket 0 has been. */
bool gci_has_reached(const gc_stream *stream, uint64_t ticket);

/* Waits for a mark, and takes no error. */
gc_status gci_await(gc_stream *stream, uint64_t ticket);

/* Waits until the deadline for all that a sync, or a read, would wait for. It takes no error, so
 * that after a timeout the stream goes on skipping work. */
gc_status gci_settle(gc_stream *stream, bool for_read, uint64_t deadline_ns);

/* Submits what is held, and starts a sync or read. Frees the call if that fails. */
gc_status gci_report_start(gc_stream *stream, struct gci_call *call, struct gcp_message *request,
                           uint64_t deadline_ns);

/* Waits for a call and gives its result, or abandons it at the deadline. In either case the call
 * is the caller's to free only if this succeeds. */
gc_status gci_call_conclude(gc_client *client, struct gci_call *call, uint64_t deadline_ns);

/* ---- page.c, without the lock. Each returns whether the ticket has been reached. ---- */

bool gci_page_spin(const struct gcp_slot *slot, uint32_t ticket, uint64_t end_ns);

/* For the ticket of a mark that wakes. */
bool gci_page_doze(gc_stream *stream, uint32_t ticket);

/* ---- staging.c ---- */

void gci_staging_fini(gc_stream *stream);

#endif

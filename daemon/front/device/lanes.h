/*
 * Who may put work on a device. A stream borrows a lane while it has work in flight.
 *
 * Some driver calls wait for every running kernel and stall all launches meanwhile. For those, new
 * work is held back briefly so that the lanes drain. If they do not, everyone goes on except the
 * lanes that were in the way, and when those are empty it is tried again for twice as long.
 */
#ifndef GCD_LANES_H
#define GCD_LANES_H

#include "daemon/front/core/child.h"

struct gcd_worker;
struct gcd_stream;

struct gcd_lane {
    struct gcd_stream *stream; /* NULL while it is free. */
    bool in_the_way;
    bool is_new;     /* Until its stream's next dispatch, which makes a turn up to a window long. */
    uint64_t period; /* In which it was taken. */
    struct gcd_lane *next;
};

/* The lanes that are lent, and were taken in this period and in the one before. */
struct gcd_young {
    uint64_t period;
    uint32_t counts[2];
};

/* A stream's part. */
struct gcd_standing {
    uint64_t promised_in; /* The round in which a lane is kept for it. */
    uint64_t joined;      /* When it last lined up. */
    uint64_t returned;    /* When it last gave a lane back. */
    uint64_t weight;      /* That it has sent in its turn. */
};

struct gcd_lanes {
    struct gcd_lane all[GCD_LANES];
    /* Stacks, so that few are in use: the hardware has fewer queues than there are lanes. */
    struct gcd_lane *free[GCD_PRIORITIES];
    /* Streams that found none free are parked on it, in order. Holders then take turns. */
    struct gcd_object line[GCD_PRIORITIES];
    struct gcd_task hand_on;
    uint32_t promised[GCD_PRIORITIES]; /* Free, but kept for the streams that were woken. */
    uint64_t moved_ns[GCD_PRIORITIES]; /* When the last of those was. */
    uint64_t round;                    /* A promise ends with it. Never 0. */
    bool rationed[GCD_PRIORITIES];     /* A stream waits because its tenant has some already. */
    uint32_t lent[GCD_PRIORITIES];
    struct gcd_young young[GCD_PRIORITIES];
    uint32_t busy_count;

    enum {
        GCD_LANES_OPEN,
        GCD_LANES_DRAINING,
        GCD_LANES_BLOCKED,
        GCD_LANES_CALLING
    } state;
    struct gcd_job *jobs; /* Waiting for an idle device. */
    bool urgent;
    uint64_t litter_bytes; /* What the jobs that can wait would give back. */
    uint32_t in_the_way_count;
    uint64_t window_ms;
    uv_timer_t *timer;
    struct gcd_task resume;
};

void gcd_lanes_init(struct gcd_worker *worker);

/* For a worker that has gone. Fails the jobs that wait. */
void gcd_lanes_stop(struct gcd_worker *worker);

/* NULL if a stream may send work now, and otherwise what to park it on. */
struct gcd_object *gcd_lanes_obstacle(struct gcd_stream *stream);

/* For a stream that has no obstacle. */
struct gcd_lane *gcd_lane_take(struct gcd_stream *stream);
void gcd_lane_return(struct gcd_stream *stream);

/* Like gcd_worker_call(), for a call that needs an idle device and that a client waits for. */
void gcd_lanes_call(struct gcd_worker *worker, struct gcd_job *job);

/* The same for one that frees `bytes`. It waits for an idle moment, unless many do. */
void gcd_lanes_call_later(struct gcd_worker *worker, struct gcd_job *job, uint64_t bytes);

/* Makes those calls as soon as it can. The worker is notified after them. */
void gcd_lanes_tidy(struct gcd_worker *worker);

#endif

/*
 * Priorities and weighted shares within a worker. The device cannot take back what it has been
 * given, so they come from holding launches in the front and keeping little in flight.
 *
 * Only wide work is ever held: a client's launches of one priority, while their blocks are more
 * than half of the device's processors. Narrower work runs beside whatever else there is.
 */
#ifndef GCD_SHARES_H
#define GCD_SHARES_H

#include "daemon/front/core/child.h"

struct gcd_stream;
struct gcd_tenant;
struct gcd_worker;

/* A tenant's claim at one priority. */
struct gcd_share {
    struct gcd_tenant *tenant;
    int level; /* The priority, from 0. */
    uint32_t weight;
    uint32_t width;         /* The sum over its streams. */
    uint32_t streams;       /* That have launches in flight. */
    uint32_t waiters;       /* Its streams that have a wide launch to send. */
    struct gcd_object gate; /* That those which it holds are parked on. */
    bool listed;
    bool fills;          /* Its launches leave no room for others', so overlap gains nothing. */
    uint64_t virtual_ns; /* Its device time, as if it had the default weight. */
    uint64_t moved_ns;   /* When its work last started or landed. */
    uint64_t grace_ns;   /* Until when it counts as running, with nothing in flight. */
    struct gcd_share *prev, *next;
};

/* What the shares of one priority add up to. */
struct gcd_level {
    uint32_t running;               /* With work in flight. */
    uint32_t waiting;               /* Held, or expected back. */
    const struct gcd_share *holder; /* Whose turn it is, or NULL. */
    bool takes_turns;
    bool pressed; /* It has work, and a higher priority is in its way. */
    bool relief_taken;
    uint64_t least_ns; /* The lowest virtual time. It never falls far. */
    uint64_t served_ns;
    uint64_t relief_ns; /* Not 0 while higher priorities make way: when they last landed. */
};

/* A stream's part. */
struct gcd_pace {
    uint32_t width;       /* Its most blocks in flight, up to the processors. */
    uint32_t width_fence; /* The fence after which that falls to `later_width`. */
    uint32_t later_width;
    bool waits;         /* It is one of its share's waiters. */
    bool asked;         /* In this dispatch, which clears it first. */
    uint64_t since_ns;  /* When the oldest wide launch in flight could start; 0 with none. */
    uint64_t launch_ns; /* About what one takes; 0 if that is not known. */
};

struct gcd_shares {
    struct gcd_share *list; /* Those that have had wide work lately. */
    uint32_t count;
    struct gcd_level levels[GCD_PRIORITIES];
    uint64_t charged_ns;
    uint64_t surveyed_ns; /* When `levels` was made; 0 if it is out of date. */
    uint64_t stands_ns;   /* See gcd_levels_stand(). */
    uint64_t rests_ns;    /* What that was when those that are held were last looked at. */
    uint64_t recheck_ns;  /* When a grace ends; 0 for none. */
    uv_timer_t *timer;
    struct gcd_task watch, review;
};

void gcd_shares_init(struct gcd_worker *worker);
void gcd_shares_stop(struct gcd_worker *worker);

/* The blocks of a launch, or of a graph's launches. */
struct gcd_breadth {
    uint64_t most, mean;
};

static inline uint64_t gcd_blocks_in(const gcp_dim grid)
{
    return (uint64_t)grid[0] * grid[1] * grid[2];
}

/* Takes in one of `count` launches. */
static inline void gcd_breadth_add(struct gcd_breadth *breadth, uint64_t blocks, uint32_t count)
{
    breadth->most = GCP_MAX(breadth->most, blocks);
    breadth->mean += blocks / count;
}

/* Whether some tens of such launches at once would take nobody's turn. */
bool gcd_shares_is_brief(const struct gcd_stream *stream, struct gcd_breadth breadth);

/* Whether the stream may send a launch or a graph. If not, it has been parked. Either way it counts
 * as waiting, until one of the next two calls. */
bool gcd_shares_admit(struct gcd_stream *stream, struct gcd_breadth breadth);

/* The launch is being sent. Returns its least weight in a window whose whole is `window`. */
uint32_t gcd_shares_send(struct gcd_stream *stream, uint64_t blocks, uint32_t window);

/* The stream has no launch to send, or something else keeps it from that. */
void gcd_shares_withdraw(struct gcd_stream *stream);

/* A fence has landed, and with it `launches` launches and graphs. */
void gcd_shares_land(struct gcd_stream *stream, uint32_t launches);

/* The tenant has nothing in flight. */
void gcd_shares_leave(struct gcd_tenant *tenant);

#endif

/*
 * The launches of a scope that a graph stands for. They are queued and sent as one op, so a replay
 * costs the same however many they are. Whatever needs them one by one unfolds that op first.
 */
#ifndef GCD_RUN_H
#define GCD_RUN_H

#include "daemon/front/queue/stream.h"

/* Its commands never change. A scope whose own have changed makes another. */
struct gcd_run {
    struct gcd_object object;
    uint64_t serial;
    uint64_t vetted_in; /* See gcd_run_can_go(). */
    struct gcd_breadth breadth;
    bool is_plain; /* No variable or store has to hear of its launches. */
    uint32_t checked_count;
    uint32_t count;
    struct gcd_command *commands[];
};

struct gcd_run *gcd_run_new(struct gcd_command *const *commands, uint32_t count);

/* Adds its op at the stream's tail. */
void gcd_run_add(struct gcd_stream *stream, struct gcd_run *run, struct gcd_graph *graph);

/* Whether none of its launches has an obstacle, and all are at hand. */
bool gcd_run_can_go(struct gcd_run *run, struct gcd_tenant *tenant);

/* If the op is a run's, leaves it only the first launch, and puts ops for the others behind it. */
void gcd_run_unfold(struct gcd_stream *stream, struct gcd_op **list, struct gcd_op *op);

/* Does that to all that the stream has in flight. */
void gcd_runs_unfold(struct gcd_stream *stream);

/* How many ops it would be if it were unfolded. */
static inline uint32_t gcd_op_length(const struct gcd_op *op)
{
    return op->run ? op->run->count : 1;
}

#endif

/* A run of launches, of a scope or a batch, that the device replays as one. */
#ifndef GCD_GRAPH_H
#define GCD_GRAPH_H

#include "daemon/front/queue/stream.h"

/* It is built in the background, and is done when that has ended. Until it is usable, its launches
 * go singly. It holds no buffer: a node whose command has changed is rewritten before it runs. */
struct gcd_graph {
    struct gcd_object object;
    struct gcd_tenant *tenant;
    struct gcd_worker *worker;
    uint64_t stay; /* It is of no use once the tenant's is another. */
    uint64_t token;
    uint64_t run_serial; /* Of the run that its nodes hold, or 0. */
    bool usable;
    bool any_checked;
    struct gcp_bytes draft; /* Where a batch composes an order, to compare it with a node's. */
    uint32_t node_count;
    struct {
        struct gcd_kernel *kernel;
        bool checked;
        uint64_t serial;        /* Of the command that the node holds, or a batch's tag for it. */
        struct gcp_bytes order; /* What the node of a batch holds. */
    } nodes[];
};

/* Whether a command can be a node. */
bool gcd_graph_accepts(const struct gcd_command *command);

/* NULL if it cannot be started now, as when the tenant has several being built, or when some of
 * what it uses has yet to be brought to the worker. */
struct gcd_graph *gcd_graph_new(struct gcd_stream *stream, struct gcd_command *const *commands,
                                uint32_t count);

static inline bool gcd_graph_node_fits(const struct gcd_graph *graph, uint32_t node,
                                       const struct gcd_command *command)
{
    return graph->nodes[node].kernel == command->kernel &&
           graph->nodes[node].checked == command->checked;
}

bool gcd_graph_launches(const struct gcd_graph *graph, const void *kernel);

/* Orders a node's change to a command that fits it. The order is valid until the next is made. */
struct gcd_order *gcd_graph_update(const struct gcd_graph *graph, uint32_t node,
                                   struct gcd_stream *stream, const struct gcd_command *command);

/* Whether it is still of use, and has the same kernels, in the same modes and the same order. */
bool gcd_graph_fits(const struct gcd_graph *graph, struct gcd_command *const *commands,
                    uint32_t count);

#endif

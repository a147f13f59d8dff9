/* A launch passes the stream's window, the lanes and the shares, and gets the fences that its
 * deadline needs. */
#include "daemon/front/queue/launch.h"

#include <inttypes.h>

#include "daemon/front/queue/deadline.h"
#include "daemon/front/queue/flight.h"
#include "daemon/front/queue/graph.h"
#include "daemon/front/queue/run.h"
#include "daemon/front/queue/trace.h"

#define FEW_LANES 16
#define NODES_PER_WEIGHT 32 /* A long graph takes more of the driver's queue than a launch. */

int gcd_launch_check_resident(const struct gcd_command *command, const gcp_dim grid,
                              void **out_obstacle, struct gcp_error *error)
{
    uint32_t threads = (uint32_t)gcd_blocks_in(command->block);
    uint32_t processors = command->kernel->module->tenant->device->info.processors;
    struct gcd_blocks blocks = {command->checked,      threads, threads, threads,
                                command->shared_bytes, 0};
    struct gcd_fit fit = {0};
    int status = gcd_kernel_fit(command->kernel, blocks, &fit, out_obstacle, error);
    if (status || gcd_blocks_in(grid) <= (uint64_t)fit.blocks * processors)
        return status;
    return gcp_fail(error, GCP_ERR_ARGUMENT,
                    "kernel %.200s: a cooperative grid of %" PRIu64
                    " blocks is too large to be resident: "
                    "in %s mode the device holds %u such blocks, %u on each of %u multiprocessors",
                    command->kernel->symbol->name, gcd_blocks_in(grid),
                    command->checked ? "checked" : "unchecked", fit.blocks * processors, fit.blocks,
                    processors);
}

/* That of a graph which stands for the first ops, or zeros if it cannot run now. */
static struct gcd_breadth graph_breadth(const struct gcd_stream *stream,
                                        const struct gcd_graph *graph)
{
    const struct gcd_op *op = stream->queue;
    struct gcd_tenant *tenant = stream->tenant;
    if (!graph || !graph->usable || graph->stay != tenant->stay)
        return (struct gcd_breadth){0};
    if (op->run)
        return gcd_run_can_go(op->run, tenant) ? op->run->breadth : (struct gcd_breadth){0};
    struct gcd_breadth breadth = {0};
    for (uint32_t node = 0; node < graph->node_count; node++, op = op->next) {
        if (!gcd_command_can_go(op->command, tenant))
            return (struct gcd_breadth){0};
        gcd_breadth_add(&breadth, gcd_blocks_in(op->command->grid), graph->node_count);
    }
    return breadth;
}

static void add_launch(struct gcd_stream *stream, uint32_t weight)
{
    struct gcd_op *op = gcd_stream_pop(stream);
    uint32_t launches = gcd_op_length(op);
    stream->launches += launches;
    stream->tenant->launches += launches;
    stream->tenant->device->launches += launches;
    stream->checked_launches += op->run ? op->run->checked_count : op->command->checked;
    gcd_flight_add(stream, op, (uint8_t)weight);
}

/* A worker with nothing else to do can start while the books are made up. */
static void hurry(const struct gcd_stream *stream)
{
    struct gcd_worker *worker = stream->tenant->worker;
    if (stream->unfenced || worker->lanes.busy_count > FEW_LANES)
        return;
    worker->orders.is_urgent = true;
    gcd_orders_flush(worker);
}

/* The first op's graph is up to date. */
static void order_graph(struct gcd_stream *stream)
{
    const struct gcd_graph *graph = stream->queue->graph;
    struct gcd_order *order = gcd_flight_order(stream, GCD_ORDER_GRAPH_LAUNCH, 0);
    order->graph = graph->token;
    order->has_deadline = stream->queue->deadline_ms != 0;
    hurry(stream);
    stream->graph_launches++;
    stream->tenant->device->graph_launches++;
}

static void send_run(struct gcd_stream *stream, uint32_t weight)
{
    struct gcd_op *op = stream->queue;
    struct gcd_graph *graph = op->graph;
    const struct gcd_run *run = op->run;
    for (uint32_t node = 0; graph->run_serial != run->serial && node < run->count; node++) {
        if (graph->nodes[node].serial != run->commands[node]->serial)
            gcd_graph_update(graph, node, stream, run->commands[node]);
        graph->nodes[node].serial = run->commands[node]->serial;
    }
    graph->run_serial = run->serial;
    op->number = (uint32_t)op->command->serial;
    order_graph(stream);
    add_launch(stream, GCP_MAX(weight, 1 + run->count / NODES_PER_WEIGHT));
    if (!run->is_plain || op->deadline_ms)
        gcd_run_unfold(stream, &stream->flight, op);
}

static void send_batch(struct gcd_stream *stream)
{
    gcd_batch_load(stream);
    order_graph(stream);
    for (uint32_t node = 0; node < stream->batch.graph->node_count; node++)
        add_launch(stream, 1);
    gcd_flight_drain(stream);
}

static void send_single(struct gcd_stream *stream, const gcp_dim grid, uint32_t weight)
{
    const struct gcd_command *command = stream->queue->command;
    gcd_run_unfold(stream, &stream->queue, stream->queue);
    GCD_CLEAR(stream->queue->graph);
    struct gcd_order *order =
        gcd_flight_order(stream, GCD_ORDER_LAUNCH, gcd_command_order_bytes(command));
    gcd_command_describe(command, order);
    memcpy(order->launch.grid, grid, sizeof order->launch.grid);
    stream->queue->number = order->tag;
    hurry(stream);
    add_launch(stream, weight);
}

static void send_gemm(struct gcd_stream *stream, uint32_t weight)
{
    struct gcb_gemm gemm = gcd_command_gemm(stream->queue->command);
    gemm.watch = (const struct gcb_watch *)stream->slot_address;
    memcpy(gcd_flight_order(stream, GCD_ORDER_GEMM, sizeof gemm)->params, &gemm, sizeof gemm);
    add_launch(stream, weight);
}

/* The graph that the first ops can go as now, or NULL. A launch that is timed goes in no batch. */
static const struct gcd_graph *choose_graph(struct gcd_stream *stream, bool has_deadline,
                                            struct gcd_breadth *out_breadth)
{
    const struct gcd_graph *scopes = stream->queue->graph, *graph = scopes;
    if (!graph && !has_deadline && !stream->timing && !gcd_is_traced(stream))
        graph = gcd_batch_find(stream);
    *out_breadth = graph_breadth(stream, graph);
    return out_breadth->most && (scopes || gcd_shares_is_brief(stream, *out_breadth)) ? graph
                                                                                      : NULL;
}

bool gcd_launch_send(struct gcd_stream *stream, const gcp_dim grid)
{
    struct gcd_op *op = stream->queue;
    bool has_deadline = gcd_deadline_assign(stream, op);
    if (stream->weight >= GCD_WINDOW)
        return false;
    struct gcd_breadth breadth;
    const struct gcd_graph *graph = choose_graph(stream, has_deadline, &breadth);
    if (!graph)
        breadth.most = breadth.mean = gcd_blocks_in(grid);
    /* The shares come first, so that a stream which they hold takes no lane from the others. */
    if (!gcd_shares_admit(stream, breadth)) {
        gcd_flight_drain(stream);
        return false;
    }
    if (!gcd_flight_admit(stream)) {
        /* Nobody is to be held for one that may be waiting for a long kernel of its own. */
        if (stream->tenant->lanes[stream->priority + 1].held)
            gcd_shares_withdraw(stream);
        return false;
    }
    if (has_deadline)
        gcd_flight_drain(stream);
    uint32_t weight = gcd_shares_send(stream, breadth.most, GCD_WINDOW);
    if (stream->must_resume && (graph ? graph->any_checked : op->command->checked)) {
        gcd_flight_order(stream, GCD_ORDER_RESUME, 0);
        stream->must_resume = false;
    }
    if (graph && op->run)
        send_run(stream, weight);
    else if (graph)
        send_batch(stream);
    else if (op->command->kernel)
        send_single(stream, grid, weight);
    else
        send_gemm(stream, weight);
    if (has_deadline) {
        gcd_flight_drain(stream);
        if (stream->flight == op)
            gcd_deadline_restart(stream);
    }
    return true;
}

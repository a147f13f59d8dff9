/* Hands orders to the back end. */
#include "daemon/common/util.h"
#include "daemon/worker/fences.h"
#include "daemon/worker/worker.h"
#include "protocol/page.h"

static struct gcb_lane *queues[GCD_LANES];

struct gcb_launch gcd_launch_of(const struct gcd_order *order)
{
    const uint32_t *grid = order->launch.grid, *block = order->launch.block;
    return (struct gcb_launch){
        .kernel = (struct gcb_kernel *)order->launch.kernel,
        .grid = {grid[0], grid[1], grid[2]},
        .block = {block[0], block[1], block[2]},
        .shared_bytes = order->launch.shared_bytes,
        .param_bytes = order->launch.param_bytes,
        .params = order->params,
        .watch = (struct gcb_watch *)order->slot,
        .tag = order->tag,
        .cooperative = order->launch.cooperative,
        .checked = order->launch.checked,
        .cell = order->cell,
        .extent_count = order->launch.extent_count,
        .extents = (const void *)(order->params + gcd_round_up(order->launch.param_bytes, 8)),
    };
}

static struct gcb_stamp *stamp(struct gcb_lane *queue)
{
    struct gcp_error error;
    struct gcb_stamp *taken;
    if (gcd_backend->stamp(queue, &taken, &error))
        gcd_worker_lose(&error);
    return taken;
}

static int perform(struct gcb_lane *queue, const struct gcd_order *order, struct gcp_error *error)
{
    struct gcb_graph *graph = (struct gcb_graph *)order->graph;
    struct gcb_launch launch;
    switch (order->type) {
    case GCD_ORDER_LAUNCH:
        launch = gcd_launch_of(order);
        return gcd_backend->launch(queue, &launch, error);
    case GCD_ORDER_GRAPH_UPDATE:
        launch = gcd_launch_of(order);
        return gcd_backend->graph_update(graph, order->node, &launch, error);
    case GCD_ORDER_GRAPH_LAUNCH:
        return gcd_backend->graph_launch(queue, graph, error);
    case GCD_ORDER_RESUME:
        return gcd_backend->resume(queue, order->cell, error);
    case GCD_ORDER_COPY:
        return gcd_backend->copy(queue, order->move.to, order->move.from, order->move.size,
                                 order->move.flags, error);
    case GCD_ORDER_COPY_STRIDED:
        return gcd_backend->copy_strided(queue, (const void *)order->params, error);
    case GCD_ORDER_GEMM:
        return gcd_backend->gemm(queue, (const void *)order->params, error);
    default:
        return gcd_backend->fill(queue, order->move.to, order->move.size, order->move.from,
                                 order->move.width, order->move.flags, error);
    }
}

static void submit_work(struct gcb_lane *queue, const struct gcd_order *order)
{
    struct gcp_error error, lasting;
    struct gcp_slot *slot = (struct gcp_slot *)order->slot;
    if (slot->status && order->type != GCD_ORDER_GRAPH_UPDATE)
        return;

    if (gcd_fences_make_way(order->lane, &error))
        gcd_worker_lose(&error);
    struct gcb_stamp *start = order->timed ? stamp(queue) : NULL;
    int status = perform(queue, order, &error);
    if (start)
        gcd_fences_note_span(order->lane, start, stamp(queue));
    struct gcb_signal signal = {0};
    if (!status && !start && order->type == GCD_ORDER_GRAPH_LAUNCH && !order->has_deadline &&
        gcd_backend->graph_signal)
        signal = gcd_backend->graph_signal((const struct gcb_graph *)order->graph);
    gcd_fences_note_work(order->lane, signal);
    if (!status)
        return;
    if (gcd_backend->check(queue, &lasting))
        gcd_worker_lose(&lasting);
    /* The status stops earlier launches too, so only what has finished by now is good. */
    gcd_fences_collect();
    slot->status = (uint32_t)status;
    gcd_report_add((struct gcd_report){.type = GCD_REPORT_FAILED, .lane = order->lane}, &error);
    gcd_reports_send();
}

void gcd_submit_order(const struct gcd_order *order)
{
    struct gcp_error error;
    struct gcb_lane **queue = &queues[order->lane];
    if (!*queue &&
        gcd_backend->lane_create(order->lane / GCD_LANES_PER_PRIORITY - 1, queue, &error))
        gcd_worker_lose(&error);
    if (order->type != GCD_ORDER_FENCE)
        submit_work(*queue, order);
    else if (gcd_fences_add(*queue, order, &error))
        gcd_worker_lose(&error);
}

/* A stand-in worker's submit thread and its device. Copies, fills and launches really happen. */
#include <sys/eventfd.h>

#include "protocol/page.h"
#include "tests/fuzz/requests/peer.h"
#include "tests/fuzz/requests/stand_in.h"

/* No model looks at a longer copy or fill, so those only touch this much. */
#define MOST_MOVED_BYTES 4096

static void report(struct gcd_child *child, struct gcd_report report, int code)
{
    struct gcp_error error = {code, "the stand-in says so"};
    require(gcp_ring_has_room(&child->reports, sizeof report + sizeof error));
    gcp_ring_write(&child->reports, &report, sizeof report);
    if (code)
        gcp_ring_write(&child->reports, &error, sizeof error);
    if (gcp_ring_claim_doorbell(&child->reports))
        eventfd_write(child->report_bell, 1);
}

static struct gcb_watch *watch_of(const struct gcd_child *child, const struct gcd_order *order)
{
    require(holding_at(child, order->slot, sizeof(struct gcp_slot))->kind == PIN);
    return memory_at(child, order->slot, sizeof(struct gcp_slot));
}

static const struct step_params *params_of(const struct gcd_order *order)
{
    return (const void *)order->params;
}

static void check_launch(const struct gcd_child *child, const struct gcd_order *order)
{
    const struct holding *module = holding_find(child, MODULE, order->launch.kernel);
    const struct step_params *params = params_of(order);
    const struct gcb_extent *extent = (const void *)(params + 1);
    require(order->launch.param_bytes == sizeof *params);
    require(order->launch.grid[0] && order->launch.grid[1] && order->launch.grid[2]);
    require(!order->launch.checked || !(module->traits & (HAS_NO_GUARDS | IS_REFUSED)));
    require(order->cell < GCB_MAX_CELLS);
    require((const char *)(extent + order->launch.extent_count) <=
            (const char *)order + order->size);
    for (uint32_t i = 0; i < order->launch.extent_count; i++, extent++) {
        require(
            extent->param == GCB_NO_PARAM ||
            (extent->param < 3 && ((const uint64_t *)params)[extent->param] == extent->address));
        if (extent->size)
            holding_at(child, extent->address, extent->size);
    }
    /* Others may pass any number as a pointer. */
    if (peer_of_value(params->value)) {
        require(order->launch.extent_count == (order->launch.checked ? 2 : 0));
        holding_at(child, params->out, 8);
        holding_at(child, params->in, 8);
    }
}

static void check_side(const struct gcd_child *child, const struct gcd_order *order,
                       uint64_t address, uint32_t host_flag)
{
    require(order->move.size);
    require((holding_at(child, address, order->move.size)->kind == PIN) ==
            !!(order->move.flags & host_flag));
}

/* No model looks at a strided copy, so it is only checked. */
static void check_rows(const struct gcd_child *child, const struct gcb_strided *copy,
                       const struct gcb_pitched *side, uint32_t host_flag)
{
    uint64_t slice = (copy->height - 1) * side->row_pitch + copy->width;
    require(copy->width && copy->height > 1 && copy->depth);
    require(side->row_pitch >= copy->width && side->slice_pitch >= slice);
    uint64_t span = (copy->depth - 1) * side->slice_pitch + slice;
    require((holding_at(child, side->address, span)->kind == PIN) == !!(copy->flags & host_flag));
}

void order_check(const struct gcd_child *child, const struct gcd_order *order)
{
    require(order->lane < GCD_LANES);
    watch_of(child, order);
    if (order->type == GCD_ORDER_LAUNCH || order->type == GCD_ORDER_GRAPH_UPDATE)
        check_launch(child, order);
    if (order->type == GCD_ORDER_GRAPH_LAUNCH || order->type == GCD_ORDER_GRAPH_UPDATE)
        holding_find(child, GRAPH, order->graph);
    if (order->type == GCD_ORDER_COPY || order->type == GCD_ORDER_FILL)
        check_side(child, order, order->move.to, GCB_COPY_TO_HOST);
    if (order->type == GCD_ORDER_COPY)
        check_side(child, order, order->move.from, GCB_COPY_FROM_HOST);
    if (order->type == GCD_ORDER_COPY_STRIDED) {
        const struct gcb_strided *copy = (const void *)order->params;
        check_rows(child, copy, &copy->to, GCB_COPY_TO_HOST);
        check_rows(child, copy, &copy->from, GCB_COPY_FROM_HOST);
    }
}

/* ---- The submit thread ---- */

static struct gcd_order *queue(struct gcd_child *child, const struct gcd_order *order)
{
    struct work *work = gcd_alloc(sizeof *work + order->size);
    work->order = memcpy(work + 1, order, order->size);
    DL_APPEND(child->work, work);
    return work->order;
}

/* A node's size changes with its count of extents. */
static void update_graph(struct holding *graph, const struct gcd_order *update)
{
    struct gcp_bytes nodes = {0};
    uint32_t index = 0;
    for (uint64_t at = 0; at < graph->size; index++) {
        const struct gcd_order *node = (const void *)(graph->memory + at);
        at += node->size;
        if (index == update->node) {
            require(node->launch.kernel == update->launch.kernel &&
                    node->launch.checked == update->launch.checked);
            node = update;
        }
        gcp_bytes_append(&nodes, node, node->size);
    }
    require(update->node < index);
    free(graph->memory);
    graph->memory = nodes.data;
    graph->size = nodes.size;
}

static void launch_graph(struct gcd_child *child, const struct gcd_order *order)
{
    const struct holding *graph = holding_find(child, GRAPH, order->graph);
    for (uint64_t at = 0; at < graph->size;) {
        struct gcd_order *node = queue(child, (const void *)(graph->memory + at));
        require(node->slot == order->slot && node->cell == order->cell);
        node->type = GCD_ORDER_LAUNCH;
        node->lane = order->lane;
        order_check(child, node);
        at += node->size;
    }
    queue(child, order); /* The graph is in use until then. */
}

static void submit(struct gcd_child *child, const struct gcd_order *order, bool refuse)
{
    order_check(child, order);
    struct gcb_watch *watch = watch_of(child, order);
    bool always = order->type == GCD_ORDER_FENCE || order->type == GCD_ORDER_GRAPH_UPDATE;
    trace("child %d takes order %u for lane %u%s", child->pid, order->type, order->lane,
          refuse ? ", to refuse it" : "");
    if (watch->status && !always)
        return;
    if (refuse && order->type != GCD_ORDER_FENCE) {
        watch->status = (uint32_t)GCP_ERR_DEVICE;
        report(child, (struct gcd_report){.type = GCD_REPORT_FAILED, .lane = order->lane},
               GCP_ERR_DEVICE);
    } else if (order->type == GCD_ORDER_GRAPH_UPDATE) {
        update_graph(holding_find(child, GRAPH, order->graph), order);
    } else if (order->type == GCD_ORDER_GRAPH_LAUNCH) {
        launch_graph(child, order);
    } else {
        queue(child, order);
    }
}

bool orders_take(struct gcd_child *child, bool refuse)
{
    struct gcp_bytes *inbox = &child->inbox;
    uint32_t unread = child->orders.header ? gcp_ring_unread(&child->orders) : 0;
    if (unread)
        gcp_ring_read(&child->orders, gcd_bytes_extend(inbox, unread), unread);
    const struct gcd_order *order = (const void *)inbox->data;
    if (inbox->size < sizeof *order || inbox->size < order->size)
        return false;
    require(order->size >= sizeof *order && order->size % 8 == 0);
    submit(child, order, refuse);
    gcp_bytes_consume(inbox, order->size);
    session.progress++;
    return true;
}

/* ---- The device ---- */

static void violate(const struct gcd_order *order, struct gcb_watch *watch)
{
    uint32_t kind = GCB_VIOLATION_GLOBAL + choose(GCB_VIOLATION_ARITHMETIC);
    watch->violation = (struct gcb_violation){.kind = kind,
                                              .tag = order->tag,
                                              .fence_count = (uint32_t)(watch->fence >> 32),
                                              .param = CHOOSE_FROM(uint32_t, 0, 2, GCB_NO_PARAM),
                                              .offset = -8};
    watch->status = (uint32_t)(kind < GCB_VIOLATION_TRAP ? GCP_ERR_BOUNDS : GCP_ERR_FAULT);
}

static void fault(struct gcd_child *child, const struct gcd_order *order, struct gcb_watch *watch)
{
    if (choose(2))
        watch->violation = (struct gcb_violation){.kind = GCB_VIOLATION_CRASH, .tag = order->tag};
    report(child, (struct gcd_report){.type = GCD_REPORT_LOST}, GCP_ERR_FAULT);
    child_die(child, 0);
    session.troubled = true;
}

static void launch(struct gcd_child *child, const struct gcd_order *order, enum outcome outcome)
{
    struct gcb_watch *watch = watch_of(child, order);
    const struct step_params *params = params_of(order);
    struct peer *peer = peer_of_value(params->value);
    if (order->launch.checked) {
        /* A device's copy of the status stays set until the front resumes it. */
        uint8_t *cell = &child->clear_cells[order->cell % GCD_COUNT_OF(child->clear_cells)];
        require(watch->status || *cell);
        *cell = !watch->status && outcome == GOES_WELL;
        if (watch->status)
            return;
    }
    if (peer) {
        const struct holding *module = holding_find(child, MODULE, order->launch.kernel);
        uint64_t in = *(uint64_t *)memory_at(child, params->in, 8);
        uint64_t value = params->value + (outcome == GOES_WRONG ? HALF_WRITTEN : 0);
        *(uint64_t *)memory_at(child, params->out, 8) = step_result(in, value);
        *(uint64_t *)module->memory = value;
        peer->provoked |= outcome == GOES_WRONG;
    }
    if (outcome == GOES_WRONG && order->launch.checked)
        violate(order, watch);
    else if (outcome == GOES_WRONG)
        fault(child, order, watch);
}

static void move(const struct gcd_child *child, const struct gcd_order *order)
{
    uint64_t size = GCP_MIN(order->move.size, MOST_MOVED_BYTES);
    char *to = memory_at(child, order->move.to, size);
    if (order->type == GCD_ORDER_COPY) {
        memcpy(to, memory_at(child, order->move.from, size), size);
        return;
    }
    require(order->move.width && (order->move.to | order->move.size) % order->move.width == 0);
    for (uint64_t at = 0; at < size; at += order->move.width)
        memcpy(to + at, &order->move.from, order->move.width);
}

static void fence(struct gcd_child *child, const struct gcd_order *order, enum outcome outcome)
{
    watch_of(child, order)->fence = order->fence.value;
    if (outcome == GOES_WRONG) {
        child_die(child, SIGKILL);
        session.troubled = true;
        return;
    }
    report(child,
           (struct gcd_report){.type = GCD_REPORT_FENCE,
                               .has_status = watch_of(child, order)->status != 0,
                               .lane = order->lane,
                               .number = (uint32_t)(order->fence.value >> 32),
                               .busy_ns = 1000,
                               .time_ns = gcp_now_ns()},
           0);
}

static uint16_t pick_lane(const struct gcd_child *child, uint32_t pick)
{
    const struct work *work = child->work;
    while (pick--)
        work = work->next ? work->next : child->work;
    return work->order->lane;
}

void orders_run(struct gcd_child *child, uint32_t pick, enum outcome outcome)
{
    uint16_t lane = pick_lane(child, pick);
    struct work *work;
    LL_SEARCH_SCALAR(child->work, work, order->lane, lane);
    require(work);

    const struct gcd_order *order = work->order;
    trace("child %d does order %u of lane %u%s", child->pid, order->type, lane,
          outcome == GOES_WRONG ? ", which goes wrong" : "");
    if (order->type == GCD_ORDER_LAUNCH)
        launch(child, order, outcome);
    else if (order->type == GCD_ORDER_COPY || order->type == GCD_ORDER_FILL)
        move(child, order);
    else if (order->type == GCD_ORDER_FENCE)
        fence(child, order, outcome);
    else if (order->type == GCD_ORDER_RESUME)
        child->clear_cells[order->cell % GCD_COUNT_OF(child->clear_cells)] = true;
    DL_DELETE(child->work, work);
    free(work);
    session.progress++;
}

void orders_lie(struct gcd_child *child)
{
    struct gcd_report lie = {.type = (uint8_t)choose(6), .has_status = 1};
    lie.lane = CHOOSE_FROM(uint16_t, 128, 129, 0, 256, GCD_LANES, UINT16_MAX);
    lie.number = choose(16);
    lie.busy_ns = lie.time_ns = CHOOSE_FROM(uint64_t, 0, INT64_MAX, UINT64_MAX);
    trace("child %d makes up report %u for lane %u", child->pid, lie.type, lie.lane);
    report(child, lie, lie.type == GCD_REPORT_FENCE ? 0 : CHOOSE_FROM(int, 1, -1, INT32_MIN));
    /* It may have been believed, so from here on only the front's own health can be checked. */
    peers_distrust();
    child_die(child, SIGSEGV);
}

void orders_drop(struct gcd_child *child)
{
    struct work *work, *next;
    DL_FOREACH_SAFE(child->work, work, next)
        free(work);
    child->work = NULL;
    gcp_bytes_fini(&child->inbox);
}

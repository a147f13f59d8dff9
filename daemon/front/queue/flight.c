/*
 * Work in flight. A fence costs the worker about as much as a launch, so there is one for each mark
 * or record, one for each half window, and otherwise one only when the stream falls quiet.
 */
#include "daemon/front/queue/flight.h"

#include "daemon/front/queue/deadline.h"
#include "daemon/front/queue/graph.h"
#include "daemon/front/queue/run.h"
#include "daemon/front/queue/trace.h"
#include "daemon/front/queue/violation.h"

/* So that a read that brings down every worker ends. */
#define MAX_RECALLS 8

struct gcd_order *gcd_flight_order(struct gcd_stream *stream, enum gcd_order_type type,
                                   uint32_t param_bytes)
{
    struct gcd_worker *worker = stream->tenant->worker;
    if (!stream->lane)
        stream->lane = gcd_lane_take(stream);
    struct gcd_order *order = gcd_worker_order(worker, type, param_bytes);
    order->lane = (uint16_t)(stream->lane - worker->lanes.all);
    order->slot = stream->slot_address;
    order->cell = (uint32_t)stream->cell->address;
    order->timed = (stream->timing || gcd_is_traced(stream)) && type != GCD_ORDER_GRAPH_UPDATE;
    return order;
}

/* `op` is the mark or record that asks for it, or NULL. */
static void send_fence(struct gcd_stream *stream, const struct gcd_op *op)
{
    struct gcd_order *order = gcd_flight_order(stream, GCD_ORDER_FENCE, 0);
    order->fence.value = gcp_fence_value(++stream->fences_sent, stream->ticket_sent);
    order->fence.is_polled = op && op->type == GCD_OP_MARK && !op->wakes && !stream->queue;
    order->timed = op && op->record && op->record->timed;
    stream->unfenced = 0;
    gcd_task_cancel(&stream->linger);
}

bool gcd_flight_drain(struct gcd_stream *stream)
{
    if (stream->unfenced)
        send_fence(stream, NULL);
    return !stream->flight;
}

bool gcd_flight_admit(struct gcd_stream *stream)
{
    if (stream->weight >= GCD_WINDOW)
        return false;
    struct gcd_object *obstacle = gcd_lanes_obstacle(stream);
    if (obstacle) {
        gcd_flight_drain(stream);
        gcd_task_park(&stream->dispatch, obstacle);
        return false;
    }
    /* Not when the op was added: the rest of its graph had to come under the same fence. */
    if (stream->unfenced >= GCD_WINDOW / 2)
        send_fence(stream, NULL);
    return true;
}

void gcd_flight_add(struct gcd_stream *stream, struct gcd_op *op, uint8_t weight)
{
    op->weight = weight;
    op->sequence = stream->sequence;
    stream->sequence += gcd_op_length(op);
    op->fence = stream->fences_sent + 1;
    op->order_end = stream->tenant->worker->order_bytes;
    DL_APPEND(stream->flight, op);
    stream->weight += weight;
    stream->standing.weight += weight;
    stream->unfenced += weight;
    stream->sent_lately = true;
    gcd_task_park(&stream->linger, &gcd_turn);
}

void gcd_flight_add_fence(struct gcd_stream *stream, struct gcd_op *op)
{
    gcd_flight_add(stream, op, 1);
    send_fence(stream, op);
}

void gcd_flight_linger(void *owner)
{
    struct gcd_stream *stream = owner;
    if (stream->sent_lately && gcd_loop_is_polling())
        gcd_task_park(&stream->linger, &gcd_turn);
    else
        gcd_flight_drain(stream);
    stream->sent_lately = false;
}

static void after_landing(struct gcd_stream *stream, uint32_t launches)
{
    gcd_deadline_restart(stream);
    /* Those that wait for a lane go before this stream, and those that the shares hold after it. */
    if (!stream->flight) {
        gcd_lane_return(stream);
        stream->lane = NULL;
    }
    gcd_task_post(&stream->dispatch);
    gcd_shares_land(stream, launches);
    gcd_notify(&stream->landing);
    gcd_notify(stream);
}

static void land_to(struct gcd_stream *stream, uint32_t fence, uint64_t time_ns)
{
    uint32_t launches = 0;
    struct gcd_op *op, *next;
    if (stream->error)
        gcd_runs_unfold(stream);
    DL_FOREACH_SAFE(stream->flight, op, next) {
        if (!gcp_reached(fence, op->fence))
            break;
        bool failed = stream->error && gcp_reached(op->sequence, stream->failed_from);
        if (op->record)
            op->record->time_ns = time_ns;
        if (op->graph && failed && stream->refused)
            op->graph->usable = false;
        if (op->type == GCD_OP_COMMAND && gcd_command_computes(op->command)) {
            launches += op->weight > 0;
            if (op->command->has_variables)
                gcd_command_ran(op->command);
        }
        stream->weight -= op->weight;
        DL_DELETE(stream->flight, op);
        gcd_op_finish(stream, op, failed ? stream->error : NULL);
    }
    after_landing(stream, launches);
}

bool gcd_flight_land(struct gcd_stream *stream, const struct gcd_report *report)
{
    if (stream->fences_landed == stream->fences_sent || report->number != stream->fences_landed + 1)
        return false;
    if (report->has_status)
        gcd_violation_take(stream);
    stream->recalls = 0;
    stream->elapsed_ns += report->busy_ns;
    if (gcd_tracers)
        gcd_trace_note(stream, report->busy_ns);
    land_to(stream, ++stream->fences_landed, report->time_ns);
    return true;
}

void gcd_flight_fail(struct gcd_stream *stream, const struct gcp_error *error)
{
    stream->refused = true;
    if (stream->error)
        return;
    stream->error = gcd_failure_of(error);
    stream->failed_from = stream->flight->sequence;
    gcd_task_post(&stream->dispatch);
}

void gcd_flight_salvage(struct gcd_stream *stream)
{
    if (!stream->flight)
        return;
    uint32_t count = gcp_slot_count(stream->slot);
    gcd_runs_unfold(stream);
    gcd_violation_take(stream);
    /* A status whose report never came may be for any of the work. */
    if (count - stream->fences_landed - 1 >= stream->fences_sent - stream->fences_landed ||
        (stream->slot->status && !stream->error))
        return;
    stream->fences_landed = count;
    land_to(stream, count, gcp_now_ns());
}

static bool may_have_run(const struct gcd_stream *stream, uint64_t taken)
{
    const struct gcd_op *op;
    DL_FOREACH(stream->flight, op)
        if (op->type == GCD_OP_COMMAND && op->order_end <= taken)
            break;
    return op != NULL;
}

static void recall(struct gcd_stream *stream, struct gcd_failure *failure)
{
    for (struct gcd_op *op; stream->flight;) {
        op = stream->flight->prev;
        DL_DELETE(stream->flight, op);
        if (op->type == GCD_OP_CHUNK) {
            stream->queue->index = op->index;
            stream->queue->offset = op->offset;
        }
        if (op->type == GCD_OP_CHUNK || op->type == GCD_OP_GRID) {
            gcd_op_finish(stream, op, failure);
            continue;
        }
        gcd_op_reset(stream, op);
        DL_PREPEND(stream->queue, op);
    }
    stream->weight = 0;
    stream->has_grid = false;
    stream->ticket_sent = stream->ticket_reached;
    after_landing(stream, 0);
}

void gcd_flight_abandon(struct gcd_stream *stream, uint64_t taken, struct gcd_failure *failure)
{
    if (!stream->flight)
        return;
    stream->unfenced = 0;
    stream->fences_landed = ++stream->fences_sent;
    bool repeats = !stream->error && !stream->slot->status && !may_have_run(stream, taken) &&
                   stream->recalls++ < MAX_RECALLS;
    if (repeats) {
        recall(stream, failure);
    } else {
        gcd_stream_cancel(stream, failure);
        stream->failed_from = stream->flight->sequence;
    }
    stream->slot->fence = gcp_fence_value(stream->fences_landed, stream->ticket_sent);
    if (!repeats)
        land_to(stream, stream->fences_landed, 0);
}

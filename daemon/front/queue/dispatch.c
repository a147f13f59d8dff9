/*
 * Takes ops from the head of a stream's queue. Each step function returns whether the stream can go
 * on. One that returns false has seen to it that the stream is dispatched again.
 *
 * An error is raised only with nothing in flight: the status word that announces it also tells the
 * device that the stream's work is unwanted.
 */
#include <assert.h>

#include "daemon/front/queue/flight.h"
#include "daemon/front/queue/launch.h"
#include "daemon/front/queue/moves.h"
#include "daemon/front/queue/relay.h"
#include "daemon/front/queue/route.h"
#include "daemon/front/queue/run.h"
#include "daemon/front/queue/trace.h"
#include "daemon/front/queue/violation.h"
#include "daemon/front/serve/client.h"

#define CHUNK_BYTES (256 * GCD_KIB)
#define MAX_BOUNCE_BYTES (2 * GCD_MIB)

/* Ends the first op with no more ado. */
static bool pass(struct gcd_stream *stream, struct gcd_failure *failure)
{
    gcd_run_unfold(stream, &stream->queue, stream->queue);
    gcd_op_finish(stream, gcd_stream_pop(stream), failure);
    return true;
}

/* Takes the reference. The first op is then looked at again, as one to skip. */
static bool raise_error(struct gcd_stream *stream, struct gcd_failure *failure)
{
    if (!gcd_flight_drain(stream)) {
        gcd_unref(failure);
        return false;
    }
    stream->error = failure;
    stream->slot->status = (uint32_t)failure->code;
    return true;
}

static bool report_error(struct gcd_stream *stream, const struct gcd_op *op)
{
    gcd_client_fail(stream->tenant->client, op->number, stream->error->code, stream->error->text);
    GCD_CLEAR(stream->error);
    gcd_stream_violation(stream)->kind = GCB_VIOLATION_NONE;
    stream->must_resume = true;
    stream->slot->failures++;
    stream->refused = false;
    if (stream->tenant->object.failure)
        gcd_stream_cancel(stream, stream->tenant->object.failure);
    else
        stream->slot->status = 0;
    return pass(stream, NULL);
}

/* Ends a step for which something was not ready, or has failed. */
static bool give_way(struct gcd_stream *stream, int status, void *obstacle,
                     const struct gcp_error *error)
{
    if (status == GCD_LATER)
        gcd_task_park(&stream->dispatch, obstacle);
    return status < 0 && raise_error(stream, gcd_failure_of(error));
}

/* Whether the stream, and `command` unless it is NULL, are ready in a worker. If not, sets
 * `*out_go_on` as a step would. */
static bool bring(struct gcd_stream *stream, struct gcd_command *command, bool *out_go_on)
{
    void *obstacle = NULL;
    struct gcp_error error;
    int status = command ? gcd_command_bring(command, stream->tenant, &obstacle, &error) : 0;
    if (!status && !(status = gcd_stream_bring(stream, &obstacle, &error)))
        return true;
    *out_go_on = give_way(stream, status, obstacle, &error);
    return false;
}

/* Bounce memory for work that may be sent now. Otherwise NULL, and sets `*out_go_on` as a step
 * would. */
static struct gcd_block *take_bounce(struct gcd_stream *stream, uint64_t size, bool *out_go_on)
{
    *out_go_on = false;
    if (stream->bounce_bytes >= MAX_BOUNCE_BYTES) {
        gcd_flight_drain(stream);
        return NULL;
    }
    if (!gcd_flight_admit(stream))
        return NULL;
    struct gcd_pin *coming;
    struct gcd_block *block = gcd_bounce_alloc(stream->tenant->worker, size, &coming);
    if (block) {
        stream->bounce_bytes += (uint32_t)size;
        return block;
    }
    if (coming->object.failure)
        *out_go_on = raise_error(stream, gcd_ref(coming->object.failure));
    else
        gcd_task_park(&stream->dispatch, coming);
    gcd_unref(coming);
    return NULL;
}

/* ---- Commands ---- */

static bool fetch_grid(struct gcd_stream *stream, struct gcd_command *command)
{
    if (stream->flight && stream->flight->prev->type == GCD_OP_GRID)
        return false;
    bool go_on;
    struct gcd_block *block = take_bounce(stream, GCP_GRID_BYTES, &go_on);
    if (!block)
        return go_on;
    uint32_t last = command->use_count - 1;
    gcd_move_fetch(
        stream, &command->uses[last], gcd_command_piece(command, last, 0, GCP_GRID_BYTES),
        (struct gcd_op){
            .type = GCD_OP_GRID, .size = GCP_GRID_BYTES, .command = command, .bounce = block});
    return gcd_flight_drain(stream);
}

__attribute__((noinline)) static bool
step_cooperative(struct gcd_stream *stream, const struct gcd_command *command, const gcp_dim grid)
{
    void *obstacle = NULL;
    struct gcp_error error;
    int status = gcd_launch_check_resident(command, grid, &obstacle, &error);
    if (status == GCD_LATER)
        gcd_task_park(&stream->dispatch, obstacle);
    return status ? status < 0 && raise_error(stream, gcd_failure_of(&error))
                  : gcd_launch_send(stream, grid);
}

static bool step_execute(struct gcd_stream *stream, struct gcd_op *op)
{
    struct gcd_command *command = op->command;
    const uint32_t *grid = command->indirect ? stream->grid : command->grid;
    struct gcp_error error;
    assert(command->kernel || !command->indirect);
    if (command->indirect && !stream->has_grid)
        return fetch_grid(stream, command);
    if (command->indirect && gcp_check_grid(&command->kernel->symbol->signature, grid, &error))
        return raise_error(stream, gcd_failure_of(&error));
    if (gcp_grid_is_empty(grid))
        return pass(stream, NULL);
    return command->cooperative ? step_cooperative(stream, command, grid)
                                : gcd_launch_send(stream, grid);
}

/* A write, copy or fill of at least one byte, that the stream's own worker can do. */
static bool step_store(struct gcd_stream *stream, struct gcd_op *op)
{
    struct gcd_command *command = op->command;
    bool go_on;
    if (!bring(stream, command, &go_on))
        return go_on;
    if (command->opcode == GCP_OP_write) {
        op->bounce = take_bounce(stream, command->data_size, &go_on);
        if (!op->bounce)
            return go_on;
        op->size = command->data_size;
        memcpy(gcd_bounce_memory(op->bounce), command->data, command->data_size);
    } else if (!gcd_flight_admit(stream)) {
        return false;
    }
    gcd_move_store(stream);
    return true;
}

static bool step_crossing(struct gcd_stream *stream, struct gcd_op *op)
{
    void *obstacle = NULL;
    struct gcp_error error;
    struct gcd_tenant *carrier = NULL;
    int status = stream->relay
                     ? 0
                     : gcd_route_find(op->command, stream->tenant, &carrier, &obstacle, &error);
    if (!status && carrier == stream->tenant)
        return step_store(stream, op);
    if (!status && !gcd_flight_drain(stream))
        return false;
    if (!status && !stream->relay)
        status = gcd_relay_start(stream, op->command, carrier, &obstacle, &error);
    if (status || (status = gcd_relay_run(stream, op->command, &obstacle, &error)))
        return give_way(stream, status, obstacle, &error);
    if (!gcd_relay_end(stream))
        return false;
    /* Streams that have waited for a relay get one before this one's next copy does. */
    pass(stream, NULL);
    gcd_task_post(&stream->dispatch);
    return false;
}

static bool step_command(struct gcd_stream *stream, struct gcd_op *op)
{
    struct gcd_command *command = op->command;
    if (command->opcode == GCP_OP_timestamps) {
        if (!gcd_flight_drain(stream))
            return false;
        stream->timing = command->enable;
        stream->elapsed_ns = 0;
        return pass(stream, NULL);
    }
    if (stream->error)
        return (!stream->relay || gcd_relay_end(stream)) && pass(stream, stream->error);
    struct gcd_failure *obstacle = gcd_command_obstacle(command);
    if (obstacle)
        return raise_error(stream, obstacle);
    if (command->opcode == GCP_OP_clear_poison || (!command->kernel && !command->uses[0].size)) {
        /* If work in flight fails, this is skipped, and the poison has to stay. */
        if (command->uses[0].buffer->poison->ranges.size && !gcd_flight_drain(stream))
            return false;
        gcd_command_mark(command, NULL);
        return pass(stream, NULL);
    }
    if (!gcd_command_computes(command))
        return command->crosses ? step_crossing(stream, op) : step_store(stream, op);
    bool go_on;
    return bring(stream, command, &go_on) ? step_execute(stream, op) : go_on;
}

/* ---- The other ops ---- */

static bool step_fence(struct gcd_stream *stream, struct gcd_op *op)
{
    bool needs_device = stream->flight || (op->record && op->record->timed && !stream->error);
    bool go_on;
    if (needs_device && !stream->flight && !bring(stream, NULL, &go_on))
        return go_on;
    if (needs_device && !gcd_flight_admit(stream))
        return false;
    if (op->type == GCD_OP_MARK)
        stream->ticket_sent = op->number;
    if (needs_device) {
        gcd_flight_add_fence(stream, gcd_stream_pop(stream));
        return true;
    }
    stream->slot->fence = gcp_fence_value(stream->fences_sent, stream->ticket_sent);
    return pass(stream, stream->error);
}

static bool step_wait(struct gcd_stream *stream, const struct gcd_op *op)
{
    struct gcd_record *record = op->record;
    if (!record->object.done && record->stream_id != stream->id) {
        gcd_task_park(&stream->dispatch, record);
        return false;
    }
    if (record->object.failure && !stream->error)
        return raise_error(stream, gcd_ref(record->object.failure));
    return pass(stream, NULL);
}

static bool step_stray(struct gcd_stream *stream, const struct gcd_op *op)
{
    struct gcd_failure *failure = op->command->object.failure;
    if (stream->error)
        gcd_client_stray(stream->tenant->client, failure);
    else if (!raise_error(stream, gcd_ref(failure)))
        return false;
    return pass(stream, NULL);
}

static bool step_sync(struct gcd_stream *stream, const struct gcd_op *op)
{
    struct gcd_client *client = stream->tenant->client;
    if (!gcd_flight_drain(stream))
        return false;
    if (stream->error)
        return report_error(stream, op);
    if (op->wants_elapsed && !stream->timing) {
        gcd_client_fail(client, op->number, GCP_ERR_STATE, "timestamps are disabled on the stream");
    } else {
        gcd_client_reply(client, op->number,
                         GCP_MESSAGE(synced, op->wants_elapsed ? stream->elapsed_ns : 0), -1);
        if (op->wants_elapsed)
            stream->elapsed_ns = 0;
    }
    return pass(stream, NULL);
}

static bool step_read(struct gcd_stream *stream, struct gcd_op *op)
{
    struct gcd_client *client = stream->tenant->client;
    struct gcd_command *command = op->command;
    if (stream->error)
        return report_error(stream, op);
    /* What a read has yet to fetch can be lost with a worker. */
    bool vetted = (op->index || op->offset) && gcd_command_is_ready(command, stream->tenant);
    struct gcd_failure *obstacle = vetted ? NULL : gcd_command_obstacle(command);
    if (obstacle)
        return raise_error(stream, obstacle);

    for (; op->index < command->use_count; op->index++, op->offset = 0) {
        while (op->offset < gcp_layout_bytes(gcd_command_layout(command, op->index))) {
            if (gcd_client_is_behind(client)) {
                gcd_task_park(&stream->dispatch, client);
                return false;
            }
            bool go_on;
            if (!bring(stream, command, &go_on))
                return go_on;
            struct gcd_rows from = gcd_command_piece(command, op->index, op->offset, CHUNK_BYTES);
            struct gcd_op chunk = {.type = GCD_OP_CHUNK,
                                   .number = op->number,
                                   .index = op->index,
                                   .size = (uint32_t)gcp_layout_bytes(from.layout),
                                   .offset = op->offset,
                                   .command = command};
            chunk.bounce = take_bounce(stream, chunk.size, &go_on);
            if (!chunk.bounce)
                return go_on;
            gcd_move_fetch(stream, &command->uses[op->index], from, chunk);
            op->offset += chunk.size;
        }
    }
    if (!gcd_flight_drain(stream))
        return false;
    gcd_client_reply(client, op->number, GCP_MESSAGE(ok), -1);
    return pass(stream, NULL);
}

static bool step(struct gcd_stream *stream, struct gcd_op *op)
{
    if (stream->error && !gcd_flight_drain(stream))
        return false;
    switch (op->type) {
    case GCD_OP_COMMAND:
        return step_command(stream, op);
    case GCD_OP_MARK:
    case GCD_OP_RECORD:
        return step_fence(stream, op);
    case GCD_OP_WAIT:
        return step_wait(stream, op);
    case GCD_OP_STRAY:
        return step_stray(stream, op);
    case GCD_OP_SYNC:
        return step_sync(stream, op);
    default:
        return step_read(stream, op);
    }
}

void gcd_stream_dispatch(void *owner)
{
    struct gcd_stream *stream = owner;
    stream->pace.asked = false;
    if (stream->lane)
        stream->lane->is_new = false;
    while (stream->queue && step(stream, stream->queue))
        if (gcd_is_traced(stream))
            gcd_flight_drain(stream);
    if (stream->pace.waits && !stream->pace.asked)
        gcd_shares_withdraw(stream);
    gcd_notify(stream);
    if (stream->released && !stream->op_count && stream->slot)
        gcd_stream_retire(stream);
}

/* An op's beginning and its end. */
#include <assert.h>

#include "daemon/front/core/waker.h"
#include "daemon/front/queue/run.h"
#include "daemon/front/serve/client.h"

/* Each command is an op, and malloc() would be much of its time. */
#ifdef __SANITIZE_ADDRESS__
#define MAX_SPARE_OPS 0 /* Spares would hide a use after free. */
#else
#define MAX_SPARE_OPS 4096
#endif
static struct gcd_op *spare_ops;
static uint32_t spare_op_count;

struct gcd_op *gcd_op_new(struct gcd_stream *stream, enum gcd_op_type type)
{
    struct gcd_op *op = spare_ops;
    if (op) {
        spare_ops = op->next;
        spare_op_count--;
    } else {
        op = gcd_alloc(sizeof *op);
    }
    *op = (struct gcd_op){.type = type};
    gcd_stream_count_ops(stream, 1);
    return op;
}

void gcd_ops_shrink(void)
{
    for (struct gcd_op *op; (op = spare_ops); free(op))
        spare_ops = op->next;
    spare_op_count = 0;
}

static void free_op(struct gcd_stream *stream, struct gcd_op *op)
{
    gcd_stream_count_ops(stream, -(int32_t)gcd_op_length(op));
    gcd_unref(op->run);
    if (spare_op_count == MAX_SPARE_OPS) {
        free(op);
        return;
    }
    LL_PREPEND(spare_ops, op);
    spare_op_count++;
}

static void finish_bounce(struct gcd_stream *stream, const struct gcd_op *op, bool filled)
{
    const char *memory = gcd_bounce_memory(op->bounce);
    if (filled && op->type == GCD_OP_GRID) {
        memcpy(stream->grid, memory, sizeof stream->grid);
        stream->has_grid = true;
    } else if (filled && op->type == GCD_OP_CHUNK) {
        gcd_client_reply(stream->tenant->client, op->number,
                         GCP_MESSAGE(data, op->index, op->offset, {memory, op->size}), -1);
    }
    stream->bounce_bytes -= op->size;
    gcd_bounce_free(stream->tenant->worker, op->bounce);
}

void gcd_op_reset(struct gcd_stream *stream, struct gcd_op *op)
{
    if (op->bounce)
        finish_bounce(stream, op, false);
    op->bounce = NULL;
    GCD_CLEAR(op->graph);
}

void gcd_op_finish(struct gcd_stream *stream, struct gcd_op *op, struct gcd_failure *failure)
{
    assert(!op->run || (op->run->is_plain && !failure));
    if (op->bounce)
        finish_bounce(stream, op, !failure);
    if (op->type == GCD_OP_COMMAND && failure) {
        gcd_command_mark(op->command, failure);
    } else if (op->type == GCD_OP_MARK) {
        stream->ticket_reached = op->number;
        if (op->wakes)
            gcd_wake(&stream->slot->fence);
    } else if (op->type == GCD_OP_RECORD) {
        op->record->object.done = true;
        if (failure && !op->record->only_orders)
            op->record->object.failure = gcd_failure_inherit(failure);
        gcd_notify(op->record);
    }
    if (op->type == GCD_OP_COMMAND && op->command->writes_store)
        gcd_command_count_writes(op->command, false);
    stream->queued -= op->cost;
    stream->tenant->queued -= op->cost;
    gcd_unref(op->command);
    gcd_unref(op->record);
    gcd_unref(op->graph);
    free_op(stream, op);
}

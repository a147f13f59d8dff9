/* Finds the launch that a violation belongs to, and puts it in words. A kernel wrote the report,
 * so none of it is trusted. */
#include "daemon/front/queue/violation.h"

#include <inttypes.h>
#include <stdio.h>

#include "daemon/front/queue/run.h"
#include "daemon/front/serve/client.h"

_Static_assert(sizeof(struct gcb_watch) <= sizeof(struct gcp_slot) &&
                   offsetof(struct gcb_watch, fence) == offsetof(struct gcp_slot, fence) &&
                   offsetof(struct gcb_watch, status) == offsetof(struct gcp_slot, status),
               "a back end's watch is a stream's slot");

/* Replays and batches use tags again, so the tag alone could match one that has ended well. */
static const struct gcd_op *find_launch(const struct gcd_stream *stream,
                                        const struct gcb_violation *violation)
{
    const struct gcd_op *op, *first = NULL;
    DL_FOREACH(stream->flight, op) {
        if (op->type != GCD_OP_COMMAND || !op->command->checked || op->number != violation->tag)
            continue;
        if (!gcp_reached(violation->fence_count, op->fence))
            return op;
        first = first ? first : op;
    }
    return first;
}

static const struct gcd_use *find_binding(const struct gcd_command *command, uint32_t param)
{
    if (param == GCB_NO_PARAM)
        return NULL;
    for (uint32_t i = 0; command && i < command->use_count - command->indirect; i++)
        if (command->uses[i].param == param)
            return &command->uses[i];
    return NULL;
}

static void describe_access(const struct gcb_violation *violation, const struct gcd_use *binding,
                            struct gcp_error *out)
{
    static const char *const faults[] = {
        [GCB_VIOLATION_GLOBAL] = "is outside the launch's bindings",
        [GCB_VIOLATION_SHARED] = "is outside the block's shared memory",
        [GCB_VIOLATION_LOCAL] = "is outside the thread's local memory",
        [GCB_VIOLATION_CONSTANT] = "is outside constant memory and the parameters",
        [GCB_VIOLATION_MISALIGNED] = "is misaligned",
        [GCB_VIOLATION_READ_ONLY] = "is to read-only memory",
    };
    char size[32] = "", place[128] = "";
    if (violation->size)
        snprintf(size, sizeof size, " of %u byte%s", violation->size,
                 violation->size == 1 ? "" : "s");
    if (binding)
        snprintf(place, sizeof place,
                 ": argument %u, byte offset %" PRId64 ", in a binding of %" PRIu64 " bytes",
                 binding->param, violation->offset, binding->size);
    else if (violation->kind == GCB_VIOLATION_SHARED)
        snprintf(place, sizeof place, ": byte offset %" PRId64, violation->offset);
    gcp_error_set(out, GCP_ERR_BOUNDS, "a %s%s %s%s", violation->is_write ? "write" : "read", size,
                  faults[violation->kind], place);
}

static void describe(const struct gcb_violation *violation, const struct gcd_command *command,
                     struct gcp_error *out)
{
    if (violation->kind >= GCB_VIOLATION_GLOBAL && violation->kind <= GCB_VIOLATION_READ_ONLY)
        describe_access(violation, find_binding(command, violation->param), out);
    else if (violation->kind == GCB_VIOLATION_ASSERT)
        gcp_error_set(out, GCP_ERR_FAULT, "the assertion at line %" PRId64 " failed",
                      violation->offset);
    else if (violation->kind == GCB_VIOLATION_STACK)
        gcp_error_set(out, GCP_ERR_FAULT, "a thread's stack overflowed");
    else if (violation->kind == GCB_VIOLATION_ARITHMETIC)
        gcp_error_set(out, GCP_ERR_FAULT, "an integer division by zero or overflow");
    else
        gcp_error_set(out, GCP_ERR_FAULT, "a trap");
}

void gcd_violation_take(struct gcd_stream *stream)
{
    if (!stream->flight || stream->error || !stream->slot->status)
        return;
    struct gcb_violation violation = *gcd_stream_violation(stream);
    if (violation.kind == GCB_VIOLATION_NONE || violation.kind == GCB_VIOLATION_CRASH)
        return;
    gcd_runs_unfold(stream);
    const struct gcd_op *op = find_launch(stream, &violation);
    struct gcp_error what;
    char where[320];
    describe(&violation, op ? op->command : NULL, &what);
    snprintf(where, sizeof where, "kernel %.240s, block (%u, %u, %u): ",
             op ? op->command->kernel->symbol->name : "of unknown name", violation.block[0],
             violation.block[1], violation.block[2]);
    stream->error = gcd_failure_new(what.code, where, what.text);
    stream->failed_from = (op ? op : stream->flight)->sequence;
    gcd_journal(LOG_INFO, GCD_ABOUT(stream->tenant->client, stream->tenant->device), "%s",
                stream->error->text);
}

/* Makes runs, vets them, and unfolds their ops. */
#include "daemon/front/queue/run.h"

static void fini(void *object)
{
    struct gcd_run *run = object;
    for (uint32_t i = 0; i < run->count; i++)
        gcd_unref(run->commands[i]);
}

struct gcd_run *gcd_run_new(struct gcd_command *const *commands, uint32_t count)
{
    static const struct gcd_class class = {"run", fini};
    struct gcd_run *run = gcd_new(&class, sizeof *run + count * sizeof(void *));
    run->serial = gcd_command_serial();
    run->is_plain = true;
    run->count = count;
    for (uint32_t i = 0; i < count; i++) {
        run->commands[i] = gcd_ref(commands[i]);
        run->is_plain &= !commands[i]->has_variables && !commands[i]->writes_store;
        run->checked_count += commands[i]->checked;
        gcd_breadth_add(&run->breadth, gcd_blocks_in(commands[i]->grid), count);
    }
    return run;
}

void gcd_run_add(struct gcd_stream *stream, struct gcd_run *run, struct gcd_graph *graph)
{
    struct gcd_op *op = gcd_stream_add_command(stream, gcd_ref(run->commands[0]));
    op->run = gcd_ref(run);
    op->graph = gcd_ref(graph);
    gcd_stream_count_ops(stream, (int32_t)run->count - 1);
    for (uint32_t i = 1; !run->is_plain && i < run->count; i++)
        if (run->commands[i]->writes_store)
            gcd_command_count_writes(run->commands[i], true);
}

bool gcd_run_can_go(struct gcd_run *run, struct gcd_tenant *tenant)
{
    /* Each of these only grows, and all that could change the answer raises one. */
    uint64_t state = tenant->stay + gcd_suspects_added + gcd_poisons_added;
    if (run->vetted_in == state)
        return true;
    for (uint32_t i = 0; i < run->count; i++)
        if (!gcd_command_can_go(run->commands[i], tenant))
            return false;
    run->vetted_in = run->is_plain ? state : 0;
    return true;
}

void gcd_run_unfold(struct gcd_stream *stream, struct gcd_op **list, struct gcd_op *op)
{
    struct gcd_run *run = op->run;
    if (!run)
        return;
    gcd_stream_count_ops(stream, 1 - (int32_t)run->count);
    struct gcd_op *last = op;
    for (uint32_t i = 1; i < run->count; i++) {
        struct gcd_op *added = gcd_op_new(stream, GCD_OP_COMMAND);
        added->command = gcd_ref(run->commands[i]);
        added->number = (uint32_t)added->command->serial;
        added->sequence = op->sequence + i;
        added->fence = op->fence;
        added->order_end = op->order_end;
        DL_APPEND_ELEM(*list, last, added);
        last = added;
    }
    last->cost = op->cost;
    op->cost = 0;
    GCD_CLEAR(op->run);
}

void gcd_runs_unfold(struct gcd_stream *stream)
{
    struct gcd_op *op;
    DL_FOREACH(stream->flight, op)
        gcd_run_unfold(stream, &stream->flight, op);
}

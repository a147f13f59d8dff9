/* What a command needs before it can be sent, and what it leaves behind. */
#include "daemon/front/code/blas.h"
#include "daemon/front/memory/writes.h"
#include "daemon/front/queue/command.h"

/* Whether it may not run in the kind of worker that the tenant belongs in now. */
static bool would_move(const struct gcd_command *command, const struct gcd_tenant *tenant)
{
    if (!command->kernel || command->checked || tenant->kind == GCD_WORKER_PRIVATE)
        return false;
    return command->timeout_ms ||
           (tenant->kind == GCD_WORKER_SHARED && gcd_is_suspect(tenant, command->kernel));
}

static int settle_for(const struct gcd_command *command, struct gcd_tenant *tenant,
                      void **out_obstacle, struct gcp_error *error)
{
    enum gcd_worker_kind kind = command->timeout_ms ? GCD_WORKER_PRIVATE : GCD_WORKER_QUARANTINE;
    int status = 0;
    /* Settling can find the quarantine out of reach after all. */
    do {
        if (would_move(command, tenant))
            status = gcd_tenant_isolate(tenant, kind, error);
        if (!status)
            status = gcd_tenant_settle(tenant, out_obstacle, error);
    } while (!status && would_move(command, tenant));
    return status;
}

/* A kernel would follow the pointers that the client has stored, to where the buffer was. */
__attribute__((noinline)) static int bring_addressed(const struct gcd_use *use,
                                                     struct gcd_tenant *tenant, void **out_obstacle,
                                                     struct gcp_error *error)
{
    uint64_t base = 0;
    int status = gcd_buffer_bring_to(use->buffer, tenant, &base, out_obstacle, error);
    if (status || base == use->base)
        return status;
    return gcp_fail(
        error, GCP_ERR_STATE,
        "a buffer that the launch also uses has moved to another worker since its address "
        "was taken; take that again, and store the new one");
}

int gcd_command_prepare(struct gcd_command *command, struct gcd_tenant *tenant, void **out_obstacle,
                        struct gcp_error *error)
{
    bool unchecked = command->kernel && !command->checked;
    int status = settle_for(command, tenant, out_obstacle, error);
    if (!status && command->kernel)
        status = gcd_kernel_bring(command->kernel, out_obstacle, error);
    /* An unchecked kernel can follow a pointer into any of its client's buffers. */
    if (!status && unchecked)
        status = gcd_tenant_bring_all(tenant, out_obstacle, error);
    for (struct gcd_use *use = command->uses; !status && use < command->uses + command->use_count;
         use++)
        status = use->access & GCD_ADDRESSED
                     ? bring_addressed(use, tenant, out_obstacle, error)
                     : gcd_buffer_bring_to(use->buffer, tenant, &use->base, out_obstacle, error);
    if (!status && command->opcode == GCP_OP_gemm) {
        struct gcb_gemm gemm = gcd_command_gemm(command);
        status = gcd_blas_bring(tenant->worker, &gemm, &command->shape, NULL, out_obstacle, error);
    }
    /* Variables are not ready while they are being saved. */
    if (!status && !command->has_variables)
        command->ready_in = tenant->stay + gcd_suspects_added;
    return status;
}

bool gcd_command_is_at_hand(struct gcd_command *command, struct gcd_tenant *tenant)
{
    void *obstacle;
    struct gcp_error error;
    return !would_move(command, tenant) && !gcd_command_bring(command, tenant, &obstacle, &error);
}

bool gcd_command_can_go(struct gcd_command *command, struct gcd_tenant *tenant)
{
    struct gcd_failure *obstacle = gcd_command_obstacle(command);
    gcd_unref(obstacle);
    return !obstacle && gcd_command_is_at_hand(command, tenant);
}

void gcd_command_count_writes(const struct gcd_command *command, bool begins)
{
    for (const struct gcd_use *use = command->uses; use < command->uses + command->use_count;
         use++) {
        if (!(use->access & GCD_WRITES))
            continue;
        if (begins)
            gcd_write_begin(use->buffer, use->offset, use->size);
        else
            gcd_write_end(use->buffer);
    }
}

void gcd_command_ran(const struct gcd_command *command)
{
    if (command->kernel && command->kernel->module->image->has_variables)
        gcd_module_ran(command->kernel->module);
    for (const struct gcd_use *use = command->uses; use < command->uses + command->use_count; use++)
        if (use->buffer->module && (use->access & GCD_WRITES))
            gcd_variable_written(use->buffer->module, use->buffer->variable);
}

struct gcd_failure *gcd_command_obstacle(const struct gcd_command *command)
{
    if (command->object.failure)
        return gcd_ref(command->object.failure);
    struct gcd_failure *loss =
        command->has_variables && command->kernel ? gcd_module_loss(command->kernel->module) : NULL;
    if (loss)
        return gcd_failure_inherit(loss);
    for (const struct gcd_use *use = command->uses; use < command->uses + command->use_count;
         use++) {
        /* The client can overwrite a mapped buffer unseen, so its poison is only ever listed. */
        if (!use->buffer->poison->ranges.size || !(use->access & GCD_READS) ||
            use->buffer->kind == GCD_BUFFER_MAPPED)
            continue;
        struct gcd_failure *cause =
            gcd_poison_find_in_rows(use->buffer->poison, use->offset,
                                    gcd_command_layout(command, (uint32_t)(use - command->uses)));
        if (cause)
            return gcd_failure_inherit(cause);
    }
    return NULL;
}

void gcd_command_mark(const struct gcd_command *command, struct gcd_failure *cause)
{
    for (const struct gcd_use *use = command->uses; use < command->uses + command->use_count;
         use++) {
        if (!(use->access & GCD_WRITES))
            continue;
        if (command->strided)
            gcd_poison_mark_rows(use->buffer->poison, use->offset, gcd_command_layout(command, 0),
                                 cause);
        else if (!cause)
            gcd_poison_clear(use->buffer->poison, use->offset, use->size);
        else if (command->opcode != GCP_OP_clear_poison)
            gcd_poison_add(use->buffer->poison, use->offset, use->size, cause);
    }
}

void gcd_command_describe(const struct gcd_command *command, struct gcd_order *order)
{
    order->launch.kernel = command->kernel->present->token;
    memcpy(order->launch.grid, command->grid, sizeof command->grid);
    memcpy(order->launch.block, command->block, sizeof command->block);
    order->launch.shared_bytes = command->shared_bytes;
    order->launch.param_bytes = command->data_size;
    order->launch.checked = command->checked;
    order->launch.cooperative = command->cooperative;
    order->tag = (uint32_t)command->serial;
    memcpy(order->params, command->data, command->data_size);

    /* Addresses are looked up only now, since some of them differ from one worker to the next. */
    struct gcb_extent *extents = (void *)(order->params + gcd_round_up(command->data_size, 8));
    for (uint32_t i = 0; i < command->use_count - command->indirect; i++) {
        const struct gcd_use *use = &command->uses[i];
        uint64_t address = gcd_use_address(use);
        if (use->param != GCB_NO_PARAM)
            memcpy(order->params + command->kernel->symbol->param_offsets[use->param], &address,
                   sizeof address);
        if (command->checked)
            extents[order->launch.extent_count++] =
                (struct gcb_extent){address, use->size, use->param, !!(use->access & GCD_WRITES)};
    }
}

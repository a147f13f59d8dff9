/*
 * Where a kernel finds out that it should not run. It asks for its cell at once, but a short kernel
 * would spend a noticeable part of its life waiting for the answer. So where that disturbs nothing,
 * it looks only before its first effect, by when its own loads are on their way.
 */
#include "backends/cuda/ptx/plan.h"

/* What a stopped stream must not do, or must not spend time on. */
static bool is_effect(const struct ptx_instruction *instruction)
{
    const struct ptx_access *access = instruction->access_count ? instruction->accesses : NULL;

    if (!instruction->block)
        return false;
    return (instruction->block->heads_loop && instruction == instruction->block->first) ||
           instruction->role == PTX_CALL || instruction->role == PTX_TRAP ||
           (access && access->is_write && access->space <= PTX_GLOBAL);
}

/* Whether a branch before the effect would keep a later load from being issued early. */
static bool is_in_the_way(const struct ptx_instruction *effect, const struct ptx_instruction *end)
{
    const struct ptx_block *block = effect->block;

    for (const struct ptx_instruction *at = effect;
         at < end && at->block && at->block->run == block->run && !block->heads_loop; at++)
        if (at->role == PTX_LOAD && at->accesses->space <= PTX_GLOBAL)
            return true;
    return false;
}

static bool can_wait_for(const struct ptx_instruction *effect, const struct ptx_instruction *end)
{
    if (effect->role == PTX_CALL || effect->role == PTX_TRAP || is_in_the_way(effect, end) ||
        (effect->block->heads_loop && !ptx_is_fallen_into(effect->block)))
        return false;
    for (const struct ptx_instruction *at = effect; at < end; at++)
        if (is_effect(at) && !ptx_dominates(effect->block, at->block))
            return false;
    return true;
}

/* The entry test shares the first check's branch, if nothing much comes before that. */
static void add_entry_check(struct ptx_job *job, const struct ptx_function *kernel)
{
    for (struct ptx_instruction *at = kernel->code; at < kernel->code + kernel->code_count; at++) {
        struct ptx_check **checks = at->role == PTX_PLACE ? &at->checks_above : &at->checks;
        bool reads_param = at->access_count && at->accesses->space == PTX_PARAM;

        if (!*checks && (at->role == PTX_PURE || reads_param))
            continue;
        if (!*checks)
            *checks = PTX_NEW(job, struct ptx_check, 1);
        (*checks)->is_entry = true;
        return;
    }
}

bool ptx_can_start_early(const struct ptx_function *kernel)
{
    for (const struct ptx_instruction *at = kernel->code; at < kernel->code + kernel->code_count;
         at++)
        if (at->opcode.first && (ptx_is_op(at, "ldu ") || ptx_has_modifier(at, ".nc .const ")))
            return false;
    return !kernel->has_calls;
}

void ptx_plan_entry(struct ptx_job *job, struct ptx_function *kernel)
{
    const struct ptx_instruction *effect = kernel->code, *end = effect + kernel->code_count;

    while (effect < end && !is_effect(effect))
        effect++;
    if (effect == end)
        return;
    add_entry_check(job, kernel);
    if (can_wait_for(effect, end))
        kernel->first_effect = effect;
}

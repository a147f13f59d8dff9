/* Writes a function's clone: its head, its declarations, and what it does before its statements. */
#include "backends/cuda/ptx/write.h"

/* Calls in cold code cost a kernel some ten registers, and cold code in place costs assembly time
 * that grows with the square of its length. */
#define MAX_INLINE_CHECKS 32
#define MAX_CHEAP_SHARED 4 /* The range of so many variables is worked out where it is needed. */

/* Prints `count` formals, and gives the symbol after them. */
static const struct ptx_symbol *put_formals(FILE *stream, const struct ptx_symbol *symbol,
                                            uint32_t count, const char *last)
{
    for (uint32_t i = 0; i < count; i++, symbol = symbol->next) {
        ptx_put_declaration(stream, symbol, NULL);
        fputs(i + 1 < count ? ", " : last, stream);
    }
    return symbol;
}

static void put_head(const struct ptx_function *function, FILE *stream)
{
    const struct gcb_ptx_layout *layout = function->layout;
    const struct ptx_symbol *params;

    fputs(function->is_kernel      ? ".visible .entry "
          : function->result_count ? ".func ("
                                   : ".func ",
          stream);
    params = put_formals(stream, function->symbols, function->result_count, ") ");
    fprintf(stream, GCB_PTX_CLONE_PREFIX "%.*s(", PTX_TEXT(function->symbol->name));
    if (!function->is_kernel || !layout->moved_bytes)
        put_formals(stream, params, function->param_count, ", ");
    if (function->is_kernel)
        ptx_put(stream, ".param .align 8 .b8 ^hidden[%u])\n",
                layout->param_bytes - layout->hidden_offset);
    else
        ptx_put(stream, ".param .b64 ^hidden, .param .b32 ^callers, .param .b32 ^shared, "
                        ".param .b32 ^shared_size)\n");
}

/* A kernel must be able to name its callees' shared variables, to find where they lie. */
static bool is_declared_outside(const struct ptx_symbol *symbol)
{
    return symbol->space == PTX_SHARED && (symbol->is_extern || !symbol->owner->is_kernel);
}

void ptx_put_prototype(const struct ptx_function *function, FILE *stream)
{
    for (const struct ptx_symbol *at = function->symbols; at; at = at->next) {
        if (!is_declared_outside(at))
            continue;
        fputs(at->is_extern ? ".extern " : "", stream);
        ptx_put_declaration(stream, at, NULL);
        fputs(";\n", stream);
    }
    if (function->is_kernel)
        return;
    put_head(function, stream);
    fputs(";\n", stream);
}

static void put_directives(const struct ptx_function *kernel, uint32_t max_registers, FILE *stream)
{
    for (const struct ptx_token *at = kernel->directives.first; at < kernel->directives.end; at++) {
        uint64_t own;

        if (ptx_is(at, ".maxnreg") && ptx_integer(at + 1, &own)) {
            max_registers = max_registers && max_registers < own ? max_registers : (uint32_t)own;
            at++;
        } else {
            fprintf(stream, "%.*s ", PTX_TEXT(at));
        }
    }
    if (max_registers)
        fprintf(stream, ".maxnreg %u", max_registers);
}

static void put_declarations(const struct ptx_function *function, FILE *stream)
{
    ptx_put(stream, PTX_SCRATCH ".reg .pred ~bad, ~fail,  ~polls;\n"
                                ".reg .b32 ~status, ~budget, ~last;\n"
                                ".reg .b32 ~frames, ~callers, ~shared, ~shared_size;\n"
                                ".reg .b64 ~z, ~hidden;\n");
    for (const struct ptx_symbol *at = function->symbols; at; at = at->next) {
        if ((at->kind != PTX_REGISTER && at->kind != PTX_VARIABLE) || at->is_formal ||
            is_declared_outside(at))
            continue;
        ptx_put_declaration(stream, at, NULL);
        fputs(";\n", stream);
    }
}

static void put_kernel_start(struct ptx_writer *writer)
{
    const struct ptx_function *kernel = writer->function;

    if (kernel->layout->can_start_early)
        fputs("griddepcontrol.wait;\n", writer->hot);
    if (kernel->barriers.needs_state)
        ptx_put_counter_reset(writer->hot);
    ptx_put_cell_load(writer->hot);
    for (const struct ptx_symbol *at = kernel->symbols;
         kernel->layout->moved_bytes && at && at->is_formal; at = at->next)
        ptx_put(writer->hot,
                ".reg .b64 ^%u; ld.param.u64 ~x, [^hidden+%zu]; add.u64 ^%u, ~x, %u;\n", at->id,
                offsetof(struct ptx_header, annex), at->id, PTX_MOVED_OFFSET + at->offset);
    if (kernel->has_calls || kernel->shared_count > MAX_CHEAP_SHARED) {
        ptx_put_shared_range(writer, writer->hot);
        writer->has_shared_range = true;
    }
    ptx_put(writer->hot, "mov.u32 ~callers, %#x;\n", PTX_NO_FRAME);
}

static void put_start(struct ptx_writer *writer)
{
    const struct ptx_function *function = writer->function;

    if (function->is_kernel) {
        put_kernel_start(writer);
    } else {
        ptx_put(writer->hot, "ld.param.b64 ~hidden, [^hidden]; ld.param.b32 ~callers, [^callers];\n"
                             "ld.param.b32 ~shared, [^shared]; \n"
                             "ld.param.b32 ~shared_size, [^shared_size];\n");
        writer->has_shared_range = true;
    }
    if (function->has_calls) {
        ptx_put_hidden_address(writer, writer->hot);
        ptx_put_frames(writer, writer->hot);
    }
    ptx_put(writer->hot, "mov.u32 ~budget, %d;\n", PTX_POLL_BUDGET);
    for (const struct ptx_symbol *at = function->symbols; at; at = at->next) {
        if (at->kind != PTX_REGISTER || !at->may_be_unset || at->is_formal || at->is_float)
            continue;
        if (at->bits == 1)
            ptx_put(writer->hot, "mov.pred ~%u, 0;\n", at->id);
        else if (at->bits == 8)
            ptx_put(writer->hot, "cvt.u8.u32 ~%u, 0;\n", at->id);
        else if (at->bits && at->bits <= 64)
            ptx_put(writer->hot, "mov.b%u ~%u, 0;\n", at->bits, at->id);
    }
}

void ptx_put_clone(struct ptx_job *job, struct ptx_function *function, uint32_t max_registers,
                   FILE *stream)
{
    struct ptx_writer writer = {.job = job, .function = function};
    uint32_t check_count = 0;

    for (uint32_t i = 0; i < function->code_count; i++)
        for (const struct ptx_check *check = function->code[i].checks; check; check = check->next)
            check_count++;
    writer.is_inline = function->is_kernel && check_count <= MAX_INLINE_CHECKS;
    ptx_text_open(job, &job->hot);
    ptx_text_open(job, &job->cold);
    writer.hot = job->hot.stream;
    writer.cold = job->cold.stream;
    put_start(&writer);
    ptx_put_statements(&writer);

    ptx_text_close(job, &job->hot);
    ptx_text_close(job, &job->cold);

    /* Only now is it known how many bounds the hidden arguments hold. */
    put_head(function, stream);
    if (function->is_kernel)
        put_directives(function, max_registers, stream);
    fputs("\n{\n", stream);
    put_declarations(function, stream);
    ptx_declare_frames(function, stream);
    fprintf(stream, "%sret;\n%s}\n", job->hot.bytes, job->cold.bytes);
}

/* The pass from end to end. */
#include <stdlib.h>
#include <string.h>

#include "backends/cuda/ptx/write.h"

#define MAX_TEXT_BYTES ((size_t)1 << 28)
#define OLD_PARAM_BYTES 4096

/* What clones need for cvta.param, and for more than the old size of parameters. 77 is 7.7. */
#define LEAST_TARGET 70
#define LEAST_VERSION 77
#define LARGE_PARAMS_VERSION 81
#define EARLY_START_TARGET 90 /* The first with griddepcontrol. */

/* What cooperative groups' header takes for granted. */
#define RESERVED_NAME "%reserved_smem_offset_1"
#define RESERVED_BYTES 288

/* The special register that holds its address is taken for a variable's name. */
static void declare_reserved(struct ptx_job *job)
{
    static const struct ptx_token name = {.text = RESERVED_NAME,
                                          .length = sizeof RESERVED_NAME - 1};

    job->reserved = ptx_declare(job, NULL, PTX_VARIABLE, &name);
    job->reserved->space = PTX_SHARED;
    job->reserved->size = RESERVED_BYTES;
    job->reserved->align = 1;
}

static void parse(struct ptx_job *job, const char *text, size_t size)
{
    job->symbols_end = &job->symbols;
    job->functions_end = &job->functions;
    if (size > MAX_TEXT_BYTES)
        ptx_fail(job, &(struct ptx_token){.line = 1}, "the text is larger than 256 MiB");
    job->at = ptx_lex(job, text, size);
    for (const struct ptx_token *at = job->at; at->kind != PTX_END; at++) {
        const char *name = at->text + (*at->text == '%');
        size_t length = strlen(GCB_PTX_PREFIX);

        if (at->kind == PTX_WORD && (size_t)(at->text + at->length - name) >= length &&
            memcmp(name, GCB_PTX_PREFIX, length) == 0)
            ptx_fail(job, at, "names that start with " GCB_PTX_PREFIX " are reserved");
    }
    declare_reserved(job);
    ptx_expect(job, ".version");
    job->version = ptx_take(job, PTX_NUMBER);
    ptx_parse_module(job);
    if (!job->target)
        ptx_fail(job, job->version, "the module has no .target");
    ptx_add_printer(job);
}

static void check_kernel(struct ptx_job *job, struct ptx_function *kernel)
{
    for (const struct ptx_token *at = kernel->directives.first; at < kernel->directives.end; at++)
        if (at->kind == PTX_DOTTED &&
            !ptx_is_among(at, ".maxntid .reqntid .minnctapersm .maxnctapersm .maxnreg .pragma "))
            ptx_refuse(kernel, "the directive %.*s cannot be guarded", PTX_TEXT(at));
    if (!job->is_64_bit)
        ptx_refuse(kernel, "its module does not have .address_size 64");
    if (kernel->result_count || *kernel->symbol->name->text == '%')
        ptx_refuse(kernel, "its name or its results are not those of a kernel");
    ptx_follow_calls(job, kernel);
}

static void describe_kernels(struct ptx_job *job, struct gcb_ptx_module *module)
{
    size_t count = 0;

    for (const struct ptx_function *at = job->functions; at; at = at->next)
        count += at->is_kernel;
    module->kernels = calloc(count + 1, sizeof *module->kernels);
    if (!module->kernels)
        ptx_fail_memory(job);
    count = 0;
    for (struct ptx_function *at = job->functions; at; at = at->next) {
        if (at->is_kernel)
            ptx_lay_out(job, at, &module->kernels[count++].layout);
        ptx_classify(job, at);
    }
    for (struct ptx_function *at = job->functions; at; at = at->next) {
        struct gcb_ptx_kernel *kernel = &module->kernels[module->kernel_count];

        if (!at->is_kernel)
            continue;
        kernel->name = strndup(at->symbol->name->text, at->symbol->name->length);
        if (!kernel->name)
            ptx_fail_memory(job);
        module->kernel_count++;
        check_kernel(job, at);
        snprintf(kernel->refusal, sizeof kernel->refusal, "%s", at->refusal);
        if (at->refusal[0])
            kernel->layout = (struct gcb_ptx_layout){0};
    }
}

/* The digits of a token as one number: 81 for "8.1", and 90 for "sm_90a". */
static unsigned digits_of(const struct ptx_token *token)
{
    unsigned number = 0;

    for (uint32_t i = 0; i < token->length; i++)
        if (token->text[i] >= '0' && token->text[i] <= '9')
            number = number * 10 + (unsigned)(token->text[i] - '0');
    return number;
}

/* Gives the version that they need, or 0 if there are none. */
static unsigned put_clones(struct ptx_job *job, const struct gcb_ptx_options *options,
                           const struct gcb_ptx_kernel *kernel, FILE *stream)
{
    unsigned version = 0;
    bool counts_arrivals = false, has_mbarriers = false;

    for (const struct ptx_function *at = job->functions; at; at = at->next) {
        if (!at->is_cloned)
            continue;
        ptx_put_prototype(at, stream);
        version = LEAST_VERSION;
        counts_arrivals |= at->barriers.needs_state;
        has_mbarriers |= at->has_mbarriers;
    }
    if (version) {
        ptx_put_reporter(stream);
        ptx_put_searcher(job, stream);
        ptx_put_poller(job, stream);
    }
    if (counts_arrivals)
        ptx_put_counter(job, stream);
    if (has_mbarriers)
        ptx_put_mbarrier_updater(stream);
    for (struct ptx_function *at = job->functions; at; kernel += at->is_kernel, at = at->next) {
        bool asks = at->is_kernel && options && options->max_registers;

        if (!at->is_cloned)
            continue;
        ptx_find_flow(job, at);
        ptx_find_values(at);
        ptx_find_polls(job, at);
        ptx_find_products(at);
        ptx_plan_checks(job, at);
        if (at->is_kernel) {
            ptx_plan_entry(job, at);
            at->layout->can_start_early =
                digits_of(job->target) >= EARLY_START_TARGET && ptx_can_start_early(at);
        }
        ptx_plan_shuffles(job, at);
        ptx_put_clone(job, at, asks ? options->max_registers(options->context, kernel->name) : 0,
                      stream);
        if (at->is_kernel && at->layout->param_bytes > OLD_PARAM_BYTES)
            version = LARGE_PARAMS_VERSION;
    }
    return version;
}

/* Copies the text up to its last loose sum, settling each. Lines stay where they were. */
static const char *put_sums(const struct ptx_job *job, const char *rest, FILE *stream)
{
    for (const struct ptx_function *function = job->functions; function;
         function = function->next) {
        for (uint32_t i = 0; i < function->code_count; i++) {
            const struct ptx_instruction *at = &function->code[i];

            if (!ptx_is_loose_sum(at) || at->start->text < rest)
                continue;
            fwrite(rest, 1, (size_t)(at->start->text - rest), stream);
            ptx_put_sum(stream, at, true);
            for (uint32_t line = at->start->line; line < at->read.end->line; line++)
                fputc('\n', stream);
            rest = at->read.end->text + 1;
        }
    }
    return rest;
}

static void put_original(const struct ptx_job *job, const char *text, size_t size, unsigned version,
                         FILE *stream)
{
    const char *rest = text;

    if (digits_of(job->version) < version) {
        fwrite(rest, 1, (size_t)(job->version->text - rest), stream);
        fprintf(stream, "%u.%u", version / 10, version % 10);
        rest = job->version->text + job->version->length;
    }
    if (version && digits_of(job->target) < LEAST_TARGET) {
        fwrite(rest, 1, (size_t)(job->target->text - rest), stream);
        fprintf(stream, "sm_%d", LEAST_TARGET);
        rest = job->target->text + job->target->length;
    }
    rest = put_sums(job, rest, stream);
    fwrite(rest, 1, (size_t)(text + size - rest), stream);
}

static bool run(struct ptx_job *job, const char *text, size_t size,
                const struct gcb_ptx_options *options, struct gcb_ptx_module *module)
{
    unsigned version;

    if (setjmp(job->escape))
        return false;
    parse(job, text, size);
    describe_kernels(job, module);
    ptx_text_open(job, &job->clones);
    version = put_clones(job, options, module->kernels, job->clones.stream);
    ptx_text_close(job, &job->clones);

    ptx_text_open(job, &job->output);
    put_original(job, text, size, version, job->output.stream);
    fprintf(job->output.stream, "\n%s", job->clones.bytes);
    ptx_text_close(job, &job->output);
    module->text = job->output.bytes;
    module->size = job->output.size;
    job->output.bytes = NULL;
    return true;
}

int gcb_ptx_guard(const char *text, size_t size, const struct gcb_ptx_options *options,
                  struct gcb_ptx_module *out, struct gcp_error *error)
{
    struct ptx_job job = {.error = error};
    struct gcb_ptx_module module = {0};
    bool is_done;

    while (size > 0 && text[size - 1] == '\0')
        size--;
    is_done = run(&job, text, size, options, &module);
    ptx_job_fini(&job);
    if (!is_done) {
        gcb_ptx_module_fini(&module);
        return error->code;
    }
    *out = module;
    return 0;
}

void gcb_ptx_module_fini(struct gcb_ptx_module *module)
{
    for (size_t i = 0; i < module->kernel_count; i++)
        free(module->kernels[i].name);
    free(module->kernels);
    free(module->text);
    *module = (struct gcb_ptx_module){0};
}

/* The checked clones in the images that the CUDA back end compiles. None of it needs a GPU. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#ifdef GC_HAVE_CUDA

#include "backends/cuda/compile.h"
#include "backends/cuda/device.h"
#include "backends/cuda/guards.h"
#include "backends/cuda/toolkit.h"
#include "backends/gpu/elf.h"
#include "tests/unit/cuda_support.h"

#define ARCH "sm_90"

/* A division calls a function of the assembler's. The pass would settle the rounding of a sum. */
static const char arithmetic[] = "extern \"C\" __global__ void k(float *x, float y) {\n"
                                 "    x[threadIdx.x] = fmaf(x[1], x[2], x[0] / y); }\n";

static void unpack(int status, const struct gcp_error *cause)
{
    struct gcp_error error;

    if (status)
        fail_msg("%s\n%s", cause->text, output.log ?: "");
    assert_int_equal(gcb_image_unpack(output.image, output.image_size, &image, &error), 0);
}

static void compile(enum gcb_format format, const char *code, size_t size, const char *option)
{
    struct gcb_source source = {format,
                                code,
                                size,
                                "kernel.cu",
                                .options = {&option, option != NULL},
                                .arch = ARCH,
                                .scratch_dir = scratch_dir};
    struct gcp_error error;

    skip_unless(gcb_cuda_toolkit()->has_nvrtc, "NVRTC is not installed");
    forget(NULL);
    unpack(gcb_cuda_compile(&source, &output, &error), &error);
}

static void compile_source(const char *code, const char *option)
{
    compile(GCB_FORMAT_SOURCE, code, strlen(code), option);
}

static const char *refusal_of(const char *kernel)
{
    struct gcb_cuda_guard guard;

    assert_true(image.flags & GCB_IMAGE_GUARDED);
    assert_true(gcb_cuda_guard_find(&image, kernel, &guard));
    return guard.refusal;
}

/* NULL if the cubin has no such section. */
static const char *find_section(const void *bytes, size_t size, const char *name, size_t *out_size)
{
    struct gcb_elf cubin = {.bytes = bytes, .size = size};

    memcpy(&cubin.header, bytes, sizeof cubin.header);
    for (size_t i = 0; i < cubin.header.e_shnum; i++) {
        *out_size = section_at(&cubin, i).sh_size;
        if (strcmp(section_name(&cubin, i), name) == 0)
            return cubin.bytes + section_at(&cubin, i).sh_offset;
    }
    return NULL;
}

static bool has_section(const char *name)
{
    size_t size;

    return find_section(image.code, image.code_size, name, &size) != NULL;
}

/* What NVRTC alone makes of `arithmetic`. The caller frees it. */
static struct gcb_cuda_code compile_bare(const char *option)
{
    const struct gcb_cuda_toolkit *toolkit = gcb_cuda_toolkit();
    const char *options[] = {"-arch=" ARCH, option};
    struct gcb_cuda_code code = {0};
    nvrtcProgram program;

    skip_unless(toolkit->has_nvrtc, "NVRTC is not installed");
    assert_int_equal(toolkit->nvrtcCreateProgram(&program, arithmetic, "k.cu", 0, NULL, NULL), 0);
    assert_int_equal(toolkit->nvrtcCompileProgram(program, 1 + (option != NULL), options), 0);
    assert_int_equal(gcb_cuda_nvrtc_cubin(program, &code), 0);
    toolkit->nvrtcDestroyProgram(&program);
    return code;
}

static void originals_keep_their_code_under_any_option(void **state)
{
    static const char *const options[] = {
        NULL, "--fmad=false", "--use_fast_math", "-lineinfo", "-G", "-Xptxas=-O1", "--std=c++03",
    };

    (void)state;
    for (size_t i = 0; i < sizeof options / sizeof options[0]; i++) {
        struct gcb_cuda_code bare = compile_bare(options[i]);
        size_t want_size = 0, size = 0;
        const char *want = find_section(bare.bytes, bare.size, ".text.k", &want_size), *got;

        compile_source(arithmetic, options[i]);
        assert_string_equal(refusal_of("k"), "");
        assert_true(has_section(".text." GCB_PTX_CLONE_PREFIX "k"));
        assert_string_equal(output.log ?: "", "");
        assert_false(output.has_variables);
        got = find_section(image.code, image.code_size, ".text.k", &size);
        assert_int_equal(size, want_size);
        assert_memory_equal(got, want, size);
        free(bare.bytes);
    }
}

static void ptx_has_guards_and_a_cubin_has_none(void **state)
{
    struct gcb_cuda_code bare = compile_bare(NULL);

    (void)state;
    compile(GCB_FORMAT_CUBIN, bare.bytes, bare.size, NULL);
    free(bare.bytes);
    assert_false(image.flags & GCB_IMAGE_GUARDED);
    compile(GCB_FORMAT_PTX, gcb_cuda_own_ptx(false), strlen(gcb_cuda_own_ptx(false)), NULL);
    assert_string_equal(refusal_of("gc_move"), "");
}

static void a_refusal_is_for_one_kernel(void **state)
{
    (void)state;
    compile_source("extern \"C\" __global__ void plain(int *x) { *x = 1; }\n"
                   "extern \"C\" __global__ void paints(unsigned long long s) {\n"
                   "    asm volatile(\"sust.b.1d.b32.trap [%0, {0}], {0};\" :: \"l\"(s)); }\n",
                   NULL);
    assert_string_equal(refusal_of("plain"), "");
    assert_non_null(strstr(refusal_of("paints"), "sust"));
    assert_true(has_section(".text.paints"));
    assert_false(has_section(".text." GCB_PTX_CLONE_PREFIX "paints"));
}

static int fail_to_assemble(void *context, const char *ptx, struct gcb_cuda_code *out,
                            struct gcp_error *error)
{
    (void)context, (void)ptx;
    out->log = strdup("line 7; no room\nand more");
    return gcp_fail(error, GCP_ERR_COMPILE, "it does not compile");
}

static void a_module_that_cannot_be_guarded_stays_as_it_is(void **state)
{
    const struct gcb_cuda_assembler broken = {fail_to_assemble, NULL, ARCH};
    const struct gcb_image plain = {.code = "plain", .code_size = 5};
    struct gcp_error error;

    forget(state);
    unpack(gcb_cuda_pack_with_clones(gcb_cuda_own_ptx(false), &plain, &broken, &output, &error),
           &error);
    assert_string_equal(image.code, "plain");
    assert_string_equal(refusal_of("any"),
                        "its module does not assemble with guards: line 7; no room");
    forget(state);
    unpack(gcb_cuda_pack_with_clones(".entry k() {", &plain, &broken, &output, &error), &error);
    assert_string_equal(image.code, "plain");
    assert_non_null(strstr(refusal_of("k"), "cannot be read"));
}

/* A block of 1024 threads has 64 registers for each. The values that are live across the loop
 * bring some of these kernels just under that. */
static void a_clone_fits_the_blocks_that_its_original_does(void **state)
{
    static const char code[] =
        "template <int N> __device__ void work(float *x, const float *y, const int *at, int n) {\n"
        "    float v[N];\n"
        "    for (int i = 0; i < N; i++) v[i] = x[i];\n"
        "    _Pragma(\"unroll 1\") for (int j = threadIdx.x; j < n; j++)\n"
        "        for (int i = 0; i < N; i++) v[i] = v[i] * y[at[j]] + v[(i + 1) % N];\n"
        "    for (int i = 0; i < N; i++) x[i] = v[i]; }\n"
        "#define K(N) extern \"C\" __global__ void k##N(float *x, float *y, int *at, int n) \\\n"
        "    { work<N>(x, y, at, n); }\n"
        "K(46) K(49) K(52) K(55)\n"
        "extern \"C\" __global__ void __launch_bounds__(64) bounded() {}\n";
    static const char *const kernels[] = {"k46", "k49", "k52", "k55"};
    int nearly_full = 0;

    (void)state;
    compile_source(code, NULL);
    for (size_t i = 0; i < sizeof kernels / sizeof kernels[0]; i++) {
        uint32_t registers = gcb_cuda_free_registers(&image, "", kernels[i]);

        if (registers > 64)
            continue;
        nearly_full += registers > 56;
        assert_in_range(gcb_cuda_free_registers(&image, GCB_PTX_CLONE_PREFIX, kernels[i]), 1, 64);
    }
    assert_true(nearly_full > 0);
    assert_int_equal(gcb_cuda_free_registers(&image, "", "bounded"), 0);
}

static void cut_notes_give_no_clone(void **state)
{
    struct gcb_cuda_guard guard;

    (void)state;
    compile_source(arithmetic, NULL);
    assert_false(gcb_cuda_guard_find(&image, "other", &guard));
    while (image.notes_size > 0) {
        image.notes_size--;
        assert_false(gcb_cuda_guard_find(&image, "k", &guard));
    }
}

int main(void)
{
    static const struct CMUnitTest tests[] = {
        cmocka_unit_test(originals_keep_their_code_under_any_option),
        cmocka_unit_test(ptx_has_guards_and_a_cubin_has_none),
        cmocka_unit_test(a_refusal_is_for_one_kernel),
        cmocka_unit_test(a_module_that_cannot_be_guarded_stays_as_it_is),
        cmocka_unit_test(a_clone_fits_the_blocks_that_its_original_does),
        cmocka_unit_test(cut_notes_give_no_clone),
    };

    return RUN_IN_SCRATCH_DIR(tests);
}

#else

static void cuda_clones(void **state)
{
    (void)state;
    print_message("this build has no CUDA back end\n");
    skip();
}

int main(void)
{
    static const struct CMUnitTest tests[] = {cmocka_unit_test(cuda_clones)};

    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}

#endif

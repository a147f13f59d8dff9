/* The CUDA back end's compiler side. None of it needs a GPU. */
#include "tests/unit/cuda_compiling.h"

#ifdef GC_HAVE_CUDA

#include "backends/cuda/device.h"

static void logs_have_the_users_names_and_lines(void **state)
{
    (void)state;
    COMPILE(GCP_ERR_COMPILE, .code = "#include <stdint.h>\n\n__global__ void k() { wrong; }",
            .file_name = "src/-my \"own\".cu");
    assert_contains(output.log, "src/-my _own_.cu(3): error");
    COMPILE(GCP_ERR_COMPILE, .code = "#include \"a/b.h\"", .header_names = LIST("a/b.h"),
            .header_texts = LIST("\n#error here"));
    assert_contains(output.log, "a/b.h(2)");
    COMPILE(0, .code = "__global__ void k() { int unused; }");
    assert_contains(output.log, "kernel.cu(1): warning");
    COMPILE(GCP_ERR_COMPILE, .code = "//\0" PLAIN, .code_size = 3 + strlen(PLAIN));
    assert_contains(output.log, "NUL at byte 2");
}

/* Tests run in the root of the source tree, where these files exist. */
static void nearby_files_are_not_included(void **state)
{
    char path[PATH_MAX];

    (void)state;
    assert_non_null(realpath("tests/build.mk", path));
    COMPILE(GCP_ERR_COMPILE, .code = "#include \"run.sh\"", .file_name = path);
    assert_contains(output.log, "open source file");
    COMPILE(GCP_ERR_COMPILE, .code = "#include \"tests/run.sh\"");
    assert_contains(output.log, "open source file");
}

static void options_defines_and_headers_apply(void **state)
{
    (void)state;
    COMPILE(0,
            .code = "#include <math.h>\n"
                    "static_assert(A == 1 && B == 5 && C == 7 && D == 8 && MINE, \"\");\n"
                    "static_assert(__cplusplus == 201402L && __CUDA_ARCH__ == 860, \"\");" PLAIN,
            .defines = LIST("A", "B=2 + 3"), .header_names = LIST("math.h"),
            .header_texts = LIST("#define MINE 1"),
            .options =
                LIST("-DC=7", "-D", "D=8", "--std=c++14", "--use_fast_math", "-Xptxas", "-v"));
    assert_contains(output.log, "registers");
    /* NVRTC's own header has templates of T and U, and defines assert() before the source. */
    COMPILE(0,
            .code = "template <class V> __global__ void k(V *x) { assert(absent); *x = U; }\n"
                    "#ifdef GONE\n#error\n#endif",
            .defines = LIST("T=float", "NDEBUG", "GONE"), .names = LIST("k<T>"),
            .options = LIST("--define-macro=U=2", "-UGONE"));
    COMPILE(0, .code = "#ifndef __CUDA_ARCH_FEAT_SM90_ALL\n#error\n#endif\n" PLAIN, .arch = "sm_90",
            .options = LIST("-arch=sm_90a"));
}

static void options_for_files_or_other_targets_are_refused(void **state)
{
    static const char *const options[] = {
        "-Ifolder",
        "--include-path=.",
        "--pre-include=a.h",
        "-arch=sm_80",
        "-arch=compute_86",
        "--time=file",
        "--create-pch=a",
        "-rdc=true",
        "-dlto",
        "-Xptxas=-v,-o=file",
        "-Xptxas",
        "--no-such-option",
        "std=c++17",
        "",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        COMPILE(GCP_ERR_COMPILE, .code = PLAIN, .options = {&options[i], 1});
        assert_contains(output.log, "not allowed");
    }
}

static void variables_and_printing_are_noticed(void **state)
{
    static const char *const with_variables[] = {
        "__device__ int v;",
        "__constant__ int v[2] = {1, 2};",
        "__global__ void k(int *x) { static int calls; *x = calls++; }",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(with_variables); i++) {
        COMPILE(0, .code = with_variables[i]);
        assert_true(output.has_variables);
        assert_int_equal(image.variable_count, 1);
        assert_int_equal(image.flags, GCB_IMAGE_GUARDED);
    }
    COMPILE(0, .code = "__global__ void k(double *x) { __shared__ double s[64];\n"
                       "s[threadIdx.x] = sin(*x); __syncthreads(); assert(s[1] > 0);\n"
                       "printf(\"%f\", s[2]); }");
    assert_false(output.has_variables);
    assert_int_equal(image.flags, GCB_IMAGE_GUARDED | GCB_IMAGE_PRINTS);
}

static unsigned flags_of(const char *symbol)
{
    for (size_t i = 0; i < image.variable_count; i++)
        if (strcmp(image.variables[i], symbol) == 0)
            return image.variable_flags[i];
    fail_msg("the image does not list %s", symbol);
    return 0;
}

static void constants_and_addresses_are_marked(void **state)
{
    (void)state;
    COMPILE(0, .code = "__device__ int before = 1, *pointer = &before, after = 2, zero;\n"
                       "__constant__ int table[2] = {1, 2}, *fixed = &zero;\n"
                       "__global__ void k(int *x) { static int calls; printf(\"%d\", calls++);\n"
                       "pointer = x; after = 3; }");
    assert_int_equal(image.variable_count, 7);
    assert_int_equal(flags_of("before") | flags_of("after") | flags_of("zero"), 0);
    assert_int_equal(flags_of("_ZZ1kPiE5calls"), 0);
    assert_int_equal(flags_of("pointer"), GCB_VARIABLE_RELOCATED);
    assert_int_equal(flags_of("table"), GCB_VARIABLE_CONSTANT);
    assert_int_equal(flags_of("fixed"), GCB_VARIABLE_CONSTANT | GCB_VARIABLE_RELOCATED);
}

static void data_that_no_kernel_can_write_is_constant(void **state)
{
    static const char *const written[] = {"stored", "added", "leaked", "passed", "chosen", "named"};

    (void)state;
    COMPILE(0, .code = "__device__ const float table[4] = {1, 2, 3, 4};\n"
                       "__device__ int read[8], unused, stored[8], added, leaked, passed[8];\n"
                       "__device__ int chosen[8], named, *const names[] = {&named, 0};\n"
                       "__device__ __noinline__ void clear(int *p) { *p = 0; }\n"
                       "__global__ void k(int *x, int **out, int i) {\n"
                       "    for (int *p = read; p < read + i; p++) x[i] += *p * table[i];\n"
                       "    stored[i] = 1; atomicAdd(&added, 1); out[0] = &leaked;\n"
                       "    clear(passed + i); clear(x); (i & 1 ? chosen : x)[i] = 2;\n"
                       "    *names[i] = 3; }");
    assert_int_equal(flags_of("table") & flags_of("read") & flags_of("unused"),
                     GCB_VARIABLE_CONSTANT);
    assert_int_equal(flags_of("names"), GCB_VARIABLE_CONSTANT | GCB_VARIABLE_RELOCATED);
    for (size_t i = 0; i < COUNT_OF(written); i++)
        assert_int_equal(flags_of(written[i]), 0);
}

static void template_names_are_kept(void **state)
{
    static const char code[] =
        "template <class T, int N> __global__ void scale(T *x) { *x *= N; }\n"
        "template <class T> __device__ T total;";

    (void)state;
    COMPILE(0, .code = code, .names = LIST("scale<float, 1 + 1>", "&total<int>"));
    assert_string_equal(gcb_image_resolve(&image, "scale<float,1+1>"), "_Z5scaleIfLi2EEvPT_");
    assert_int_equal(image.variable_count, 1);
    assert_string_equal(gcb_image_resolve(&image, "total<int>"), image.variables[0]);
    assert_string_equal(gcb_image_resolve(&image, "other"), "other");
    COMPILE(GCP_ERR_COMPILE, .code = code, .names = LIST("missing<float>"));
    assert_contains(output.log, "missing");
}

static void ptx_becomes_a_cubin(void **state)
{
    (void)state;
    skip_unless(gcb_cuda_toolkit_with_jitlink(), "nvJitLink is not installed");
    for (int waits = 0; waits < 2; waits++) {
        COMPILE(0, GCB_FORMAT_PTX, .code = gcb_cuda_own_ptx(waits), .arch = waits ? "sm_90" : NULL);
        assert_memory_equal(image.code, "\177ELF", 4);
        assert_false(output.has_variables);
    }
    COMPILE(
        0, GCB_FORMAT_PTX,
        .code =
            "\xef\xbb\xbf// caf\xc3\xa9\r\n.version 7.0\r\n.target sm_80\r\n.address_size 64\r\n"
            ".visible .entry k() { /* \xe9 */ ret; } // end");
    assert_true(image.flags & GCB_IMAGE_GUARDED);
    COMPILE(GCP_ERR_COMPILE, GCB_FORMAT_PTX,
            .code = ".version 7.0\n.target sm_80\n.address_size 64\n.entry k() { wrong; }");
    assert_contains(output.log, "line 4");
    COMPILE(GCP_ERR_COMPILE, GCB_FORMAT_PTX, .code = PLAIN);
    assert_contains(output.log, "not PTX");
}

enum {
    FATBIN_HEADERS = 80
};

/* A fatbin whose one member is a cubin for sm_86. The caller frees it. */
static char *make_fatbin(size_t *out_size)
{
    uint32_t words[FATBIN_HEADERS / 4] = {0xba55ed50, 0x100001, [4] = 0x1010002, 64, [11] = 86};
    char *fatbin;

    COMPILE(0, .code = "__device__ int v;" PLAIN);
    words[2] = image.code_size + 64;
    words[6] = image.code_size;
    *out_size = sizeof words + image.code_size;
    fatbin = malloc(*out_size);
    memcpy(mempcpy(fatbin, words, sizeof words), image.code, image.code_size);
    return fatbin;
}

static void binaries_must_suit_the_device(void **state)
{
    size_t size;
    char *fatbin = make_fatbin(&size), *cubin = fatbin + FATBIN_HEADERS;

    (void)state;
    COMPILE(0, GCB_FORMAT_CUBIN, cubin, size - FATBIN_HEADERS, .arch = "sm_89");
    COMPILE(GCP_ERR_COMPILE, GCB_FORMAT_CUBIN, cubin, size - FATBIN_HEADERS, .arch = "sm_90");
    assert_contains(output.log, "is for sm_86, and the device is sm_90");
    COMPILE(0, GCB_FORMAT_FATBIN, fatbin, .code_size = size);
    assert_int_equal(image.variable_count, 1);
    assert_memory_equal(image.code, cubin, size - FATBIN_HEADERS);
    COMPILE(0, GCB_FORMAT_FATBIN, fatbin, size, .arch = "sm_89");
    assert_int_equal(image.variable_count, 1);
    COMPILE(GCP_ERR_COMPILE, GCB_FORMAT_FATBIN, fatbin, size, .arch = "sm_80");
    assert_contains(output.log, "runs on sm_80");
    free(fatbin);
}

/* Each try has an allocation of its own size, so that a sanitizer sees a read past it. */
static void refuses_each_prefix(enum gcb_format format, const char *code, size_t size)
{
    for (size_t length = 0; length < size; length++) {
        char *prefix = calloc(1, length + 1);

        COMPILE(GCP_ERR_COMPILE, format, memcpy(prefix, code, length), .code_size = length);
        free(prefix);
    }
}

static void cut_binaries_are_refused(void **state)
{
    struct gcp_error error;
    struct gcb_image cut;
    size_t size;
    char *fatbin = make_fatbin(&size);

    (void)state;
    for (size_t length = 0; length < output.image_size; length++)
        assert_int_equal(gcb_image_unpack(output.image, length, &cut, &error), GCP_ERR_COMPILE);
    refuses_each_prefix(GCB_FORMAT_FATBIN, fatbin, size);
    refuses_each_prefix(GCB_FORMAT_CUBIN, fatbin + FATBIN_HEADERS, size - FATBIN_HEADERS);
    free(fatbin);
}

#endif

CUDA_TESTS(cmocka_unit_test(logs_have_the_users_names_and_lines),
           cmocka_unit_test(nearby_files_are_not_included),
           cmocka_unit_test(options_defines_and_headers_apply),
           cmocka_unit_test(options_for_files_or_other_targets_are_refused),
           cmocka_unit_test(variables_and_printing_are_noticed),
           cmocka_unit_test(constants_and_addresses_are_marked),
           cmocka_unit_test(data_that_no_kernel_can_write_is_constant),
           cmocka_unit_test(template_names_are_kept), cmocka_unit_test(ptx_becomes_a_cubin),
           cmocka_unit_test(binaries_must_suit_the_device),
           cmocka_unit_test(cut_binaries_are_refused))

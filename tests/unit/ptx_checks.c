/* Which tests and polls the PTX pass gives a clone, and which it proves needless. What they do on a
 * device is for conformance/checked_ptx.c. */
#include "tests/unit/ptx_support.h"

#define BRANCHES "bra __gc_cold"
#define TESTS "or.pred %__gc_fail, %__gc_fail, %__gc_bad"
#define POLLS "sub.s32 %__gc_budget"
#define COPIES "\n__gc_unproved"

#define TILE ".shared .align 4 .b8 tile[128]; mov.u32 r0, tile; "
#define ELEMENT(index) "mul.wide.s32 d0, " index ", 4; add.s64 d1, a, d0; "

struct expected {
    const char *text;
    int count;
};

static void assert_counts(const struct expected *cases, size_t count, const char *part)
{
    for (size_t i = 0; i < count; i++) {
        guard(cases[i].text);
        if (count_in_clone(part) != cases[i].count)
            fail_because("case %zu has %d, not %d", i, count_in_clone(part), cases[i].count);
    }
    for (size_t i = 0; i < count; i++) {
        guard(cases[i].text);
        assert_assembles();
    }
}

#define CASE(body, count)        \
    {                            \
        HEAD KERNEL(body), count \
    }

static void an_index_is_compared_with_one_limit(void **state)
{
    const struct gcb_ptx_layout *layout;

    (void)state;
    guard(HEAD KERNEL(ELEMENT("n") "ld.global.u32 r0, [d1+-4]; ld.global.u32 r1, [d1+8];"
                                   "add.s64 d2, d0, b; st.global.u32 [d2], r0;"));
    layout = &module.kernels[0].layout;
    assert_int_equal(layout->bound_count, 2);
    assert_bytes(layout->bounds,
                 ((struct gcb_ptx_bound[]){{0, false, 4, 4, -4, 12, 0}, {1, true, 4, 4, 0, 4, 8}}),
                 2 * sizeof *layout->bounds);
}

static void an_index_that_has_changed_is_not_trusted(void **state)
{
    (void)state;
    guard(HEAD KERNEL(ELEMENT("n") "setp.eq.u32 p, t, 0; @p ret; mov.u32 n, 0;"
                                   "st.global.u32 [d1], t;"));
    assert_int_equal(module.kernels[0].layout.bounds[0].scale, 0);
}

static void a_chosen_pointer_is_tested_against_both_and_for_alignment(void **state)
{
    const struct gcb_ptx_layout *layout;

    (void)state;
    guard(HEAD KERNEL("setp.eq.u32 p, n, 0; selp.b64 d0, a, b, p; st.global.u32 [d0], t;"));
    layout = &module.kernels[0].layout;
    assert_int_equal(layout->bound_count, 2);
    assert_bytes(layout->bounds,
                 ((struct gcb_ptx_bound[]){{0, true, 1, 0, 0, 4, 0}, {1, true, 1, 0, 0, 4, 8}}),
                 2 * sizeof *layout->bounds);
}

static void only_what_is_surely_inside_goes_untested(void **state)
{
#define AT_R1 "add.u32 r7, r1, r0; st.shared.u32 [r7], t;"
    static const struct expected cases[] = {
        CASE(TILE "st.shared.u32 [tile+124], t;", 0),
        CASE(TILE "st.shared.u32 [tile+128], t;", 1),
        CASE(TILE "st.shared.u32 [tile+-4], t;", 1),
        CASE(TILE "st.shared.v2.u32 [tile], {t, t};", 1),
        CASE(TILE "and.b32 r1, n, 124;" AT_R1, 0),
        CASE(TILE "and.b32 r1, n, 126;" AT_R1, 1),
        CASE(TILE "and.b32 r1, n, 252;" AT_R1, 1),
        CASE(TILE "shr.u32 r2, t, 5; shl.b32 r1, r2, 2;" AT_R1, 0),
        CASE(TILE "shr.u32 r2, t, 4; shl.b32 r1, r2, 2;" AT_R1, 1),
        CASE(TILE "rem.u32 r2, n, 32; mad.lo.u32 r1, r2, 4, r0; st.shared.u32 [r1], t;", 0),
        CASE(TILE "rem.s32 r2, n, 32; mad.lo.u32 r1, r2, 4, r0; st.shared.u32 [r1], t;", 1),
        CASE(TILE "min.s32 r2, n, 31; mad.lo.u32 r1, r2, 4, r0; st.shared.u32 [r1], t;", 1),
        CASE(TILE "cvt.u64.u32 d0, r0; cvta.shared.u64 d1, d0; st.u32 [d1], t;", 0),
        CASE(TILE "cvt.u64.u32 d0, r0; st.u32 [d0], t;", 1),
        CASE(TILE "setp.eq.u32 p, n, 0; @p mov.u32 r1, tile; st.shared.u32 [r1], t;", 1),
        CASE(TILE "again: st.shared.u32 [r0], t; add.u32 r0, r0, 4; bra again;", 1),
        CASE("ld.param.u32 t, [count+4];", 1),
        CASE("mov.u32 r0, -1; shfl.sync.up.b32 r1|p, t, 1, 0, r0; bar.warp.sync 0xffffffff;", 0),
        CASE("vote.sync.any.pred p, q, 0xffff; bar.warp.sync n; match.any.sync.b32 r1, t, n;", 3),
    };

    (void)state;
    assert_counts(cases, COUNT_OF(cases), TESTS);
}

static void a_run_of_accesses_shares_one_branch(void **state)
{
#define SKIPPED(label)                                                                   \
    "setp.ge.u32 p, t, n; @p bra " label ";" ELEMENT("t") "st.global.u32 [d1], t;" label \
                                                          ": add.u32 t, t, 9;"
#define GATHER(offset) "ld.global.nc.u32 r0, [b+" offset "];" ELEMENT("r0") "st.global.u32 [d1], t;"
    static const struct expected cases[] = {
        CASE("", 0),
        CASE("ld.global.u32 r0, [a]; bar.sync 0; st.global.u32 [b], r0;", 1),
        CASE(SKIPPED("one") SKIPPED("two") SKIPPED("three"), 1),
        CASE(GATHER("0") GATHER("4") GATHER("8"), 2),
        /* A load may not move above a store that could change what it reads. */
        CASE("st.global.u32 [a], t; ld.global.u64 d0, [b]; st.global.u32 [d0], t;"
             "ld.global.u64 d0, [b]; st.global.u32 [d0], t;",
             3),
    };

    (void)state;
    assert_counts(cases, COUNT_OF(cases), BRANCHES);
}

static void only_a_loop_that_surely_ends_soon_does_not_poll(void **state)
{
#define LOOP(start, step, test) \
    "mov.u32 r0, " start "; again: bar.sync 0; " step "; setp." test "; @p bra again;"
    static const struct expected cases[] = {
        CASE(LOOP("0", "add.u32 r0, r0, 1", "lt.u32 p, r0, 100"), 0),
        CASE(LOOP("n", "shr.u32 r0, r0, 1", "ne.u32 p, r0, 0"), 0),
        CASE("mov.u32 r1, %ntid.x;" LOOP("1", "shl.b32 r0, r0, 1", "lt.u32 p, r0, r1"), 0),
        CASE(LOOP("1", "shl.b32 r0, r0, 1", "lt.u32 p, r0, n"), 1),
        CASE(LOOP("n", "shr.s32 r0, r0, 1", "ne.u32 p, r0, 0"), 1),
        CASE(LOOP("0", "add.u32 r0, r0, 1", "lt.u32 p, r0, 1000000"), 1),
        CASE(LOOP("0", "add.u32 r0, r0, 2", "ne.u32 p, r0, 101"), 1),
        CASE(LOOP("0", "add.u32 r0, r0, t", "lt.u32 p, r0, 100"), 1),
        CASE(LOOP("0", "setp.eq.u32 q, n, 0; @q add.u32 r0, r0, 1", "lt.u32 p, r0, 100"), 1),
        CASE("again: bra again;", 1),
        CASE("setp.eq.u32 p, n, 0; @p bra two; one: bar.sync 0; two: bra one;", 1),
    };

    (void)state;
    assert_counts(cases, COUNT_OF(cases), POLLS);
}

static void a_warp_polls_after_shuffles_that_steer_it(void **state)
{
#define SHUFFLES "shfl.sync.bfly.b32 r0, t, 1, 31, -1; shfl.sync.bfly.b32 r1, r0, 2, 31, -1;"
    static const struct expected cases[] = {
        CASE(SHUFFLES "setp.eq.u32 p, r1, 0; @p ret; bar.sync 0;", 1),
        CASE(SHUFFLES "setp.eq.u32 p, n, 0; @p ret; st.global.u32 [a], r1;", 0),
    };

    (void)state;
    assert_counts(cases, COUNT_OF(cases), "activemask");
}

static void a_loop_that_can_be_counted_gets_a_copy(void **state)
{
#define COUNTED(body, step)                                                                   \
    "again:" ELEMENT("t") "st.global.u32 [d1], t;" body step "; setp.lt.s32 p, t, n; @p bra " \
                          "again;"
    static const struct expected cases[] = {
        CASE(COUNTED("", "add.s32 t, t, 32"), 1),
        CASE(COUNTED("mov.u32 r1, %ntid.x; add.s32 r2, r1, t;", "mov.u32 t, r2"), 1),
        CASE(COUNTED("bar.sync 0;", "add.s32 t, t, 32"), 0),
        CASE(COUNTED("", "add.s32 t, t, t"), 0),
        CASE(COUNTED("ld.global.u32 n, [b];", "add.s32 t, t, 1"), 0),
        CASE(COUNTED("setp.eq.u32 q, n, 9;", "@q add.s32 t, t, 1"), 0),
    };

    (void)state;
    assert_counts(cases, COUNT_OF(cases), COPIES);
}

static void both_modes_fuse_the_same_products(void **state)
{
#define PRODUCT "ld.global.v4.f32 {f0, f1, f2, f3}, [a]; mul.f32 f4, f0, f1;"
#define FUSED(body, want)                                        \
    {                                                            \
        HEAD KERNEL(PRODUCT body "st.global.f32 [a], f6;"), want \
    }
    static const char *const cases[][2] = {
        FUSED("add.f32 f6, f2, f4;", " fma.rn.f32 f6, f0, f1, f2;"),
        FUSED("sub.f32 f6, f2, f4;", "neg.f32 %__gc_n0, f0;  fma.rn.f32 f6, %__gc_n0, f1, f2;"),
        FUSED("sub.f32 f6, f4, f2;", "neg.f32 %__gc_n1, f2;  fma.rn.f32 f6, f0, f1, %__gc_n1;"),
        FUSED("neg.f32 f5, f4; sub.f32 f6, f2, f5;", " fma.rn.f32 f6, f0, f1, f2;"),
        FUSED("mul.f32 f5, f2, f3; add.f32 f6, f5, f4;", " fma.rn.f32 f6, f2, f3, f4;"),
        FUSED("setp.eq.u32 p, t, 0; @!p add.f32 f6, f2, f4;", "@!p fma.rn.f32 f6, f0, f1, f2;"),
        FUSED("add.f32 f6, f2, f4; st.global.f32 [b], f4;", " add.rn.f32 f6, f2, f4;"),
        FUSED("mov.f32 f0, f3; add.f32 f6, f2, f4;", " add.rn.f32 f6, f2, f4;"),
        FUSED("{ .reg .f32 f1; add.f32 f6, f2, f4; }", " add.rn.f32 f6, f2, f4;"),
        FUSED("add.ftz.f32 f6, f2, f4;", " add.rn.ftz.f32 f6, f2, f4;"),
        FUSED("again: sub.f32 f6, f4, f2; bra again;", " sub.rn.f32 f6, f4, f2;"),
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        guard(cases[i][0]);
        assert_contains(module.text, cases[i][1]);
        assert_int_equal(count_in_clone("fma.rn"), strstr(cases[i][1], "fma") != NULL);
        assert_null(strstr(module.text, "add.f32"));
        assert_null(strstr(module.text, "sub.f32"));
    }
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        guard(cases[i][0]);
        assert_assembles();
    }
}

static void only_a_clone_whose_loads_all_follow_its_wait_starts_early(void **state)
{
    static const struct {
        const char *text;
        bool starts_early;
    } cases[] = {
        {HEAD KERNEL("ld.global.u32 r0, [a]; st.global.u32 [b], r0;"), true},
        {HEAD KERNEL(""), true},
        {HEAD KERNEL("ld.global.nc.u32 r0, [a]; st.global.u32 [b], r0;"), false},
        {HEAD KERNEL("ldu.global.u32 r0, [a]; st.global.u32 [b], r0;"), false},
        {HEAD ".const .u32 c;" KERNEL("ld.const.u32 r0, [c]; st.global.u32 [b], r0;"), false},
        {HEAD ".func f() { ret; }" KERNEL("call f;"), false},
        {".version 8.0\n.target sm_89\n.address_size 64\n" KERNEL("st.global.u32 [b], t;"), false},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        guard(cases[i].text);
        assert_int_equal(module.kernels[0].layout.can_start_early, cases[i].starts_early);
        assert_int_equal(count_in_clone("griddepcontrol.wait"), cases[i].starts_early);
    }
    guard(cases[0].text);
    const char *clone = strstr(module.text, ".entry " GCB_PTX_CLONE_PREFIX);
    assert_true(strstr(clone, "griddepcontrol.wait") < strstr(clone, "ld.global"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PTX_TEST(an_index_is_compared_with_one_limit),
        PTX_TEST(an_index_that_has_changed_is_not_trusted),
        PTX_TEST(a_chosen_pointer_is_tested_against_both_and_for_alignment),
        PTX_TEST(only_what_is_surely_inside_goes_untested),
        PTX_TEST(a_run_of_accesses_shares_one_branch),
        PTX_TEST(only_a_loop_that_surely_ends_soon_does_not_poll),
        PTX_TEST(a_warp_polls_after_shuffles_that_steer_it),
        PTX_TEST(a_loop_that_can_be_counted_gets_a_copy),
        PTX_TEST(both_modes_fuse_the_same_products),
        PTX_TEST(only_a_clone_whose_loads_all_follow_its_wait_starts_early),
    };

    return cmocka_run_group_tests_name("ptx_checks", tests, NULL, NULL);
}

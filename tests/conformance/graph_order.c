/* A graph is queued as one op, its kernels may start early, and its fence may be the worker's.
 * None of that must ever show. */
#include "tests/support/inspect.h"
#include "tests/support/work.h"

#define LAUNCHES 8
#define THREADS 256
#define ROUNDS 200

static gc_binding words_of(gc_buffer *buffer, uint32_t first, uint32_t count)
{
    return gc_view(buffer, first * sizeof(uint32_t), count * sizeof(uint32_t));
}

/* Ends the open scope, and replays it until it has run as a graph. Gives how
 * often it has run. */
static uint32_t keep_as_graph(struct fixture *t, gc_scope **out_scope)
{
    uint64_t before = stream_number(t, t->stream, "graph_launches");
    uint32_t runs = 1;

    assert_ok(gc_scope_keep(t->stream, out_scope));
    for (int64_t end_ms = now_ms() + PATIENCE_MS;
         stream_number(t, t->stream, "graph_launches") == before; runs++) {
        require(now_ms() < end_ms);
        assert_ok(gc_scope_replay(*out_scope));
        assert_ok(gc_sync(t->stream));
    }
    return runs;
}

/* Each half of the words is mixed into the other in turn, shifted so that a block reads what the
 * last blocks of the launch before it wrote. */
static void check_mixing(struct fixture *t, uint32_t blocks)
{
    const uint32_t count = blocks * THREADS, shift = count / 2 + 1, total = 2 * count + shift;
    gc_kernel *mix = basic_kernel(t, "mix");
    uint32_t *want = fixture_alloc(t, total * sizeof *want);
    uint32_t *got = fixture_alloc(t, total * sizeof *got);
    gc_buffer *buffer = words_new(t->stream, total, 0);
    const uint32_t to[] = {0, count + shift}, from[] = {count, shift};
    gc_scope *scope;

    random_fill(want, total * sizeof *want, blocks);
    assert_ok(gc_write(t->stream, gc_whole(buffer), want));
    assert_ok(gc_scope_begin(t->stream));
    for (uint32_t i = 0; i < LAUNCHES; i++)
        assert_ok(LAUNCH(t->stream, mix, blocks, THREADS,
                         gc_arg_buffer(words_of(buffer, to[i % 2], count)),
                         gc_arg_input(words_of(buffer, from[i % 2], count)), gc_arg_u32(count),
                         gc_arg_u32(2 * i + 3)));
    uint32_t runs = keep_as_graph(t, &scope);
    for (int round = 0; round < ROUNDS; round++, runs++)
        assert_ok(gc_scope_replay(scope));
    gc_scope_destroy(scope);

    for (uint32_t i = 0; i < runs * LAUNCHES; i++)
        for (uint32_t j = 0; j < count; j++)
            want[to[i % 2] + j] =
                want[to[i % 2] + j] * (2 * (i % LAUNCHES) + 3) + want[from[i % 2] + j];
    assert_ok(gc_read(t->stream, gc_whole(buffer), got));
    assert_bytes(got, want, total * sizeof *want);
}

static void a_kernel_sees_all_that_the_one_before_wrote(struct fixture *t)
{
    check_mixing(t, 1);
    check_mixing(t, 16);
    check_mixing(t, 300);
}

static void the_host_sees_all_that_was_written_when_its_wait_ends(struct fixture *t)
{
    const uint32_t count = 16 * THREADS;
    gc_kernel *kernel = basic_kernel(t, "affine");
    gc_buffer *buffer;
    volatile uint32_t *words = words_mapped(t->stream, count, &buffer);
    gc_scope *scope;

    assert_ok(gc_scope_begin(t->stream));
    for (int i = 0; i < LAUNCHES; i++)
        assert_ok(affine(t->stream, kernel, buffer, 1, 1));
    uint32_t runs = keep_as_graph(t, &scope);
    for (int round = 0; round < ROUNDS; round++) {
        /* Several at once, so that an earlier launch's end could be taken for the last one's. */
        for (int i = 0; i <= round % 3; i++, runs++)
            assert_ok(gc_scope_replay(scope));
        assert_ok(gc_sync(t->stream));
        for (uint32_t i = count; i--;)
            assert_int_equal(words[i], runs * LAUNCHES);
    }
    gc_scope_destroy(scope);
}

/* Each round's graph takes over what the last one's signalled with. */
static void a_wait_lasts_as_long_as_the_graph_and_what_follows_it(struct fixture *t)
{
    gc_kernel *kernel = basic_kernel(t, "affine"), *gate = basic_kernel(t, "gate");
    gc_buffer *buffer = words_new(t->stream, 1, 0), *flags;
    volatile uint32_t *words = words_mapped(t->stream, 3, &flags);
    gc_scope *scope;

    for (int round = 0; round < 3; round++) {
        words[0] = 1;
        assert_ok(gc_scope_begin(t->stream));
        for (int i = 0; i < LAUNCHES; i++)
            assert_ok(affine(t->stream, kernel, buffer, 1, 1));
        assert_ok(LAUNCH(t->stream, gate, 1, 1, ARG_OUT(flags)));
        keep_as_graph(t, &scope);

        words[0] = 0;
        assert_ok(gc_scope_replay(scope));
        assert_held(t->stream);
        words[0] = 1;
        assert_ok(gc_sync(t->stream));

        struct gate *after = gate_new(t);
        assert_ok(gc_scope_replay(scope));
        gate_enter(after, t->stream);
        assert_held(t->stream);
        gate_open(after);
        assert_ok(gc_sync(t->stream));
        assert_int_equal(words[2], 0);
        gc_scope_destroy(scope);
    }
}

/* Launch n of the scope adds one to buffer n. */
static gc_scope *keep_counters(struct fixture *t, gc_buffer **buffers, uint32_t *out_runs)
{
    gc_kernel *kernel = basic_kernel(t, "affine");
    gc_scope *scope;

    for (int i = 0; i < LAUNCHES; i++)
        buffers[i] = words_new(t->stream, 1, 0);
    assert_ok(gc_scope_begin(t->stream));
    for (int i = 0; i < LAUNCHES; i++)
        assert_ok(affine(t->stream, kernel, buffers[i], 1, 1));
    *out_runs = keep_as_graph(t, &scope);
    return scope;
}

static void assert_stopped_at(struct fixture *t, gc_buffer **buffers, int culprit, uint32_t runs,
                              gc_status cause)
{
    uint32_t word;

    assert_status(gc_sync(t->stream), cause);
    for (int i = 0; i < culprit; i++)
        assert_words(t->stream, buffers[i], runs + 1);
    for (int i = culprit; i < LAUNCHES; i++)
        assert_error(gc_read(t->stream, gc_whole(buffers[i]), &word), cause, "poisoned");
}

static void a_violation_in_the_middle_spares_the_launches_before_it(struct fixture *t)
{
    gc_buffer *buffers[LAUNCHES];
    uint32_t runs;

    needs_ability(t, GC_ABILITY_CHECKED);
    gc_scope *scope = keep_counters(t, buffers, &runs);
    assert_ok(gc_scope_set_arg(scope, 5, 1, gc_arg_u32(2)));
    assert_ok(gc_scope_replay(scope));
    assert_stopped_at(t, buffers, 5, runs, GC_ERR_BOUNDS);
    gc_scope_destroy(scope);
}

static void poison_from_another_stream_stops_an_unchanged_replay_there(struct fixture *t)
{
    gc_stream *other = stream_new(t, GC_STREAM_NON_BLOCKING);
    gc_buffer *buffers[LAUNCHES];
    uint32_t runs;

    gc_scope *scope = keep_counters(t, buffers, &runs);
    fail_later(t, other, gc_whole(buffers[5]));
    assert_late_failure(gc_sync(other));
    assert_ok(gc_scope_replay(scope));
    assert_stopped_at(t, buffers, 5, runs, GC_ERR_ARGUMENT);
    gc_scope_destroy(scope);
}

int main(void)
{
    static const struct test_case cases[] = {
        CASE_ONCE(a_kernel_sees_all_that_the_one_before_wrote),
        CASE(the_host_sees_all_that_was_written_when_its_wait_ends),
        CASE(a_wait_lasts_as_long_as_the_graph_and_what_follows_it),
        CASE(a_violation_in_the_middle_spares_the_launches_before_it),
        CASE(poison_from_another_stream_stops_an_unchanged_replay_there),
    };

    return SUITE_RUN(cases, .name = "graph_order", .both_poll_modes = true,
                     .needs = GC_ABILITY_GRAPHS);
}

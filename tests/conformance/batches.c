/* Queued launches with no scope go as graphs, and nothing but the counters shows it. */
#include "tests/support/guards.h"
#include "tests/support/loss.h"

#define WORDS 32
#define RUN 600
#define BUFFERS 5

/* A stream, buffers, and what each of those should hold. */
struct run {
    struct fixture *t;
    gc_stream *stream, *other;
    gc_kernel *affine, *mix;
    gc_buffer *buffers[BUFFERS];
    uint32_t want[BUFFERS];
    uint32_t mode;
};

static struct run run_new(struct fixture *t)
{
    gc_stream_options deep = {sizeof deep, .flags = GC_STREAM_NON_BLOCKING, .queue_depth = 8 * RUN};
    struct run run = {t, .other = stream_new(t, GC_STREAM_NON_BLOCKING),
                      .affine = basic_kernel(t, "affine"), .mix = basic_kernel(t, "mix")};

    assert_ok(gc_stream_create(t->client, &deep, &run.stream));
    for (size_t i = 0; i < BUFFERS; i++)
        run.buffers[i] = words_new(run.stream, WORDS, run.want[i] = i + 1);
    return run;
}

static void queue_affine(struct run *run, size_t buffer, uint32_t count, uint32_t addend)
{
    assert_ok(launch_as(run->stream, run->mode, 0,
                        LAUNCH_OF(run->affine, 1, 2 * WORDS, ARG_OUT(run->buffers[buffer]),
                                  gc_arg_u32(count), gc_arg_u32(3), gc_arg_u32(addend))));
    run->want[buffer] = run->want[buffer] * 3 + addend;
}

static void queue_mix(struct run *run, size_t to, size_t from)
{
    assert_ok(LAUNCH(run->stream, run->mix, 1, WORDS, ARG_OUT(run->buffers[to]),
                     ARG_IN(run->buffers[from]), gc_arg_u32(WORDS), gc_arg_u32(5)));
    run->want[to] = run->want[to] * 5 + run->want[from];
}

typedef void step_function(struct run *run, uint32_t step);

static void same_step(struct run *run, uint32_t step)
{
    (void)step;
    queue_affine(run, 0, WORDS, 7);
}

static void changing_step(struct run *run, uint32_t step)
{
    queue_affine(run, step % BUFFERS, WORDS, step % 3 ? step : 0);
}

static void cycle_of_seven(struct run *run, uint32_t step)
{
    if (step % 7 < 5)
        queue_affine(run, step % 2, WORDS, step % 7);
    else
        queue_mix(run, step % 2, 1 - step % 2);
}

static void step_with_copies(struct run *run, uint32_t step)
{
    changing_step(run, step);
    if (step % 110 != 109)
        return;
    assert_ok(gc_copy(run->stream, gc_whole(run->buffers[0]), gc_whole(run->buffers[1])));
    run->want[0] = run->want[1];
}

/* The stream's work stays in the front until the gate opens. */
static struct gate *hold(struct run *run)
{
    struct gate *gate = gate_close(run->t, run->other);
    assert_ok(gc_stream_wait(run->stream, event_after(run->t, run->other)));
    return gate;
}

static void release(struct run *run, struct gate *gate)
{
    assert_eventually(stream_number(run->t, run->stream, "queued") >= RUN);
    gate_open(gate);
}

static uint64_t batches(struct run *run)
{
    return stream_number(run->t, run->stream, "graph_launches");
}

/* Gives how many batches a run took. */
static uint64_t check_run(struct run *run, step_function *step)
{
    uint64_t before = batches(run);
    struct gate *gate = hold(run);

    for (uint32_t i = 0; i < RUN; i++)
        step(run, i);
    release(run, gate);
    for (size_t i = 0; i < BUFFERS; i++)
        assert_words(run->stream, run->buffers[i], run->want[i]);
    return batches(run) - before;
}

#define assert_batched(run, step) assert_eventually(check_run(run, step) >= RUN / 48 - 3)

static void runs_of_each_kind_keep_their_order_and_values(struct fixture *t)
{
    struct run run = run_new(t);

    assert_batched(&run, same_step);
    assert_batched(&run, changing_step);
    assert_batched(&run, same_step);
    assert_batched(&run, step_with_copies);
    assert_batched(&run, cycle_of_seven);
    run.mode = GC_MODE_UNCHECKED;
    assert_batched(&run, changing_step);
}

static void each_launch_is_counted(struct fixture *t)
{
    struct run run = run_new(t);

    assert_batched(&run, same_step);
    uint64_t before = stream_number(t, run.stream, "launches");
    check_run(&run, same_step);
    assert_int_equal(stream_number(t, run.stream, "launches"), before + RUN);
}

/* Each launch has a word of its own, so the poison shows which one was blamed. */
static void check_blame(struct run *run, uint32_t culprit)
{
    gc_buffer *buffer = words_new(run->stream, RUN, 0);
    struct gate *gate = hold(run);

    for (uint32_t i = 0; i < RUN; i++)
        assert_ok(LAUNCH(run->stream, run->affine, 1, 2, gc_arg_buffer(gc_view(buffer, 4 * i, 4)),
                         gc_arg_u32(i == culprit ? 2 : 1), gc_arg_u32(1), gc_arg_u32(9)));
    /* The worker stops polling, so that one batch follows another before it has seen any end. */
    sleep_ms(2 * MOMENT_MS);
    release(run, gate);
    assert_bounds(gc_sync(run->stream), "affine", place_of(0, 4));
    gc_binding poisoned = poisoned_part(run->t, buffer);
    assert_int_equal(poisoned.offset, 4 * culprit);
    assert_int_equal(poisoned.size, 4 * (RUN - culprit));
    assert_view(run->stream, gc_view(buffer, 0, 4 * culprit), 9);
    assert_left(run->stream, gc_view(buffer, 4 * (culprit + 1), 4 * (RUN - culprit - 1)), 0);
    gc_buffer_release(buffer);
}

static void a_violation_spoils_its_own_launch_and_those_after(struct fixture *t)
{
    static const uint32_t culprits[] = {1, 47, 48, 49, 95, 96, 130, 300};

    needs_ability(t, GC_ABILITY_CHECKED);
    struct run run = run_new(t);
    assert_batched(&run, same_step);
    uint64_t before = batches(&run);
    for (size_t i = 0; i < COUNT_OF(culprits); i++)
        check_blame(&run, culprits[i]);
    require(batches(&run) > before);
    assert_batched(&run, changing_step);
}

static void poison_stops_a_run_at_the_launch_that_reads_it(struct fixture *t)
{
    struct run run = run_new(t);

    assert_batched(&run, same_step);
    fail_later(t, run.stream, gc_whole(run.buffers[1]));
    assert_late_failure(gc_sync(run.stream));
    struct gate *gate = hold(&run);
    for (uint32_t i = 0; i < RUN; i++)
        queue_affine(&run, i < 70 ? 0 : i == 70 ? 1 : 2, WORDS, i);
    release(&run, gate);
    assert_late_failure(gc_sync(run.stream));
    assert_words(run.stream, run.buffers[0], run.want[0]);
    assert_left(run.stream, gc_whole(run.buffers[2]), 3);
}

static void a_new_buffer_in_an_old_place_is_not_stale(struct fixture *t)
{
    struct run run = run_new(t);

    assert_batched(&run, same_step);
    gc_buffer_release(run.buffers[0]);
    gc_buffer *heir = words_new(run.stream, WORDS, SENTINEL);
    run.buffers[0] = words_new(run.stream, WORDS, run.want[0] = 11);
    assert_batched(&run, same_step);
    assert_words(run.stream, heir, SENTINEL);
}

static void a_batch_keeps_no_released_module(struct fixture *t)
{
    gc_source source = {
        sizeof source,
        .code = "__device__ unsigned table[1 << 18];"
                "__global__ void affine(unsigned *w, unsigned n, unsigned f, unsigned a)"
                "{ if (threadIdx.x < n) table[threadIdx.x] = w[threadIdx.x] = w[threadIdx.x] * f + "
                "a; }",
    };
    struct run run = run_new(t);
    uint64_t before = user_number(t, "bytes_charged");

    assert_ok(gc_kernel_load(t->client, 0, &source, "affine", &run.affine));
    assert_batched(&run, same_step);
    require(user_number(t, "bytes_charged") >= before + MIB);
    gc_kernel_release(run.affine);
    assert_eventually(user_number(t, "bytes_charged") < before + MIB);
}

static void batches_come_back_in_a_new_worker(struct fixture *t)
{
    needs_ability(t, GC_ABILITY_KEEPS_BUFFERS);
    struct run run = run_new(t);
    assert_batched(&run, changing_step);
    lose_worker(t, LOSS_KILL);
    assert_batched(&run, changing_step);
}

static void batches_go_on_after_a_buffer_is_made_read_only(struct fixture *t)
{
    struct run run = run_new(t);
    gc_buffer *published;

    assert_batched(&run, same_step);
    assert_ok(gc_publish(run.stream, gc_whole(run.buffers[1]), "batches", NULL, &published));
    assert_batched(&run, same_step);
}

static void launches_with_a_deadline_go_singly(struct fixture *t)
{
    struct run run = run_new(t);

    for (int i = 0; i < 3; i++)
        assert_int_equal(check_run(&run, same_step), 0);
}

int main(void)
{
    static const struct test_case cases[] = {
        CASE(runs_of_each_kind_keep_their_order_and_values),
        CASE_ONCE(each_launch_is_counted),
        CASE_ONCE(a_violation_spoils_its_own_launch_and_those_after),
        CASE_ONCE(poison_stops_a_run_at_the_launch_that_reads_it),
        CASE_ONCE(a_new_buffer_in_an_old_place_is_not_stale),
        CASE_ONCE(a_batch_keeps_no_released_module),
        CASE_ONCE(batches_come_back_in_a_new_worker),
        CASE_ONCE(batches_go_on_after_a_buffer_is_made_read_only),
        CASE_ALONE(launches_with_a_deadline_go_singly, "--deadline", "20"),
    };

    return SUITE_RUN(cases, .name = "batches", .needs = GC_ABILITY_GRAPHS);
}

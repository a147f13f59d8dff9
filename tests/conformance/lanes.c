/* More streams have work than there are lanes. */
#include <signal.h>

#include "tests/support/inspect.h"
#include "tests/support/process.h"
#include "tests/support/work.h"

#define LANES 128
#define WAITERS 32
#define TURN 5

struct member {
    struct fixture *t;
    gc_buffer *word, *flag;
    volatile uint32_t *open; /* The words of basic.cu's gate. */
};

static void needs_many_queues(void)
{
    if (test_device_is_gpu())
        skip_because("on a GPU, this many long kernels also take every hardware queue");
}

static struct member join(struct fixture *t, uint32_t word)
{
    struct member member = {.t = fixture_connect(t)};

    member.word = words_new(member.t->stream, 1, word);
    member.open = words_mapped(member.t->stream, 4, &member.flag);
    basic_kernel(member.t, "gate");
    return member;
}

static void queue_gate(const struct member *member)
{
    assert_ok(
        LAUNCH(member->t->stream, basic_kernel(member->t, "gate"), 1, 1, ARG_OUT(member->flag)));
}

static void queue_step(const struct member *member)
{
    assert_ok(affine(member->t->stream, basic_kernel(member->t, "affine"), member->word, 2, 1));
}

static uint64_t sent(const struct member *member)
{
    return stream_number(member->t, member->t->stream, "launches");
}

static void one_client_cannot_take_every_lane(struct fixture *t)
{
    struct fixture *other = fixture_connect(t);
    gc_buffer *word = words_new(other->stream, 1, 0), *flag;
    volatile uint32_t *open = words_mapped(t->stream, 4, &flag);
    gc_kernel *gate = basic_kernel(t, "gate");
    gc_status status;

    needs_many_queues();
    for (int i = 0; i < LANES; i++)
        assert_ok(LAUNCH(stream_new(t, GC_STREAM_NON_BLOCKING), gate, 1, 1, ARG_OUT(flag)));
    sleep_ms(300); /* Launches that are held back at first get their turn. */
    words_set(other->stream, gc_whole(word), 1);
    status = gc_sync_timeout(other->stream, 3000);
    *open = 1;
    assert_ok(status);
}

/* Only one stream is woken for a free lane, and it may have left. */
static void the_line_outlasts_those_who_leave_it(struct fixture *t)
{
    struct member line[2 * LANES];

    needs_many_queues();
    for (size_t i = 0; i < COUNT_OF(line); i++)
        line[i] = join(t, i);
    for (size_t i = 0; i < COUNT_OF(line); i++) {
        queue_gate(&line[i]);
        queue_step(&line[i]);
    }
    for (size_t i = COUNT_OF(line); i-- > 0;) {
        *line[i].open = 1;
        if (i % 3 == 0)
            fixture_disconnect(line[i].t);
    }
    for (size_t i = 0; i < COUNT_OF(line); i++)
        if (i % 3)
            assert_words(line[i].t->stream, line[i].word, 2 * i + 1);
}

/* The holders' lanes come back in a burst, and each holder has a long kernel to send next. */
static void those_in_line_go_first_and_get_a_whole_turn(struct fixture *t)
{
    struct member all[LANES + WAITERS], *waiters = all + LANES;

    needs_many_queues();
    if (device_number(t, "processors") < 2)
        skip_because("on one processor every launch is wide, and the shares hold it");
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        all[i] = join(t, 0);
        *all[i].open = 1;
        queue_gate(&all[i]);
        queue_step(&all[i]);
        assert_words(all[i].t->stream, all[i].word, 1);
        *all[i].open = 0;
    }
    pid_t worker = worker_pid(t);
    process_stop(worker);
    for (size_t i = 0; i < LANES; i++) {
        queue_step(&all[i]);
        assert_eventually(sent(&all[i]) == 3);
    }
    for (size_t i = 0; i < WAITERS; i++) {
        queue_gate(&waiters[i]);
        for (int step = 1; step < TURN; step++)
            queue_step(&waiters[i]);
        assert_int_equal(sent(&waiters[i]), 2);
    }
    for (size_t i = 0; i < LANES; i++)
        queue_gate(&all[i]);
    require(kill(worker, SIGCONT) == 0);

    for (size_t i = 0; i < WAITERS; i++)
        assert_eventually(sent(&waiters[i]) == 2 + TURN);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        *all[i].open = 1;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        assert_words(all[i].t->stream, all[i].word, i < LANES ? 3 : (1 << TURN) - 1);
        assert_int_equal(all[i].open[2], 0); /* No gate gave up and so made room. */
    }
}

int main(void)
{
    static const struct test_case cases[] = {
        CASE_ALONE(one_client_cannot_take_every_lane, NULL),
        CASE_ALONE(the_line_outlasts_those_who_leave_it, "--poll-us", "0"),
        CASE_ALONE(the_line_outlasts_those_who_leave_it, "--poll-us", "200"),
        CASE_ALONE(those_in_line_go_first_and_get_a_whole_turn, "--poll-us", "0"),
        CASE_ALONE(those_in_line_go_first_and_get_a_whole_turn, "--poll-us", "200"),
    };

    raise_descriptor_limit();
    return SUITE_RUN(cases, .name = "lanes");
}

/* Which calls wait and which do not, beside a held stream or a daemon that has been stopped. */
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "tests/support/inspect.h"
#include "tests/support/process.h"
#include "tests/support/task.h"
#include "tests/support/work.h"

struct job {
    gc_client *client;
    gc_stream *stream;
    gc_kernel *kernel;
    gc_buffer *buffer;
    gc_event *event;
    gc_scope *scope;
    void *data;
    _Atomic uint32_t progress;
};

static struct job *job_new(struct fixture *t, gc_stream *stream, size_t size)
{
    struct job *job = fixture_alloc(t, sizeof *job);

    job->client = t->client;
    job->stream = stream;
    job->kernel = basic_kernel(t, "count_threads");
    job->buffer = words_new(stream, size / 4, 0);
    job->data = fixture_alloc(t, size);
    return job;
}

static gc_stream *stream_of_depth(struct fixture *t, uint32_t depth)
{
    gc_stream_options options = {sizeof options, .flags = GC_STREAM_NON_BLOCKING,
                                 .queue_depth = depth};
    gc_stream *stream = NULL;

    assert_ok(gc_stream_create(t->client, &options, &stream));
    return stream;
}

static void polled_read_ends_and_does_not_pile_up(struct fixture *t)
{
    gc_stream *ordered = stream_new(t, 0);
    gc_buffer *buffer = words_new(t->stream, 1, 5);
    uint32_t word = 0;
    gc_read_item item = {gc_whole(buffer), &word};
    struct gate *gate = gate_close(t, ordered);
    uint64_t submits = client_number(t, "submits");

    words_set(ordered, item.from, 6);
    for (int i = 0; i < 500; i++)
        assert_status(gc_read_many(t->stream, &item, 1, 0), GC_ERR_NOT_READY);
    require(client_number(t, "submits") < submits + 5);
    gate_open(gate);
    assert_ok(gc_sync(ordered));
    assert_eventually(gc_read_many(t->stream, &item, 1, 0) == GC_OK);
    assert_int_equal(word, 6);
}

static void write_does_not_wait_while_the_queue_has_room(struct fixture *t)
{
    struct job *job = job_new(t, stream_of_depth(t, 65536), 8 * MIB);
    struct gate *gate = gate_close(t, job->stream);

    for (uint64_t i = 0; i < 8; i++) {
        random_fill((char *)job->data + i * MIB, MIB, i);
        assert_ok(
            gc_write(job->stream, gc_view(job->buffer, i * MIB, MIB), (char *)job->data + i * MIB));
    }
    gate_open(gate);
    void *back = fixture_alloc(t, 8 * MIB);
    assert_ok(gc_read(job->stream, gc_whole(job->buffer), back));
    assert_bytes(back, job->data, 8 * MIB);
}

static gc_scope *keep_launches(const struct job *job, uint32_t count)
{
    gc_scope *scope = NULL;

    /* Their grids are empty, so that only the queue has work. */
    assert_ok(gc_scope_begin(job->stream));
    for (uint32_t i = 0; i < count; i++)
        assert_ok(LAUNCH(job->stream, job->kernel, 0, 1, ARG_OUT(job->buffer)));
    assert_ok(gc_scope_keep(job->stream, &scope));
    return scope;
}

/* An empty launch would pass a running kernel, but not a sync that waits for it. */
static struct gate *hold_queue(struct fixture *t, gc_stream *stream)
{
    struct gate *gate = gate_close(t, stream);

    assert_ok(gc_sync_async(stream, &(gc_request *){NULL}));
    return gate;
}

static gc_status replay_often(void *object)
{
    struct job *job = object;

    for (; job->progress < 400; job->progress++)
        TRY(gc_scope_replay(job->scope));
    return GC_OK;
}

static void await_standstill(struct job *job)
{
    assert_eventually(job->progress);
    for (uint32_t seen = 0; seen != job->progress; sleep_ms(MOMENT_MS))
        seen = job->progress;
}

static void long_scopes_hold_up_no_other_stream(struct fixture *t)
{
    struct job *job = job_new(t, stream_new(t, GC_STREAM_NON_BLOCKING), 4);

    job->scope = keep_launches(job, 1000);
    struct gate *gate = hold_queue(t, job->stream);
    struct task *task = task_start(t, replay_often, job);
    await_standstill(job);
    assert_works(t, t->stream);
    gate_open(gate);
    assert_task(task, GC_OK);
    assert_ok(gc_sync(job->stream));
}

static void waiting_replay_sees_its_stream_destroyed(struct fixture *t)
{
    struct job *job = job_new(t, stream_of_depth(t, 4), 4);

    job->scope = keep_launches(job, 1);
    struct gate *gate = hold_queue(t, job->stream);
    struct task *task = task_start(t, replay_often, job);
    await_standstill(job);
    gc_stream_destroy(job->stream);
    gate_open(gate);
    assert_task(task, GC_ERR_STATE);
    assert_ok(gc_sync(t->stream));
}

/* ---- A stopped daemon ---- */

static void resume_daemon(void *daemon)
{
    pid_t pid = ((struct test_daemon *)daemon)->pid;

    if (pid)
        kill(pid, SIGCONT);
}

static void stop_daemon(struct fixture *t)
{
    require(kill(t->daemon->pid, SIGSTOP) == 0);
    assert_eventually(process_state(t->daemon->pid) == 'T');
}

/* The daemon goes on when the case ends, before the task is joined. */
static struct task *start_beside_stopped(struct fixture *t, gc_status (*function)(void *),
                                         struct job *job)
{
    struct task *task = task_start(t, function, job);

    fixture_defer(t, resume_daemon, t->daemon);
    return task;
}

static gc_status flood(void *object)
{
    struct job *job = object;

    for (; job->progress < 32; job->progress++)
        TRY(gc_write(job->stream, gc_whole(job->buffer), job->data));
    return gc_sync(job->stream);
}

static gc_status time_out_each_way(void *object)
{
    struct job *job = object;
    gc_read_item item = {gc_whole(job->buffer), job->data};
    bool right = gc_sync_timeout(job->stream, 1) == GC_ERR_NOT_READY &&
                 gc_read_many(job->stream, &item, 1, 1) == GC_ERR_NOT_READY &&
                 gc_event_sync(job->event, 0) == GC_ERR_NOT_READY;

    job->progress = 1;
    return right ? GC_OK : WRONG_RESULT;
}

static void timeouts_hold_while_the_daemon_is_stopped(struct fixture *t)
{
    struct job *flooder = job_new(t, stream_of_depth(t, 0), 32 * KIB);
    struct job *waiter = job_new(t, t->stream, 4);
    struct task *flooding = NULL;

    waiter->event = event_after(t, t->stream);
    stop_daemon(t);
    /* The second time, another thread has filled the way to the daemon. */
    for (int round = 0; round < 2; round++) {
        if (round) {
            flooding = start_beside_stopped(t, flood, flooder);
            await_standstill(flooder);
        }
        waiter->progress = 0;
        struct task *waiting = start_beside_stopped(t, time_out_each_way, waiter);
        assert_eventually(waiter->progress);
        assert_task(waiting, GC_OK);
    }
    resume_daemon(t->daemon);
    assert_task(flooding, GC_OK);
    assert_works(t, t->stream);
}

static gc_status use_own_stream(void *object)
{
    struct job *job = object;

    TRY(gc_stream_per_thread(job->client, 0, &job->stream));
    TRY(LAUNCH(job->stream, job->kernel, 1, 1, ARG_OUT(job->buffer)));
    for (job->progress = 1; job->progress == 1;)
        sleep_ms(1);
    return GC_OK;
}

static gc_status disconnect(void *object)
{
    struct job *job = object;

    gc_disconnect(job->client);
    job->progress = 1;
    return GC_OK;
}

static void ending_thread_holds_up_no_other_connection(struct fixture *t)
{
    struct job *flooder = job_new(t, stream_of_depth(t, 0), 32 * KIB);
    struct job *ender = job_new(t, t->stream, 4), *leaver = job_new(t, t->stream, 4);
    struct task *ending = task_start(t, use_own_stream, ender);

    assert_ok(daemon_connect(t->daemon, t->connect_flags, &leaver->client));
    assert_eventually(ender->progress);
    stop_daemon(t);
    struct task *flooding = start_beside_stopped(t, flood, flooder);
    await_standstill(flooder);
    ender->progress = 2;
    sleep_ms(MOMENT_MS);
    struct task *leaving = start_beside_stopped(t, disconnect, leaver);
    assert_eventually(leaver->progress);
    resume_daemon(t->daemon);
    assert_task(leaving, GC_OK);
    assert_task(ending, GC_OK);
    assert_task(flooding, GC_OK);
    assert_words(t->stream, ender->buffer, 1);
}

static void killed_daemon_frees_a_blocked_sender(struct fixture *t)
{
    struct job *flooder = job_new(t, t->stream, 32 * KIB);

    stop_daemon(t);
    struct task *flooding = start_beside_stopped(t, flood, flooder);
    await_standstill(flooder);
    daemon_signal(t->daemon, SIGKILL);
    assert_task(flooding, GC_ERR_DISCONNECTED);
    assert_status(gc_sync_timeout(t->stream, 0), GC_ERR_DISCONNECTED);
}

/* With as many busy clients as cores, none may poll for long, and each times its own naps. */
static void waits_of_any_length_are_whole_when_cores_are_scarce(struct fixture *t)
{
    const unsigned long slack_ns = 12345;
    gc_kernel *spin = basic_kernel(t, "spin"), *kernel = basic_kernel(t, "affine");
    gc_buffer *launches = words_new(t->stream, 1, 0), *buffer;
    volatile uint32_t *word = words_mapped(t->stream, 1, &buffer);
    cpu_set_t cores;
    uint64_t seed = 1;

    require(sched_getaffinity(0, sizeof cores, &cores) == 0);
    for (int i = 0; i < CPU_COUNT(&cores); i++)
        fixture_connect(t);
    require(prctl(PR_SET_TIMERSLACK, slack_ns) == 0);
    for (uint32_t round = 1; round <= 300; round++) {
        uint32_t ticks = round % 20 ? 100000 : (uint32_t)random_below(&seed, 60000000);
        assert_ok(LAUNCH(t->stream, spin, 1, 1, ARG_OUT(launches), gc_arg_u32(ticks)));
        assert_ok(affine(t->stream, kernel, buffer, 1, 1));
        assert_ok(gc_sync(t->stream));
        assert_int_equal(*word, round);
    }
    assert_int_equal(prctl(PR_GET_TIMERSLACK), slack_ns);
    fail_later(t, t->stream, gc_whole(launches));
    assert_late_failure(gc_sync(t->stream));
}

int main(void)
{
    static const struct test_case cases[] = {
        CASE(polled_read_ends_and_does_not_pile_up),
        CASE(write_does_not_wait_while_the_queue_has_room),
        CASE(long_scopes_hold_up_no_other_stream),
        CASE(waiting_replay_sees_its_stream_destroyed),
        CASE(timeouts_hold_while_the_daemon_is_stopped),
        CASE_ONCE(ending_thread_holds_up_no_other_connection),
        CASE(killed_daemon_frees_a_blocked_sender),
        CASE_ALONE(waits_of_any_length_are_whole_when_cores_are_scarce, "--poll-us", "1000000"),
    };

    return SUITE_RUN(cases, .name = "library_waits", .both_poll_modes = true);
}

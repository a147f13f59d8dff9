/* Clients that come, go and are killed: they free all that they had, and stall nobody. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/inspect.h"
#include "tests/support/process.h"
#include "tests/support/work.h"

/* Spare slabs and pooled pages each hold a descriptor, and their number varies. */
#define POOLED_DESCRIPTORS 8

static void assert_alone(struct fixture *t)
{
    assert_eventually(client_count(t) == 1);
    assert_eventually(memory_of(t).device.number_allocs == memory_of(t).client.number_allocs);
    assert_eventually(memory_of(t).device.bytes_reserved <=
                      memory_of(t).client.bytes_reserved + 8 * MIB);
    assert_eventually(json_array_size(json_object_get(inspect(t, "streams"), "streams")) == 1);
}

static void use_everything(gc_client *client, gc_stream *stream, const gc_source *source)
{
    static char bytes[3 * MIB];
    gc_buffer *large = NULL, *small = NULL, *mapped = NULL;
    gc_request *request = NULL;
    gc_kernel *kernel = NULL;
    gc_stream *other = NULL;
    gc_event *event = NULL;
    gc_scope *scope = NULL;
    void *memory;

    child_require(gc_kernel_load(client, 0, source, "affine", &kernel) == GC_OK);
    child_require(gc_stream_create(client, NULL, &other) == GC_OK);
    child_require(gc_event_create(client, 0, &event) == GC_OK);
    child_require(gc_buffer_mapped(stream, 4096, &mapped, &memory) == GC_OK);
    child_require(gc_buffer_empty(stream, 4096, &small) == GC_OK);
    child_require(gc_scope_begin(other) == GC_OK);
    for (int i = 0; i < 8; i++)
        child_require(affine(other, kernel, i % 2 ? small : mapped, 3, i) == GC_OK);
    child_require(gc_scope_keep(other, &scope) == GC_OK);
    for (int i = 0; i < 10; i++)
        child_require(gc_scope_replay(scope) == GC_OK);
    child_require(gc_event_record(event, other) == GC_OK);
    child_require(gc_stream_wait(stream, event) == GC_OK);
    child_require(gc_buffer_create(stream, bytes, sizeof bytes, &large) == GC_OK);
    child_require(gc_sync_async(other, &request) == GC_OK);
    child_require(gc_read(stream, gc_whole(large), bytes) == GC_OK);
    gc_buffer_release(large);
}

/* A client that works until it is killed. */
static pid_t start_busy_client(struct fixture *t, const char *code)
{
    gc_source source = {sizeof source, .code = code, .file_name = "tests/kernels/basic.cu"};
    gc_client *client = NULL;
    gc_stream *stream = NULL;
    pid_t child = process_fork();

    if (child > 0)
        return child;
    child_require(daemon_connect(t->daemon, t->connect_flags, &client) == GC_OK);
    child_require(gc_stream_default(client, 0, &stream) == GC_OK);
    for (int round = 0; round < 100; round++)
        use_everything(client, stream, &source);
    for (;;)
        pause();
}

static void kill_client(pid_t child)
{
    kill(child, SIGKILL);
    assert_int_equal(process_wait(child), 128 + SIGKILL);
}

static void kill_busy_clients(struct fixture *t, int count, uint64_t seed)
{
    const char *code = fixture_read_file(t, "tests/kernels/basic.cu", NULL);

    for (int i = 0; i < count; i++) {
        pid_t child = start_busy_client(t, code);

        usleep(random_below(&seed, 200U << random_below(&seed, 9)));
        assert_works(t, t->stream);
        kill_client(child);
    }
    assert_alone(t);
}

static uint64_t pinned_bytes(struct fixture *t)
{
    return number_in(row_with_id(inspect(t, "mem"), "devices", 0), "bytes_pinned");
}

static void clients_killed_at_any_moment_free_everything(struct fixture *t)
{
    gc_buffer *mine = words_new(t->stream, 1000, 9);
    pid_t worker = worker_pid(t);
    size_t in_front, in_worker;
    uint64_t pinned;

    assert_works(t, t->stream);
    kill_busy_clients(t, 5, 1);
    in_front = process_count_descriptors(t->daemon->pid);
    in_worker = process_count_descriptors(worker);
    pinned = pinned_bytes(t);

    kill_busy_clients(t, 40, 2);
    assert_eventually(process_count_descriptors(t->daemon->pid) <= in_front + POOLED_DESCRIPTORS);
    assert_eventually(process_count_descriptors(worker) <= in_worker + POOLED_DESCRIPTORS);
    assert_eventually(pinned_bytes(t) <= pinned + MIB);
    assert_int_equal(worker_pid(t), worker);
    assert_words(t->stream, mine, 9);
}

static void client_killed_during_its_compile_leaves_it_to_others(struct fixture *t)
{
    const char *basic = fixture_read_file(t, "tests/kernels/basic.cu", NULL);
    size_t size = strlen(basic) + 32;
    char *code = fixture_alloc(t, size);
    gc_source source = {sizeof source, .code = code, .file_name = "tests/kernels/basic.cu"};
    uint64_t compiles = cache_number(t, "compiles");
    gc_kernel *kernel = NULL;
    pid_t child;

    snprintf(code, size, "%s// Unseen %u.\n", basic, t->connect_flags);
    child = start_busy_client(t, code);
    assert_eventually(cache_number(t, "compiles") > compiles);
    kill_client(child);
    assert_ok(gc_kernel_load(t->client, 0, &source, "count_threads", &kernel));
    assert_int_equal(word_from(t, kernel), 1);
    assert_alone(t);
}

/* _Fork() runs no handlers, so the grandchild keeps the socket open after its parent has gone. */
static void client_ends_with_its_process_not_its_socket(struct fixture *t)
{
    gc_client *client = NULL;
    gc_stream *stream = NULL;
    gc_buffer *buffer = NULL;
    int leash[2];
    pid_t child;
    char byte;

    require(pipe2(leash, O_CLOEXEC) == 0);
    child = process_fork();
    if (child == 0) {
        close(leash[1]);
        child_require(daemon_connect(t->daemon, t->connect_flags, &client) == GC_OK);
        child_require(gc_stream_default(client, 0, &stream) == GC_OK);
        child_require(gc_buffer_empty(stream, 16 * MIB, &buffer) == GC_OK);
        if (_Fork() == 0)
            child_require(read(leash[0], &byte, 1) == 0);
        _exit(0);
    }
    close(leash[0]);
    assert_int_equal(process_wait(child), 0);
    assert_alone(t);
    close(leash[1]);
}

static void memory_outlasts_a_client_whose_kernel_still_runs(struct fixture *t)
{
    gc_source source = {sizeof source, .code = fixture_read_file(t, "tests/kernels/late.cu", NULL)};
    struct fixture *leaver = fixture_connect(t);
    gc_buffer *target = words_new(leaver->stream, 1024, 0), *flag = NULL, *mine[4];
    gc_kernel *kernel = NULL;
    void *started = NULL;

    assert_ok(gc_kernel_load(leaver->client, 0, &source, "write_late", &kernel));
    assert_ok(gc_buffer_mapped(leaver->stream, 4, &flag, &started));
    assert_ok(LAUNCH(leaver->stream, kernel, 1, 1, ARG_OUT(flag), ARG_OUT(target)));
    assert_eventually(*(volatile uint32_t *)started);
    fixture_disconnect(leaver);

    for (size_t i = 0; i < COUNT_OF(mine); i++)
        mine[i] = words_new(t->stream, MIB / 2, 1);
    assert_alone(t);
    for (size_t i = 0; i < COUNT_OF(mine); i++)
        assert_words(t->stream, mine[i], 1);
}

static void coming_and_going_stalls_nobody(struct fixture *t)
{
    gc_stream *beside = stream_new(t, GC_STREAM_NON_BLOCKING);
    struct fixture *other = fixture_connect(t);
    gc_buffer *mapped = NULL;
    struct gate *gate;
    void *memory;

    module_from_file(other, 0, "tests/kernels/variables.cu");
    gate = gate_close(t, t->stream);
    for (int i = 0; i < 10; i++) {
        assert_ok(gc_buffer_mapped(other->stream, MIB, &mapped, &memory));
        assert_words(other->stream, words_new(other->stream, MIB, 2), 2);
        assert_works(other, other->stream);
        fixture_disconnect(other);
        assert_works(t, beside);
        other = fixture_connect(t);
    }
    gate_open(gate);
}

static uint64_t context_switches(pid_t pid)
{
    static const char field[] = "\nvoluntary_ctxt_switches:";
    char path[64], text[8192] = "";
    const char *found;
    int fd;

    snprintf(path, sizeof path, "/proc/%d/status", (int)pid);
    fd = open(path, O_RDONLY | O_CLOEXEC);
    require(fd >= 0 && read(fd, text, sizeof text - 1) > 0);
    close(fd);
    found = strstr(text, field);
    if (!found)
        skip_because("this kernel does not count context switches");
    return strtoull(found + sizeof field - 1, NULL, 10);
}

static bool sleeps_undisturbed(pid_t pid)
{
    uint64_t before = context_switches(pid);

    sleep_ms(200);
    return process_state(pid) == 'S' && context_switches(pid) == before;
}

static void many_idle_clients_let_the_daemon_sleep(struct fixture *t)
{
    pid_t worker = worker_pid(t);

    for (int i = 0; i < 64; i++) {
        struct fixture *other = fixture_connect(t);

        assert_works(other, other->stream);
        require(memory_of(other).client.bytes_reserved <= 4 * MIB);
    }
    assert_eventually(sleeps_undisturbed(t->daemon->pid));
    assert_eventually(sleeps_undisturbed(worker));
    assert_works(t, t->stream);
}

/* A slab is kept if its client leaves before the spare that it took is replaced, as most do. */
static void newcomers_never_see_the_bytes_of_those_who_left(struct fixture *t)
{
    for (int i = 0; i < 50; i++) {
        struct fixture *guest = fixture_connect(t);
        gc_buffer *buffer;

        assert_ok(gc_buffer_empty(guest->stream, 16 * KIB, &buffer));
        assert_words(guest->stream, buffer, 0);
        words_set(guest->stream, gc_whole(buffer), 0xbadc0de);
        assert_ok(gc_sync(guest->stream));
        fixture_disconnect(guest);
    }
}

int main(void)
{
    static const char *const args[] = {"--poll-us", "200", NULL};
    static const struct test_case cases[] = {
        CASE(clients_killed_at_any_moment_free_everything),
        CASE(client_killed_during_its_compile_leaves_it_to_others),
        CASE(client_ends_with_its_process_not_its_socket),
        CASE_ONCE(memory_outlasts_a_client_whose_kernel_still_runs),
        CASE_ONCE(newcomers_never_see_the_bytes_of_those_who_left),
        CASE(coming_and_going_stalls_nobody),
        CASE_ONCE(many_idle_clients_let_the_daemon_sleep),
    };

    return SUITE_RUN(cases, .name = "departures", .daemon_args = args);
}

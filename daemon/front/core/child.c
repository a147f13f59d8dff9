/* Starts children, and passes calls and answers over their channels. */
#include "daemon/front/core/child.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "daemon/front/core/options.h"

#define GRACE_MS 1000

struct gcd_child {
    uv_process_t process; /* First, so that closing it frees the child. */
    int channel;
    uv_poll_t *watch;
    int watched_events;
    uv_timer_t *grace;
    struct gcd_job *unsent, *sent;
    gcd_child_exited *exited;
    void *user;
};

void gcd_child_kill(struct gcd_child *child)
{
    kill(-child->process.pid, SIGKILL);
}

static void on_grace_over(uv_timer_t *timer)
{
    gcd_child_kill(timer->data);
}

void gcd_child_dismiss(struct gcd_child *child)
{
    if (child->grace)
        return;
    shutdown(child->channel, SHUT_WR);
    uv_poll_stop(child->watch);
    child->grace = gcd_timer_create(child);
    uv_timer_start(child->grace, on_grace_over, GRACE_MS, 0);
}

/* Returns false when the channel is of no more use. */
static bool receive_answers(struct gcd_child *child)
{
    for (;;) {
        struct gcd_answer answer;
        int fd;
        ssize_t size = gcp_receive(child->channel, &answer, sizeof answer, &fd, MSG_DONTWAIT);
        struct gcd_job *job = child->sent;
        if (size != sizeof answer || !job) {
            gcp_close(&fd);
            return size < 0 && errno == EAGAIN;
        }
        answer.error.text[sizeof answer.error.text - 1] = '\0';
        if (answer.error.code > 0)
            answer.error.code = GCP_ERR_DEVICE;
        DL_DELETE(child->sent, job);
        gcd_job_finish(job, &answer, fd);
    }
}

static void on_channel(uv_poll_t *watch, int status, int events);

static void send_calls(struct gcd_child *child)
{
    if (child->grace)
        return;
    struct gcd_job *job, *next;
    DL_FOREACH_SAFE(child->unsent, job, next) {
        if (gcp_send(child->channel, &job->call, sizeof job->call, job->fd, MSG_DONTWAIT) < 0)
            break;
        gcp_close(&job->fd);
        DL_DELETE(child->unsent, job);
        DL_APPEND(child->sent, job);
    }
    /* Starting it again would cost two system calls. */
    int events = UV_READABLE | (child->unsent ? UV_WRITABLE : 0);
    if (events != child->watched_events)
        uv_poll_start(child->watch, events, on_channel);
    child->watched_events = events;
}

static void on_channel(uv_poll_t *watch, int status, int events)
{
    struct gcd_child *child = watch->data;
    if (!receive_answers(child) || status < 0)
        gcd_child_dismiss(child);
    else if (events & UV_WRITABLE)
        send_calls(child);
    gcd_loop_glance();
}

void gcd_child_call(struct gcd_child *child, struct gcd_job *job)
{
    DL_APPEND(child->unsent, job);
    send_calls(child);
}

int gcd_child_pid(const struct gcd_child *child)
{
    return child->process.pid;
}

static void destroy(struct gcd_child *child)
{
    GCD_HANDLE_CLOSE(child->watch);
    GCD_HANDLE_CLOSE(child->grace);
    gcp_close(&child->channel);
    gcd_handle_close((uv_handle_t *)&child->process);
}

static void on_process_exit(uv_process_t *process, int64_t status, int signal)
{
    struct gcd_child *child = (struct gcd_child *)process;
    char how[96];
    if (signal)
        snprintf(how, sizeof how, "was killed by signal %d (%s)", signal, strsignal(signal));
    else
        snprintf(how, sizeof how, "exited with status %d", (int)status);
    gcd_child_kill(child); /* For the processes that it leaves behind. */
    gcd_child_dismiss(child);
    receive_answers(child);

    struct gcd_failure *failure = child->exited(child->user, signal, how);
    struct gcd_job *job, *next;
    DL_CONCAT(child->sent, child->unsent);
    DL_FOREACH_SAFE(child->sent, job, next)
        gcd_job_fail(job, failure);
    gcd_unref(failure);
    destroy(child);
}

int gcd_child_spawn(const char *role, const int *fds, int fd_count, gcd_child_exited *exited,
                    void *user, struct gcd_child **out, struct gcp_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return gcp_fail_errno(error, "cannot make a channel to a child process");
    int given[GCD_FD_END] = {-1, 1, 2, ends[1]};
    for (int i = 0; i < fd_count; i++)
        given[GCD_FD_CHANNEL + 1 + i] = fds[i];
    uv_stdio_container_t stdio[GCD_FD_END];
    for (int i = 0; i < GCD_FD_END; i++)
        stdio[i] = (uv_stdio_container_t){i ? UV_INHERIT_FD : UV_IGNORE, {.fd = given[i]}};

    struct gcd_child *child = gcd_alloc(sizeof *child);
    *child = (struct gcd_child){.channel = ends[0], .exited = exited, .user = user};
    child->watch = gcd_watch_create(child->channel, child);
    if (!child->watch)
        gcd_out_of_memory();
    /* In a group of its own, it does not get the terminal's Ctrl-C, and can be killed whole. */
    uv_process_options_t options = {
        .exit_cb = on_process_exit,
        .file = "/proc/self/exe",
        .args = (char *[]){(char *)gcd_options.program, (char *)role, NULL},
        .flags = UV_PROCESS_DETACHED,
        .stdio_count = GCD_FD_CHANNEL + 1 + fd_count,
        .stdio = stdio,
    };
    int status = uv_spawn(uv_default_loop(), &child->process, &options);
    gcp_close(&ends[1]);
    if (status) {
        destroy(child);
        return gcp_fail(error, GCP_ERR_SYSTEM, "cannot start a child process: %s",
                        uv_strerror(status));
    }
    *out = child;
    return 0;
}

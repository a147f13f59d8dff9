/* Owns the socket's path, and accepts connections. */
#include "daemon/front/serve/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/front/serve/client.h"

#define PAUSE_MS 100

static struct sockaddr_un address;
static char lock_path[sizeof address.sun_path + 8];
static int lock = -1, listener = -1;
static bool is_adopted, is_failing;
static uv_poll_t *watch;
static uv_timer_t *pause_timer;

static int fail_live(struct gcp_error *error)
{
    return gcp_fail(error, GCP_ERR_STATE, "another daemon is already running at %s",
                    address.sun_path);
}

static int fail_path(struct gcp_error *error)
{
    return gcp_fail(error, GCP_ERR_SYSTEM, "cannot listen at %s: %s", address.sun_path,
                    strerror(errno));
}

/* Without it, two daemons that start together could each remove the other's socket. */
static int take_lock(struct gcp_error *error)
{
    snprintf(lock_path, sizeof lock_path, "%s.lock", address.sun_path);
    for (;;) {
        int fd = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB)) {
            gcp_close(&fd);
            return errno == EWOULDBLOCK ? fail_live(error) : fail_path(error);
        }
        /* A daemon that was just leaving has removed the file that is now locked. */
        struct stat locked;
        if (fstat(fd, &locked) || locked.st_nlink) {
            lock = fd;
            return 0;
        }
        gcp_close(&fd);
    }
}

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static int clear_path(struct gcp_error *error)
{
    struct stat found;
    if (lstat(address.sun_path, &found))
        return 0;
    if (!S_ISSOCK(found.st_mode))
        return gcp_fail(error, GCP_ERR_STATE, "%s exists and is not a socket", address.sun_path);
    int fd = new_socket();
    bool live = connect(fd, (struct sockaddr *)&address, sizeof address) == 0 || errno == EAGAIN;
    gcp_close(&fd);
    if (live)
        return fail_live(error);
    return errno != ECONNREFUSED || unlink(address.sun_path) ? fail_path(error) : 0;
}

int gcd_listener_open(const char *path, mode_t mode, struct gcp_error *error)
{
    if (strcmp(path, GCP_SYSTEM_SOCKET) == 0)
        mkdir(GCP_SYSTEM_FOLDER, 0755);
    int status = gcp_socket_address(path, &address, error);
    if (!status)
        status = take_lock(error);
    if (!status)
        status = clear_path(error);
    if (status)
        return status;
    listener = new_socket();
    mode_t mask = umask(~mode & 0777);
    if (listener >= 0 && bind(listener, (struct sockaddr *)&address, sizeof address))
        gcp_close(&listener);
    umask(mask);
    return listener < 0 || listen(listener, SOMAXCONN) ? fail_path(error) : 0;
}

int gcd_listener_adopt(int fd, struct gcp_error *error)
{
    listener = fd;
    is_adopted = true;
    return getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address - 1}) ||
                   fcntl(fd, F_SETFL, O_NONBLOCK)
               ? fail_path(error)
               : 0;
}

const char *gcd_listener_path(void)
{
    return address.sun_path;
}

bool gcd_listener_is_accepting(void)
{
    return watch && !is_failing;
}

static void on_connection(uv_poll_t *handle, int status, int events);

static void on_pause_over(uv_timer_t *timer)
{
    (void)timer;
    uv_poll_start(watch, UV_READABLE, on_connection);
}

static void on_connection(uv_poll_t *handle, int status, int events)
{
    (void)status, (void)events;
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    is_failing = fd < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED;
    if (fd >= 0) {
        gcd_loop_glance();
        gcd_client_accept(fd);
        gcd_loop_glance();
    } else if (is_failing) {
        gcd_journal(LOG_ERR, NULL, "cannot accept a connection: %s", strerror(errno));
        uv_poll_stop(handle);
        uv_timer_start(pause_timer, on_pause_over, PAUSE_MS, 0);
    }
}

void gcd_listener_start(void)
{
    watch = gcd_watch_create(listener, NULL);
    if (!watch)
        gcd_out_of_memory();
    pause_timer = gcd_timer_create(NULL);
    uv_poll_start(watch, UV_READABLE, on_connection);
}

void gcd_listener_close(void)
{
    GCD_HANDLE_CLOSE(watch);
    GCD_HANDLE_CLOSE(pause_timer);
    if (listener >= 0 && !is_adopted)
        unlink(address.sun_path);
    if (lock >= 0)
        unlink(lock_path);
    gcp_close(&listener);
    gcp_close(&lock);
}

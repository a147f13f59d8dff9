/* Shared memory, and descriptors over sockets. */
#include "protocol/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SIZE_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

void gcp_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int gcp_memfd_create(const char *name, size_t size)
{
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && (ftruncate(fd, (off_t)size) || fcntl(fd, F_ADD_SEALS, SIZE_SEALS)))
        gcp_close(&fd);
    return fd;
}

int gcp_memfd_from(const char *name, const void *data, size_t size)
{
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    for (size_t done = 0; fd >= 0 && done < size;) {
        ssize_t wrote = write(fd, (const char *)data + done, size - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno != EINTR)
            gcp_close(&fd);
    }
    if (fd >= 0 && fcntl(fd, F_ADD_SEALS, SIZE_SEALS | F_SEAL_WRITE))
        gcp_close(&fd);
    return fd;
}

size_t gcp_file_size(int fd)
{
    struct stat info;
    return fstat(fd, &info) ? 0 : (size_t)info.st_size;
}

void *gcp_map(int fd, size_t size, bool writable)
{
    void *memory = mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_DONTFORK);
    return memory;
}

int gcp_socket_address(const char *path, struct sockaddr_un *out, struct gcp_error *error)
{
    size_t length = strlen(path);
    if (!length)
        return gcp_fail(error, GCP_ERR_ARGUMENT, "the socket's path is empty");
    if (length >= sizeof out->sun_path)
        return gcp_fail(error, GCP_ERR_ARGUMENT,
                        "the socket's path is too long, at %zu bytes where %zu fit: %s", length,
                        sizeof out->sun_path - 1, path);
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(out->sun_path, path, length);
    return 0;
}

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int))];
};

ssize_t gcp_send(int socket, const void *data, size_t size, int fd, int flags)
{
    union control control = {.space = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, size}, .msg_iovlen = 1};
    if (fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof fd);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    ssize_t sent;
    do
        sent = sendmsg(socket, &message, flags | MSG_NOSIGNAL);
    while (sent < 0 && errno == EINTR);
    return sent;
}

ssize_t gcp_receive(int socket, void *data, size_t size, int *out_fd, int flags)
{
    union control control;
    /* With room for exactly one descriptor, the kernel closes any others. */
    struct msghdr message = {.msg_iov = &(struct iovec){data, size},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof *out_fd)};
    ssize_t got;
    do
        got = recvmsg(socket, &message, flags | MSG_CMSG_CLOEXEC);
    while (got < 0 && errno == EINTR);
    *out_fd = got >= 0 && (message.msg_flags & MSG_CTRUNC) ? GCP_FD_LOST : -1;
    struct cmsghdr *header = got < 0 ? NULL : CMSG_FIRSTHDR(&message);
    if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len >= CMSG_LEN(sizeof *out_fd))
        memcpy(out_fd, CMSG_DATA(header), sizeof *out_fd);
    return got;
}

void gcp_futex_wait(const volatile void *word, uint32_t value, uint64_t timeout_ns)
{
    struct timespec timeout = gcp_timespec_of(timeout_ns);
    syscall(SYS_futex, word, FUTEX_WAIT, value, &timeout, NULL, 0);
}

void gcp_futex_wake(const volatile void *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* What both ends need of Linux: shared memory, descriptors over sockets, and polling. */
#ifndef GCP_SYSTEM_H
#define GCP_SYSTEM_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/un.h>
#include <time.h>

#include "protocol/status.h"

#define GCP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GCP_MAX(a, b) ((a) > (b) ? (a) : (b))

/* Closes `*fd` unless it is negative, and sets it to -1. Keeps errno. */
void gcp_close(int *fd);

/* A zeroed memfd that can never change size. Returns -1 and errno on failure. */
int gcp_memfd_create(const char *name, size_t size);

/* A memfd that holds `data` and can never change at all. */
int gcp_memfd_from(const char *name, const void *data, size_t size);

/* 0 if it cannot be had. */
size_t gcp_file_size(int fd);

/* A shared mapping that a forked child does not get. Returns NULL and errno on failure. */
void *gcp_map(int fd, size_t size, bool writable);

int gcp_socket_address(const char *path, struct sockaddr_un *out, struct gcp_error *error);

/* send() with one descriptor attached, unless `fd` is negative. Raises no SIGPIPE. */
ssize_t gcp_send(int socket, const void *data, size_t size, int fd, int flags);

/* recv() that also gives the attached descriptor, or -1. One that did not fit in the process's
 * table is given as GCP_FD_LOST. */
ssize_t gcp_receive(int socket, void *data, size_t size, int *out_fd, int flags);
#define GCP_FD_LOST (-2)

/* Sleeps while a 32-bit word of shared memory holds `value`, for at most `timeout_ns`. It may
 * return sooner. */
void gcp_futex_wait(const volatile void *word, uint32_t value, uint64_t timeout_ns);

/* Wakes all who sleep on it, in any process. It does no harm if the word has been unmapped. */
void gcp_futex_wake(const volatile void *word);

static inline uint64_t gcp_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static inline uint64_t gcp_now_ns(void)
{
    return gcp_clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec gcp_timespec_of(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
}

/* Two hints for a cache line that another core polls: that it is about to be written, and that it
 * has been. A processor that lacks one takes it for no instruction. */
static inline void gcp_line_claim(const volatile void *address)
{
#if defined(__x86_64__)
    __asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch((const void *)address, 1);
#endif
}

static inline void gcp_line_offer(const volatile void *address)
{
#if defined(__x86_64__)
    __asm__ volatile("cldemote (%0)" : : "r"(address) : "memory");
#else
    (void)address;
#endif
}

/* Goes in the body of a polling loop. */
static inline void gcp_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif

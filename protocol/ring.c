/* A one-way pipe of bytes in shared memory. */
#include "protocol/ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "protocol/system.h"

int gcp_ring_create(struct gcp_ring *ring, uint32_t size)
{
    int fd = gcp_memfd_create("gcompute-ring", GCP_RING_HEADER_BYTES + size);
    if (fd < 0 || !gcp_ring_open(ring, fd)) {
        gcp_close(&fd);
        return -1;
    }
    ring->header->sleeping = 1;
    return fd;
}

bool gcp_ring_open(struct gcp_ring *ring, int fd)
{
    size_t total = gcp_file_size(fd);
    size_t size = total - GCP_RING_HEADER_BYTES;
    if (total <= GCP_RING_HEADER_BYTES || size > 1U << 30 || (size & (size - 1))) {
        errno = EINVAL;
        return false;
    }
    char *memory = gcp_map(fd, total, true);
    if (memory)
        *ring = (struct gcp_ring){.header = (struct gcp_ring_header *)memory,
                                  .data = memory + GCP_RING_HEADER_BYTES,
                                  .size = (uint32_t)size};
    return memory != NULL;
}

void gcp_ring_close(struct gcp_ring *ring)
{
    if (ring->header)
        munmap(ring->header, GCP_RING_HEADER_BYTES + ring->size);
    ring->header = NULL;
}

static uint32_t room(const struct gcp_ring *ring)
{
    uint32_t used = ring->position - ring->read_seen;
    return used < ring->size ? ring->size - used : 0;
}

/* How much of `size` bytes at the position lies before the wrap. */
static size_t before_wrap(const struct gcp_ring *ring, size_t size)
{
    size_t straight = ring->size - (ring->position & (ring->size - 1));
    return size < straight ? size : straight;
}

bool gcp_ring_has_room(struct gcp_ring *ring, size_t size)
{
    if (size <= room(ring))
        return true;
    ring->read_seen = atomic_load_explicit(&ring->header->read, memory_order_acquire);
    return size <= room(ring);
}

/* For the lines that the reader polls. A hand-over is nearly all their travel between cores. */
static inline void hint(const struct gcp_ring *ring, const char *start, size_t size,
                        void (*give)(const volatile void *))
{
    const char *end = start + GCP_MIN(size, GCP_RING_POLLED_BYTES);
    for (start -= (uintptr_t)start % GCP_LINE_BYTES; start < end; start += GCP_LINE_BYTES)
        give(start);
    give(&ring->header->written);
}

size_t gcp_ring_write(struct gcp_ring *ring, const void *data, size_t size)
{
    if (!gcp_ring_has_room(ring, size))
        size = room(ring);
    char *start = ring->data + (ring->position & (ring->size - 1));
    size_t first = before_wrap(ring, size);
    if (ring->is_urgent)
        hint(ring, start, first, gcp_line_claim);
    memcpy(start, data, first);
    if (first < size)
        memcpy(ring->data, (const char *)data + first, size - first);
    ring->position += (uint32_t)size;
    atomic_store_explicit(&ring->header->written, ring->position, memory_order_release);
    if (ring->is_urgent)
        hint(ring, start, first, gcp_line_offer);
    ring->is_urgent = false;
    return size;
}

bool gcp_ring_claim_doorbell(struct gcp_ring *ring)
{
    atomic_thread_fence(memory_order_seq_cst);
    return atomic_load_explicit(&ring->header->sleeping, memory_order_relaxed) &&
           atomic_exchange(&ring->header->sleeping, 0);
}

void gcp_ring_wait_for_room(struct gcp_ring *ring, int timeout_ms)
{
    atomic_store(&ring->header->writer_waits, 1);
    gcp_futex_wait(&ring->header->read, ring->read_seen, (uint64_t)timeout_ms * 1000000);
}

void gcp_ring_read(struct gcp_ring *ring, void *out, uint32_t size)
{
    size_t first = before_wrap(ring, size);
    memcpy(out, ring->data + (ring->position & (ring->size - 1)), first);
    if (first < size)
        memcpy((char *)out + first, ring->data, size - first);
    ring->position += size;
    atomic_store_explicit(&ring->header->read, ring->position, memory_order_release);
    /* A writer waits only on a full ring, and then this read or the next takes half of it. */
    if (size >= ring->size / 2 && atomic_exchange(&ring->header->writer_waits, 0))
        gcp_futex_wake(&ring->header->read);
}

bool gcp_ring_sleep(struct gcp_ring *ring)
{
    atomic_store(&ring->header->sleeping, 1);
    atomic_thread_fence(memory_order_seq_cst);
    if (!gcp_ring_unread(ring))
        return true;
    gcp_ring_wake(ring);
    return false;
}

void gcp_ring_wake(struct gcp_ring *ring)
{
    atomic_store_explicit(&ring->header->sleeping, 0, memory_order_relaxed);
}

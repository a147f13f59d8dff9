/*
 * A one-way pipe of bytes in shared memory, with one writer and one reader. Each side keeps its own
 * position and only copies, so neither is harmed by what the other stores.
 */
#ifndef GCP_RING_H
#define GCP_RING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define GCP_RING_HEADER_BYTES 4096 /* The data follows; its size is a power of two. */
#define GCP_LINE_BYTES 64
#define GCP_RING_POLLED_BYTES (3 * GCP_LINE_BYTES) /* Enough for a launch's order. */

/* The groups are 128 bytes apart because processors fetch cache lines in pairs. */
struct gcp_ring_header {
    _Alignas(128) _Atomic uint32_t written; /* Bytes ever written, modulo 2^32. */
    _Alignas(128) _Atomic uint32_t read;
    _Atomic uint32_t writer_waits;           /* On `read`, as a futex. */
    _Alignas(128) _Atomic uint32_t sleeping; /* The reader needs a doorbell. */
    _Atomic uint32_t spin_us;                /* How long the writer should poll for results. */
    _Atomic uint32_t late_spin_us; /* If not at all: how long it may when a result is due. */
};

struct gcp_ring {
    struct gcp_ring_header *header; /* NULL while nothing is mapped. */
    char *data;
    uint32_t size;
    uint32_t position;
    uint32_t read_seen; /* The writer's copy of `read`. */
    bool is_urgent;     /* The next write is to arrive sooner, though that makes it take longer. */
};

/* Makes and maps a ring whose reader is asleep. Returns its descriptor, or -1 and errno. */
int gcp_ring_create(struct gcp_ring *ring, uint32_t size);

/* Maps the ring behind a descriptor, which is not kept. Returns false and errno on failure. */
bool gcp_ring_open(struct gcp_ring *ring, int fd);

void gcp_ring_close(struct gcp_ring *ring);

/* Whether `size` bytes can be written now. */
bool gcp_ring_has_room(struct gcp_ring *ring, size_t size);

/* Writes as much as fits, and returns that. */
size_t gcp_ring_write(struct gcp_ring *ring, const void *data, size_t size);

/* After a write: whether the caller must ring the reader's doorbell. */
bool gcp_ring_claim_doorbell(struct gcp_ring *ring);

/* Sleeps until a full ring has room, or for `timeout_ms`. */
void gcp_ring_wait_for_room(struct gcp_ring *ring, int timeout_ms);

/* What can be read. More than the ring's size means that the writer has corrupted it. */
static inline uint32_t gcp_ring_unread(const struct gcp_ring *ring)
{
    /* Fetched beside the counter, the data does not cost a second miss. */
    __builtin_prefetch(ring->data + (ring->position & (ring->size - 1)));
    return atomic_load_explicit(&ring->header->written, memory_order_acquire) - ring->position;
}

/* Goes with that, in a reader that expects an urgent write. */
static inline void gcp_ring_look_ahead(const struct gcp_ring *ring)
{
    for (uint32_t ahead = GCP_LINE_BYTES; ahead < GCP_RING_POLLED_BYTES; ahead += GCP_LINE_BYTES)
        __builtin_prefetch(ring->data + ((ring->position + ahead) & (ring->size - 1)));
}

/* `size` is what gcp_ring_unread() gave, and no more than the ring's size. */
void gcp_ring_read(struct gcp_ring *ring, void *out, uint32_t size);

/* Asks for a doorbell. Returns false, having withdrawn that, if there is something to read. */
bool gcp_ring_sleep(struct gcp_ring *ring);

void gcp_ring_wake(struct gcp_ring *ring);

#endif

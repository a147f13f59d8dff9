/* What the front keeps ready in a worker, so that a new client waits for no driver call. */
#ifndef GCD_RESERVES_H
#define GCD_RESERVES_H

#include "daemon/front/memory/pin.h"
#include "daemon/front/memory/slab.h"

struct gcd_reserves {
    struct gcd_slab *spare_slabs; /* Of one granule. */
    struct gcd_pin *spare_pages;

    /* Pinned memory for the bytes of writes and reads that travel in frames. */
    struct gcd_heap bounce;
    struct gcd_pin *bounce_pins;
    struct gcd_pin *bounce_coming;
};

/* Once the device is open. */
void gcd_reserves_init(struct gcd_worker *worker);

/* For a worker that has gone: drops what refers back to it. */
void gcd_reserves_drop(struct gcd_worker *worker);

void gcd_reserves_refill(struct gcd_worker *worker);

/* Gives back the pages and bounce memory that a busy spell has left over. */
void gcd_reserves_shrink(struct gcd_worker *worker);

/* Frees the spare slabs of the devices on this one's card, and all their tenants' unused ones.
 * Returns whether a tenant had any. */
bool gcd_reserves_relieve(const struct gcd_device *device);

/* The bytes of such slabs on one device. */
uint64_t gcd_reserves_unused_bytes(const struct gcd_device *device);

/* As gcd_slab_new(), but takes a spare if one fits. */
struct gcd_slab *gcd_slab_take(struct gcd_worker *worker, uint64_t size);

/* As gcd_slab_drop(), for a slab of a client that has left. It may become a spare, because making
 * and freeing slabs holds up other clients' launches in the driver. */
void gcd_slab_return(struct gcd_worker *worker, struct gcd_slab *slab);

/* A fence page, which may not be done yet. */
struct gcd_pin *gcd_page_take(struct gcd_worker *worker);
void gcd_page_return(struct gcd_worker *worker, struct gcd_pin *page);

/* A block of at most GCP_MAX_WRITE bytes. If there is none, `*out_pin` is the memory to wait for,
 * or has failed; the caller gets a reference to it. */
struct gcd_block *gcd_bounce_alloc(struct gcd_worker *worker, uint64_t size,
                                   struct gcd_pin **out_pin);
void gcd_bounce_free(struct gcd_worker *worker, struct gcd_block *block);

/* Where the front sees the block. */
char *gcd_bounce_memory(const struct gcd_block *block);

#endif

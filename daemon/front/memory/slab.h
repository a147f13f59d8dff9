/*
 * Device memory. It is zeroed for each new owner, so nobody sees another's old bytes.
 *
 * Where the device exports memory, the front holds a slab's descriptor and its address, so it
 * outlives the worker that made it. Elsewhere each worker makes it anew, at another address, and it
 * has its old bytes only if they were saved to host memory first.
 */
#ifndef GCD_SLAB_H
#define GCD_SLAB_H

#include "daemon/front/device/device.h"

/* It is done while no worker is at work on it. */
struct gcd_slab {
    struct gcd_object object;
    struct gcd_device *device;
    struct gcd_block *range;   /* Its addresses in the books. */
    uint64_t address;          /* Where it is mapped. */
    struct gcd_block *lowest;  /* In its owner's heap. */
    int fd;                    /* The exported memory, or the saved bytes; otherwise -1. */
    struct gcd_worker *worker; /* The latest to be asked to map it, or NULL. */
    uint64_t token;            /* There; 0 unless it is mapped. */
    bool unwanted;             /* It was dropped before it was done. */
    bool crowded;              /* When it was asked for, others had yet to be unmapped. */
    uint64_t host_bytes;       /* Set aside for its saved bytes. */
    struct gcd_loan *loans;
    struct gcd_slab *prev, *next;
};

/* `size` is in whole granules. NULL if the device cannot have that much more. */
struct gcd_slab *gcd_slab_new(struct gcd_worker *worker, uint64_t size);

/* One that an earlier daemon made. It takes the descriptor, unless no addresses are left. */
struct gcd_slab *gcd_slab_adopt(struct gcd_device *device, uint64_t size, int *fd);

/* Drops its owner's reference. One that a worker is at work on takes room until that is over. */
void gcd_slab_drop(struct gcd_slab *slab);

/* Makes a tenant's slab that is mapped in `worker` as good as new, if it can: it is then not done
 * until it has been zeroed, and must get no owner if that fails. */
bool gcd_slab_renew(struct gcd_slab *slab, struct gcd_worker *worker);

/* Has `worker`, and no other, map a slab that has been made. */
int gcd_slab_bring(struct gcd_slab *slab, struct gcd_worker *worker, void **out_obstacle,
                   struct gcp_error *error);

/* Where a block of a slab that has been brought is in the worker. */
static inline uint64_t gcd_slab_address_of(const struct gcd_block *block)
{
    const struct gcd_slab *slab = block->region;
    return slab->address + (block->address - slab->range->address);
}

/* Unmaps it, if it is done. */
void gcd_slab_withdraw(struct gcd_slab *slab);

/* Has a worker of any device unmap `size` bytes of `device`, which counts them as leaving. */
void gcd_slab_unmap(struct gcd_device *device, struct gcd_worker *worker, uint64_t token,
                    uint64_t size);

/* What to wait for while slabs on the device's card have yet to be unmapped, and a new one could be
 * made first; otherwise NULL. It hurries those that were left for an idle moment. */
struct gcd_object *gcd_slabs_hurry(const struct gcd_device *device);

/* Whether slabs that were dropped while being made still count against the device's card. */
bool gcd_slabs_are_unwanted(const struct gcd_device *device);

/* Whether its bytes are in `worker` and nowhere else. */
bool gcd_slab_ends_with(const struct gcd_slab *slab, const struct gcd_worker *worker);

/* Sees that they are not. No work may use it from the first call until it is withdrawn, or until
 * gcd_slab_unsave(), which also drops a failure. */
int gcd_slab_save(struct gcd_slab *slab, struct gcd_worker *worker, void **out_obstacle,
                  struct gcp_error *error);
void gcd_slab_unsave(struct gcd_slab *slab, const struct gcd_worker *worker);

#endif

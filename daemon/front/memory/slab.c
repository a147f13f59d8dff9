/* Has workers make, map, save and unmap slabs. */
#include "daemon/front/memory/slab.h"

#include <inttypes.h>
#include <unistd.h>

#include "daemon/front/memory/loan.h"

#define MAX_DESCRIPTORS_LEAVING 16

static uint64_t host_bytes; /* Of all slabs. */

static void close_descriptor(struct gcd_slab *slab)
{
    gcp_close(&slab->fd);
    host_bytes -= slab->host_bytes;
    slab->host_bytes = 0;
}

static bool is_mapped_in(const struct gcd_slab *slab, const struct gcd_worker *worker)
{
    return slab->worker == worker && slab->token;
}

static void count_out(struct gcd_device *device)
{
    if (--device->slabs_leaving == 0)
        gcd_notify(&device->unmapped);
}

static void on_unmapped(void *owner, const struct gcd_answer *answer, int *fd)
{
    (void)answer, (void)fd;
    count_out(owner);
}

void gcd_slab_drop(struct gcd_slab *slab)
{
    if (!slab->object.done) {
        slab->unwanted = true;
        slab->device->slabs_unwanted++;
        slab->device->slabs_leaving++;
    }
    gcd_unref(slab);
}

/* Takes `fd`, which may be -1. */
static void unmap(struct gcd_device *device, struct gcd_worker *worker, uint64_t token,
                  uint64_t size, int fd)
{
    struct gcd_job *job = gcd_job_new(GCD_CALL_SLAB_DESTROY, on_unmapped, device);
    job->call.token = token;
    job->fd = fd;
    device->slabs_leaving++;
    if (gcd_device_exports(device))
        gcd_worker_call(worker, job);
    else
        gcd_lanes_call_later(worker, job, size);
}

void gcd_slab_unmap(struct gcd_device *device, struct gcd_worker *worker, uint64_t token,
                    uint64_t size)
{
    unmap(device, worker, token, size, -1);
}

void gcd_slab_withdraw(struct gcd_slab *slab)
{
    if (!slab->object.done)
        return;
    if (slab->token)
        gcd_slab_unmap(slab->device, slab->worker, slab->token, slab->range->size);
    slab->token = 0;
    GCD_CLEAR(slab->worker);
    GCD_CLEAR(slab->object.failure);
}

/* Only the calls of one worker are in order, and only those that are not put off. A worker of
 * another device may have borrowed the slab. */
static bool may_leave_late(const struct gcd_device *other, const struct gcd_device *device)
{
    return other->slabs_leaving && gcd_devices_share_card(other, device) &&
           (other != device || device->slabs_unwanted || !gcd_device_exports(device) ||
            device->workers->next || gcd_device_count > 1);
}

bool gcd_slabs_are_unwanted(const struct gcd_device *device)
{
    bool any = false;
    for (struct gcd_device *other = gcd_devices; other < gcd_devices + gcd_device_count; other++)
        any |= other->slabs_unwanted && gcd_devices_share_card(other, device);
    return any;
}

struct gcd_object *gcd_slabs_hurry(const struct gcd_device *device)
{
    struct gcd_object *unmapped = NULL;
    struct gcd_worker *worker;
    for (struct gcd_device *other = gcd_devices; other < gcd_devices + gcd_device_count; other++) {
        if (!may_leave_late(other, device))
            continue;
        unmapped = &other->unmapped;
        DL_FOREACH(gcd_device_exports(other) ? NULL : other->workers, worker)
            gcd_lanes_tidy(worker);
    }
    return unmapped;
}

static void fini(void *object)
{
    struct gcd_slab *slab = object;
    while (slab->loans)
        gcd_loan_end(slab->loans);
    /* Closing a GPU's descriptor can take half a millisecond, so the worker does that. */
    if (slab->token && gcd_device_exports(slab->device) &&
        slab->device->slabs_leaving < MAX_DESCRIPTORS_LEAVING) {
        unmap(slab->device, slab->worker, slab->token, slab->range->size, slab->fd);
        slab->token = 0;
        slab->fd = -1;
    }
    close_descriptor(slab);
    /* A worker takes calls in order, so the addresses can be given out again at once. */
    gcd_slab_withdraw(slab);
    slab->device->slab_bytes -= slab->range->size;
    gcd_heap_free(&slab->device->addresses, slab->range);
    if (slab->unwanted) {
        slab->device->slabs_unwanted--;
        count_out(slab->device);
    }
}

static void on_mapped(void *owner, const struct gcd_answer *answer, int *fd)
{
    struct gcd_slab *slab = owner;
    if (!gcd_settle(slab, &answer->error))
        return;
    slab->token = answer->token;
    if (!gcd_device_exports(slab->device)) {
        slab->address = answer->address;
        close_descriptor(slab);
    } else if (slab->fd < 0) {
        slab->fd = *fd;
        *fd = -1;
    }
}

static void map(struct gcd_slab *slab, struct gcd_worker *worker, enum gcd_call_type type)
{
    bool exports = gcd_device_exports(slab->device);
    struct gcd_job *job = gcd_job_new(exports ? type : GCD_CALL_SLAB_ALLOCATE, on_mapped, slab);
    slab->crowded = !exports && slab->device->slabs_leaving;
    job->call.address = slab->address = slab->range->address;
    job->call.size = slab->range->size;
    slab->object.done = false;
    slab->worker = gcd_ref(worker);
    gcd_worker_call_with(worker, job, slab->fd);
}

static struct gcd_slab *make(struct gcd_device *device, uint64_t size)
{
    static const struct gcd_class class = {"slab", fini};
    struct gcd_block *range = gcd_heap_alloc(&device->addresses, size);
    if (!range)
        return NULL;
    device->slab_bytes += size;

    struct gcd_slab *slab = gcd_new(&class, sizeof *slab);
    slab->device = device;
    slab->range = range;
    slab->fd = -1;
    return slab;
}

struct gcd_slab *gcd_slab_new(struct gcd_worker *worker, uint64_t size)
{
    struct gcd_slab *slab =
        size <= gcd_device_room(worker->device) ? make(worker->device, size) : NULL;
    if (slab)
        map(slab, worker, GCD_CALL_SLAB_CREATE);
    return slab;
}

struct gcd_slab *gcd_slab_adopt(struct gcd_device *device, uint64_t size, int *fd)
{
    struct gcd_slab *slab = make(device, size);
    if (!slab)
        return NULL;
    slab->object.done = true;
    slab->address = slab->range->address;
    slab->fd = *fd;
    *fd = -1;
    return slab;
}

static void on_cleared(void *owner, const struct gcd_answer *answer, int *fd)
{
    (void)fd;
    gcd_settle(owner, &answer->error);
}

bool gcd_slab_renew(struct gcd_slab *slab, struct gcd_worker *worker)
{
    if (!gcd_device_exports(slab->device) || !slab->object.done || slab->object.failure ||
        !is_mapped_in(slab, worker) || slab->loans)
        return false;
    struct gcd_job *job = gcd_job_new(GCD_CALL_SLAB_CLEAR, on_cleared, slab);
    job->call.token = slab->token;
    slab->object.done = false;
    gcd_worker_call(worker, job);
    return true;
}

int gcd_slab_bring(struct gcd_slab *slab, struct gcd_worker *worker, void **out_obstacle,
                   struct gcp_error *error)
{
    /* After a move, the room that it needs may be what the old worker has yet to give back. */
    const struct gcd_failure *failure = slab->object.failure;
    if (slab->crowded && failure && failure->code == GCP_ERR_NO_MEMORY) {
        struct gcd_object *unmapped = gcd_slabs_hurry(slab->device);
        if (unmapped)
            return gcd_wait_for(unmapped, out_obstacle);
        GCD_CLEAR(slab->object.failure);
    }
    if (slab->object.done && (slab->worker != worker || (!slab->token && !slab->object.failure))) {
        gcd_slab_withdraw(slab);
        map(slab, worker, GCD_CALL_SLAB_IMPORT);
    }
    return gcd_await_attempt(slab, out_obstacle, error);
}

/* ---- Saving ---- */

bool gcd_slab_ends_with(const struct gcd_slab *slab, const struct gcd_worker *worker)
{
    return is_mapped_in(slab, worker) && slab->fd < 0;
}

static void on_saved(void *owner, const struct gcd_answer *answer, int *fd)
{
    struct gcd_slab *slab = owner;
    struct gcp_error error = answer->error;
    if (!error.code && *fd < 0)
        gcp_error_set(&error, GCP_ERR_LIMIT, "the daemon is out of descriptors");
    if (gcd_settle(slab, &error)) {
        slab->fd = *fd;
        *fd = -1;
    } else {
        close_descriptor(slab);
    }
}

static void start_saving(struct gcd_slab *slab)
{
    uint64_t limit = (uint64_t)sysconf(_SC_PHYS_PAGES) / 2 * (uint64_t)sysconf(_SC_PAGESIZE);
    struct gcp_error error;
    if (host_bytes + slab->range->size > limit) {
        gcp_error_set(&error, GCP_ERR_NO_MEMORY,
                      "they would pass %" PRIu64 " bytes, half of the machine's memory", limit);
        gcd_settle(slab, &error);
        return;
    }
    struct gcd_job *job = gcd_job_new(GCD_CALL_SLAB_SAVE, on_saved, slab);
    job->call.token = slab->token;
    job->call.size = slab->host_bytes = slab->range->size;
    host_bytes += slab->host_bytes;
    slab->object.done = false;
    gcd_worker_call(slab->worker, job);
}

int gcd_slab_save(struct gcd_slab *slab, struct gcd_worker *worker, void **out_obstacle,
                  struct gcp_error *error)
{
    if (slab->object.done && !gcd_slab_ends_with(slab, worker))
        return 0;
    if (slab->object.done && !slab->object.failure)
        start_saving(slab);
    return gcd_await(slab, out_obstacle, error);
}

void gcd_slab_unsave(struct gcd_slab *slab, const struct gcd_worker *worker)
{
    if (!is_mapped_in(slab, worker))
        return;
    close_descriptor(slab);
    GCD_CLEAR(slab->object.failure);
}

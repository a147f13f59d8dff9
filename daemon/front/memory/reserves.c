/* Spare slabs, spare fence pages and bounce memory. */
#include "daemon/front/memory/reserves.h"

#include "daemon/front/device/tenant.h"

#define SPARE_COUNT 4
#define BOUNCE_PIN_BYTES (4 * GCD_MIB)
#define BOUNCE_ALIGNMENT 256

void gcd_reserves_init(struct gcd_worker *worker)
{
    worker->reserves.bounce_coming = gcd_pin_new(worker, BOUNCE_PIN_BYTES, true);
    gcd_reserves_refill(worker);
}

static bool keeps_spares(const struct gcd_worker *worker)
{
    return worker->kind != GCD_WORKER_PRIVATE && worker->opened && worker->child;
}

void gcd_reserves_refill(struct gcd_worker *worker)
{
    struct gcd_reserves *reserves = &worker->reserves;
    struct gcd_slab *slab;
    struct gcd_pin *page;
    int count;
    if (!keeps_spares(worker))
        return;
    DL_COUNT(reserves->spare_pages, page, count);
    for (; count < SPARE_COUNT; count++) {
        page = gcd_pin_new(worker, GCP_PAGE_BYTES, true);
        DL_APPEND(reserves->spare_pages, page);
    }
    /* The room that is being made is for a buffer. */
    if (worker->device->unmapped.waiters)
        return;
    DL_COUNT(reserves->spare_slabs, slab, count);
    for (; count < SPARE_COUNT && (slab = gcd_slab_new(worker, GCB_SLAB_GRANULE)); count++)
        DL_APPEND(reserves->spare_slabs, slab);
}

static void drop_spare_slabs(struct gcd_reserves *reserves)
{
    struct gcd_slab *slabs = reserves->spare_slabs, *slab, *next;
    reserves->spare_slabs = NULL;
    DL_FOREACH_SAFE(slabs, slab, next)
        gcd_slab_drop(slab);
}

static void shrink_to(struct gcd_reserves *reserves, int page_count, int bounce_count)
{
    struct gcd_pin *pin, *next;
    DL_FOREACH_SAFE(reserves->spare_pages, pin, next) {
        if (page_count-- > 0)
            continue;
        DL_DELETE(reserves->spare_pages, pin);
        gcd_unref(pin);
    }
    DL_FOREACH_SAFE(reserves->bounce_pins, pin, next) {
        if (bounce_count-- > 0 || !gcd_heap_is_unused(pin->lowest))
            continue;
        gcd_heap_remove(&reserves->bounce, pin->lowest);
        DL_DELETE(reserves->bounce_pins, pin);
        gcd_unref(pin);
    }
}

void gcd_reserves_shrink(struct gcd_worker *worker)
{
    if (worker->reserves.bounce_pins)
        GCD_CLEAR(worker->reserves.bounce_coming);
    shrink_to(&worker->reserves, SPARE_COUNT, 1);
}

void gcd_reserves_drop(struct gcd_worker *worker)
{
    drop_spare_slabs(&worker->reserves);
    GCD_CLEAR(worker->reserves.bounce_coming);
    shrink_to(&worker->reserves, 0, 0);
}

bool gcd_reserves_relieve(const struct gcd_device *device)
{
    bool any = false;
    struct gcd_worker *worker;
    struct gcd_tenant *tenant;
    for (uint32_t i = 0; i < gcd_device_count; i++) {
        if (!gcd_devices_share_card(device, &gcd_devices[i]))
            continue;
        DL_FOREACH(gcd_devices[i].workers, worker)
            drop_spare_slabs(&worker->reserves);
        DL_FOREACH2(gcd_devices[i].tenants, tenant, next_on_device)
            any |= gcd_tenant_trim(tenant);
    }
    return any;
}

uint64_t gcd_reserves_unused_bytes(const struct gcd_device *device)
{
    uint64_t bytes = 0;
    const struct gcd_worker *worker;
    const struct gcd_tenant *tenant;
    const struct gcd_slab *slab;
    DL_FOREACH(device->workers, worker)
        DL_FOREACH(worker->reserves.spare_slabs, slab)
            bytes += slab->range->size;
    DL_FOREACH2(device->tenants, tenant, next_on_device)
        DL_FOREACH(tenant->slabs, slab)
            bytes += gcd_heap_is_unused(slab->lowest) ? slab->range->size : 0;
    return bytes;
}

struct gcd_slab *gcd_slab_take(struct gcd_worker *worker, uint64_t size)
{
    struct gcd_slab *slab = worker->reserves.spare_slabs;
    gcd_worker_upkeep(worker);
    if (!slab || size != GCB_SLAB_GRANULE)
        return gcd_slab_new(worker, size);
    DL_DELETE(worker->reserves.spare_slabs, slab);
    return slab;
}

void gcd_slab_return(struct gcd_worker *worker, struct gcd_slab *slab)
{
    struct gcd_slab *spare;
    int count;
    DL_COUNT(worker->reserves.spare_slabs, spare, count);
    if (count < SPARE_COUNT && slab->range->size == GCB_SLAB_GRANULE && keeps_spares(worker) &&
        !worker->device->unmapped.waiters && gcd_slab_renew(slab, worker))
        DL_APPEND(worker->reserves.spare_slabs, slab);
    else
        gcd_slab_drop(slab);
}

struct gcd_pin *gcd_page_take(struct gcd_worker *worker)
{
    struct gcd_pin *page, *next;
    gcd_worker_upkeep(worker);
    DL_FOREACH_SAFE(worker->reserves.spare_pages, page, next) {
        DL_DELETE(worker->reserves.spare_pages, page);
        if (!page->object.failure)
            return page;
        gcd_unref(page);
    }
    return gcd_pin_new(worker, GCP_PAGE_BYTES, true);
}

void gcd_page_return(struct gcd_worker *worker, struct gcd_pin *page)
{
    if (!worker->child || page->worker != worker)
        return;
    memset(page->memory, 0, page->size);
    gcd_ref(page);
    DL_PREPEND(worker->reserves.spare_pages, page);
    gcd_worker_upkeep(worker);
}

struct gcd_block *gcd_bounce_alloc(struct gcd_worker *worker, uint64_t size,
                                   struct gcd_pin **out_pin)
{
    struct gcd_reserves *reserves = &worker->reserves;
    struct gcd_pin *pin = reserves->bounce_coming;
    if (pin && pin->address) {
        pin->lowest = gcd_heap_add(&reserves->bounce, pin->address, pin->size, pin);
        DL_APPEND(reserves->bounce_pins, pin);
        reserves->bounce_coming = NULL;
    }
    struct gcd_block *block =
        gcd_heap_alloc(&reserves->bounce, gcd_round_up(size, BOUNCE_ALIGNMENT));
    if (block)
        return block;
    if (!reserves->bounce_coming) {
        reserves->bounce_coming = gcd_pin_new(worker, BOUNCE_PIN_BYTES, true);
        gcd_worker_upkeep(worker);
    }
    *out_pin = gcd_ref(reserves->bounce_coming);
    if ((*out_pin)->object.failure)
        GCD_CLEAR(reserves->bounce_coming);
    return NULL;
}

void gcd_bounce_free(struct gcd_worker *worker, struct gcd_block *block)
{
    gcd_heap_free(&worker->reserves.bounce, block);
    if (!worker->child)
        gcd_reserves_drop(worker);
}

char *gcd_bounce_memory(const struct gcd_block *block)
{
    const struct gcd_pin *pin = block->region;
    return pin->memory + (block->address - pin->address);
}

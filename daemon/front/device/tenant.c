/* A client's share of a device. */
#include "daemon/front/device/tenant.h"

#include <inttypes.h>

#include "daemon/front/queue/stream.h"
#include "daemon/front/serve/client.h"

/* Those that are unused. `heir` may keep some as spares, unless it is NULL. */
static bool shed_slabs(struct gcd_tenant *tenant, struct gcd_worker *heir)
{
    bool any = false;
    struct gcd_slab *slab, *next;
    DL_FOREACH_SAFE(tenant->slabs, slab, next) {
        if (!gcd_heap_is_unused(slab->lowest))
            continue;
        gcd_heap_remove(&tenant->heap, slab->lowest);
        tenant->usage.bytes_reserved -= slab->range->size;
        tenant->user->slab_bytes -= slab->range->size;
        tenant->user->descriptors--;
        DL_DELETE(tenant->slabs, slab);
        if (heir)
            gcd_slab_return(heir, slab);
        else
            gcd_slab_drop(slab);
        any = true;
    }
    return any;
}

static void fini(void *object)
{
    struct gcd_tenant *tenant = object;
    shed_slabs(tenant, tenant->worker);
    if (tenant->page && tenant->page->address && !tenant->page_watched && tenant->worker)
        gcd_page_return(tenant->worker, tenant->page);
    GCD_CLEAR(tenant->page);
    gcd_tenant_vacate(tenant);
    GCD_HANDLE_CLOSE(tenant->save_timer);
    gcd_unref(tenant->start_failure);
    gcd_unref(tenant->move_failure);
    DL_DELETE2(tenant->device->tenants, tenant, prev_on_device, next_on_device);
}

struct gcd_tenant *gcd_tenant_of(struct gcd_client *client, struct gcd_device *device)
{
    static const struct gcd_class class = {"tenant", fini};
    if (client->tenants[device->id])
        return client->tenants[device->id];
    struct gcd_tenant *tenant = client->tenants[device->id] = gcd_new(&class, sizeof *tenant);
    tenant->client = client;
    tenant->client_id = client->id;
    tenant->user = client->user;
    tenant->process_key = client->process_key;
    tenant->device = device;
    tenant->stay = 1;
    for (int level = 0; level < GCD_PRIORITIES; level++)
        tenant->shares[level] =
            (struct gcd_share){.tenant = tenant, .level = level, .weight = client->weight};
    DL_APPEND2(device->tenants, tenant, prev_on_device, next_on_device);
    gcd_journal(LOG_INFO, GCD_ABOUT(client, device), "client %" PRIu64 ", %s, uses device %u",
                client->id, client->name, device->id);
    return tenant;
}

struct gcd_stream *gcd_tenant_busy_stream(const struct gcd_tenant *tenant)
{
    struct gcd_stream *stream;
    DL_FOREACH(tenant->streams, stream)
        if (stream->flight)
            break;
    return stream;
}

void gcd_tenant_end(struct gcd_tenant *tenant, struct gcd_failure *failure)
{
    tenant->client = NULL;
    gcd_stores_release_payer(tenant);
    tenant->object.failure = gcd_ref(failure);
    struct gcd_stream *stream;
    DL_FOREACH(tenant->streams, stream)
        gcd_stream_cancel(stream, failure);
    if (tenant->worker)
        gcd_worker_upkeep(tenant->worker);
    gcd_notify(tenant);
}

void gcd_tenant_adopt(struct gcd_tenant *tenant, struct gcd_slab *slab)
{
    slab->lowest = gcd_heap_add(&tenant->heap, slab->range->address, slab->range->size, slab);
    tenant->usage.bytes_reserved += slab->range->size;
    tenant->user->slab_bytes += slab->range->size;
    tenant->user->descriptors++;
    if (slab->worker != tenant->worker)
        tenant->whole_in = 0;
    DL_APPEND(tenant->slabs, slab);
    gcd_ref(slab);
}

bool gcd_tenant_trim(struct gcd_tenant *tenant)
{
    return shed_slabs(tenant, NULL);
}

struct gcd_usage gcd_device_usage(const struct gcd_device *device)
{
    struct gcd_usage sum = {device->store_count, device->store_bytes, device->store_padding,
                            device->slab_bytes, 0};
    const struct gcd_tenant *tenant;
    DL_FOREACH2(device->tenants, tenant, next_on_device) {
        sum.number_allocs += tenant->usage.number_allocs;
        sum.bytes_in_use += tenant->usage.bytes_in_use;
        sum.bytes_padding += tenant->usage.bytes_padding;
        sum.bytes_pinned += tenant->usage.bytes_pinned;
    }
    return sum;
}

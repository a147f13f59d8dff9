/* Tidies a worker at quiet moments, and retires one that nobody needs. */
#include <malloc.h>
#include <unistd.h>

#include "daemon/front/code/load.h"
#include "daemon/front/device/tenant.h"
#include "daemon/front/queue/stream.h"

/* Long enough for a client that has just taken a spare to get its first result undisturbed. */
#define UPKEEP_SOON_MS 5
#define UPKEEP_BUSY_MS 50

/* How long a worker that has no client is kept: with their work still running, and idle. */
#define ORPHAN_LIMIT_MS 1000
#define VACANT_LIMIT_MS 600000

bool gcd_worker_is_permanent(const struct gcd_worker *worker)
{
    return worker->kind == GCD_WORKER_SHARED && !worker->device->draining &&
           worker->user->domain == gcd_user_get(geteuid())->domain;
}

bool gcd_worker_has_clients(const struct gcd_worker *worker)
{
    const struct gcd_tenant *tenant;
    DL_FOREACH(worker->tenants, tenant)
        if (tenant->client)
            return true;
    return false;
}

/* Ending a worker is the only way to stop an unchecked kernel, and is free when nobody depends on
 * it. Returns the milliseconds that it has left, or 0 if it is not to end later. */
static uint64_t end_if_deserted(struct gcd_worker *worker)
{
    bool busy = worker->lanes.busy_count > 0;
    if (gcd_worker_has_clients(worker) || (gcd_worker_is_permanent(worker) && !busy)) {
        worker->deserted_ns = 0;
        return 0;
    }
    uint64_t now_ns = gcp_now_ns();
    worker->deserted_ns = worker->deserted_ns ? worker->deserted_ns : now_ns;
    uint64_t passed_ms = (now_ns - worker->deserted_ns) / 1000000;
    uint64_t limit_ms = worker->kind != GCD_WORKER_SHARED ? 0
                        : busy                            ? ORPHAN_LIMIT_MS
                        : worker->device->draining        ? 0
                                                          : VACANT_LIMIT_MS;
    if (passed_ms < limit_ms)
        return limit_ms - passed_ms;
    worker->retired = !busy || worker->kind != GCD_WORKER_SHARED;
    gcd_worker_doom(worker, GCP_ERR_INTERRUPTED, "it was still running for clients that had left");
    return 0;
}

static void on_upkeep(uv_timer_t *timer)
{
    struct gcd_worker *worker = timer->data;
    if (worker->doomed)
        return;
    bool idle = !worker->lanes.busy_count && !worker->stirred;
    worker->stirred = false;
    gcd_reserves_refill(worker);
    uint64_t left_ms = end_if_deserted(worker);
    if (idle) {
        gcd_reserves_shrink(worker);
        gcd_loads_shrink(worker);
        gcd_lanes_tidy(worker);
        gcd_ops_shrink();
        malloc_trim(0); /* Otherwise the front would stay as large as its longest queues were. */
    }
    if (!idle || (left_ms && !uv_is_active((uv_handle_t *)timer)))
        uv_timer_start(timer, on_upkeep, idle ? left_ms : UPKEEP_BUSY_MS, 0);
}

void gcd_worker_upkeep(struct gcd_worker *worker)
{
    uv_timer_t *timer = worker->upkeep;
    if (timer && worker->opened &&
        (!uv_is_active((uv_handle_t *)timer) || uv_timer_get_due_in(timer) > UPKEEP_SOON_MS))
        uv_timer_start(timer, on_upkeep, UPKEEP_SOON_MS, 0);
}

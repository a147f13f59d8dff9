/* The event loop, and the polling of rings. */
#include "daemon/front/core/loop.h"

#include <stdlib.h>

#include "daemon/common/link.h"
#include "daemon/front/core/options.h"

/* Sockets wait this long for a turn. Each turn blinds the rings for one system call. */
#define SLICE_NS 20000
#define GLANCE_NS 3000

/* Up to so many clients that sleep may still poll for a moment when a result is due. */
#define CLIENTS_FOR_A_CORE 3
#define LATE_SPIN_US 20

/* Lanes stand empty until their reports are read, so those do not wait for a whole crowd. */
#define CLIENTS_IN_A_ROW 32

struct gcd_object gcd_turn;
uint32_t gcd_busy_lanes;

static uv_idle_t polling, deferring;
static struct gcd_object deferred;

/* The rings that are being polled. */
static struct hot {
    struct gcd_source *list;
    struct gcd_source *cursor; /* The next to be looked at, since a drain can stop any. */
    uint32_t count;
} clients, workers;

static uint64_t looked_ns;
static uint64_t busy_ns; /* When work was last seen in flight. */

uv_poll_t *gcd_watch_create(int fd, void *data)
{
    uv_poll_t *watch = gcd_alloc(sizeof *watch);
    if (uv_poll_init(uv_default_loop(), watch, fd)) {
        free(watch);
        return NULL;
    }
    watch->data = data;
    return watch;
}

uv_timer_t *gcd_timer_create(void *data)
{
    uv_timer_t *timer = gcd_alloc(sizeof *timer);
    uv_timer_init(uv_default_loop(), timer);
    timer->data = data;
    return timer;
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

void gcd_handle_close(uv_handle_t *handle)
{
    if (handle)
        uv_close(handle, free_handle);
}

/* Clients may poll for their results only while that leaves the front and the workers a core each.
 * Several workers may poll only while that leaves each another, for a CPU device's kernels. */
static void advise(struct gcd_source *source)
{
    uint32_t busy = GCP_MAX(workers.count, 1);
    bool room = source->is_client
                    ? clients.count <= 1 || clients.count + busy + 1 <= gcd_options.cores
                    : busy == 1 || 2 * busy + 2 <= gcd_options.cores;
    uint32_t spin_us = room ? gcd_options.poll_us * GCD_BUSY_POLL_FACTOR : 0;
    uint32_t late_spin_us = clients.count <= CLIENTS_FOR_A_CORE * gcd_options.cores
                                ? GCP_MIN(gcd_options.poll_us, LATE_SPIN_US)
                                : 0;
    if (source->spin_us != spin_us)
        source->ring.header->spin_us = source->spin_us = spin_us;
    if (source->is_client && source->late_spin_us != late_spin_us)
        source->ring.header->late_spin_us = source->late_spin_us = late_spin_us;
}

/* A worker polls while its device works, and so without writing anything. */
static void advise_workers(void)
{
    struct gcd_source *source;
    DL_FOREACH(workers.list, source)
        advise(source);
}

static struct hot *hot_of(const struct gcd_source *source)
{
    return source->is_client ? &clients : &workers;
}

bool gcd_loop_is_polling(void)
{
    return clients.list || workers.list;
}

void gcd_source_stop(struct gcd_source *source)
{
    struct hot *hot = hot_of(source);
    if (!source->hot)
        return;
    if (hot->cursor == source)
        hot->cursor = source->next;
    DL_DELETE(hot->list, source);
    source->hot = false;
    hot->count--;
    if (!gcd_loop_is_polling())
        uv_idle_stop(&polling);
}

/* A client that waits for the device is likely to send more the moment that it has its result. */
static bool has_cooled(const struct gcd_source *source, uint64_t now_ns)
{
    uint64_t poll_ns = (uint64_t)gcd_options.poll_us * 1000;
    return now_ns >= source->active_ns + poll_ns * GCD_BUSY_POLL_FACTOR ||
           now_ns >= GCP_MAX(source->active_ns, busy_ns) + poll_ns;
}

/* Goes on from the cursor, or else from the start. */
static void look_at(struct hot *hot, uint32_t most, uint64_t now_ns)
{
    hot->cursor = hot->cursor ? hot->cursor : hot->list;
    for (struct gcd_source *source; most-- && (source = hot->cursor);) {
        hot->cursor = source->next;
        if (source->is_client && source->spin_us)
            gcp_ring_look_ahead(&source->ring);
        if (gcp_ring_unread(&source->ring)) {
            source->active_ns = now_ns;
            advise(source);
            source->drain(source->owner);
            gcd_tasks_run();
        } else if (has_cooled(source, now_ns) && gcp_ring_sleep(&source->ring)) {
            gcd_source_stop(source);
        }
    }
}

static void look(uint64_t now_ns)
{
    looked_ns = now_ns;
    busy_ns = gcd_busy_lanes ? now_ns : busy_ns;
    do {
        look_at(&clients, CLIENTS_IN_A_ROW, now_ns);
        look_at(&workers, UINT32_MAX, now_ns);
    } while (clients.cursor);
}

static void poll_rings(uv_idle_t *handle)
{
    (void)handle;
    uint64_t start_ns = gcp_now_ns();
    for (uint64_t now_ns = start_ns; gcd_loop_is_polling() && now_ns - start_ns < SLICE_NS;
         now_ns = gcp_now_ns()) {
        look(now_ns);
        gcp_relax();
    }
}

void gcd_loop_glance(void)
{
    /* With more, their clients sleep, and would not notice. */
    if (!gcd_loop_is_polling() || !gcd_options.poll_us || clients.count > gcd_options.cores)
        return;
    uint64_t now_ns = gcp_now_ns();
    if (now_ns - looked_ns >= GLANCE_NS)
        look(now_ns);
}

void gcd_source_heat(struct gcd_source *source)
{
    if (source->hot)
        return;
    gcp_ring_wake(&source->ring);
    source->active_ns = gcp_now_ns();
    source->hot = true;
    hot_of(source)->count++;
    advise(source);
    DL_APPEND(hot_of(source)->list, source);
    if (!source->is_client && workers.count > 1)
        advise_workers();
    uv_idle_start(&polling, poll_rings);
}

static void release_deferred(uv_idle_t *handle)
{
    uv_idle_stop(handle);
    gcd_notify(&deferred);
}

void gcd_loop_defer(struct gcd_task *task)
{
    gcd_task_park(task, &deferred);
    uv_idle_start(&deferring, release_deferred);
}

static void turn(uv_prepare_t *handle)
{
    (void)handle;
    gcd_tasks_run();
    gcd_loop_glance();
    do {
        gcd_notify(&gcd_turn);
        gcd_tasks_run();
    } while (!gcd_loop_is_polling() && gcd_turn.waiters);
}

void gcd_loop_run(void)
{
    static uv_prepare_t before_sleep;
    uv_loop_t *loop = uv_default_loop();
    uv_idle_init(loop, &polling);
    uv_idle_init(loop, &deferring);
    uv_prepare_init(loop, &before_sleep);
    uv_prepare_start(&before_sleep, turn);
    uv_unref((uv_handle_t *)&before_sleep);
    uv_run(loop, UV_RUN_DEFAULT);
    gcd_tasks_run();
}

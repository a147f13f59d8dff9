/* Keeps each lane's fences until they have been written, and reports them. */
#include "daemon/worker/fences.h"

#include <stdlib.h>
#include <utlist.h>

#include "daemon/common/util.h"
#include "daemon/worker/worker.h"
#include "protocol/page.h"

#define CLIENTS_START_NS 2000

/* The clock on both sides of one piece of timed work. */
struct span {
    struct gcb_stamp *start, *end;
    struct span *next;
};

struct fence {
    struct gcp_slot *slot;
    uint64_t value;
    bool is_polled;
    uint64_t seen_ns;         /* When it was found written, if its report has been put off. */
    struct gcb_signal signal; /* If it has one, this thread writes the fence, and not the device. */
    struct gcb_stamp *stamp;
    struct span *spans;
    struct fence *prev, *next;
};

struct lane {
    struct gcb_lane *queue;
    struct fence *fences;
    struct span *spans;       /* Since the last fence. */
    struct gcb_signal signal; /* For all that it has been given. */
    bool moved;               /* A fence has come since the last check. */
    struct lane *prev, *next;
};

static struct lane lanes[GCD_LANES];
static struct lane *busy; /* Those with fences. */

void gcd_fences_note_work(uint16_t lane, struct gcb_signal signal)
{
    lanes[lane].signal = signal;
}

void gcd_fences_note_span(uint16_t lane, struct gcb_stamp *start, struct gcb_stamp *end)
{
    struct span *span = gcd_alloc(sizeof *span);
    *span = (struct span){start, end, lanes[lane].spans};
    lanes[lane].spans = span;
}

int gcd_fences_add(struct gcb_lane *queue, const struct gcd_order *order, struct gcp_error *error)
{
    struct lane *lane = &lanes[order->lane];
    bool polls = gcd_worker_polls();
    struct fence made = {.slot = (struct gcp_slot *)order->slot,
                         .value = order->fence.value,
                         .is_polled = polls && order->fence.is_polled,
                         .spans = lane->spans};
    if (order->timed && gcd_backend->stamp(queue, &made.stamp, error))
        return error->code;
    /* A signal does not cover the stamp, and would be seen late by a thread that naps. */
    if (!made.stamp && polls)
        made.signal = lane->signal;
    if (!made.signal.count &&
        gcd_backend->fence(queue, (uint64_t *)&made.slot->fence, made.value, error))
        return error->code;
    struct fence *fence = gcd_alloc(sizeof *fence);
    *fence = made;
    lane->queue = queue;
    lane->spans = NULL;
    if (!lane->fences)
        DL_APPEND(busy, lane);
    DL_APPEND(lane->fences, fence);
    return 0;
}

bool gcd_fences_are_open(void)
{
    return busy != NULL;
}

static uint32_t count_of(uint64_t value)
{
    return (uint32_t)(value >> 32);
}

/* Writes the fence if that is this thread's job, and its time has come. */
static bool is_written(const struct fence *fence)
{
    const struct gcb_signal *signal = &fence->signal;
    if (!signal->count)
        return gcp_reached(gcp_slot_count(fence->slot), count_of(fence->value));
    if (!gcp_reached(atomic_load_explicit(signal->count, memory_order_acquire), signal->value))
        return false;
    /* The device may write a later one at any moment. */
    uint64_t seen = fence->slot->fence;
    while (!gcp_reached(count_of(seen), count_of(fence->value)) &&
           !atomic_compare_exchange_weak(&fence->slot->fence, &seen, fence->value))
        continue;
    return true;
}

int gcd_fences_make_way(uint16_t lane, struct gcp_error *error)
{
    struct fence *first = lanes[lane].fences, *last = first ? first->prev : NULL;
    if (!last || !last->signal.count || (last == first && is_written(last)))
        return 0;
    last->signal.count = NULL;
    return gcd_backend->fence(lanes[lane].queue, (uint64_t *)&last->slot->fence, last->value,
                              error);
}

static void report_fence(struct lane *lane, struct fence *fence)
{
    struct gcd_report report = {.type = GCD_REPORT_FENCE,
                                .has_status = fence->slot->status != 0,
                                .lane = (uint16_t)(lane - lanes),
                                .number = count_of(fence->value)};
    struct span *span, *next;
    LL_FOREACH_SAFE(fence->spans, span, next) {
        uint64_t start_ns = gcd_backend->stamp_read(span->start);
        uint64_t end_ns = gcd_backend->stamp_read(span->end);
        report.busy_ns += end_ns > start_ns ? end_ns - start_ns : 0;
        free(span);
    }
    if (fence->stamp)
        report.time_ns = gcd_backend->stamp_read(fence->stamp);
    gcd_report_add(report, NULL);
}

bool gcd_fences_collect(void)
{
    bool any = false;
    struct lane *lane, *next_lane;
    DL_FOREACH_SAFE(busy, lane, next_lane) {
        struct fence *fence, *next;
        DL_FOREACH_SAFE(lane->fences, fence, next) {
            if (!is_written(fence))
                break;
            DL_DELETE(lane->fences, fence);
            report_fence(lane, fence);
            free(fence);
            any = lane->moved = true;
        }
        if (lane->fences)
            continue;
        DL_DELETE(busy, lane);
        lane->signal.count = NULL;
    }
    if (any)
        gcd_reports_send();
    return any;
}

bool gcd_fences_poll(uint64_t now_ns)
{
    struct fence *only =
        busy && busy->prev == busy && busy->fences->prev == busy->fences ? busy->fences : NULL;
    if (!only || !only->is_polled)
        return gcd_fences_collect();
    if (!only->seen_ns && !is_written(only))
        return false;
    only->seen_ns = only->seen_ns ? only->seen_ns : now_ns;
    return now_ns - only->seen_ns < CLIENTS_START_NS || gcd_fences_collect();
}

int gcd_fences_check(struct gcp_error *error)
{
    /* A fault stops the whole context, so one lane that stands still is enough to ask. */
    struct lane *lane, *still = NULL;
    DL_FOREACH(busy, lane) {
        if (!lane->moved)
            still = lane;
        lane->moved = false;
    }
    return still ? gcd_backend->check(still->queue, error) : 0;
}

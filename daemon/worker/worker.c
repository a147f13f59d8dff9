/* The worker's start, and its submit thread's loop: take orders, watch fences, poll, sleep. */
#include "daemon/worker/worker.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/common/util.h"
#include "daemon/sandbox/sandbox.h"
#include "daemon/worker/fences.h"
#include "protocol/ring.h"

#define CHECK_EVERY_NS 2000000
#define FENCES_BETWEEN_LOOKS 4 /* With a backlog of orders, results must not wait for its end. */
#define SHORTEST_NAP_NS 10000
#define LONGEST_NAP_NS 1000000

const struct gcb_backend *gcd_backend;
atomic_bool gcd_submit_told, gcd_service_told;

static struct gcp_ring orders, reports;
static struct gcp_bytes inbox, outbox;

void gcd_report_add(struct gcd_report report, const struct gcp_error *error)
{
    memcpy(gcd_bytes_extend(&outbox, sizeof report), &report, sizeof report);
    if (error)
        memcpy(gcd_bytes_extend(&outbox, sizeof *error), error, sizeof *error);
}

void gcd_reports_send(void)
{
    atomic_store_explicit(&gcd_submit_told, true, memory_order_release);
    for (size_t done = 0;; gcp_ring_wait_for_room(&reports, 100)) {
        done += gcp_ring_write(&reports, outbox.data + done, outbox.size - done);
        if (gcp_ring_claim_doorbell(&reports))
            gcd_bell_ring(GCD_FD_REPORT_BELL);
        if (done == outbox.size)
            break;
    }
    outbox.size = 0;
}

void gcd_worker_lose(const struct gcp_error *error)
{
    gcd_fences_collect();
    gcd_report_add((struct gcd_report){.type = GCD_REPORT_LOST}, error);
    gcd_reports_send();
    fflush(stdout);
    _exit(1);
}

static void wake(void)
{
    if (gcp_ring_claim_doorbell(&orders))
        gcd_bell_ring(GCD_FD_ORDER_BELL);
}

/* With a crowd of clients, what an order names has left the caches since it was last used. */
static void prefetch_for(const struct gcd_order *order)
{
    __builtin_prefetch((const void *)order->slot);
    __builtin_prefetch((const void *)order->graph);
}

static bool take_orders(void)
{
    gcp_ring_look_ahead(&orders);
    uint32_t unread = gcp_ring_unread(&orders);
    if (!unread)
        return false;
    gcp_ring_read(&orders, gcd_bytes_extend(&inbox, unread), unread);
    (void)atomic_load_explicit(&gcd_service_told, memory_order_acquire);
    size_t at = 0, fences = 0;
    while (inbox.size - at >= sizeof(struct gcd_order)) {
        const struct gcd_order *order = (const void *)(inbox.data + at);
        if (order->size > inbox.size - at)
            break;
        at += order->size;
        if (inbox.size - at >= sizeof *order)
            prefetch_for((const void *)(inbox.data + at));
        gcd_submit_order(order);
        if (order->type == GCD_ORDER_FENCE && ++fences % FENCES_BETWEEN_LOOKS == 0)
            gcd_fences_collect();
    }
    gcp_bytes_consume(&inbox, at);
    return true;
}

/* Sleeps until an order comes, or until it is time to look at the fences again. */
static void doze(uint64_t quiet_ns, bool device_wakes)
{
    struct timespec nap = {0}, *limit = NULL;
    if (!gcd_fences_are_open()) {
        gcd_backend->idle();
    } else if (!device_wakes) {
        /* Nothing signals a fence. Napping for a part of the wait so far bounds the lateness. */
        nap.tv_nsec = (long)GCP_MIN(GCP_MAX(quiet_ns / 32, SHORTEST_NAP_NS), LONGEST_NAP_NS);
        limit = &nap;
    }
    if (gcp_ring_sleep(&orders) && !gcd_fences_collect() &&
        ppoll(&(struct pollfd){GCD_FD_ORDER_BELL, POLLIN, 0}, 1, limit, NULL) > 0)
        gcd_bell_clear(GCD_FD_ORDER_BELL);
    gcp_ring_wake(&orders);
}

/* The front knows how many others are polling. */
static uint64_t poll_ns(void)
{
    uint64_t busy_us = atomic_load_explicit(&reports.header->spin_us, memory_order_relaxed);
    return busy_us * (gcd_fences_are_open() ? 1000 : 1000 / GCD_BUSY_POLL_FACTOR);
}

bool gcd_worker_polls(void)
{
    return poll_ns() > 0;
}

static _Noreturn void run(bool device_wakes)
{
    struct gcp_error error;
    uint64_t active_ns = 0, checked_ns = 0;
    for (;;) {
        bool active = take_orders();
        uint64_t now_ns = gcp_now_ns();
        active |= active ? gcd_fences_collect() : gcd_fences_poll(now_ns);
        if (!gcd_fences_are_open()) {
            checked_ns = now_ns;
        } else if (now_ns - checked_ns >= CHECK_EVERY_NS) {
            if (gcd_fences_check(&error))
                gcd_worker_lose(&error);
            checked_ns = now_ns;
        }
        if (active)
            active_ns = now_ns;
        else if (now_ns - active_ns < poll_ns())
            gcp_relax();
        else
            doze(now_ns - active_ns, device_wakes);
    }
}

static int open_device(const struct gcd_call *call, struct gcd_answer *answer)
{
    struct gcp_error *error = &answer->error;
    if (!gcp_ring_open(&orders, GCD_FD_ORDERS) || !gcp_ring_open(&reports, GCD_FD_REPORTS))
        return gcp_fail_errno(error, "cannot map the worker's rings");
    gcd_backend = gcb_backend_find(call->backend);
    /* A GPU's worker runs no client's code on the host, and its driver needs files and ioctls. */
    if (gcd_backend == &gcb_cpu_backend && gcd_sandbox_enter(GCD_SANDBOX_WORKER, error))
        return error->code;
    struct gcb_open_options options = {call->ordinal, call->address, wake, call->cores,
                                       call->first_core};
    int status = gcd_backend->open(&options, &answer->device, error);
    pthread_t service;
    if (!status && pthread_create(&service, NULL, gcd_service_run, NULL))
        return gcp_fail(error, GCP_ERR_SYSTEM, "cannot start the worker's service thread");
    return status;
}

int gcd_worker_main(void)
{
    static struct gcd_call call;
    static struct gcd_answer answer;
    int fd;
    gcd_link_start("gc-worker", SIGKILL, GCD_FD_END);
    setvbuf(stdout, NULL, _IOLBF, 0);
    prctl(PR_SET_TIMERSLACK, 1000);
    gcd_link_receive(&call, &fd);
    answer.error.code = open_device(&call, &answer);
    gcd_link_answer(&answer, -1);
    if (answer.error.code)
        _exit(1);
    run(answer.device.flags & GCB_DEVICE_WAKES);
}

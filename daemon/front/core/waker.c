/*
 * Waking a process costs the front as much as all the rest of a short step. So while wakes come
 * thick and fast, and if there is a core for it, a thread polls a ring for them.
 */
#include "daemon/front/core/waker.h"

#include <pthread.h>
#include <semaphore.h>

#include "daemon/front/core/object.h"
#include "daemon/front/core/options.h"
#include "protocol/ring.h"

#define CORES_FOR_A_THREAD 8
#define RING_BYTES 8192
#define MAX_PENDING 32
#define PERIOD_SHIFT 18      /* Wakes are counted in periods of 2^18 ns. */
#define BUSY_PERIOD_WAKES 24 /* They take about a sixth of it. */

typedef const volatile void *word_address;

static word_address pending[MAX_PENDING];
static size_t pending_count;
static struct gcp_ring writer, reader;
static sem_t bell;

static void wake_all(const word_address *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        gcp_futex_wake(words[i]);
}

static void *run_thread(void *unused)
{
    word_address words[RING_BYTES / sizeof(word_address)];
    for (uint64_t active_ns = gcp_now_ns();;) {
        uint32_t unread = gcp_ring_unread(&reader);
        if (unread) {
            gcp_ring_read(&reader, (void *)words, unread);
            wake_all(words, unread / sizeof *words);
            active_ns = gcp_now_ns();
        } else if (!((gcp_now_ns() - active_ns) >> PERIOD_SHIFT)) {
            gcp_relax();
        } else if (gcp_ring_sleep(&reader)) {
            sem_wait(&bell);
        }
    }
    return unused;
}

/* It is tried once. */
static bool has_thread(void)
{
    static bool tried, started;
    if (tried)
        return started;
    tried = true;
    pthread_t thread;
    int fd = gcp_ring_create(&writer, RING_BYTES);
    reader = writer;
    started = fd >= 0 && !sem_init(&bell, 0, 0) && !pthread_create(&thread, NULL, run_thread, NULL);
    if (started)
        pthread_detach(thread);
    gcp_close(&fd);
    return started;
}

static bool is_busy(size_t more_wakes)
{
    static uint64_t period, wakes, wakes_before;
    uint64_t now = gcp_now_ns() >> PERIOD_SHIFT;
    if (now != period) {
        wakes_before = now == period + 1 ? wakes : 0;
        wakes = 0;
        period = now;
    }
    wakes += more_wakes;
    return GCP_MAX(wakes, wakes_before) >= BUSY_PERIOD_WAKES;
}

static void flush(void *unused)
{
    (void)unused;
    size_t size = pending_count * sizeof *pending;
    if (gcd_options.poll_us && gcd_options.cores >= CORES_FOR_A_THREAD && is_busy(pending_count) &&
        has_thread() && gcp_ring_has_room(&writer, size)) {
        gcp_ring_write(&writer, (const void *)pending, size);
        if (gcp_ring_claim_doorbell(&writer))
            sem_post(&bell);
    } else {
        wake_all(pending, pending_count);
    }
    pending_count = 0;
}

void gcd_wake(const volatile void *word)
{
    static struct gcd_task task = {.run = flush};
    if (pending_count == MAX_PENDING)
        flush(NULL);
    pending[pending_count++] = word;
    gcd_task_post(&task);
}

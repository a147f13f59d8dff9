/* Waits of a bounded length for a ticket in the fence page. */
#include <sys/prctl.h>

#include "client/stream.h"

#define LOOKS_PER_CLOCK 32

/* Sleeping on the page is cheaper than on the socket, but would not show the daemon's death. */
#define DOZE_NS 50000000

/* Beside a longer wait, the time that it takes to be woken does not matter. */
#define LONGEST_NAP_NS 500000

bool gci_page_spin(const struct gcp_slot *slot, uint32_t ticket, uint64_t end_ns)
{
    for (unsigned looks = 0; !gcp_reached(gcp_slot_ticket(slot), ticket); looks++) {
        if (looks % LOOKS_PER_CLOCK == 0 && gcp_now_ns() >= end_ns)
            return false;
        gcp_relax();
    }
    return true;
}

/* Returns false if the ticket has been reached by then. */
static bool nap(const struct gcp_slot *slot, uint32_t ticket, int64_t nap_ns)
{
    /* By default a thread's timers may be 50 us late. */
    int slack_ns = prctl(PR_GET_TIMERSLACK);
    if (slack_ns > 0)
        prctl(PR_SET_TIMERSLACK, 1UL);
    uint32_t seen = gcp_slot_ticket(slot);
    if (!gcp_reached(seen, ticket))
        gcp_futex_wait(&slot->fence, seen, (uint64_t)nap_ns);
    if (slack_ns > 0)
        prctl(PR_SET_TIMERSLACK, (unsigned long)slack_ns);
    return !gcp_reached(gcp_slot_ticket(slot), ticket);
}

static bool sleep_until_woken(const struct gcp_slot *slot, uint32_t ticket, uint64_t end_ns)
{
    for (uint32_t seen; !gcp_reached(seen = gcp_slot_ticket(slot), ticket);) {
        uint64_t now_ns = gcp_now_ns();
        if (now_ns >= end_ns)
            return false;
        gcp_futex_wait(&slot->fence, seen, end_ns - now_ns);
    }
    return true;
}

/* Being woken takes some 15 us, in which the client has nothing on the device. So where its waits
 * are short and alike, it wakes itself just before the end, and polls the rest. */
bool gci_page_doze(gc_stream *stream, uint32_t ticket)
{
    const struct gcp_slot *slot = gci_slot(stream);
    const struct gcp_ring_header *header = stream->object.client->ring.header;
    int64_t spin_ns =
        1000 * (int64_t)atomic_load_explicit(&header->late_spin_us, memory_order_relaxed);
    int64_t nap_ns = atomic_load_explicit(&stream->nap_ns, memory_order_relaxed);
    bool naps = spin_ns && nap_ns >= spin_ns && nap_ns <= LONGEST_NAP_NS;

    uint64_t start_ns = gcp_now_ns();
    bool is_early = naps && nap(slot, ticket, nap_ns);
    uint64_t woke_ns = gcp_now_ns();
    bool reached = (is_early && gci_page_spin(slot, ticket, woke_ns + (uint64_t)spin_ns)) ||
                   sleep_until_woken(slot, ticket, start_ns + DOZE_NS);
    uint64_t end_ns = gcp_now_ns();

    /* The next nap is to leave a third of the polling that is allowed. */
    int64_t took_ns = (int64_t)(end_ns - start_ns), left_ns = (int64_t)(end_ns - woke_ns);
    if (is_early)
        nap_ns += (left_ns - spin_ns / 3) / 4;
    else
        nap_ns = naps ? GCP_MIN(nap_ns, took_ns) - spin_ns / 8 : took_ns - 2 * spin_ns;
    atomic_store_explicit(&stream->nap_ns, nap_ns, memory_order_relaxed);
    return reached;
}

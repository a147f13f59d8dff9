/* Waiting for a stream: on the fence page for a short time, and then on the socket. */
#include "client/stream.h"

/* The daemon never holds this many marks of a stream. */
#define MAX_OPEN_TICKETS ((uint64_t)1 << 24)

static uint64_t latest_ticket(const gc_stream *stream)
{
    return atomic_load_explicit(&stream->ticket, memory_order_relaxed);
}

static gc_status send_mark(gc_stream *stream, bool wakes, uint64_t *out_ticket)
{
    uint64_t ticket = latest_ticket(stream) + 1;
    gc_status status =
        gci_send(stream->object.client,
                 GCP_MESSAGE(mark, stream->object.handle, (uint32_t)ticket, wakes), NULL);
    if (!status) {
        atomic_store_explicit(&stream->ticket, ticket, memory_order_relaxed);
        *out_ticket = ticket;
    }
    return status;
}

gc_status gci_mark(gc_stream *stream, uint64_t *out_ticket)
{
    return send_mark(stream, false, out_ticket);
}

bool gci_has_reached(const gc_stream *stream, uint64_t ticket)
{
    const struct gcp_slot *slot = gci_slot(stream);
    return !ticket || latest_ticket(stream) - ticket > MAX_OPEN_TICKETS ||
           (slot && gcp_reached(gcp_slot_ticket(slot), (uint32_t)ticket));
}

static bool reaches_soon(const gc_stream *stream, uint64_t ticket, uint64_t deadline_ns)
{
    if (gci_has_reached(stream, ticket))
        return true;
    const struct gcp_slot *slot = gci_slot(stream);
    uint64_t end_ns = gcp_now_ns() + gci_spin_ns(stream->object.client);
    return slot && gci_page_spin(slot, (uint32_t)ticket, GCP_MIN(end_ns, deadline_ns));
}

static gc_status fail_late(void)
{
    return gci_fail(GC_ERR_NOT_READY, "the work had not finished when the time ran out");
}

/* With a timeout of 0, even a finished stream's reply would never be in time. */
static void catch_up(gc_client *client, uint64_t deadline_ns)
{
    struct gci_call *ping = gci_call_new(0);
    if (!ping || gci_lock_by(client, deadline_ns) ||
        gci_unlock(client, gci_call_start(client, ping, GCP_MESSAGE(ping)))) {
        gci_call_free(ping);
        return;
    }
    gci_call_wait(client, ping, gci_with_grace(deadline_ns));
    gci_call_abandon(client, ping);
}

static bool is_done_by(gc_client *client, struct gci_call *call, uint64_t deadline_ns)
{
    if (gci_call_wait(client, call, deadline_ns))
        return true;
    catch_up(client, deadline_ns);
    return gci_call_wait(client, call, 0);
}

gc_status gci_call_conclude(gc_client *client, struct gci_call *call, uint64_t deadline_ns)
{
    if (!is_done_by(client, call, deadline_ns)) {
        gci_call_abandon(client, call);
        return fail_late();
    }
    gc_status status = gci_call_result(call);
    if (status)
        gci_call_free(call);
    return status;
}

/* ---- Waits that take no error ---- */

gc_status gci_await(gc_stream *stream, uint64_t ticket)
{
    gc_client *client = stream->object.client;
    if (reaches_soon(stream, ticket, GCI_NO_DEADLINE))
        return GC_OK;
    return gci_ask(client, GCP_MESSAGE(await, stream->object.handle, (uint32_t)ticket), NULL);
}

static void unshare_await(gc_client *client, struct gci_call *await)
{
    if (await && --await->sharers == 0)
        gci_call_abandon(client, await);
}

void gci_probe_fini(gc_stream *stream)
{
    if (stream->object.client->closing)
        gci_call_free(stream->probe.await);
    else
        unshare_await(stream->object.client, stream->probe.await);
    stream->probe.await = NULL;
}

/* Not zero if a read follows other streams, and different whenever they have been given work. */
static uint64_t ordered_cost(const gc_stream *stream)
{
    uint64_t sum = !(stream->info.flags & GC_STREAM_NON_BLOCKING);
    const gc_stream *other;
    DL_FOREACH(stream->object.client->streams, other)
        sum += gci_are_ordered(stream, other) ? other->cost_sent : 0;
    return sum;
}

static gc_status place_probe(gc_stream *stream, bool for_read)
{
    gc_client *client = stream->object.client;
    struct gci_probe *probe = &stream->probe;
    gc_status status = gci_flush(stream);
    if (!status && for_read)
        status = gci_flush_others(client, stream, NULL);
    uint64_t ordered = for_read ? ordered_cost(stream) : probe->ordered_cost;
    /* A mark follows no other stream, but an empty submit does. */
    if (!status && ordered != probe->ordered_cost)
        status = gci_send(client, GCP_MESSAGE(submit, .stream = stream->object.handle), NULL);
    /* Only a new mark shows that the daemon is still there. */
    if (!status &&
        (ordered != probe->ordered_cost || stream->cost_sent != probe->own_cost || !probe->is_open))
        status = gci_mark(stream, &probe->ticket);
    if (!status) {
        probe->own_cost = stream->cost_sent;
        probe->ordered_cost = ordered;
        probe->is_open = true;
    }
    return status;
}

static gc_status share_await(gc_stream *stream, uint64_t ticket, struct gci_call **out_await)
{
    struct gci_call *await = stream->probe.await;
    if (!await || await->covers != ticket) {
        await = gci_call_new(0);
        if (!await)
            return gci_fail_memory();
        gc_status status =
            gci_call_start(stream->object.client, await,
                           GCP_MESSAGE(await, stream->object.handle, (uint32_t)ticket));
        if (status) {
            gci_call_free(await);
            return status;
        }
        gci_probe_fini(stream);
        await->covers = ticket;
        await->sharers = 1;
        stream->probe.await = await;
    }
    await->sharers++;
    *out_await = await;
    return GC_OK;
}

static gc_status await_probe(gc_stream *stream, uint64_t ticket, uint64_t deadline_ns)
{
    gc_client *client = stream->object.client;
    struct gci_call *await = NULL;
    gc_status status = gci_lock_by(client, deadline_ns);
    if (!status)
        status = gci_unlock(client, share_await(stream, ticket, &await));
    if (!status)
        status = is_done_by(client, await, deadline_ns) ? gci_call_result(await) : fail_late();
    unshare_await(client, await);
    return status;
}

static gc_status settle(gc_stream *stream, bool for_read, uint64_t deadline_ns, uint64_t *out_sent)
{
    gc_client *client = stream->object.client;
    gc_status status = gci_lock_by(client, deadline_ns);
    if (status)
        return status;
    status = place_probe(stream, for_read);
    uint64_t ticket = stream->probe.ticket;
    *out_sent = stream->cost_sent;
    if (!gci_unlock(client, status) && !reaches_soon(stream, ticket, deadline_ns))
        status = await_probe(stream, ticket, deadline_ns);
    if (!status)
        stream->probe.is_open = false;
    return status;
}

gc_status gci_settle(gc_stream *stream, bool for_read, uint64_t deadline_ns)
{
    return settle(stream, for_read, deadline_ns, &(uint64_t){0});
}

/* ---- Waits that do ---- */

static gc_status start_report(gc_stream *stream, struct gci_call *call, struct gcp_message *request)
{
    call->stream_id = stream->info.id;
    call->covers = stream->cost_sent;
    gc_status status = gci_call_start(stream->object.client, call, request);
    if (!status)
        stream->cost_checked = stream->cost_sent;
    return status;
}

gc_status gci_report_start(gc_stream *stream, struct gci_call *call, struct gcp_message *request,
                           uint64_t deadline_ns)
{
    gc_client *client = stream->object.client;
    gc_status status = gci_lock_by(client, deadline_ns);
    if (!status) {
        status = gci_flush(stream);
        if (!status && request->opcode == GCP_OP_read)
            status = gci_flush_others(client, stream, NULL);
        status = gci_unlock(client, status ? status : start_report(stream, call, request));
    }
    if (status)
        gci_call_free(call);
    return status;
}

/* Left to itself, the daemon would raise the error at the next mark of any stream. That may be in
 * the middle of a staged write, whose other pieces would be skipped. */
void gci_hand_on_error(gc_stream *stream)
{
    gc_client *client = stream->object.client;
    if (stream->cost_checked == stream->cost_sent || client->broken)
        return;
    struct gci_call *call = gci_call_new(0);
    if (call && !start_report(stream, call, GCP_MESSAGE(sync, stream->object.handle, false)))
        gci_call_abandon(client, call);
    else
        gci_call_free(call);
}

static gc_status ask_to_sync(gc_stream *stream, uint64_t deadline_ns, uint64_t *out_elapsed_ns)
{
    struct gci_call *call = gci_call_new(0);
    if (!call)
        return gci_fail_memory();
    call->takes_elapsed = out_elapsed_ns != NULL;
    gc_status status = gci_report_start(
        stream, call, GCP_MESSAGE(sync, stream->object.handle, call->takes_elapsed), deadline_ns);
    if (!status)
        status = gci_call_conclude(stream->object.client, call, deadline_ns);
    if (status)
        return status;
    stream->cost_done = call->covers;
    if (out_elapsed_ns)
        *out_elapsed_ns = call->reply.synced.elapsed_ns;
    gci_call_free(call);
    return GC_OK;
}

/* The work that had been sent has finished. */
static gc_status finish_sync(gc_stream *stream, uint64_t sent, uint64_t deadline_ns)
{
    const struct gcp_slot *slot = gci_slot(stream);
    if (!slot || slot->status || stream->object.client->replies.unsettled)
        return ask_to_sync(stream, deadline_ns, NULL);
    atomic_store_explicit(&stream->cost_done, sent, memory_order_relaxed);
    atomic_store_explicit(&stream->cost_checked, sent, memory_order_relaxed);
    return GC_OK;
}

gc_status gc_sync(gc_stream *stream)
{
    GCI_REQUIRE(stream);
    gc_client *client = stream->object.client;
    gc_status status = gci_lock(client);
    if (status)
        return status;
    const struct gcp_slot *slot = gci_slot(stream);
    uint64_t spin_ns = gci_spin_ns(client), ticket = 0;
    bool by_page = slot && !client->replies.unsettled && (spin_ns || client->marks_wake);
    status = gci_flush(stream);
    uint64_t sent = stream->cost_sent;
    if (!status && by_page)
        status = send_mark(stream, !spin_ns, &ticket);
    /* The device will be idle until the request after this wait reaches it. */
    client->ring.is_urgent = spin_ns > 0;
    if (gci_unlock(client, status))
        return status;
    if (by_page && (spin_ns ? gci_page_spin(slot, (uint32_t)ticket, gcp_now_ns() + spin_ns)
                            : gci_page_doze(stream, (uint32_t)ticket)))
        return finish_sync(stream, sent, GCI_NO_DEADLINE);
    return ask_to_sync(stream, GCI_NO_DEADLINE, NULL);
}

gc_status gc_sync_timeout(gc_stream *stream, int32_t timeout_ms)
{
    GCI_REQUIRE(stream);
    if (timeout_ms < 0)
        return gc_sync(stream);
    uint64_t deadline_ns = gci_deadline(timeout_ms), sent = 0;
    gc_status status = settle(stream, false, deadline_ns, &sent);
    return status ? status : finish_sync(stream, sent, deadline_ns);
}

gc_status gc_sync_elapsed(gc_stream *stream, uint64_t *out_ns)
{
    GCI_REQUIRE(stream);
    GCI_REQUIRE(out_ns);
    return ask_to_sync(stream, GCI_NO_DEADLINE, out_ns);
}

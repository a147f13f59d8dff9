/* A connection's life, and the frames that it brings. */
#include "daemon/front/serve/client.h"

#include <errno.h>
#include <sys/socket.h>

#include "daemon/front/code/compilers.h"
#include "daemon/front/queue/trace.h"
#include "daemon/front/serve/request.h"
#include "daemon/front/users/identity.h"

#define RING_BYTES (1U << 18)
#define RECEIVE_BYTES (64 * GCD_KIB)
#define MAX_UNREAD_BYTES (8 * GCD_MIB)

/* A few bytes replay a whole scope, so the size of a client's input does not bound its turn. */
#define REPLAYED_IN_A_TURN 32768

struct gcd_client *gcd_clients;

static const struct gcd_class class = {"client", NULL};

void gcd_client_stray(struct gcd_client *client, struct gcd_failure *failure)
{
    if (client && !client->stray)
        client->stray = gcd_ref(failure);
}

void gcd_client_close(struct gcd_client *client, bool peer_gone)
{
    if (client->socket < 0)
        return;
    gcd_requests_cancel(client);
    gcd_compilers_review();
    gcd_trace_end(client);
    gcd_task_cancel(&client->resume);
    struct gcd_failure *left = gcd_failure_new(GCP_ERR_DISCONNECTED, "the client has left", "");
    for (uint32_t i = 0; i < gcd_device_count; i++) {
        struct gcd_tenant *tenant = client->tenants[i];
        if (!tenant)
            continue;
        tenant->page_watched = tenant->page_sent && !peer_gone;
        gcd_tenant_end(tenant, left);
        GCD_CLEAR(client->tenants[i]);
    }
    gcd_unref(left);
    gcd_handles_release_all(client);
    GCD_CLEAR(client->crowded);
    GCD_CLEAR(client->stray);
    GCD_CLEAR(client->stages);

    gcd_client_drop_output(client);
    gcd_source_stop(&client->ring);
    gcp_ring_close(&client->ring.ring);
    gcp_bytes_fini(&client->input);
    GCD_HANDLE_CLOSE(client->watch);
    gcp_close(&client->socket);
    gcd_identity_release(client);
    DL_DELETE(gcd_clients, client);
    gcd_unref(client);
}

void gcd_client_expel(struct gcd_client *client, uint32_t serial, const struct gcp_error *error)
{
    gcd_client_fail(client, serial, error->code, error->text);
    gcd_client_flush(client);
    /* Closing a socket with unread input resets it, which a client may see before the error. */
    char unread[4096];
    shutdown(client->socket, SHUT_RD);
    while (recv(client->socket, unread, sizeof unread, MSG_DONTWAIT) > 0)
        continue;
    gcd_client_close(client, false);
}

/* ---- Input ---- */

/* Stops reading while the client is too far ahead, in work or in unread replies, and for a moment
 * after it has had a long turn. */
static bool hold(struct gcd_client *client)
{
    if (client->cut_off)
        return true;
    if (client->replayed > REPLAYED_IN_A_TURN) {
        client->replayed = 0;
        gcd_loop_defer(&client->resume);
        return true;
    }
    if (client->crowded && !gcd_stream_is_crowded(client->crowded))
        GCD_CLEAR(client->crowded);
    if (!client->crowded && client->output_bytes <= MAX_UNREAD_BYTES)
        return false;
    gcd_task_park(&client->resume, client->crowded ? (void *)client->crowded : client);
    return true;
}

/* Serves the whole frames that have come. Returns false if it has closed the connection. */
static bool take_frames(struct gcd_client *client)
{
    struct gcp_bytes *input = &client->input;
    struct gcp_error error;
    bool held;
    size_t at = 0;
    while (!(held = hold(client)) && input->size - at >= GCP_FRAME_PREFIX) {
        uint32_t length = gcp_frame_length(input->data + at), serial = 0;
        int status = 0;
        if (length > GCP_MAX_FRAME)
            status = gcp_fail(&error, GCP_ERR_PROTOCOL,
                              "a frame of %u bytes is oversized: the limit is %u", length,
                              GCP_MAX_FRAME);
        else if (input->size - at - GCP_FRAME_PREFIX < length)
            break;
        else if (length)
            status = gcd_request_take(client, input->data + at + GCP_FRAME_PREFIX, length, &serial,
                                      &error);
        if (status) {
            gcd_client_expel(client, serial, &error);
            return false;
        }
        at += GCP_FRAME_PREFIX + length;
    }
    gcp_bytes_consume(input, at);
    if (held != client->held) {
        client->held = held;
        gcd_client_watch(client);
        if (held)
            gcd_source_stop(&client->ring);
        else if (client->ring.ring.header)
            gcd_source_heat(&client->ring);
    }
    return true;
}

static void resume(void *client)
{
    take_frames(client);
}

static void drain_ring(void *owner)
{
    struct gcd_client *client = owner;
    struct gcp_ring *ring = &client->ring.ring;
    uint32_t unread = gcp_ring_unread(ring);
    if (unread > ring->size) {
        gcd_client_expel(client, 0,
                         &(struct gcp_error){GCP_ERR_PROTOCOL, "the ring's counter is corrupt"});
    } else if (unread) {
        gcp_ring_read(ring, gcd_bytes_extend(&client->input, unread), unread);
        take_frames(client);
    }
}

static void hang_up(struct gcd_client *client)
{
    struct gcp_error error;
    if (client->input.size && !client->held && !client->ring.ring.header) {
        gcp_error_set(&error, GCP_ERR_PROTOCOL, "the connection ended in a torn frame of %zu bytes",
                      client->input.size);
        gcd_client_expel(client, 0, &error);
    } else {
        gcd_client_flush(client);
        gcd_client_close(client, true);
    }
}

static void receive(struct gcd_client *client)
{
    struct gcp_bytes *input = &client->input;
    bool doorbell = client->ring.ring.header != NULL;
    if (!gcp_bytes_reserve(input, doorbell ? 1 : RECEIVE_BYTES))
        gcd_out_of_memory();
    ssize_t size = recv(client->socket, input->data + input->size, input->capacity - input->size,
                        MSG_DONTWAIT);
    if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) {
        hang_up(client);
    } else if (size > 0 && doorbell) {
        gcd_source_heat(&client->ring);
        drain_ring(client);
    } else if (size > 0) {
        input->size += (size_t)size;
        take_frames(client);
    }
}

static void on_socket(uv_poll_t *watch, int status, int events)
{
    struct gcd_client *client = watch->data;
    if (events & UV_WRITABLE)
        gcd_task_post(&client->flush);
    if (status < 0 || (client->held && (events & UV_DISCONNECT)))
        gcd_client_close(client, true);
    else if (!client->held && (events & (UV_READABLE | UV_DISCONNECT)))
        receive(client);
    gcd_loop_glance();
}

void gcd_client_watch(struct gcd_client *client)
{
    int events =
        UV_DISCONNECT | (client->held ? 0 : UV_READABLE) | (client->output ? UV_WRITABLE : 0);
    if (events != client->watched_events)
        uv_poll_start(client->watch, events, on_socket);
    client->watched_events = events;
}

/* ---- Arrival ---- */

int gcd_client_open_ring(struct gcd_client *client)
{
    int fd = gcp_ring_create(&client->ring.ring, RING_BYTES);
    if (fd >= 0)
        gcd_source_heat(&client->ring);
    return fd;
}

void gcd_client_accept(int socket)
{
    static uint64_t last_id;
    struct gcd_client *client = gcd_new(&class, sizeof *client);
    client->id = ++last_id;
    client->connected_ns = gcp_clock_ns(CLOCK_REALTIME);
    client->socket = socket;
    client->pidfd = -1;
    client->ring = (struct gcd_source){.drain = drain_ring, .owner = client, .is_client = true};
    client->resume = (struct gcd_task){.run = resume, .owner = client};
    client->flush = (struct gcd_task){.run = gcd_client_flush, .owner = client};
    client->watch = gcd_watch_create(socket, client);
    DL_APPEND(gcd_clients, client);

    struct gcp_error error;
    if (!client->watch)
        gcd_client_close(client, false);
    else if (gcd_identity_admit(client, &error) || gcd_user_admit_descriptors(client->user, &error))
        gcd_client_expel(client, 0, &error);
    else
        gcd_client_watch(client);
}

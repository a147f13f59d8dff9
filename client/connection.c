/* Connecting and disconnecting. */
#include "client/connection.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define HELLO_LIMIT_MS 30000

unsigned gci_generation;

static pthread_mutex_t clients_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t visit_ended = PTHREAD_COND_INITIALIZER;
static gc_client *clients;

static void in_forked_child(void)
{
    gci_generation++;
    clients = NULL;
    pthread_mutex_init(&clients_lock, NULL);
    pthread_cond_init(&visit_ended, NULL);
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, in_forked_child);
}

void gci_for_each_client(void (*visit)(gc_client *client))
{
    gc_client *client;
    pthread_mutex_lock(&clients_lock);
    DL_FOREACH(clients, client) {
        /* A visit may wait for its daemon, and other connections must come and go meanwhile. */
        client->visitors++;
        pthread_mutex_unlock(&clients_lock);
        visit(client);
        pthread_mutex_lock(&clients_lock);
        client->visitors--;
        pthread_cond_broadcast(&visit_ended);
    }
    pthread_mutex_unlock(&clients_lock);
}

gc_status gci_fail_unusable(gc_client *client)
{
    if (gci_is_forked(client))
        return gci_fail(GC_ERR_FORKED, "this connection belongs to the parent process; a forked "
                                       "child must make its own with gc_connect()");
    struct gci_replies *replies = &client->replies;
    pthread_mutex_lock(&replies->lock);
    gcp_error_set(gci_error(), GC_ERR_DISCONNECTED, "%s",
                  replies->end.code ? replies->end.text : "the daemon has closed the connection");
    pthread_mutex_unlock(&replies->lock);
    return GC_ERR_DISCONNECTED;
}

static gc_status fail_silent(void)
{
    return gci_fail(GC_ERR_NO_DAEMON, "the daemon did not answer within %d s",
                    HELLO_LIMIT_MS / 1000);
}

static void limit_sends(int socket, uint64_t us)
{
    struct timeval limit = {(time_t)(us / 1000000), (suseconds_t)(us % 1000000)};
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

static gc_status dial(gc_client *client, const char *path, uint64_t deadline_ns)
{
    struct sockaddr_un address;
    gc_status status = gcp_socket_address(path, &address, gci_error());
    if (status)
        return status;
    /* connect() blocks while the daemon's backlog is full. */
    int cause;
    do {
        uint64_t now_ns = gcp_now_ns();
        limit_sends(client->socket, (deadline_ns - GCP_MIN(now_ns, deadline_ns)) / 1000 + 1);
        cause = connect(client->socket, (struct sockaddr *)&address, sizeof address) ? errno : 0;
    } while (cause == EINTR);
    limit_sends(client->socket, 0);
    if (!cause)
        return GC_OK;
    if (cause == EAGAIN)
        return fail_silent();
    if (cause == EACCES || cause == EPERM)
        return gci_fail(GC_ERR_PERMISSION, "this user has no permission to use %s", path);
    return gci_fail(GC_ERR_NO_DAEMON, "no daemon answers at %s: %s", path, strerror(cause));
}

static gc_status find_daemon(gc_client *client, const char *path, uint64_t deadline_ns)
{
    const char *named = secure_getenv("GC_SOCKET"), *folder = secure_getenv("XDG_RUNTIME_DIR");
    if (path || (named && *named))
        return dial(client, path ? path : named, deadline_ns);
    if (!folder || !*folder)
        return dial(client, GCP_SYSTEM_SOCKET, deadline_ns);
    char own[PATH_MAX];
    snprintf(own, sizeof own, "%s/" GCP_USER_SOCKET, folder);
    gc_status status =
        dial(client, own, deadline_ns) ? dial(client, GCP_SYSTEM_SOCKET, deadline_ns) : GC_OK;
    if (status == GC_ERR_NO_DAEMON)
        return gci_fail(status, "no daemon answers at %s or at " GCP_SYSTEM_SOCKET, own);
    return status;
}

static gc_status take_welcome(gc_client *client, const struct gci_call *call)
{
    const struct gcp_msg_welcome *welcome = &call->reply.welcome;
    if (call->status == GC_ERR_DISCONNECTED)
        return gci_fail(GC_ERR_NO_DAEMON, "the daemon went away before it answered");
    if (call->status)
        return gci_call_result(call);
    if (welcome->version != GCP_VERSION)
        return gci_fail(GC_ERR_VERSION, "the daemon speaks version %u of the protocol, not %d",
                        welcome->version, GCP_VERSION);
    client->devices = calloc(welcome->device_count, sizeof *client->devices);
    if (!client->devices)
        return gci_fail_memory();
    client->id = welcome->client_id;
    client->device_count = welcome->device_count;
    errno = EMFILE; /* The one reason for a descriptor not to arrive. */
    client->marks_wake = welcome->features & GCP_FEATURE_WAKES;
    if ((welcome->features & GCP_FEATURE_RING) &&
        (call->fd < 0 || !gcp_ring_open(&client->ring, call->fd)))
        return gcp_fail_errno(gci_error(), "cannot map the request ring");
    return GC_OK;
}

static gc_status greet(gc_client *client, const gc_connect_options *options, uint64_t deadline_ns)
{
    const char *transport = secure_getenv("GC_TRANSPORT");
    bool by_socket = transport && strcmp(transport, "socket") == 0;
    if (transport && *transport && !by_socket && strcmp(transport, "ring") != 0)
        return gci_fail(GC_ERR_ARGUMENT, "GC_TRANSPORT is ring or socket, not \"%s\"", transport);
    by_socket |= options->flags & GC_CONNECT_SOCKET_ONLY;
    uint32_t features = by_socket ? 0 : GCP_FEATURE_RING | GCP_FEATURE_WAKES;
    uint32_t flags = options->flags & GC_CONNECT_PRIVATE_WORKER ? GCP_HELLO_PRIVATE_WORKER : 0;

    struct gci_call *call = gci_call_new(0);
    if (!call)
        return gci_fail_memory();
    gc_status status = gci_call_start(
        client, call, GCP_MESSAGE(hello, GCP_VERSION, features, flags, options->weight));
    if (!status && !gci_call_wait(client, call, deadline_ns)) {
        gci_call_abandon(client, call);
        return fail_silent();
    }
    if (!status)
        status = take_welcome(client, call);
    gci_call_free(call);
    return status;
}

static gc_status check_options(const gc_connect_options *options)
{
    if (options->flags & ~(uint32_t)(GC_CONNECT_SOCKET_ONLY | GC_CONNECT_PRIVATE_WORKER))
        return gci_fail(GC_ERR_ARGUMENT, "unknown connect flags %#x", options->flags);
    if (options->weight > GCP_MAX_WEIGHT)
        return gci_fail(GC_ERR_ARGUMENT, "a weight is 1 to %d, or 0 for the default, not %u",
                        GCP_MAX_WEIGHT, options->weight);
    if (options->reserved || options->reserved2)
        return gci_fail(GC_ERR_ARGUMENT, "the reserved field of the connect options is not zero");
    return GC_OK;
}

gc_status gc_connect(const gc_connect_options *options, gc_client **out_client)
{
    GCI_REQUIRE(out_client);
    gc_connect_options own;
    gc_status status = gci_struct_read(&own, sizeof own, options);
    if (!status)
        status = check_options(&own);
    if (status)
        return status;
    gc_client *client = calloc(1, sizeof *client);
    if (!client)
        return gci_fail_memory();
    client->generation = gci_generation;
    client->queue_timeout_ms = own.queue_timeout_ms;
    pthread_mutex_init(&client->lock, NULL);
    pthread_mutex_init(&client->default_stream_lock, NULL);
    gci_replies_init(client);
    pthread_mutex_lock(&clients_lock);
    DL_APPEND(clients, client);
    pthread_mutex_unlock(&clients_lock);

    uint64_t deadline_ns = gci_deadline(HELLO_LIMIT_MS);
    client->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    status = client->socket < 0 ? gcp_fail_errno(gci_error(), "cannot make a socket")
                                : find_daemon(client, own.socket_path, deadline_ns);
    if (!status)
        status = greet(client, &own, deadline_ns);
    if (status)
        gc_disconnect(client);
    else
        *out_client = client;
    return status;
}

/* Not in a forked child, which has none of these mappings and may have others in their place. */
static void leave(gc_client *client)
{
    /* The daemon gives the pages to others once it sees the socket's end. */
    for (uint32_t i = 0; i < client->device_count; i++)
        if (client->devices[i].page)
            munmap((void *)client->devices[i].page, GCP_PAGE_BYTES);
    shutdown(client->socket, SHUT_RDWR);
    pthread_mutex_lock(&clients_lock);
    while (client->visitors)
        pthread_cond_wait(&visit_ended, &clients_lock);
    DL_DELETE(clients, client);
    pthread_mutex_unlock(&clients_lock);
}

void gc_disconnect(gc_client *client)
{
    if (!client)
        return;
    bool forked = gci_is_forked(client);
    if (!forked) {
        leave(client);
    } else if (pthread_mutex_trylock(&client->lock) ||
               pthread_mutex_trylock(&client->replies.lock) || client->replies.reading) {
        /* The fork caught another thread in the middle of a change. */
        gcp_close(&client->socket);
        return;
    }
    gci_replies_fini(client);
    gci_objects_free(client);
    if (!forked)
        gcp_ring_close(&client->ring);
    gcp_close(&client->socket);
    gcp_bytes_fini(&client->frame);
    gcp_bytes_fini(&client->list);
    gcp_bytes_fini(&client->args);
    gcp_bytes_fini(&client->free_handles);
    for (uint32_t i = 0; i < client->device_count; i++)
        free(client->devices[i].builtins);
    free(client->devices);
    free(client);
}

uint64_t gc_client_id(const gc_client *client)
{
    return client ? client->id : 0;
}

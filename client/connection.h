/*
 * A connection, and the objects that belong to it.
 *
 * `lock` guards what is sent, and all objects. `replies.lock` guards what is received, and may be
 * taken while `lock` is held. Neither is held during a wait for the device.
 */
#ifndef GCI_CONNECTION_H
#define GCI_CONNECTION_H

#include <pthread.h>
#include <utlist.h>

#include "client/call.h"
#include "client/error.h"
#include "protocol/page.h"
#include "protocol/ring.h"
#include "protocol/system.h"

struct gci_device {
    const struct gcp_slot *_Atomic page;
    gc_stream *_Atomic default_stream;
    struct gci_builtins *_Atomic builtins;
};

#define GCI_KEPT_STORES 4

/* The mapped buffers that workloads have left for the next, oldest first. */
struct gci_stores {
    gc_buffer *buffers[GCI_KEPT_STORES];
    uint32_t count;
    uint64_t bytes;
};

struct gc_client {
    uint64_t id;
    unsigned generation; /* Of the process that made it. */
    int socket;
    uint32_t queue_timeout_ms;
    _Atomic bool broken;
    bool marks_wake;
    uint32_t device_count;
    struct gci_device *devices;
    pthread_mutex_t default_stream_lock;

    pthread_mutex_t lock;
    struct gcp_ring ring;
    struct gcp_bytes frame, list, args; /* Scratch, for one message at a time. */
    struct gci_object *objects;
    bool closing; /* All objects are being freed, so references no longer count. */
    uint64_t last_object_serial;
    uint32_t last_handle;
    struct gcp_bytes free_handles;
    gc_stream *streams;    /* Changed under both locks. */
    uint32_t holder_count; /* Streams whose open scope holds work. */
    uint64_t shape_clock;
    uint64_t shape_bytes, kept_bytes; /* What the daemon stores for recognised and kept scopes. */
    struct gci_stores stores;

    struct gci_replies replies;
    uint32_t visitors; /* In gci_for_each_client(). Guarded as the list of connections is. */
    gc_client *prev, *next;
};

/* ---- connection.c ---- */

/* Rises in a forked child. */
extern unsigned gci_generation;

static inline bool gci_is_forked(const gc_client *client)
{
    return client->generation != gci_generation;
}

gc_status gci_fail_unusable(gc_client *client);

static inline gc_status gci_usable(gc_client *client)
{
    bool broken = atomic_load_explicit(&client->broken, memory_order_relaxed);
    return gci_is_forked(client) || broken ? gci_fail_unusable(client) : GC_OK;
}

/* Takes `lock`, unless the connection is unusable. */
static inline gc_status gci_lock(gc_client *client)
{
    gc_status status = gci_usable(client);
    if (!status)
        pthread_mutex_lock(&client->lock);
    return status;
}

/* Yields `status`. */
static inline gc_status gci_unlock(gc_client *client, gc_status status)
{
    pthread_mutex_unlock(&client->lock);
    return status;
}

/* gci_usable(), and that the daemon has the device. */
gc_status gci_check_device(gc_client *client, uint32_t device);

/* Calls `visit` for each of this process's connections, which is not freed meanwhile. */
void gci_for_each_client(void (*visit)(gc_client *client));

/* ---- send.c ---- */

/* gci_lock() for a call with a timeout, which must not get stuck sending to a daemon that does not
 * read. Gives GC_ERR_NOT_READY once the deadline and its grace have passed. */
gc_status gci_lock_by(gc_client *client, uint64_t deadline_ns);

/* Under `lock`. `out_size`, which may be NULL, is the size of the frame's message. */
gc_status gci_send(gc_client *client, const struct gcp_message *message, size_t *out_size);

/* How long the daemon advises polling for. Needs no lock. */
static inline uint64_t gci_spin_ns(const gc_client *client)
{
    struct gcp_ring_header *header = client->ring.header;
    return header ? 1000 * (uint64_t)atomic_load_explicit(&header->spin_us, memory_order_relaxed)
                  : 0;
}

/* ---- object.c ---- */

/* The first member of every public object. */
struct gci_object {
    gc_client *client;
    void (*fini)(void *object); /* Runs under `lock`. May be NULL. */
    _Atomic uint32_t refs;
    uint32_t handle;
    uint64_t serial; /* Unlike a handle, never reused. */
    bool is_remote;  /* The daemon has it, and must be told when it goes. */
    struct gci_object *prev, *next;
};

/* Zeroed, with one reference and a handle. Returns NULL after setting `*out_status`. */
void *gci_object_new(gc_client *client, size_t size, void (*fini)(void *), gc_status *out_status);

/* All three accept NULL. */
static inline void *gci_ref(void *object)
{
    if (object)
        atomic_fetch_add_explicit(&((struct gci_object *)object)->refs, 1, memory_order_relaxed);
    return object;
}

void gci_unref(void *object);
void gci_unref_locked(void *object);

/* Under `lock`. */
gc_status gci_handle_take(gc_client *client, uint32_t *out_handle);
void gci_handle_return(gc_client *client, uint32_t handle, bool is_remote);
void gci_objects_free(gc_client *client);

/* GC_ERR_HANDLE unless the object, which `what` names, belongs to `client`. */
static inline gc_status gci_check_owner(const gc_client *client, const void *object,
                                        const char *what)
{
    return ((const struct gci_object *)object)->client == client
               ? GC_OK
               : gci_fail(GC_ERR_HANDLE, "the %s belongs to another connection", what);
}

#endif

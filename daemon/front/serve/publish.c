/* Requests that publish, attach, remove and export shareable buffers. */
#include <fcntl.h>

#include "daemon/front/core/alarm.h"
#include "daemon/front/memory/writes.h"
#include "daemon/front/publish/keeping.h"
#include "daemon/front/queue/scope.h"
#include "daemon/front/serve/request.h"
#include "daemon/front/service/manager.h"

#define DEFAULT_MODE 0400

/* Gives the buffer that the request holds, which is the handle's if that is shareable. */
static int hold_shareable(struct gcd_request *request, uint32_t handle, struct gcd_buffer **out,
                          struct gcp_error *error)
{
    if (!request->held[0])
        request->held[0] =
            gcd_ref(gcd_handle_find(request->client, handle, &gcd_buffer_class, error));
    *out = request->held[0];
    if (!*out)
        return GCP_ERR_HANDLE;
    if ((*out)->released)
        return gcp_fail(error, GCP_ERR_HANDLE, "buffer %u was released meanwhile", handle);
    if (!(*out)->store)
        return gcp_fail(error, GCP_ERR_ARGUMENT, "the buffer was not created as shareable");
    return 0;
}

static int check_whole(const struct gcd_store *store, struct gcp_error *error)
{
    struct gcd_failure *cause = gcd_poison_find(&store->poison, 0, store->size);
    if (!cause)
        return 0;
    struct gcd_failure *failure = gcd_failure_inherit(cause);
    int status = gcd_failure_give(failure, error);
    gcd_unref(failure);
    return status;
}

static int reply(struct gcd_request *request, const struct gcd_buffer *buffer)
{
    const struct gcd_store *store = buffer->store;
    const struct gcd_publication *publication = store->publication;
    return gcd_request_reply(request,
                             GCP_MESSAGE(attached, false, store->identity, store->size,
                                         store->slab->device->id, !buffer->read_only,
                                         publication->is_kept, store->mode, store->owner->uid,
                                         gcp_str_of(publication->name.text),
                                         {publication->metadata, publication->metadata_size}),
                             -1);
}

/* ---- Publishing ---- */

static bool any_uses(const struct gcd_op *op, const struct gcd_buffer *buffer)
{
    for (; op; op = op->next)
        for (uint32_t i = 0; op->command && i < gcd_op_length(op); i++)
            if (gcd_command_uses(op->run ? op->run->commands[i] : op->command, buffer))
                return true;
    return false;
}

static struct gcd_stream *stream_using(const struct gcd_client *client,
                                       const struct gcd_buffer *buffer)
{
    struct gcd_stream *stream;
    for (uint32_t i = 0; i < gcd_device_count; i++)
        DL_FOREACH(client->tenants[i] ? client->tenants[i]->streams : NULL, stream)
            if (any_uses(stream->queue, buffer) || any_uses(stream->flight, buffer))
                return stream;
    return NULL;
}

static int check_publish(const struct gcd_request *request, const struct gcd_name *name,
                         const struct gcd_store *store, struct gcp_error *error)
{
    const struct gcp_msg_buffer_publish *publish = &request->message.buffer_publish;
    uint32_t mode = publish->mode;
    if (publish->flags & ~(uint32_t)(GCP_PUBLISH_KEEP | GCP_PUBLISH_REPLACE))
        return gcp_fail(error, GCP_ERR_ARGUMENT, "unknown publish flags %#x", publish->flags);
    if (mode && ((mode & ~0666U) || !(mode & 0400) || (mode & 0222 & ~(mode >> 1))))
        return gcp_fail(error, GCP_ERR_ARGUMENT,
                        "%04o is not a mode: each of three octal digits is 0, 4 or 6, and the "
                        "first is not 0",
                        mode);
    if (name->uid != request->client->user->uid)
        return gcp_fail(error, GCP_ERR_PERMISSION, "nobody may publish under another user's name");
    if (store->mode)
        return gcp_fail(error, GCP_ERR_STATE, "the buffer has been published already");
    if (!(publish->flags & GCP_PUBLISH_REPLACE) && gcd_publication_named(name))
        return gcp_fail(error, GCP_ERR_STATE, "a buffer named \"%s\" exists already", name->text);
    return gcd_publication_admit(store->owner, publish->metadata.size, error);
}

static int publish_now(struct gcd_request *request, struct gcd_buffer *buffer,
                       const struct gcd_name *name, struct gcp_error *error)
{
    const struct gcp_msg_buffer_publish *publish = &request->message.buffer_publish;
    struct gcd_store *store = buffer->store;
    struct gcd_index_entry *entry = NULL;
    uint32_t mode = publish->mode ? publish->mode : DEFAULT_MODE;
    bool keeps = publish->flags & GCP_PUBLISH_KEEP;
    int status = check_whole(store, error);
    if (status || (keeps && (status = gcd_keeping_offer(store, name, mode, publish->metadata,
                                                        &entry, error))))
        return status;

    store->mode = mode;
    buffer->read_only = !(gcd_store_rights(store, request->client->user) & GCD_MAY_WRITE);
    if (buffer->read_only) {
        gcd_scopes_forget(request->client, buffer);
        GCD_CLEAR(buffer->mapping);
        buffer->tenant->stay++;
    }
    struct gcd_publication *old = gcd_publication_named(name);
    if (old)
        gcd_publication_remove(old);
    gcd_keeping_begin(gcd_publication_new(store, name, keeps, publish->metadata), entry);
    gcd_publication_add_user(store->publication, buffer);
    request->held[1] = entry ? gcd_manager_barrier() : NULL;
    return 0;
}

static int publish_when_idle(struct gcd_request *request, struct gcd_buffer *buffer,
                             struct gcp_error *error)
{
    struct gcd_name name;
    int status =
        gcd_name_parse(request->message.buffer_publish.name, request->client->user, &name, error);
    if (status || (status = check_publish(request, &name, buffer->store, error)))
        return status;
    /* Nobody sees it before its writes have ended, and its mapping changes under no work. */
    struct gcd_stream *busy = stream_using(request->client, buffer);
    if (busy)
        return gcd_request_wait(request, busy);
    if (buffer->mapping && !buffer->mapping->object.done)
        return gcd_request_wait(request, buffer->mapping);
    return publish_now(request, buffer, &name, error);
}

/* `held[1]` is done once the service manager has the buffer, if it is to have it. */
int gcd_serve_buffer_publish(struct gcd_request *request, struct gcp_error *error)
{
    struct gcd_buffer *buffer = NULL;
    int status = hold_shareable(request, request->message.buffer_publish.buffer, &buffer, error);
    if (!status && !request->held[1])
        status = publish_when_idle(request, buffer, error);
    if (!status && request->held[1])
        status = gcd_request_await(request, request->held[1]);
    return status ? status : reply(request, buffer);
}

static int fail_missing(const struct gcd_name *name, const struct gcd_user *asker,
                        struct gcp_error *error)
{
    if (name->uid == asker->uid)
        return gcp_fail(error, GCP_ERR_NOT_FOUND, "no buffer is named \"%s\"", name->text);
    return gcp_fail(error, GCP_ERR_NOT_FOUND,
                    "user %u has no buffer named \"%s\" that user %u may read", name->uid,
                    name->text, asker->uid);
}

static bool may_read(const struct gcd_publication *publication, const struct gcd_user *user)
{
    return publication && (gcd_store_rights(publication->store, user) & GCD_MAY_READ);
}

int gcd_serve_buffer_unpublish(struct gcd_request *request, struct gcp_error *error)
{
    const struct gcd_user *user = request->client->user;
    struct gcd_name name;
    int status = gcd_name_parse(request->message.buffer_unpublish.name, user, &name, error);
    if (status)
        return status;
    struct gcd_publication *publication = gcd_publication_named(&name);
    if (publication && gcd_user_may_see(user, publication->store->owner)) {
        gcd_publication_remove(publication);
        return gcd_request_reply(request, GCP_MESSAGE(ok), -1);
    }
    if (!may_read(publication, user))
        return fail_missing(&name, user, error);
    return gcp_fail(error, GCP_ERR_PERMISSION, "only user %u or an administrator may remove \"%s\"",
                    name.uid, name.text);
}

/* ---- Attaching ---- */

static int attach(struct gcd_request *request, struct gcd_publication *publication,
                  struct gcp_error *error)
{
    const struct gcp_msg_buffer_attach *asked = &request->message.buffer_attach;
    struct gcd_client *client = request->client;
    struct gcd_store *store = publication->store;
    struct gcd_tenant *tenant = NULL;
    bool writes = asked->flags & GCP_ATTACH_WRITE;
    if (writes && !(gcd_store_rights(store, client->user) & GCD_MAY_WRITE))
        return gcp_fail(error, GCP_ERR_PERMISSION,
                        "\"%s\" has the mode %04o, which does not let user %u write it",
                        publication->name.text, store->mode, client->user->uid);
    /* The worker may be slow to start, and the buffer's other users may leave meanwhile. */
    int status = gcd_request_enrol(request, store->slab->device->id, &tenant, error);
    if (status)
        return status;
    struct gcd_buffer *buffer = gcd_buffer_of_store(tenant, store, !writes);
    gcd_handle_add(client, asked->handle, buffer);
    gcd_publication_add_user(publication, buffer);
    return reply(request, buffer);
}

/* Whether the request may go on waiting for a change of names. */
static bool has_time(struct gcd_request *request, int32_t timeout_ms)
{
    if (timeout_ms > 0 && !request->held[0])
        request->held[0] = gcd_alarm_new((uint32_t)timeout_ms, &gcd_names_changed);
    const struct gcd_object *alarm = request->held[0];
    return timeout_ms < 0 || (alarm && !alarm->done);
}

int gcd_serve_buffer_attach(struct gcd_request *request, struct gcp_error *error)
{
    const struct gcp_msg_buffer_attach *asked = &request->message.buffer_attach;
    const struct gcd_user *user = request->client->user;
    bool claims = asked->flags & GCP_ATTACH_OR_CLAIM;
    if (asked->flags & ~(uint32_t)(GCP_ATTACH_WRITE | GCP_ATTACH_OR_CLAIM))
        return gcp_fail(error, GCP_ERR_ARGUMENT, "unknown attach flags %#x", asked->flags);
    int status = gcd_handle_check(request->client, asked->handle, error);
    if (status)
        return status;
    if (asked->identity) {
        struct gcd_publication *publication = gcd_publication_with_identity(asked->identity);
        return may_read(publication, user)
                   ? attach(request, publication, error)
                   : gcp_fail(error, GCP_ERR_NOT_FOUND, "the published buffer has ended");
    }

    struct gcd_name name;
    if ((status = gcd_name_parse(asked->name, user, &name, error)))
        return status;
    if (claims && name.uid != user->uid)
        return gcp_fail(error, GCP_ERR_PERMISSION, "nobody may claim another user's name");
    struct gcd_publication *publication = gcd_publication_named(&name);
    if (may_read(publication, user))
        return attach(request, publication, error);
    void *claim = claims ? gcd_claim_new(&name) : NULL;
    if (claim) {
        gcd_handle_add(request->client, asked->handle, claim);
        return gcd_request_reply(request, GCP_MESSAGE(attached, .claimed = true), -1);
    }
    if (has_time(request, asked->timeout_ms))
        return gcd_request_wait(request, &gcd_names_changed);
    return claims ? gcp_fail(error, GCP_ERR_NOT_READY, "another client is still making \"%s\"",
                             name.text)
                  : fail_missing(&name, user, error);
}

int gcd_serve_write_series(struct gcd_request *request, struct gcp_error *error)
{
    gcp_view view = request->message.write_series.view;
    struct gcd_buffer *buffer = NULL;
    int status = hold_shareable(request, view.buffer, &buffer, error);
    if (status || (status = gcp_check_range(view, buffer->size, error)))
        return status;
    if (!request->message.write_series.opens)
        gcd_series_close(buffer);
    else if (buffer->read_only)
        return gcp_fail_read_only(error);
    else
        gcd_series_open(buffer, view.offset, view.size);
    return 0;
}

/* ---- Exporting ---- */

int gcd_serve_buffer_export(struct gcd_request *request, struct gcp_error *error)
{
    struct gcd_buffer *buffer = NULL;
    int status = hold_shareable(request, request->message.buffer_export.buffer, &buffer, error);
    if (status || (status = gcd_request_catch_up(request, request->client)))
        return status;
    if (buffer->read_only)
        return gcp_fail(error, GCP_ERR_PERMISSION,
                        "a descriptor lets its holder write, and this buffer is read-only");
    if ((status = check_whole(buffer->store, error)))
        return status;
    const struct gcd_slab *slab = buffer->store->slab;
    int fd = fcntl(slab->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return gcp_fail_errno(error, "cannot pass on the buffer's memory");
    return gcd_request_reply(request, GCP_MESSAGE(exported, slab->range->size, 1), fd);
}

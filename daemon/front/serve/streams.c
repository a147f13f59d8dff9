/* Requests that make streams, events and scopes, that queue work, and that wait for it. */
#include "daemon/front/device/load.h"
#include "daemon/front/queue/scope.h"
#include "daemon/front/serve/request.h"

static int check_options(const struct gcp_msg_stream_create *options, struct gcp_error *error)
{
    uint32_t flags = options->flags;
    if (flags > GCP_STREAM_DEFAULT)
        return gcp_fail(error, GCP_ERR_ARGUMENT, "unknown or conflicting stream flags %#x", flags);
    if (options->queue_depth > GCP_MAX_QUEUE_DEPTH)
        return gcp_fail(error, GCP_ERR_ARGUMENT, "a queue depth of %u is past the limit of %d",
                        options->queue_depth, GCP_MAX_QUEUE_DEPTH);
    return gcp_check_priority(options->priority, error);
}

/* `stage` holds the choice, plus 1, so that a request that waits makes only one. */
static int find_tenant(struct gcd_request *request, struct gcd_tenant **out,
                       struct gcp_error *error)
{
    const struct gcp_msg_stream_create *options = &request->message.stream_create;
    if (options->device != GCP_DEVICE_ANY)
        return gcd_request_tenant(request, options->device, out, error);
    if (options->flags & (GCP_STREAM_DEFAULT | GCP_STREAM_PER_THREAD))
        return gcp_fail(
            error, GCP_ERR_NOT_FOUND,
            "a default or per-thread stream needs a device's number, so pick one first");
    if (!request->stage) {
        struct gcd_device *device;
        int status =
            gcd_device_pick(request->client, &(struct gcp_msg_device_pick){0}, &device, error);
        if (status)
            return status;
        request->stage = device->id + 1;
    }
    return gcd_request_tenant(request, request->stage - 1, out, error);
}

int gcd_serve_stream_create(struct gcd_request *request, struct gcp_error *error)
{
    const struct gcp_msg_stream_create *options = &request->message.stream_create;
    struct gcd_client *client = request->client;
    struct gcd_tenant *tenant = NULL;
    struct gcd_stream *stream = NULL;
    int status = gcd_handle_check(client, options->handle, error);
    if (!status)
        status = check_options(options, error);
    if (!status)
        status = find_tenant(request, &tenant, error);
    if (!status && (options->flags & GCP_STREAM_DEFAULT) && tenant->default_stream)
        status = tenant->default_stream->released
                     ? gcd_request_wait(request, tenant->default_stream)
                     : gcp_fail(error, GCP_ERR_STATE, "device %u has a default stream already",
                                options->device);
    if (!status)
        status = gcd_tenant_bring_page(tenant, &request->obstacle, error);
    if (!status)
        status = gcd_stream_new(tenant, options, &stream, error);
    if (status)
        return status;
    gcd_handle_add(client, options->handle, stream);

    /* A client that gets no page waits by asking. */
    int fd =
        client->ring.ring.header && !tenant->page_sent ? gcd_pin_open_read_only(tenant->page) : -1;
    tenant->page_sent |= fd >= 0;
    return gcd_request_reply(request,
                             GCP_MESSAGE(stream, stream->id, stream->created_ns,
                                         stream->queue_depth, stream->slot_index, fd >= 0,
                                         tenant->device->id),
                             fd);
}

static struct gcd_stream *find(struct gcd_request *request, uint32_t handle,
                               struct gcp_error *error)
{
    return gcd_handle_find(request->client, handle, &gcd_stream_class, error);
}

/* For a request that may wait, during which the handle may be released. */
static struct gcd_stream *hold(struct gcd_request *request, uint32_t handle,
                               struct gcp_error *error)
{
    if (!request->held[0])
        request->held[0] = gcd_ref(find(request, handle, error));
    return request->held[0];
}

static int check_count(gcp_list list, const char *what, struct gcp_error *error)
{
    if (list.count > GCP_MAX_COMMANDS)
        return gcp_fail(error, GCP_ERR_LIMIT, "%u %s at once are past the limit of %d", list.count,
                        what, GCP_MAX_COMMANDS);
    return 0;
}

/* Every request that has added ops ends with this. */
static int added(struct gcd_request *request, struct gcd_stream *stream)
{
    if (gcd_stream_is_crowded(stream))
        request->client->crowded = gcd_ref(stream);
    return 0;
}

int gcd_serve_submit(struct gcd_request *request, struct gcp_error *error)
{
    gcp_list commands = request->message.submit.commands;
    struct gcd_stream *stream = find(request, request->message.submit.stream, error);
    if (!stream)
        return GCP_ERR_HANDLE;
    request->client->submits++;
    bool is_first = !stream->queue && !stream->unfenced;
    gcd_stream_begin_work(stream);
    struct gcp_reader reader = gcp_reader_of(commands.data, commands.size);
    if (check_count(commands, "commands", error))
        gcd_stream_add_command(stream, gcd_command_of_error(error));
    else
        for (uint32_t i = 0; i < commands.count; i++)
            gcd_stream_add_command(stream, gcd_command_read(stream->tenant, &reader));
    gcd_stream_charge(stream, request->frame_size);
    /* Work that follows a wait starts before the requests that came with it are read. */
    if (is_first) {
        gcd_task_cancel(&stream->dispatch);
        gcd_stream_dispatch(stream);
    }
    return added(request, stream);
}

int gcd_serve_scope_define(struct gcd_request *request, struct gcp_error *error)
{
    const struct gcp_msg_scope_define *define = &request->message.scope_define;
    struct gcd_stream *stream = find(request, define->stream, error);
    int status = stream ? gcd_handle_check(request->client, define->handle, error) : GCP_ERR_HANDLE;
    if (!status)
        status = check_count(define->commands, "commands", error);
    struct gcd_scope *scope = NULL;
    if (!status && !(status = gcd_scope_new(stream, define->commands, &scope, error)))
        gcd_handle_add(request->client, define->handle, scope);
    return status;
}

int gcd_serve_scope_replay(struct gcd_request *request, struct gcp_error *error)
{
    const struct gcp_msg_scope_replay *replay = &request->message.scope_replay;
    struct gcd_scope *scope =
        gcd_handle_find(request->client, replay->scope, &gcd_scope_class, error);
    if (!scope)
        return GCP_ERR_HANDLE;
    if (scope->stream->released)
        return gcp_fail(error, GCP_ERR_STATE, "the stream of scope %u has been released",
                        replay->scope);
    request->client->replays++;
    request->client->replayed += scope->count;
    gcd_stream_begin_work(scope->stream);
    gcd_scope_replay(scope, replay->patches);
    gcd_stream_charge(scope->stream, request->frame_size);
    return added(request, scope->stream);
}

/* Adds an op from which the client can learn of errors, and so brings the connection's own too. */
static struct gcd_op *add_report(struct gcd_request *request, struct gcd_stream *stream,
                                 enum gcd_op_type type, uint32_t number)
{
    struct gcd_client *client = request->client;
    if (client->stray) {
        struct gcp_error error;
        gcd_failure_give(client->stray, &error);
        gcd_stream_add(stream, GCD_OP_STRAY)->command = gcd_command_of_error(&error);
        GCD_CLEAR(client->stray);
    }
    struct gcd_op *op = gcd_stream_add(stream, type);
    op->number = number;
    return op;
}

int gcd_serve_sync(struct gcd_request *request, struct gcp_error *error)
{
    struct gcd_stream *stream = find(request, request->message.sync.stream, error);
    if (!stream)
        return GCP_ERR_HANDLE;
    add_report(request, stream, GCD_OP_SYNC, request->message.serial)->wants_elapsed =
        request->message.sync.elapsed;
    return added(request, stream);
}

int gcd_serve_read(struct gcd_request *request, struct gcp_error *error)
{
    gcp_list views = request->message.read.views;
    struct gcd_stream *stream = find(request, request->message.read.stream, error);
    int status = stream ? check_count(views, "views", error) : GCP_ERR_HANDLE;
    if (status)
        return status;
    struct gcd_command *command = request->held[0] =
        gcd_command_of_read(stream->tenant, &request->message.read);
    if (command->object.failure)
        return gcd_failure_give(command->object.failure, error);
    gcd_stream_begin_work(stream);
    add_report(request, stream, GCD_OP_READ, request->message.serial)->command = gcd_ref(command);
    return added(request, stream);
}

int gcd_serve_mark(struct gcd_request *request, struct gcp_error *error)
{
    struct gcd_stream *stream = find(request, request->message.mark.stream, error);
    if (!stream)
        return GCP_ERR_HANDLE;
    stream->ticket_accepted = request->message.mark.ticket;
    add_report(request, stream, GCD_OP_MARK, stream->ticket_accepted)->wakes =
        request->message.mark.wakes;
    return added(request, stream);
}

int gcd_serve_await(struct gcd_request *request, struct gcp_error *error)
{
    uint32_t ticket = request->message.await.ticket;
    struct gcd_stream *stream = hold(request, request->message.await.stream, error);
    if (!stream)
        return GCP_ERR_HANDLE;
    if (!gcp_reached(stream->ticket_accepted, ticket))
        return gcp_fail(error, GCP_ERR_STATE, "no mark with ticket %u has been sent", ticket);
    return gcp_reached(stream->ticket_reached, ticket)
               ? gcd_request_reply(request, GCP_MESSAGE(ok), -1)
               : gcd_request_wait(request, stream);
}

int gcd_serve_credit(struct gcd_request *request, struct gcp_error *error)
{
    bool first = !request->held[0];
    struct gcd_stream *stream = hold(request, request->message.credit.stream, error);
    if (!stream)
        return GCP_ERR_HANDLE;
    /* Until the stream has been dispatched, work that needs no device still counts. */
    if (first && stream->queued >= stream->queue_depth)
        return gcd_request_wait(request, &gcd_settled);
    bool was_full = request->obstacle == stream;
    if (was_full ? stream->queued > stream->queue_depth / 2 : stream->queued >= stream->queue_depth)
        return gcd_request_wait(request, stream);
    return gcd_request_reply(request, GCP_MESSAGE(queue, stream->queued), -1);
}

int gcd_serve_event_create(struct gcd_request *request, struct gcp_error *error)
{
    const struct gcp_msg_event_create *create = &request->message.event_create;
    if (create->flags & ~(uint32_t)GCP_EVENT_NO_TIMING)
        return gcp_fail(error, GCP_ERR_ARGUMENT, "unknown event flags %#x", create->flags);
    int status = gcd_handle_check(request->client, create->handle, error);
    if (status)
        return status;
    struct gcd_event *event = gcd_new(&gcd_event_class, sizeof *event);
    event->timed = !(create->flags & GCP_EVENT_NO_TIMING);
    gcd_handle_add(request->client, create->handle, event);
    return 0;
}

int gcd_serve_event_query(struct gcd_request *request, struct gcp_error *error)
{
    const struct gcp_msg_event_query *query = &request->message.event_query;
    struct gcd_record *record = request->held[0];
    int status = 0;
    if (!record) {
        struct gcd_event *event =
            gcd_handle_find(request->client, query->event, &gcd_event_class, error);
        status = event ? gcd_event_latest(event, &record, error) : GCP_ERR_HANDLE;
        request->held[0] = record;
    }
    if (!status)
        status = query->wait || record->object.done
                     ? gcd_request_await(request, record)
                     : gcd_request_catch_up(request, request->client);
    if (status)
        return status;
    return gcd_request_reply(
        request, GCP_MESSAGE(event, record->object.done, record->device, record->time_ns), -1);
}

/* Stores, patches and replays scopes, and plans which of their launches become graphs. */
#include "daemon/front/queue/scope.h"

#include "daemon/front/serve/client.h"
#include "protocol/patch.h"

#define SHORTEST_RUN 2
#define LONGEST_RUN 1024
#define MAX_CLIENT_BYTES (256 * GCD_MIB)
#define BYTES_PER_COMMAND 64

static void fini(void *object)
{
    struct gcd_scope *scope = object;
    for (uint32_t i = 0; i < scope->count; i++) {
        gcp_bytes_fini(&scope->encodings[i]);
        gcd_unref(scope->commands[i]);
        gcd_unref(scope->graphs[i]);
        gcd_unref(scope->runs[i]);
    }
    free(scope->encodings);
    free((void *)scope->commands);
    free((void *)scope->graphs);
    free((void *)scope->runs);
    scope->client->scope_bytes -= scope->bytes;
    DL_DELETE(scope->client->scopes, scope);
    gcd_unref(scope->stream);
}

const struct gcd_class gcd_scope_class = {"scope", fini};

static int admit(const struct gcd_client *client, uint64_t bytes, struct gcp_error *error)
{
    if (client->scope_bytes + bytes <= MAX_CLIENT_BYTES)
        return 0;
    return gcp_fail(error, GCP_ERR_LIMIT, "a client's stored scopes may take %d MiB",
                    (int)(MAX_CLIENT_BYTES / GCD_MIB));
}

static void charge(struct gcd_scope *scope, uint64_t bytes)
{
    scope->bytes += bytes;
    scope->client->scope_bytes += bytes;
}

int gcd_scope_new(struct gcd_stream *stream, gcp_list commands, struct gcd_scope **out,
                  struct gcp_error *error)
{
    uint64_t bytes = commands.size + (uint64_t)commands.count * BYTES_PER_COMMAND;
    int status = admit(stream->tenant->client, bytes, error);
    if (status)
        return status;
    struct gcd_scope *scope = gcd_new(&gcd_scope_class, sizeof *scope);
    scope->client = stream->tenant->client;
    scope->stream = gcd_ref(stream);
    scope->count = commands.count;
    scope->encodings = gcd_alloc(commands.count * sizeof *scope->encodings);
    scope->commands = gcd_alloc(commands.count * sizeof(void *));
    scope->graphs = gcd_alloc(commands.count * sizeof(void *));
    scope->runs = gcd_alloc(commands.count * sizeof(void *));
    struct gcp_reader reader = gcp_reader_of(commands.data, commands.size);
    gcp_bin encoding;
    for (uint32_t i = 0; i < commands.count && gcp_read_any(&reader, &encoding); i++)
        memcpy(gcd_bytes_extend(&scope->encodings[i], encoding.size), encoding.data, encoding.size);
    DL_APPEND(scope->client->scopes, scope);
    charge(scope, bytes);
    *out = scope;
    return 0;
}

static int patch(struct gcd_scope *scope, gcp_list patches, struct gcp_error *error)
{
    struct gcp_reader reader = gcp_reader_of(patches.data, patches.size);
    struct gcp_patch patch;
    for (uint32_t i = 0; i < patches.count; i++) {
        if (!gcp_read_patch(&reader, &patch))
            return gcp_fail(error, GCP_ERR_PROTOCOL,
                            "patch %u is not [command, field, item, value]", i);
        if (patch.command >= scope->count)
            return gcp_fail(error, GCP_ERR_ARGUMENT,
                            "patch %u is for command %u, and the scope has %u", i, patch.command,
                            scope->count);
        struct gcp_bytes *encoding = &scope->encodings[patch.command];
        if (encoding->size + patch.value.size > GCP_MAX_FRAME)
            return gcp_fail(error, GCP_ERR_LIMIT, "patch %u makes a command too large", i);
        size_t before = encoding->size;
        int status =
            admit(scope->client, patch.value.size - GCP_MIN(patch.value.size, before), error);
        if (status)
            return status;
        status = gcp_patch_apply(encoding, &patch);
        charge(scope, encoding->size - before);
        gcd_bytes_check(encoding);
        if (status)
            return gcp_fail(error, GCP_ERR_ARGUMENT,
                            "patch %u is for a field or item that command %u does not have", i,
                            patch.command);
        GCD_CLEAR(scope->commands[patch.command]);
        scope->is_resolved = false;
    }
    return 0;
}

static void resolve_command(struct gcd_scope *scope, uint32_t index)
{
    struct gcp_bytes *encoding = &scope->encodings[index];
    struct gcp_reader reader = gcp_reader_of(encoding->data, encoding->size);
    struct gcd_command *command = gcd_command_read(scope->stream->tenant, &reader);
    for (uint32_t i = 0; i < command->use_count; i++)
        command->uses[i].buffer->object.in_scope = true;
    if (command->kernel)
        command->kernel->object.in_scope = true;
    if (command->event)
        command->event->object.in_scope = true;
    scope->commands[index] = command;
    scope->planned_in = 0;
}

static void resolve(struct gcd_scope *scope)
{
    scope->is_resolved = true;
    for (uint32_t i = 0; i < scope->count; i++) {
        /* A handle that was unknown may have been made since. */
        if (scope->commands[i] && scope->commands[i]->object.failure)
            GCD_CLEAR(scope->commands[i]);
        if (!scope->commands[i])
            resolve_command(scope, i);
        scope->is_resolved &= !scope->commands[i]->object.failure;
    }
}

static void drop_runs(struct gcd_scope *scope)
{
    for (uint32_t i = 0; i < scope->count; i++)
        GCD_CLEAR(scope->runs[i]);
    scope->planned_in = 0;
}

static void plan(struct gcd_scope *scope)
{
    drop_runs(scope);
    scope->planned_in = scope->stream->tenant->stay;
    for (uint32_t start = 0, length; start < scope->count; start += GCP_MAX(length, 1)) {
        struct gcd_command *const *run = scope->commands + start;
        struct gcd_graph **graphs = scope->graphs + start;
        uint32_t longest = GCP_MIN(scope->count - start, LONGEST_RUN);
        for (length = 0; length < longest && gcd_graph_accepts(run[length]); length++)
            if (length)
                GCD_CLEAR(graphs[length]);
        if (*graphs && !gcd_graph_fits(*graphs, run, length))
            GCD_CLEAR(*graphs);
        if (!*graphs && length >= SHORTEST_RUN && scope->planned_in &&
            (scope->stream->tenant->device->info.flags & GCB_DEVICE_GRAPHS)) {
            *graphs = gcd_graph_new(scope->stream, run, length);
            scope->planned_in = *graphs ? scope->planned_in : 0;
        }
        scope->runs[start] = *graphs ? gcd_run_new(run, length) : NULL;
    }
}

void gcd_scope_replay(struct gcd_scope *scope, gcp_list patches)
{
    struct gcd_stream *stream = scope->stream;
    struct gcp_error error;
    if (patch(scope, patches, &error))
        gcd_stream_add_command(stream, gcd_command_of_error(&error));
    if (!scope->is_resolved)
        resolve(scope);
    if (scope->planned_in != stream->tenant->stay)
        plan(scope);
    for (uint32_t i = 0; i < scope->count; i += scope->runs[i] ? scope->runs[i]->count : 1) {
        if (scope->runs[i])
            gcd_run_add(stream, scope->runs[i], scope->graphs[i]);
        else
            gcd_stream_add_command(stream, gcd_ref(scope->commands[i]));
    }
}

static bool refers_to(const struct gcd_command *command, const void *object)
{
    return command->kernel == object || command->event == object ||
           gcd_command_uses(command, object);
}

void gcd_scopes_forget(struct gcd_client *client, const void *object)
{
    struct gcd_scope *scope;
    DL_FOREACH(client->scopes, scope) {
        for (uint32_t i = 0; i < scope->count; i++) {
            if (scope->commands[i] && refers_to(scope->commands[i], object)) {
                GCD_CLEAR(scope->commands[i]);
                scope->is_resolved = false;
            }
            if (scope->graphs[i] && gcd_graph_launches(scope->graphs[i], object))
                GCD_CLEAR(scope->graphs[i]);
        }
        /* A graph can lose its kernel only with the commands that launch it. */
        if (!scope->is_resolved)
            drop_runs(scope);
    }
}

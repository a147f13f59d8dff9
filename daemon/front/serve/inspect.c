/* The daemon's state as JSON. */
#include <sodium.h>

#include "daemon/front/code/disk.h"
#include "daemon/front/device/load.h"
#include "daemon/front/publish/publication.h"
#include "daemon/front/queue/run.h"
#include "daemon/front/serve/activity.h"
#include "daemon/front/serve/json.h"
#include "daemon/front/serve/request.h"
#include "daemon/front/service/health.h"
#include "daemon/front/workload/workload.h"

/* An array of the names of the bits that are set. */
static void set_names(json_t *object, const char *key, uint32_t bits, const char *const *names,
                      size_t count)
{
    json_t *array = gcd_json_array(object, key);
    for (size_t bit = 0; bit < count; bit++)
        if (bits >> bit & 1)
            json_array_append_new(array, json_string(names[bit]));
}

static const char *const worker_kinds[] = {"shared", "quarantine", "private"};

static uint64_t count_clients(const struct gcd_worker *worker)
{
    uint64_t clients = 0;
    const struct gcd_tenant *tenant;
    DL_FOREACH(worker->tenants, tenant)
        clients += tenant->client != NULL;
    return clients;
}

static void describe_workers(json_t *row, const struct gcd_device *device,
                             const struct gcd_user *asker)
{
    json_t *pids = gcd_json_array(row, "worker_pids"), *workers = gcd_json_array(row, "workers");
    const struct gcd_worker *worker;
    DL_FOREACH(device->workers, worker) {
        bool is_shared =
            worker->kind != GCD_WORKER_PRIVATE && worker->user->domain == asker->domain;
        if (!is_shared && !gcd_user_may_see(asker, worker->user))
            continue;
        json_t *item = json_object();
        json_array_append_new(pids, json_integer(gcd_child_pid(worker->child)));
        json_array_append_new(workers, item);
        gcd_json_number(item, "pid", (uint64_t)gcd_child_pid(worker->child));
        gcd_json_text(item, "kind", worker_kinds[worker->kind]);
        gcd_json_number(item, "uid",
                        worker->kind == GCD_WORKER_PRIVATE ? worker->user->uid
                                                           : worker->user->domain);
        gcd_json_number(item, "clients", count_clients(worker));
    }
    uint64_t clients = 0;
    const struct gcd_tenant *tenant;
    DL_FOREACH2(device->tenants, tenant, next_on_device)
        clients += tenant->client != NULL;
    gcd_json_text(row, "state", gcd_device_state(device));
    json_object_set_new(row, "allowed", json_boolean(gcd_device_allows(device, asker)));
    gcd_json_number(row, "clients", clients);
    gcd_json_number(row, "recoveries", device->recoveries);
}

static void describe_devices(json_t *root, const struct gcd_user *asker)
{
    static const char *const abilities[] = {"checked",    "keeps-buffers", "graphs",
                                            "priorities", "peer-copies",   "cooperative"};
    static const char *const formats[] = {"source", "ptx", "cubin", "fatbin"};
    json_t *rows = gcd_json_array(root, "devices");
    for (const struct gcd_device *device = gcd_devices; device < gcd_devices + gcd_device_count;
         device++) {
        json_t *row = gcd_json_row(rows, device->id);
        gcd_json_text(row, "backend", device->backend);
        gcd_json_number(row, "ordinal", device->ordinal);
        gcd_json_text(row, "name", device->info.name);
        gcd_json_text(row, "arch", device->info.arch);
        gcd_json_number(row, "memory_bytes", device->info.memory_bytes);
        gcd_json_number(row, "processors", device->info.processors);
        describe_workers(row, device, asker);
        gcd_json_number(row, "launches", device->launches);
        gcd_json_number(row, "graph_launches", device->graph_launches);
        gcd_json_number(row, "direct_copies", device->direct_copies);
        gcd_json_number(row, "staged_copies", device->staged_copies);
        set_names(row, "abilities", gcd_device_abilities(device), abilities,
                  GCD_COUNT_OF(abilities));
        set_names(row, "formats", device->info.formats, formats, GCD_COUNT_OF(formats));
        gcd_json_number(row, "gigaflops", device->info.gigaflops);
        gcd_json_number(row, "free_bytes", gcd_device_free_bytes(device));
        json_object_set_new(row, "load", json_real(gcd_device_load(device)));
        json_t *properties = json_object();
#define SET(type, name) gcd_json_number(properties, #name, device->info.properties.name);
        GCP_PROPERTY_NUMBERS(SET)
#undef SET
        json_object_set_new(row, "properties", properties);
    }
}

static void set_usage(json_t *row, struct gcd_usage usage)
{
    gcd_json_number(row, "number_allocs", usage.number_allocs);
    gcd_json_number(row, "bytes_in_use", usage.bytes_in_use);
    gcd_json_number(row, "bytes_padding", usage.bytes_padding);
    gcd_json_number(row, "bytes_reserved", usage.bytes_reserved);
    gcd_json_number(row, "bytes_pinned", usage.bytes_pinned);
}

static json_t *add_client(json_t *rows, const struct gcd_client *client)
{
    json_t *row = gcd_json_row(rows, client->id);
    gcd_json_number(row, "pid", (uint64_t)client->pid);
    gcd_json_text(row, "name", client->name);
    return row;
}

static void describe_memory(json_t *root, const struct gcd_user *asker)
{
    json_t *devices = gcd_json_array(root, "devices"), *clients = gcd_json_array(root, "clients");
    const struct gcd_client *client;
    for (uint32_t i = 0; i < gcd_device_count; i++) {
        set_usage(gcd_json_row(devices, i), gcd_device_usage(&gcd_devices[i]));
        DL_FOREACH(gcd_clients, client) {
            if (!client->tenants[i] || !gcd_user_may_see(asker, client->user))
                continue;
            json_t *row = add_client(clients, client);
            gcd_json_number(row, "device", i);
            set_usage(row, client->tenants[i]->usage);
            const struct gcd_worker *worker = client->tenants[i]->worker;
            gcd_json_text(row, "worker", worker ? worker_kinds[worker->kind] : NULL);
            gcd_json_number(row, "worker_pid", worker ? (uint64_t)gcd_child_pid(worker->child) : 0);
        }
    }
    json_t *users = gcd_json_array(root, "users");
    for (const struct gcd_user *user = gcd_users; user; user = user->next) {
        if (!gcd_user_may_see(asker, user))
            continue;
        json_t *row = json_object();
        json_array_append_new(users, row);
        gcd_json_number(row, "uid", user->uid);
        gcd_json_number(row, "bytes_charged", user->memory_bytes);
        gcd_json_number(row, "bytes_pinned", user->pinned_bytes);
    }
}

static void describe_clients(json_t *root, const struct gcd_user *asker)
{
    json_t *rows = gcd_json_array(root, "clients");
    const struct gcd_client *client;
    DL_FOREACH(gcd_clients, client) {
        if (!gcd_user_may_see(asker, client->user))
            continue;
        json_t *row = add_client(rows, client);
        gcd_json_number(row, "uid", client->user->uid);
        gcd_json_text(row, "transport", client->ring.ring.header ? "ring" : "socket");
        gcd_json_number(row, "connected_ns", client->connected_ns);
        gcd_json_number(row, "handles", client->handle_count);
        gcd_json_number(row, "requests", client->requests);
        gcd_json_number(row, "request_bytes", client->request_bytes);
        gcd_json_number(row, "submits", client->submits);
        gcd_json_number(row, "replays", client->replays);
        gcd_json_number(row, "weight", client->weight);
        uint64_t device_ns = 0;
        for (uint32_t i = 0; i < gcd_device_count; i++)
            device_ns += client->tenants[i] ? client->tenants[i]->device_ns : 0;
        gcd_json_number(row, "device_ns", device_ns);
    }
}

static void add_stream(json_t *rows, const struct gcd_stream *stream)
{
    static const char *const flag_names[] = {"non-blocking", "per-thread", "default"};
    json_t *row = gcd_json_row(rows, stream->id);
    gcd_json_number(row, "client", stream->tenant->client->id);
    gcd_json_number(row, "device", stream->tenant->device->id);
    json_object_set_new(row, "priority", json_integer(stream->priority));
    set_names(row, "flags", stream->flags, flag_names, GCD_COUNT_OF(flag_names));
    gcd_json_number(row, "created_ns", stream->created_ns);
    gcd_json_number(row, "queue_depth", stream->queue_depth);
    gcd_json_number(row, "queued", stream->queued);
    const struct gcd_op *op;
    uint64_t in_flight = 0;
    DL_FOREACH(stream->flight, op)
        in_flight += gcd_op_length(op);
    gcd_json_number(row, "in_flight", in_flight);
    gcd_json_number(row, "launches", stream->launches);
    gcd_json_number(row, "checked_launches", stream->checked_launches);
    gcd_json_number(row, "graph_launches", stream->graph_launches);
    gcd_json_text(row, "error", stream->error ? gcp_status_name(stream->error->code) : NULL);
}

static void describe_streams(json_t *root, const struct gcd_user *asker)
{
    json_t *rows = gcd_json_array(root, "streams");
    const struct gcd_client *client;
    const struct gcd_stream *stream;
    DL_FOREACH(gcd_clients, client)
        for (uint32_t i = 0; i < gcd_device_count && gcd_user_may_see(asker, client->user); i++)
            DL_FOREACH(client->tenants[i] ? client->tenants[i]->streams : NULL, stream)
                add_stream(rows, stream);
}

static void describe_cache(json_t *root, const struct gcd_user *asker)
{
    gcd_json_number(root, "entries", HASH_COUNT(gcd_cache.images));
    gcd_json_number(root, "compiles", gcd_cache.compiles);
    gcd_json_number(root, "hits", gcd_cache.hits);
    gcd_json_number(root, "bytes", gcd_cache.bytes);
    gcd_json_number(root, "disk_hits", gcd_cache.disk_hits);
    gcd_json_number(root, "disk_bytes", gcd_disk_bytes());
    json_t *rows = gcd_json_array(root, "items");
    for (const struct gcd_image *image = gcd_cache.images; image; image = image->hh.next) {
        if (!asker->is_admin && image->domain != asker->domain)
            continue;
        char key[2 * GCD_KEY_BYTES + 1];
        json_t *row = json_object();
        json_array_append_new(rows, row);
        gcd_json_text(row, "key", sodium_bin2hex(key, sizeof key, image->key, sizeof image->key));
        gcd_json_text(row, "label", *image->label ? image->label : "kernel.cu");
        gcd_json_text(row, "arch", image->arch);
        gcd_json_number(row, "bytes", image->size);
        gcd_json_number(row, "hits", image->hits);
    }
}

int gcd_serve_inspect(struct gcd_request *request, struct gcp_error *error)
{
    static const struct {
        const char *name;
        void (*describe)(json_t *root, const struct gcd_user *asker);
    } topics[] = {
        {"devices", describe_devices},
        {"mem", describe_memory},
        {"clients", describe_clients},
        {"streams", describe_streams},
        {"cache", describe_cache},
        {"workloads", gcd_workloads_describe},
        {"published", gcd_publications_describe},
        {"activity", gcd_activity_describe},
        {"health", gcd_health_describe},
    };
    gcp_str name = request->message.inspect.topic;
    size_t topic = 0;
    while (topic < GCD_COUNT_OF(topics) && !gcp_str_is(name, topics[topic].name))
        topic++;
    if (topic == GCD_COUNT_OF(topics))
        return gcp_fail(error, GCP_ERR_NOT_FOUND,
                        "no topic is named \"%.*s\"; there are devices, mem, clients, streams, "
                        "cache, workloads, published, activity and health",
                        (int)GCP_MIN(name.size, 100), name.size ? name.data : "");
    int status = gcd_request_catch_up(request, NULL);
    if (status)
        return status;

    json_t *root = json_object();
    topics[topic].describe(root, request->client->user);
    char *text = json_dumps(root, JSON_COMPACT);
    json_decref(root);
    if (!text)
        gcd_out_of_memory();
    if (strlen(text) < GCP_MAX_FRAME - 64)
        gcd_request_reply(request, GCP_MESSAGE(text, gcp_str_of(text)), -1);
    else
        status = gcp_fail(error, GCP_ERR_LIMIT, "the answer does not fit in a frame");
    free(text);
    return status;
}

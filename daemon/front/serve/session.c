/* Requests about the connection itself, and its devices. */
#include "daemon/front/device/load.h"
#include "daemon/front/serve/request.h"

void gcd_client_weigh(struct gcd_client *client)
{
    const struct gcd_limits *limits = &client->user->limits;
    uint32_t asked = GCP_MIN(client->asked_weight, limits->max_weight);
    client->weight = GCP_MAX(asked * limits->weight / GCP_DEFAULT_WEIGHT, 1);
    for (uint32_t i = 0; i < gcd_device_count; i++)
        for (int level = 0; client->tenants[i] && level < GCD_PRIORITIES; level++)
            client->tenants[i]->shares[level].weight = client->weight;
}

int gcd_serve_hello(struct gcd_request *request, struct gcp_error *error)
{
    struct gcd_client *client = request->client;
    const struct gcp_msg_hello *hello = &request->message.hello;
    if (client->greeted)
        return gcp_fail(error, GCP_ERR_STATE, "hello has been said already");
    if (hello->version != GCP_VERSION)
        return gcp_fail(error, GCP_ERR_VERSION,
                        "the client speaks version %u of the protocol, and this daemon version %d",
                        hello->version, GCP_VERSION);
    if (hello->flags & ~(uint32_t)GCP_HELLO_PRIVATE_WORKER)
        return gcp_fail(error, GCP_ERR_ARGUMENT, "unknown connection flags %#x", hello->flags);
    if (hello->weight > GCP_MAX_WEIGHT)
        return gcp_fail(error, GCP_ERR_ARGUMENT, "a weight of %u is past the limit of %d",
                        hello->weight, GCP_MAX_WEIGHT);
    client->asked_weight = hello->weight ? hello->weight : GCP_DEFAULT_WEIGHT;
    gcd_client_weigh(client);
    client->wants_private_worker = hello->flags & GCP_HELLO_PRIVATE_WORKER;
    client->greeted = true;
    GCD_HANDLE_CLOSE(client->hello_timer);
    int fd = hello->features & GCP_FEATURE_RING ? gcd_client_open_ring(client) : -1;
    uint32_t features = fd >= 0 ? hello->features & (GCP_FEATURE_RING | GCP_FEATURE_WAKES) : 0;
    return gcd_request_reply(
        request, GCP_MESSAGE(welcome, GCP_VERSION, features, client->id, gcd_device_count, fd >= 0),
        fd);
}

int gcd_serve_device_info(struct gcd_request *request, struct gcp_error *error)
{
    struct gcd_device *device;
    int status = gcd_device_find(request->message.device_info.device, &device, error);
    if (status)
        return status;
    const struct gcb_device_info *info = &device->info;
    return gcd_request_reply(
        request,
        GCP_MESSAGE(device, gcp_str_of(device->backend), device->ordinal, gcp_str_of(info->name),
                    gcp_str_of(info->arch), info->memory_bytes, info->processors, info->warp_size,
                    info->max_threads, info->max_shared_bytes, gcd_device_abilities(device),
                    info->formats, info->gigaflops),
        -1);
}

int gcd_serve_device_pick(struct gcd_request *request, struct gcp_error *error)
{
    struct gcd_device *device;
    int status = gcd_device_pick(request->client, &request->message.device_pick, &device, error);
    return status ? status : gcd_request_reply(request, GCP_MESSAGE(picked, device->id), -1);
}

int gcd_serve_release(struct gcd_request *request, struct gcp_error *error)
{
    return gcd_handle_release(request->client, request->message.release.handle, error);
}

int gcd_serve_ping(struct gcd_request *request, struct gcp_error *error)
{
    (void)error;
    int status = gcd_request_catch_up(request, request->client);
    return status ? status : gcd_request_reply(request, GCP_MESSAGE(ok), -1);
}

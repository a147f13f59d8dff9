/* Opening a device: its properties, its context, and the start of the other parts. */
#include "backends/cuda/device.h"

#include <stdio.h>
#include <stdlib.h>

#include "backends/gpu/warmup.h"

/* A context has a stack for each thread that the device can hold. The rest was measured on an
 * H100, where the sum is 526 MiB. */
#define CONTEXT_STACK_BYTES 1024
#define CONTEXT_OTHER_BYTES ((uint64_t)262 << 20)

struct gcb_cuda_device gcb_cuda_device;

static int find_device(uint32_t ordinal, struct gcp_error *error)
{
    int count, status = GCB_CU(error, cuDeviceGetCount, &count);

    if (status)
        return status;
    if (ordinal >= (uint32_t)count)
        return gcp_fail(error, GCP_ERR_NOT_FOUND,
                        "there is no cuda:%u; the driver finds %d devices", ordinal, count);
    return GCB_CU(error, cuDeviceGet, &gcb_cuda_device.handle, (int)ordinal);
}

static int read_attribute(CUdevice_attribute attribute, uint32_t *out, struct gcp_error *error)
{
    return GCB_CU(error, cuDeviceGetAttribute, (int *)out, attribute, gcb_cuda_device.handle);
}

static int describe_device(struct gcb_device_info *info, struct gcp_error *error)
{
    CUdevice device = gcb_cuda_device.handle;
    struct gcb_properties *has = &info->properties;
    uint32_t cooperative = 0;
    const struct {
        CUdevice_attribute attribute;
        uint32_t *value;
    } wanted[] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &has->compute_major},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &has->compute_minor},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, &has->clock_khz},
        {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, &has->memory_clock_khz},
        {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, &has->memory_bus_bits},
        {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, &has->l2_cache_bytes},
        {CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, &has->constant_bytes},
        {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, &has->block_registers},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, &has->block_static_shared_bytes},
        {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, &has->processor_registers},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, &has->processor_shared_bytes},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, &has->processor_threads},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, &has->processor_blocks},
        {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, &has->copy_engines},
        {CU_DEVICE_ATTRIBUTE_INTEGRATED, &has->integrated},
        {CU_DEVICE_ATTRIBUTE_ECC_ENABLED, &has->ecc},
        {CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, &has->pci_domain},
        {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, &has->pci_bus},
        {CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, &has->pci_device},
        {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, &cooperative},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &info->processors},
        {CU_DEVICE_ATTRIBUTE_WARP_SIZE, &info->warp_size},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &info->max_threads},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, &info->max_block[0]},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, &info->max_block[1]},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, &info->max_block[2]},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, &info->max_grid[0]},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, &info->max_grid[1]},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, &info->max_grid[2]},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, &info->max_shared_bytes},
    };
    size_t memory_bytes;

    for (size_t i = 0; i < sizeof wanted / sizeof wanted[0]; i++)
        if (read_attribute(wanted[i].attribute, wanted[i].value, error))
            return error->code;
    if (GCB_CU(error, cuDeviceGetName, info->name, sizeof info->name - 1, device) ||
        GCB_CU(error, cuDeviceTotalMem, &memory_bytes, device))
        return error->code;
    snprintf(info->arch, sizeof info->arch, "sm_%u%u", has->compute_major, has->compute_minor);
    info->memory_bytes = memory_bytes;
    info->worker_bytes = CONTEXT_OTHER_BYTES +
                         (uint64_t)info->processors * has->processor_threads * CONTEXT_STACK_BYTES;
    info->flags = GCB_DEVICE_LOADS_NEED_IDLE | GCB_DEVICE_EXPORTS_MEMORY | GCB_DEVICE_GUARDS |
                  GCB_DEVICE_GRAPHS | GCB_DEVICE_PRIORITIES |
                  (cooperative ? GCB_DEVICE_COOPERATIVE : 0);
    info->formats = 1U << GCB_FORMAT_SOURCE | 1U << GCB_FORMAT_PTX | 1U << GCB_FORMAT_CUBIN |
                    1U << GCB_FORMAT_FATBIN;
    /* A multiprocessor has 64 lanes for f32 up to sm_80, and 128 since. An FMA counts as two. */
    info->gigaflops = 1 + (uint64_t)info->processors *
                              (has->compute_major * 10 + has->compute_minor <= 80 ? 64 : 128) * 2 *
                              has->clock_khz / 1000000;
    return 0;
}

static int require_features(struct gcp_error *error)
{
    static const struct {
        CUdevice_attribute attribute;
        const char *ability;
    } features[] = {
        {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, "map memory at a chosen address"},
        {CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
         "export memory as a descriptor"},
        {CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
         "use registered host memory at its own address"},
    };

    for (size_t i = 0; i < sizeof features / sizeof features[0]; i++) {
        uint32_t present;

        if (read_attribute(features[i].attribute, &present, error))
            return error->code;
        if (!present)
            return gcp_fail(error, GCP_ERR_UNSUPPORTED, "%s cannot %s", gcb_cuda_device.info.name,
                            features[i].ability);
    }
    return 0;
}

static int create_context(struct gcb_cuda_device *device, struct gcp_error *error)
{
    if (GCB_CU(error, cuDevicePrimaryCtxRetain, &device->context, device->handle) ||
        GCB_CU(error, cuCtxSetCurrent, device->context) ||
        GCB_CU(error, cuCtxGetStreamPriorityRange, &device->least_priority,
               &device->greatest_priority) ||
        GCB_CU(error, cuStreamCreateWithPriority, &device->service_stream, CU_STREAM_NON_BLOCKING,
               device->greatest_priority))
        return error->code;
    gcb_cuda_driver_watch(device->service_stream);
    return 0;
}

_Static_assert(GCB_PTX_CELL_BYTES == sizeof(uint64_t), "a cell is cleared as one word");

static int create_cells(struct gcb_cuda_device *device, struct gcp_error *error)
{
    size_t bytes = (size_t)GCB_MAX_CELLS * GCB_PTX_CELL_BYTES;

    if (GCB_CU(error, cuMemAlloc, &device->cells, bytes))
        return error->code;
    return GCB_CU(error, cuMemsetD8Async, device->cells, 0, bytes, device->service_stream);
}

static int wait_for_service(struct gcp_error *error)
{
    return GCB_CU(error, cuStreamSynchronize, gcb_cuda_device.service_stream);
}

static int warm_up(struct gcp_error *error)
{
    struct gcb_lane *lane = (struct gcb_lane *)gcb_cuda_device.service_stream;
    struct gcb_rehearsal rehearsal = {&gcb_cuda_backend, &gcb_cuda_device.info,
                                      &gcb_cuda_move_kernel, lane, wait_for_service};

    if (gcb_clock_start(&gcb_cuda_events, lane, error))
        return error->code;
    return gcb_warm_up(&rehearsal, error);
}

int gcb_cuda_open(const struct gcb_open_options *options, struct gcb_device_info *out,
                  struct gcp_error *error)
{
    /* Streams that share a hardware queue wait for each other, and by default there are 8 queues.
     * Each queue for copies adds about 20 ms to replacing a worker, so there are fewer of those.
     * Loading code lazily, the driver's own included, would wait for running kernels. */
    if (setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0) ||
        setenv("CUDA_DEVICE_MAX_COPY_CONNECTIONS", "16", 0) ||
        setenv("CUDA_MODULE_LOADING", "EAGER", 1))
        return gcp_fail_errno(error, "setenv");

    if (gcb_cuda_driver_init(error) || find_device(options->ordinal, error) ||
        describe_device(&gcb_cuda_device.info, error) || require_features(error) ||
        create_context(&gcb_cuda_device, error) ||
        gcb_cuda_memory_init(options->address_hint, error) ||
        create_cells(&gcb_cuda_device, error) || gcb_cuda_counters_init(error) ||
        gcb_cuda_kernels_load(error) || gcb_cuda_transfer_init(error) ||
        gcb_cuda_annex_warm_up(error) || warm_up(error))
        return error->code;
    *out = gcb_cuda_device.info;
    return 0;
}

void gcb_cuda_attach_thread(void)
{
    /* If this fails, so does the thread's next call, which can report it. */
    gcb_cu.cuCtxSetCurrent(gcb_cuda_device.context);
}

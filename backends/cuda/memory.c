/* Slabs of device memory, by the virtual memory API, and registered host memory. */
#include <fcntl.h>
#include <stdlib.h>

#include "backends/cuda/device.h"

/* The slab range is this many times the device's memory, so that it is not the gaps between slabs
 * that make a large one fail. */
#define ADDRESS_FACTOR 4

struct gcb_slab {
    CUdeviceptr address;
    size_t size;
    bool is_borrowed; /* Its addresses are reserved for it alone. */
};

static CUmemAllocationProp slab_properties(void)
{
    return (CUmemAllocationProp){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = gcb_cuda_device.handle},
    };
}

int gcb_cuda_memory_init(uint64_t address_hint, struct gcp_error *error)
{
    struct gcb_device_info *info = &gcb_cuda_device.info;
    uint64_t size = (info->memory_bytes / GCB_SLAB_GRANULE + 1) * GCB_SLAB_GRANULE * ADDRESS_FACTOR;
    CUmemAllocationProp properties = slab_properties();
    CUdeviceptr base;
    size_t granule;

    if (GCB_CU(error, cuMemGetAllocationGranularity, &granule, &properties,
               CU_MEM_ALLOC_GRANULARITY_MINIMUM))
        return error->code;
    if (granule == 0 || GCB_SLAB_GRANULE % granule != 0)
        return gcp_fail(error, GCP_ERR_UNSUPPORTED,
                        "%s maps memory in units of %zu bytes, which do not divide a slab",
                        info->name, granule);
    if (gcb_cu.cuMemAddressReserve(&base, size, GCB_SLAB_GRANULE, address_hint, 0) &&
        GCB_CU(error, cuMemAddressReserve, &base, size, GCB_SLAB_GRANULE, 0, 0))
        return error->code;
    info->address_base = base;
    info->address_bytes = size;
    return 0;
}

/* The mapping holds the memory, so the caller releases the handle in any case. */
static int map_slab(uint64_t address, uint64_t size, CUmemGenericAllocationHandle handle,
                    bool read_only, struct gcb_slab **out, struct gcp_error *error)
{
    CUmemAccessDesc access = {slab_properties().location, read_only
                                                              ? CU_MEM_ACCESS_FLAGS_PROT_READ
                                                              : CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    struct gcb_slab *slab = malloc(sizeof *slab);
    int status;

    if (!slab)
        return gcp_fail(error, GCP_ERR_NO_MEMORY, "no host memory for a slab");
    *slab = (struct gcb_slab){address, size, false};
    status = GCB_CU(error, cuMemMap, address, size, 0, handle, 0);
    if (status) {
        free(slab);
        return status;
    }
    status = GCB_CU(error, cuMemSetAccess, address, size, &access, 1);
    if (status)
        gcb_cuda_slab_destroy(slab);
    else
        *out = slab;
    return status;
}

int gcb_cuda_slab_clear(const struct gcb_slab *slab, struct gcp_error *error)
{
    CUstream stream = gcb_cuda_device.service_stream;

    if (GCB_CU(error, cuMemsetD32Async, slab->address, 0, slab->size / 4, stream))
        return error->code;
    return GCB_CU(error, cuStreamSynchronize, stream);
}

static int zero_and_export(const struct gcb_slab *slab, CUmemGenericAllocationHandle handle,
                           int *out_fd, struct gcp_error *error)
{
    int fd = -1;

    if (gcb_cuda_slab_clear(slab, error) || GCB_CU(error, cuMemExportToShareableHandle, &fd, handle,
                                                   CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0))
        return error->code;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    *out_fd = fd;
    return 0;
}

int gcb_cuda_slab_create(uint64_t address, uint64_t size, struct gcb_slab **out_slab, int *out_fd,
                         struct gcp_error *error)
{
    CUmemAllocationProp properties = slab_properties();
    CUmemGenericAllocationHandle handle;
    struct gcb_slab *slab = NULL;
    int status = GCB_CU(error, cuMemCreate, &handle, size, &properties, 0);

    if (status)
        return status;
    status = map_slab(address, size, handle, false, &slab, error);
    if (!status)
        status = zero_and_export(slab, handle, out_fd, error);
    if (status)
        gcb_cuda_slab_destroy(slab);
    else
        *out_slab = slab;
    gcb_cu.cuMemRelease(handle);
    return status;
}

int gcb_cuda_slab_import(uint64_t address, uint64_t size, int fd, bool read_only,
                         struct gcb_slab **out_slab, struct gcp_error *error)
{
    CUmemGenericAllocationHandle handle;
    /* The driver takes the descriptor itself in place of a pointer, and does not close it. */
    int status = GCB_CU(error, cuMemImportFromShareableHandle, &handle, (void *)(intptr_t)fd,
                        CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);

    if (status)
        return status;
    status = map_slab(address, size, handle, read_only, out_slab, error);
    gcb_cu.cuMemRelease(handle);
    return status;
}

static int check_peer(uint32_t ordinal, struct gcp_error *error)
{
    CUdevice own = gcb_cuda_device.handle, lender;
    int reaches = 1;

    if (GCB_CU(error, cuDeviceGet, &lender, (int)ordinal) ||
        (lender != own && GCB_CU(error, cuDeviceCanAccessPeer, &reaches, own, lender)))
        return error->code;
    return reaches ? 0 : gcp_fail(error, GCP_ERR_UNSUPPORTED, "cuda:%u is not a peer", ordinal);
}

int gcb_cuda_slab_borrow(uint32_t ordinal, uint64_t size, int fd, struct gcb_slab **out_slab,
                         uint64_t *out_address, struct gcp_error *error)
{
    CUdeviceptr address;

    if (check_peer(ordinal, error) ||
        GCB_CU(error, cuMemAddressReserve, &address, size, GCB_SLAB_GRANULE, 0, 0))
        return error->code;
    if (gcb_cuda_slab_import(address, size, fd, false, out_slab, error)) {
        gcb_cu.cuMemAddressFree(address, size);
        return error->code;
    }
    (*out_slab)->is_borrowed = true;
    *out_address = address;
    return 0;
}

void gcb_cuda_slab_destroy(struct gcb_slab *slab)
{
    if (slab)
        gcb_cu.cuMemUnmap(slab->address, slab->size);
    if (slab && slab->is_borrowed)
        gcb_cu.cuMemAddressFree(slab->address, slab->size);
    free(slab);
}

int gcb_cuda_host_register(void *memory, size_t size, uint64_t *out_address,
                           struct gcp_error *error)
{
    CUdeviceptr address;
    int status = GCB_CU(error, cuMemHostRegister, memory, size, CU_MEMHOSTREGISTER_DEVICEMAP);

    if (status)
        return status;
    /* The two differ if another visible device cannot use host addresses. */
    status = GCB_CU(error, cuMemHostGetDevicePointer, &address, memory, 0);
    if (!status && address != (uintptr_t)memory)
        status = gcp_fail(error, GCP_ERR_UNSUPPORTED,
                          "the driver maps host memory at another address; hide the machine's "
                          "older GPUs with CUDA_VISIBLE_DEVICES");
    if (status)
        gcb_cu.cuMemHostUnregister(memory);
    else
        *out_address = address;
    return status;
}

void gcb_cuda_host_unregister(void *memory)
{
    gcb_cu.cuMemHostUnregister(memory);
}

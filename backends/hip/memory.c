/* Slabs that end with the worker, and registered host memory. */
#include <stdlib.h>

#include "backends/hip/device.h"

int gcb_hip_slab_clear(const struct gcb_slab *slab, struct gcp_error *error)
{
    if (GCB_HIP(error, hipMemsetD32Async, slab->address, 0, slab->size / 4,
                gcb_hip_device.service.stream))
        return error->code;
    return gcb_hip_wait_for_service(error);
}

int gcb_hip_slab_allocate(uint64_t size, struct gcb_slab **out_slab, uint64_t *out_address,
                          struct gcp_error *error)
{
    struct gcb_slab *slab = calloc(1, sizeof *slab);

    if (!slab)
        return gcp_fail(error, GCP_ERR_NO_MEMORY, "no host memory for a slab");
    slab->size = size;
    if (GCB_HIP(error, hipMalloc, &slab->address, size)) {
        free(slab);
        return error->code;
    }
    if (gcb_hip_slab_clear(slab, error)) {
        gcb_hip_slab_destroy(slab);
        return error->code;
    }
    *out_slab = slab;
    *out_address = (uintptr_t)slab->address;
    return 0;
}

/* Not hipMemcpy, whose stream may share a queue with a client's long kernel. */
static int copy_and_wait(void *to, const void *from, size_t size, hipMemcpyKind kind,
                         struct gcp_error *error)
{
    if (GCB_HIP(error, hipMemcpyAsync, to, from, size, kind, gcb_hip_device.service.stream))
        return error->code;
    return gcb_hip_wait_for_service(error);
}

int gcb_hip_slab_read(struct gcb_slab *slab, void *to, struct gcp_error *error)
{
    return copy_and_wait(to, slab->address, slab->size, hipMemcpyDeviceToHost, error);
}

int gcb_hip_slab_write(struct gcb_slab *slab, const void *from, struct gcp_error *error)
{
    return copy_and_wait(slab->address, from, slab->size, hipMemcpyHostToDevice, error);
}

void gcb_hip_slab_destroy(struct gcb_slab *slab)
{
    if (slab && slab->is_exported)
        gcb_hip_slab_unmap(slab);
    else if (slab)
        (void)gcb_hip.hipFree(slab->address);
    free(slab);
}

/* Such memory is fine-grained: the device does not cache it, so the host sees each write. */
int gcb_hip_host_register(void *memory, size_t size, uint64_t *out_address, struct gcp_error *error)
{
    void *address;

    if (GCB_HIP(error, hipHostRegister, memory, size, hipHostRegisterMapped))
        return error->code;
    if (GCB_HIP(error, hipHostGetDevicePointer, &address, memory, 0)) {
        gcb_hip_host_unregister(memory);
        return error->code;
    }
    *out_address = (uintptr_t)address;
    return 0;
}

void gcb_hip_host_unregister(void *memory)
{
    (void)gcb_hip.hipHostUnregister(memory);
}

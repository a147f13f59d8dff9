/* Copies and fills. The driver has no 8-byte fill, and does a copy or fill within host memory on
 * the calling thread, after waiting for the stream. Nor does it take every pitch. One small kernel
 * does those instead. */
#include "backends/cuda/device.h"
#include "backends/gpu/move.h"

static int max_pitch;

int gcb_cuda_transfer_init(struct gcp_error *error)
{
    return GCB_CU(error, cuDeviceGetAttribute, &max_pitch, CU_DEVICE_ATTRIBUTE_MAX_PITCH,
                  gcb_cuda_device.handle);
}

static int move_by_kernel(struct gcb_lane *lane, struct gcb_move move, struct gcp_error *error)
{
    struct gcb_launch launch = gcb_move_launch(&gcb_cuda_move_kernel, &gcb_cuda_device.info, &move);

    return gcb_cuda_launch(lane, &launch, error);
}

int gcb_cuda_copy(struct gcb_lane *lane, uint64_t to, uint64_t from, uint64_t size, uint32_t flags,
                  struct gcp_error *error)
{
    CUstream stream = gcb_cuda_stream(lane);

    switch (flags & (GCB_COPY_FROM_HOST | GCB_COPY_TO_HOST)) {
    case 0:
        return GCB_CU(error, cuMemcpyDtoDAsync, to, from, size, stream);
    case GCB_COPY_FROM_HOST:
        return GCB_CU(error, cuMemcpyHtoDAsync, to, (const void *)(uintptr_t)from, size, stream);
    case GCB_COPY_TO_HOST:
        return GCB_CU(error, cuMemcpyDtoHAsync, (void *)(uintptr_t)to, from, size, stream);
    default:
        return move_by_kernel(lane, gcb_move_copy(to, from, size), error);
    }
}

/* The driver counts a slice's pitch in rows. 0 if it cannot take this side. */
static size_t rows_in_pitch(const struct gcb_strided *copy, const struct gcb_pitched *side)
{
    if (side->row_pitch > (uint64_t)max_pitch)
        return 0;
    if (copy->depth == 1)
        return copy->height;
    return side->slice_pitch % side->row_pitch || side->slice_pitch > (uint64_t)max_pitch
               ? 0
               : side->slice_pitch / side->row_pitch;
}

int gcb_cuda_copy_strided(struct gcb_lane *lane, const struct gcb_strided *copy,
                          struct gcp_error *error)
{
    bool from_host = copy->flags & GCB_COPY_FROM_HOST, to_host = copy->flags & GCB_COPY_TO_HOST;
    CUDA_MEMCPY3D box = {
        .srcMemoryType = from_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .srcHost = (const void *)(uintptr_t)copy->from.address,
        .srcDevice = copy->from.address,
        .srcPitch = copy->from.row_pitch,
        .srcHeight = rows_in_pitch(copy, &copy->from),
        .dstMemoryType = to_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
        .dstHost = (void *)(uintptr_t)copy->to.address,
        .dstDevice = copy->to.address,
        .dstPitch = copy->to.row_pitch,
        .dstHeight = rows_in_pitch(copy, &copy->to),
        .WidthInBytes = copy->width,
        .Height = copy->height,
        .Depth = copy->depth,
    };

    if (box.srcHeight && box.dstHeight && !(from_host && to_host)) {
        /* Within a device it may refuse any pitch that it has not chosen itself. */
        CUresult result = gcb_cu.cuMemcpy3DAsync(&box, gcb_cuda_stream(lane));

        if (result != CUDA_ERROR_INVALID_VALUE)
            return gcb_cuda_check(result, "cuMemcpy3DAsync", error);
    }
    return move_by_kernel(lane, gcb_move_strided(copy), error);
}

int gcb_cuda_copy_now(uint64_t to, uint64_t from, uint64_t size, struct gcp_error *error)
{
    CUstream stream = gcb_cuda_device.service_stream;

    if (size && GCB_CU(error, cuMemcpyDtoDAsync, to, from, size, stream))
        return error->code;
    return GCB_CU(error, cuStreamSynchronize, stream);
}

int gcb_cuda_fill(struct gcb_lane *lane, uint64_t to, uint64_t size, uint64_t pattern,
                  uint32_t width, uint32_t flags, struct gcp_error *error)
{
    CUstream stream = gcb_cuda_stream(lane);

    if (!gcb_move_is_memset(to, width, flags))
        return move_by_kernel(lane, gcb_move_fill(to, size, pattern, width), error);
    if (width == 4)
        return GCB_CU(error, cuMemsetD32Async, to, (uint32_t)pattern, size / 4, stream);
    if (width == 2)
        return GCB_CU(error, cuMemsetD16Async, to, (uint16_t)pattern, size / 2, stream);
    return GCB_CU(error, cuMemsetD8Async, to, (uint8_t)pattern, size, stream);
}

/* Lanes, launches and fences, which are one driver call each. */
#include "backends/cuda/call.h"

int gcb_cuda_lane_create(int priority, struct gcb_lane **out, struct gcp_error *error)
{
    int least = gcb_cuda_device.least_priority, greatest = gcb_cuda_device.greatest_priority;
    /* CUDA's default is its lowest, so normal goes in the middle to leave room below. */
    int level = priority < 0 ? least : priority > 0 ? greatest : (least + greatest) / 2;
    CUstream stream;
    int status = GCB_CU(error, cuStreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, level);

    if (!status)
        *out = (struct gcb_lane *)stream;
    return status;
}

/* The device starts it only when all its blocks fit at once. cuLaunchCooperativeKernel() cannot
 * take the parameters as one buffer. */
__attribute__((noinline)) static int launch_cooperative(struct gcb_lane *lane,
                                                        const struct gcb_launch *launch,
                                                        const struct call *call,
                                                        struct gcp_error *error)
{
    CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {launch->grid[0],      launch->grid[1],
                             launch->grid[2],      launch->block[0],
                             launch->block[1],     launch->block[2],
                             launch->shared_bytes, gcb_cuda_stream(lane),
                             &attribute,           1};

    return GCB_CU(error, cuLaunchKernelEx, &config, call->function, NULL, call->extra);
}

int gcb_cuda_launch(struct gcb_lane *lane, const struct gcb_launch *launch, struct gcp_error *error)
{
    const uint32_t *grid = launch->grid, *block = launch->block;
    CUdeviceptr annex = 0;
    struct call call;

    if (needs_annex(launch) && gcb_cuda_annex_for_lane(lane, launch, &annex, error))
        return error->code;
    prepare_call(launch, annex, &call);
    if (launch->cooperative)
        return launch_cooperative(lane, launch, &call, error);
    return GCB_CU(error, cuLaunchKernel, call.function, grid[0], grid[1], grid[2], block[0],
                  block[1], block[2], launch->shared_bytes, gcb_cuda_stream(lane), NULL,
                  call.extra);
}

int gcb_cuda_resume(struct gcb_lane *lane, uint32_t cell, struct gcp_error *error)
{
    return GCB_CU(error, cuStreamWriteValue64, gcb_cuda_stream(lane), gcb_cuda_cell(cell), 0,
                  CU_STREAM_WRITE_VALUE_DEFAULT);
}

int gcb_cuda_fence(struct gcb_lane *lane, uint64_t *word, uint64_t value, struct gcp_error *error)
{
    /* By default the write follows a system-wide memory barrier. */
    return GCB_CU(error, cuStreamWriteValue64, gcb_cuda_stream(lane), (uintptr_t)word, value,
                  CU_STREAM_WRITE_VALUE_DEFAULT);
}

int gcb_cuda_lane_check(struct gcb_lane *lane, struct gcp_error *error)
{
    CUresult result = gcb_cu.cuStreamQuery(gcb_cuda_stream(lane));

    if (result == CUDA_ERROR_NOT_READY)
        return 0;
    return gcb_cuda_check(result, "the device stopped", error);
}

/* A launch as the driver takes it, alone or as a graph's node. */
#ifndef GCB_CUDA_CALL_H
#define GCB_CUDA_CALL_H

#include "backends/cuda/device.h"

/* It points into itself. */
struct call {
    CUfunction function;
    void **extra; /* Passes the parameters as one buffer. NULL if there are none. */
    void *list[5];
    size_t param_bytes;
    _Alignas(16) char checked_params[GCB_MAX_PARAM_BYTES];
};

static inline bool needs_annex(const struct gcb_launch *launch)
{
    return launch->checked && gcb_ptx_needs_annex(&launch->kernel->layout, launch);
}

static inline void prepare_call(const struct gcb_launch *launch, CUdeviceptr annex,
                                struct call *call)
{
    const struct gcb_kernel *kernel = launch->kernel;

    if (launch->checked)
        gcb_ptx_fill(&kernel->layout, launch, gcb_cuda_cell(launch->cell), annex,
                     call->checked_params);
    call->function = launch->checked ? kernel->clone : kernel->function;
    call->param_bytes = launch->checked ? kernel->layout.param_bytes : kernel->param_bytes;
    call->list[0] = CU_LAUNCH_PARAM_BUFFER_POINTER;
    call->list[1] = launch->checked ? call->checked_params : (void *)launch->params;
    call->list[2] = CU_LAUNCH_PARAM_BUFFER_SIZE;
    call->list[3] = &call->param_bytes;
    call->list[4] = CU_LAUNCH_PARAM_END;
    call->extra = call->param_bytes ? call->list : NULL;
}

#endif

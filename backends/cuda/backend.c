/* The CUDA back end's function table, and its probe. */
#include <stdio.h>

#include "backends/cuda/compile.h"
#include "backends/cuda/device.h"
#include "backends/cuda/toolkit.h"

static void probe(struct gcb_probe *out, struct gcp_error *error)
{
    const struct gcb_cuda_toolkit *toolkit;
    int count = 0;

    *out = (struct gcb_probe){0};
    if (gcb_cuda_driver_init(error) || GCB_CU(error, cuDeviceGetCount, &count))
        return;
    if (count == 0) {
        gcp_error_set(error, GCP_ERR_NOT_FOUND, "the CUDA driver finds no device");
        return;
    }
    out->device_count = count;
    toolkit = gcb_cuda_toolkit();
    if (toolkit->has_nvrtc)
        snprintf(out->compiler, sizeof out->compiler, "NVRTC %d.%d", toolkit->version / 1000,
                 toolkit->version % 1000 / 10);
}

const struct gcb_backend gcb_cuda_backend = {
    .interface_version = GCB_INTERFACE_VERSION,
    .name = "cuda",
    .probe = probe,
    .compile = gcb_cuda_compile,
    .open = gcb_cuda_open,
    .attach_thread = gcb_cuda_attach_thread,
    .slab_create = gcb_cuda_slab_create,
    .slab_import = gcb_cuda_slab_import,
    .slab_clear = gcb_cuda_slab_clear,
    .slab_borrow = gcb_cuda_slab_borrow,
    .slab_destroy = gcb_cuda_slab_destroy,
    .copy_now = gcb_cuda_copy_now,
    .host_register = gcb_cuda_host_register,
    .host_unregister = gcb_cuda_host_unregister,
    .module_load = gcb_cuda_module_load,
    .module_unload = gcb_cuda_module_unload,
    .module_kernel = gcb_cuda_module_kernel,
    .module_variable = gcb_cuda_module_variable,
    .module_variables = gcb_cuda_module_variables,
    .occupancy = gcb_cuda_occupancy,
    .graph_create = gcb_cuda_graph_create,
    .graph_destroy = gcb_cuda_graph_destroy,
    .gemm_prepare = gcb_cuda_gemm_prepare,
    .lane_create = gcb_cuda_lane_create,
    .launch = gcb_cuda_launch,
    .gemm = gcb_cuda_gemm,
    .resume = gcb_cuda_resume,
    .copy = gcb_cuda_copy,
    .copy_strided = gcb_cuda_copy_strided,
    .fill = gcb_cuda_fill,
    .graph_update = gcb_cuda_graph_update,
    .graph_launch = gcb_cuda_graph_launch,
    .graph_signal = gcb_cuda_graph_signal,
    .fence = gcb_cuda_fence,
    .stamp = gcb_clock_stamp,
    .stamp_read = gcb_clock_read,
    .check = gcb_cuda_lane_check,
    .idle = gcb_cuda_idle,
};

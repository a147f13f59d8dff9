/* The HIP back end's function table, and its probe. */
#include <stdio.h>

#include "backends/hip/compile.h"
#include "backends/hip/device.h"

static void probe(struct gcb_probe *out, struct gcp_error *error)
{
    uint32_t count;

    *out = (struct gcb_probe){0};
    /* A worker compiles its own kernels, so a device is of no use without hiprtc. */
    if (gcb_hip_runtime_init(&count, error) || gcb_hiprtc_open(error))
        return;
    out->device_count = count;
    /* hiprtcVersion gives 9.0 in every release. */
    snprintf(out->compiler, sizeof out->compiler, "hiprtc %d.%d.%d",
             gcb_hip.version / GCB_HIP_VERSION(1, 0),
             gcb_hip.version % GCB_HIP_VERSION(1, 0) / GCB_HIP_VERSION(0, 1),
             gcb_hip.version % GCB_HIP_VERSION(0, 1));
}

const struct gcb_backend gcb_hip_backend = {
    .interface_version = GCB_INTERFACE_VERSION,
    .name = "hip",
    .probe = probe,
    .compile = gcb_hip_compile,
    .open = gcb_hip_open,
    .attach_thread = gcb_hip_attach_thread,
    .slab_create = gcb_hip_slab_create,
    .slab_import = gcb_hip_slab_import,
    .slab_clear = gcb_hip_slab_clear,
    .slab_borrow = gcb_hip_slab_borrow,
    .slab_allocate = gcb_hip_slab_allocate,
    .slab_read = gcb_hip_slab_read,
    .slab_write = gcb_hip_slab_write,
    .slab_destroy = gcb_hip_slab_destroy,
    .copy_now = gcb_hip_copy_now,
    .host_register = gcb_hip_host_register,
    .host_unregister = gcb_hip_host_unregister,
    .module_load = gcb_hip_module_load,
    .module_unload = gcb_hip_module_unload,
    .module_kernel = gcb_hip_module_kernel,
    .module_variable = gcb_hip_module_variable,
    .module_variables = gcb_hip_module_variables,
    .occupancy = gcb_hip_occupancy,
    .graph_create = gcb_hip_graph_create,
    .graph_destroy = gcb_hip_graph_destroy,
    .gemm_prepare = gcb_hip_gemm_prepare,
    .lane_create = gcb_hip_lane_create,
    .launch = gcb_hip_launch,
    .gemm = gcb_hip_gemm,
    .resume = gcb_hip_resume,
    .copy = gcb_hip_copy,
    .copy_strided = gcb_hip_copy_strided,
    .fill = gcb_hip_fill,
    .graph_update = gcb_hip_graph_update,
    .graph_launch = gcb_hip_graph_launch,
    .fence = gcb_hip_fence,
    .stamp = gcb_clock_stamp,
    .stamp_read = gcb_clock_read,
    .check = gcb_hip_lane_check,
    .idle = gcb_hip_idle,
};

/* The open device, and the worker's side of the back end. backend.h has the contracts of the
 * functions that are members of gcb_backend. */
#ifndef GCB_CUDA_DEVICE_H
#define GCB_CUDA_DEVICE_H

#include "backends/backend.h"
#include "backends/cuda/driver.h"
#include "backends/cuda/ptx/guard.h"
#include "backends/gpu/clock.h"
#include "backends/image.h"

/* Written by gcb_cuda_open() alone. */
struct gcb_cuda_device {
    CUdevice handle;
    CUcontext context;
    /* The service thread's own, at the highest priority. No client's work is ever queued on it. */
    CUstream service_stream;
    CUdeviceptr cells; /* GCB_MAX_CELLS of them. */
    int least_priority;
    int greatest_priority;
    struct gcb_device_info info;
};

extern struct gcb_cuda_device gcb_cuda_device;

struct gcb_kernel {
    CUfunction function;
    size_t param_bytes;  /* The driver refuses a buffer with padding after the last parameter. */
    bool waits;          /* The function does as a clone that can start early. */
    CUfunction clone;    /* NULL unless it can run checked. */
    const char *refusal; /* Why not, if its image has guards. */
    struct gcb_ptx_layout layout;
};

struct gcb_module {
    CUmodule handle;
    void *bytes; /* What `image` points into. */
    struct gcb_image image;
    struct gcb_module *twin; /* With GCB_IMAGE_TWINNED, unless it would not load. */
    size_t kernel_count;
    struct gcb_kernel *kernels;
    const char **symbols; /* One for each kernel. They belong to the driver. */
    struct gcb_variable *variables;
    size_t variable_count;
    bool lacks_variables; /* It may have some that are not listed. */
};

static inline CUdeviceptr gcb_cuda_cell(uint32_t cell)
{
    return gcb_cuda_device.cells + (CUdeviceptr)cell * GCB_PTX_CELL_BYTES;
}

/* A lane is its stream's handle, so that queueing work reads no memory of ours. */
static inline CUstream gcb_cuda_stream(struct gcb_lane *lane)
{
    return (CUstream)lane;
}

/* device.c */

int gcb_cuda_open(const struct gcb_open_options *options, struct gcb_device_info *out,
                  struct gcp_error *error);
void gcb_cuda_attach_thread(void);

/* blas.c */

int gcb_cuda_gemm_prepare(const struct gcb_gemm *gemm, struct gcb_blas *out,
                          struct gcp_error *error);
int gcb_cuda_gemm(struct gcb_lane *lane, const struct gcb_gemm *gemm, struct gcp_error *error);

/* memory.c */

/* Reserves the range for slabs, and puts it in gcb_cuda_device.info. */
int gcb_cuda_memory_init(uint64_t address_hint, struct gcp_error *error);
int gcb_cuda_slab_create(uint64_t address, uint64_t size, struct gcb_slab **out_slab, int *out_fd,
                         struct gcp_error *error);
int gcb_cuda_slab_import(uint64_t address, uint64_t size, int fd, bool read_only,
                         struct gcb_slab **out_slab, struct gcp_error *error);
int gcb_cuda_slab_clear(const struct gcb_slab *slab, struct gcp_error *error);
int gcb_cuda_slab_borrow(uint32_t ordinal, uint64_t size, int fd, struct gcb_slab **out_slab,
                         uint64_t *out_address, struct gcp_error *error);
void gcb_cuda_slab_destroy(struct gcb_slab *slab);
int gcb_cuda_host_register(void *memory, size_t size, uint64_t *out_address,
                           struct gcp_error *error);
void gcb_cuda_host_unregister(void *memory);

/* module.c */

int gcb_cuda_module_load(const void *image, size_t size, struct gcb_module **out,
                         struct gcp_error *error);
void gcb_cuda_module_unload(struct gcb_module *module);
int gcb_cuda_module_kernel(struct gcb_module *module, const char *name, struct gcb_kernel_info *out,
                           struct gcp_error *error);
int gcb_cuda_occupancy(struct gcb_kernel *kernel, bool checked, uint32_t threads,
                       uint32_t shared_bytes, uint32_t *out_blocks, struct gcp_error *error);
void gcb_cuda_idle(void);

/* variables.c */

/* Asks the driver where the variables of a newly loaded module are. */
int gcb_cuda_locate_variables(struct gcb_module *module, struct gcp_error *error);
int gcb_cuda_module_variable(struct gcb_module *module, const char *name, uint64_t *out_address,
                             uint64_t *out_size, struct gcp_error *error);
struct gcb_variables gcb_cuda_module_variables(struct gcb_module *module);

/* annex.c */

/* Starts as zeros. */
struct gcb_cuda_annex {
    CUdeviceptr address;
    struct gcb_cuda_block *blocks; /* The first is at `address`. */
    char *bytes;                   /* What should be there, and then as much room for a draft. */
    size_t size;
    bool is_stale;   /* The device has other bytes. */
    bool is_written; /* By the kernel. */
};

int gcb_cuda_annex_warm_up(struct gcp_error *error);
/* Works out the bytes for a launch that needs an annex. The address may change. */
int gcb_cuda_annex_set(struct gcb_cuda_annex *annex, const struct gcb_launch *launch,
                       struct gcp_error *error);
/* Queues a copy of them, unless they are there. The launch must follow in the same lane. */
int gcb_cuda_annex_send(struct gcb_cuda_annex *annex, struct gcb_lane *lane,
                        struct gcp_error *error);
/* Both of those, with the lane's own annex. On the submit thread. */
int gcb_cuda_annex_for_lane(struct gcb_lane *lane, const struct gcb_launch *launch,
                            CUdeviceptr *out, struct gcp_error *error);
/* Its launches must have ended. */
void gcb_cuda_annex_fini(struct gcb_cuda_annex *annex);

/* launch.c */

int gcb_cuda_lane_create(int priority, struct gcb_lane **out, struct gcp_error *error);
int gcb_cuda_launch(struct gcb_lane *lane, const struct gcb_launch *launch,
                    struct gcp_error *error);
int gcb_cuda_resume(struct gcb_lane *lane, uint32_t cell, struct gcp_error *error);
int gcb_cuda_fence(struct gcb_lane *lane, uint64_t *word, uint64_t value, struct gcp_error *error);
int gcb_cuda_lane_check(struct gcb_lane *lane, struct gcp_error *error);

/* graph.c */

int gcb_cuda_graph_create(const struct gcb_launch *launches, size_t count, struct gcb_graph **out,
                          struct gcp_error *error);
void gcb_cuda_graph_destroy(struct gcb_graph *graph);
int gcb_cuda_graph_update(struct gcb_graph *graph, size_t node, const struct gcb_launch *launch,
                          struct gcp_error *error);
int gcb_cuda_graph_launch(struct gcb_lane *lane, struct gcb_graph *graph, struct gcp_error *error);
struct gcb_signal gcb_cuda_graph_signal(const struct gcb_graph *graph);

/* counters.c, on the service thread */

struct gcb_cuda_counter {
    struct gcb_signal signal; /* Its value is that of the latest launch. */
    CUdeviceptr tally;        /* The device's own copy of the count. */
    struct gcb_cuda_counter *next;
};

int gcb_cuda_counters_init(struct gcp_error *error);
/* NULL if all are taken. */
struct gcb_cuda_counter *gcb_cuda_counter_take(void);
/* Its launches must have ended. It may be NULL. */
void gcb_cuda_counter_return(struct gcb_cuda_counter *counter);

/* kernels.c */

/* The kernel of backends/gpu/move.h, and the one that raises a counter. */
extern struct gcb_kernel gcb_cuda_move_kernel, gcb_cuda_signal_kernel;

/* Their code, until the next call. It needs sm_90 if the second `waits`. */
const char *gcb_cuda_own_ptx(bool waits);

int gcb_cuda_kernels_load(struct gcp_error *error);

/* transfer.c */

int gcb_cuda_transfer_init(struct gcp_error *error);
int gcb_cuda_copy(struct gcb_lane *lane, uint64_t to, uint64_t from, uint64_t size, uint32_t flags,
                  struct gcp_error *error);
int gcb_cuda_copy_strided(struct gcb_lane *lane, const struct gcb_strided *copy,
                          struct gcp_error *error);
int gcb_cuda_copy_now(uint64_t to, uint64_t from, uint64_t size, struct gcp_error *error);
int gcb_cuda_fill(struct gcb_lane *lane, uint64_t to, uint64_t size, uint64_t pattern,
                  uint32_t width, uint32_t flags, struct gcp_error *error);

/* stamp.c */

extern const struct gcb_events gcb_cuda_events;

#endif

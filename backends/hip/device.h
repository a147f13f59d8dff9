/* The open device, and the worker's side of the back end. backend.h has the contracts of the
 * functions that are members of gcb_backend. */
#ifndef GCB_HIP_DEVICE_H
#define GCB_HIP_DEVICE_H

#include "backends/backend.h"
#include "backends/gpu/clock.h"
#include "backends/hip/runtime.h"

struct gcb_lane {
    hipStream_t stream;
    uint32_t fence_count;
    void *blas; /* A hipBLAS handle, from its first product on. */
};

/* Written by gcb_hip_open() alone. */
struct gcb_hip_device {
    int ordinal;
    /* The service thread's own, at the highest priority. No client's work is ever queued on it. */
    struct gcb_lane service;
    int least_priority;
    int greatest_priority;
    struct gcb_device_info info;
};

extern struct gcb_hip_device gcb_hip_device;

struct gcb_kernel {
    hipFunction_t function;
};

struct gcb_slab {
    void *address;
    size_t size;
    bool is_exported;
};

static inline void *gcb_hip_pointer(uint64_t address)
{
    return (void *)(uintptr_t)address;
}

/* device.c */

int gcb_hip_open(const struct gcb_open_options *options, struct gcb_device_info *out,
                 struct gcp_error *error);
void gcb_hip_attach_thread(void);
int gcb_hip_wait_for_service(struct gcp_error *error);

/* blas.c */

int gcb_hip_gemm_prepare(const struct gcb_gemm *gemm, struct gcb_blas *out,
                         struct gcp_error *error);
int gcb_hip_gemm(struct gcb_lane *lane, const struct gcb_gemm *gemm, struct gcp_error *error);

/* memory.c */

int gcb_hip_slab_clear(const struct gcb_slab *slab, struct gcp_error *error);
int gcb_hip_slab_allocate(uint64_t size, struct gcb_slab **out_slab, uint64_t *out_address,
                          struct gcp_error *error);
int gcb_hip_slab_read(struct gcb_slab *slab, void *to, struct gcp_error *error);
int gcb_hip_slab_write(struct gcb_slab *slab, const void *from, struct gcp_error *error);
void gcb_hip_slab_destroy(struct gcb_slab *slab);
int gcb_hip_host_register(void *memory, size_t size, uint64_t *out_address,
                          struct gcp_error *error);
void gcb_hip_host_unregister(void *memory);

/* export.c */

/* If a trial shows that slabs can outlive the worker, puts that and their range in
 * gcb_hip_device.info. */
void gcb_hip_exports_init(uint64_t address_hint);
int gcb_hip_slab_create(uint64_t address, uint64_t size, struct gcb_slab **out_slab, int *out_fd,
                        struct gcp_error *error);
int gcb_hip_slab_import(uint64_t address, uint64_t size, int fd, bool read_only,
                        struct gcb_slab **out_slab, struct gcp_error *error);
int gcb_hip_slab_borrow(uint32_t ordinal, uint64_t size, int fd, struct gcb_slab **out_slab,
                        uint64_t *out_address, struct gcp_error *error);
void gcb_hip_slab_unmap(const struct gcb_slab *slab);

/* module.c */

int gcb_hip_module_load(const void *image, size_t size, struct gcb_module **out,
                        struct gcp_error *error);
void gcb_hip_module_unload(struct gcb_module *module);
int gcb_hip_module_kernel(struct gcb_module *module, const char *name, struct gcb_kernel_info *out,
                          struct gcp_error *error);
int gcb_hip_module_variable(struct gcb_module *module, const char *name, uint64_t *out_address,
                            uint64_t *out_size, struct gcp_error *error);
struct gcb_variables gcb_hip_module_variables(struct gcb_module *module);
int gcb_hip_occupancy(struct gcb_kernel *kernel, bool checked, uint32_t threads,
                      uint32_t shared_bytes, uint32_t *out_blocks, struct gcp_error *error);
void gcb_hip_idle(void);

/* launch.c */

/* A launch's parameters as the runtime takes them. It points into itself. */
struct gcb_hip_extra {
    void *list[5];
    size_t size;
};

void **gcb_hip_extra_of(const struct gcb_launch *launch, struct gcb_hip_extra *extra);

/* A dispatch counts threads, not blocks, in 32 bits for each dimension. */
bool gcb_hip_grid_fits(const struct gcb_launch *launch);

int gcb_hip_lane_create(int priority, struct gcb_lane **out, struct gcp_error *error);
int gcb_hip_launch(struct gcb_lane *lane, const struct gcb_launch *launch, struct gcp_error *error);
int gcb_hip_resume(struct gcb_lane *lane, uint32_t cell, struct gcp_error *error);
int gcb_hip_lane_check(struct gcb_lane *lane, struct gcp_error *error);

extern const struct gcb_events gcb_hip_events;

/* graph.c */

int gcb_hip_graph_create(const struct gcb_launch *launches, size_t count, struct gcb_graph **out,
                         struct gcp_error *error);
void gcb_hip_graph_destroy(struct gcb_graph *graph);
int gcb_hip_graph_update(struct gcb_graph *graph, size_t node, const struct gcb_launch *launch,
                         struct gcp_error *error);
int gcb_hip_graph_launch(struct gcb_lane *lane, struct gcb_graph *graph, struct gcp_error *error);

/* transfer.c */

/* The kernel of backends/gpu/move.h. */
extern struct gcb_kernel gcb_hip_move_kernel;

/* Compiles and loads the built-in kernels. */
int gcb_hip_transfer_init(struct gcp_error *error);

int gcb_hip_copy(struct gcb_lane *lane, uint64_t to, uint64_t from, uint64_t size, uint32_t flags,
                 struct gcp_error *error);
int gcb_hip_copy_strided(struct gcb_lane *lane, const struct gcb_strided *copy,
                         struct gcp_error *error);
int gcb_hip_copy_now(uint64_t to, uint64_t from, uint64_t size, struct gcp_error *error);
int gcb_hip_fill(struct gcb_lane *lane, uint64_t to, uint64_t size, uint64_t pattern,
                 uint32_t width, uint32_t flags, struct gcp_error *error);
int gcb_hip_fence(struct gcb_lane *lane, uint64_t *word, uint64_t value, struct gcp_error *error);

#endif

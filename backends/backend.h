/*
 * The interface that every back end implements. No vendor header is visible through it.
 *
 * A back end runs in helper processes, never in the front. A worker process opens one device once,
 * so a back end keeps that device's state in static storage, and the process's exit releases it.
 * Unless noted, a function returns 0, or a GCP_ERR_* code after filling `error` with a sentence
 * that keeps the vendor's own text. `out` parameters are written on success only.
 *
 * Everything that reaches a worker has been validated by the front: ranges, block and grid sizes,
 * parameter sizes. An object is destroyed only after all the work that uses it has passed a fence.
 */
#ifndef GCB_BACKEND_H
#define GCB_BACKEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "protocol/status.h"

#define GCB_INTERFACE_VERSION 4
/* Slabs' sizes are multiples of it, and so are the addresses that the front chooses. */
#define GCB_SLAB_GRANULE ((uint64_t)2 << 20)
#define GCB_MAX_PARAMS 1024
#define GCB_MAX_PARAM_BYTES 32764
#define GCB_MAX_CELLS (1U << 19)
#define GCB_NO_PARAM UINT32_MAX

struct gcb_lane;   /* An in-order queue of device work. Lanes run beside each other. */
struct gcb_slab;   /* Device memory, which the front cuts buffers from. */
struct gcb_module; /* A loaded image, with its own copy of the image's variables. */
struct gcb_kernel; /* Lives as long as its module. */
struct gcb_graph;  /* A chain of launches that is submitted as one. */
struct gcb_stamp;  /* A reading of the device's clock, taken in lane order. */

struct gcb_probe {
    uint32_t device_count;
    char compiler[60]; /* Name and version, part of the cache key. Empty if there is none. */
};

enum gcb_format {
    GCB_FORMAT_SOURCE,
    GCB_FORMAT_PTX,
    GCB_FORMAT_CUBIN,
    GCB_FORMAT_FATBIN,
};

struct gcb_strings {
    const char *const *items;
    size_t count;
};

/* What a client asked to have compiled. All of it is untrusted; strings end in a NUL. */
struct gcb_source {
    enum gcb_format format;
    const char *code; /* Followed by a NUL that `code_size` does not count. */
    size_t code_size;
    const char *file_name;           /* What the log calls the code. Never empty; any bytes. */
    struct gcb_strings options;      /* In NVRTC's spelling. */
    struct gcb_strings defines;      /* NAME or NAME=VALUE. */
    struct gcb_strings header_names; /* As #include spells them. */
    struct gcb_strings header_texts; /* As many as there are names. */
    struct gcb_strings names;        /* Template instances to make, such as "scale<float>". */
    const char *arch;                /* From gcb_device_info. */
    const char *scratch_dir;         /* Exists, is empty, and is removed by the caller. */
    bool implies_headers;            /* gcb_defines_write() then includes GCB_IMPLIED_HEADER. */
};

/* The caller zeroes it, and frees `image` and `log` whether or not the compile succeeded. */
struct gcb_output {
    void *image; /* In a form of the back end's choosing, which module_load takes. */
    size_t image_size;
    char *log;          /* The compiler's messages, with the user's line numbers; may be NULL. */
    bool has_variables; /* Clients cannot share one loaded copy. */
};

enum gcb_device_flags {
    /* module_load, module_unload and host_unregister wait for every running kernel, so the front
     * calls them only while nothing is in flight. */
    GCB_DEVICE_LOADS_NEED_IDLE = 1 << 0,
    /* The back end calls `wake` after each fence, so the worker need not poll for them. */
    GCB_DEVICE_WAKES = 1 << 1,
    /* Slabs outlive their worker, at the same address: the front calls slab_create and slab_import.
     * Without it there is no reserved range, and it calls slab_allocate, slab_read and slab_write.
     */
    GCB_DEVICE_EXPORTS_MEMORY = 1 << 2,
    GCB_DEVICE_GUARDS = 1 << 3,     /* Some kernels have guards. */
    GCB_DEVICE_GRAPHS = 1 << 4,     /* Without it, no graph function is called. */
    GCB_DEVICE_PRIORITIES = 1 << 5, /* The device itself runs a lane of higher priority sooner. */
    /* Slabs' descriptors are memfds, which any worker can register, and registering pins nothing.
     */
    GCB_DEVICE_HOST_MEMORY = 1 << 6,
    GCB_DEVICE_COOPERATIVE = 1 << 7,
};

/* Only ever passed on to clients; gc_device_properties explains them. 0 is "not known". */
struct gcb_properties {
    uint32_t compute_major, compute_minor;
    uint32_t clock_khz, memory_clock_khz, memory_bus_bits;
    uint32_t l2_cache_bytes, constant_bytes;
    uint32_t block_registers, block_static_shared_bytes;
    uint32_t processor_registers, processor_shared_bytes, processor_threads, processor_blocks;
    uint32_t copy_engines, integrated, ecc;
    uint32_t pci_domain, pci_bus, pci_device;
};

struct gcb_device_info {
    char name[96];
    char arch[64]; /* Everything about the device that compiled code depends on. */
    uint64_t memory_bytes;
    uint64_t address_base; /* The range reserved for slabs, in whole granules; or 0 and 0. */
    uint64_t address_bytes;
    uint64_t worker_bytes; /* About what one more worker takes of the device's memory. */
    uint32_t flags;
    uint32_t formats;   /* Bit n is set if `compile` takes gcb_format n, given a compiler. */
    uint32_t gigaflops; /* A rough peak rate for f32, only to compare devices by. Not 0. */
    struct gcb_properties properties;
    uint32_t processors; /* Multiprocessors, or cores. */
    uint32_t warp_size;
    uint32_t max_threads; /* In a block. */
    uint32_t max_block[3];
    uint32_t max_grid[3];
    uint32_t max_shared_bytes; /* For a block, static and dynamic together. */
};

struct gcb_open_options {
    uint32_t ordinal;
    uint64_t address_hint; /* Where the slab range should start. Another place will do. */
    void (*wake)(void);    /* Cheap, and safe from any thread. */
    /* For the CPU: how many cores to use, or 0 for all. They begin at this one of those that the
     * process may use, and wrap around. */
    uint32_t cores;
    uint32_t first_core;
};

/* What one form of a kernel, as written or with guards, takes and allows. */
struct gcb_attributes {
    uint32_t max_threads;
    uint32_t max_shared_bytes; /* Dynamic. */
    uint32_t registers;
    uint32_t static_shared_bytes;
    uint32_t local_bytes;
    uint32_t constant_bytes;
};

/* The limits hold for checked and unchecked launches alike, unless guards are on request. */
struct gcb_kernel_info {
    struct gcb_kernel *kernel;
    bool has_guards;        /* Its code is of a kind that can be checked, so that is the default. */
    char refusal[255];      /* If not empty, why this kernel cannot be: it names the instruction. */
    bool guards_on_request; /* In place of `has_guards`, where unchecked is the default. */
    struct gcb_attributes unchecked, checked;
    uint32_t max_threads;
    uint32_t max_dynamic_shared_bytes;
    uint32_t param_bytes; /* Where the last parameter ends. */
    uint32_t param_count;
    struct {
        uint16_t offset;
        uint16_t size;
    } params[GCB_MAX_PARAMS];
};

enum gcb_variable_flags {
    GCB_VARIABLE_CONSTANT = 1 << 0, /* No kernel writes it. */
    /* Its initial value holds an address, which is another in each load. */
    GCB_VARIABLE_RELOCATED = 1 << 1,
};

struct gcb_variable {
    uint64_t address;
    uint64_t size;
    uint64_t flags;
};

/* Every variable that a kernel or a client can change, static locals too, in the same order in each
 * load of an image. It belongs to the module. */
struct gcb_variables {
    const struct gcb_variable *items;
    size_t count;
    bool incomplete; /* The image may have others. */
};

/* Memory that a checked launch may touch. Extents may overlap, and may be empty. */
struct gcb_extent {
    uint64_t address;
    uint64_t size;
    uint32_t param; /* The parameter that holds `address`, or GCB_NO_PARAM. */
    uint32_t writable;
};

enum gcb_violation_kind {
    GCB_VIOLATION_NONE,
    /* The status is GCP_ERR_BOUNDS: */
    GCB_VIOLATION_GLOBAL, /* Outside the extents and the module's variables. */
    GCB_VIOLATION_SHARED,
    GCB_VIOLATION_LOCAL,
    GCB_VIOLATION_CONSTANT, /* Outside constant memory, or the parameters. */
    GCB_VIOLATION_MISALIGNED,
    GCB_VIOLATION_READ_ONLY,
    /* The status is GCP_ERR_FAULT: */
    GCB_VIOLATION_TRAP,
    GCB_VIOLATION_ASSERT,     /* `offset` is the line. */
    GCB_VIOLATION_STACK,      /* Calls went too deep. */
    GCB_VIOLATION_ARITHMETIC, /* An integer division that the processor refuses. */
    /* An unchecked launch has faulted, and the worker is lost. Optional; only `tag` is set. */
    GCB_VIOLATION_CRASH,
};

struct gcb_violation {
    uint32_t kind;
    uint32_t tag;         /* The launch's. */
    uint32_t fence_count; /* The high half of the watch's `fence` when it happened. */
    uint32_t param;       /* The binding that the address came from or is near, or GCB_NO_PARAM. */
    int64_t offset;       /* From that binding's start, or from the start of shared memory. */
    uint32_t size;        /* Of the access; 0 if it is not known. */
    uint32_t is_write;
    uint32_t block[3];
};

/*
 * A stream's words in registered memory. The first thread that breaks a rule in a checked launch
 * fills `violation`, and then sets `status`; both before the lane's next fence. The front sets
 * `status` to cancel. Once it is not zero the stream's results are unwanted: a checked launch ends
 * within milliseconds even if it loops for ever, a checked launch that starts after a violation
 * does nothing, and any launch may be left undone. Only the front clears it, with nothing in
 * flight.
 */
struct gcb_watch {
    uint64_t fence;
    uint32_t status;
    uint32_t unused;
    struct gcb_violation violation;
};

struct gcb_launch {
    struct gcb_kernel *kernel;
    uint32_t grid[3]; /* No zero among them. */
    uint32_t block[3];
    uint32_t shared_bytes;
    uint32_t param_bytes;
    const void *params; /* Laid out as gcb_kernel_info says. Copied before the call returns. */
    struct gcb_watch *watch;
    uint32_t tag;
    /* Only with GCB_DEVICE_COOPERATIVE, for a grid that `occupancy` allows, and never in a graph.
     */
    bool cooperative;
    bool checked; /* Only for a kernel that has guards and no refusal. The rest is for those. */
    /* Below GCB_MAX_CELLS, and the stream's own. It numbers a copy of the status that a back end
     * may keep where kernels read it cheaply. */
    uint32_t cell;
    uint32_t extent_count;
    /* In the order of their parameters, and then those that have none. Copied likewise. */
    const struct gcb_extent *extents;
};

/* A count in host memory, and the value at which some work is done and the host can see its writes.
 * The count wraps. It never goes back, and can be read for as long as the process lasts. */
struct gcb_signal {
    const _Atomic uint32_t *count; /* NULL for no signal. */
    uint32_t value;
};

enum gcb_copy_flags {
    GCB_COPY_FROM_HOST = 1 << 0, /* The source is registered host memory. */
    GCB_COPY_TO_HOST = 1 << 1,
};

/* `depth` slices of `height` rows of `width` bytes. There are two rows or more in a slice. On each
 * side, a row ends before the next begins. */
struct gcb_strided {
    struct gcb_pitched {
        uint64_t address;
        uint64_t row_pitch;
        uint64_t slice_pitch;
    } to, from;
    uint64_t width, height, depth;
    uint32_t flags; /* As for a copy. */
};

/* These have the numbers of the protocol's. */
enum {
    GCB_TYPE_F32 = 5,
    GCB_TYPE_F16 = 7,
    GCB_TYPE_BF16 = 8,
};

enum {
    GCB_GEMM_TRANSPOSE_A = 1 << 0,
    GCB_GEMM_TRANSPOSE_B = 1 << 1,
    GCB_GEMM_TF32 = 1 << 2,
};

/* A product of row-major matrices, as gc_gemm_spec has it. C is not empty. It has no padding. */
struct gcb_gemm {
    uint32_t type, c_type, flags, batches;
    uint32_t m, n, k, unused;
    float alpha, beta;
    struct gcb_matrix {
        uint64_t address, stride, leading;
    } a, b, c;
    uint64_t workspace, workspace_bytes;
    const struct gcb_watch *watch;
};

/* A vendor's library for them. All zeros if there is none. */
struct gcb_blas {
    char name[12];
    uint32_t types; /* Bit n is set if it takes an A and B of type n. */
    uint64_t workspace_bytes;
};

static inline int gcb_blas_check(const struct gcb_blas *blas, const struct gcb_gemm *gemm,
                                 struct gcp_error *error)
{
    if (!gemm->type || (blas->types >> gemm->type & 1))
        return 0;
    return gcp_fail(error, GCP_ERR_UNSUPPORTED, "the device has no library for a gemm of type %u",
                    gemm->type);
}

struct gcb_backend {
    uint32_t interface_version;
    const char *name;

    /* In a process of its own. No driver or no device is a count of 0, with the reason in
     * `error`, and not a failure. */
    void (*probe)(struct gcb_probe *out, struct gcp_error *error);

    /* In a compiler process, which has no device open and calls it many times. Code that does not
     * compile is GCP_ERR_COMPILE, and `out->log` says why. */
    int (*compile)(const struct gcb_source *source, struct gcb_output *out,
                   struct gcp_error *error);

    /* In a worker: once, on the submit thread, before any other thread exists. */
    int (*open)(const struct gcb_open_options *options, struct gcb_device_info *out,
                struct gcp_error *error);

    /* On the worker's service thread, beside the submit thread. These may block. */

    /* Called first on that thread. */
    void (*attach_thread)(void);
    /* Maps zeroed memory at `address`. `out_fd` is close-on-exec, keeps the memory alive after
     * this process has gone, and belongs to the caller. A full device is GCP_ERR_NO_MEMORY. */
    int (*slab_create)(uint64_t address, uint64_t size, struct gcb_slab **out_slab, int *out_fd,
                       struct gcp_error *error);
    /* Maps a slab that another worker made, with its bytes. `fd` stays the caller's. A write
     * to one that is `read_only` is a fault. */
    int (*slab_import)(uint64_t address, uint64_t size, int fd, bool read_only,
                       struct gcb_slab **out_slab, struct gcp_error *error);
    /* Zeroes a slab from slab_create or slab_import that no work uses, and waits until it is so. */
    int (*slab_clear)(const struct gcb_slab *slab, struct gcp_error *error);
    /* Maps a slab that this back end's device `ordinal` has exported, for copies alone, outside the
     * reserved range. Fails if this device cannot reach that one. May be NULL. */
    int (*slab_borrow)(uint32_t ordinal, uint64_t size, int fd, struct gcb_slab **out_slab,
                       uint64_t *out_address, struct gcp_error *error);
    /* Makes zeroed memory that ends with this process, at an address of the back end's choosing
     * that is a multiple of 256. A full device is GCP_ERR_NO_MEMORY. */
    int (*slab_allocate)(uint64_t size, struct gcb_slab **out_slab, uint64_t *out_address,
                         struct gcp_error *error);
    /* Copy all of such a slab to or from host memory that is not registered, and wait until that is
     * done. No work in flight uses the slab, but other work may be running. */
    int (*slab_read)(struct gcb_slab *slab, void *to, struct gcp_error *error);
    int (*slab_write)(struct gcb_slab *slab, const void *from, struct gcp_error *error);
    /* For either kind. A slab from slab_allocate is destroyed only while nothing is in flight if
     * the device has GCB_DEVICE_LOADS_NEED_IDLE, since freeing may wait for every kernel. */
    void (*slab_destroy)(struct gcb_slab *slab);
    /* Copies between a slab and a variable, and waits until that is done. */
    int (*copy_now)(uint64_t to, uint64_t from, uint64_t size, struct gcp_error *error);
    /* Makes a shared mapping usable by the device. Copies, fills and kernels' parameters then name
     * it by `out_address`, and fences and watches by its own. */
    int (*host_register)(void *memory, size_t size, uint64_t *out_address, struct gcp_error *error);
    void (*host_unregister)(void *memory);
    /* Loads all of the image, so that no later call has to. The image is not kept. */
    int (*module_load)(const void *image, size_t size, struct gcb_module **out,
                       struct gcp_error *error);
    void (*module_unload)(struct gcb_module *module);
    /* Find by source name, by an entry of gcb_source.names, or by symbol. A wrong or ambiguous name
     * is GCP_ERR_NOT_FOUND, and the text lists the candidates. */
    int (*module_kernel)(struct gcb_module *module, const char *name, struct gcb_kernel_info *out,
                         struct gcp_error *error);
    int (*module_variable)(struct gcb_module *module, const char *name, uint64_t *out_address,
                           uint64_t *out_size, struct gcp_error *error);
    struct gcb_variables (*module_variables)(struct gcb_module *module);
    /* How many such blocks a processor holds at once. They are within the form's limits. */
    int (*occupancy)(struct gcb_kernel *kernel, bool checked, uint32_t threads,
                     uint32_t shared_bytes, uint32_t *out_blocks, struct gcp_error *error);
    /* Each launch runs after the one before it. */
    int (*graph_create)(const struct gcb_launch *launches, size_t count, struct gcb_graph **out,
                        struct gcp_error *error);
    void (*graph_destroy)(struct gcb_graph *graph);
    /* Opens the library, and unless the type is 0 loads what that product needs. It is called as
     * module_load is, and touches none of the product's memory. */
    int (*gemm_prepare)(const struct gcb_gemm *gemm, struct gcb_blas *out, struct gcp_error *error);

    /* On the worker's submit thread. These queue work and never wait for the device. */

    /* `priority` is -1, 0 or 1; higher runs sooner. A lane lasts as long as the process. */
    int (*lane_create)(int priority, struct gcb_lane **out, struct gcp_error *error);
    int (*launch)(struct gcb_lane *lane, const struct gcb_launch *launch, struct gcp_error *error);
    /* One like it has been prepared. */
    int (*gemm)(struct gcb_lane *lane, const struct gcb_gemm *gemm, struct gcp_error *error);
    /* Clears a cell for the lane's later work. It comes before the cell's first launch, and before
     * the first after each time that the status was set. */
    int (*resume)(struct gcb_lane *lane, uint32_t cell, struct gcp_error *error);
    /* The ranges are not empty and do not overlap. */
    int (*copy)(struct gcb_lane *lane, uint64_t to, uint64_t from, uint64_t size, uint32_t flags,
                struct gcp_error *error);
    /* No byte is on both sides. */
    int (*copy_strided)(struct gcb_lane *lane, const struct gcb_strided *copy,
                        struct gcp_error *error);
    /* Repeats the low `width` bytes (1, 2, 4 or 8) of `pattern`. `to` and `size` are multiples of
     * the width, and `size` is not zero. `flags` may hold GCB_COPY_TO_HOST. */
    int (*fill)(struct gcb_lane *lane, uint64_t to, uint64_t size, uint64_t pattern, uint32_t width,
                uint32_t flags, struct gcp_error *error);
    /* Replaces a node with a launch of the same kernel and mode, for later graph launches only. */
    int (*graph_update)(struct gcb_graph *graph, size_t node, const struct gcb_launch *launch,
                        struct gcp_error *error);
    int (*graph_launch)(struct gcb_lane *lane, struct gcb_graph *graph, struct gcp_error *error);
    /* May be NULL. For the graph's latest launch and all before it in that lane, at no more cost.
     */
    struct gcb_signal (*graph_signal)(const struct gcb_graph *graph);
    /* Stores `value` in registered memory, atomically, once the lane's earlier work is done and
     * its writes can be seen by the host. */
    int (*fence)(struct gcb_lane *lane, uint64_t *word, uint64_t value, struct gcp_error *error);
    int (*stamp)(struct gcb_lane *lane, struct gcb_stamp **out, struct gcp_error *error);
    /* Consumes a stamp that a completed fence covers. Nanoseconds, on one clock for all lanes. */
    uint64_t (*stamp_read)(struct gcb_stamp *stamp);
    /* Called now and then while a fence is overdue on `lane`. Fails if it will never come:
     * GCP_ERR_FAULT when a kernel has faulted. */
    int (*check)(struct gcb_lane *lane, struct gcp_error *error);
    /* Called before the worker sleeps with nothing in flight. Writes out kernels' printf text. */
    void (*idle)(void);
};

/* The back ends of this build, best first, ending in NULL. The CPU is always the last. */
extern const struct gcb_backend *const gcb_backends[];

/* NULL if this build has none of that name. */
const struct gcb_backend *gcb_backend_find(const char *name);

/* The back end's compile, and works as that does. Text loses its byte order mark and the carriage
 * returns of its line ends. Source that fails is tried again with the headers that nvcc implies,
 * and its error says if it holds host code. */
int gcb_compile(const struct gcb_backend *backend, const struct gcb_source *source,
                struct gcb_output *out, struct gcp_error *error);

extern const struct gcb_backend gcb_cpu_backend;
extern const struct gcb_backend gcb_cuda_backend;
extern const struct gcb_backend gcb_hip_backend;

#endif

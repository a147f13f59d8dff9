/*
 * Checked mode for CUDA: gives each kernel of a PTX module a clone that guards its accesses.
 * docs/checked-ptx.md says how. Nothing here needs CUDA's headers, or keeps state between calls.
 */
#ifndef GCB_PTX_GUARD_H
#define GCB_PTX_GUARD_H

#include "backends/backend.h"

/* A clone's symbol is this and then its kernel's. All that the pass adds to a module is named with
 * GCB_PTX_PREFIX, and that includes one variable, which nothing changes. */
#define GCB_PTX_PREFIX "__gc_"
#define GCB_PTX_CLONE_PREFIX GCB_PTX_PREFIX "checked_"

/* A cell is this many bytes of device memory, as aligned, and all zero when it is clear. */
#define GCB_PTX_CELL_BYTES 8

#define GCB_PTX_MAX_BOUNDS 96

/* What one of a clone's tests needs from a binding: that the bytes from `low` to `high` past an
 * address lie in it. */
struct gcb_ptx_bound {
    uint16_t param;
    uint8_t is_write;
    uint8_t align;  /* The test relies on the binding being so aligned. */
    uint32_t scale; /* If not 0, what is tested is an index of elements of this size. */
    int32_t low, high;
    uint32_t offset; /* Of the pointer in the parameters. It may be a field of `param`. */
};

/* What a launch needs to know of a clone. Plain bytes with no padding, to be stored as they are. */
struct gcb_ptx_layout {
    uint32_t hidden_offset;    /* Where the hidden arguments start, after the kernel's own. */
    uint32_t param_bytes;      /* Of both. At most GCB_MAX_PARAM_BYTES. */
    uint32_t slot_count;       /* The parameters that can be bindings. */
    uint32_t moved_bytes;      /* If not 0, the kernel's own leave no room, and are in the annex. */
    uint32_t has_grid_barrier; /* Its word is in the annex, which each launch must write anew. */
    uint32_t can_start_early;  /* It waits by itself for the kernel before it in a graph. */
    uint32_t bound_count;
    struct gcb_ptx_bound bounds[GCB_PTX_MAX_BOUNDS];
};

struct gcb_ptx_kernel {
    char *name;        /* The symbol of the original. */
    char refusal[255]; /* If not empty, it has no clone, and this is why, with no full stop. */
    struct gcb_ptx_layout layout;
};

struct gcb_ptx_options {
    /* Optional. The most registers that the clone of `kernel` may use, or 0 for no limit but the
     * kernel's own. A clone that needs more than its original may not fit as large a block. */
    uint32_t (*max_registers)(void *context, const char *kernel);
    void *context;
};

struct gcb_ptx_module {
    char *text; /* The input with its sums' rounding settled, the clones, and a NUL. */
    size_t size;
    struct gcb_ptx_kernel *kernels; /* Every kernel that the input defines, in its order. */
    size_t kernel_count;
};

/*
 * Rewrites `size` bytes of PTX, which may be anything. `options` may be NULL. Text that the pass
 * cannot read is GCP_ERR_COMPILE, with the line; the only other failure is GCP_ERR_NO_MEMORY. The
 * pass does not judge all that an assembler does, so the output is valid only if the input is.
 * An old .target is raised to sm_70, and an old .version to 7.7, or to 8.1 for large parameters.
 * A clone has the original's static shared memory, and more if it counts arrivals at barriers.
 */
int gcb_ptx_guard(const char *text, size_t size, const struct gcb_ptx_options *options,
                  struct gcb_ptx_module *out, struct gcp_error *error);
void gcb_ptx_module_fini(struct gcb_ptx_module *module);

/* Whether stored bytes are a layout that gcb_ptx_fill() can be given. */
bool gcb_ptx_layout_is_valid(const struct gcb_ptx_layout *layout);

/* Writes all `layout->param_bytes` of a clone's parameters to `out`: the launch's own, then the
 * hidden ones. `cell` is the device address of the launch's cell, and `annex` that of its annex, or
 * 0 if it needs none. Kernels reach `launch->watch` at its host address. An extent that names a
 * parameter must name a different one of eight bytes. */
void gcb_ptx_fill(const struct gcb_ptx_layout *layout, const struct gcb_launch *launch,
                  uint64_t cell, uint64_t annex, void *out);

/* An annex is device memory, aligned to 16 bytes, for what a clone's parameters cannot hold. */
static inline bool gcb_ptx_needs_annex(const struct gcb_ptx_layout *layout,
                                       const struct gcb_launch *launch)
{
    return launch->extent_count > layout->slot_count ||
           (layout->moved_bytes | layout->has_grid_barrier);
}

size_t gcb_ptx_annex_bytes(const struct gcb_ptx_layout *layout, const struct gcb_launch *launch);

/* Writes to `out`, which is aligned as malloc() does it, what must be at `annex` for the launch. */
void gcb_ptx_fill_annex(const struct gcb_ptx_layout *layout, const struct gcb_launch *launch,
                        uint64_t annex, void *out);

#endif

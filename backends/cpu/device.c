/* The CPU back end's function table, its description of the device, and its memory. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backends/backend.h"
#include "backends/cpu/blas.h"
#include "backends/cpu/compile.h"
#include "backends/cpu/fault.h"
#include "backends/cpu/graph.h"
#include "backends/cpu/lane.h"
#include "backends/cpu/module.h"
#include "backends/cpu/pool.h"
#include "kernels/cpu/abi.h"

/* Room for slabs to lie apart, however the front's free ranges are cut up. */
#define ADDRESSES_PER_BYTE 4
/* Pages are taken only as they are touched, so a small machine can still hold a sparse buffer of
 * more than 4 GiB. */
#define MIN_MEMORY_BYTES ((uint64_t)8 << 30)
#define LOW_ADDRESS ((uint64_t)1 << 36) /* ThreadSanitizer leaves little else to a program. */
#define WORKER_BYTES ((uint64_t)32 << 20)
#define GIGAFLOPS_PER_CORE 8
#define SLAB_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

struct gcb_slab {
    void *memory;
    uint64_t size;
};

static uint64_t free_bytes; /* Only the service thread uses it, once the device is open. */

/* Takes addresses and no memory. MAP_FAILED on failure. */
static void *reserve(void *address, uint64_t size, int flags)
{
    return mmap(address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1,
                0);
}

/* Buffers keep their addresses from worker to worker, so the second choice is fixed too. */
static void *reserve_range(uint64_t hint, uint64_t size)
{
    void *range = reserve((void *)hint, size, 0);

    if (range == MAP_FAILED || range == (void *)hint)
        return range;
    munmap(range, size);
    return reserve((void *)LOW_ADDRESS, size, 0);
}

static void read_model_name(char *name, size_t size)
{
    FILE *file = fopen("/proc/cpuinfo", "re");
    char line[256], model[96] = "CPU";

    while (file && fgets(line, sizeof line, file) &&
           sscanf(line, "model name : %95[^\n]", model) != 1)
        continue;
    if (file)
        fclose(file);
    snprintf(name, size, "%s", model);
}

/* The compute capability is the one that __CUDA_ARCH__ gives. A core runs one block at a time. */
static struct gcb_properties properties(void)
{
    long cache_bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);

    return (struct gcb_properties){
        .compute_major = 7,
        .compute_minor = 5,
        .clock_khz = 1000000, /* Of clock64(). */
        .l2_cache_bytes = cache_bytes > 0 ? cache_bytes : 0,
        .block_static_shared_bytes = GCB_CPU_MAX_SHARED_BYTES,
        .processor_shared_bytes = GCB_CPU_MAX_SHARED_BYTES,
        .processor_threads = GCB_CPU_MAX_THREADS,
        .processor_blocks = 1,
        .integrated = true,
    };
}

static int occupancy(struct gcb_kernel *kernel, bool checked, uint32_t threads,
                     uint32_t shared_bytes, uint32_t *out_blocks, struct gcp_error *error)
{
    (void)kernel, (void)checked, (void)threads, (void)shared_bytes, (void)error;
    *out_blocks = 1;
    return 0;
}

static int open_device(const struct gcb_open_options *options, struct gcb_device_info *out,
                       struct gcp_error *error)
{
    uint64_t physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    uint64_t memory = physical > MIN_MEMORY_BYTES ? physical & -GCB_SLAB_GRANULE : MIN_MEMORY_BYTES;
    uint64_t addresses = memory * ADDRESSES_PER_BYTE;
    void *range = reserve_range(options->address_hint, addresses + GCB_SLAB_GRANULE);

    if (range == MAP_FAILED)
        return gcp_fail_errno(error, "reserving addresses for the CPU device");
    gcb_cpu_blas_init();
    free_bytes = memory;
    *out = (struct gcb_device_info){
        .memory_bytes = memory,
        .address_base = ((uintptr_t)range + GCB_SLAB_GRANULE - 1) & -GCB_SLAB_GRANULE,
        .address_bytes = addresses,
        .worker_bytes = WORKER_BYTES,
        .flags = GCB_DEVICE_WAKES | GCB_DEVICE_HOST_MEMORY | GCB_DEVICE_EXPORTS_MEMORY |
                 GCB_DEVICE_GRAPHS | GCB_DEVICE_PRIORITIES |
                 (GCB_CPU_HAS_GUARDS ? GCB_DEVICE_GUARDS : 0),
        .formats = 1U << GCB_FORMAT_SOURCE,
        .processors = gcb_cpu_pool_init(options->cores, options->first_core),
        .warp_size = GCB_CPU_WARP_SIZE,
        .max_threads = GCB_CPU_MAX_THREADS,
        .max_block = {1024, 1024, 64},
        .max_grid = {INT32_MAX, 65535, 65535},
        .max_shared_bytes = GCB_CPU_MAX_SHARED_BYTES,
        .properties = properties(),
    };
    out->gigaflops = out->processors * GIGAFLOPS_PER_CORE;
    read_model_name(out->name, sizeof out->name);
    snprintf(out->arch, sizeof out->arch, "%s", gcb_cpu_arch());

    /* So that a kernel's lines are out before its fence is, and survive its fault. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    gcb_cpu_fault_init(options->wake);
    gcb_cpu_lanes_init(options->wake);
    return 0;
}

static int map_slab(uint64_t address, uint64_t size, int fd, bool read_only, struct gcb_slab **out,
                    struct gcp_error *error)
{
    struct gcb_slab *slab;

    if (size > free_bytes)
        return gcp_fail(error, GCP_ERR_NO_MEMORY,
                        "the CPU device is out of memory: %" PRIu64 " bytes are wanted and %" PRIu64
                        " are free",
                        size, free_bytes);
    slab = malloc(sizeof *slab);
    if (!slab || mmap((void *)address, size, PROT_READ | (read_only ? 0 : PROT_WRITE),
                      MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
        int status = gcp_fail_errno(error, "mapping memory on the CPU device");

        free(slab);
        return status;
    }
    *slab = (struct gcb_slab){(void *)address, size};
    free_bytes -= size;
    *out = slab;
    return 0;
}

static int slab_create(uint64_t address, uint64_t size, struct gcb_slab **out_slab, int *out_fd,
                       struct gcp_error *error)
{
    int fd = memfd_create("gcompute-slab", MFD_CLOEXEC | MFD_ALLOW_SEALING), status;

    if (fd < 0 || ftruncate(fd, size) < 0 || fcntl(fd, F_ADD_SEALS, SLAB_SEALS) < 0)
        status = gcp_fail_errno(error, "allocating memory on the CPU device");
    else
        status = map_slab(address, size, fd, false, out_slab, error);
    if (!status)
        *out_fd = fd;
    else if (fd >= 0)
        close(fd);
    return status;
}

static int slab_import(uint64_t address, uint64_t size, int fd, bool read_only,
                       struct gcb_slab **out_slab, struct gcp_error *error)
{
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat file;

    /* The worker that made it ran clients' code, and a file that shrinks would crash this one. */
    if (seals < 0 || (seals & SLAB_SEALS) != SLAB_SEALS || fstat(fd, &file) < 0 ||
        (uint64_t)file.st_size != size)
        return gcp_fail(error, GCP_ERR_ARGUMENT,
                        "a slab's descriptor is not sealed memory of %" PRIu64 " bytes", size);
    return map_slab(address, size, fd, read_only, out_slab, error);
}

static int slab_clear(const struct gcb_slab *slab, struct gcp_error *error)
{
    return madvise(slab->memory, slab->size, MADV_REMOVE)
               ? gcp_fail_errno(error, "clearing memory on the CPU device")
               : 0;
}

static void slab_destroy(struct gcb_slab *slab)
{
    if (!slab)
        return;
    /* Not munmap(), after which the addresses could go to something else. */
    reserve(slab->memory, slab->size, MAP_FIXED);
    free_bytes += slab->size;
    free(slab);
}

static int copy_now(uint64_t to, uint64_t from, uint64_t size, struct gcp_error *error)
{
    (void)error;
    memcpy((void *)to, (const void *)from, size);
    return 0;
}

/* Kernels read the status in the watch itself, so there is no copy to clear. */
static int resume(struct gcb_lane *lane, uint32_t cell, struct gcp_error *error)
{
    (void)lane, (void)cell, (void)error;
    return 0;
}

/* Any thread can use any of this process's memory as it is. */
static void attach_thread(void)
{
}

static int host_register(void *memory, size_t size, uint64_t *out_address, struct gcp_error *error)
{
    (void)size, (void)error;
    *out_address = (uintptr_t)memory;
    return 0;
}

static void host_unregister(void *memory)
{
    (void)memory;
}

/* A kernel that holds the lock may have faulted, and the worker must stay awake to say so. */
static void idle(void)
{
    if (ftrylockfile(stdout) == 0) {
        fflush(stdout);
        funlockfile(stdout);
    }
}

const struct gcb_backend gcb_cpu_backend = {
    .interface_version = GCB_INTERFACE_VERSION,
    .name = "cpu",
    .probe = gcb_cpu_probe,
    .compile = gcb_cpu_compile,
    .open = open_device,
    .attach_thread = attach_thread,
    .slab_create = slab_create,
    .slab_import = slab_import,
    .slab_clear = slab_clear,
    .slab_destroy = slab_destroy,
    .copy_now = copy_now,
    .host_register = host_register,
    .host_unregister = host_unregister,
    .module_load = gcb_cpu_module_load,
    .module_unload = gcb_cpu_module_unload,
    .module_kernel = gcb_cpu_module_kernel,
    .module_variable = gcb_cpu_module_variable,
    .module_variables = gcb_cpu_module_variables,
    .occupancy = occupancy,
    .graph_create = gcb_cpu_graph_create,
    .graph_destroy = gcb_cpu_graph_destroy,
    .gemm_prepare = gcb_cpu_gemm_prepare,
    .lane_create = gcb_cpu_lane_create,
    .launch = gcb_cpu_launch,
    .gemm = gcb_cpu_gemm,
    .resume = resume,
    .copy = gcb_cpu_copy,
    .copy_strided = gcb_cpu_copy_strided,
    .fill = gcb_cpu_fill,
    .graph_update = gcb_cpu_graph_update,
    .graph_launch = gcb_cpu_graph_launch,
    .fence = gcb_cpu_fence,
    .stamp = gcb_cpu_stamp,
    .stamp_read = gcb_cpu_stamp_read,
    .check = gcb_cpu_fault_check,
    .idle = idle,
};

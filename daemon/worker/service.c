/* The worker's service thread: the back end's calls that can block, kept away from launches. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/common/util.h"
#include "daemon/worker/worker.h"

static int create_graph(const char *orders, size_t size, struct gcd_answer *answer)
{
    struct gcp_bytes launches = {0};
    for (const char *at = orders; at < orders + size; at += ((const struct gcd_order *)at)->size) {
        struct gcb_launch *launch = gcd_bytes_extend(&launches, sizeof *launch);
        *launch = gcd_launch_of((const struct gcd_order *)at);
    }
    struct gcb_graph *graph = NULL;
    int status = gcd_backend->graph_create((const struct gcb_launch *)launches.data,
                                           launches.size / sizeof(struct gcb_launch), &graph,
                                           &answer->error);
    answer->token = (uintptr_t)graph;
    gcp_bytes_fini(&launches);
    return status;
}

/* The calls whose input is in a memfd. */
static int serve_mapped(const struct gcd_call *call, int fd, struct gcd_answer *answer)
{
    bool pin = call->type == GCD_CALL_PIN;
    void *memory =
        mmap(NULL, call->size, PROT_READ | PROT_WRITE, pin ? MAP_SHARED : MAP_PRIVATE, fd, 0);
    if (memory == MAP_FAILED)
        return gcp_fail_errno(&answer->error, "the worker cannot map shared memory");
    int status;
    if (pin) {
        status = gcd_backend->host_register(memory, call->size, &answer->address, &answer->error);
        answer->token = (uintptr_t)memory;
    } else if (call->type == GCD_CALL_MODULE_LOAD) {
        struct gcb_module *module = NULL;
        status = gcd_backend->module_load(memory, call->size, &module, &answer->error);
        answer->token = (uintptr_t)module;
    } else {
        status = create_graph(memory, call->size, answer);
    }
    if (!pin || status)
        munmap(memory, call->size);
    return status;
}

static int list_variables(struct gcb_module *module, struct gcd_answer *answer, int *out_fd)
{
    struct gcb_variables variables = gcd_backend->module_variables(module);
    answer->size = variables.count;
    answer->incomplete = variables.incomplete;
    *out_fd = gcp_memfd_from("gcompute-variables", variables.items,
                             variables.count * sizeof *variables.items);
    return *out_fd < 0 ? gcp_fail_errno(&answer->error, "cannot list a module's variables") : 0;
}

/* Copies a slab's bytes to a memfd, or from one. */
static int carry(struct gcb_slab *slab, int fd, uint64_t size, bool to_host,
                 struct gcp_error *error)
{
    void *memory = gcp_map(fd, size, true);
    if (!memory)
        return gcp_fail_errno(error, "the worker cannot map a copy of device memory");
    int status = to_host ? gcd_backend->slab_read(slab, memory, error)
                         : gcd_backend->slab_write(slab, memory, error);
    munmap(memory, size);
    return status;
}

static int allocate_slab(uint64_t size, int fd, struct gcd_answer *answer)
{
    struct gcb_slab *slab = NULL;
    int status = gcd_backend->slab_allocate(size, &slab, &answer->address, &answer->error);
    if (!status && fd >= 0 && (status = carry(slab, fd, size, false, &answer->error)))
        gcd_backend->slab_destroy(slab);
    answer->token = (uintptr_t)slab;
    return status;
}

static int save_slab(struct gcb_slab *slab, uint64_t size, int *out_fd, struct gcp_error *error)
{
    /* The pages are taken now, since a copy that found none would end with a signal. */
    *out_fd = gcp_memfd_create("gcompute-carried", size);
    if (*out_fd < 0 || (errno = posix_fallocate(*out_fd, 0, (off_t)size)))
        return gcp_fail_errno(error, "cannot make host memory for a copy of device memory");
    return carry(slab, *out_fd, size, true, error);
}

static int borrow_slab(const struct gcd_call *call, int fd, struct gcd_answer *answer)
{
    struct gcb_slab *slab = NULL;
    if (!gcd_backend->slab_borrow)
        return gcp_fail(&answer->error, GCP_ERR_UNSUPPORTED,
                        "the device reaches no other's memory");
    int status = gcd_backend->slab_borrow(call->ordinal, call->size, fd, &slab, &answer->address,
                                          &answer->error);
    answer->token = (uintptr_t)slab;
    return status;
}

static int find_fit(struct gcb_kernel *kernel, const struct gcd_blocks *asked,
                    struct gcd_answer *answer)
{
    struct gcd_fit best = {asked->most_threads, 0};
    for (uint32_t threads = asked->most_threads, blocks; threads >= asked->least_threads;
         threads -= asked->step) {
        if (gcd_backend->occupancy(kernel, asked->checked, threads,
                                   asked->shared_bytes + threads * asked->thread_shared_bytes,
                                   &blocks, &answer->error))
            return answer->error.code;
        if (threads * blocks > best.threads * best.blocks)
            best = (struct gcd_fit){threads, blocks};
    }
    answer->fit = best;
    return 0;
}

static int perform(const struct gcd_call *call, int fd, struct gcd_answer *answer, int *out_fd)
{
    void *object = (void *)call->token;
    struct gcp_error *error = &answer->error;
    switch (call->type) {
    case GCD_CALL_PIN:
    case GCD_CALL_MODULE_LOAD:
    case GCD_CALL_GRAPH_CREATE:
        return serve_mapped(call, fd, answer);
    case GCD_CALL_SLAB_CREATE: {
        struct gcb_slab *slab = NULL;
        int status = gcd_backend->slab_create(call->address, call->size, &slab, out_fd, error);
        answer->token = (uintptr_t)slab;
        return status;
    }
    case GCD_CALL_SLAB_IMPORT: {
        struct gcb_slab *slab = NULL;
        int status =
            gcd_backend->slab_import(call->address, call->size, fd, call->read_only, &slab, error);
        answer->token = (uintptr_t)slab;
        return status;
    }
    case GCD_CALL_SLAB_ALLOCATE:
        return allocate_slab(call->size, fd, answer);
    case GCD_CALL_SLAB_SAVE:
        return save_slab(object, call->size, out_fd, error);
    case GCD_CALL_SLAB_BORROW:
        return borrow_slab(call, fd, answer);
    case GCD_CALL_COPY:
        return gcd_backend->copy_now(call->address, call->token, call->size, error);
    case GCD_CALL_VARIABLES:
        return list_variables(object, answer, out_fd);
    case GCD_CALL_KERNEL:
        return gcd_backend->module_kernel(object, call->text, &answer->kernel, error);
    case GCD_CALL_OCCUPANCY:
        return find_fit(object, &call->blocks, answer);
    case GCD_CALL_GEMM_PREPARE:
        return gcd_backend->gemm_prepare(&call->gemm, &answer->blas, error);
    case GCD_CALL_VARIABLE:
        return gcd_backend->module_variable(object, call->text, &answer->address, &answer->size,
                                            error);
    case GCD_CALL_SLAB_CLEAR:
        return gcd_backend->slab_clear(object, error);
    case GCD_CALL_SLAB_DESTROY:
        gcd_backend->slab_destroy(object);
        return 0;
    case GCD_CALL_UNPIN:
        gcd_backend->host_unregister((void *)call->address);
        munmap((void *)call->address, call->size);
        return 0;
    case GCD_CALL_MODULE_UNLOAD:
        gcd_backend->module_unload(object);
        return 0;
    case GCD_CALL_GRAPH_DESTROY:
        gcd_backend->graph_destroy(object);
        return 0;
    default:
        return 0;
    }
}

static int serve(const struct gcd_call *call, int fd, struct gcd_answer *answer, int *out_fd)
{
    (void)atomic_load_explicit(&gcd_submit_told, memory_order_acquire);
    int status = perform(call, fd, answer, out_fd);
    atomic_store_explicit(&gcd_service_told, true, memory_order_release);
    /* The fault is some kernel's, and not this caller's. The submit thread is about to report it,
     * and the front repeats an unanswered call in the next worker. */
    if (status == GCP_ERR_FAULT) {
        sleep(1);
        _exit(1);
    }
    return status;
}

void *gcd_service_run(void *unused)
{
    (void)unused;
    gcd_backend->attach_thread();
    gcd_link_serve(serve);
}

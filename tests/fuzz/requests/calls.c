/* The stand-ins' answers to calls, and what a worker holds as a result. */
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "protocol/codec.h"
#include "tests/fuzz/requests/stand_in.h"

/* Tokens count up from here, and are also the addresses of pins and variables. */
#define FIRST_TOKEN ((uint64_t)1 << 50)
#define TOKEN_STEP (2 * GCD_MIB)

static void probe(struct gcb_probe *out, struct gcp_error *error)
{
    (void)error;
    *out = (struct gcb_probe){1, "stand-in"};
}

static const struct gcb_backend backend = {GCB_INTERFACE_VERSION, "cpu", .probe = probe};
const struct gcb_backend *const gcb_backends[] = {&backend, NULL};

struct holding *holding_find(const struct gcd_child *child, enum holding_kind kind, uint64_t token)
{
    struct holding *holding;
    DL_FOREACH(child->holdings, holding)
        if (holding->kind == kind && holding->token == token)
            return holding;
    found("worker %d has nothing of kind %d with token %#" PRIx64, child->pid, kind, token);
}

struct holding *holding_at(const struct gcd_child *child, uint64_t address, uint64_t size)
{
    struct holding *holding;
    DL_FOREACH(child->holdings, holding)
        if (holding->address && address - holding->address <= holding->size &&
            size <= holding->size - (address - holding->address))
            return holding;
    found("worker %d has not mapped %" PRIu64 " bytes at %#" PRIx64, child->pid, size, address);
}

static struct holding *hold(struct gcd_child *child, enum holding_kind kind, uint64_t size)
{
    static uint64_t next_token = FIRST_TOKEN;
    struct holding *holding = gcd_alloc(sizeof *holding);
    *holding = (struct holding){.kind = kind, .token = next_token, .size = size, .fd = -1};
    next_token += gcd_round_up(size + 1, TOKEN_STEP);
    DL_APPEND(child->holdings, holding);
    return holding;
}

void holding_drop(struct gcd_child *child, struct holding *holding)
{
    if (holding->kind == SLAB || holding->kind == PIN)
        munmap(holding->memory, holding->size);
    else
        free(holding->memory);
    gcp_close(&holding->fd);
    DL_DELETE(child->holdings, holding);
    free(holding);
}

/* Whatever has been ordered must do without it. */
static int destroy(struct gcd_child *child, enum holding_kind kind, uint64_t token)
{
    while (orders_take(child, false))
        continue;
    holding_drop(child, holding_find(child, kind, token));
    const struct work *work;
    DL_FOREACH(child->work, work)
        order_check(child, work->order);
    return 0;
}

static struct holding *map(struct gcd_child *child, enum holding_kind kind, int fd, uint64_t size)
{
    struct holding *holding = hold(child, kind, size);
    require(gcp_file_size(fd) >= size && (holding->memory = gcp_map(fd, size, true)));
    return holding;
}

static uint64_t map_slab(struct gcd_child *child, const struct gcd_call *call, int fd)
{
    const struct holding *other;
    require(!session.cannot_export);
    require(call->size && (call->address | call->size) % GCB_SLAB_GRANULE == 0);
    DL_FOREACH(child->holdings, other)
        require(other->kind != SLAB || other->address + other->size <= call->address ||
                call->address + call->size <= other->address);
    struct holding *slab = map(child, SLAB, fd, call->size);
    slab->address = call->address;
    return slab->token;
}

/* Like moves, these touch only the pages that have been written. */
static void copy_file(int to, int from)
{
    char page[4096];
    for (off_t at = 0; (at = lseek(from, at, SEEK_DATA)) >= 0; at += sizeof page)
        require(pread(from, page, sizeof page, at) == sizeof page &&
                pwrite(to, page, sizeof page, at) == sizeof page);
}

static void allocate_slab(struct gcd_child *child, uint64_t size, int saved,
                          struct gcd_answer *answer)
{
    require(session.cannot_export && size && size % GCB_SLAB_GRANULE == 0);
    int fd = gcp_memfd_create("slab", size);
    if (saved >= 0)
        copy_file(fd, saved);
    struct holding *slab = map(child, SLAB, fd, size);
    slab->fd = fd;
    answer->token = slab->token;
    answer->address = slab->address = slab->token + 256;
}

static int save_slab(struct gcd_child *child, const struct gcd_call *call)
{
    struct holding *slab = holding_find(child, SLAB, call->token);
    int fd = gcp_memfd_create("saved", call->size);
    require(slab->fd >= 0 && slab->size == call->size);
    copy_file(fd, slab->fd);
    return fd;
}

static void describe_device(const struct gcd_call *call, struct gcb_device_info *out)
{
    *out = (struct gcb_device_info){
        .name = "stand-in",
        .arch = "none",
        .memory_bytes = DEVICES * DEVICE_BYTES,
        .address_base = call->address,
        .address_bytes = 4 * DEVICE_BYTES,
        .worker_bytes = GCD_MIB,
        .flags = GCB_DEVICE_EXPORTS_MEMORY | GCB_DEVICE_GUARDS | GCB_DEVICE_GRAPHS,
        .gigaflops = 64,
        .processors = 8,
        .warp_size = 32,
        .max_threads = 1024,
        .max_block = {1024, 1024, 64},
        .max_grid = {INT32_MAX, 65535, 65535},
        .max_shared_bytes = 48 * GCD_KIB,
    };
}

static int compile(const struct gcd_call *call, int fd, struct gcd_answer *answer, int *out_fd)
{
    char *frame = gcd_alloc(call->size);
    struct gcp_message message;
    require(pread(fd, frame, call->size, 0) == (ssize_t)call->size);
    require(gcp_decode_request(frame + GCP_FRAME_PREFIX, call->size - GCP_FRAME_PREFIX, &message,
                               &answer->error) == 0);
    char result[] = "?a log that is not UTF-8: \xff";
    result[0] = message.module_load.code.size ? *message.module_load.code.data : DOES_NOT_COMPILE;
    free(frame);
    *out_fd = gcp_memfd_from("image", result, sizeof result);
    if (result[0] & DOES_NOT_COMPILE)
        return gcp_fail(&answer->error, GCP_ERR_COMPILE, "it does not compile");
    answer->size = 1;
    answer->has_variables = result[0] & HAS_VARIABLES;
    return 0;
}

static void load_module(struct gcd_child *child, int fd, struct gcd_answer *answer)
{
    struct holding *module = hold(child, MODULE, 2 * VARIABLE_BYTES);
    require(pread(fd, &module->traits, 1, 0) == 1);
    module->memory = gcd_alloc(module->size);
    module->address = module->traits & HAS_VARIABLES ? module->token : 0;
    answer->token = module->token;
}

static int find_kernel(const struct holding *module, const char *name, struct gcd_answer *answer)
{
    if (strcmp(name, "step") != 0)
        return gcp_fail(&answer->error, GCP_ERR_NOT_FOUND, "there is no such kernel");
    answer->kernel = (struct gcb_kernel_info){
        .kernel = (struct gcb_kernel *)module->token,
        .has_guards = !(module->traits & HAS_NO_GUARDS),
        .unchecked = {1024, 1024},
        .checked = {1024, 1024},
        .max_threads = 1024,
        .max_dynamic_shared_bytes = 1024,
        .param_bytes = sizeof(struct step_params),
        .param_count = 3,
        .params = {{0, 8}, {8, 8}, {16, 8}},
    };
    if (module->traits & IS_REFUSED)
        snprintf(answer->kernel.refusal, sizeof answer->kernel.refusal, "it has no guard");
    return 0;
}

static int find_variable(const struct holding *module, const char *name, struct gcd_answer *answer)
{
    bool constant = strcmp(name, "constant") == 0;
    if (!module->address || (!constant && strcmp(name, "variable") != 0))
        return gcp_fail(&answer->error, GCP_ERR_NOT_FOUND, "there is no such variable");
    answer->address = module->address + (constant ? VARIABLE_BYTES : 0);
    answer->size = VARIABLE_BYTES;
    return 0;
}

static int list_variables(const struct holding *module, struct gcd_answer *answer)
{
    const struct gcb_variable variables[] = {
        {module->address, VARIABLE_BYTES,
         module->traits & IS_RELOCATED ? GCB_VARIABLE_RELOCATED : 0},
        {module->address + VARIABLE_BYTES, VARIABLE_BYTES, GCB_VARIABLE_CONSTANT},
    };
    answer->incomplete = module->traits & HIDES_VARIABLES;
    answer->size = module->address && !answer->incomplete ? GCD_COUNT_OF(variables) : 0;
    return gcp_memfd_from("variables", variables, answer->size * sizeof *variables);
}

static uint64_t create_graph(struct gcd_child *child, const struct gcd_call *call, int fd)
{
    require(!session.has_no_graphs);
    struct holding *graph = hold(child, GRAPH, call->size);
    graph->memory = gcd_alloc(call->size);
    require(pread(fd, graph->memory, call->size, 0) == (ssize_t)call->size);
    for (uint64_t at = 0; at < graph->size;) {
        const struct gcd_order *node = (const void *)(graph->memory + at);
        holding_find(child, MODULE, node->launch.kernel);
        at += node->size;
    }
    return graph->token;
}

static void require_idle(struct gcd_child *child)
{
    while (session.loads_need_idle && orders_take(child, false))
        continue;
    require(!session.loads_need_idle || !child->work);
}

int calls_serve(struct gcd_child *child, const struct gcd_call *call, int fd,
                struct gcd_answer *answer, int *out_fd)
{
    struct holding *pin;
    switch ((enum gcd_call_type)call->type) {
    case GCD_CALL_OPEN:
        describe_device(call, &answer->device);
        return 0;
    case GCD_CALL_NOTHING:
        return 0;
    case GCD_CALL_SLAB_CREATE:
        *out_fd = gcp_memfd_create("slab", call->size);
        answer->token = map_slab(child, call, *out_fd);
        return 0;
    case GCD_CALL_SLAB_IMPORT:
        answer->token = map_slab(child, call, fd);
        return 0;
    case GCD_CALL_SLAB_ALLOCATE:
        allocate_slab(child, call->size, fd, answer);
        return 0;
    case GCD_CALL_SLAB_SAVE:
        *out_fd = save_slab(child, call);
        return 0;
    case GCD_CALL_SLAB_BORROW:
        pin = map(child, SLAB, fd, call->size);
        answer->token = answer->address = pin->address = pin->token;
        return 0;
    case GCD_CALL_COPY:
        memcpy(memory_at(child, call->address, call->size),
               memory_at(child, call->token, call->size), call->size);
        return 0;
    case GCD_CALL_VARIABLES:
        *out_fd = list_variables(holding_find(child, MODULE, call->token), answer);
        return 0;
    case GCD_CALL_SLAB_CLEAR:
        pin = holding_find(child, SLAB, call->token);
        require(madvise(pin->memory, pin->size, MADV_REMOVE) == 0);
        return 0;
    case GCD_CALL_SLAB_DESTROY:
        if (holding_find(child, SLAB, call->token)->fd >= 0)
            require_idle(child);
        return destroy(child, SLAB, call->token);
    case GCD_CALL_PIN:
        pin = map(child, PIN, fd, call->size);
        answer->address = answer->token = pin->address = pin->token;
        return 0;
    case GCD_CALL_UNPIN:
        require_idle(child);
        require(holding_find(child, PIN, call->address)->size == call->size);
        return destroy(child, PIN, call->address);
    case GCD_CALL_MODULE_LOAD:
        require_idle(child);
        load_module(child, fd, answer);
        return 0;
    case GCD_CALL_MODULE_UNLOAD:
        require_idle(child);
        return destroy(child, MODULE, call->token);
    case GCD_CALL_KERNEL:
        return find_kernel(holding_find(child, MODULE, call->token), call->text, answer);
    case GCD_CALL_OCCUPANCY:
        holding_find(child, MODULE, call->token);
        require(call->blocks.step && call->blocks.step <= call->blocks.least_threads);
        answer->fit = (struct gcd_fit){call->blocks.most_threads, 1};
        return 0;
    case GCD_CALL_VARIABLE:
        return find_variable(holding_find(child, MODULE, call->token), call->text, answer);
    case GCD_CALL_GRAPH_CREATE:
        answer->token = create_graph(child, call, fd);
        return 0;
    case GCD_CALL_GRAPH_DESTROY:
        return destroy(child, GRAPH, call->token);
    case GCD_CALL_GEMM_PREPARE:
        return 0; /* It has no library. */
    case GCD_CALL_COMPILE:
        return compile(call, fd, answer, out_fd);
    }
    found("the stand-in does not know call %u", call->type);
}

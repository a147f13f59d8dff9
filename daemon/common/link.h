/*
 * What the front says to its children. They are the same program, so these are plain structs.
 *
 * Each child answers calls in order on a SOCK_SEQPACKET channel. A worker also takes orders from
 * one ring and writes reports to another. A token is the address of a back end's object in the
 * worker; the front only hands it back.
 */
#ifndef GCD_LINK_H
#define GCD_LINK_H

#include "backends/backend.h"
#include "protocol/messages.h"

#define GCD_ROLE_WORKER "--as-worker"
#define GCD_ROLE_COMPILER "--as-compiler"

/* The descriptors that a child starts with. A compiler has only the first. */
enum {
    GCD_FD_CHANNEL = 3,
    GCD_FD_ORDERS,
    GCD_FD_REPORTS,
    GCD_FD_ORDER_BELL,
    GCD_FD_REPORT_BELL,
    GCD_FD_END,
};

/* ---- Calls ---- */

enum gcd_call_type {
    GCD_CALL_OPEN,          /* backend, ordinal, address, cores, first_core -> device */
    GCD_CALL_NOTHING,       /* Shows that the calls before it are done. */
    GCD_CALL_SLAB_CREATE,   /* address, size -> token, descriptor */
    GCD_CALL_SLAB_IMPORT,   /* address, size, descriptor, read_only -> token */
    GCD_CALL_SLAB_ALLOCATE, /* size, descriptor with its bytes or none -> token, address */
    GCD_CALL_SLAB_SAVE,     /* token, size -> descriptor with its bytes */
    GCD_CALL_SLAB_BORROW,   /* the lender's ordinal, size, descriptor -> token, address */
    GCD_CALL_COPY,          /* To address, from token, size. */
    GCD_CALL_SLAB_CLEAR,    /* token */
    GCD_CALL_SLAB_DESTROY,  /* token, descriptor to close or none */
    GCD_CALL_PIN,           /* descriptor, size -> address on the device, token: in the worker */
    GCD_CALL_UNPIN,         /* address in the worker, size */
    GCD_CALL_MODULE_LOAD,   /* descriptor, size -> token */
    GCD_CALL_VARIABLES,     /* token -> incomplete, descriptor with `size` of gcb_variable */
    GCD_CALL_MODULE_UNLOAD, /* token */
    GCD_CALL_KERNEL,        /* token, text -> kernel */
    GCD_CALL_VARIABLE,      /* token, text -> address, size */
    GCD_CALL_OCCUPANCY,     /* token, blocks -> fit */
    GCD_CALL_GRAPH_CREATE,  /* descriptor with `size` bytes of launch orders -> token */
    GCD_CALL_GRAPH_DESTROY, /* token */
    GCD_CALL_GEMM_PREPARE,  /* gemm -> blas */
    /* backend, arch, text (a scratch folder to make), descriptor with a module_load frame
     * -> has_variables, descriptor with `size` bytes of image and then the log */
    GCD_CALL_COMPILE,
};

/* Blocks of a kernel: of each size from `most_threads` down to `least_threads`, by `step`. */
struct gcd_blocks {
    uint32_t checked;
    uint32_t least_threads, most_threads, step;
    uint32_t shared_bytes;
    uint32_t thread_shared_bytes; /* More of them, for each thread. */
};

/* The largest of those sizes that puts the most threads on a processor. */
struct gcd_fit {
    uint32_t threads;
    uint32_t blocks;
};

struct gcd_call {
    uint32_t type;
    uint32_t ordinal;
    uint32_t cores;
    uint32_t first_core;
    bool read_only;
    uint64_t token;
    uint64_t address;
    uint64_t size;
    struct gcd_blocks blocks;
    struct gcb_gemm gemm;
    char backend[16];
    char arch[64];
    char text[4096];
};

struct gcd_answer {
    struct gcp_error error;
    uint64_t token;
    uint64_t address;
    uint64_t size;
    uint32_t has_variables;
    uint32_t incomplete;
    union {
        struct gcb_device_info device;
        struct gcb_kernel_info kernel;
        struct gcd_fit fit;
        struct gcb_blas blas;
    };
};

/* A child's first step: it takes `name`, and will get the signal when the front dies. It
 * keeps the descriptors below `fd_end`, and can gain no privileges. */
void gcd_link_start(const char *name, int death_signal, int fd_end);

/* Waits for a call, and gives its descriptor or -1. Ends the process when the front hangs up. */
void gcd_link_receive(struct gcd_call *out, int *out_fd);

/* Closes `fd`, which may be -1. */
void gcd_link_answer(const struct gcd_answer *answer, int fd);

/* Answers calls until the front hangs up. `serve` returns the status, and does not close `fd`. */
typedef int gcd_link_server(const struct gcd_call *call, int fd, struct gcd_answer *answer,
                            int *out_fd);
_Noreturn void gcd_link_serve(gcd_link_server *serve);

/* ---- Orders and reports ---- */

/* Polling lasts this many times --poll-us while work is in flight. A result that finds the worker,
 * the front and the client asleep is about 250 us late, which matters until a wait is long. */
#define GCD_BUSY_POLL_FACTOR 5

#define GCD_PRIORITIES 3
#define GCD_LANES_PER_PRIORITY 128 /* Lane n has priority n / 128 - 1. */
#define GCD_LANES (GCD_PRIORITIES * GCD_LANES_PER_PRIORITY)

enum gcd_order_type {
    GCD_ORDER_LAUNCH,
    GCD_ORDER_COPY,
    GCD_ORDER_FILL,
    GCD_ORDER_GRAPH_UPDATE,
    GCD_ORDER_GRAPH_LAUNCH,
    GCD_ORDER_FENCE,
    GCD_ORDER_RESUME,
    GCD_ORDER_COPY_STRIDED, /* Its parameters are a gcb_strided. */
    GCD_ORDER_GEMM,         /* Its parameters are a gcb_gemm. */
};

/* Work is skipped while its slot's status is set. Fences and graph updates never are. */
struct gcd_order {
    uint32_t size; /* With the parameters; a multiple of 8. */
    uint8_t type;
    bool timed; /* Work adds to the next fence's busy time. A fence reads the clock. */
    uint16_t lane;
    uint32_t node;
    uint32_t cell;
    uint32_t tag;
    uint64_t slot; /* The address of the stream's gcp_slot. */
    uint64_t graph;
    union {
        struct {
            uint64_t kernel;
            gcp_dim grid;
            gcp_dim block;
            uint32_t shared_bytes;
            uint32_t param_bytes; /* The extents follow, at the next multiple of 8. */
            uint32_t extent_count;
            bool checked;
            bool cooperative;
        } launch;
        struct {
            uint64_t to;
            uint64_t from; /* For a fill, the pattern. */
            uint64_t size;
            uint32_t flags;
            uint32_t width;
        } move;
        struct {
            uint64_t value;
            bool is_polled; /* By the client, which does not need the front to hear of it. */
        } fence;
        bool has_deadline; /* For a graph. Its end must show even while the worker is held up. */
    };
    char params[];
};

enum gcd_report_type {
    GCD_REPORT_FENCE,  /* `number` is the count that the fence wrote. */
    GCD_REPORT_FAILED, /* An order was refused. A gcp_error follows. */
    GCD_REPORT_LOST,   /* The device is unusable, and the worker exits. A gcp_error follows. */
};

struct gcd_report {
    uint8_t type;
    uint8_t has_status; /* In the slot of a fence. This spares the front a read of it. */
    uint16_t lane;
    uint32_t number;
    uint64_t busy_ns;
    uint64_t time_ns;
};

void gcd_bell_ring(int bell);
void gcd_bell_clear(int bell);

#endif

/* A command, with its handles resolved and its rules checked. What it does never changes, so a
 * scope's replays share it. One that is invalid has a failure, which comes out when its turn does.
 */
#ifndef GCD_COMMAND_H
#define GCD_COMMAND_H

#include "daemon/front/device/suspects.h"
#include "daemon/front/memory/buffer.h"

struct gcd_client;

enum {
    GCD_READS = 1 << 0,     /* It fails if the bytes are poisoned. */
    GCD_WRITES = 1 << 1,    /* It poisons them if it fails, and otherwise leaves them clean. */
    GCD_ADDRESSED = 1 << 2, /* The client has been told its `base`, so that must not change. */
};

struct gcd_use {
    struct gcd_buffer *buffer;
    uint64_t offset;
    uint64_t size;
    uint32_t access;
    uint32_t param; /* For a launch's binding; otherwise GCB_NO_PARAM. */
    uint64_t base;  /* The buffer's address in the stream's worker, once it has been brought. */
};

/* An argument of a launch that the front makes. A binding's handle is not looked at. */
struct gcd_arg {
    struct gcp_arg arg;
    struct gcd_buffer *buffer; /* For a binding. */
};

/* Rows that are known to lie within their buffer. */
struct gcd_rows {
    struct gcd_buffer *buffer;
    uint64_t offset;
    gcp_layout layout;
};

struct gcd_command {
    struct gcd_object object;
    uint32_t opcode;   /* Also GCP_OP_read, whose uses are its views. Never a strided one. */
    uint64_t serial;   /* Unique. */
    uint64_t ready_in; /* See gcd_command_bring(). */
    struct gcd_kernel *kernel;
    struct gcd_event *event;
    void *shape; /* Of a gemm, while its code is being loaded. */
    gcp_dim grid;
    gcp_dim block;
    uint32_t shared_bytes;
    uint32_t timeout_ms;
    bool checked;
    bool indirect; /* The last use holds the grid. */
    bool cooperative;
    bool enable;
    bool has_variables; /* It uses one, or its kernel's module has some. */
    bool writes_store;  /* It may write a shareable buffer. */
    bool crosses;       /* It is a copy, and names another device's device buffer. */
    bool strided;       /* See gcd_command_layout(). */
    uint32_t data_size;
    char *data; /* Laid-out parameters, a write's bytes, or a fill's pattern. */
    uint32_t use_count;
    struct gcd_use uses[]; /* The destination comes first. */
};

/* One that nothing has had. */
uint64_t gcd_command_serial(void);

/* Reads the next command, for a stream of `tenant`. After one that cannot be decoded, the reader
 * is at the next. */
struct gcd_command *gcd_command_read(struct gcd_tenant *tenant, struct gcp_reader *reader);

struct gcd_command *gcd_command_of_read(struct gcd_tenant *tenant, const struct gcp_msg_read *read);
struct gcd_command *gcd_command_of_error(const struct gcp_error *error);

/* Commands that the front makes itself, for a stream of `tenant`. They are checked as those from
 * the wire are, and take their own references. Of a use, only the buffer and the range count. */
struct gcd_command *gcd_command_of_copy(struct gcd_tenant *tenant, struct gcd_use to,
                                        struct gcd_use from);
struct gcd_command *gcd_command_of_fill(struct gcd_tenant *tenant, struct gcd_use to,
                                        gcp_bin pattern);

/* The two differ only in their pitches. */
struct gcd_command *gcd_command_of_rows(struct gcd_tenant *tenant, const struct gcd_rows *to,
                                        const struct gcd_rows *from);

/* There are `launch->args.count` arguments, and the grid is a given one. */
struct gcd_command *gcd_command_of_launch(struct gcd_tenant *tenant, struct gcd_kernel *kernel,
                                          const struct gcp_msg_execute *launch,
                                          const struct gcd_arg *args);

/* Which bytes of a use count. A strided command has two layouts before its data: the second is for
 * all uses but the first. */
static inline gcp_layout gcd_command_layout(const struct gcd_command *command, uint32_t index)
{
    return command->strided ? ((const gcp_layout *)command->data)[index ? -1 : -2]
                            : gcp_layout_flat(command->uses[index].size);
}

/* As gcp_layout_piece(), of a use. */
static inline struct gcd_rows gcd_command_piece(const struct gcd_command *command, uint32_t index,
                                                uint64_t position, uint64_t most_bytes)
{
    const struct gcd_use *use = &command->uses[index];
    gcp_layout layout = gcd_command_layout(command, index);
    return (struct gcd_rows){use->buffer, use->offset + gcp_layout_offset(layout, position),
                             gcp_layout_piece(layout, position, most_bytes)};
}

static inline bool gcd_command_uses(const struct gcd_command *command, const void *buffer)
{
    for (uint32_t i = 0; i < command->use_count; i++)
        if (command->uses[i].buffer == buffer)
            return true;
    return false;
}

/* Whether it takes turns on the device and has a deadline: a kernel's launch, or a gemm. */
static inline bool gcd_command_computes(const struct gcd_command *command)
{
    return command->kernel || command->opcode == GCP_OP_gemm;
}

/* For a valid gemm whose buffers have been brought. */
struct gcb_gemm gcd_command_gemm(const struct gcd_command *command);

/* ---- effects.c ---- */

/* A reference to why it cannot run now, which may be poison, or NULL. */
struct gcd_failure *gcd_command_obstacle(const struct gcd_command *command);

int gcd_command_prepare(struct gcd_command *command, struct gcd_tenant *tenant, void **out_obstacle,
                        struct gcp_error *error);

/* Whether it has been brought, and nothing has changed since. One with variables never is. */
static inline bool gcd_command_is_ready(const struct gcd_command *command,
                                        const struct gcd_tenant *tenant)
{
    return command->ready_in == tenant->stay + gcd_suspects_added;
}

/* Puts the tenant in a worker where a valid command may run, and brings there all that it uses. */
static inline int gcd_command_bring(struct gcd_command *command, struct gcd_tenant *tenant,
                                    void **out_obstacle, struct gcp_error *error)
{
    return gcd_command_is_ready(command, tenant)
               ? 0
               : gcd_command_prepare(command, tenant, out_obstacle, error);
}

/* Whether it is ready in the tenant's present worker. It starts to bring what is missing, but never
 * makes the tenant move: only its stream may, when it comes to it. */
bool gcd_command_is_at_hand(struct gcd_command *command, struct gcd_tenant *tenant);

/* Whether it is at hand, and has no obstacle. */
bool gcd_command_can_go(struct gcd_command *command, struct gcd_tenant *tenant);

/* Tells the stores that it may write that an op of it has been accepted, or has ended. */
void gcd_command_count_writes(const struct gcd_command *command, bool begins);

/* For a launch with variables that may have run. */
void gcd_command_ran(const struct gcd_command *command);

/* Poisons what it could have written, or with a NULL `cause` cleans that. */
void gcd_command_mark(const struct gcd_command *command, struct gcd_failure *cause);

/* The bytes of parameters and extents that a launch's order needs. */
static inline uint32_t gcd_command_order_bytes(const struct gcd_command *command)
{
    uint32_t extents = command->checked ? command->use_count - command->indirect : 0;
    return (uint32_t)(gcd_round_up(command->data_size, 8) + extents * sizeof(struct gcb_extent));
}

/* Fills in a launch order that has room for those. */
void gcd_command_describe(const struct gcd_command *command, struct gcd_order *order);

static inline uint64_t gcd_use_address(const struct gcd_use *use)
{
    return use->base + use->offset;
}

#endif

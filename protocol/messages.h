/*
 * The protocol's one table. Opcodes, structs, the codec, the daemon's dispatch and the reference in
 * docs/protocol.md all follow from it.
 *
 * A number is never reused, and a message only gains fields at its end.
 */
#ifndef GCP_MESSAGES_H
#define GCP_MESSAGES_H

#include <stdbool.h>
#include <stdint.h>

#define GCP_VERSION 1

#define GCP_MAX_FRAME (32U << 20)
#define GCP_MAX_HANDLE (1U << 20)
#define GCP_MAX_WRITE (1U << 20) /* The data of one write command. */
#define GCP_MAX_COMMANDS 65536   /* In a submit or a scope; also the views of a read. */
#define GCP_MAX_ALSO_USES 1024
#define GCP_MAX_QUEUE_DEPTH 65536
#define GCP_DEFAULT_QUEUE_DEPTH 1024
#define GCP_MAX_WEIGHT 10000
#define GCP_DEFAULT_WEIGHT 100
#define GCP_MAX_ATTEMPTS 3 /* Of an assignment. */
#define GCP_MAX_NAME 255   /* Of a published buffer. */
#define GCP_MAX_METADATA (1U << 20)
#define GCP_WORKSPACE_ALIGNMENT 256
#define GCP_DEVICE_ANY UINT32_MAX

#define GCP_USER_SOCKET "gcompute.sock" /* In $XDG_RUNTIME_DIR. */
#define GCP_SYSTEM_FOLDER "/run/gcompute"
#define GCP_SYSTEM_SOCKET GCP_SYSTEM_FOLDER "/" GCP_USER_SOCKET

/* What a submit or replay of `frame_size` bytes takes from its stream's queue depth. */
static inline uint32_t gcp_queue_cost(uint64_t frame_size)
{
    return 1 + (uint32_t)(frame_size / 4096);
}

enum gcp_feature {
    GCP_FEATURE_RING = 1 << 0,  /* The request ring, and fence pages. */
    GCP_FEATURE_WAKES = 1 << 1, /* With the ring: a mark can wake those asleep on its ticket. */
};

enum gcp_hello_flag {
    GCP_HELLO_PRIVATE_WORKER = 1 << 0,
};

enum gcp_ability {
    GCP_ABILITY_CHECKED = 1 << 0,
    GCP_ABILITY_KEEPS_BUFFERS = 1 << 1,
    GCP_ABILITY_GRAPHS = 1 << 2,
    GCP_ABILITY_PRIORITIES = 1 << 3,
    GCP_ABILITY_PEER_COPIES = 1 << 4,
    GCP_ABILITY_COOPERATIVE = 1 << 5,
};

enum gcp_stream_flag {
    GCP_STREAM_NON_BLOCKING = 1 << 0,
    GCP_STREAM_PER_THREAD = 1 << 1,
    GCP_STREAM_DEFAULT = 1 << 2,
};

enum gcp_buffer_flag {
    GCP_BUFFER_MAPPED = 1 << 0,
    GCP_BUFFER_SHAREABLE = 1 << 1,
};

enum gcp_publish_flag {
    GCP_PUBLISH_KEEP = 1 << 0,
    GCP_PUBLISH_REPLACE = 1 << 1,
};

enum gcp_attach_flag {
    GCP_ATTACH_WRITE = 1 << 0,
    GCP_ATTACH_OR_CLAIM = 1 << 1,
};

enum gcp_event_flag {
    GCP_EVENT_NO_TIMING = 1 << 0,
};

enum gcp_launch_flag {
    GCP_LAUNCH_COOPERATIVE = 1 << 0,
};

enum gcp_gemm_flag {
    GCP_GEMM_TRANSPOSE_A = 1 << 0,
    GCP_GEMM_TRANSPOSE_B = 1 << 1,
    GCP_GEMM_TF32 = 1 << 2,
};

enum gcp_type {
    GCP_TYPE_F32 = 5,
    GCP_TYPE_F16 = 7,
    GCP_TYPE_BF16 = 8,
};

enum gcp_mode {
    GCP_MODE_DEFAULT,
    GCP_MODE_CHECKED,
    GCP_MODE_UNCHECKED,
};

enum gcp_strategy {
    GCP_STRATEGY_ADAPTIVE,
    GCP_STRATEGY_BALANCED,
    GCP_STRATEGY_CAPABILITY,
    GCP_STRATEGY_MEMORY,
    GCP_STRATEGY_LATENCY,
    GCP_STRATEGY_WEIGHTS,
};

enum gcp_workload_flag {
    GCP_WORKLOAD_NON_BLOCKING = 1 << 0,
    GCP_WORKLOAD_ONE_LAUNCH = 1 << 1,
};

enum gcp_work_kind {
    GCP_WORK_NULL,
    GCP_WORK_VALUE,
    GCP_WORK_SPLIT,
    GCP_WORK_COPIED,
    GCP_WORK_PARTIAL,
    GCP_WORK_COUNT,
    GCP_WORK_OFFSET,
};

enum gcp_assignment_state {
    GCP_ASSIGNMENT_WAITING,
    GCP_ASSIGNMENT_RUNNING,
    GCP_ASSIGNMENT_DONE, /* This and those after it have ended. */
    GCP_ASSIGNMENT_FAILED,
    GCP_ASSIGNMENT_CANCELLED,
};

/* Field types. A decoded str, bin or list points into its frame. */
typedef bool gcp_bool;
typedef int32_t gcp_i32;
typedef uint32_t gcp_u32;
typedef uint64_t gcp_u64;
typedef uint32_t gcp_dim[3];

typedef struct {
    const char *data; /* No NUL at the end. */
    uint32_t size;
} gcp_str;

typedef gcp_str gcp_bin;

typedef struct {
    const char *data; /* The items, encoded one after another. */
    uint32_t size;
    uint32_t count;
} gcp_list;

typedef struct {
    uint32_t buffer; /* 0, sent as nil, for no view. */
    uint64_t offset;
    uint64_t size;
} gcp_view;

/* `depth` slices of `height` rows of `width` bytes. All zeros, sent as nil, for none. */
typedef struct {
    uint64_t width, height, depth;
    uint64_t row_pitch, slice_pitch;
} gcp_layout;

/* clang-format off */

/* Requests are [opcode, serial, fields...]. X(opcode, name, reply, version that added it) */
#define GCP_REQUESTS(X)               \
    X(1, hello, welcome, 1)                 \
    X(2, device_info, device, 1)            \
    X(3, inspect, text, 1)                  \
    X(4, release, none, 1)                  \
    X(5, stream_create, stream, 1)          \
    X(6, buffer_create, buffer, 1)          \
    X(7, module_load, text, 1)              \
    X(8, kernel_get, kernel, 1)             \
    X(9, variable_get, buffer, 1)           \
    X(10, event_create, none, 1)            \
    X(11, event_query, event, 1)            \
    X(12, submit, none, 1)                  \
    X(13, sync, synced, 1)                  \
    X(14, read, ok, 1)                      \
    X(15, mark, none, 1)                    \
    X(16, await, ok, 1)                     \
    X(17, credit, queue, 1)                 \
    X(18, scope_define, none, 1)            \
    X(19, scope_replay, none, 1)            \
    X(20, memory_usage, usage, 1)           \
    X(21, memory_trim, ok, 1)               \
    X(22, ping, ok, 1)                      \
    X(23, poison_list, views, 1)            \
    X(24, workload_submit, workload, 1)     \
    X(25, workload_query, workload, 1)      \
    X(26, workload_cancel, ok, 1)           \
    X(27, device_pick, picked, 1)           \
    X(29, buffer_address, address, 1)       \
    X(30, device_properties, properties, 1) \
    X(31, kernel_attributes, attributes, 1) \
    X(32, kernel_occupancy, occupancy, 1)   \
    X(33, buffer_publish, attached, 1)      \
    X(34, buffer_attach, attached, 1)       \
    X(35, buffer_unpublish, ok, 1)          \
    X(36, buffer_export, exported, 1)       \
    X(37, gemm_library, library, 1)         \
    X(38, write_series, none, 1)            \
    X(39, client_kill, ok, 1)               \
    X(40, device_drain, ok, 1)              \
    X(41, cache_clear, ok, 1)               \
    X(42, reload, text, 1)                  \
    X(43, trace, text, 1)

#define GCP_FIELDS_hello(F) F(u32, version) F(u32, features) F(u32, flags) F(u32, weight)
#define GCP_FIELDS_device_info(F) F(u32, device)
#define GCP_FIELDS_inspect(F) F(str, topic)
#define GCP_FIELDS_release(F) F(u32, handle)
#define GCP_FIELDS_stream_create(F) \
    F(u32, handle) F(u32, device) F(u32, flags) F(i32, priority) F(u32, queue_depth)
#define GCP_FIELDS_buffer_create(F) F(u32, handle) F(u32, device) F(u64, size) F(u32, flags)
#define GCP_FIELDS_module_load(F) \
    F(u32, handle) F(u32, device) F(u32, format) F(bin, code) F(str, file_name) F(list, options) \
    F(list, defines) F(list, header_names) F(list, header_texts) F(list, names) F(str, label)
#define GCP_FIELDS_kernel_get(F) F(u32, handle) F(u32, module) F(str, name)
#define GCP_FIELDS_variable_get(F) F(u32, handle) F(u32, module) F(str, name)
#define GCP_FIELDS_event_create(F) F(u32, handle) F(u32, flags)
#define GCP_FIELDS_event_query(F) F(u32, event) F(bool, wait)
#define GCP_FIELDS_submit(F) F(u32, stream) F(list, commands)
#define GCP_FIELDS_sync(F) F(u32, stream) F(bool, elapsed)
#define GCP_FIELDS_read(F) F(u32, stream) F(list, views) F(layout, layout)
#define GCP_FIELDS_mark(F) F(u32, stream) F(u32, ticket) F(bool, wakes)
#define GCP_FIELDS_await(F) F(u32, stream) F(u32, ticket)
#define GCP_FIELDS_credit(F) F(u32, stream)
#define GCP_FIELDS_scope_define(F) F(u32, handle) F(u32, stream) F(list, commands)
#define GCP_FIELDS_scope_replay(F) F(u32, scope) F(list, patches)
#define GCP_FIELDS_memory_usage(F) F(u32, device)
#define GCP_FIELDS_memory_trim(F) F(u32, device)
#define GCP_FIELDS_ping(F)
#define GCP_FIELDS_poison_list(F)
#define GCP_FIELDS_buffer_address(F) F(u32, buffer) F(u32, device)
#define GCP_FIELDS_device_properties(F) F(u32, device)
#define GCP_FIELDS_kernel_attributes(F) F(u32, kernel) F(u32, mode)
#define GCP_FIELDS_kernel_occupancy(F) \
    F(u32, kernel) F(u32, mode) F(u32, threads) F(u32, shared_bytes) F(u32, thread_shared_bytes)
#define GCP_FIELDS_workload_submit(F) \
    F(u32, handle) F(list, kernels) F(u64, items) F(dim, block) F(list, args) F(u32, strategy) \
    F(list, weights) F(u32, flags) F(u32, items_per_block) F(u64, piece_items) \
    F(u32, shared_bytes) F(u32, mode) F(u32, timeout_ms) F(i32, priority)
#define GCP_FIELDS_workload_query(F) F(u32, workload) F(u32, ended) F(u64, ready)
#define GCP_FIELDS_workload_cancel(F) F(u32, workload)
#define GCP_FIELDS_device_pick(F) F(u64, free_bytes) F(u32, abilities) F(u32, formats)
#define GCP_FIELDS_buffer_publish(F) \
    F(u32, buffer) F(str, name) F(u32, flags) F(u32, mode) F(bin, metadata)
#define GCP_FIELDS_buffer_attach(F) \
    F(u32, handle) F(str, name) F(u32, flags) F(i32, timeout_ms) F(u64, identity)
#define GCP_FIELDS_buffer_unpublish(F) F(str, name)
#define GCP_FIELDS_buffer_export(F) F(u32, buffer)
#define GCP_FIELDS_gemm_library(F) F(u32, device)
#define GCP_FIELDS_write_series(F) F(view, view) F(bool, opens)
#define GCP_FIELDS_client_kill(F) F(u64, client)
#define GCP_FIELDS_device_drain(F) F(u32, device) F(bool, drain)
#define GCP_FIELDS_cache_clear(F)
#define GCP_FIELDS_reload(F)
#define GCP_FIELDS_trace(F) F(bool, ends)

/* Commands, the items of a submit or scope, are [opcode, fields...]. X(opcode, name, none, version) */
#define GCP_COMMANDS(X)               \
    X(64, execute, none, 1)           \
    X(65, write, none, 1)             \
    X(66, copy, none, 1)              \
    X(67, fill, none, 1)              \
    X(68, record, none, 1)            \
    X(69, wait, none, 1)              \
    X(70, timestamps, none, 1)        \
    X(71, clear_poison, none, 1)      \
    X(72, copy_strided, none, 1)      \
    X(73, write_strided, none, 1)     \
    X(74, gemm, none, 1)

#define GCP_FIELDS_execute(F) GCP_PLAIN_EXECUTE(F) F(list, also_uses) F(u32, flags)
#define GCP_PLAIN_EXECUTE(F) \
    F(u32, kernel) F(dim, grid) F(dim, block) F(list, args) F(u32, shared_bytes) F(u32, mode) \
    F(view, grid_from) F(u32, timeout_ms)
#define GCP_FIELDS_write(F) F(u32, buffer) F(u64, offset) F(bin, data)
#define GCP_FIELDS_copy(F) F(view, to) F(view, from)
#define GCP_FIELDS_fill(F) F(view, to) F(bin, pattern)
#define GCP_FIELDS_record(F) F(u32, event)
#define GCP_FIELDS_wait(F) F(u32, event)
#define GCP_FIELDS_timestamps(F) F(bool, enable)
#define GCP_FIELDS_clear_poison(F) F(view, view)
#define GCP_FIELDS_copy_strided(F) \
    F(view, to) F(layout, to_layout) F(view, from) F(layout, from_layout)
#define GCP_FIELDS_write_strided(F) F(view, to) F(layout, layout) F(bin, data)
#define GCP_FIELDS_gemm(F) \
    F(u32, flags) F(u32, type) F(u32, c_type) F(dim, size) F(u32, batches) F(bin, scales) \
    F(view, a) F(view, b) F(view, c) F(dim, leading) F(u64, a_stride) F(u64, b_stride) \
    F(u64, c_stride) F(view, workspace)

/* Records are the items of other lists, and are laid out as commands are. */
#define GCP_RECORDS(X)                \
    X(88, work_arg, none, 1)          \
    X(89, assignment, none, 1)

#define GCP_FIELDS_work_arg(F) \
    F(u32, kind) F(bin, value) F(view, from) F(view, to) F(u64, size) F(u32, halo)
#define GCP_FIELDS_assignment(F) \
    F(u32, device) F(u64, start) F(u64, end) F(u32, state) F(u64, memory_bytes) \
    F(u64, estimated_ns) F(u64, actual_ns) F(u32, attempts) F(u64, launches) F(i32, code) \
    F(str, text) F(u64, ready)

/* Replies are [opcode, serial of the request, fields...]. X(opcode, name, none, version) */
#define GCP_REPLIES(X)                \
    X(96, error, none, 1)             \
    X(97, ok, none, 1)                \
    X(98, welcome, none, 1)           \
    X(99, device, none, 1)            \
    X(100, text, none, 1)             \
    X(101, stream, none, 1)           \
    X(102, buffer, none, 1)           \
    X(103, kernel, none, 1)           \
    X(104, event, none, 1)            \
    X(105, synced, none, 1)           \
    X(106, data, none, 1)             \
    X(107, queue, none, 1)            \
    X(108, usage, none, 1)            \
    X(109, views, none, 1)            \
    X(110, workload, none, 1)   \
    X(111, picked, none, 1)     \
    X(113, address, none, 1)    \
    X(114, properties, none, 1) \
    X(115, attributes, none, 1) \
    X(116, occupancy, none, 1)  \
    X(117, attached, none, 1)   \
    X(118, exported, none, 1)   \
    X(119, library, none, 1)

#define GCP_FIELDS_error(F) F(i32, code) F(str, name) F(str, text)
#define GCP_FIELDS_ok(F)
#define GCP_FIELDS_welcome(F) \
    F(u32, version) F(u32, features) F(u64, client_id) F(u32, device_count) F(u32, fds)
#define GCP_FIELDS_device(F) \
    F(str, backend) F(u32, ordinal) F(str, name) F(str, arch) F(u64, memory_bytes) \
    F(u32, processors) F(u32, warp_size) F(u32, max_threads) F(u32, max_shared_bytes) \
    F(u32, abilities) F(u32, formats) F(u32, gigaflops)
#define GCP_FIELDS_text(F) F(str, text)
#define GCP_FIELDS_stream(F) \
    F(u64, id) F(u64, created_ns) F(u32, queue_depth) F(u32, slot) F(u32, fds) F(u32, device)
#define GCP_FIELDS_buffer(F) F(u64, identity) F(u64, size) F(u32, fds)
#define GCP_FIELDS_kernel(F) \
    F(list, param_sizes) F(u32, max_threads) F(u32, max_shared_bytes) F(dim, max_block) \
    F(dim, max_grid) F(bool, has_guards) F(str, refusal) F(bool, guards_on_request) \
    F(u32, checked_max_threads) F(u32, checked_max_shared_bytes) F(bool, cooperative)
#define GCP_FIELDS_event(F) F(bool, done) F(u32, device) F(u64, time_ns)
#define GCP_FIELDS_synced(F) F(u64, elapsed_ns)
#define GCP_FIELDS_data(F) F(u32, index) F(u64, offset) F(bin, data)
#define GCP_FIELDS_queue(F) F(u64, queued)
#define GCP_FIELDS_usage(F) \
    F(u64, number_allocs) F(u64, bytes_in_use) F(u64, bytes_padding) F(u64, bytes_reserved) \
    F(u64, device_number_allocs) F(u64, device_bytes_in_use) F(u64, device_bytes_padding) \
    F(u64, device_bytes_reserved)
#define GCP_FIELDS_views(F) F(list, views)
#define GCP_FIELDS_address(F) F(u64, address)
#define GCP_FIELDS_properties(F) GCP_PROPERTY_NUMBERS(F) F(dim, max_block) F(dim, max_grid)
#define GCP_PROPERTY_NUMBERS(F) \
    F(u32, compute_major) F(u32, compute_minor) F(u32, clock_khz) F(u32, memory_clock_khz) \
    F(u32, memory_bus_bits) F(u32, l2_cache_bytes) F(u32, constant_bytes) \
    F(u32, block_registers) F(u32, block_static_shared_bytes) F(u32, processor_registers) \
    F(u32, processor_shared_bytes) F(u32, processor_threads) F(u32, processor_blocks) \
    F(u32, copy_engines) F(u32, integrated) F(u32, ecc) F(u32, pci_domain) F(u32, pci_bus) \
    F(u32, pci_device)
#define GCP_FIELDS_attributes(F) \
    F(u32, max_threads) F(u32, max_shared_bytes) F(u32, registers) F(u32, static_shared_bytes) \
    F(u32, local_bytes) F(u32, constant_bytes)
#define GCP_FIELDS_occupancy(F) F(u32, threads) F(u32, processor_blocks) F(u32, device_blocks)
#define GCP_FIELDS_workload(F) F(u64, id) F(u64, started_ns) F(list, assignments)
#define GCP_FIELDS_picked(F) F(u32, device)
#define GCP_FIELDS_attached(F) \
    F(bool, claimed) F(u64, identity) F(u64, size) F(u32, device) F(bool, writable) F(bool, kept) \
    F(u32, mode) F(u32, owner) F(str, name) F(bin, metadata)
#define GCP_FIELDS_exported(F) F(u64, size) F(u32, fds)
#define GCP_FIELDS_library(F) F(str, name) F(u32, types) F(u64, workspace_bytes)

/* clang-format on */

#define GCP_MESSAGES(X) GCP_REQUESTS(X) GCP_COMMANDS(X) GCP_RECORDS(X) GCP_REPLIES(X)

enum gcp_opcode {
    GCP_OP_none = 0,
#define X(opcode, name, reply, version) GCP_OP_##name = (opcode),
    GCP_MESSAGES(X)
#undef X
};

#define GCP_DECLARE_FIELD(type, name) gcp_##type name;
#define X(opcode, name, reply, version)      \
    struct gcp_msg_##name {                  \
        GCP_FIELDS_##name(GCP_DECLARE_FIELD) \
    };
GCP_MESSAGES(X)
#undef X

struct gcp_message {
    uint32_t opcode;
    uint32_t serial; /* Commands have none. */
    union {
#define X(opcode, name, reply, version) struct gcp_msg_##name name;
        GCP_MESSAGES(X)
#undef X
    };
};

/* A pointer to a temporary message: GCP_MESSAGE(release, .handle = 7). */
#define GCP_MESSAGE(name, ...) \
    (&(struct gcp_message){.opcode = GCP_OP_##name, .name = {__VA_ARGS__}})

#endif

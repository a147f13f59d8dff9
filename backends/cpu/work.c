/* Cuts launches, copies and fills into the items of a job. */
#include "backends/cpu/work.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "backends/cpu/module.h"
#include "backends/cpu/pool.h"

#define PIECE_BYTES ((uint64_t)1 << 20)
#define FAULT_AROUND_BYTES 65536
#define BYTES_PER_NS 8
#define ROW_NS 4
#define DISCARD_BYTES ((uint64_t)64 << 20)

static bool run_blocks(const void *data, struct gcb_cpu_runner *runner, uint64_t first,
                       uint64_t count)
{
    gcb_cpu_run_blocks(runner, data, first, count);
    return !gcb_cpu_launch_is_unwanted(data);
}

void gcb_cpu_work_launch(const struct gcb_launch *launch, int priority,
                         struct gcb_cpu_runner *runner)
{
    uint64_t threads = (uint64_t)launch->block[0] * launch->block[1] * launch->block[2];
    _Atomic uint64_t *latest_ps =
        launch->checked ? &launch->kernel->checked_thread_ps : &launch->kernel->thread_ps;
    uint64_t thread_ps = *latest_ps, total_ps, block_ns;
    struct gcb_cpu_job job = {
        .count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2],
        .expected_ns = UINT64_MAX,
        .priority = priority,
        .run = run_blocks,
        .data = launch,
    };

    if (thread_ps && !__builtin_mul_overflow(thread_ps * threads, job.count, &total_ps))
        job.expected_ns = total_ps / 1000;
    block_ns = gcb_cpu_pool_run(&job, runner);
    if (block_ns)
        *latest_ps = block_ns * 1000 / threads + 1;
}

static void fill(char *to, uint64_t size, uint64_t pattern, uint32_t width)
{
    uint64_t done = 0;

    for (; width < sizeof pattern; width *= 2) {
        pattern &= (UINT64_C(1) << 8 * width) - 1;
        pattern |= pattern << 8 * width;
    }
    if (pattern == (pattern & 0xff) * UINT64_C(0x0101010101010101)) {
        memset(to, (int)(pattern & 0xff), size);
        return;
    }
    for (; size - done >= sizeof pattern; done += sizeof pattern)
        memcpy(to + done, &pattern, sizeof pattern);
    memcpy(to + done, &pattern, size - done);
}

/* A fault on a write maps one page, and one on a read maps its neighbours too. */
static void map_pages(const char *start, uint64_t size)
{
    for (uint64_t at = 0; at < size; at += FAULT_AROUND_BYTES)
        (void)*(const volatile char *)(start + at);
}

static bool run_pieces(const void *data, struct gcb_cpu_runner *runner, uint64_t first,
                       uint64_t count)
{
    const struct gcb_cpu_transfer *transfer = data;
    uint64_t offset = first * PIECE_BYTES, rest = transfer->size - offset;
    uint64_t size = rest < count * PIECE_BYTES ? rest : count * PIECE_BYTES;

    (void)runner;
    if (transfer->to_host)
        map_pages(transfer->to + offset, size);
    if (transfer->width)
        fill(transfer->to + offset, size, transfer->pattern, transfer->width);
    else
        memcpy(transfer->to + offset, transfer->from + offset, size);
    return true;
}

/* Zeroes much of a slab by giving its pages back, so that a huge buffer stays as sparse as it is
 * used. Returns false for any other transfer. */
static bool discard(const struct gcb_cpu_transfer *transfer)
{
    uint64_t page = sysconf(_SC_PAGESIZE);
    uint64_t head = -(uintptr_t)transfer->to % page, tail = (transfer->size - head) % page;

    if (!transfer->width || transfer->to_host || transfer->size < DISCARD_BYTES ||
        transfer->pattern << (64 - 8 * transfer->width) != 0 ||
        madvise(transfer->to + head, transfer->size - head - tail, MADV_REMOVE) != 0)
        return false;
    memset(transfer->to, 0, head);
    memset(transfer->to + transfer->size - tail, 0, tail);
    return true;
}

void gcb_cpu_work_transfer(const struct gcb_cpu_transfer *transfer, int priority,
                           struct gcb_cpu_runner *runner)
{
    struct gcb_cpu_job job = {
        .count = (transfer->size + PIECE_BYTES - 1) / PIECE_BYTES,
        .expected_ns = transfer->size / BYTES_PER_NS,
        .priority = priority,
        .run = run_pieces,
        .data = transfer,
    };

    if (!discard(transfer))
        gcb_cpu_pool_run(&job, runner);
}

static char *row_of(const struct gcb_pitched *side, uint64_t y, uint64_t z)
{
    return (char *)(side->address + z * side->slice_pitch + y * side->row_pitch);
}

static bool run_rows(const void *data, struct gcb_cpu_runner *runner, uint64_t first,
                     uint64_t count)
{
    const struct gcb_strided *copy = data;
    uint64_t y = first % copy->height, z = first / copy->height;

    (void)runner;
    while (count--) {
        memcpy(row_of(&copy->to, y, z), row_of(&copy->from, y, z), copy->width);
        if (++y == copy->height)
            y = 0, z++;
    }
    return true;
}

void gcb_cpu_work_strided(const struct gcb_strided *copy, int priority,
                          struct gcb_cpu_runner *runner)
{
    struct gcb_cpu_job job = {
        .count = copy->height * copy->depth,
        .expected_ns = copy->height * copy->depth * (ROW_NS + copy->width / BYTES_PER_NS),
        .priority = priority,
        .run = run_rows,
        .data = copy,
    };

    gcb_cpu_pool_run(&job, runner);
}

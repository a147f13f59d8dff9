/* The counts that graphs raise when they end. One that is given back keeps its value, so a signal
 * that has been reached stays so. */
#include <sys/mman.h>
#include <utlist.h>

#include "backends/cuda/device.h"

#define COUNTER_COUNT 16384
#define POOL_BYTES (COUNTER_COUNT * sizeof(uint32_t))

static struct gcb_cuda_counter counters[COUNTER_COUNT], *unused;

int gcb_cuda_counters_init(struct gcp_error *error)
{
    _Atomic uint32_t *counts =
        mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CUdeviceptr tallies;
    uint64_t address;

    if (counts == MAP_FAILED)
        return gcp_fail_errno(error, "mmap");
    if (gcb_cuda_host_register((void *)counts, POOL_BYTES, &address, error) ||
        GCB_CU(error, cuMemAlloc, &tallies, POOL_BYTES))
        return error->code;
    for (size_t i = COUNTER_COUNT; i--;) {
        counters[i].signal.count = &counts[i];
        counters[i].tally = tallies + i * sizeof(uint32_t);
        LL_PREPEND(unused, &counters[i]);
    }
    return GCB_CU(error, cuMemsetD8Async, tallies, 0, POOL_BYTES, gcb_cuda_device.service_stream);
}

struct gcb_cuda_counter *gcb_cuda_counter_take(void)
{
    struct gcb_cuda_counter *counter = unused;

    if (counter)
        unused = counter->next;
    return counter;
}

void gcb_cuda_counter_return(struct gcb_cuda_counter *counter)
{
    if (counter)
        LL_PREPEND(unused, counter);
}

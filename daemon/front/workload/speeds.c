/*
 * Measurements are kept for a kernel, a device and a size of workload. A small run is all overhead
 * and makes every device look alike, so it says nothing about a large one.
 */
#include "daemon/front/workload/speeds.h"

#include <sodium.h>

#define MAX_HISTORIES 4096
#define SIZE_CLASSES 25 /* Each has four times the items of the one before. */
#define RECENT_RUNS 3
#define TELLING_NS 2000000U /* A run this long speaks for larger ones too. */
#define RETRY_AFTER_RUNS 32 /* A device that is being left out may have been busy. */

/* What is assumed until there is a measurement. */
#define START_NS 40000.0
#define BYTES_PER_NS 20.0
#define FLOPS_FOR_A_THREAD 200.0

struct sample {
    double item_ns;                /* The least of those below: noise only ever adds time. */
    double recent_ns[RECENT_RUNS]; /* For an item, the latest run first. 0 where there is none. */
    uint64_t items;
    uint64_t elapsed_ns;
    bool was_warm;  /* It had about as many items before, and so had touched their pages. */
    uint32_t plans; /* That have used it since the latest run. */
};

struct history {
    unsigned char key[16];
    struct sample samples[SIZE_CLASSES];
    UT_hash_handle hh;
};

static struct history *histories; /* The one used longest ago comes first. */

static const struct gcd_device *device_of(const struct gcd_kernel *kernel)
{
    return kernel->module->tenant->device;
}

/* An image's key covers its trust domain, so none learns from another's runs. */
static struct history *history_of(const struct gcd_work *work, const struct gcd_kernel *kernel)
{
    const uint64_t shape[] = {device_of(kernel)->id, work->item_bytes, work->items_per_block,
                              gcp_is_checked(&kernel->symbol->signature, work->launch.mode)};
    struct history *history;
    unsigned char key[sizeof history->key];
    crypto_generichash_state hash;
    crypto_generichash_init(&hash, NULL, 0, sizeof key);
    crypto_generichash_update(&hash, kernel->module->image->key, GCD_KEY_BYTES);
    crypto_generichash_update(&hash, (const void *)shape, sizeof shape);
    crypto_generichash_update(&hash, (const void *)kernel->symbol->name,
                              strlen(kernel->symbol->name));
    crypto_generichash_final(&hash, key, sizeof key);

    HASH_FIND(hh, histories, key, sizeof key, history);
    bool is_new = !history;
    if (is_new && HASH_COUNT(histories) == MAX_HISTORIES)
        history = histories;
    if (history)
        HASH_DELETE(hh, histories, history);
    else
        history = gcd_alloc(sizeof *history);
    if (is_new) {
        *history = (struct history){0};
        memcpy(history->key, key, sizeof key);
    }
    HASH_ADD(hh, histories, key, sizeof key, history);
    return history;
}

static int size_class(const struct gcd_work *work)
{
    return (63 - __builtin_clzll(work->items | 1)) / 2;
}

static double start_ns(const struct gcd_work *work)
{
    return START_NS + (double)work->fixed_bytes / BYTES_PER_NS;
}

static struct gcd_speed recall(const struct gcd_work *work, const struct gcd_kernel *kernel)
{
    struct sample *samples = history_of(work, kernel)->samples;
    struct sample *own = &samples[size_class(work)];
    struct gcd_speed speed = {.start_ns = start_ns(work)};
    if (own->was_warm && ++own->plans < RETRY_AFTER_RUNS)
        speed.tried_items = own->items;
    for (const struct sample *each = own; !speed.item_ns && each < samples + SIZE_CLASSES; each++)
        speed.item_ns = each->item_ns;
    /* A run that left processors idle may have been long by chance. */
    uint64_t full = (uint64_t)device_of(kernel)->info.processors * work->items_per_block;
    for (const struct sample *each = own; !speed.item_ns && each-- > samples;)
        speed.item_ns = each->elapsed_ns >= TELLING_NS && each->items >= full ? each->item_ns : 0;
    return speed;
}

static double gigaflops(const struct gcd_kernel *kernel)
{
    return GCP_MAX(device_of(kernel)->info.gigaflops, 1);
}

void gcd_speeds_estimate(const struct gcd_work *work, struct gcd_speed *out)
{
    /* Devices with no measurement are scaled from the most capable of those that have one. */
    uint32_t model = 0;
    for (uint32_t i = 0; i < work->kernel_count; i++) {
        out[i] = recall(work, work->kernels[i]);
        bool measured = out[i].item_ns > 0, model_measured = out[model].item_ns > 0;
        if (measured != model_measured
                ? measured
                : gigaflops(work->kernels[i]) > gigaflops(work->kernels[model]))
            model = i;
    }
    const uint32_t *block = work->launch.block;
    double rate = gigaflops(work->kernels[model]);
    double threads = (double)block[0] * block[1] * block[2] / work->items_per_block;
    double flops = out[model].item_ns > 0 ? out[model].item_ns * rate
                                          : threads * FLOPS_FOR_A_THREAD +
                                                (double)work->item_bytes / BYTES_PER_NS * rate;
    for (uint32_t i = 0; i < work->kernel_count; i++)
        if (!out[i].item_ns)
            out[i].item_ns = flops / gigaflops(work->kernels[i]);
}

void gcd_speeds_note(const struct gcd_work *work, const struct gcd_kernel *kernel, uint64_t items,
                     uint64_t elapsed_ns)
{
    struct sample *sample = &history_of(work, kernel)->samples[size_class(work)];
    double elapsed = (double)GCP_MAX(elapsed_ns, 1);
    double item_ns = GCP_MAX(elapsed - start_ns(work), elapsed / 4) / (double)items;
    bool was_warm = items <= sample->items + sample->items / 4;
    struct sample next = {item_ns, {item_ns}, items, elapsed_ns, was_warm, 0};
    /* A large change is news rather than noise. */
    for (int i = 1; i < RECENT_RUNS && item_ns < 2 * sample->item_ns; i++) {
        next.recent_ns[i] = sample->recent_ns[i - 1];
        if (next.recent_ns[i])
            next.item_ns = GCP_MIN(next.item_ns, next.recent_ns[i]);
    }
    *sample = next;
}

void gcd_speeds_forget(void)
{
    struct history *each = histories;
    HASH_CLEAR(hh, histories);
    for (struct history *next; each; each = next) {
        next = each->hh.next;
        free(each);
    }
}

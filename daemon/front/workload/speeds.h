/* How long a workload's items take on each device: measured in earlier runs, or else guessed. */
#ifndef GCD_SPEEDS_H
#define GCD_SPEEDS_H

#include "daemon/front/workload/work.h"

struct gcd_speed {
    double start_ns; /* What an assignment takes whatever its size. */
    double item_ns;
    /* The items of the latest run that was measured, if that was a warm one. Otherwise 0. */
    uint64_t tried_items;
};

/* Gives one for each of the work's kernels. */
void gcd_speeds_estimate(const struct gcd_work *work, struct gcd_speed *out);

/* `items` of the work have taken this long on the kernel's device. */
void gcd_speeds_note(const struct gcd_work *work, const struct gcd_kernel *kernel, uint64_t items,
                     uint64_t elapsed_ns);

void gcd_speeds_forget(void);

static inline double gcd_speed_ns(const struct gcd_speed *speed, uint64_t items)
{
    return speed->start_ns + speed->item_ns * (double)items;
}

#endif

/* The fences that a worker has been ordered to write. All of this is on the submit thread. */
#ifndef GCD_FENCES_H
#define GCD_FENCES_H

#include "daemon/common/link.h"

/* Comes before work, which must find the lane's earlier fences in the slot: a violation names its
 * launch by their count. After a failure the device is unusable. */
int gcd_fences_make_way(uint16_t lane, struct gcp_error *error);

/* Follows all work that a lane is given. `signal` is that work's own, or none. */
void gcd_fences_note_work(uint16_t lane, struct gcb_signal signal);

/* Adds the time between two stamps to the lane's next fence. */
void gcd_fences_note_span(uint16_t lane, struct gcb_stamp *start, struct gcb_stamp *end);

/* Carries out a fence order. After a failure the device is unusable. */
int gcd_fences_add(struct gcb_lane *queue, const struct gcd_order *order, struct gcp_error *error);

bool gcd_fences_are_open(void);

/* Reports the fences that have been written. Returns whether there were any. */
bool gcd_fences_collect(void);

/* The same, for a worker with nothing else to do. A lone client that polls gets a moment's start,
 * or its next launch would find the front busy with the report. */
bool gcd_fences_poll(uint64_t now_ns);

/* Fails if some fence will never come. */
int gcd_fences_check(struct gcp_error *error);

#endif

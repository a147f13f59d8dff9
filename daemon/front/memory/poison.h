/* The ranges of a buffer that failed or skipped work could have written. */
#ifndef GCD_POISON_H
#define GCD_POISON_H

#include "daemon/front/core/object.h"
#include "protocol/layout.h"

/* Starts zeroed. Holds ranges that are in order and do not overlap. */
struct gcd_poison {
    struct gcp_bytes ranges;
};

/* Rises whenever any buffer gains poison. */
extern uint64_t gcd_poisons_added;

/* Bytes that are poisoned already keep their first cause. */
void gcd_poison_add(struct gcd_poison *poison, uint64_t offset, uint64_t size,
                    struct gcd_failure *cause);
void gcd_poison_clear(struct gcd_poison *poison, uint64_t offset, uint64_t size);

/* The cause for some byte of the range, or NULL. The caller gets no reference. */
struct gcd_failure *gcd_poison_find(const struct gcd_poison *poison, uint64_t offset,
                                    uint64_t size);

/* The same for rows that begin at `offset`, without the gaps between them. A NULL `cause`
 * clears. With too many rows to keep apart, the gaps are poisoned too, and nothing is cleared. */
void gcd_poison_mark_rows(struct gcd_poison *poison, uint64_t offset, gcp_layout layout,
                          struct gcd_failure *cause);
struct gcd_failure *gcd_poison_find_in_rows(const struct gcd_poison *poison, uint64_t offset,
                                            gcp_layout layout);

/* From the first poisoned byte to the last. Returns false if there is none. */
bool gcd_poison_span(const struct gcd_poison *poison, uint64_t *out_offset, uint64_t *out_size);

void gcd_poison_fini(struct gcd_poison *poison);

#endif

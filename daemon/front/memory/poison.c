/* A sorted array of poisoned ranges. */
#include "daemon/front/memory/poison.h"

/* Of one command, and of a buffer that gets more: they bound the front's time and memory. */
#define MAX_ROWS 16384
#define MAX_RANGES 262144

uint64_t gcd_poisons_added;

struct range {
    uint64_t start, end;
    struct gcd_failure *cause;
};

static size_t count(const struct gcd_poison *poison)
{
    return poison->ranges.size / sizeof(struct range);
}

static struct range *at(const struct gcd_poison *poison, size_t index)
{
    return (struct range *)poison->ranges.data + index;
}

/* The index of the first range that ends after `offset`. */
static size_t search(const struct gcd_poison *poison, uint64_t offset)
{
    size_t low = 0, high = count(poison);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (at(poison, middle)->end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void insert(struct gcd_poison *poison, size_t index, struct range range)
{
    size_t after = count(poison) - index;
    gcd_bytes_extend(&poison->ranges, sizeof range);
    memmove(at(poison, index + 1), at(poison, index), after * sizeof range);
    *at(poison, index) = range;
    gcd_ref(range.cause);
}

void gcd_poison_add(struct gcd_poison *poison, uint64_t offset, uint64_t size,
                    struct gcd_failure *cause)
{
    gcd_poisons_added++;
    for (uint64_t end = offset + size; offset < end;) {
        size_t index = search(poison, offset);
        uint64_t gap_end = index < count(poison) ? GCP_MIN(at(poison, index)->start, end) : end;
        if (gap_end <= offset) {
            offset = at(poison, index)->end;
            continue;
        }
        struct range *before = index ? at(poison, index - 1) : NULL;
        if (before && before->end == offset && before->cause == cause)
            before->end = gap_end;
        else
            insert(poison, index, (struct range){offset, gap_end, cause});
        offset = gap_end;
    }
}

/* Makes `offset` a boundary, and returns the index of the first range from there on. */
static size_t cut(struct gcd_poison *poison, uint64_t offset)
{
    size_t index = search(poison, offset);
    if (index == count(poison) || at(poison, index)->start >= offset)
        return index;
    struct range upper = *at(poison, index);
    at(poison, index)->end = upper.start = offset;
    insert(poison, index + 1, upper);
    return index + 1;
}

void gcd_poison_clear(struct gcd_poison *poison, uint64_t offset, uint64_t size)
{
    if (!gcd_poison_find(poison, offset, size))
        return;
    size_t first = cut(poison, offset);
    size_t end = cut(poison, offset + size);
    for (size_t i = first; i < end; i++)
        gcd_unref(at(poison, i)->cause);
    memmove(at(poison, first), at(poison, end), (count(poison) - end) * sizeof(struct range));
    poison->ranges.size -= (end - first) * sizeof(struct range);
}

struct gcd_failure *gcd_poison_find(const struct gcd_poison *poison, uint64_t offset, uint64_t size)
{
    size_t index = search(poison, offset);
    bool overlaps = size && index < count(poison) && at(poison, index)->start < offset + size;
    return overlaps ? at(poison, index)->cause : NULL;
}

static void mark(struct gcd_poison *poison, uint64_t offset, uint64_t size,
                 struct gcd_failure *cause)
{
    if (cause)
        gcd_poison_add(poison, offset, size, cause);
    else
        gcd_poison_clear(poison, offset, size);
}

/* Moves the ranges that start below `end` from `old`, where `*next` is the first left. */
static void take_over(struct gcd_poison *poison, const struct gcd_poison *old, size_t *next,
                      uint64_t end)
{
    for (; *next < count(old) && at(old, *next)->start < end; ++*next)
        memcpy(gcd_bytes_extend(&poison->ranges, sizeof(struct range)), at(old, *next),
               sizeof(struct range));
}

void gcd_poison_mark_rows(struct gcd_poison *poison, uint64_t offset, gcp_layout layout,
                          struct gcd_failure *cause)
{
    gcp_layouts_fold(&layout, &layout);
    uint64_t rows = layout.height * layout.depth;
    if (rows == 1 || rows > MAX_ROWS || count(poison) > MAX_RANGES) {
        if (rows == 1 || cause)
            mark(poison, offset, gcp_layout_span(layout), cause);
        return;
    }
    if (!cause && !gcd_poison_find_in_rows(poison, offset, layout))
        return;
    /* The array is made anew, so that each row changes only its end. */
    struct gcd_poison old = *poison;
    size_t next = 0;
    *poison = (struct gcd_poison){0};
    for (uint64_t row = 0; row < rows; row++) {
        uint64_t start = offset + gcp_layout_offset(layout, row * layout.width);
        take_over(poison, &old, &next, start + layout.width);
        mark(poison, start, layout.width, cause);
    }
    take_over(poison, &old, &next, UINT64_MAX);
    gcp_bytes_fini(&old.ranges);
}

struct gcd_failure *gcd_poison_find_in_rows(const struct gcd_poison *poison, uint64_t offset,
                                            gcp_layout layout)
{
    uint64_t end = offset + gcp_layout_span(layout);
    for (size_t i = search(poison, offset);
         offset < end && i < count(poison) && at(poison, i)->start < end; i++) {
        const struct range *range = at(poison, i);
        if (gcp_layout_next(layout, GCP_MAX(range->start, offset) - offset) < range->end - offset)
            return range->cause;
    }
    return NULL;
}

bool gcd_poison_span(const struct gcd_poison *poison, uint64_t *out_offset, uint64_t *out_size)
{
    if (!count(poison))
        return false;
    *out_offset = at(poison, 0)->start;
    *out_size = at(poison, count(poison) - 1)->end - *out_offset;
    return true;
}

void gcd_poison_fini(struct gcd_poison *poison)
{
    gcd_poison_clear(poison, 0, UINT64_MAX);
    gcp_bytes_fini(&poison->ranges);
}

#include "base/ranges.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/numbers.h"

enum {
    STEP_BITS = 6, /* each doubling of size has a word of bins */
    STEPS = 1 << STEP_BITS,
    LEVELS = 64 - STEP_BITS + 1,
    BINS = LEVELS * STEPS,
    FIRST_BUCKET_BITS = 6,
    BATCH_RANGES = 64,
    LONGEST_SEARCHED_LIST = 8,
    ALIGNED_TRIES = 32
};

struct bin {
    struct spw_range *unsorted;
    struct spw_tree sorted;
};

struct spw_range_bins {
    uint64_t levels, steps[LEVELS + 1]; /* a bit is set where there is a free range */
    struct spw_range end;               /* takes the link of a list's end, which saves a branch */
    struct bin bins[BINS];
};

struct spw_range_batch {
    struct spw_range_batch *next;
    char room[(BATCH_RANGES + 1) * sizeof(struct spw_range)]; /* one more, to align them */
};

static struct spw_range *range_of(const struct spw_node *node)
{
    return (struct spw_range *)node;
}

static void keep_spare(struct spw_ranges *ranges, struct spw_range *range)
{
    range->after = ranges->spares;
    ranges->spares = range;
}

static __attribute__((noinline)) bool add_spares(struct spw_ranges *ranges)
{
    struct spw_range_batch *batch = spw_allocate(1, sizeof *batch);
    if (!batch)
        return false;

    struct spw_range *first = (void *)spw_round_up((uintptr_t)batch->room, sizeof *first);
    for (size_t i = BATCH_RANGES; i--;)
        keep_spare(ranges, &first[i]);
    batch->next = ranges->batches;
    ranges->batches = batch;
    return true;
}

static bool has_two_spares(struct spw_ranges *ranges)
{
    return (ranges->spares && ranges->spares->after) || add_spares(ranges);
}

static struct spw_range *take_spare(struct spw_ranges *ranges)
{
    struct spw_range *range = ranges->spares;

    ranges->spares = range->after;
    return range;
}

static inline void push(struct spw_ranges *ranges, struct spw_range **head, struct spw_range *range)
{
    struct spw_range *next = *head;

    range->next = next;
    range->link = head;
    (next ? next : &ranges->bins->end)->link = &range->next;
    *head = range;
}

static inline void unlink_range(struct spw_ranges *ranges, struct spw_range *range)
{
    *range->link = range->next;
    (range->next ? range->next : &ranges->bins->end)->link = range->link;
}

static unsigned bin_of(uint64_t size_bytes)
{
    unsigned shift = 63 - STEP_BITS - (unsigned)__builtin_clzll(size_bytes | STEPS);

    return shift * STEPS + (unsigned)(size_bytes >> shift);
}

static inline void enter(struct spw_ranges *ranges, struct spw_range *range, uint64_t offset,
                         uint64_t size_bytes)
{
    struct spw_range_bins *bins = ranges->bins;
    unsigned bin = bin_of(size_bytes);

    range->bin = (uint16_t)bin;
    range->is_taken = range->is_sorted = false;
    range->node.key = size_bytes;
    range->node.tie = offset;
    push(ranges, &bins->bins[bin].unsorted, range);
    bins->steps[bin / STEPS] |= UINT64_C(1) << bin % STEPS;
    bins->levels |= UINT64_C(1) << bin / STEPS;
}

static inline void withdraw(struct spw_ranges *ranges, struct spw_range *range)
{
    struct spw_range_bins *bins = ranges->bins;
    unsigned bin = range->bin;
    struct bin *home = &bins->bins[bin];

    if (SPW_UNLIKELY(range->is_sorted))
        spw_tree_remove(&home->sorted, &range->node);
    else
        unlink_range(ranges, range);
    bool is_empty = !((uintptr_t)home->unsorted | (uintptr_t)home->sorted.root);
    bins->steps[bin / STEPS] ^= (uint64_t)is_empty << bin % STEPS;
    bins->levels ^= (uint64_t)!bins->steps[bin / STEPS] << bin / STEPS;
}

static __attribute__((noinline)) struct spw_tree *sort(struct bin *bin)
{
    for (struct spw_range *range; (range = bin->unsorted);) {
        bin->unsorted = range->next;
        range->is_sorted = true;
        spw_tree_insert(&bin->sorted, &range->node, range->node.key, range->node.tie);
    }
    return &bin->sorted;
}

/* The best fit in the bin, or NULL. */
static inline struct spw_range *search(struct bin *bin, uint64_t size_bytes)
{
    struct spw_range *best = NULL;
    uint64_t best_spare = UINT64_MAX - size_bytes, best_offset = UINT64_MAX;
    unsigned count = 0;

    for (struct spw_range *range = bin->unsorted; range; range = range->next) {
        /* One that is too small wraps round to more than any that fits. */
        uint64_t spare = spw_range_bytes(range) - size_bytes, offset = spw_range_offset(range);
        bool is_better = (spare < best_spare) | ((spare == best_spare) & (offset < best_offset));

        if (SPW_UNLIKELY(++count > LONGEST_SEARCHED_LIST))
            return range_of(spw_tree_ceiling(sort(bin), size_bytes));
        best = is_better ? range : best;
        best_spare = is_better ? spare : best_spare;
        best_offset = is_better ? offset : best_offset;
    }
    if (SPW_LIKELY(!bin->sorted.root))
        return best;

    struct spw_range *other = range_of(spw_tree_ceiling(&bin->sorted, size_bytes));
    return other && (!best || spw_node_follows(&best->node, &other->node)) ? other : best;
}

/* The first bin from this one on that holds a range, or BINS. */
static inline unsigned next_bin(const struct spw_range_bins *bins, unsigned bin)
{
    unsigned level = bin / STEPS;
    uint64_t steps = bins->steps[level] & UINT64_MAX << bin % STEPS;

    if (SPW_UNLIKELY(!steps)) {
        uint64_t levels = bins->levels & ~UINT64_C(1) << level;

        if (!levels)
            return BINS;
        level = (unsigned)__builtin_ctzll(levels);
        steps = bins->steps[level];
    }
    return level * STEPS + (unsigned)__builtin_ctzll(steps);
}

static inline struct spw_range *smallest_from(struct spw_range_bins *bins, unsigned bin,
                                              uint64_t size_bytes)
{
    for (; (bin = next_bin(bins, bin)) < BINS; bin++) {
        struct spw_range *found = search(&bins->bins[bin], size_bytes);

        if (found)
            return found;
    }
    return NULL;
}

static inline struct spw_range *smallest_of(struct spw_ranges *ranges, uint64_t size_bytes)
{
    return smallest_from(ranges->bins, bin_of(size_bytes), size_bytes);
}

struct spw_range *spw_ranges_next_free(struct spw_ranges *ranges, const struct spw_range *range)
{
    struct spw_node *node = spw_tree_next(sort(&ranges->bins->bins[range->bin]), &range->node);

    return node ? range_of(node) : smallest_from(ranges->bins, range->bin + 1u, 0);
}

uint64_t spw_ranges_largest(const struct spw_ranges *ranges)
{
    const struct spw_range_bins *bins = ranges->bins;
    if (!bins->levels)
        return 0;

    int level = 63 - __builtin_clzll(bins->levels);
    const struct bin *bin = &bins->bins[level * STEPS + 63 - __builtin_clzll(bins->steps[level])];
    uint64_t size_bytes = bin->sorted.root ? spw_tree_last(&bin->sorted)->key : 0;
    for (const struct spw_range *range = bin->unsorted; range; range = range->next)
        size_bytes = spw_max(size_bytes, spw_range_bytes(range));
    return size_bytes;
}

struct spw_range *spw_ranges_fit(struct spw_ranges *ranges, uint64_t size_bytes, uint64_t alignment)
{
    struct spw_range *range = smallest_of(ranges, size_bytes), *roomy;

    for (unsigned tries = 0; range; range = spw_ranges_next_free(ranges, range)) {
        if ((-spw_range_offset(range) & (alignment - 1)) <= spw_range_bytes(range) - size_bytes)
            break;
        if (++tries == ALIGNED_TRIES && alignment <= UINT64_MAX - size_bytes &&
            (roomy = smallest_of(ranges, size_bytes + alignment - 1)))
            return roomy;
    }
    return range;
}

static struct spw_range **bucket_of(const struct spw_ranges *ranges, uint64_t offset)
{
    return &ranges->buckets[spw_hash_bits(offset, ranges->bucket_bits)];
}

static __attribute__((noinline)) bool double_buckets(struct spw_ranges *ranges)
{
    struct spw_range **old = ranges->buckets;
    size_t old_count = (size_t)1 << ranges->bucket_bits;
    struct spw_range **buckets = spw_allocate(2 * old_count, sizeof(struct spw_range *));

    if (!buckets)
        return false;
    ranges->buckets = buckets;
    ranges->bucket_bits++;
    for (size_t i = 0; i < old_count; i++) {
        for (struct spw_range *range = old[i], *next; range; range = next) {
            next = range->next;
            push(ranges, bucket_of(ranges, spw_range_offset(range)), range);
        }
    }
    free(old);
    return true;
}

static struct spw_range *add_after(struct spw_ranges *ranges, struct spw_range *range)
{
    struct spw_range *added = take_spare(ranges);

    added->before = range;
    added->after = range->after;
    if (added->after)
        added->after->before = added;
    range->after = added;
    return added;
}

struct spw_range *spw_ranges_carve(struct spw_ranges *ranges, struct spw_range *range,
                                   uint64_t offset, uint64_t size_bytes)
{
    uint64_t start = spw_range_offset(range), end = start + spw_range_bytes(range);
    bool is_crowded = ranges->taken_count >> (ranges->bucket_bits - 2);

    if (!has_two_spares(ranges) || (is_crowded && !double_buckets(ranges)))
        return NULL;
    withdraw(ranges, range);
    if (offset > start) {
        enter(ranges, range, start, offset - start);
        range = add_after(ranges, range);
    }
    if (offset + size_bytes < end)
        enter(ranges, add_after(ranges, range), offset + size_bytes, end - offset - size_bytes);

    range->node.key = size_bytes;
    range->node.tie = offset;
    range->is_taken = true;
    push(ranges, bucket_of(ranges, offset), range);
    ranges->taken_count++;
    ranges->taken_bytes += size_bytes;
    return range;
}

int spw_ranges_take(struct spw_ranges *ranges, uint64_t size_bytes, uint64_t *offset)
{
    struct spw_range *range = smallest_of(ranges, size_bytes);

    *offset = spw_range_offset(range);
    return spw_ranges_carve(ranges, range, *offset, size_bytes) ? 0 : -ENOMEM;
}

struct spw_range *spw_ranges_find(const struct spw_ranges *ranges, uint64_t offset)
{
    struct spw_range *range = *bucket_of(ranges, offset);

    while (range && spw_range_offset(range) != offset)
        range = range->next;
    return range;
}

/* The lower of two always survives, which is what keeps a span's lowest range the same. */
static uint64_t absorb_next(struct spw_ranges *ranges, struct spw_range *range)
{
    struct spw_range *next = range->after;

    range->after = next->after;
    if (range->after)
        range->after->before = range;
    keep_spare(ranges, next);
    return spw_range_bytes(next);
}

bool spw_ranges_extend(struct spw_ranges *ranges, struct spw_range *range, uint64_t extra_bytes)
{
    struct spw_range *next = range->after;

    if (!next || next->is_taken || spw_range_bytes(next) < extra_bytes)
        return false;
    withdraw(ranges, next);
    if (spw_range_bytes(next) == extra_bytes)
        absorb_next(ranges, range);
    else
        enter(ranges, next, spw_range_offset(next) + extra_bytes,
              spw_range_bytes(next) - extra_bytes);
    range->node.key += extra_bytes;
    ranges->taken_bytes += extra_bytes;
    return true;
}

void spw_ranges_give(struct spw_ranges *ranges, struct spw_range *range)
{
    uint64_t size_bytes = spw_range_bytes(range);

    unlink_range(ranges, range);
    ranges->taken_count--;
    ranges->taken_bytes -= size_bytes;

    if (range->after && !range->after->is_taken) {
        withdraw(ranges, range->after);
        size_bytes += absorb_next(ranges, range);
    }
    if (range->before && !range->before->is_taken) {
        range = range->before;
        withdraw(ranges, range);
        absorb_next(ranges, range);
        size_bytes += spw_range_bytes(range);
    }
    enter(ranges, range, spw_range_offset(range), size_bytes);
}

struct spw_range *spw_ranges_add_span(struct spw_ranges *ranges, uint64_t offset,
                                      uint64_t size_bytes)
{
    if (!has_two_spares(ranges))
        return NULL;

    struct spw_range *span = take_spare(ranges);
    span->before = span->after = NULL;
    enter(ranges, span, offset, size_bytes);
    return span;
}

void spw_ranges_remove_span(struct spw_ranges *ranges, struct spw_range *span)
{
    withdraw(ranges, span);
    keep_spare(ranges, span);
}

int spw_ranges_init(struct spw_ranges *ranges, uint64_t size_bytes)
{
    *ranges = (struct spw_ranges){
        .bins = spw_allocate(1, sizeof *ranges->bins),
        .buckets = spw_allocate(1 << FIRST_BUCKET_BITS, sizeof(struct spw_range *)),
        .bucket_bits = FIRST_BUCKET_BITS,
    };
    if (!ranges->bins || !ranges->buckets)
        return -ENOMEM;
    return !size_bytes || spw_ranges_add_span(ranges, 0, size_bytes) ? 0 : -ENOMEM;
}

void spw_ranges_free(struct spw_ranges *ranges)
{
    for (struct spw_range_batch *batch = ranges->batches, *next; batch; batch = next) {
        next = batch->next;
        free(batch);
    }
    free(ranges->buckets);
    free(ranges->bins);
    *ranges = (struct spw_ranges){0};
}

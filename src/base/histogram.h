/* Durations, counted in ten buckets for each power of ten from 1 us to 100 s. Not thread-safe. */
#ifndef SPW_BASE_HISTOGRAM_H
#define SPW_BASE_HISTOGRAM_H

#include <stdint.h>

enum { SPW_BUCKETS_PER_DECADE = 10, SPW_BUCKETS = 8 * SPW_BUCKETS_PER_DECADE + 2 };

/* All zero is empty. */
struct spw_histogram {
    uint64_t count, sum_ns, max_ns;
    uint64_t buckets[SPW_BUCKETS];
};

/*
 * The longest duration that falls into a bucket. The last one has no limit, and gives UINT64_MAX.
 */
uint64_t spw_bucket_limit_ns(unsigned bucket);

void spw_histogram_add(struct spw_histogram *histogram, uint64_t duration_ns);

/* Interpolated within its bucket, and never above the maximum. 0 if it is empty. */
uint64_t spw_histogram_percentile(const struct spw_histogram *histogram, unsigned percent);

#endif

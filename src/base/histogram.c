#include "base/histogram.h"

#include "base/numbers.h"

/* Renard's R10 series: evenly spread on a log scale, and with the round 1, 2.5 and 5 among them. */
static const uint64_t first_limits_ns[SPW_BUCKETS_PER_DECADE] = {1000, 1250, 1600, 2000, 2500,
                                                                 3150, 4000, 5000, 6300, 8000};

uint64_t spw_bucket_limit_ns(unsigned bucket)
{
    uint64_t limit_ns = first_limits_ns[bucket % SPW_BUCKETS_PER_DECADE];

    for (unsigned decades = bucket / SPW_BUCKETS_PER_DECADE; decades; decades--)
        limit_ns *= 10;
    return bucket == SPW_BUCKETS - 1 ? UINT64_MAX : limit_ns;
}

void spw_histogram_add(struct spw_histogram *histogram, uint64_t duration_ns)
{
    unsigned low = 0, high = SPW_BUCKETS - 1;

    while (low < high) {
        unsigned middle = (low + high) / 2;

        if (duration_ns <= spw_bucket_limit_ns(middle))
            high = middle;
        else
            low = middle + 1;
    }
    histogram->buckets[low]++;
    histogram->count++;
    histogram->sum_ns += duration_ns;
    histogram->max_ns = spw_max(histogram->max_ns, duration_ns);
}

uint64_t spw_histogram_percentile(const struct spw_histogram *histogram, unsigned percent)
{
    uint64_t rank = spw_divide_up(histogram->count * percent, 100);
    unsigned bucket = 0;

    if (!rank)
        return 0;
    while (rank > histogram->buckets[bucket])
        rank -= histogram->buckets[bucket++];

    uint64_t low_ns = bucket ? spw_bucket_limit_ns(bucket - 1) : 0;
    uint64_t high_ns = spw_min(spw_bucket_limit_ns(bucket), histogram->max_ns);
    double part_above = 1 - (double)rank / (double)histogram->buckets[bucket];
    return high_ns - (uint64_t)((double)(high_ns - low_ns) * part_above);
}

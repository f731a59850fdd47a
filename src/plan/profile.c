#include "plan/profile.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/numbers.h"

int spw_profile_init(struct spw_profile *profile, uint32_t step_count)
{
    size_t leaf_count = 1;

    while (leaf_count < step_count)
        leaf_count *= 2;
    *profile = (struct spw_profile){step_count, (uint32_t)leaf_count,
                                    spw_allocate(2 * leaf_count, sizeof(uint64_t)),
                                    spw_allocate(2 * leaf_count, sizeof(uint64_t))};
    return profile->added_bytes && profile->peak_bytes ? 0 : -ENOMEM;
}

void spw_profile_free(struct spw_profile *profile)
{
    free(profile->added_bytes);
    free(profile->peak_bytes);
}

/* Adds to the steps of the range that lie under a node, and returns their peak. */
static uint64_t visit(const struct spw_profile *profile, size_t node, uint32_t low, uint32_t high,
                      const uint32_t range[2], uint64_t size_bytes)
{
    uint64_t *peaks = profile->peak_bytes;
    uint32_t middle = low + (high - low) / 2;

    if (range[1] <= low || high <= range[0])
        return 0;
    if (range[0] <= low && high <= range[1]) {
        profile->added_bytes[node] += size_bytes;
        return peaks[node] += size_bytes;
    }
    uint64_t left = visit(profile, 2 * node, low, middle, range, size_bytes);
    uint64_t right = visit(profile, 2 * node + 1, middle, high, range, size_bytes);
    peaks[node] = profile->added_bytes[node] + spw_max(peaks[2 * node], peaks[2 * node + 1]);
    return profile->added_bytes[node] + spw_max(left, right);
}

static uint64_t visit_round(const struct spw_profile *profile, uint32_t first, uint32_t end,
                            uint64_t size_bytes)
{
    uint32_t count = profile->step_count;
    uint32_t ranges[2][2] = {
        {first, (uint32_t)spw_min(end, count)},
        {(uint32_t)spw_excess(first, count), (uint32_t)spw_excess(end, count)}};
    uint64_t peak_bytes = 0;

    for (size_t i = 0; i < SPW_COUNT(ranges); i++)
        if (ranges[i][0] < ranges[i][1])
            peak_bytes = spw_max(peak_bytes,
                                 visit(profile, 1, 0, profile->leaf_count, ranges[i], size_bytes));
    return peak_bytes;
}

void spw_profile_add(struct spw_profile *profile, uint32_t first, uint32_t end, uint64_t size_bytes)
{
    visit_round(profile, first, end, size_bytes);
}

uint64_t spw_profile_peak(const struct spw_profile *profile, uint32_t first, uint32_t end)
{
    return visit_round(profile, first, end, 0);
}

/* Bytes in use at each step, with sums and peaks over ranges in logarithmic time. */
#ifndef SPW_PLAN_PROFILE_H
#define SPW_PLAN_PROFILE_H

#include <stdint.h>

struct spw_profile {
    uint32_t step_count, leaf_count;
    /* By node of a binary tree: what was added to all below it, and the peak there with that. */
    uint64_t *added_bytes, *peak_bytes;
};

/* All zero can be freed too. */
int spw_profile_init(struct spw_profile *profile, uint32_t step_count);
void spw_profile_free(struct spw_profile *profile);

/* Steps are from `first` to before `end`. Those past the last are the next iteration's. */
void spw_profile_add(struct spw_profile *profile, uint32_t first, uint32_t end,
                     uint64_t size_bytes);
uint64_t spw_profile_peak(const struct spw_profile *profile, uint32_t first, uint32_t end);

#endif

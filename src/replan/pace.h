/* When drift is worth planning for. However noisy the times, planning takes little of a core. */
#ifndef SPW_REPLAN_PACE_H
#define SPW_REPLAN_PACE_H

#include <stdbool.h>
#include <stdint.h>

/* All zero has seen nothing yet. */
struct spw_pace {
    unsigned doublings; /* of how long drift must last; each attempt adds one, and calm takes one */
    uint64_t drifting_count, calm_count;
    uint64_t rested_at_ns;
};

/* Notes an iteration, and says whether to plan now. */
bool spw_pace_is_due(struct spw_pace *pace, bool has_drifted, uint64_t now_ns);

/* Notes how long that planning took. */
void spw_pace_rest(struct spw_pace *pace, uint64_t start_ns, uint64_t end_ns);

#endif

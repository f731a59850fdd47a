#include "replan/pace.h"

#include "replan/timings.h"

/* Calm must last this many times as long as drift, and rest as planning. */
enum { CALM_FACTOR = 4, REST_FACTOR = 9 };

bool spw_pace_is_due(struct spw_pace *pace, bool has_drifted, uint64_t now_ns)
{
    uint64_t patience = (uint64_t)SPW_TIMING_SAMPLES << pace->doublings;

    pace->drifting_count = has_drifted ? pace->drifting_count + 1 : 0;
    pace->calm_count = has_drifted ? 0 : pace->calm_count + 1;
    if (pace->doublings && pace->calm_count >= CALM_FACTOR * patience) {
        pace->doublings--;
        pace->calm_count = 0;
    }
    if (pace->drifting_count < patience || now_ns < pace->rested_at_ns)
        return false;
    pace->doublings++;
    pace->drifting_count = 0;
    return true;
}

void spw_pace_rest(struct spw_pace *pace, uint64_t start_ns, uint64_t end_ns)
{
    pace->rested_at_ns = end_ns + REST_FACTOR * (end_ns - start_ns);
    pace->drifting_count = pace->calm_count = 0;
}

/* Times a schedule on a model of the machine, for one frame that has the links to itself. */
#ifndef SPW_PLAN_SIMULATE_H
#define SPW_PLAN_SIMULATE_H

#include "plan/events.h"
#include "plan/machine.h"

struct spw_trial {
    uint32_t iterations; /* at least 3 */
    /* Every copy that it is told of crosses one link, so a staged one comes in many chunks. */
    spw_observer *observe;
    void *context;
    struct spw_span *spans; /* unless NULL, gets those of the second iteration, by op */
    /* The slowest iteration but for the first, which starts cold, and the last of more than 3. */
    uint64_t iteration_ns;
};

int spw_simulate_trial(const struct spw_schedule *schedule, const struct spw_machine *machine,
                       struct spw_trial *trial);

/* The shortest trial. It has the same result as one of 4 iterations. */
int spw_simulate(const struct spw_schedule *schedule, const struct spw_machine *machine,
                 uint64_t *iteration_ns);

#endif

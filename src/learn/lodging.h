/* Where a runner's births get their bytes, and how they give them up. */
#ifndef SPW_LEARN_LODGING_H
#define SPW_LEARN_LODGING_H

#include "learn/runner.h"

/* A timeout that reads the clock only once something has to wait. */
struct spw_patience {
    uint64_t timeout_ns, deadline_ns;
};

uint64_t spw_patience_deadline(struct spw_patience *patience);
uint64_t spw_patience_left(struct spw_patience *patience);

/* Completes the need, and has the pool serve it. Refused while the stream is captured. */
int spw_lodging_take_block(struct spw_runner *runner, struct spw_need need,
                           enum spw_purpose purpose, struct spw_patience *patience, void **block);
int spw_lodging_take_share(struct spw_runner *runner, struct spw_need need,
                           enum spw_purpose purpose, struct spw_patience *patience,
                           struct spw_share **share);

/* Sets the birth's abode and memory. */
int spw_lodging_find(struct spw_runner *runner, struct spw_birth *birth, enum spw_tensor_kind kind,
                     struct spw_patience *patience);

/* The share that the birth's bytes are in, or NULL. */
struct spw_share *spw_lodging_share_of(const struct spw_runner *runner,
                                       const struct spw_birth *birth);

/* Gives up the birth's bytes. */
void spw_lodging_vacate(struct spw_runner *runner, struct spw_birth *birth);

/* Moves the clock on to the slot's lifetime, unless a tensor is overdue or that time has passed. */
static inline bool spw_lodging_claim_slot(struct spw_runner *runner, const struct spw_slot *slot)
{
    uint32_t clock = runner->clock;

    if (SPW_LIKELY(clock == slot->first && !runner->due[clock])) {
        runner->clock = clock + 1;
    } else {
        while (clock <= slot->first && !runner->due[clock])
            clock++;
        runner->clock = clock;
        if (clock <= slot->first || clock > slot->end)
            return false;
    }
    runner->due[slot->end]++;
    return true;
}

static inline void spw_lodging_note_death(struct spw_runner *runner, struct spw_birth *birth)
{
    birth->births_at_death = (uint32_t)runner->episode.births.count;
    birth->steps_at_death = runner->steps;
    runner->deaths++;
}

/* Ends a live temp, input, output or view. Its bytes go with the last name that they have. */
static inline void spw_lodging_unbind(struct spw_runner *runner, struct spw_binding *binding)
{
    binding->permits = 0;
    binding->sole_end = SPW_NONE;
    if (SPW_UNLIKELY(binding->origin & SPW_LASTING))
        return;

    struct spw_birth *birth = &runner->episode.births.items[binding->origin];
    if (--birth->names)
        return;
    spw_lodging_note_death(runner, birth);
    spw_lodging_vacate(runner, birth);
}

#endif

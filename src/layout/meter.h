/* Counts a solver's work, which is the same on every run, and tells it when time is up. */
#ifndef SPW_LAYOUT_METER_H
#define SPW_LAYOUT_METER_H

#include <stdatomic.h>

#include "base/thread.h"

/* Solvers weigh their loops so that a step takes about a nanosecond. */
#define SPW_STEPS_PER_WORK UINT64_C(1000000)

/* What ends all solvers early. */
struct spw_alarm {
    const uint32_t *cancel; /* the caller's flag, or NULL */
    atomic_bool finished;
    uint64_t deadline_ns;
};

/* All zero never interrupts. */
struct spw_meter {
    uint64_t steps, limit_steps, next_look_steps;
    const struct spw_alarm *alarm;
};

static inline bool spw_is_cancelled(const uint32_t *cancel)
{
    return cancel && __atomic_load_n(cancel, __ATOMIC_RELAXED);
}

static inline bool spw_alarm_rings(const struct spw_alarm *alarm)
{
    return spw_is_cancelled(alarm->cancel) || atomic_load(&alarm->finished) ||
           spw_now_ns() >= alarm->deadline_ns;
}

/* Cheap enough for inner loops. A solver that sees true gives -EINTR, and is not resumed. */
static inline bool spw_meter_interrupts(struct spw_meter *meter)
{
    if (meter->steps < meter->next_look_steps)
        return false;
    meter->next_look_steps = meter->steps + SPW_STEPS_PER_WORK / 16;
    return (meter->limit_steps && meter->steps >= meter->limit_steps) ||
           (meter->alarm && spw_alarm_rings(meter->alarm));
}

#endif

/*
 * Which operations a schedule's dependencies put in order. A visit is one run of an op, numbered
 * in the serial order: first the primes, then the ops of one iteration after another.
 */
#ifndef SPW_PLAN_VERIFY_ORDER_H
#define SPW_PLAN_VERIFY_ORDER_H

#include "base/heap.h"
#include "plan/schedule.h"

enum { SPW_ORDERED_ITERATIONS = 3 };

struct spw_visit_order {
    /* By visit. A step is its own in both, and SPW_NONE is none. */
    uint32_t *last_step_before, *first_step_after;

    /* A search back from one visit, which goes only as far as the questions about it need. */
    const struct spw_schedule *schedule;
    uint32_t origin;
    uint32_t *reached_from; /* by visit: the latest origin that has reached it */
    struct spw_heap frontier;
};

/* Freeing is allowed after a failure. */
int spw_order_init(struct spw_visit_order *order, const struct spw_schedule *schedule);
void spw_order_free(struct spw_visit_order *order);

/* Whether `earlier` always ends before `later` starts. `later` never falls between calls. */
bool spw_order_holds(struct spw_visit_order *order, uint32_t earlier, uint32_t later);

static inline uint32_t spw_visit_of(const struct spw_schedule *schedule, uint32_t iteration,
                                    uint32_t op)
{
    return (uint32_t)(schedule->primes.count + iteration * schedule->ops.count + op);
}

/* As spw_op_or_prime() numbers it. */
static inline size_t spw_visited_op(const struct spw_schedule *schedule, uint32_t visit)
{
    if (visit < schedule->primes.count)
        return schedule->ops.count + visit;
    return (visit - schedule->primes.count) % schedule->ops.count;
}

#endif

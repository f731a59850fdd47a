/*
 * Steps form a chain, so two numbers for each visit tell whether a path leads through a step.
 * That leaves paths of copies alone, which are short, and are searched for.
 */
#include "plan/verify_order.h"

#include <stdlib.h>
#include <string.h>

/* A visit waits for its op's dependencies, and then for that op's own run an iteration earlier. */
struct waits {
    const struct spw_schedule *schedule;
    const struct spw_op *op;
    uint32_t index, iteration, next;
};

static struct waits waits_of(const struct spw_schedule *schedule, uint32_t visit)
{
    uint32_t index = (uint32_t)spw_visited_op(schedule, visit);

    return (struct waits){schedule, &schedule->ops.items[index], index,
                          (uint32_t)((visit - schedule->primes.count) / schedule->ops.count), 0};
}

/* SPW_NONE after the last. */
static uint32_t next_wait(struct waits *waits)
{
    while (waits->next <= waits->op->dependency_count) {
        struct spw_dependency needed = {waits->index, true};

        if (waits->next < waits->op->dependency_count)
            needed = waits->schedule->dependencies.items[waits->op->first_dependency + waits->next];
        waits->next++;
        if (waits->iteration || !needed.of_previous_iteration)
            return spw_visit_of(waits->schedule, waits->iteration - needed.of_previous_iteration,
                                needed.op);
    }
    return SPW_NONE;
}

static void find_steps_before(struct spw_visit_order *order, uint32_t visit)
{
    struct waits waits = waits_of(order->schedule, visit);
    uint32_t *last = &order->last_step_before[visit];

    if (!spw_op_is_copy(waits.op)) {
        *last = order->first_step_after[visit] = visit;
        return;
    }
    for (uint32_t awaited; (awaited = next_wait(&waits)) != SPW_NONE;) {
        uint32_t step = order->last_step_before[awaited];

        if (step != SPW_NONE && (*last == SPW_NONE || step > *last))
            *last = step;
    }
}

static void pass_step_back(struct spw_visit_order *order, uint32_t visit)
{
    struct waits waits = waits_of(order->schedule, visit);
    uint32_t *first = order->first_step_after;

    for (uint32_t awaited; (awaited = next_wait(&waits)) != SPW_NONE;)
        first[awaited] = (uint32_t)spw_min(first[awaited], first[visit]);
}

static uint32_t *allocate_nones(size_t count)
{
    uint32_t *numbers = spw_allocate(count, sizeof *numbers);

    return numbers ? memset(numbers, 0xff, count * sizeof *numbers) : NULL;
}

int spw_order_init(struct spw_visit_order *order, const struct spw_schedule *schedule)
{
    uint32_t first = spw_visit_of(schedule, 0, 0);
    uint32_t end = spw_visit_of(schedule, SPW_ORDERED_ITERATIONS, 0);

    *order = (struct spw_visit_order){
        .last_step_before = allocate_nones(end),
        .first_step_after = allocate_nones(end),
        .schedule = schedule,
        .origin = SPW_NONE,
        .reached_from = allocate_nones(end),
        .frontier.entries = spw_allocate(end, sizeof(struct spw_keyed)),
    };
    if (!order->last_step_before || !order->first_step_after || !order->reached_from ||
        !order->frontier.entries)
        return -ENOMEM;
    for (uint32_t visit = first; visit < end; visit++)
        find_steps_before(order, visit);
    for (uint32_t visit = end; visit-- > first;)
        pass_step_back(order, visit);
    return 0;
}

void spw_order_free(struct spw_visit_order *order)
{
    free(order->last_step_before);
    free(order->first_step_after);
    free(order->reached_from);
    free(order->frontier.entries);
}

/* The frontier gives the latest visit first. */
static void reach(struct spw_visit_order *order, uint32_t visit)
{
    if (order->reached_from[visit] == order->origin)
        return;
    order->reached_from[visit] = order->origin;
    spw_heap_push(&order->frontier, SPW_NONE - visit, visit);
}

bool spw_order_holds(struct spw_visit_order *order, uint32_t earlier, uint32_t later)
{
    size_t prime_count = order->schedule->primes.count;

    if (earlier < prime_count)
        return later >= prime_count;
    if (order->last_step_before[later] != SPW_NONE &&
        order->first_step_after[earlier] <= order->last_step_before[later])
        return true;

    if (order->origin != later) {
        order->origin = later;
        order->frontier.count = 0;
        reach(order, later);
    }
    while (order->reached_from[earlier] != later &&
           spw_heap_least(&order->frontier) < SPW_NONE - earlier) {
        struct waits waits = waits_of(order->schedule, spw_heap_pop(&order->frontier).index);

        for (uint32_t awaited; (awaited = next_wait(&waits)) != SPW_NONE;)
            reach(order, awaited);
    }
    return order->reached_from[earlier] == later;
}

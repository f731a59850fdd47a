#include "plan/simulate.h"

#include <stdlib.h>

#include "base/tree.h"
#include "plan/progress.h"

/* The first iteration starts cold and the second inherits from that, so the rest are timed. */
enum { WARM_ITERATIONS = 2, TIMED_ITERATIONS = 2 };

struct simulator {
    const struct spw_schedule *schedule;
    const struct spw_machine *machine;
    struct spw_progress progress;
    struct spw_node *nodes;           /* by op; `tie` is the op's number */
    struct spw_tree ready[SPW_LINKS]; /* copies that wait for a link, by iteration */
    struct spw_tree running;          /* by the time at which they end */
    uint64_t link_free_ns[SPW_LINKS];
    uint64_t now_ns;
    uint32_t next_step;
};

static void try_start(struct simulator *simulator, uint32_t index)
{
    const struct spw_schedule *schedule = simulator->schedule;
    const struct spw_op *op = &schedule->ops.items[index];
    struct spw_node *node = &simulator->nodes[index];

    if (!spw_op_is_copy(op) && op->step != simulator->next_step)
        return;
    if (!spw_progress_try_start(&simulator->progress, index))
        return;
    if (spw_op_is_copy(op))
        spw_tree_insert(&simulator->ready[spw_route_link(op->from.tier, op->to.tier)], node,
                        simulator->progress.ops[index].finished, index);
    else
        spw_tree_insert(&simulator->running, node,
                        simulator->now_ns + schedule->graph->steps.items[op->step].duration_ns,
                        index);
}

static void begin_iteration(struct simulator *simulator)
{
    simulator->progress.begun++;
    simulator->next_step = 0;
    for (uint32_t i = 0; i < simulator->schedule->ops.count; i++)
        try_start(simulator, i);
}

/* Queues `size_bytes` on a link, and returns when they arrive. */
static uint64_t occupy(struct simulator *simulator, enum spw_link link, uint64_t size_bytes)
{
    const struct spw_machine *machine = simulator->machine;
    uint64_t *free_ns = &simulator->link_free_ns[link];

    *free_ns = spw_max(*free_ns, simulator->now_ns) + spw_link_time_ns(machine, link, size_bytes);
    return *free_ns + machine->latency_ns[link] +
           spw_link_time_ns(machine, link, spw_min(size_bytes, machine->tail_bytes[link]));
}

static void run_copy(struct simulator *simulator, enum spw_link link)
{
    struct spw_node *node = spw_tree_pop(&simulator->ready[link]);
    const struct spw_op *op = &simulator->schedule->ops.items[node->tie];
    uint64_t size_bytes = spw_copy_bytes(simulator->schedule, op);
    uint64_t end_ns = occupy(simulator, link, size_bytes);

    /* The two legs of a staged copy overlap, chunk by chunk, so the slower one sets its time. */
    if (spw_route_is_staged(op->from.tier, op->to.tier))
        end_ns = spw_max(end_ns, occupy(simulator, spw_route_device_link(op->to.tier), size_bytes));
    spw_tree_insert(&simulator->running, node, end_ns, node->tie);
}

static void finish(struct simulator *simulator, uint32_t index)
{
    const struct spw_schedule *schedule = simulator->schedule;
    const struct spw_op *op = &schedule->ops.items[index];

    spw_progress_finish(&simulator->progress, index);
    if (spw_op_is_copy(op))
        try_start(simulator, index);
    else if (++simulator->next_step < schedule->graph->steps.count)
        try_start(simulator, schedule->step_ops[simulator->next_step]);
    for (uint32_t i = 0; i < op->successor_count; i++)
        try_start(simulator, schedule->successors[op->first_successor + i]);
}

/* Takes the earliest event: an operation ends, or else a link takes its next copy. */
static void advance(struct simulator *simulator)
{
    const struct spw_node *ending = spw_tree_first(&simulator->running);
    uint64_t next_ns = ending ? ending->key : UINT64_MAX;
    enum spw_link next_link = SPW_LINKS;

    for (enum spw_link link = 0; link < SPW_LINKS; link++) {
        uint64_t start_ns = spw_max(simulator->link_free_ns[link], simulator->now_ns);

        if (simulator->ready[link].root && (start_ns < next_ns || next_ns == UINT64_MAX)) {
            next_ns = start_ns;
            next_link = link;
        }
    }
    simulator->now_ns = next_ns;
    if (next_link != SPW_LINKS)
        run_copy(simulator, next_link);
    else
        finish(simulator, (uint32_t)spw_tree_pop(&simulator->running)->tie);
}

static uint64_t run_iterations(struct simulator *simulator, int count)
{
    uint64_t start_ns = simulator->now_ns;

    while (count--) {
        begin_iteration(simulator);
        while (simulator->next_step < simulator->schedule->graph->steps.count)
            advance(simulator);
    }
    return simulator->now_ns - start_ns;
}

int spw_simulate(const struct spw_schedule *schedule, const struct spw_machine *machine,
                 uint64_t *iteration_ns)
{
    struct simulator simulator = {
        .schedule = schedule,
        .machine = machine,
        .nodes = spw_allocate(schedule->ops.count, sizeof *simulator.nodes),
    };
    int status = simulator.nodes ? spw_progress_init(&simulator.progress, schedule) : -ENOMEM;

    if (!status) {
        run_iterations(&simulator, WARM_ITERATIONS);
        *iteration_ns = run_iterations(&simulator, TIMED_ITERATIONS) / TIMED_ITERATIONS;
    }
    spw_progress_free(&simulator.progress);
    free(simulator.nodes);
    return status;
}

#include "plan/hazards.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/tree.h"

/*
 * Operations are replayed for two iterations over a map of who last touched each byte. The first
 * only fills the map. A "visit" numbers an operation across both: op + iteration * op_count.
 */

/* A run of bytes with one history. */
struct run {
    struct spw_node node; /* keyed by its start; it ends where the next one starts */
    struct run *next;
    uint32_t writer;
    uint32_t reading_step;   /* steps run in order, so the latest stands for all */
    uint32_t reading_copies; /* the head of a list in `readers`, which split runs share */
};

struct reader {
    uint32_t visit, next;
};

struct tracker {
    struct spw_schedule *schedule;
    struct spw_tree runs[SPW_TIERS + 1][SPW_SEGMENTS];
    SPW_ARRAY(struct reader) readers;
    uint32_t *noted_by; /* by visit: the latest visit that depends on it, to skip repeats */
    bool *awaited;      /* by visit: a step has waited for it, which holds for all later steps */
    bool is_serial;
    uint32_t op_count;
    uint32_t visit;
    uint32_t latest_step; /* the latest step that this visit must follow */
};

static struct run *run_of(struct spw_node *node)
{
    return node ? SPW_CONTAINER(node, struct run, node) : NULL;
}

static const struct spw_op *op_of(const struct tracker *tracker, uint32_t visit)
{
    return &tracker->schedule->ops.items[visit % tracker->op_count];
}

static int add_dependency(struct tracker *tracker, uint32_t visit)
{
    struct spw_dependency dependency = {visit % tracker->op_count, visit < tracker->op_count};

    if (tracker->visit < tracker->op_count)
        return 0;
    return SPW_ARRAY_PUSH(&tracker->schedule->dependencies, dependency);
}

static int follow(struct tracker *tracker, uint32_t visit)
{
    if (visit == SPW_NONE || tracker->noted_by[visit] == tracker->visit)
        return 0;
    tracker->noted_by[visit] = tracker->visit;
    if (!spw_op_is_copy(op_of(tracker, visit))) {
        if (tracker->latest_step == SPW_NONE || visit > tracker->latest_step)
            tracker->latest_step = visit;
        return 0;
    }
    if (!spw_op_is_copy(op_of(tracker, tracker->visit))) {
        if (tracker->awaited[visit])
            return 0;
        tracker->awaited[visit] = true;
    }
    return add_dependency(tracker, visit);
}

/* Makes a run start at `offset`, which lies in `around` or else before all runs, and returns it. */
static struct run *split_at(struct spw_tree *runs, struct run *around, uint64_t offset)
{
    if (around && around->node.key == offset)
        return around;

    struct run *run = spw_allocate(1, sizeof *run);
    if (!run)
        return NULL;
    if (around) {
        *run = *around;
        around->next = run;
    } else {
        *run = (struct run){.next = run_of(spw_tree_first(runs)), SPW_NONE, SPW_NONE, SPW_NONE};
    }
    spw_tree_insert(runs, &run->node, offset, 0);
    return run;
}

static int read_run(struct tracker *tracker, struct run *run)
{
    struct reader reader = {tracker->visit, run->reading_copies};

    if (!spw_op_is_copy(op_of(tracker, tracker->visit)))
        run->reading_step = tracker->visit;
    else if (SPW_ARRAY_PUSH(&tracker->readers, reader))
        return -ENOMEM;
    else
        run->reading_copies = (uint32_t)tracker->readers.count - 1;
    return follow(tracker, run->writer);
}

static int overwrite_run(struct tracker *tracker, struct run *run)
{
    int status = follow(tracker, run->writer);

    if (!status)
        status = follow(tracker, run->reading_step);
    for (uint32_t i = run->reading_copies; !status && i != SPW_NONE;
         i = tracker->readers.items[i].next)
        status = follow(tracker, tracker->readers.items[i].visit);
    run->writer = tracker->visit;
    run->reading_step = run->reading_copies = SPW_NONE;
    return status;
}

static int touch(struct tracker *tracker, struct spw_place place, uint64_t size_bytes, bool writes)
{
    /* Nothing in a schedule writes these two. */
    if (spw_is_input(place) || place.segment == SPW_SEGMENT_SHARED)
        return 0;

    struct spw_tree *runs = &tracker->runs[place.tier][place.segment];
    struct run *first = split_at(runs, run_of(spw_tree_floor(runs, place.offset)), place.offset);
    uint64_t end = place.offset + size_bytes;
    int status = first ? 0 : -ENOMEM;

    for (struct run *run = first, *next; !status && run->node.key < end; run = next) {
        next = run->next && run->next->node.key <= end ? run->next : split_at(runs, run, end);
        if (!next)
            return -ENOMEM;
        status = writes ? overwrite_run(tracker, run) : read_run(tracker, run);
        if (writes && run != first) {
            first->next = next;
            spw_tree_remove(runs, &run->node);
            free(run);
        }
    }
    return status;
}

static int visit_copy(struct tracker *tracker, const struct spw_op *op)
{
    int status = touch(tracker, op->from, op->size_bytes, false);

    if (!status)
        status = touch(tracker, op->to, op->size_bytes, true);
    if (!status && tracker->latest_step != SPW_NONE)
        status = add_dependency(tracker, tracker->latest_step);
    return status;
}

static int visit_step(struct tracker *tracker, const struct spw_op *op)
{
    const struct spw_schedule *schedule = tracker->schedule;
    const struct spw_graph_step *step = &schedule->graph->steps.items[op->step];
    int status = 0;

    for (uint32_t i = step->first_use; !status && i < step->first_use + step->use_count; i++) {
        const struct spw_use *use = &schedule->graph->uses.items[i];

        status = touch(tracker, schedule->bindings[i],
                       schedule->graph->tensors.items[use->tensor].size_bytes, use->writes);
    }
    return status;
}

static int visit_all(struct tracker *tracker)
{
    struct spw_schedule *schedule = tracker->schedule;
    int status = 0;

    for (; !status && tracker->visit < 2 * tracker->op_count; tracker->visit++) {
        struct spw_op *op = &schedule->ops.items[tracker->visit % tracker->op_count];

        tracker->latest_step = SPW_NONE;
        op->first_dependency = (uint32_t)schedule->dependencies.count;
        if (tracker->is_serial && tracker->visit)
            status = follow(tracker, tracker->visit - 1);
        if (!status)
            status = spw_op_is_copy(op) ? visit_copy(tracker, op) : visit_step(tracker, op);
        op->dependency_count = (uint32_t)schedule->dependencies.count - op->first_dependency;
    }
    return status;
}

static int list_successors(struct spw_schedule *schedule)
{
    struct spw_op *ops = schedule->ops.items;
    const struct spw_dependency *dependencies = schedule->dependencies.items;
    uint32_t total = 0;

    schedule->successors = spw_allocate(schedule->dependencies.count, sizeof(uint32_t));
    if (!schedule->successors)
        return -ENOMEM;
    for (size_t i = 0; i < schedule->dependencies.count; i++)
        ops[dependencies[i].op].successor_count++;
    for (size_t i = 0; i < schedule->ops.count; i++) {
        ops[i].first_successor = total;
        total += ops[i].successor_count;
        ops[i].successor_count = 0;
    }
    for (uint32_t i = 0; i < schedule->ops.count; i++) {
        for (uint32_t j = 0; j < ops[i].dependency_count; j++) {
            struct spw_op *earlier = &ops[dependencies[ops[i].first_dependency + j].op];

            schedule->successors[earlier->first_successor + earlier->successor_count++] = i;
        }
    }
    return 0;
}

static void free_runs(struct spw_tree *runs)
{
    for (struct run *run = run_of(spw_tree_first(runs)), *next; run; run = next) {
        next = run->next;
        free(run);
    }
}

int spw_derive_dependencies(struct spw_schedule *schedule, bool is_serial)
{
    struct tracker tracker = {
        .schedule = schedule,
        .is_serial = is_serial,
        .op_count = (uint32_t)schedule->ops.count,
        .noted_by = spw_allocate(2 * schedule->ops.count, sizeof(uint32_t)),
        .awaited = spw_allocate(2 * schedule->ops.count, sizeof(bool)),
    };
    int status = tracker.noted_by && tracker.awaited ? visit_all(&tracker) : -ENOMEM;

    for (int tier = 0; tier <= SPW_TIER_CALLER; tier++)
        for (int segment = 0; segment < SPW_SEGMENTS; segment++)
            free_runs(&tracker.runs[tier][segment]);
    free(tracker.readers.items);
    free(tracker.awaited);
    free(tracker.noted_by);
    return status ? status : list_successors(schedule);
}

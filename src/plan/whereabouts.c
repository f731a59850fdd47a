#include "plan/whereabouts.h"

#include <stdlib.h>

/* Counts each tensor's operations, or else lists them. */
static void go_through_ops(struct spw_whereabouts *whereabouts, const struct spw_schedule *schedule)
{
    const struct spw_graph *graph = schedule->graph;

    for (uint32_t index = (uint32_t)schedule->ops.count; index--;) {
        const struct spw_op *op = &schedule->ops.items[index];
        const struct spw_graph_step *step =
            spw_op_is_copy(op) ? NULL : &graph->steps.items[op->step];

        for (uint32_t i = 0; i < (step ? step->use_count : 1); i++) {
            uint32_t tensor = step ? graph->uses.items[step->first_use + i].tensor : op->tensor;

            if (whereabouts->ops)
                whereabouts->ops[--whereabouts->first_ops[tensor]] = index;
            else
                whereabouts->first_ops[tensor]++;
        }
    }
}

int spw_whereabouts_init(struct spw_whereabouts *whereabouts, const struct spw_schedule *schedule)
{
    size_t count = schedule->graph->tensors.count;

    *whereabouts = (struct spw_whereabouts){.first_ops = spw_allocate(count + 1, sizeof(uint32_t))};
    if (!whereabouts->first_ops)
        return -ENOMEM;
    go_through_ops(whereabouts, schedule);
    for (size_t i = 1; i <= count; i++)
        whereabouts->first_ops[i] += whereabouts->first_ops[i - 1];
    whereabouts->ops = spw_allocate(whereabouts->first_ops[count], sizeof(uint32_t));
    if (!whereabouts->ops)
        return -ENOMEM;
    go_through_ops(whereabouts, schedule);
    return 0;
}

void spw_whereabouts_free(struct spw_whereabouts *whereabouts)
{
    free(whereabouts->first_ops);
    free(whereabouts->ops);
    *whereabouts = (struct spw_whereabouts){0};
}

/* A tensor's operations over all iterations, numbered from the first. */
struct history {
    const struct spw_progress *progress;
    const uint32_t *ops;
    uint64_t count;      /* in each iteration */
    uint64_t steps_done; /* in all */
    uint32_t tensor;
};

static const struct spw_op *op_at(const struct history *history, uint64_t moment)
{
    return &history->progress->schedule->ops.items[history->ops[moment % history->count]];
}

static bool has_finished(const struct history *history, uint64_t moment)
{
    const struct spw_op *op = op_at(history, moment);
    uint64_t iteration = moment / history->count;

    if (spw_op_is_copy(op))
        return history->progress->ops[history->ops[moment % history->count]].finished > iteration;
    return iteration * history->progress->schedule->graph->steps.count + op->step <
           history->steps_done;
}

static uint32_t use_at(const struct history *history, uint64_t moment)
{
    return spw_graph_find_use(history->progress->schedule->graph, op_at(history, moment)->step,
                              history->tensor);
}

/* The moment after the latest write. If there was none, the start of the latest iteration. */
static uint64_t find_version(const struct history *history, bool *is_written)
{
    const struct spw_graph *graph = history->progress->schedule->graph;
    uint64_t end = history->progress->begun * history->count;
    uint64_t laps = spw_graph_has_home(graph, history->tensor) ? 2 : 1;

    for (uint64_t moment = end; moment-- > spw_excess(end, laps * history->count);) {
        *is_written = !spw_op_is_copy(op_at(history, moment)) && has_finished(history, moment) &&
                      graph->uses.items[use_at(history, moment)].writes;
        if (*is_written)
            return moment + 1;
    }
    return spw_excess(end, history->count);
}

/* Whether the copy has the piece's first byte. Shortens it, so that this holds for all of it. */
static bool covers(const struct spw_op *copy, struct spw_piece *piece)
{
    uint64_t end = copy->offset_bytes + copy->size_bytes;
    bool is_later = copy->offset_bytes > piece->offset_bytes;

    if (end > piece->offset_bytes)
        piece->size_bytes =
            spw_min(piece->size_bytes, (is_later ? copy->offset_bytes : end) - piece->offset_bytes);
    return !is_later && end > piece->offset_bytes;
}

/*
 * Bytes that have reached their home stay there. Any others are where the first unfinished
 * operation on them expects them, since nothing may overwrite them before that.
 */
struct spw_piece spw_find_latest(const struct spw_whereabouts *whereabouts,
                                 const struct spw_progress *progress, uint32_t steps_run,
                                 uint32_t tensor, uint64_t offset_bytes)
{
    const struct spw_schedule *schedule = progress->schedule;
    const struct spw_graph *graph = schedule->graph;
    struct history history = {
        progress, &whereabouts->ops[whereabouts->first_ops[tensor]],
        whereabouts->first_ops[tensor + 1] - whereabouts->first_ops[tensor],
        progress->begun ? (progress->begun - 1) * graph->steps.count + steps_run : 0, tensor};
    struct spw_piece piece = {offset_bytes,
                              .size_bytes = graph->tensors.items[tensor].size_bytes - offset_bytes};
    bool is_written = false, is_found = false;
    uint64_t first = find_version(&history, &is_written);

    if (spw_graph_has_home(graph, tensor) && (!is_written || spw_stays_put(schedule, tensor)))
        return spw_schedule_home(schedule, tensor, offset_bytes);
    for (uint64_t moment = first; moment <= first + history.count; moment++) {
        const struct spw_op *op = op_at(&history, moment);
        bool is_finished = has_finished(&history, moment);

        if (spw_op_is_copy(op) && !covers(op, &piece))
            continue;
        if (spw_op_is_copy(op) && is_finished && spw_is_home(op->to)) {
            piece.place = spw_place_after(op->to, offset_bytes - op->offset_bytes);
            break;
        }
        if (!is_finished && !is_found)
            piece.place =
                spw_op_is_copy(op)
                    ? spw_place_after(op->from, offset_bytes - op->offset_bytes)
                    : spw_place_after(schedule->bindings[use_at(&history, moment)], offset_bytes);
        is_found |= !is_finished;
    }
    return piece;
}

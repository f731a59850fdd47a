#include "layout/solve.h"

#include <stdlib.h>

#include "base/error.h"
#include "layout/baselines.h"
#include "layout/bounds.h"
#include "layout/opening.h"
#include "layout/passes.h"
#include "layout/portfolio.h"
#include "layout/verify.h"

enum { DEFAULT_WORK = 1000 };

static void hand_out(const struct spw_problem *problem, const uint64_t *by_item, uint64_t *offsets)
{
    for (uint32_t i = 0; i < problem->item_count; i++)
        offsets[problem->items[i].buffer] = by_item[i];
}

static int run_auto(struct spw_problem *problem, struct spw_effort *effort, uint64_t *offsets)
{
    struct spw_parts parts = {0};
    uint64_t *by_item = spw_allocate(problem->item_count, sizeof *by_item);
    int status = by_item ? spw_parts_split(&parts, problem, by_item) : -ENOMEM;

    for (size_t i = 0; !status && i < parts.list.count; i++)
        status = spw_raise_bound(&parts.list.items[i].problem, parts.list.items[i].base_bytes,
                                 &effort->proved_bytes);
    if (!status)
        status = spw_open_parts(&parts, spw_effort_goal(effort));
    if (!status)
        status = spw_improve_parts(&parts, effort);
    spw_parts_join(&parts);
    if (!status)
        hand_out(problem, by_item, offsets);
    free(by_item);
    return status;
}

static int run_greedy(const struct spw_problem *problem, uint64_t *offsets)
{
    struct spw_meter uninterrupted = {0};
    struct spw_pass pass = {.problem = problem};
    int status = spw_pass_init(&pass, problem->item_count, &uninterrupted);

    if (!status)
        status = spw_pass_largest_first(&pass);
    if (!status)
        hand_out(problem, pass.offsets, offsets);
    spw_pass_free(&pass);
    return status;
}

/* Gives the fixed buffers their offsets, and checks that they can all have them. */
static int fix_offsets(const struct spw_buffers *buffers, uint64_t *offsets)
{
    size_t culprits[2], fixed_count = 0;

    for (size_t i = 0; i < buffers->list.count; i++) {
        const struct spw_declared_buffer *buffer = &buffers->list.items[i];

        fixed_count += buffer->offset_kind == SPW_OFFSET_FIXED;
        offsets[i] = buffer->offset_kind == SPW_OFFSET_FIXED ? buffer->offset_bytes
                     : buffer->holding_count                 ? SPW_NO_OFFSET
                                                             : 0;
    }
    int status = fixed_count > 1 ? spw_verify_offsets(buffers, offsets, culprits) : 0;
    if (status == -EINVAL)
        spw_set_error("the fixed %s", spw_last_error());
    return status;
}

static int run_algorithm(const struct spw_buffers *buffers, enum spw_layout_algorithm algorithm,
                         struct spw_problem *problem, struct spw_effort *effort, uint64_t *offsets)
{
    switch (algorithm) {
    case SPW_LAYOUT_BUMP:
        spw_lay_end_to_end(buffers, offsets);
        return 0;
    case SPW_LAYOUT_GROUPS:
        return spw_lay_in_groups(buffers, offsets);
    case SPW_LAYOUT_GREEDY:
        return run_greedy(problem, offsets);
    default:
        return run_auto(problem, effort, offsets);
    }
}

static uint64_t limit_steps(const struct spw_layout_goal *goal)
{
    uint64_t work = goal->work_limit || goal->time_limit_ns ? goal->work_limit : DEFAULT_WORK;

    return work && work < UINT64_MAX / SPW_STEPS_PER_WORK ? work * SPW_STEPS_PER_WORK : UINT64_MAX;
}

int spw_solve(const struct spw_buffers *buffers, const struct spw_layout_goal *goal,
              uint64_t *offsets, struct spw_layout_result *result)
{
    struct spw_effort effort = {
        /* A height of UINT64_MAX stands for no layout, and must not meet it. */
        .capacity_bytes = spw_min(goal->capacity_bytes, UINT64_MAX - 1),
        .limit_steps = limit_steps(goal),
        .seed = goal->seed,
        .thread_count = goal->threads ? goal->threads : 1,
        .alarm.cancel = goal->cancel,
        .alarm.deadline_ns = spw_deadline(goal->time_limit_ns ? goal->time_limit_ns : SPW_FOREVER),
    };
    struct spw_problem problem = {0};
    uint64_t peak_bytes = 0;
    size_t culprits[2];
    int status = fix_offsets(buffers, offsets);

    if (!status)
        status = spw_problem_init(&problem, buffers);
    if (!status)
        status = spw_find_peak(&problem, buffers, &peak_bytes);
    effort.proved_bytes = peak_bytes;
    if (!status)
        status = spw_raise_bound(&problem, 0, &effort.proved_bytes);
    if (!status)
        status = run_algorithm(buffers, goal->algorithm, &problem, &effort, offsets);
    spw_problem_free(&problem);
    if (status)
        return status;

    status = spw_verify_offsets(buffers, offsets, culprits);
    if (status == -EINVAL)
        return spw_fail(-EFAULT, "Spillway has a bug, and made a layout in which %s",
                        spw_last_error());
    *result = (struct spw_layout_result){
        .height_bytes = spw_buffers_height(buffers, offsets),
        .lower_bound_bytes = peak_bytes,
        .proved_bound_bytes = effort.proved_bytes,
        .work = spw_divide_up(effort.steps, SPW_STEPS_PER_WORK),
    };
    return status;
}

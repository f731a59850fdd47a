/* The calls for programs that learn their plan, or remake it. */
#include "learn/replanning.h"
#include "runtime/placement.h"
#include "runtime/program.h"

int spw_program_learn(spw_program *program, spw_pool *pool, const spw_options *options)
{
    int status = program && pool ? spw_program_check_unplanned(program) : spw_fail_null();

    if (!status)
        status = spw_pool_check_process(pool);
    if (!status)
        status = spw_placements_check_none(&program->graph);
    if (status)
        return status;

    struct spw_settings settings = spw_manager_settings(pool->manager, options);
    status = spw_learner_open(&program->graph, pool, &settings, &program->learner);
    if (!status)
        spw_program_start(program, pool->manager, &settings);
    return status;
}

/* An offer that frames in an iteration keep from being adopted waits, unless the plan is frozen. */
static int catch_up(struct spw_program *program, bool freezes, uint64_t deadline_ns)
{
    if (program->learner)
        return (freezes ? spw_replanning_freeze : spw_replanning_await)(program->learner,
                                                                        deadline_ns);
    if (!program->replanner)
        return 0;

    int status = spw_replanner_await(program->replanner, freezes, deadline_ns);
    if (status || program->recorder) /* whose frame adopts offers by itself */
        return status;
    status = spw_visit_plan(program, SPW_TO_RUN, deadline_ns);
    if (status)
        return status;
    if (freezes)
        spw_replanner_decline(program->replanner, 0, NULL);
    spw_leave_plan(program);
    return 0;
}

int spw_program_await_plan(spw_program *program, uint64_t timeout_ns)
{
    int status = program ? spw_program_check_started(program) : spw_fail_null();

    return status ? status : catch_up(program, false, spw_deadline(timeout_ns));
}

int spw_program_freeze(spw_program *program, uint64_t timeout_ns)
{
    int status = program ? spw_program_check_started(program) : spw_fail_null();

    return status ? status : catch_up(program, true, spw_deadline(timeout_ns));
}

/* The calls for programs that learn their plan. */
#include "learn/replanning.h"
#include "runtime/program.h"

int spw_program_learn(spw_program *program, spw_pool *pool, const spw_options *options)
{
    int status = program && pool ? spw_program_check_unplanned(program) : spw_fail_null();

    if (!status)
        status = spw_pool_check_process(pool);
    if (status)
        return status;

    struct spw_settings settings = spw_manager_settings(pool->manager, options);
    status = spw_learner_open(&program->graph, pool, &settings, &program->learner);
    if (!status)
        spw_program_start(program, pool->manager, &settings);
    return status;
}

/* A planned program has had its last plan from the start. */
int spw_program_await_plan(spw_program *program, uint64_t timeout_ns)
{
    int status = program ? spw_program_check_started(program) : spw_fail_null();

    if (status || !program->learner)
        return status;
    return spw_replanning_await(program->learner, spw_deadline(timeout_ns));
}

int spw_program_freeze(spw_program *program, uint64_t timeout_ns)
{
    int status = program ? spw_program_check_started(program) : spw_fail_null();

    if (status || !program->learner)
        return status;
    return spw_replanning_freeze(program->learner, spw_deadline(timeout_ns));
}

/* Which state a program is in, and what that allows. */
#include "runtime/program.h"

int spw_program_check_can_start(const struct spw_program *program,
                                const struct spw_manager *manager)
{
    int status = program && manager ? spw_program_check_unplanned(program) : spw_fail_null();

    if (!status)
        status = spw_manager_check_process(manager);
    return status ? status
                  : spw_check_can_compute(manager->tiers[SPW_TIER_DEVICE].size_bytes,
                                          manager->tiers[SPW_TIER_HOST].size_bytes);
}

void spw_program_start(struct spw_program *program, struct spw_manager *manager,
                       const struct spw_settings *settings)
{
    atomic_fetch_add(&manager->references, 1);
    program->manager = manager;
    program->zeroes = settings->program_zero;
    program->checks = settings->program_check;
}

struct spw_lane spw_program_lane(const struct spw_program *program, void *stream)
{
    struct spw_manager *manager = program->manager;

    return spw_lane_of(spw_compute_tier(manager) == SPW_TIER_DEVICE ? manager->device : NULL,
                       stream);
}

int spw_program_check_started(const struct spw_program *program)
{
    if (!program->manager)
        return spw_fail(-EINVAL, "the program is not planned; call spw_program_plan(), "
                                 "spw_program_learn() or spw_program_record() first");
    return spw_manager_check_process(program->manager);
}

int spw_program_check_unplanned(const struct spw_program *program)
{
    if (!program->manager)
        return 0;
    return spw_fail(-EINVAL, "the program %s",
                    program->learner    ? "already learns"
                    : program->recorder ? "already records"
                                        : "is already planned");
}

int spw_program_check_declared(const struct spw_program *program, const char *call)
{
    if (!program->learner && !program->recorder)
        return 0;
    return spw_fail(-EINVAL, "%s() is not for a program that %s", call,
                    program->learner ? "learns" : "records");
}

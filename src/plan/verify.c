#include "plan/verify.h"

#include "plan/verify_stages.h"

int spw_verify_schedule(const struct spw_schedule *schedule, const struct spw_machine *machine)
{
    int status = spw_verify_links(schedule);

    if (!status)
        status = spw_verify_places(schedule, machine);
    if (!status)
        status = spw_verify_bytes(schedule, machine);
    if (status != -EFAULT)
        return status;
    return spw_fail(status, "the schedule is faulty, which is a bug in Spillway: %s",
                    spw_last_error());
}

#include "plan/stowages.h"

#include <math.h>

enum { USUAL_BUFFER_PARTS = 8 };

bool spw_stowage_matters(const struct spw_contest *contest)
{
    const struct spw_machine *machine = contest->brief->machine;
    uint64_t traffic[SPW_LINKS];

    spw_schedule_traffic(&contest->schedule, traffic);
    return machine->compute_tier == SPW_TIER_DEVICE && machine->budget_bytes[SPW_TIER_HOST] &&
           traffic[SPW_LINK_DISK_READ] + traffic[SPW_LINK_DISK_WRITE];
}

static int enter(struct spw_contest *contest, double spill_share, uint64_t buffer_bytes)
{
    return spw_contest_enter(contest, &contest->seating,
                             (struct spw_stowage){spill_share, .buffer_bytes = buffer_bytes});
}

int spw_enter_stowages(struct spw_contest *contest)
{
    static const uint64_t buffer_parts[] = {0, 2, 32, 128};
    static const double spill_shares[] = {0, 0.5, 0.75, 0.9};
    uint64_t part_bytes = contest->brief->part_bytes;
    int status =
        enter(contest, 1, spw_stowage_matters(contest) ? USUAL_BUFFER_PARTS * part_bytes : 0);

    contest->stowage.is_tight = false;
    if (!spw_stowage_matters(contest))
        return status;
    for (size_t i = 0; !status && i < SPW_COUNT(buffer_parts) && spw_contest_is_open(contest); i++)
        status = enter(contest, contest->stowage.spill_share, buffer_parts[i] * part_bytes);
    for (size_t i = 0; !status && i < SPW_COUNT(spill_shares) && spw_contest_is_open(contest); i++)
        status = enter(contest, spill_shares[i], contest->stowage.buffer_bytes);
    return status;
}

int spw_enter_varied_stowage(struct spw_contest *contest, struct spw_random *random)
{
    struct spw_stowage stowage = contest->stowage;
    double change = 2 * spw_random_share(random) - 1;

    if (spw_random_below(random, 2))
        stowage.spill_share = fmin(fmax(stowage.spill_share + change * fabs(change) / 3, 0), 1);
    else
        stowage.buffer_bytes =
            (uint64_t)(exp2(2 * change) *
                       (double)spw_min(spw_max(stowage.buffer_bytes, contest->brief->part_bytes),
                                       contest->brief->machine->budget_bytes[SPW_TIER_HOST]));
    return spw_contest_enter(contest, &contest->seating, stowage);
}

#include "plan/stowages.h"

#include <math.h>

enum { USUAL_BUFFER_PARTS = 8, AMPLE_FACTOR = 4 };

bool spw_stowage_matters(const struct spw_contest *contest)
{
    const struct spw_machine *machine = contest->brief->machine;
    uint64_t traffic[SPW_LINKS];

    spw_schedule_traffic(&contest->schedule, traffic);
    return machine->compute_tier == SPW_TIER_DEVICE && machine->budget_bytes[SPW_TIER_HOST] &&
           traffic[SPW_LINK_DISK_READ] + traffic[SPW_LINK_DISK_WRITE];
}

static struct spw_stowage usual_stowage(const struct spw_brief *brief, bool meets_disk)
{
    return (struct spw_stowage){1, meets_disk ? USUAL_BUFFER_PARTS * brief->part_bytes : 0,
                                .spares_disk = true,
                                .preference = spw_usual_preference(brief->machine)};
}

struct spw_stowage spw_first_stowage(const struct spw_brief *brief)
{
    const struct spw_machine *machine = brief->machine;
    bool has_disk = machine->has_tier[SPW_TIER_DISK];
    uint64_t most_bytes = brief->graph->total_bytes + brief->parts.count * SPW_SECTOR_BYTES;
    uint64_t lowest_bytes = machine->budget_bytes[has_disk ? SPW_TIER_DISK : SPW_TIER_HOST];

    if (machine->policy == SPW_POLICY_SERIAL ||
        lowest_bytes / machine->frame_count / AMPLE_FACTOR < most_bytes + SPW_MIB)
        return spw_tight_stowage;
    return usual_stowage(brief, has_disk && most_bytes > machine->budget_bytes[SPW_TIER_HOST]);
}

/* Later seatings get the best loose stowage, even if a tight one still leads. */
static int try_stowage(struct spw_contest *contest, struct spw_stowage stowage, uint64_t *best_ns)
{
    int status = spw_contest_enter(contest, &contest->seating, stowage);

    if (contest->latest_cost_ns < *best_ns || contest->stowage.is_tight) {
        contest->stowage = stowage;
        *best_ns = contest->latest_cost_ns;
    }
    return status;
}

int spw_enter_stowages(struct spw_contest *contest)
{
    static const uint64_t buffer_parts[] = {0, 2, USUAL_BUFFER_PARTS, 32, 128};
    static const double spill_shares[] = {0, 0.5, 0.75, 0.9};
    uint64_t part_bytes = contest->brief->part_bytes, best_ns = contest->cost_ns;
    struct spw_stowage stowage = usual_stowage(contest->brief, spw_stowage_matters(contest));
    int status = contest->stowage.is_tight ? try_stowage(contest, stowage, &best_ns) : 0;

    for (size_t i = 0; !status && i < SPW_COUNT(buffer_parts) + SPW_COUNT(spill_shares) &&
                       spw_stowage_matters(contest) && spw_contest_is_open(contest);
         i++) {
        stowage = contest->stowage;
        if (i < SPW_COUNT(buffer_parts))
            stowage.buffer_bytes = buffer_parts[i] * part_bytes;
        else
            stowage.spill_share = spill_shares[i - SPW_COUNT(buffer_parts)];
        status = try_stowage(contest, stowage, &best_ns);
    }
    return status;
}

enum spw_preference spw_vary_preference(enum spw_preference preference, struct spw_random *random)
{
    if (spw_random_below(random, 4))
        return preference;
    return preference == SPW_SAVE_READS ? SPW_SAVE_WRITES : SPW_SAVE_READS;
}

struct spw_stowage spw_vary_stowage(const struct spw_contest *contest, struct spw_random *random)
{
    struct spw_stowage stowage = contest->stowage;
    double change = 2 * spw_random_share(random) - 1;

    stowage.spares_disk ^= !spw_random_below(random, 4);
    stowage.preference = spw_vary_preference(stowage.preference, random);
    if (!spw_random_below(random, 8))
        stowage.buffer_bytes = 0;
    else if (spw_random_below(random, 2))
        stowage.spill_share = fmin(fmax(stowage.spill_share + change * fabs(change) / 3, 0), 1);
    else
        stowage.buffer_bytes =
            (uint64_t)(exp2(2 * change) *
                       (double)spw_min(spw_max(stowage.buffer_bytes, contest->brief->part_bytes),
                                       contest->brief->machine->budget_bytes[SPW_TIER_HOST]));
    return stowage;
}

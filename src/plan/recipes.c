#include "plan/recipes.h"

#include "plan/footprint.h"
#include "plan/homes.h"
#include "plan/spills.h"
#include "plan/walk.h"

/* A window smaller than this cannot keep a drive's queue full, whatever the model says. */
#define DEEP_QUEUE_BYTES (64 * SPW_MIB)

#define WHOLE_TIER 1e18

struct recipe {
    enum spw_statics statics;
    double window_steps; /* in units of the largest step; 0 for no more than that */
    double thrift;
    bool packs_homes;
};

static const enum spw_statics swapping_statics[] = {SPW_ALL_STATIC, SPW_BOUND_STATIC};

static int start_seating(const struct spw_brief *brief, enum spw_statics statics,
                         uint64_t granule_bytes, struct spw_short_lived *layout,
                         struct spw_seating *seating)
{
    int status = spw_seating_init(seating, brief, granule_bytes);

    if (!status)
        status = spw_settle_short_lived(seating, statics, layout);
    if (!status)
        spw_settle_bound_homes(seating);
    return status;
}

uint64_t spw_least_window_bytes(const struct spw_seating *seating)
{
    uint64_t granule = seating->granule_bytes;

    return spw_max(granule,
                   spw_largest_step(seating->brief->graph, granule, seating->slots).size_bytes);
}

int spw_seat_bound_tensors(const struct spw_brief *brief, enum spw_statics statics,
                           struct spw_short_lived *layout, struct spw_seating *seating)
{
    /* Disk reads land in place when steps compute from the host, so seats are whole sectors. */
    uint64_t granule_bytes = brief->machine->compute_tier == SPW_TIER_HOST
                                 ? SPW_SECTOR_BYTES
                                 : brief->graph->alignment_bytes;
    int status = start_seating(brief, statics, granule_bytes, layout, seating);

    if (status)
        return status;
    seating->window_bytes = spw_seating_room_bytes(seating);
    return seating->window_bytes < spw_least_window_bytes(seating);
}

static bool all_stay_put(const struct spw_seating *seating)
{
    return !spw_largest_step(seating->brief->graph, 1, seating->slots).size_bytes;
}

int spw_enter_resident(struct spw_contest *contest, struct spw_short_lived *layout)
{
    const struct spw_brief *brief = contest->brief;
    int status = 0;

    for (enum spw_statics statics = SPW_EARLY_INPUTS;
         !status && !spw_contest_has_leader(contest) && statics >= SPW_ALL_STATIC; statics--) {
        struct spw_seating seating;

        status = start_seating(brief, statics, brief->graph->alignment_bytes, layout, &seating);
        if (!status)
            status = spw_settle_homes(&seating, SPW_UNLIMITED, false);
        if (!status && all_stay_put(&seating))
            status = spw_contest_enter(contest, &seating, spw_tight_stowage);
        spw_seating_free(&seating);
    }
    return status;
}

static uint64_t wanted_window_bytes(const struct spw_seating *seating, double steps)
{
    uint64_t step_bytes = spw_least_window_bytes(seating), most_bytes = seating->window_bytes;
    double wanted_bytes = steps * (double)step_bytes;

    if (steps == 0)
        return step_bytes;
    if (wanted_bytes >= (double)most_bytes)
        return most_bytes;
    return spw_round_down(
        spw_max((uint64_t)wanted_bytes, spw_min(DEEP_QUEUE_BYTES, most_bytes / 2)),
        seating->granule_bytes);
}

/* `tried_bytes` is the window of the last recipe like this one, which need not be tried again. */
static int follow(struct spw_contest *contest, struct recipe recipe, struct spw_stowage stowage,
                  struct spw_short_lived *layout, uint64_t *tried_bytes)
{
    struct spw_seating seating;
    int status = spw_seat_bound_tensors(contest->brief, recipe.statics, layout, &seating);

    if (!status) {
        uint64_t window_bytes = wanted_window_bytes(&seating, recipe.window_steps);
        uint64_t home_bytes =
            spw_excess(contest->brief->machine->budget_bytes[contest->brief->machine->compute_tier],
                       spw_seating_settled_bytes(&seating) +
                           contest->brief->machine->frame_count * window_bytes);

        status = window_bytes == *tried_bytes && !recipe.packs_homes
                     ? 1
                     : spw_settle_homes(&seating, home_bytes, recipe.packs_homes);
        *tried_bytes = window_bytes;
    }
    if (!status) {
        seating.window_bytes = spw_seating_room_bytes(&seating);
        status = spw_walk(&seating, recipe.thrift);
    }
    if (!status)
        status = spw_contest_enter(contest, &seating, stowage);
    spw_seating_free(&seating);
    return status < 0 ? status : 0;
}

int spw_enter_first_fit(struct spw_contest *contest, struct spw_short_lived *layout)
{
    static const struct recipe recipes[] = {{.window_steps = 3, .thrift = 0.1},
                                            {.window_steps = WHOLE_TIER, .thrift = 0.1},
                                            {.thrift = 1},
                                            {.thrift = 1, .packs_homes = true}};
    int status = 0;

    for (size_t kind = 0; kind < SPW_COUNT(swapping_statics); kind++) {
        uint64_t tried_bytes = 0;

        for (size_t i = 0; !status && !spw_contest_has_leader(contest) && i < SPW_COUNT(recipes);
             i++) {
            struct recipe recipe = recipes[i];

            recipe.statics = swapping_statics[kind];
            status = follow(contest, recipe, spw_tight_stowage, layout, &tried_bytes);
        }
    }
    return status;
}

int spw_enter_windows(struct spw_contest *contest, struct spw_short_lived *layout)
{
    static const double window_steps[] = {WHOLE_TIER, 8, 4, 3, 2, 1.5, 1};
    int status = 0;

    for (size_t kind = 0; kind < SPW_COUNT(swapping_statics); kind++) {
        uint64_t tried_bytes = 0;

        for (size_t i = 0; !status && i < SPW_COUNT(window_steps) && spw_contest_is_open(contest);
             i++)
            status = follow(contest,
                            (struct recipe){swapping_statics[kind], window_steps[i], .thrift = 0.1},
                            contest->stowage, layout, &tried_bytes);
    }
    return status;
}

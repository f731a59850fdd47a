#include "plan/planner.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/units.h"
#include "plan/footprint.h"
#include "plan/hazards.h"
#include "plan/homes.h"
#include "plan/short_lived.h"
#include "plan/simulate.h"
#include "plan/walk.h"

/*
 * The compute tier is divided into homes, a static layout of short-lived tensors, and a window
 * for whatever swaps. The planner drafts a few divisions and keeps the one that simulates best.
 */

/* A window smaller than this cannot keep a drive's queue full, whatever the model says. */
#define DEEP_QUEUE_BYTES (64 * SPW_MIB)

/* A program with more uses than this is drafted with one setting of thrift only. */
enum { MANY_USES = 30000 };

enum short_lived {
    STATIC_EARLY_INPUTS, /* inputs have their slots from the first step, so they load ahead */
    STATIC,
    SWAPPED,
};

struct recipe {
    enum short_lived short_lived;
    uint64_t granule_bytes;
    uint64_t window_bytes; /* at least; 0 for none, with every home in the compute tier */
    double thrift;
    bool packs_homes;
};

struct search {
    const struct spw_graph *graph;
    const struct spw_machine *machine;
    struct spw_short_lived short_lived;
    struct spw_schedule best;
    uint64_t best_ns, best_traffic_bytes;
    uint64_t least_needed_bytes[SPW_TIERS]; /* of drafts that only this tier's budget stopped */
};

/* Fills the draft in. Returns 1 if the compute tier has no room for the recipe's window. */
static int follow_recipe(struct search *search, struct spw_draft *draft,
                         const struct recipe *recipe)
{
    const struct spw_machine *machine = draft->machine;
    enum spw_tier tier = machine->compute_tier;
    uint64_t budget_bytes = machine->budget_bytes[tier];
    uint64_t room_bytes = SPW_UNLIMITED, window_bytes = 0;
    int status = 0;

    if (recipe->short_lived != SWAPPED)
        status = spw_settle_short_lived(draft, recipe->short_lived == STATIC_EARLY_INPUTS,
                                        &search->short_lived);
    if (status)
        return status;

    if (recipe->window_bytes) {
        room_bytes = budget_bytes - spw_min(budget_bytes, spw_draft_bytes(draft, tier));
        if (room_bytes / machine->frame_count < recipe->window_bytes)
            return 1;
        room_bytes -= recipe->window_bytes * machine->frame_count;
    }
    status = spw_settle_homes(draft, tier, room_bytes);
    if (recipe->window_bytes)
        window_bytes =
            spw_round_down((budget_bytes - spw_draft_bytes(draft, tier)) / machine->frame_count,
                           draft->granule_bytes);
    if (!status)
        status = spw_walk(draft, window_bytes, recipe->thrift);
    return status ? status : spw_place_below(draft);
}

/* Rounds the segments up so that they can lie end to end, and notes any tier that is too small. */
static bool fits(struct search *search, struct spw_draft *draft)
{
    for (enum spw_tier tier = 0; tier < SPW_TIERS; tier++) {
        uint64_t *bytes = draft->schedule.segment_bytes[tier];

        for (int segment = 0; tier != SPW_TIER_DEVICE && segment < SPW_SEGMENTS; segment++)
            bytes[segment] = spw_round_up(bytes[segment], SPW_SECTOR_BYTES);
        if (spw_draft_bytes(draft, tier) > search->machine->budget_bytes[tier]) {
            search->least_needed_bytes[tier] =
                spw_min(search->least_needed_bytes[tier], spw_draft_bytes(draft, tier));
            return false;
        }
    }
    return true;
}

/* Keeps the schedule if it is clearly faster than the best, or as fast with less traffic. */
static int compete(struct search *search, struct spw_schedule *schedule)
{
    uint64_t time_ns, link_bytes[SPW_LINKS], traffic_bytes = 0;
    int status = spw_derive_dependencies(schedule);

    if (!status)
        status = spw_simulate(schedule, search->machine, &time_ns);
    if (status)
        return status;
    spw_schedule_traffic(schedule, link_bytes);
    for (int link = 0; link < SPW_LINKS; link++)
        traffic_bytes += link_bytes[link];

    if (!search->best.graph || time_ns < search->best_ns - search->best_ns / 100 ||
        (time_ns <= search->best_ns && traffic_bytes < search->best_traffic_bytes)) {
        struct spw_schedule beaten = search->best;

        search->best = *schedule;
        search->best_ns = time_ns;
        search->best_traffic_bytes = traffic_bytes;
        *schedule = beaten;
    }
    return 0;
}

static int try_recipe(struct search *search, struct recipe recipe)
{
    struct spw_draft draft = {
        .graph = search->graph,
        .machine = search->machine,
        .granule_bytes = recipe.granule_bytes,
        .packs_homes = recipe.packs_homes,
        .settled = spw_allocate(search->graph->tensors.count, sizeof *draft.settled),
    };
    int status = draft.settled ? spw_schedule_init(&draft.schedule, search->graph) : -ENOMEM;

    if (!status)
        status = follow_recipe(search, &draft, &recipe);
    if (!status && fits(search, &draft))
        status = compete(search, &draft.schedule);
    spw_schedule_free(&draft.schedule);
    free(draft.spills.items);
    free(draft.settled);
    return status < 0 ? status : 0;
}

/* Disk reads land in place when steps compute from the host, so slots are whole sectors there. */
static uint64_t swapping_granule(const struct search *search)
{
    return search->machine->compute_tier == SPW_TIER_HOST ? SPW_SECTOR_BYTES
                                                          : search->graph->alignment_bytes;
}

/* Tries windows from the roomiest down. Each byte less of window is a byte more of homes. */
static int try_windows(struct search *search, struct recipe recipe)
{
    static const double in_steps[] = {8, 4, 3, 2, 1.5, 1};
    const struct spw_machine *machine = search->machine;
    uint64_t granule = recipe.granule_bytes;
    uint64_t most_bytes = machine->budget_bytes[machine->compute_tier] / machine->frame_count;
    uint64_t step_bytes =
        spw_max(granule,
                spw_largest_step(search->graph, granule, recipe.short_lived != SWAPPED).size_bytes);
    uint64_t least_bytes = spw_max(step_bytes, spw_min(DEEP_QUEUE_BYTES, most_bytes / 2));
    int status = 0;

    if (step_bytes > most_bytes)
        return 0;
    recipe.window_bytes = spw_round_down(most_bytes, granule);
    if (recipe.short_lived == SWAPPED)
        status = try_recipe(search, recipe);
    for (size_t i = 0; !status && i < SPW_COUNT(in_steps); i++) {
        uint64_t wanted_bytes = spw_max(least_bytes, (uint64_t)(in_steps[i] * (double)step_bytes));

        wanted_bytes = spw_round_down(wanted_bytes, granule);
        if (wanted_bytes < recipe.window_bytes) {
            recipe.window_bytes = wanted_bytes;
            status = try_recipe(search, recipe);
        }
    }

    /* The last resorts give up speed to leave the least to the lower tiers. */
    recipe.window_bytes = step_bytes;
    if (!status && !search->best.graph)
        status = try_recipe(search, recipe);
    recipe.packs_homes = true;
    return status || search->best.graph ? status : try_recipe(search, recipe);
}

static bool has_lower_tier(const struct spw_machine *machine)
{
    return machine->has_tier[SPW_TIER_DISK] ||
           (machine->compute_tier == SPW_TIER_DEVICE && machine->has_tier[SPW_TIER_HOST]);
}

static int try_all(struct search *search)
{
    static const double thrifts[] = {0.1, 0.01, 1};
    size_t thrift_count = search->graph->uses.count > MANY_USES ? 1 : SPW_COUNT(thrifts);
    uint64_t granule = search->graph->alignment_bytes;
    int status = try_recipe(search, (struct recipe){STATIC_EARLY_INPUTS, .granule_bytes = granule});

    if (!status && !search->best.graph)
        status = try_recipe(search, (struct recipe){STATIC, .granule_bytes = granule});
    if (status || search->best.graph || !has_lower_tier(search->machine))
        return status;

    granule = swapping_granule(search);
    status = try_windows(search, (struct recipe){STATIC, granule, .thrift = thrifts[0]});
    for (size_t i = 0; !status && i < thrift_count; i++)
        status = try_windows(search, (struct recipe){SWAPPED, granule, .thrift = thrifts[i]});
    return status;
}

static int refuse(const struct search *search, struct spw_shortage *shortage)
{
    const struct spw_machine *machine = search->machine;
    enum spw_tier tier = machine->compute_tier;
    struct spw_footprint largest = spw_largest_step(search->graph, swapping_granule(search), false);
    uint64_t swapping_bytes =
        spw_max(largest.size_bytes, swapping_granule(search)) * machine->frame_count;
    char step[SPW_MESSAGE_BYTES];

    spw_describe_step(search->graph, largest, step, sizeof step);
    *shortage = (struct spw_shortage){tier, search->least_needed_bytes[tier]};
    if (!has_lower_tier(machine))
        return spw_fail(-E2BIG, "with no lower tier to spill to, the program needs %s; %s",
                        SPW_SIZE(shortage->needed_bytes), step);
    if (swapping_bytes > machine->budget_bytes[tier]) {
        shortage->needed_bytes = spw_min(shortage->needed_bytes, swapping_bytes);
        return spw_fail(-E2BIG, "%s%s", step, machine->frame_count > 1 ? " in each frame" : "");
    }
    tier = machine->has_tier[SPW_TIER_DISK] ? SPW_TIER_DISK : SPW_TIER_HOST;
    *shortage = (struct spw_shortage){tier, search->least_needed_bytes[tier]};
    return spw_fail(-E2BIG, "the program spills %s to its lowest tier; %s",
                    SPW_SIZE(shortage->needed_bytes), step);
}

int spw_plan(const struct spw_graph *graph, const struct spw_machine *machine,
             struct spw_schedule *schedule, struct spw_shortage *shortage)
{
    struct search search = {
        .graph = graph,
        .machine = machine,
        .least_needed_bytes = {UINT64_MAX, UINT64_MAX, UINT64_MAX},
    };
    int status = try_all(&search);

    free(search.short_lived.offsets);
    if (!status && !search.best.graph)
        status = refuse(&search, shortage);
    if (status)
        spw_schedule_free(&search.best);
    *schedule = search.best;
    return status;
}

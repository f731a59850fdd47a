#include "plan/recipes.h"

#include <math.h>

#include "plan/footprint.h"
#include "plan/homes.h"
#include "plan/spills.h"
#include "plan/stowages.h"
#include "plan/walk.h"

/* A window smaller than this cannot keep a drive's queue full, whatever the model says. */
#define DEEP_QUEUE_BYTES (64 * SPW_MIB)

#define WHOLE_TIER 1e18
#define USUAL_THRIFT 0.1

static const enum spw_statics swapping_statics[] = {SPW_ALL_STATIC, SPW_BOUND_STATIC};

const struct spw_cookbook spw_empty_cookbook = {{.window_steps = 1, .thrift = USUAL_THRIFT},
                                                UINT64_MAX};

static int start_seating(struct spw_contest *contest, enum spw_statics statics,
                         uint64_t granule_bytes, struct spw_seating *seating)
{
    int status = spw_seating_init(seating, contest->brief, granule_bytes);

    if (!status)
        status = spw_settle_short_lived(seating, statics, &contest->layouts[statics]);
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

int spw_seat_bound_tensors(struct spw_contest *contest, enum spw_statics statics,
                           struct spw_seating *seating)
{
    int status = start_seating(contest, statics, contest->brief->granule_bytes, seating);

    if (status)
        return status;
    seating->window_bytes = spw_seating_room_bytes(seating);
    return seating->window_bytes < spw_least_window_bytes(seating);
}

static bool all_stay_put(const struct spw_seating *seating)
{
    return !spw_largest_step(seating->brief->graph, 1, seating->slots).size_bytes;
}

int spw_enter_resident(struct spw_contest *contest)
{
    static const enum spw_statics choices[] = {SPW_EARLY_INPUTS, SPW_ALL_STATIC};
    int status = 0;

    for (size_t i = 0; !status && !spw_contest_has_leader(contest) && i < SPW_COUNT(choices); i++) {
        struct spw_seating seating;

        status =
            start_seating(contest, choices[i], contest->brief->graph->alignment_bytes, &seating);
        if (!status)
            status = spw_settle_homes(&seating, SPW_UNLIMITED, SPW_SAVE_WRITES);
        if (!status && all_stay_put(&seating))
            status = spw_contest_enter(contest, &seating, spw_tight_stowage);
        spw_seating_free(&seating);
    }
    return status;
}

static uint64_t wanted_window_bytes(const struct spw_seating *seating, double steps,
                                    uint64_t queue_bytes)
{
    uint64_t step_bytes = spw_least_window_bytes(seating);
    uint64_t most_bytes = spw_seating_room_bytes(seating);
    double wanted_bytes = steps * (double)step_bytes;

    if (steps == 0)
        return step_bytes;
    if (wanted_bytes >= (double)most_bytes)
        return most_bytes;
    return spw_round_down(spw_max((uint64_t)wanted_bytes, spw_min(queue_bytes, most_bytes / 2)),
                          seating->granule_bytes);
}

/* Leaves the seating with its homes and window. Returns 1 if the recipe makes no sense here. */
static int divide_tier(struct spw_contest *contest, struct spw_recipe recipe,
                       struct spw_seating *seating)
{
    const struct spw_machine *machine = contest->brief->machine;
    int status = spw_seat_bound_tensors(contest, recipe.statics, seating);

    if (!status && recipe.settles_giants)
        status = spw_settle_giants(seating, seating->window_bytes * machine->frame_count / 2);
    if (status)
        return status;

    /* Nothing is lost by a queue as short as a leader had. */
    uint64_t queue_bytes = spw_min(DEEP_QUEUE_BYTES, contest->least_window_bytes);
    uint64_t taken_bytes =
        spw_seating_settled_bytes(seating) +
        machine->frame_count * wanted_window_bytes(seating, recipe.window_steps, queue_bytes);
    status = spw_settle_homes(seating,
                              spw_excess(machine->budget_bytes[machine->compute_tier], taken_bytes),
                              recipe.preference);
    seating->window_bytes = spw_seating_room_bytes(seating);
    return status ? status : seating->window_bytes < spw_least_window_bytes(seating);
}

/* `tried_bytes` is the window of the last recipe like this one, which need not be tried again. */
static int follow(struct spw_contest *contest, struct spw_recipe recipe, struct spw_stowage stowage,
                  uint64_t *tried_bytes)
{
    struct spw_seating seating;
    int status = divide_tier(contest, recipe, &seating);

    contest->latest_cost_ns = UINT64_MAX;
    if (!status && seating.window_bytes == *tried_bytes && recipe.preference != SPW_FILL_TIGHTLY)
        status = 1;
    if (!status) {
        *tried_bytes = seating.window_bytes;
        status = spw_walk(&seating, recipe.thrift);
    }
    if (!status) {
        spw_seating_perch(&seating);
        status = spw_contest_enter(contest, &seating, stowage);
    }
    spw_seating_free(&seating);
    return status < 0 ? status : 0;
}

int spw_enter_first_fit(struct spw_contest *contest)
{
    static const struct spw_recipe recipes[] = {
        {.window_steps = 3, .thrift = USUAL_THRIFT},
        {.window_steps = WHOLE_TIER, .thrift = USUAL_THRIFT},
        {.thrift = 1},
        {.thrift = 1, .preference = SPW_FILL_TIGHTLY}};
    int status = 0;

    for (size_t kind = 0; kind < SPW_COUNT(swapping_statics); kind++) {
        uint64_t tried_bytes = 0;

        for (size_t i = 0; !status && !spw_contest_has_leader(contest) && i < SPW_COUNT(recipes);
             i++) {
            struct spw_recipe recipe = recipes[i];

            recipe.statics = swapping_statics[kind];
            if (recipe.preference != SPW_FILL_TIGHTLY)
                recipe.preference = spw_usual_preference(contest->brief->machine);
            /* Tensors that are not static are likely to need all the room that there is. */
            if (recipe.statics == SPW_BOUND_STATIC && recipe.window_steps == 3)
                continue;
            status = follow(contest, recipe, spw_first_stowage(contest->brief), &tried_bytes);
        }
    }
    return status;
}

static void note(const struct spw_contest *contest, struct spw_recipe recipe,
                 struct spw_cookbook *cookbook)
{
    if (contest->latest_cost_ns < cookbook->best_cost_ns)
        *cookbook = (struct spw_cookbook){recipe, contest->latest_cost_ns};
}

int spw_enter_recipes(struct spw_contest *contest, struct spw_cookbook *cookbook)
{
    static const double window_steps[] = {WHOLE_TIER, 8, 4, 3, 2, 1.5, 1};
    int status = 0;

    for (size_t kind = 0; kind < 2 * SPW_COUNT(swapping_statics); kind++) {
        struct spw_recipe recipe = {swapping_statics[kind / 2], .thrift = USUAL_THRIFT,
                                    .settles_giants = kind % 2 == 0,
                                    .preference = spw_usual_preference(contest->brief->machine)};
        uint64_t tried_bytes = 0;

        for (size_t i = 0; !status && i < SPW_COUNT(window_steps) && spw_contest_is_open(contest);
             i++) {
            recipe.window_steps = window_steps[i];
            status = follow(contest, recipe, contest->stowage, &tried_bytes);
            note(contest, recipe, cookbook);
        }
    }
    return status;
}

int spw_enter_buffered_recipes(struct spw_contest *contest, struct spw_cookbook *cookbook)
{
    static const double window_steps[] = {1, 1.5, 2, 3};
    static const double buffer_steps[] = {0, 0.125, 0.25, 0.5, 1};
    struct spw_recipe recipe = cookbook->best;
    struct spw_stowage stowage = contest->stowage;
    double step_bytes = (double)spw_largest_step(contest->brief->graph, 1, NULL).size_bytes;
    int status = 0;

    for (size_t buffer = 0; buffer < SPW_COUNT(buffer_steps); buffer++) {
        uint64_t tried_bytes = 0;

        stowage.buffer_bytes = (uint64_t)(buffer_steps[buffer] * step_bytes);
        for (size_t i = 0; !status && i < SPW_COUNT(window_steps) && spw_contest_is_open(contest);
             i++) {
            recipe.window_steps = window_steps[i];
            status = follow(contest, recipe, stowage, &tried_bytes);
            note(contest, recipe, cookbook);
        }
    }
    return status;
}

int spw_enter_varied_recipe(struct spw_contest *contest, struct spw_cookbook *cookbook,
                            struct spw_stowage stowage, struct spw_random *random)
{
    struct spw_recipe recipe = cookbook->best;
    uint64_t tried_bytes = 0;

    recipe.window_steps =
        fmax(1, recipe.window_steps * exp2(1.5 * spw_random_share(random) - 0.75));
    if (spw_random_below(random, 2))
        recipe.thrift = USUAL_THRIFT * exp2(12 * spw_random_share(random) - 6);
    recipe.preference = spw_vary_preference(recipe.preference, random);
    int status = follow(contest, recipe, stowage, &tried_bytes);
    note(contest, recipe, cookbook);
    return status;
}

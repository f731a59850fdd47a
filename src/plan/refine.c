#include "plan/refine.h"

#include <math.h>

#include "plan/recipes.h"
#include "plan/stowages.h"
#include "plan/usher.h"

/*
 * Absences are planned for a machine that is a little smaller and slower than the real one, which
 * leaves slack for contiguous seats. No amount suits every program, so the search climbs: it
 * varies the best settings so far, and lets the simulator judge.
 */

/* The search ends after this many entries in a row that gain less than this fraction. */
enum { PATIENCE = 80, WORTHWHILE_FRACTION = 5000 };

/* One entry in this many varies the stowage in place of the seating. */
enum { STOWAGE_TURN = 4 };

enum knob { MARGIN, SLOWNESS, SLACK, LENGTH_POWER, NOISE, ROUNDS, KNOBS };

/* Each is from 0 to 1. */
struct settings {
    double knobs[KNOBS];
};

struct search {
    struct spw_contest *contest;
    struct spw_seating start, seating;
    struct spw_absences absences;
    struct spw_stays stays;
    struct spw_random random;
    struct settings best;
    uint64_t best_cost_ns; /* of those settings, which need not lead the contest */
};

/* Returns 1 if the program is too dense for this search. */
static int enter_settings(struct search *search, struct settings settings)
{
    const double *knobs = settings.knobs;
    struct spw_seating *seating = &search->seating;
    struct spw_assumptions assumptions = {.room_share = 1 - 0.5 * pow(knobs[MARGIN], 3),
                                          .speed_share = 1 - 0.9 * pow(knobs[SLOWNESS], 3)};
    struct spw_manner manner = {fmax(0, 1.5 * knobs[LENGTH_POWER] - 0.3), 0.6 * knobs[NOISE],
                                (uint32_t)(5 * knobs[ROUNDS])};

    spw_seating_copy(seating, &search->start);
    int status = spw_plan_absences(seating, assumptions, &search->absences);
    if (status)
        return status;
    spw_seating_settle_stayers(seating, search->absences.is_away_after);
    if (seating->window_bytes < spw_least_window_bytes(seating))
        return 0;
    status = spw_list_stays(seating, &search->absences, 2 * knobs[SLACK], &search->stays);
    if (!status)
        status = spw_usher(seating, &search->stays, manner, &search->random);
    if (!status)
        status = spw_contest_enter(search->contest, seating, search->contest->stowage);
    if (!status && search->contest->latest_cost_ns < search->best_cost_ns) {
        search->best = settings;
        search->best_cost_ns = search->contest->latest_cost_ns;
    }
    return status;
}

static struct settings vary(struct settings settings, struct spw_random *random)
{
    for (double *knob = settings.knobs; knob < settings.knobs + KNOBS; knob++) {
        uint32_t choice = spw_random_below(random, 6);
        double share = spw_random_share(random);

        if (choice < 3)
            *knob = choice ? fmin(fmax(*knob + 0.3 * (share - 0.5), 0), 1) : share;
    }
    return settings;
}

static int climb(struct search *search)
{
    struct spw_contest *contest = search->contest;
    uint64_t mark_ns = contest->cost_ns;
    int status = enter_settings(search, search->best);

    for (uint32_t turn = 1, idle = 0; !status && idle < PATIENCE && spw_contest_is_open(contest);
         turn++) {
        if (turn % STOWAGE_TURN == 0 && spw_stowage_matters(contest))
            status = spw_enter_varied_stowage(contest, &search->random);
        else
            status = enter_settings(search, vary(search->best, &search->random));
        idle = contest->cost_ns < mark_ns - mark_ns / WORTHWHILE_FRACTION ? 0 : idle + 1;
        mark_ns = idle ? mark_ns : contest->cost_ns;
    }
    return status;
}

int spw_refine(struct spw_contest *contest, struct spw_short_lived *layout)
{
    struct search search = {
        .contest = contest,
        .best = {{[MARGIN] = 0.25,
                  [SLOWNESS] = 0.35,
                  [SLACK] = 0.4,
                  [LENGTH_POWER] = 0.2,
                  [NOISE] = 0.5,
                  [ROUNDS] = 0.4}},
        .best_cost_ns = UINT64_MAX,
    };
    if (!spw_contest_is_open(contest))
        return 0;

    int status = spw_seat_bound_tensors(contest->brief, SPW_SMALL_STATIC, layout, &search.start);
    if (!status)
        status = spw_seating_init(&search.seating, contest->brief, 0);
    if (!status)
        status = spw_absences_init(&search.absences, contest->brief);
    if (!status)
        status = climb(&search);
    spw_stays_free(&search.stays);
    spw_absences_free(&search.absences);
    spw_seating_free(&search.seating);
    spw_seating_free(&search.start);
    return status < 0 ? status : 0;
}

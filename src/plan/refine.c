#include "plan/refine.h"

#include <math.h>

#include "plan/recipes.h"

enum knob { MARGIN, SLOWNESS, SLACK, LENGTH_POWER, NOISE, ROUNDS };

static const struct spw_knobs usual_knobs = {{[MARGIN] = 0.25,
                                              [SLOWNESS] = 0.35,
                                              [SLACK] = 0.4,
                                              [LENGTH_POWER] = 0.2,
                                              [NOISE] = 0.5,
                                              [ROUNDS] = 0.4}};

int spw_refinery_init(struct spw_refinery *refinery, struct spw_contest *contest)
{
    *refinery = (struct spw_refinery){.best = usual_knobs, .best_cost_ns = UINT64_MAX};

    int status = spw_seat_bound_tensors(contest, SPW_SMALL_STATIC, &refinery->start);
    refinery->is_closed = status == 1;
    if (status >= 0)
        status = spw_seating_init(&refinery->seating, contest->brief, 0);
    return status ? status : spw_absences_init(&refinery->absences, contest->brief);
}

void spw_refinery_free(struct spw_refinery *refinery)
{
    spw_stays_free(&refinery->stays);
    spw_absences_free(&refinery->absences);
    spw_seating_free(&refinery->seating);
    spw_seating_free(&refinery->start);
}

/* Returns 1 if there is no such seating. */
static int make_seating(struct spw_refinery *refinery, const double *knobs,
                        struct spw_random *random)
{
    struct spw_seating *seating = &refinery->seating;
    struct spw_assumptions assumptions = {.room_share = 1 - 0.5 * pow(knobs[MARGIN], 3),
                                          .speed_share = 1 - 0.9 * pow(knobs[SLOWNESS], 3)};
    struct spw_manner manner = {fmax(0, 1.5 * knobs[LENGTH_POWER] - 0.3), 0.6 * knobs[NOISE],
                                (uint32_t)(5 * knobs[ROUNDS])};

    spw_seating_copy(seating, &refinery->start);
    int status = spw_plan_absences(seating, assumptions, &refinery->absences);
    if (status)
        return status;
    spw_seating_settle_stayers(seating, refinery->absences.is_away_after);
    if (seating->window_bytes < spw_least_window_bytes(seating))
        return 1;
    status = spw_list_stays(seating, &refinery->absences, 2 * knobs[SLACK], &refinery->stays);
    refinery->is_closed = status == 1;
    return status ? status : spw_usher(seating, &refinery->stays, manner, random);
}

/* Of every six knobs, about one is set anew and two are turned a little. */
static struct spw_knobs vary(struct spw_knobs knobs, struct spw_random *random)
{
    for (double *knob = knobs.values; knob < knobs.values + SPW_KNOBS; knob++) {
        uint32_t choice = spw_random_below(random, 6);
        double share = spw_random_share(random);

        if (choice < 3)
            *knob = choice ? fmin(fmax(*knob + 0.3 * (share - 0.5), 0), 1) : share;
    }
    return knobs;
}

int spw_enter_refined(struct spw_contest *contest, struct spw_refinery *refinery,
                      struct spw_random *random)
{
    struct spw_knobs knobs = refinery->has_begun ? vary(refinery->best, random) : refinery->best;
    int status = make_seating(refinery, knobs.values, random);

    refinery->has_begun = true;
    if (!status)
        status = spw_contest_enter(contest, &refinery->seating, contest->stowage);
    if (!status && contest->latest_cost_ns < refinery->best_cost_ns) {
        refinery->best = knobs;
        refinery->best_cost_ns = contest->latest_cost_ns;
    }
    return status < 0 ? status : 0;
}

#include "plan/improve.h"

#include "plan/bound.h"
#include "plan/recipes.h"
#include "plan/refine.h"
#include "plan/serial.h"
#include "plan/stowages.h"

/* The search ends after this many entries in a row that gain less than this fraction. */
enum { PATIENCE = 100, WORTHWHILE_FRACTION = 5000 };

/* Of this many entries, one varies the stowage and one the kind of seating that is behind. */
enum { ROUND = 6 };

struct search {
    struct spw_contest *contest;
    struct spw_cookbook cookbook;
    struct spw_refinery refinery;
    struct spw_random random;
    struct spw_bound bound;
};

/* Among plans that fast, one that writes to the disk may still have a better. */
static bool is_perfect(const struct search *search)
{
    uint64_t traffic[SPW_LINKS], bound_ns = search->bound.iteration_ns;

    spw_schedule_traffic(&search->contest->schedule, traffic);
    return search->contest->iteration_ns <= bound_ns + bound_ns / WORTHWHILE_FRACTION &&
           !traffic[SPW_LINK_DISK_WRITE];
}

static int take_turn(struct search *search, uint32_t turn)
{
    struct spw_contest *contest = search->contest;
    struct spw_stowage stowage = contest->stowage;
    bool refining_leads = search->refinery.best_cost_ns < search->cookbook.best_cost_ns;
    bool refines = !search->refinery.is_closed && refining_leads == (turn % ROUND != 0);

    /* A smaller window may call for a larger buffer, so those two also change together. */
    if (turn % 2 && spw_stowage_matters(contest))
        stowage = spw_vary_stowage(contest, &search->random);
    if (turn % ROUND == ROUND - 1 && spw_stowage_matters(contest))
        return spw_contest_enter(contest, &contest->seating, stowage);
    return refines ? spw_enter_refined(contest, &search->refinery, &search->random)
                   : spw_enter_varied_recipe(contest, &search->cookbook, stowage, &search->random);
}

/* Small changes have stopped paying. The leader's stowage and window may now suit other recipes. */
static int look_around(struct search *search)
{
    int status = spw_enter_recipes(search->contest, &search->cookbook);

    if (status || !spw_stowage_matters(search->contest))
        return status;
    return spw_enter_buffered_recipes(search->contest, &search->cookbook);
}

static bool goes_on(const struct search *search)
{
    return spw_contest_is_open(search->contest) && !is_perfect(search);
}

static int climb(struct search *search)
{
    struct spw_contest *contest = search->contest;
    uint64_t mark_ns = contest->cost_ns;
    int status = spw_refinery_init(&search->refinery, contest);

    if (!status && goes_on(search))
        status = spw_enter_serial(contest, contest->stowage);
    for (uint32_t turn = 0, idle = 0; !status && idle < PATIENCE && goes_on(search); turn++) {
        status = idle == PATIENCE / 2 ? look_around(search) : take_turn(search, turn);
        idle = contest->cost_ns < mark_ns - mark_ns / WORTHWHILE_FRACTION ? 0 : idle + 1;
        mark_ns = idle ? mark_ns : contest->cost_ns;
    }
    spw_refinery_free(&search->refinery);
    return status;
}

int spw_improve(struct spw_contest *contest)
{
    struct search search = {.contest = contest, .cookbook = spw_empty_cookbook};
    int status = spw_enter_stowages(contest);

    if (!status)
        status = spw_enter_recipes(contest, &search.cookbook);
    if (status || !spw_contest_is_open(contest))
        return status;
    status = spw_find_bound(contest->brief->graph, contest->brief->machine, &search.bound);
    return status ? status : climb(&search);
}

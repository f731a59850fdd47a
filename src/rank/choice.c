#include "rank/choice.h"

#include <math.h>

/* A block that is to be kept outlasts so many of LRU's lifetimes without a use. */
enum { KEPT_LIVES = 32 };

/*
 * The oldest block goes unless it is worth so many times as much as another. While the credit is
 * under a share of the cache, it is spent on surer gains.
 */
#define MARGIN 1.1
#define MARGIN_WITHOUT_CREDIT 1.6
#define AMPLE_CREDIT_SHARE 0.125

struct candidate {
    spw_rank rank;
    uint64_t last_use;
    float worth;
};

static struct candidate appraise(const struct spw_forest *forest, const float *worth_by_band,
                                 spw_rank rank)
{
    uint64_t last_use = spw_forest_last_use(forest, rank);

    /* The block that entered last is in use, and its chain may go on. */
    if (!rank || last_use == forest->now)
        return (struct candidate){rank, last_use, INFINITY};
    return (struct candidate){rank, last_use, worth_by_band[spw_band_of(last_use, forest->now)]};
}

static double margin(const struct spw_forest *forest, const struct spw_learner *learner)
{
    double want = 1 - learner->shadow.credit / (AMPLE_CREDIT_SHARE * forest->blocks);

    return MARGIN + (want > 0 ? want : 0) * (MARGIN_WITHOUT_CREDIT - MARGIN);
}

/* Worth may rise with age, as in a loop, so both ends of each class are candidates. */
static spw_rank compare_classes(struct spw_forest *forest, const struct spw_learner *learner,
                                bool *is_risky)
{
    struct candidate oldest = {.last_use = UINT64_MAX}, least = {.worth = INFINITY};
    struct candidate least_safe = least; /* of those that LRU would have evicted by now */
    uint64_t horizon = forest->now - spw_shadow_reach(&learner->shadow, forest->now);
    uint64_t classes = forest->queues_in_use & ((UINT64_C(1) << SPW_CLASSES) - 1);

    for (; classes; classes &= classes - 1) {
        unsigned class = (unsigned)__builtin_ctzll(classes);
        const float *worth = learner->odds.worth[class];
        struct candidate old = appraise(forest, worth, spw_forest_oldest_leaf(forest, class));

        if (!old.rank)
            continue;
        struct candidate young = appraise(forest, worth, spw_forest_young_leaf(forest, class));
        if (old.last_use < oldest.last_use)
            oldest = old;
        if (old.last_use < horizon && old.worth < least_safe.worth)
            least_safe = old;
        if (old.worth < least.worth)
            least = old;
        if (young.worth < least.worth)
            least = young;
    }

    struct candidate safe = least_safe.worth * MARGIN < oldest.worth ? least_safe : oldest;
    *is_risky = least.worth * margin(forest, learner) < safe.worth &&
                spw_learner_allows_risk(learner, forest);
    return *is_risky ? least.rank : safe.rank;
}

/* Whether the latest choice has left its parent a leaf that is just like it. */
static bool run_goes_on(const struct spw_choice *latest, const struct spw_forest *forest)
{
    const struct spw_entry *parent = spw_forest_entry(forest, latest->parent);

    return parent->block && !parent->children && !parent->standing &&
           parent->traits == latest->traits &&
           spw_forest_last_use(forest, latest->parent) + 1 == latest->last_use;
}

static spw_rank choose_ordinary(struct spw_choice *latest, struct spw_forest *forest,
                                const struct spw_learner *learner)
{
    spw_rank rank = latest->parent;

    if (!run_goes_on(latest, forest) ||
        (latest->is_risky && !spw_learner_allows_risk(learner, forest)))
        rank = compare_classes(forest, learner, &latest->is_risky);
    latest->parent = spw_forest_entry(forest, rank)->parent;
    latest->traits = spw_forest_entry(forest, rank)->traits;
    latest->last_use = spw_forest_last_use(forest, rank);
    return rank;
}

static spw_rank try_choosing(struct spw_choice *latest, struct spw_forest *forest,
                             const struct spw_learner *learner)
{
    spw_rank rank = spw_forest_oldest(forest, SPW_QUEUE_STRANDED);

    if (rank || (rank = spw_forest_oldest_leaf(forest, SPW_QUEUE_DROPPED)))
        return rank;

    spw_rank kept = spw_forest_oldest_leaf(forest, SPW_QUEUE_KEPT);
    uint64_t kept_ticks = KEPT_LIVES * spw_shadow_reach(&learner->shadow, forest->now);
    if (kept && forest->now - spw_forest_last_use(forest, kept) > kept_ticks)
        return kept;
    rank = choose_ordinary(latest, forest, learner);
    return rank ? rank : kept;
}

spw_rank spw_choose(struct spw_choice *latest, struct spw_forest *forest,
                    const struct spw_learner *learner)
{
    const uint64_t leaf_queues = (UINT64_C(1) << SPW_QUEUE_STRANDED) - 1;
    spw_rank rank;

    do
        rank = try_choosing(latest, forest, learner);
    while (!rank && forest->queues_in_use & leaf_queues);
    return rank;
}

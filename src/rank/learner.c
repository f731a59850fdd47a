#include "rank/learner.h"

#include "base/numbers.h"

/* Evidence lasts for so many of LRU's lifetimes, and some ticks more for a small cache. */
enum { MEMORY_LIVES = 8, LEAST_MEMORY_TICKS = 16384 };

/* Bounds the time of one call. */
enum { MAX_RECLASSIFIED = 4096 };

static unsigned band_of(const struct spw_forest *forest, uint64_t stored_use)
{
    return spw_band_of(spw_unwrap(stored_use, forest->now), forest->now);
}

static bool starts_run(const struct spw_forest *forest, const struct spw_entry *entry)
{
    return spw_forest_entry(forest, entry->parent)->traits != entry->traits;
}

/* Tells the blocks that a request found, from the last one up, how much it adds to them. */
static void note_sequel(struct spw_learner *learner, struct spw_forest *forest,
                        const struct spw_occasion *occasion)
{
    spw_rank rank = occasion->parent;

    for (unsigned i = 0; i < MAX_RECLASSIFIED; i++) {
        const struct spw_entry *entry = spw_forest_entry(forest, rank);
        uint8_t traits = spw_traits_with_sequel(entry->traits, occasion);

        if (!entry->block || traits == entry->traits)
            return;
        unsigned band = band_of(forest, entry->last_use);
        bool is_first = starts_run(forest, entry);
        spw_census_retract(&learner->census, spw_class_of(entry->traits), band, is_first);
        spw_census_watch(&learner->census, spw_class_of(traits), band, is_first);
        spw_forest_reclassify(forest, rank, traits);
        rank = entry->parent;
    }
}

static void expect_more_of_put(struct spw_learner *learner, const struct spw_occasion *occasion)
{
    learner->next_of_put.position = occasion->position + 1;
    learner->next_of_put.count = occasion->count;
}

void spw_learner_admit(struct spw_learner *learner, struct spw_forest *forest, spw_rank rank,
                       uint64_t key_hash, const struct spw_occasion *occasion)
{
    struct spw_ghost ghost = spw_ghosts_take(&learner->ghosts, key_hash);
    struct spw_entry *entry = spw_forest_entry(forest, rank);

    expect_more_of_put(learner, occasion);
    if (ghost.traits == SPW_NO_TRAITS) {
        note_sequel(learner, forest, occasion);
        entry->traits =
            spw_traits_of_new(occasion, spw_forest_entry(forest, occasion->parent)->traits);
        return;
    }
    spw_census_unwatch(&learner->census, spw_class_of(ghost.traits),
                       band_of(forest, ghost.last_use), true);
    spw_shadow_return(&learner->shadow, spw_unwrap(ghost.last_use, forest->now), false, false);
    entry->traits = spw_traits_of_returned(ghost.traits);
}

void spw_learner_use(struct spw_learner *learner, struct spw_forest *forest, spw_rank rank,
                     const struct spw_occasion *occasion)
{
    struct spw_entry *entry = spw_forest_entry(forest, rank);
    /* A block that is put again, behind one that was missing, did its caller no good. */
    bool is_put_again = occasion->position && occasion->position == learner->next_of_put.position &&
                        occasion->count == learner->next_of_put.count;

    if (is_put_again)
        expect_more_of_put(learner, occasion);
    spw_census_unwatch(&learner->census, spw_class_of(entry->traits),
                       band_of(forest, entry->last_use), true);
    spw_shadow_return(&learner->shadow, spw_forest_last_use(forest, rank), true, !is_put_again);
    entry->traits = spw_traits_of_returned(entry->traits);
}

void spw_learner_enter(struct spw_learner *learner, const struct spw_forest *forest, spw_rank rank)
{
    const struct spw_entry *entry = spw_forest_entry(forest, rank);

    spw_shadow_enter(&learner->shadow, forest->now, forest->blocks);
    spw_census_tick(&learner->census, forest->now);
    spw_census_watch(&learner->census, spw_class_of(entry->traits), 0, starts_run(forest, entry));
    spw_odds_tick(&learner->odds, &learner->census, forest->now,
                  LEAST_MEMORY_TICKS +
                      MEMORY_LIVES * spw_shadow_reach(&learner->shadow, forest->now));
}

void spw_learner_remove(struct spw_learner *learner, const struct spw_forest *forest,
                        const struct spw_entry *entry, uint64_t key_hash, bool is_evicted)
{
    struct spw_ghost lost = {.last_use = entry->last_use, .traits = entry->traits};
    uint64_t last_use = spw_unwrap(entry->last_use, forest->now);

    if (is_evicted) {
        spw_shadow_evict(&learner->shadow, last_use, forest->blocks);
        lost = spw_ghosts_add(&learner->ghosts, key_hash, lost, forest->now, forest->blocks);
    } else {
        spw_shadow_delete(&learner->shadow, last_use);
    }
    if (lost.traits != SPW_NO_TRAITS)
        spw_census_unwatch(&learner->census, spw_class_of(lost.traits),
                           band_of(forest, lost.last_use), false);
}

bool spw_learner_allows_risk(const struct spw_learner *learner, const struct spw_forest *forest)
{
    /* A loss is seen only if the key's ghost is still there. */
    return learner->shadow.absent < spw_ghosts_budget(forest->blocks) / 2 &&
           spw_shadow_allows_risk(&learner->shadow, forest->now);
}

#include "rank/ranking.h"

#include <stdlib.h>

#include "rank/choice.h"

/* Under `lru` no block has traits, a standing or a parent, so all share the first queue. */
struct spw_ranking {
    struct spw_forest forest;
    struct spw_learner *learner; /* NULL under `lru` */
    struct spw_choice choice;
    uint64_t lost_end_hash; /* of the latest block evicted from where a chain may be growing */
};

int spw_ranking_open(enum spw_eviction kind, struct spw_ranking **ranking)
{
    struct spw_ranking *opened = spw_allocate(1, sizeof *opened);

    if (!opened)
        return -ENOMEM;
    if (kind == SPW_EVICT_AUTO)
        opened->learner = spw_allocate(1, sizeof *opened->learner);
    if ((kind == SPW_EVICT_AUTO && !opened->learner) || spw_entries_init(&opened->forest.entries)) {
        spw_ranking_close(opened);
        return -ENOMEM;
    }
    *ranking = opened;
    return 0;
}

void spw_ranking_close(struct spw_ranking *ranking)
{
    if (!ranking)
        return;
    if (ranking->learner)
        spw_ghosts_free(&ranking->learner->ghosts);
    spw_entries_free(&ranking->forest.entries);
    free(ranking->learner);
    free(ranking);
}

/* A get without a hint does not undo KEEP, but it disproves DROP. */
static enum spw_standing standing_after(enum spw_hint hint, enum spw_standing before)
{
    if (hint == SPW_HINT_DROP)
        return SPW_DROPPED;
    return hint == SPW_HINT_KEEP || before == SPW_KEPT ? SPW_KEPT : SPW_ORDINARY;
}

/*
 * Whether a new block's prefix is broken. A chain that is longer than the cache loses a block when
 * no other is left; the rest then make way for each other, and its start stays. A batch's
 * `after` may also be absent because its put is still under way, which is no break.
 */
static bool follows_a_break(struct spw_ranking *ranking, const struct spw_occasion *occasion)
{
    struct spw_forest *forest = &ranking->forest;
    struct spw_entry *parent = spw_forest_entry(forest, occasion->parent);
    bool follows_in_batch = occasion->is_chain && occasion->position;

    if (ranking->lost_end_hash && ranking->lost_end_hash == occasion->absent_parent_hash)
        return true;
    if (follows_in_batch && parent->parent && !spw_forest_entry(forest, parent->parent)->block) {
        parent->standing = SPW_STRANDED;
        spw_forest_set_aside(forest, occasion->parent, SPW_QUEUE_STRANDED);
    }
    return occasion->parent ? parent->standing == SPW_STRANDED : follows_in_batch;
}

static void enter(struct spw_ranking *ranking, spw_rank rank, const struct spw_occasion *occasion)
{
    spw_forest_enter(&ranking->forest, rank, ranking->learner ? occasion->parent : 0);
    if (ranking->learner)
        spw_learner_enter(ranking->learner, &ranking->forest, rank);
}

spw_rank spw_ranking_admit(struct spw_ranking *ranking, uint32_t block, uint64_t key_hash,
                           const struct spw_occasion *occasion)
{
    struct spw_forest *forest = &ranking->forest;
    spw_rank rank = spw_forest_add(forest, block);

    if (!rank)
        return 0;
    if (ranking->learner) {
        struct spw_entry *entry = spw_forest_entry(forest, rank);

        spw_learner_admit(ranking->learner, forest, rank, key_hash, occasion);
        entry->standing = standing_after(occasion->hint, SPW_ORDINARY);
        if (follows_a_break(ranking, occasion))
            entry->standing = SPW_STRANDED;
    }
    enter(ranking, rank, occasion);
    return rank;
}

void spw_ranking_use(struct spw_ranking *ranking, spw_rank rank,
                     const struct spw_occasion *occasion)
{
    struct spw_entry *entry = spw_forest_entry(&ranking->forest, rank);

    spw_forest_leave(&ranking->forest, rank);
    if (ranking->learner) {
        spw_learner_use(ranking->learner, &ranking->forest, rank, occasion);
        entry->standing = standing_after(occasion->hint, entry->standing);
    }
    enter(ranking, rank, occasion);
}

void spw_ranking_rename(struct spw_ranking *ranking, spw_rank rank, uint32_t block)
{
    spw_forest_entry(&ranking->forest, rank)->block = block;
}

void spw_ranking_remove(struct spw_ranking *ranking, spw_rank rank, uint64_t key_hash,
                        bool is_evicted)
{
    struct spw_entry removed = *spw_forest_entry(&ranking->forest, rank);

    if (is_evicted && !removed.children &&
        (removed.standing == SPW_STRANDED ||
         spw_forest_last_use(&ranking->forest, rank) == ranking->forest.now))
        ranking->lost_end_hash = key_hash;
    spw_forest_remove(&ranking->forest, rank);
    if (ranking->learner)
        spw_learner_remove(ranking->learner, &ranking->forest, &removed, key_hash, is_evicted);
}

/* With no leaf left, the newest parent is the nearest to the end of a chain. */
static spw_rank next_candidate(struct spw_ranking *ranking)
{
    if (!ranking->learner)
        return spw_forest_oldest(&ranking->forest, 0);

    spw_rank rank = spw_choose(&ranking->choice, &ranking->forest, ranking->learner);
    return rank ? rank : spw_forest_newest(&ranking->forest, SPW_QUEUE_PARKED);
}

struct gate {
    bool (*may_go)(void *context, uint32_t block);
    void *context;
};

/* Gives the block if it may go, and otherwise holds it behind the others that were refused. */
static uint32_t offer(struct spw_forest *forest, spw_rank rank, const struct gate *gate)
{
    uint32_t block = spw_forest_entry(forest, rank)->block;

    if (gate->may_go(gate->context, block))
        return block;
    spw_forest_set_aside(forest, rank, SPW_QUEUE_HELD);
    return 0;
}

/* Held blocks take turns to be offered again, one in each call, unless nothing else may go. */
uint32_t spw_ranking_victim(struct spw_ranking *ranking,
                            bool (*may_go)(void *context, uint32_t block), void *context)
{
    struct spw_forest *forest = &ranking->forest;
    const struct gate gate = {may_go, context};
    spw_rank rank = spw_forest_oldest(forest, SPW_QUEUE_HELD);
    const struct spw_entry *held = spw_forest_entry(forest, rank);
    uint32_t block = 0;

    if (held->children && held->standing != SPW_STRANDED)
        spw_forest_set_aside(forest, rank, SPW_QUEUE_PARKED);
    else if (rank)
        block = offer(forest, rank, &gate);
    while (!block && (rank = next_candidate(ranking)))
        block = offer(forest, rank, &gate);
    for (uint32_t i = 0; !block && i < forest->blocks; i++)
        block = offer(forest, spw_forest_oldest(forest, SPW_QUEUE_HELD), &gate);
    return block;
}

bool spw_ranking_is_prefix(const struct spw_ranking *ranking, spw_rank rank)
{
    const struct spw_entry *entry = spw_forest_entry(&ranking->forest, rank);

    return entry->children && entry->standing != SPW_STRANDED;
}

uint64_t spw_ranking_last_use(const struct spw_ranking *ranking, spw_rank rank)
{
    return spw_forest_last_use(&ranking->forest, rank);
}

uint64_t spw_ranking_bytes(const struct spw_ranking *ranking)
{
    const struct spw_learner *learner = ranking->learner;

    return sizeof *ranking + spw_entries_bytes(&ranking->forest.entries) +
           (learner ? sizeof *learner + spw_ghosts_bytes(&learner->ghosts) : 0);
}

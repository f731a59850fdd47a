/*
 * Which of a cache's blocks is worth least. It is pure: its clock counts the blocks that are
 * admitted and used, so the same calls give the same victims. Not thread-safe.
 *
 * The blocks of one request come in order, those that were hit before those that are new, but other
 * requests' may come in between.
 */
#ifndef SPW_RANK_RANKING_H
#define SPW_RANK_RANKING_H

#include <stdbool.h>
#include <stdint.h>

#include "base/choices.h"
#include "spillway.h"

struct spw_ranking;

/* A block's place in the ranking. 0 is none. */
typedef uint32_t spw_rank;

/* How a block came to be put or got. */
struct spw_occasion {
    spw_rank parent;          /* the block that it is useless without, if that is present */
    uint32_t position, count; /* in its batch */
    bool is_chain;            /* of that batch; if so and it is first, the parent is its `after` */
    enum spw_hint hint;
    uint64_t absent_parent_hash; /* of its key, if one is named but not present; or else 0 */
};

int spw_ranking_open(enum spw_eviction kind, struct spw_ranking **ranking);
void spw_ranking_close(struct spw_ranking *ranking);

/*
 * `block` is the caller's name for it, and not 0. Gives 0, with the message set, for lack of heap.
 */
spw_rank spw_ranking_admit(struct spw_ranking *ranking, uint32_t block, uint64_t key_hash,
                           const struct spw_occasion *occasion);

/* It was got, or put again. The parent may differ from last time, and even be a descendant. */
void spw_ranking_use(struct spw_ranking *ranking, spw_rank rank,
                     const struct spw_occasion *occasion);

/* Other contents have replaced it, and go by this name. */
void spw_ranking_rename(struct spw_ranking *ranking, spw_rank rank, uint32_t block);

/* Any block may go, even one that others depend on. This cannot fail. */
void spw_ranking_remove(struct spw_ranking *ranking, spw_rank rank, uint64_t key_hash,
                        bool is_evicted);

/*
 * The least valuable block that `may_go` allows, or 0 only if it allows none. The block stays until
 * it is removed. Amortised, it takes constant time, even if many blocks are refused for long.
 */
uint32_t spw_ranking_victim(struct spw_ranking *ranking,
                            bool (*may_go)(void *context, uint32_t block), void *context);

/* Whether evicting the block would make others useless. */
bool spw_ranking_is_prefix(const struct spw_ranking *ranking, spw_rank rank);

/* The clock at its latest admission or use. Admitting blocks in this order restores their ages. */
uint64_t spw_ranking_last_use(const struct spw_ranking *ranking, spw_rank rank);

/* All heap that it holds. */
uint64_t spw_ranking_bytes(const struct spw_ranking *ranking);

#endif

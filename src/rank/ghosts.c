#include "rank/ghosts.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "rank/traits.h"

enum {
    WAYS = 8,
    PAGE_SETS = 512,
    PAGE_GHOSTS = PAGE_SETS * WAYS,
    /* A small cache can afford to look far past its own size. */
    SPARE_GHOSTS = 48 * PAGE_GHOSTS,
    SPARE_GHOSTS_PER_BLOCK = 64,
    /* One key in so many is remembered so many times as long, to see late returns at any size. */
    SCOUT_RARITY = 16
};

void spw_ghosts_free(struct spw_ghosts *ghosts)
{
    for (size_t i = 0; i < ghosts->pages.count; i++)
        free(ghosts->pages.items[i]);
    free(ghosts->pages.items);
}

uint64_t spw_ghosts_bytes(const struct spw_ghosts *ghosts)
{
    return ghosts->pages.capacity * sizeof(void *) +
           ghosts->pages.count * PAGE_GHOSTS * sizeof(struct spw_ghost);
}

uint64_t spw_ghosts_budget(uint64_t blocks)
{
    return spw_min(SPARE_GHOSTS_PER_BLOCK * blocks, SPARE_GHOSTS) + blocks * 2 / 3;
}

/*
 * Pages are addressed as in linear hashing, but nothing moves when one is added: half the ghosts of
 * one other page are lost. A cache mostly grows before it evicts.
 */
static struct spw_ghost *set_of(const struct spw_ghosts *ghosts, uint64_t hash)
{
    uint64_t mask = UINT64_MAX >> __builtin_clzll(ghosts->pages.count);
    uint64_t page = hash / PAGE_SETS & mask;

    if (page >= ghosts->pages.count)
        page &= mask / 2;
    return &ghosts->pages.items[page][hash % PAGE_SETS * WAYS];
}

static void try_adding_page(struct spw_ghosts *ghosts)
{
    struct spw_ghost *page = calloc(PAGE_GHOSTS, sizeof *page);

    /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
    if (page && SPW_ARRAY_PUSH(&ghosts->pages, page))
        free(page);
}

static uint64_t staleness(struct spw_ghost ghost, uint64_t now)
{
    uint64_t age = now - spw_unwrap(ghost.last_use, now);

    if (ghost.traits == SPW_NO_TRAITS)
        return UINT64_MAX;
    return ghost.fingerprint % SCOUT_RARITY ? age * SCOUT_RARITY : age;
}

struct spw_ghost spw_ghosts_add(struct spw_ghosts *ghosts, uint64_t key_hash,
                                struct spw_ghost ghost, uint64_t now, uint64_t blocks)
{
    uint64_t hash = spw_mix(key_hash);

    if (ghosts->pages.count * PAGE_GHOSTS < spw_ghosts_budget(blocks))
        try_adding_page(ghosts);
    if (!ghosts->pages.count)
        return ghost;

    struct spw_ghost *set = set_of(ghosts, hash), *stalest = set;
    uint64_t most = 0;
    for (size_t way = 0; way < WAYS && most != UINT64_MAX; way++) {
        uint64_t its = staleness(set[way], now);

        stalest = its > most ? &set[way] : stalest;
        most = spw_max(its, most);
    }

    struct spw_ghost forgotten = *stalest;
    *stalest = ghost;
    stalest->fingerprint = (uint16_t)(hash >> 48);
    return forgotten;
}

struct spw_ghost spw_ghosts_take(struct spw_ghosts *ghosts, uint64_t key_hash)
{
    uint64_t hash = spw_mix(key_hash);
    struct spw_ghost found = {0};

    if (!ghosts->pages.count)
        return found;
    struct spw_ghost *set = set_of(ghosts, hash);
    for (size_t way = 0; way < WAYS; way++)
        if (set[way].fingerprint == hash >> 48 && set[way].traits != SPW_NO_TRAITS) {
            found = set[way];
            set[way] = (struct spw_ghost){0};
            break;
        }
    return found;
}

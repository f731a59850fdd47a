#include "rank/ranking.h"

#include <stdlib.h>

#include "base/array.h"

enum { PAGE_ENTRIES = 1024 };

struct entry {
    uint64_t last_use;
    uint32_t block;
    spw_rank older, newer;
};

/* Entry 0 closes the ring of blocks. Free entries are linked by `newer`. */
struct spw_ranking {
    SPW_ARRAY(struct entry *) pages;
    uint32_t made, count;
    spw_rank first_free;
    uint64_t clock;
};

static struct entry *at(const struct spw_ranking *ranking, spw_rank rank)
{
    return &ranking->pages.items[rank / PAGE_ENTRIES][rank % PAGE_ENTRIES];
}

static bool add_page(struct spw_ranking *ranking)
{
    if (!SPW_ARRAY_RESERVE(&ranking->pages, 1))
        return false;
    struct entry *page = spw_allocate(PAGE_ENTRIES, sizeof *page);
    if (page)
        ranking->pages.items[ranking->pages.count++] = page;
    return page;
}

static void link_newest(struct spw_ranking *ranking, spw_rank rank)
{
    at(ranking, rank)->older = at(ranking, 0)->older;
    at(ranking, rank)->newer = 0;
    at(ranking, at(ranking, 0)->older)->newer = rank;
    at(ranking, 0)->older = rank;
}

static void unlink_entry(struct spw_ranking *ranking, spw_rank rank)
{
    const struct entry *entry = at(ranking, rank);

    at(ranking, entry->older)->newer = entry->newer;
    at(ranking, entry->newer)->older = entry->older;
}

int spw_ranking_open(enum spw_eviction kind, struct spw_ranking **ranking)
{
    struct spw_ranking *opened = spw_allocate(1, sizeof *opened);

    (void)kind;
    if (!opened || !add_page(opened)) {
        spw_ranking_close(opened);
        return -ENOMEM;
    }
    opened->made = 1;
    *ranking = opened;
    return 0;
}

void spw_ranking_close(struct spw_ranking *ranking)
{
    if (!ranking)
        return;
    for (size_t i = 0; i < ranking->pages.count; i++)
        free(ranking->pages.items[i]);
    free(ranking->pages.items);
    free(ranking);
}

spw_rank spw_ranking_admit(struct spw_ranking *ranking, uint32_t block, uint64_t key_hash,
                           const struct spw_occasion *occasion)
{
    spw_rank rank = ranking->first_free;

    (void)key_hash, (void)occasion;
    if (rank)
        ranking->first_free = at(ranking, rank)->newer;
    else if (ranking->made % PAGE_ENTRIES || add_page(ranking))
        rank = ranking->made++;
    else
        return 0;
    *at(ranking, rank) = (struct entry){.block = block, .last_use = ++ranking->clock};
    link_newest(ranking, rank);
    ranking->count++;
    return rank;
}

void spw_ranking_use(struct spw_ranking *ranking, spw_rank rank,
                     const struct spw_occasion *occasion)
{
    (void)occasion;
    at(ranking, rank)->last_use = ++ranking->clock;
    unlink_entry(ranking, rank);
    link_newest(ranking, rank);
}

void spw_ranking_rename(struct spw_ranking *ranking, spw_rank rank, uint32_t block)
{
    at(ranking, rank)->block = block;
}

void spw_ranking_remove(struct spw_ranking *ranking, spw_rank rank, uint64_t key_hash,
                        bool is_evicted)
{
    (void)key_hash, (void)is_evicted;
    unlink_entry(ranking, rank);
    at(ranking, rank)->newer = ranking->first_free;
    ranking->first_free = rank;
    ranking->count--;
}

uint32_t spw_ranking_victim(struct spw_ranking *ranking,
                            bool (*may_go)(void *context, uint32_t block), void *context)
{
    for (uint32_t i = 0; i < ranking->count; i++) {
        spw_rank oldest = at(ranking, 0)->newer;

        if (may_go(context, at(ranking, oldest)->block))
            return at(ranking, oldest)->block;
        unlink_entry(ranking, oldest);
        link_newest(ranking, oldest);
    }
    return 0;
}

uint64_t spw_ranking_last_use(const struct spw_ranking *ranking, spw_rank rank)
{
    return at(ranking, rank)->last_use;
}

uint64_t spw_ranking_bytes(const struct spw_ranking *ranking)
{
    return sizeof *ranking + ranking->pages.capacity * sizeof(struct entry *) +
           ranking->pages.count * PAGE_ENTRIES * sizeof(struct entry);
}

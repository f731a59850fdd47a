#include "rank/entries.h"

#include <stdlib.h>

_Static_assert(sizeof(struct spw_entry) == 24, "the ghosts get what is left of 30 bytes a block");

static bool add_page(struct spw_entries *entries)
{
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
    if (!SPW_ARRAY_RESERVE(&entries->pages, 1))
        return false;
    struct spw_entry *page = spw_allocate(SPW_PAGE_ENTRIES, sizeof *page);
    if (!page)
        return false;
    entries->pages.items[entries->pages.count++] = page;
    return true;
}

int spw_entries_init(struct spw_entries *entries)
{
    *entries = (struct spw_entries){.made = SPW_QUEUES};
    if (!add_page(entries))
        return -ENOMEM;
    for (spw_rank queue = 0; queue < SPW_QUEUES; queue++)
        *spw_entry(entries, queue) = (struct spw_entry){.older = queue, .newer = queue};
    return 0;
}

void spw_entries_free(struct spw_entries *entries)
{
    for (size_t i = 0; i < entries->pages.count; i++)
        free(entries->pages.items[i]);
    free(entries->pages.items);
}

uint64_t spw_entries_bytes(const struct spw_entries *entries)
{
    return entries->pages.capacity * sizeof(void *) +
           entries->pages.count * SPW_PAGE_ENTRIES * sizeof(struct spw_entry);
}

spw_rank spw_entries_take(struct spw_entries *entries)
{
    spw_rank rank = entries->first_free;

    if (rank) {
        entries->first_free = spw_entry(entries, rank)->newer;
        *spw_entry(entries, rank) = (struct spw_entry){0};
        return rank;
    }
    if (entries->made % SPW_PAGE_ENTRIES == 0 && !add_page(entries))
        return 0;
    return entries->made++;
}

void spw_entries_give_back(struct spw_entries *entries, spw_rank rank)
{
    spw_entry(entries, rank)->newer = entries->first_free;
    entries->first_free = rank;
}

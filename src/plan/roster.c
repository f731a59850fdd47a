#include "plan/roster.h"

#include <stdio.h>

#include "base/units.h"

void spw_roster_add(struct spw_roster *roster, const char *name, uint64_t size_bytes)
{
    size_t rank = spw_min(roster->count++, SPW_ROSTER_NAMES);

    if (__builtin_add_overflow(roster->size_bytes, size_bytes, &roster->size_bytes))
        roster->size_bytes = UINT64_MAX;
    for (; rank && roster->largest[rank - 1].size_bytes < size_bytes; rank--)
        if (rank < SPW_ROSTER_NAMES)
            roster->largest[rank] = roster->largest[rank - 1];
    if (rank < SPW_ROSTER_NAMES)
        roster->largest[rank] = (struct spw_roster_entry){name, size_bytes};
}

struct spw_roster_text spw_roster_text(const struct spw_roster *roster)
{
    struct spw_roster_text list = {""};
    size_t length = 0;

    for (size_t i = 0; i < spw_min(roster->count, SPW_ROSTER_NAMES); i++)
        length += (size_t)snprintf(list.text + length, sizeof list.text - length, "%s'%.*s' %s",
                                   i ? ", " : "", SPW_ROSTER_NAME_BYTES, roster->largest[i].name,
                                   SPW_SIZE(roster->largest[i].size_bytes));
    if (roster->count > SPW_ROSTER_NAMES)
        snprintf(list.text + length, sizeof list.text - length, " and %zu more",
                 roster->count - SPW_ROSTER_NAMES);
    return list;
}

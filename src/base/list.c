#include "base/list.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

int spw_list_split(const char *text, struct spw_list *list)
{
    list->count = 0;
    if ((size_t)snprintf(list->text, sizeof list->text, "%s", text) >= sizeof list->text)
        return spw_fail(-EINVAL, "it is too long");

    for (char *rest = list->text; rest;) {
        const char *item = spw_trim(strsep(&rest, ","));

        if (!*item)
            continue;
        if (list->count == SPW_MAX_LIST_ITEMS)
            return spw_fail(-EINVAL, "it has over %d items", SPW_MAX_LIST_ITEMS);
        list->items[list->count++] = item;
    }
    return 0;
}

/* Short comma-separated lists, such as an option's drives. */
#ifndef SPW_BASE_LIST_H
#define SPW_BASE_LIST_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

enum { SPW_MAX_LIST_ITEMS = 32 };

/* It points into itself, so it cannot be copied. */
struct spw_list {
    char text[PATH_MAX];
    const char *items[SPW_MAX_LIST_ITEMS];
    size_t count;
};

struct spw_number_list {
    uint64_t items[SPW_MAX_LIST_ITEMS];
    size_t count;
};

/* Trims the items and drops empty ones. A message gives only the cause. */
int spw_list_split(const char *text, struct spw_list *list);

#endif

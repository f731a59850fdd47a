/* A flag's list of VALUE, FROM:TO:STEP and FROM:TO, which doubles. A range has both its ends. */
#ifndef TOOLS_VALUE_LIST_H
#define TOOLS_VALUE_LIST_H

#include "flags.h"

enum { MOST_LISTED_VALUES = 100 };

struct value_list {
    uint64_t items[MOST_LISTED_VALUES];
    size_t count;
};

struct value_syntax {
    int (*parse)(const void *context, const char *text, uint64_t *value);
    const void *context;
    const char *plural;              /* such as "sizes" */
    const char *stepping, *doubling; /* examples of ranges, or NULL if there are none */
};

extern const struct value_syntax size_syntax;

/* Adds to `list`. Does nothing if the flag has no value. */
int value_list_read(const struct flag *flag, const struct value_syntax *syntax,
                    struct value_list *list);

#endif

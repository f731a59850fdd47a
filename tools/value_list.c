#include "value_list.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "slips.h"

enum { FROM, TO, STEP, RANGE_PARTS };

static int parse_size(const void *context, const char *text, uint64_t *value)
{
    (void)context;
    if (spw_parse_size(text, value))
        return spw_fail(-EINVAL, "%s is no size: %s", SPW_QUOTE(text), spw_last_error());
    return 0;
}

const struct value_syntax size_syntax = {parse_size, NULL, "sizes", "8G:40G:8G", "8G:64G"};

static int add_value(const struct value_syntax *syntax, uint64_t value, struct value_list *list)
{
    if (list->count == MOST_LISTED_VALUES)
        return spw_fail(-EINVAL, "that is more than %d %s", MOST_LISTED_VALUES, syntax->plural);
    list->items[list->count++] = value;
    return 0;
}

static int add_range(const struct value_syntax *syntax, char *text, struct value_list *list)
{
    uint64_t parts[RANGE_PARTS] = {0};
    size_t count = 0;
    int status = 0;

    for (; !status && text && count < RANGE_PARTS; count++)
        status = syntax->parse(syntax->context, strsep(&text, syntax->stepping ? ":" : ""),
                               &parts[count]);
    if (status || count == 1)
        return status ? status : add_value(syntax, parts[FROM], list);
    /* No size is larger, and a word such as "auto" is. */
    if (text || parts[FROM] > parts[TO] || !parts[count == RANGE_PARTS ? STEP : FROM] ||
        spw_max(parts[TO], parts[STEP]) > SPW_MAX_SIZE_BYTES)
        return spw_fail(-EINVAL, "a range rises, as %s does in steps and %s by doubling",
                        syntax->stepping, syntax->doubling);
    for (uint64_t value = parts[FROM]; !status && value < parts[TO];
         value += parts[STEP] ? parts[STEP] : value)
        status = add_value(syntax, value, list);
    return status ? status : add_value(syntax, parts[TO], list);
}

int value_list_read(const struct flag *flag, const struct value_syntax *syntax,
                    struct value_list *list)
{
    char *text = flag->value ? strdup(flag->value) : NULL, *rest = text;
    int status = 0;

    if (flag->value && !text)
        return spw_fail_memory();
    while (!status && rest)
        status = add_range(syntax, strsep(&rest, ","), list);
    free(text);
    if (!status && flag->value)
        status = slips_check_list(flag);
    if (status)
        spw_set_error("--%s is %s, but %s", flag->name, SPW_QUOTE(flag->value), spw_last_error());
    return status;
}

/* From the text of an option's value to its field in the settings. */
#include "config/table.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/decimal.h"
#include "base/error.h"
#include "base/suggest.h"
#include "base/text.h"
#include "base/units.h"

static bool takes_auto(const struct spw_option *option)
{
    return strcmp(option->default_value, "auto") == 0;
}

static int parse_unit(enum spw_option_type type, const char *text, uint64_t *value)
{
    switch (type) {
    case SPW_OPTION_SIZE:
        return spw_parse_size(text, value);
    case SPW_OPTION_BANDWIDTH:
        return spw_parse_bandwidth(text, value);
    case SPW_OPTION_DURATION:
        return spw_parse_duration(text, value);
    default:
        return spw_parse_whole(text, value);
    }
}

static int parse_quantity(const struct spw_option *option, const char *text, uint64_t *field)
{
    uint64_t value;

    if (takes_auto(option) && spw_same_word(text, "auto")) {
        *field = SPW_AUTO;
        return 0;
    }
    int status = parse_unit(option->type, text, &value);
    if (status)
        return status;
    if (value < option->least || value > option->most)
        return spw_fail(-EINVAL, "it is too %s", value < option->least ? "small" : "large");
    if (option->multiple_of && value % option->multiple_of)
        return spw_fail(-EINVAL, "the multiple below it is %" PRIu64 "K",
                        spw_round_down(value, option->multiple_of) / SPW_KIB);
    *field = value;
    return 0;
}

static int parse_numbers(const struct spw_option *option, const char *text,
                         struct spw_number_list *field)
{
    struct spw_number_list numbers = {0};
    struct spw_list list = {.count = 0};
    bool is_auto = takes_auto(option) && spw_same_word(text, "auto");

    int status = is_auto ? 0 : spw_list_split(text, &list);
    if (!status && !is_auto && !list.count)
        return spw_fail(-EINVAL, "it is empty");
    for (; !status && numbers.count < list.count; numbers.count++) {
        status = parse_quantity(option, list.items[numbers.count], &numbers.items[numbers.count]);
        if (!status && numbers.items[numbers.count] == SPW_AUTO)
            return spw_fail(-EINVAL, "auto must stand alone");
    }
    if (!status)
        *field = numbers;
    return status;
}

static int parse_paths(const char *text, char *field)
{
    struct spw_list list;
    int status = spw_list_split(text, &list);

    if (!status)
        memcpy(field, text, PATH_MAX);
    return status;
}

static int parse_choice(const char *text, const char *const *choices, int *field)
{
    int choice = spw_find_word(text, choices);

    if (choice < 0 && !*text)
        return spw_fail(-EINVAL, "it is empty");
    if (choice < 0) {
        const char *likely = spw_likely_word(text, choices);

        return likely ? spw_fail(-EINVAL, "the nearest choice is '%s'", likely)
                      : spw_fail(-EINVAL, "there is no such choice");
    }
    *field = choice;
    return 0;
}

static int parse_boolean(const char *text, bool *field)
{
    static const char *const false_then_true[] = {
        "false", "true", "no", "yes", "off", "on", "0", "1", "n", "y", "disabled", "enabled", NULL,
    };
    int choice;

    int status = parse_choice(text, false_then_true, &choice);
    if (!status)
        *field = choice % 2;
    return status;
}

static int parse_field(const struct spw_option *option, const char *value, void *field)
{
    char text[PATH_MAX] = "";
    size_t length = strnlen(value, sizeof text);

    if (length == sizeof text)
        return spw_fail(-EINVAL, "it is too long");
    memcpy(text, value, length);

    switch (option->type) {
    case SPW_OPTION_PATH:
        return parse_paths(text, field);
    case SPW_OPTION_FILE:
        memset(field, 0, PATH_MAX);
        snprintf(field, PATH_MAX, "%s", spw_trim(text));
        return 0;
    case SPW_OPTION_NUMBERS:
        return parse_numbers(option, spw_trim(text), field);
    case SPW_OPTION_CHOICE:
        return parse_choice(spw_trim(text), option->choices, field);
    case SPW_OPTION_BOOLEAN:
        return parse_boolean(spw_trim(text), field);
    default:
        return parse_quantity(option, spw_trim(text), field);
    }
}

static struct spw_phrase describe_accepted(const struct spw_option *option)
{
    struct spw_phrase accepted = {"true or false"};
    const char *or_auto = takes_auto(option) ? "auto, or " : "";
    char *text = accepted.text;
    const size_t room = sizeof accepted.text;

    switch (option->type) {
    case SPW_OPTION_NUMBER:
        snprintf(text, room, "%sa whole number from %" PRIu64 " to %" PRIu64, or_auto,
                 option->least, option->most);
        break;
    case SPW_OPTION_SIZE:
        if (option->multiple_of)
            snprintf(text, room, "%sa multiple of %s from %s to %s", or_auto,
                     SPW_SIZE(option->multiple_of), SPW_SIZE(option->least),
                     SPW_SIZE(option->most));
        else
            snprintf(text, room, "%sa size such as 512M or 1.5G", or_auto);
        break;
    case SPW_OPTION_BANDWIDTH:
        snprintf(text, room, "%sbytes per second such as 3.2GB/s or 3.2e9", or_auto);
        break;
    case SPW_OPTION_DURATION:
        snprintf(text, room, "%sa time such as 50us or 2s, %sup to %" PRIu64 " s", or_auto,
                 option->least ? "above 0 and " : "", option->most / SPW_NS_PER_S);
        break;
    case SPW_OPTION_CHOICE:
        return spw_list_words(option->choices);
    case SPW_OPTION_PATH:
        snprintf(text, room, "up to %d paths with commas between, in up to %d bytes",
                 SPW_MAX_LIST_ITEMS, PATH_MAX - 1);
        break;
    case SPW_OPTION_FILE:
        snprintf(text, room, "a path of up to %d bytes", PATH_MAX - 1);
        break;
    case SPW_OPTION_NUMBERS:
        snprintf(text, room, "%swhole numbers from %" PRIu64 " to %" PRIu64 ", such as 2,1",
                 or_auto, option->least, option->most);
        break;
    case SPW_OPTION_BOOLEAN:
        break;
    }
    return accepted;
}

int spw_option_parse(const struct spw_option *option, const char *value,
                     struct spw_settings *settings)
{
    int status = parse_field(option, value, (char *)settings + option->field_offset);

    if (status)
        return spw_fail(status, "%s cannot be %s: %s; it takes %s", option->key, SPW_QUOTE(value),
                        spw_last_error(), describe_accepted(option).text);
    return 0;
}

bool spw_option_values_agree(const struct spw_option *option, const char *a, const char *b)
{
    struct spw_settings with_a, with_b;

    return !spw_option_parse(option, a, &with_a) && !spw_option_parse(option, b, &with_b) &&
           memcmp((char *)&with_a + option->field_offset, (char *)&with_b + option->field_offset,
                  option->field_bytes) == 0;
}

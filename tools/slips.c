#include "slips.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/decimal.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "command.h"
#include "config/options.h"

/* No link is this slow, but in MB/s or GB/s every link is. */
#define LEAST_LIKELY_BYTES_PER_S 100000

static bool is_bare_number(const char *text)
{
    struct spw_decimal number;

    return !spw_decimal_scan(text, &number) && !*number.end;
}

/* What word processors and web pages make of "--". */
static bool starts_with_long_dash(const char *text)
{
    uint32_t first;

    return spw_decode_utf8(text, &first) && (first == 0x2013 || first == 0x2014 || first == 0x2212);
}

static bool is_unit(const char *text)
{
    char quantity[16];
    uint64_t unused;

    return isalpha((unsigned char)*text) &&
           snprintf(quantity, sizeof quantity, "1 %s", text) < (int)sizeof quantity &&
           (!spw_parse_bandwidth(quantity, &unused) || !spw_parse_duration(quantity, &unused));
}

int slips_check_operand(const char *value_before, const char *operand)
{
    if (starts_with_long_dash(operand) && access(operand, F_OK))
        return spw_fail(-EINVAL, "%s starts with a long dash; a flag starts with two hyphens",
                        SPW_QUOTE(operand));
    if (value_before && is_bare_number(value_before) && is_unit(operand) && access(operand, F_OK))
        return spw_fail(-EINVAL, "%s is a separate argument; write %s%s without the space",
                        SPW_QUOTE(operand), value_before, operand);
    return 0;
}

int slips_check_list(const struct flag *flag)
{
    static const char digits[] = "0123456789";
    const char *list = flag->value;

    for (const char *comma = list; (comma = strchr(comma, ',')); comma++)
        if (comma > list && isdigit((unsigned char)comma[-1]) && comma[1] == '0' &&
            strspn(comma + 1, digits) == 3)
            return spw_fail(-EINVAL, "a comma starts another value; write thousands without "
                                     "separators");
    if (!spw_skip_word(flag->values, "SIZE") || !strpbrk(list, ",:"))
        return 0;
    for (const char *next = list; *next; next += strspn(next, ",:")) {
        char item[32];
        size_t length = strcspn(next, ",:");
        uint64_t bytes;

        snprintf(item, sizeof item, "%.*s", (int)length, next);
        next += length;
        if (spw_parse_scaled(spw_trim(item), 1, &bytes) || !bytes || bytes >= SPW_SECTOR_BYTES)
            continue;
        spw_set_error("--%s has %s, which counts bytes; each size takes its own unit, as in "
                      "1.5G,8G",
                      flag->name, SPW_QUOTE(item));
        command_notice(NULL, spw_last_error());
        break;
    }
    return 0;
}

/* The unit that the number has and one that it might have been meant in, or NULL if it is likely.
 */
static const char *unlikely_unit(const struct spw_option *option, const char *number)
{
    uint64_t value;

    if (spw_parse_scaled(number, 1, &value) || !value)
        return NULL;
    if (option->type == SPW_OPTION_SIZE && value < SPW_SECTOR_BYTES &&
        strcmp(option->key, "pool.redzone") != 0)
        return "bytes; for more, add a unit such as M or G";
    if (option->type == SPW_OPTION_BANDWIDTH && value < LEAST_LIKELY_BYTES_PER_S)
        return "bytes per second; for more, add a unit such as GB/s";
    if (strstr(option->key, ".latency"))
        return "seconds; for less, add a unit such as us";
    return NULL;
}

void slips_notice_missing_units(const spw_options *options)
{
    for (size_t i = 0; i < SPW_OPTION_COUNT; i++) {
        const char *text = options->values[i];
        const char *unit = text ? unlikely_unit(&spw_option_table[i], text) : NULL;

        if (!unit)
            continue;
        spw_set_error("%s is %s, which counts %s", spw_option_table[i].key, SPW_QUOTE(text), unit);
        command_notice(NULL, spw_last_error());
    }
}

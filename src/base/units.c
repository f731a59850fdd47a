#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/decimal.h"
#include "base/error.h"
#include "base/text.h"
#include "spillway.h"

struct spw_size_text spw_format_size(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct spw_size_text size;
    size_t power = 0;

    while (power + 1 < SPW_COUNT(names) && bytes >> (10 * (power + 1)))
        power++;
    uint64_t unit = UINT64_C(1) << (10 * power);
    if (bytes % unit == 0)
        snprintf(size.text, sizeof size.text, "%" PRIu64 " %s", bytes / unit, names[power]);
    else
        snprintf(size.text, sizeof size.text, "%.2f %s", (double)bytes / (double)unit,
                 names[power]);
    return size;
}

/* Reads the unit that `text` starts with, if any, and returns what follows it. */
static const char *scan_unit(const char *text, uint64_t *unit_bytes)
{
    static const char prefixes[] = "kmgtp";
    static const char *const byte_names[] = {"bytes", "byte", "b"};
    const char *prefix = *text ? strchr(prefixes, spw_fold(*text)) : NULL;

    *unit_bytes = 1;
    if (prefix) {
        uint64_t base = spw_fold(text[1]) == 'b' ? 1000 : 1024;

        for (const char *p = prefixes; p <= prefix; p++)
            *unit_bytes *= base;
        text += spw_fold(text[1]) == 'i' ? 2 : 1;
    }
    for (size_t i = 0; i < SPW_COUNT(byte_names); i++) {
        const char *rest = spw_skip_word(text, byte_names[i]);

        if (rest)
            return rest;
    }
    return text;
}

static int to_bytes(const struct spw_decimal *number, uint64_t unit_bytes, bool is_rate,
                    uint64_t *bytes)
{
    bool exact;
    uint64_t value = spw_decimal_times(number, unit_bytes, &exact);

    if (value > SPW_MAX_SIZE_BYTES)
        return spw_fail(-EINVAL, "it is more than the limit of 1024 TiB");
    /* A script may print a rate to many places; a bare "1.5" has lost its unit. */
    bool may_round = unit_bytes > 1 || (is_rate && value >= SPW_MIB);
    if (!may_round && spw_decimal_whole(number, &value))
        return spw_fail(-EINVAL, "%s, or add a unit such as G", spw_last_error());
    if (!value && (is_rate || !exact))
        return spw_fail(-EINVAL, "it is less than one byte%s", is_rate ? " per second" : "");
    *bytes = value;
    return 0;
}

static int parse_bytes(const char *text, bool is_rate, uint64_t *bytes)
{
    struct spw_decimal number;
    uint64_t unit_bytes;

    int status = spw_decimal_scan(spw_skip_blanks(text), &number);
    if (status)
        return status;
    const char *unit = spw_skip_blanks(number.end);
    const char *rest = spw_skip_blanks(scan_unit(unit, &unit_bytes));
    const char *after_rate = is_rate ? spw_skip_word(rest, "/s") : NULL;

    if (*spw_skip_blanks(after_rate ? after_rate : rest))
        return spw_fail(-EINVAL,
                        "%s is not a unit: K, M, G, T and KiB to TiB count in 1024s, "
                        "kB to TB in 1000s",
                        SPW_QUOTE(unit));
    if (after_rate && unit[0] >= 'A' && unit[0] <= 'Z' && unit[1] == 'b')
        return spw_fail(-EINVAL, "%cb/s usually means bits: give bytes, as %cB/s", unit[0],
                        unit[0]);
    return to_bytes(&number, unit_bytes, is_rate, bytes);
}

int spw_parse_size(const char *text, uint64_t *bytes)
{
    return parse_bytes(text, false, bytes);
}

int spw_parse_bandwidth(const char *text, uint64_t *bytes_per_s)
{
    return parse_bytes(text, true, bytes_per_s);
}

/* Reads the unit that `*text` starts with and moves past it. Gives 0 if there is none. */
static uint64_t scan_time_unit(const char **text)
{
    static const struct {
        uint64_t ns;
        const char *names[6];
    } units[] = {
        {1, {"ns"}},
        {SPW_NS_PER_US, {"us", "\u00b5s"}},
        {SPW_NS_PER_MS, {"ms"}},
        {SPW_NS_PER_S, {"s", "sec", "secs", "second", "seconds"}},
        {60 * SPW_NS_PER_S, {"m", "min", "mins", "minute", "minutes"}},
        {3600 * SPW_NS_PER_S, {"h", "hour", "hours"}},
    };

    for (size_t i = 0; i < SPW_COUNT(units); i++) {
        for (const char *const *name = units[i].names; *name; name++) {
            const char *rest = spw_skip_word(*text, *name);

            if (rest && (spw_fold(*rest) < 'a' || spw_fold(*rest) > 'z')) {
                *text = spw_skip_blanks(rest);
                return units[i].ns;
            }
        }
    }
    return 0;
}

int spw_parse_duration(const char *text, uint64_t *duration_ns)
{
    static const char *const endless[] = {"inf", "infinite", "infinity", NULL};
    const char *rest = spw_skip_blanks(text);
    uint64_t total_ns = 0, previous_unit_ns = SPW_FOREVER;

    if (spw_find_word(rest, endless) >= 0) {
        *duration_ns = SPW_FOREVER;
        return 0;
    }
    do {
        struct spw_decimal number;
        bool exact;

        int status = spw_decimal_scan(rest, &number);
        if (status)
            return status;
        rest = spw_skip_blanks(number.end);
        if (!*rest && previous_unit_ns != SPW_FOREVER)
            return spw_fail(-EINVAL, "its last number has no unit");
        uint64_t unit_ns = *rest ? scan_time_unit(&rest) : SPW_NS_PER_S;
        if (!unit_ns)
            return spw_fail(-EINVAL, "%s is not a unit: use h, m, s, ms, us or ns",
                            SPW_QUOTE(rest));
        if (unit_ns >= previous_unit_ns)
            return spw_fail(-EINVAL, "its units must go from large to small, as in 1m30s");
        previous_unit_ns = unit_ns;
        total_ns += spw_min(spw_decimal_times(&number, unit_ns, &exact), SPW_FOREVER - total_ns);
    } while (*rest);
    *duration_ns = total_ns;
    return 0;
}

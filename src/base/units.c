#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/numbers.h"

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

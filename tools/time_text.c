#include "time_text.h"

#include <stdio.h>

#include "base/numbers.h"

struct time_text format_time(uint64_t time_ns, bool is_round)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    struct time_text result;
    double time = (double)time_ns;
    size_t unit = 0;

    for (; time >= 999.95 && unit + 1 < SPW_COUNT(units); unit++)
        time /= 1000;
    int decimals = !unit ? 0 : 1 + (time < 99.995) + (time < 9.9995);
    if (is_round)
        snprintf(result.text, sizeof result.text, "%g %s", time, units[unit]);
    else
        snprintf(result.text, sizeof result.text, "%.*f %s", decimals, time, units[unit]);
    return result;
}

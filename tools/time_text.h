/* A time in a report, in the unit that suits it. */
#ifndef TOOLS_TIME_TEXT_H
#define TOOLS_TIME_TEXT_H

#include <stdbool.h>
#include <stdint.h>

struct time_text {
    char text[24];
};

/* With four digits, or for a round time with no more than it needs. */
struct time_text format_time(uint64_t time_ns, bool is_round);

/* Such as "12.50 ms". The string lives until the end of the enclosing statement. */
#define TIME(time_ns) (format_time(time_ns, false).text)

#endif

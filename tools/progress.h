/* One line of progress on standard error, if that is a terminal. */
#ifndef TOOLS_RUN_PROGRESS_H
#define TOOLS_RUN_PROGRESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PROGRESS_CLEAR_LINE "\r\033[K"

struct progress {
    bool on_terminal;
    uint64_t iteration_count;
    uint64_t shown_ns; /* 0 while the line is clear */
};

struct progress progress_start(uint64_t iteration_count);

/* Item `index` of `count`, if they are counted, in an iteration from 1, or 0 before the first. */
void progress_show(struct progress *progress, uint64_t iteration, const char *item, size_t index,
                   size_t count);

void progress_clear(struct progress *progress);

#endif

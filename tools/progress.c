#include "progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/thread.h"

#define REDRAW_NS (100 * SPW_NS_PER_MS)

struct progress progress_start(uint64_t iteration_count)
{
    return (struct progress){.on_terminal = isatty(STDERR_FILENO),
                             .iteration_count = iteration_count};
}

void progress_show(struct progress *progress, uint64_t iteration, const char *item, size_t index,
                   size_t count)
{
    if (!progress || !progress->on_terminal || spw_now_ns() - progress->shown_ns < REDRAW_NS)
        return;
    progress->shown_ns = spw_now_ns();
    if (iteration)
        fprintf(stderr, PROGRESS_CLEAR_LINE "iteration %" PRIu64 " of %" PRIu64 ", %s %zu of %zu",
                iteration, progress->iteration_count, item, index + 1, count);
    else if (count)
        fprintf(stderr, PROGRESS_CLEAR_LINE "%s %zu of %zu", item, index + 1, count);
    else
        fprintf(stderr, PROGRESS_CLEAR_LINE "%s", item);
}

void progress_clear(struct progress *progress)
{
    if (progress->shown_ns)
        fputs(PROGRESS_CLEAR_LINE, stderr);
    progress->shown_ns = 0;
}

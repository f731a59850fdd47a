#include "support/slow_mover.h"

#include "support/delay_line.h"
#include "transfer/mover.h"

static struct delay_line *line;

__typeof__(spw_mover_submit) __real_spw_mover_submit;

static void deliver(void *mover, void *transfer)
{
    __real_spw_mover_submit(mover, transfer);
}

void __wrap_spw_mover_submit(struct spw_mover *mover, struct spw_transfer *transfer)
{
    if (line)
        delay_line_put(line, mover, transfer);
    else
        deliver(mover, transfer);
}

void slow_mover_start(uint64_t seed, unsigned max_delay_us)
{
    line = delay_line_start(seed, max_delay_us, deliver);
}

void slow_mover_stop(void)
{
    delay_line_stop(line);
    line = NULL;
}

void slow_mover_hold(bool held)
{
    delay_line_hold(line, held);
}

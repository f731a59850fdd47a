/*
 * How a command ends early. SIGINT, SIGTERM and SIGHUP go to a thread of their own, so they work
 * whatever the others are waiting for. It clears the progress line, says so, and dies by the
 * signal.
 */
#ifndef TOOLS_INTERRUPT_H
#define TOOLS_INTERRUPT_H

#include <stdbool.h>
#include <stdint.h>

/* Once, before any thread starts. It also makes errors of SIGPIPE and SIGXFSZ. */
void interrupt_set_up(void);

/*
 * For work that has a best result so far: from now on, the first SIGINT or SIGTERM only sets the
 * word that this returns, which is to be read atomically.
 */
const uint32_t *interrupt_defer(void);
bool interrupt_is_deferred(void);

/*
 * Around work that must not be cut short, as it would leave a draft behind. They do not nest. If
 * the process is ending, neither returns; in between, interrupt_is_ending() says to give up.
 */
void interrupt_hold(void);
void interrupt_release(void);
bool interrupt_is_ending(void);

/* From any thread: prints its latest error and exits with status 1, without closing anything. */
_Noreturn void interrupt_fail(void);

#endif

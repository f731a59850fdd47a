/* A double that starts transfers late and out of order, which exposes any missing dependency. */
#ifndef TESTS_SUPPORT_SLOW_MOVER_H
#define TESTS_SUPPORT_SLOW_MOVER_H

#include <stdbool.h>
#include <stdint.h>

/* Call these two while no frame is open. */
void slow_mover_start(uint64_t seed, unsigned max_delay_us);
void slow_mover_stop(void);

void slow_mover_hold(bool held);

#endif

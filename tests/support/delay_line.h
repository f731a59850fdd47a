/* Passes items on from a thread of its own: late, and in another order than they came. */
#ifndef TESTS_SUPPORT_DELAY_LINE_H
#define TESTS_SUPPORT_DELAY_LINE_H

#include <stdbool.h>
#include <stdint.h>

struct delay_line;

typedef void delivery(void *context, void *item);

struct delay_line *delay_line_start(uint64_t seed, unsigned max_delay_us, delivery *deliver);

/* Delivers all that it holds first. */
void delay_line_stop(struct delay_line *line);

void delay_line_put(struct delay_line *line, void *context, void *item);

/* While held, it delivers nothing. */
void delay_line_hold(struct delay_line *line, bool held);

#endif

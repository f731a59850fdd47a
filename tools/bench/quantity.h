/* A benchmark's flag that takes one size or one time. */
#ifndef TOOLS_BENCH_QUANTITY_H
#define TOOLS_BENCH_QUANTITY_H

#include "flags.h"

/* Leaves the number alone if the flag has no value. */
int read_quantity(const struct flag *flag, int (*parse)(const char *, uint64_t *), bool may_be_zero,
                  uint64_t *number);

#endif

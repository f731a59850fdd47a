#include "base/numbers.h"

#include <stdlib.h>

static int by_value(const void *a, const void *b)
{
    return spw_compare(*(const uint64_t *)a, *(const uint64_t *)b);
}

uint64_t spw_median(uint64_t *values, size_t count)
{
    qsort(values, count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

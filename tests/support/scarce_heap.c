#include "support/scarce_heap.h"

#include <stdatomic.h>

#include "support/test.h"

static atomic_long until_failure; /* counts down; the allocation that reaches 0 fails */

__typeof__(calloc) __real_calloc;
__typeof__(reallocarray) __real_reallocarray;
__typeof__(strdup) __real_strdup;

void *__wrap_calloc(size_t count, size_t size)
{
    return --until_failure ? __real_calloc(count, size) : NULL;
}

void *__wrap_reallocarray(void *items, size_t count, size_t size)
{
    return --until_failure ? __real_reallocarray(items, count, size) : NULL;
}

char *__wrap_strdup(const char *text)
{
    return --until_failure ? __real_strdup(text) : NULL;
}

long fail_each_allocation(int (*attempt)(void *context), void *context)
{
    long failures = 0;

    for (long nth = 1; until_failure <= 0; nth++) {
        until_failure = nth;
        int status = attempt(context);

        if (status && status != -ENOMEM)
            fail_now("allocation %ld gave %d: %s", nth, status, spw_last_error());
        failures += status != 0;
    }
    until_failure = 0;
    return failures;
}

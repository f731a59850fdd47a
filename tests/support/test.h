/* What every test includes: cmocka, assertions on statuses, and seeded random numbers. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/numbers.h"
#include "spillway.h"

/* cmocka 1.1 does not declare that failing never returns, which misleads the analyser. */
#define fail_now(...)          \
    do {                       \
        fail_msg(__VA_ARGS__); \
        abort();               \
    } while (0)

#define assert_ok(call)                                                   \
    do {                                                                  \
        int status_ = (call);                                             \
        if (status_)                                                      \
            fail_now("%s gave %d: %s", #call, status_, spw_last_error()); \
    } while (0)

#define assert_contains(text, part)                              \
    do {                                                         \
        if (!strstr((text), (part)))                             \
            fail_now("\"%s\" is not in \"%s\"", (part), (text)); \
    } while (0)

/* The call gives this status, and a message that holds `part`. */
#define assert_fails(call, status, part)         \
    do {                                         \
        assert_int_equal((call), (status));      \
        assert_contains(spw_last_error(), part); \
    } while (0)

/* Any value is a good seed. */
static inline uint64_t random_next(uint64_t *seed)
{
    return spw_mix(*seed += UINT64_C(0x9e3779b97f4a7c15));
}

/* From 0 to bound - 1. */
static inline uint64_t random_below(uint64_t *seed, uint64_t bound)
{
    return random_next(seed) % bound;
}

#endif

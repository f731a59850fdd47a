/* What the arena's tests share: opening one, and assertions on its fallbacks. */
#ifndef TESTS_HOST_OPENING_H
#define TESTS_HOST_OPENING_H

#include "host/arena.h"
#include "support/test.h"

static struct spw_arena arena;
static struct spw_fallbacks fallbacks;

/* Opens `arena` in place of the previous one, with a fresh record of fallbacks. */
static inline int reopen(struct spw_arena_request request, bool strict)
{
    spw_arena_close(&arena);
    fallbacks = (struct spw_fallbacks){.strict = strict};
    return spw_arena_open(&request, &fallbacks, &arena);
}

static inline int open_arena(uint64_t size_bytes, enum spw_pages pages, int node)
{
    return reopen((struct spw_arena_request){size_bytes, pages, node, false}, false);
}

static inline int open_strictly(uint64_t size_bytes, enum spw_pages pages, int node)
{
    return reopen((struct spw_arena_request){size_bytes, pages, node, false}, true);
}

/* A cmocka tear-down. */
static inline int close_arena(void **state)
{
    spw_arena_close(&arena);
    return 0;
}

/* There was just one fallback, on this topic, and its message holds `part`. */
#define assert_fallback(expected_topic, part)                            \
    do {                                                                 \
        assert_int_equal(fallbacks.count, 1);                            \
        assert_string_equal(fallbacks.entries[0].topic, expected_topic); \
        assert_contains(fallbacks.entries[0].message, part);             \
    } while (0)

/* For tests on the fake kernel. */
#define fake_test(function) \
    cmocka_unit_test_setup_teardown(function, fake_kernel_reset, close_arena)
#define assert_nothing_mapped()                   \
    do {                                          \
        assert_null(arena.base);                  \
        assert_int_equal(kernel.mapped_bytes, 0); \
    } while (0)

#endif

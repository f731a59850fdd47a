/* Holders, the memory report and the leak report. */
#include <stdio.h>

#include "pool/pool.h"
#include "pool/pool_rig.h"

static uint64_t holder_named(const char *name)
{
    uint64_t holder;

    assert_ok(spw_pool_add_holder(pool, name, &holder));
    return holder;
}

/* With each run of spaces cut to one, so that the widths of columns do not matter. */
static const char *squeezed(const char *text)
{
    static char copy[sizeof last_logged];
    size_t length = 0;

    for (; *text; text++)
        if (*text != ' ' || text[1] != ' ')
            copy[length++] = *text;
    copy[length] = '\0';
    return copy;
}

static void assert_memory_report(const char *report)
{
    report = squeezed(report);
    assert_contains(report, "has taken 8 MiB of at most 8 MiB");
    assert_contains(report, "largest free range 2 MiB");
    assert_contains(report, "\n 1 KiB 2 1.95 KiB 2 KiB 3 1\n");
    assert_contains(report, "\n 2 MiB 1 2 MiB 2 MiB 2 1\n");
    assert_contains(report, " 8 MiB 3.00 MiB 2 MiB\n");
    assert_contains(report, "Largest holders\n 3 MiB weights\n 2 MiB unnamed\n 1.95 KiB tokens\n");
    assert_contains(report, "Largest blocks\n 3 MiB 0x");
}

static void exhaustion_is_reported_in_the_log_and_the_statistics(void **state)
{
    spw_stats *stats;
    const char *report;

    open_pool(8 * SPW_MIB, "pool.region_size=8M");
    char *gap = allocate(2 * SPW_MIB, NULL);
    allocate(3 * SPW_MIB, REQUEST(.holder = holder_named("weights")));
    allocate(2 * SPW_MIB, NULL);
    allocate(1000, REQUEST(.holder = holder_named("tokens")));
    allocate(1000, REQUEST(.holder = holder_named("tokens")));
    assert_ok(try_size(1000, NULL));
    assert_ok(spw_pool_free(pool, gap));
    assert_int_equal(logged_count, 0);

    assert_fails(try_size(3 * SPW_MIB, NULL), -ETIMEDOUT, "largest free range is 2 MiB");
    assert_int_equal(logged_count, 1);
    assert_contains(last_logged, spw_last_error());
    assert_memory_report(last_logged);
    assert_ok(spw_pool_stats(pool, &stats));
    assert_ok(spw_stats_text(stats, "pool.report", &report));
    assert_memory_report(report);
    spw_stats_destroy(stats);
    assert_int_equal(pool_number("holder.tokens.requested_bytes"), 2000);
    assert_int_equal(pool_number("class.1024.allocations"), 3);
    assert_int_equal(pool_number("class.4194304.requested_bytes"), 3 * SPW_MIB);
}

static void a_run_of_failures_does_not_flood_the_log(void **state)
{
    open_pool(4096, "");
    allocate(4096, NULL);
    for (int i = 0; i < 1000; i++)
        assert_int_equal(try_size(1, NULL), -ETIMEDOUT);
    assert_int_equal(pool_number("pool.exhaustions"), 1000);
    assert_in_range(logged_count, 1, 500);
}

static void call_back_into_the_pool(void *block, const char *message)
{
    if (pool)
        assert_int_equal(spw_pool_free(pool, block), -EINVAL);
}

static void the_log_may_use_the_pool(void **state)
{
    spw_options *options = make_options("device.kind=none host.size=4K pool.redzone=0");

    spw_options_set_log(options, call_back_into_the_pool, options);
    assert_ok(spw_manager_open(options, &manager));
    assert_ok(spw_pool_open(manager, SPW_TIER_HOST, NULL, &pool));
    char *all = allocate(4096, NULL);
    assert_fails(try_size(1, NULL), -ETIMEDOUT, "no room");
    assert_ok(spw_pool_free(pool, all));
    spw_options_destroy(options);
}

static int close_for_report(void)
{
    spw_pool *closing = pool;

    pool = NULL;
    return spw_pool_close(closing);
}

static void closing_reports_leaks_and_still_gives_all_back(void **state)
{
    char largest[64];
    uint32_t ours;

    open_pool(8 * SPW_MIB, "");
    allocate(100, NULL);
    snprintf(largest, sizeof largest, "the largest: 1 MiB at %p, 100 B at",
             (void *)allocate(SPW_MIB, REQUEST(.holder = holder_named("logits"))));
    assert_ok(try_size(5000, NULL));
    assert_ok(spw_pool_find_holder(pool, "library", true, &ours));
    allocate(2 * SPW_MIB, REQUEST(.holder = ours));

    assert_fails(close_for_report(), -EBUSY, "2 blocks not freed");
    assert_contains(spw_last_error(), "by holder: logits 1 MiB, unnamed 100 B;");
    assert_contains(spw_last_error(), largest);
    assert_string_equal(last_logged, spw_last_error());
    assert_int_equal(tier_reserved_bytes(), 0);
}

static void a_clean_close_reports_nothing(void **state)
{
    open_pool(8 * SPW_MIB, "");
    assert_ok(try_size(100, NULL));
    assert_ok(spw_pool_free_after(pool, allocate(SPW_MIB, NULL), NULL));
    assert_ok(close_for_report());
    assert_int_equal(logged_count, 0);
}

static void holder_names_are_checked(void **state)
{
    char name[130] = {0};
    uint64_t holder;

    open_pool(SPW_MIB, "");
    assert_int_equal(holder_named("a"), holder_named("a"));
    assert_int_not_equal(holder_named("a"), holder_named("b"));
    assert_fails(spw_pool_add_holder(pool, NULL, &holder), -EINVAL, "needs a name");
    assert_fails(spw_pool_add_holder(pool, "a b", &holder), -EINVAL, "white space");
    memset(name, 'x', sizeof name - 1);
    assert_fails(spw_pool_add_holder(pool, name, &holder), -EINVAL, "limit of 128 bytes");
}

static void a_callers_holders_never_keep_the_library_from_its_own(void **state)
{
    char name[129];
    uint64_t holder;
    uint32_t ours, again;

    open_pool(16 * SPW_MIB, "pool.region_size=64K");
    assert_ok(spw_pool_find_holder(pool, "early", true, &ours));
    assert_fails(spw_pool_add_holder(pool, "early", &holder), -EINVAL, "Spillway's own");
    for (int i = 0; i < 1000; i++) {
        snprintf(name, sizeof name, "%0128d", i);
        allocate(1000 + i, REQUEST(.holder = holder_named(name)));
    }
    assert_fails(spw_pool_add_holder(pool, "more", &holder), -EINVAL, "limit of 1000");
    assert_ok(spw_pool_find_holder(pool, "late", true, &ours));
    assert_ok(spw_pool_find_holder(pool, name, true, &ours));
    assert_ok(spw_pool_find_holder(pool, name, true, &again));
    assert_int_equal(again, ours);
    assert_int_not_equal(holder_named(name), ours);

    /* Even with the longest names, the message is not cut short. */
    assert_fails(close_for_report(), -EBUSY, "1000 blocks not freed");
    assert_string_equal(last_logged, spw_last_error());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(exhaustion_is_reported_in_the_log_and_the_statistics),
        POOL_TEST(a_run_of_failures_does_not_flood_the_log),
        POOL_TEST(the_log_may_use_the_pool),
        POOL_TEST(closing_reports_leaks_and_still_gives_all_back),
        POOL_TEST(a_clean_close_reports_nothing),
        POOL_TEST(holder_names_are_checked),
        POOL_TEST(a_callers_holders_never_keep_the_library_from_its_own),
    };

    return run_on_each_site(tests, SPW_COUNT(tests));
}

/* What a cache makes of a store whose index is damaged, or was not closed. */
#include <stdio.h>

#include "cache/cache_rig.h"
#include "store/ledger.h"

static char logged[2 * PATH_MAX];

static void note(void *context, const char *message)
{
    snprintf(logged, sizeof logged, "%s", message);
}

static int pass_over(void *context, const struct spw_record *record)
{
    return 0;
}

static struct spw_store_facts inspect(void)
{
    struct spw_store *store;

    assert_ok(try_store(NULL, 0, &store));
    assert_ok(spw_store_load(store, pass_over, NULL));

    struct spw_store_facts facts = *spw_store_facts(store);
    spw_store_close(store, false);
    return facts;
}

/* Leaves a log of three pages: with key 0, with key 1, and the closing one. Damages one of them. */
static struct cache_rig *damage_page(uint32_t number)
{
    struct cache_rig *rig = cache_rig_open("cache.disk_size=1M cache.path=%s", store_path);
    struct spw_geometry geometry = spw_geometry_for(SPW_MIB);

    for (uint64_t key = 0; key < 2; key++) {
        assert_ok(cache_put(rig->cache, key, 0, 100));
        assert_ok(spw_cache_flush(rig->cache, PATIENCE_NS));
    }
    assert_ok(spw_cache_close(rig->cache));
    rig->cache = NULL;
    store_flip(spw_page_offset(&geometry, 1, number));
    return rig;
}

static void test_damage_is_logged_and_mended(void **state)
{
    struct cache_rig *rig = damage_page(0);

    store_fallbacks.log = note;
    assert_int_equal(inspect().damaged_pages, 1);
    assert_contains(logged, "is damaged (pages: 1, records lost: 1)");

    cache_rig_reopen(rig, "");
    assert_false(cache_has(rig->cache, 0));
    assert_true(cache_has(rig->cache, 1));
    cache_rig_close(rig);
    assert_int_equal(inspect().damaged_pages, 0);
}

static void test_a_close_with_no_change_is_clean(void **state)
{
    struct cache_rig *rig = damage_page(2);

    assert_false(inspect().was_closed);
    cache_rig_reopen(rig, "");
    assert_int_equal(cache_count(rig->cache, 0, 2), 2);
    cache_rig_close(rig);
    assert_true(inspect().was_closed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_damage_is_logged_and_mended),
        STORE_TEST(test_a_close_with_no_change_is_clean),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

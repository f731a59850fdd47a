/* How a pool takes memory from its tier, and gives it back. */
#include <inttypes.h>
#include <stdio.h>

#include "pool/pool_rig.h"

static void assert_regions(uint64_t count, uint64_t reserved_bytes)
{
    assert_int_equal(pool_number("pool.regions"), count);
    assert_int_equal(pool_number("pool.reserved_bytes"), reserved_bytes);
    assert_int_equal(tier_reserved_bytes(), reserved_bytes);
}

static void regions_have_the_configured_size_up_to_the_cap(void **state)
{
    open_pool(16 * SPW_MIB, "pool.size=5M pool.region_size=2M");
    assert_regions(0, 0);
    for (uint64_t count = 1; count <= 5; count++) {
        allocate(SPW_MIB, NULL);
        assert_regions((count + 1) / 2, spw_min(spw_round_up(count, 2), 5) * SPW_MIB);
    }
    assert_fails(try_size(1, NULL), -ETIMEDOUT, "taken 5 MiB of at most 5 MiB");
}

static void a_larger_request_gets_a_region_of_its_own(void **state)
{
    open_pool(16 * SPW_MIB, "pool.region_size=1M");
    allocate(100, NULL);
    char *large = allocate(4 * SPW_MIB + 1, NULL);
    assert_regions(2, 5 * SPW_MIB + 4096);
    assert_ok(spw_pool_free(pool, large));
    assert_ptr_equal(allocate(4 * SPW_MIB + 4096, NULL), large);
}

static void blocks_of_one_size_fill_automatic_regions(void **state)
{
    const uint64_t block_bytes = 700 * SPW_KIB, pool_bytes = 16 * SPW_MIB;

    open_pool(pool_bytes, "");
    for (uint64_t count = pool_bytes / block_bytes; count--;)
        allocate(block_bytes, NULL);
    assert_int_equal(try_size(block_bytes, NULL), -ETIMEDOUT);
}

static void trimming_gives_back_only_idle_regions(void **state)
{
    open_pool(8 * SPW_MIB, "pool.region_size=1M");
    char *kept = allocate(SPW_MIB, NULL), *large = allocate(SPW_MIB, NULL);
    char *small = allocate(100, NULL);

    stamp(kept, SPW_MIB, 3);
    assert_ok(spw_pool_free(pool, large));
    assert_regions(3, 3 * SPW_MIB);
    assert_ok(spw_pool_trim(pool));
    assert_regions(2, 2 * SPW_MIB);
    assert_ok(spw_pool_free(pool, small)); /* into this thread's cache */
    assert_ok(spw_pool_trim(pool));
    assert_regions(1, SPW_MIB);
    assert_true(has_stamp(kept, SPW_MIB, 3));
    assert_int_equal(pool_number("pool.peak_bytes"), 3 * SPW_MIB);
}

static void idle_regions_make_way_for_a_larger_one(void **state)
{
    char *blocks[4];

    open_pool(4 * SPW_MIB, "pool.region_size=1M");
    for (size_t i = 0; i < SPW_COUNT(blocks); i++)
        blocks[i] = allocate(SPW_MIB, NULL);
    for (size_t i = 1; i < SPW_COUNT(blocks); i++)
        assert_ok(spw_pool_free(pool, blocks[i]));
    allocate(3 * SPW_MIB, NULL);
    assert_regions(2, 4 * SPW_MIB);
}

static void a_tiny_pool_gives_out_every_unit(void **state)
{
    static const uint64_t tier_sizes[] = {4096, 12288, 65536 + 100, 300 * SPW_KIB};

    for (size_t i = 0; i < SPW_COUNT(tier_sizes); i++) {
        uint64_t pool_bytes = spw_round_down(tier_sizes[i], 4096);

        open_pool(tier_sizes[i], "");
        assert_ok(try_size(pool_bytes, NULL));
        assert_int_equal(try_size(pool_bytes + 1, NULL), -E2BIG);
        for (uint64_t count = pool_bytes / 256; count--;)
            allocate(1 + count % 256, NULL);
        assert_int_equal(try_size(1, NULL), -ETIMEDOUT);
        close_pool(NULL);
    }
}

static void a_pool_of_less_than_a_sector_holds_nothing(void **state)
{
    open_pool(SPW_MIB, "pool.size=4095");
    assert_fails(try_size(1, REQUEST(.timeout_ns = SPW_FOREVER)), -E2BIG, "raise pool.size");
}

static void a_small_block_fits_where_no_slab_does(void **state)
{
    open_pool(8 * SPW_MIB, "");
    allocate(8 * SPW_MIB - 4096, NULL);
    for (int i = 0; i < 4; i++)
        allocate(1000, NULL);
    assert_int_equal(pool_number("pool.allocated_bytes"), 8 * SPW_MIB);
    assert_int_equal(pool_number("class.1024.blocks"), 4);
}

static void a_block_as_large_as_the_pool_does_without_its_redzone(void **state)
{
    open_pool(8 * SPW_MIB, "pool.redzone=1M");
    assert_ok(try_size(8 * SPW_MIB, NULL));
    assert_ok(try_size(8 * SPW_MIB - 300, NULL));
    assert_int_equal(try_size(8 * SPW_MIB + 1, NULL), -E2BIG);
}

/* Otherwise a caller could wait for ever on an empty pool. */
static void what_an_empty_pool_cannot_serve_can_never_fit(void **state)
{
    uint64_t seed = 5;

    for (int round = 0; round < 6; round++) {
        uint64_t pool_bytes = 4096 * random_size(&seed, 11) + round % 2 * 8 * SPW_MIB;
        char settings[128];

        snprintf(settings, sizeof settings,
                 "pool.size=%" PRIu64 " pool.region_size=%" PRIu64 " pool.redzone=%" PRIu64,
                 pool_bytes, 4096 * random_size(&seed, 11), random_size(&seed, 13) - 1);
        open_pool(pool_bytes + round / 2 * 8192, settings);
        for (unsigned bits = 0; bits < 26; bits++) {
            uint64_t size_bytes = spw_excess(pool_bytes + 2, random_size(&seed, 24));
            int status = try_size(spw_max(size_bytes, 1), REQUEST(.alignment_bytes = 1 << bits));

            assert_true(status == 0 || status == -E2BIG);
        }
        close_pool(NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(regions_have_the_configured_size_up_to_the_cap),
        POOL_TEST(a_larger_request_gets_a_region_of_its_own),
        POOL_TEST(blocks_of_one_size_fill_automatic_regions),
        POOL_TEST(trimming_gives_back_only_idle_regions),
        POOL_TEST(idle_regions_make_way_for_a_larger_one),
        POOL_TEST(a_tiny_pool_gives_out_every_unit),
        POOL_TEST(a_pool_of_less_than_a_sector_holds_nothing),
        POOL_TEST(a_small_block_fits_where_no_slab_does),
        POOL_TEST(a_block_as_large_as_the_pool_does_without_its_redzone),
        POOL_TEST(what_an_empty_pool_cannot_serve_can_never_fit),
    };

    return run_on_each_site(tests, SPW_COUNT(tests));
}

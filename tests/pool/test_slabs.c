/* Where slabs are cut, and for whom. */
#include <sys/mman.h>

#include "pool/pool.h"
#include "pool/pool_rig.h"

static bool is_in_slab(const void *block)
{
    return spw_label_at(&pool->slabs.map, (uintptr_t)block) != NULL;
}

static uint64_t allocated_bytes(const void *block)
{
    uint64_t size_bytes;

    assert_ok(spw_pool_block_size(pool, block, NULL, &size_bytes));
    return size_bytes;
}

static bool is_resident(const void *address)
{
    unsigned char state;

    assert_int_equal(mincore((char *)address - (uintptr_t)address % 4096, 1, &state), 0);
    return state & 1;
}

static void trimming_gives_back_the_memory_of_labels(void **state)
{
    open_pool(32 * SPW_MIB, "");
    char *block = allocate(256, NULL);
    spw_label *label = spw_label_at(&pool->slabs.map, (uintptr_t)block);

    assert_ok(spw_pool_trim(pool));
    assert_true(is_resident(label));
    assert_ok(spw_pool_free(pool, block));
    assert_ok(spw_pool_trim(pool));
    assert_false(is_resident(label));
    assert_int_equal(spw_pool_free(pool, block), -EINVAL);
}

static void no_slab_splits_the_hole_of_a_dominant_block(void **state)
{
    open_pool(32 * SPW_MIB, "pool.region_size=32M");
    char *large = allocate(16 * SPW_MIB, NULL);
    allocate(SPW_MIB, NULL);
    assert_ok(spw_pool_free(pool, large));
    allocate(15 * SPW_MIB, NULL);

    char *small = allocate(2049, NULL);
    assert_ptr_equal(small, large);
    assert_int_equal(allocated_bytes(small), 2560);
    assert_ok(spw_pool_free(pool, small));
    assert_int_equal(pool_number("pool.largest_free_bytes"), 16 * SPW_MIB);
}

static void slabs_return_after_a_spell_in_proportion_to_the_block(void **state)
{
    unsigned alone_count = 0;

    open_pool(32 * SPW_MIB, "");
    allocate(8 * SPW_MIB, NULL);
    while (!is_in_slab(allocate(256, NULL)))
        alone_count++;
    assert_in_range(alone_count, 1023, 1024);
}

static void a_small_block_that_is_placed_alone_starts_no_spell(void **state)
{
    open_pool(32 * SPW_MIB, "");
    assert_ok(try_size(64 * SPW_KIB, NULL));
    for (int i = 0; i < 8; i++)
        assert_ok(try_size(32 * SPW_KIB, NULL));
    assert_true(is_in_slab(allocate(32 * SPW_KIB, NULL)));
}

static void *allocate_small(void *block)
{
    if (spw_pool_allocate(pool, 4096, NULL, block))
        *(void **)block = NULL;
    return NULL;
}

static bool two_threads_share_a_slab(uint64_t tier_bytes)
{
    pthread_t thread;
    void *other;

    open_pool(tier_bytes, "pool.region_size=2M");
    uint64_t own = (uintptr_t)allocate(4096, NULL);
    assert_ok(spw_pool_trim(pool));
    assert_ok(pthread_create(&thread, NULL, allocate_small, &other));
    pthread_join(thread, NULL);
    assert_true(is_in_slab(other));
    return (uintptr_t)other - own < spw_slab_bytes(spw_small_class(4096));
}

static void threads_have_slabs_of_their_own_only_in_a_large_pool(void **state)
{
    if (site == ON_HOST)
        skip(); /* an arena is faulted in whole */
    assert_true(two_threads_share_a_slab(16 * SPW_MIB));
    close_pool(NULL);
    assert_false(two_threads_share_a_slab(512 * SPW_MIB));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(trimming_gives_back_the_memory_of_labels),
        POOL_TEST(no_slab_splits_the_hole_of_a_dominant_block),
        POOL_TEST(slabs_return_after_a_spell_in_proportion_to_the_block),
        POOL_TEST(a_small_block_that_is_placed_alone_starts_no_spell),
        POOL_TEST(threads_have_slabs_of_their_own_only_in_a_large_pool),
    };

    return run_on_each_site(tests, SPW_COUNT(tests));
}

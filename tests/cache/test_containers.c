/* Holes, sectors and the index, each against a plain array. */
#include "cache/index.h"
#include "cache/sectors.h"
#include "support/test.h"

enum { UNIT_COUNT = 256, SLAB_UNITS = 64, BLOCK_COUNT = 48, KEY_COUNT = 3000 };

/* The free run from there on, which ends with its slab. */
static uint64_t run_from(const bool *is_free, uint64_t offset)
{
    uint64_t end = offset;

    while (end < spw_round_down(offset, SLAB_UNITS) + SLAB_UNITS && is_free[end])
        end++;
    return end - offset;
}

static void compare_holes(const struct spw_holes *holes, const bool *is_free, uint64_t wanted)
{
    struct spw_extent best = {0};
    uint64_t free_count = 0, largest = 0;

    for (uint64_t i = 0; i < UNIT_COUNT; i++) {
        uint64_t run = i % SLAB_UNITS && is_free[i - 1] ? 0 : run_from(is_free, i);

        assert_int_equal(spw_holes_at(holes, i).size_bytes, run);
        free_count += run;
        largest = spw_max(largest, run);
        if (run >= wanted && (!best.size_bytes || run < best.size_bytes))
            best = (struct spw_extent){i, run};
    }
    assert_int_equal(holes->free_bytes, free_count);
    assert_int_equal(spw_holes_largest(holes).size_bytes, largest);
    assert_int_equal(spw_holes_fit(holes, wanted).offset, best.offset);
    assert_int_equal(spw_holes_fit(holes, wanted).size_bytes, best.size_bytes);
}

static void holes_are_the_free_runs_within_their_bounds(void **state)
{
    struct spw_holes holes = {0};
    bool is_free[UNIT_COUNT] = {0};
    uint64_t seed = 1;

    for (int i = 0; i < 5000; i++) {
        struct spw_extent part = {random_below(&seed, UNIT_COUNT), 0};
        struct spw_extent slab = {spw_round_down(part.offset, SLAB_UNITS), SLAB_UNITS};
        uint64_t end = spw_min(part.offset + 1 + random_below(&seed, 20), slab.offset + SLAB_UNITS);
        bool was_free = is_free[part.offset];

        for (uint64_t unit = part.offset; unit < end && is_free[unit] == was_free; unit++) {
            is_free[unit] = !was_free;
            part.size_bytes++;
        }
        if (was_free)
            assert_true(spw_holes_take(&holes, part));
        else
            spw_holes_give(&holes, part, slab);
        if (!random_below(&seed, 100)) {
            spw_holes_withdraw(&holes, slab);
            memset(&is_free[slab.offset], 0, SLAB_UNITS);
        }
        compare_holes(&holes, is_free, 1 + random_below(&seed, 24));
    }
    spw_holes_free(&holes);
}

/* Gives how many sectors it has. Each must have been the other way. */
static uint64_t mark(bool *is_taken, const struct spw_block *block, bool takes)
{
    struct spw_extent sole;
    uint64_t count = 0;

    for (uint32_t i = 0; i < spw_extent_count(block); i++) {
        struct spw_extent extent = spw_extents_of(block, &sole)[i];

        assert_int_equal((extent.offset | extent.size_bytes) % SPW_SECTOR_BYTES, 0);
        assert_in_range(extent.offset + extent.size_bytes, 1, UNIT_COUNT * SPW_SECTOR_BYTES);
        for (uint64_t done = 0; done < extent.size_bytes; done += SPW_SECTOR_BYTES, count++) {
            assert_int_equal(is_taken[(extent.offset + done) / SPW_SECTOR_BYTES], !takes);
            is_taken[(extent.offset + done) / SPW_SECTOR_BYTES] = takes;
        }
    }
    assert_int_equal(count * SPW_SECTOR_BYTES, spw_disk_bytes(block->size_bytes));
    return count;
}

static void churn_sectors(uint64_t index_bytes, uint64_t seed)
{
    struct spw_block blocks[BLOCK_COUNT] = {0};
    bool is_taken[UNIT_COUNT] = {0};
    uint64_t free_count = UNIT_COUNT, recorded_bytes = 0, scattered_count = 0;
    struct spw_sectors sectors;

    assert_ok(spw_sectors_init(&sectors,
                               (struct spw_footprint){UNIT_COUNT * SPW_SECTOR_BYTES, index_bytes}));
    for (int i = 0; i < 5000 + BLOCK_COUNT; i++) {
        struct spw_block *block = &blocks[i < 5000 ? random_below(&seed, BLOCK_COUNT) : i - 5000u];

        if (block->disk_state) {
            free_count += mark(is_taken, block, false);
            recorded_bytes -= spw_record_bytes(8, spw_extent_count(block));
            spw_sectors_give(&sectors, block);
        } else if (i < 5000) {
            *block = (struct spw_block){.size_bytes = random_below(&seed, 100000), .key_bytes = 8};

            int status = spw_sectors_take(&sectors, block, random_below(&seed, 200000), i % 2);
            /* With room to spare, no block is refused, however that is cut up. */
            assert_true(!status ||
                        (status == -EAGAIN && (index_bytes || free_count < UNIT_COUNT / 8)));
            block->disk_state = status ? SPW_NOT_ON_DISK : SPW_WRITTEN;
            free_count -= status ? 0 : mark(is_taken, block, true);
            recorded_bytes += status ? 0 : spw_record_bytes(8, spw_extent_count(block));
            scattered_count += block->is_scattered;
        }
        assert_int_equal(sectors.holes.free_bytes, free_count * SPW_SECTOR_BYTES);
        assert_int_equal(sectors.used.disk_bytes, (UNIT_COUNT - free_count) * SPW_SECTOR_BYTES);
        assert_int_equal(sectors.used.index_bytes, recorded_bytes);
        assert_true(!index_bytes || recorded_bytes <= index_bytes);
    }
    assert_true(scattered_count > 0);
    assert_int_equal(spw_holes_largest(&sectors.holes).size_bytes, sectors.capacity.disk_bytes);
    spw_sectors_free(&sectors);
}

static void no_two_blocks_share_a_sector_and_all_come_back(void **state)
{
    churn_sectors(0, 1);
    churn_sectors(18 * spw_record_bytes(8, 1), 2);
}

/* Neighbours differ only in their namespace or their length, on either side of 8 bytes. */
static struct spw_key key_of(uint64_t number, uint64_t words[2])
{
    words[0] = number / 6;
    words[1] = 0;
    return (struct spw_key){words, 7 + number / 2 % 3};
}

static void the_index_finds_what_is_linked_while_it_grows(void **state)
{
    static struct spw_block *blocks[KEY_COUNT];
    struct spw_index index = {.salt = 1};
    uint64_t seed = 1, count = 0, words[2];
    spw_block_id id = 0;

    for (int i = 0; i < 10 * KEY_COUNT; i++) {
        uint64_t number = random_below(&seed, KEY_COUNT);
        struct spw_key key = key_of(number, words);
        struct spw_block **block = &blocks[number];

        assert_ptr_equal(spw_index_find(&index, number % 2, key), *block);
        if (!*block) {
            *block = spw_index_create(&index, number % 2, key, number);
            assert_ptr_equal(spw_block_at(&index, spw_id_of(*block)), *block);
            assert_null(spw_index_find(&index, number % 2, key));
            spw_index_link(&index, *block);
            count++;
        } else if (!random_below(&seed, 3)) {
            spw_index_unlink(&index, *block);
            spw_index_destroy(&index, *block);
            *block = NULL;
            count--;
        }
        assert_int_equal(index.linked_count, count);
    }
    assert_in_range(index.buckets.count, count, KEY_COUNT);
    assert_in_range(index.pages.count, 2, KEY_COUNT / (SPW_PAGE_SLOTS - 1) + 1);
    for (struct spw_block *block; (block = spw_index_after(&index, &id)); count--)
        assert_ptr_equal(blocks[block->size_bytes], block);
    assert_int_equal(count, 0);
    spw_index_free(&index);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(holes_are_the_free_runs_within_their_bounds),
        cmocka_unit_test(no_two_blocks_share_a_sector_and_all_come_back),
        cmocka_unit_test(the_index_finds_what_is_linked_while_it_grows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

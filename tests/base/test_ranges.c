/* The range allocator and the tree under it, against plain arrays. */
#include "base/ranges.h"
#include "support/test.h"

enum { UNITS = 300 };

static void tree_agrees_with_an_array(void **state)
{
    struct spw_node nodes[UNITS];
    bool present[UNITS] = {false};
    struct spw_tree tree = {0};
    uint64_t seed = 1;

    for (int round = 0; round < 50000; round++) {
        uint64_t index = random_below(&seed, UNITS), key = random_below(&seed, UNITS / 3 + 2);
        struct spw_node *ceiling = NULL, *floor = NULL;

        if (present[index])
            spw_tree_remove(&tree, &nodes[index]);
        else
            spw_tree_insert(&tree, &nodes[index], index / 3, index % 3);
        present[index] = !present[index];
        for (size_t i = 0; i < UNITS; i++) {
            if (present[i] && i / 3 >= key && !ceiling)
                ceiling = &nodes[i];
            if (present[i] && i / 3 <= key)
                floor = &nodes[i];
        }
        assert_ptr_equal(spw_tree_ceiling(&tree, key), ceiling);
        assert_ptr_equal(spw_tree_floor(&tree, key), floor);
    }
}

/* The lowest of the smallest free runs that hold `size`. Also gives the longest run. */
static uint64_t best_fit(const bool *taken, uint64_t size, uint64_t *longest)
{
    uint64_t best = UNITS, best_length = UINT64_MAX;

    *longest = 0;
    for (uint64_t start = 0, end; start < UNITS; start = end + 1) {
        for (end = start; end < UNITS && !taken[end];)
            end++;
        *longest = spw_max(*longest, end - start);
        if (end - start >= size && end - start < best_length) {
            best = start;
            best_length = end - start;
        }
    }
    return best;
}

static void ranges_agree_with_a_bitmap(void **state)
{
    struct spw_ranges ranges;
    bool taken[UNITS] = {false};
    uint64_t sizes[UNITS] = {0}, seed = 2, longest, offset;

    assert_ok(spw_ranges_init(&ranges, UNITS));
    for (int round = 0; round < 50000; round++) {
        uint64_t size = 1 + random_below(&seed, 20), expected = best_fit(taken, size, &longest);

        assert_int_equal(spw_ranges_largest(&ranges), longest);
        if (size <= longest && !random_below(&seed, 10)) {
            assert_ok(spw_ranges_take(&ranges, size, &offset));
            assert_int_equal(offset, expected);
            memset(&taken[offset], true, sizes[offset] = size);
        } else if (sizes[offset = random_below(&seed, UNITS)]) {
            spw_ranges_give(&ranges, spw_ranges_find(&ranges, offset));
            memset(&taken[offset], false, sizes[offset]);
            sizes[offset] = 0;
        }
    }
    for (offset = 0; offset < UNITS; offset++)
        if (sizes[offset])
            spw_ranges_give(&ranges, spw_ranges_find(&ranges, offset));
    assert_int_equal(spw_ranges_largest(&ranges), UNITS);
    spw_ranges_free(&ranges);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tree_agrees_with_an_array),
        cmocka_unit_test(ranges_agree_with_a_bitmap),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

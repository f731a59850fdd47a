/* Size classes, and the labels that small blocks carry. */
#include "pool/pool.h"
#include "support/test.h"

static void assert_smallest_class(uint64_t size_bytes)
{
    unsigned size_class = spw_class_of(size_bytes);

    assert_true(size_class < SPW_CLASSES);
    assert_true(spw_class_bytes(size_class) >= size_bytes);
    assert_true(!size_class || spw_class_bytes(size_class - 1) < size_bytes);
    assert_int_equal(size_class < SPW_SMALL_CLASSES, size_bytes <= SPW_LARGEST_SMALL_BYTES);
}

static void every_size_has_the_smallest_class_that_holds_it(void **state)
{
    for (uint64_t size_bytes = 1; size_bytes <= 4 * SPW_LARGEST_SMALL_BYTES; size_bytes++)
        assert_smallest_class(size_bytes);
    for (unsigned bits = 16; bits < 63; bits++)
        for (int step = -1; step <= 1; step++)
            assert_smallest_class((UINT64_C(1) << bits) + step);
    assert_int_equal(spw_class_of(UINT64_C(1) << 63), SPW_CLASSES - 1);
}

static void a_small_class_wastes_little_and_keeps_the_alignment(void **state)
{
    for (uint64_t size_bytes = SPW_UNIT_BYTES; size_bytes <= SPW_LARGEST_SMALL_BYTES;
         size_bytes += SPW_UNIT_BYTES) {
        uint64_t class_bytes = spw_class_bytes(spw_small_class(size_bytes));

        assert_true(class_bytes - size_bytes < size_bytes / 4);
        assert_int_equal(class_bytes % (size_bytes & -size_bytes), 0);
    }
}

static void a_slab_is_whole_granules_and_mostly_blocks(void **state)
{
    for (unsigned i = 0; i < SPW_SMALL_CLASSES; i++) {
        assert_int_equal(spw_slab_bytes(i) % SPW_GRANULE_BYTES, 0);
        assert_true(spw_slab_bytes(i) % spw_class_bytes(i) <= spw_slab_bytes(i) / 8);
    }
}

static void a_label_keeps_its_fields_apart(void **state)
{
    for (unsigned i = 0; i < SPW_SMALL_CLASSES; i++) {
        for (uint32_t holder = 0; holder < SPW_MAX_HOLDERS; holder++) {
            uint32_t label = spw_make_label(spw_class_bytes(i), i, holder);

            assert_int_equal(spw_label_requested_bytes(label), spw_class_bytes(i));
            assert_int_equal(spw_label_class(label), i);
            assert_int_equal(spw_label_holder(label), holder);
            assert_int_equal(spw_label_holder(label | SPW_LABEL_LENT), holder);
            assert_true(spw_label_is_cacheable(label));
        }
    }
}

static void addresses_that_share_a_bucket_have_sheets_of_their_own(void **state)
{
    static struct spw_label_map map;
    const uint64_t near = SPW_GIB, far = near + SPW_SHEET_BUCKETS * SPW_SHEET_BYTES;

    assert_ok(spw_labels_cover(&map, near));
    assert_null(spw_sheet_of(&map, far));
    assert_ok(spw_labels_cover(&map, far));
    assert_non_null(spw_sheet_of(&map, near));
    assert_non_null(spw_sheet_of(&map, far));
    assert_ptr_not_equal(spw_sheet_of(&map, far), spw_sheet_of(&map, near));
    spw_labels_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_size_has_the_smallest_class_that_holds_it),
        cmocka_unit_test(a_small_class_wastes_little_and_keeps_the_alignment),
        cmocka_unit_test(a_slab_is_whole_granules_and_mostly_blocks),
        cmocka_unit_test(a_label_keeps_its_fields_apart),
        cmocka_unit_test(addresses_that_share_a_bucket_have_sheets_of_their_own),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

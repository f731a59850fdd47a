#include "plan/shelf.h"
#include "support/test.h"

enum { SECTORS = 2048, HELD = 24 };

static struct spw_berth *take(struct spw_shelf *shelf, uint64_t size_bytes, uint64_t wanted_ns)
{
    struct spw_berth *berth;

    assert_ok(spw_shelf_take(shelf, size_bytes, wanted_ns, &berth));
    return berth;
}

static void the_last_to_be_vacant_in_time_goes_first_and_else_the_earliest(void **state)
{
    static const uint64_t vacant_ns[] = {30, 10, 40, 20};
    struct spw_berth *berths[4];
    struct spw_shelf shelf;

    assert_ok(spw_shelf_init(&shelf, 4 * SPW_MIB, false));
    for (int i = 0; i < 4; i++)
        berths[i] = take(&shelf, SPW_MIB, 0);
    assert_null(take(&shelf, SPW_MIB, 0));
    for (int i = 0; i < 4; i++)
        spw_shelf_give(&shelf, berths[i], vacant_ns[i]);
    assert_int_equal(take(&shelf, SPW_MIB, 35)->vacant_ns, 30);
    assert_int_equal(take(&shelf, SPW_MIB, 5)->vacant_ns, 10);
    spw_shelf_free(&shelf);
}

static void only_a_tight_shelf_waits_for_what_it_has_used(void **state)
{
    for (int is_tight = 0; is_tight < 2; is_tight++) {
        struct spw_shelf shelf;

        assert_ok(spw_shelf_init(&shelf, SPW_GIB, is_tight));
        spw_shelf_give(&shelf, take(&shelf, SPW_MIB, 0), 100);
        take(&shelf, SPW_MIB, 0);
        assert_int_equal(shelf.height_bytes, is_tight ? SPW_MIB : 2 * SPW_MIB);
        spw_shelf_free(&shelf);
    }
}

struct sector {
    bool is_taken;
    uint64_t vacant_ns;
};

static void claim_sectors(struct sector *sectors, const struct spw_berth *berth)
{
    assert_true(berth->offset + berth->size_bytes <= SECTORS * SPW_SECTOR_BYTES);
    for (uint64_t at = berth->offset; at < berth->offset + berth->size_bytes;
         at += SPW_SECTOR_BYTES) {
        assert_false(sectors[at / SPW_SECTOR_BYTES].is_taken);
        assert_true(sectors[at / SPW_SECTOR_BYTES].vacant_ns <= berth->vacant_ns);
        sectors[at / SPW_SECTOR_BYTES].is_taken = true;
    }
}

static void give(struct spw_shelf *shelf, struct sector *sectors, struct spw_berth **berth,
                 uint64_t vacant_ns)
{
    for (uint64_t at = 0; *berth && at < (*berth)->size_bytes; at += SPW_SECTOR_BYTES)
        sectors[((*berth)->offset + at) / SPW_SECTOR_BYTES] = (struct sector){false, vacant_ns};
    if (*berth)
        spw_shelf_give(shelf, *berth, vacant_ns);
    *berth = NULL;
}

static void random_berths_are_apart_never_early_and_all_come_back(void **state)
{
    for (uint64_t number = 0; number < 50; number++) {
        struct sector sectors[SECTORS] = {0};
        struct spw_berth *held[HELD] = {0};
        struct spw_shelf shelf;
        uint64_t seed = number;

        assert_ok(spw_shelf_init(&shelf, SECTORS * SPW_SECTOR_BYTES, number % 2));
        for (uint64_t now_ns = 0; now_ns < 1000; now_ns++) {
            struct spw_berth **berth = &held[random_below(&seed, HELD)];
            uint64_t size_bytes = (1 + random_below(&seed, 250)) * SPW_SECTOR_BYTES;

            give(&shelf, sectors, berth, now_ns);
            if (!(*berth = take(&shelf, size_bytes, random_below(&seed, now_ns + 1))))
                continue;
            assert_in_range((*berth)->size_bytes, 1, size_bytes);
            assert_true((*berth)->size_bytes == size_bytes ||
                        (*berth)->size_bytes % SPW_IO_UNIT_BYTES == 0);
            claim_sectors(sectors, *berth);
        }
        for (int i = 0; i < HELD; i++)
            give(&shelf, sectors, &held[i], 1000);
        assert_int_equal(take(&shelf, SECTORS * SPW_SECTOR_BYTES, UINT64_MAX)->size_bytes,
                         SECTORS * SPW_SECTOR_BYTES);
        spw_shelf_free(&shelf);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_to_be_vacant_in_time_goes_first_and_else_the_earliest),
        cmocka_unit_test(only_a_tight_shelf_waits_for_what_it_has_used),
        cmocka_unit_test(random_berths_are_apart_never_early_and_all_come_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

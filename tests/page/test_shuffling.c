/* Any arrangement of tensors can become any other, even in tiers that are full. */
#include "page/shifting.h"
#include "run/pattern.h"
#include "support/rig.h"

enum { BLOCKS_IN_TIER = 8, BLOCKS = SPW_TIERS * BLOCKS_IN_TIER, STOCKS = 6 };
enum { STOCK_BYTES = BLOCKS / STOCKS * SPW_IO_UNIT_BYTES };

/* Block number `block` of all the stocks, at number `place` of all the tiers. */
static struct spw_site site_at(const struct spw_estate *estate, int block, int place)
{
    return (struct spw_site){
        (uint64_t)block * SPW_IO_UNIT_BYTES % STOCK_BYTES, SPW_IO_UNIT_BYTES,
        .start = spw_endpoint_at(estate->grounds[place / BLOCKS_IN_TIER].start,
                                 (uint64_t)place % BLOCKS_IN_TIER * SPW_IO_UNIT_BYTES)};
}

static void carry(struct spw_manager *manager, struct spw_endpoint place, char *bytes, bool writes)
{
    struct spw_errand errand = {"t", place, SPW_IO_UNIT_BYTES, .deadline_ns = SPW_FOREVER};

    assert_ok(writes ? spw_porter_write(manager->porter, &errand, bytes)
                     : spw_porter_read(manager->porter, &errand, bytes));
}

static int move(struct spw_inventory *inventory, struct spw_stock *stock, struct spw_site site)
{
    int status = spw_inventory_settle(inventory, 0);

    if (!status)
        status = spw_clear_site(inventory, stock, site, spw_site_stretch(site), SPW_SHUFFLE, 0);
    if (!status)
        status = spw_fill_site(inventory, stock, site, 0);
    return status ? status : spw_stock_keep_only(inventory, stock, site);
}

static void shuffle(struct spw_inventory *inventory, struct spw_stock **stocks, uint64_t seed)
{
    static char expected[SPW_IO_UNIT_BYTES], found[SPW_IO_UNIT_BYTES];
    int places[BLOCKS] = {0}, status;

    for (int i = 0; i < BLOCKS; i++) {
        int other = (int)random_below(&seed, (uint64_t)i + 1);

        places[i] = places[other];
        places[other] = i;
    }
    for (int i = 0; i < BLOCKS; i++)
        while ((status = move(inventory, stocks[i * STOCKS / BLOCKS],
                              site_at(inventory->estate, i, places[i]))))
            assert_int_equal(status, -ETIMEDOUT);
    for (int i = 0; i < BLOCKS; i++) {
        struct spw_site site = site_at(inventory->estate, i, places[i]);

        pattern_write(expected, (uint64_t)i, 0, sizeof expected);
        carry(inventory->estate->manager, spw_stock_site(stocks[i * STOCKS / BLOCKS], site).start,
              found, false);
        assert_memory_equal(found, expected, sizeof found);
    }
}

static void full_tiers_can_be_shuffled_with_no_time_to_wait(void **state)
{
    static char bytes[SPW_IO_UNIT_BYTES];
    const uint64_t tier_bytes = BLOCKS_IN_TIER * SPW_IO_UNIT_BYTES;
    const uint64_t size_bytes[SPW_TIERS] = {tier_bytes, tier_bytes, tier_bytes};
    spw_manager *manager = open_manager("device.kind=emulated host.size=2M disk.path=.");
    struct spw_stock *stocks[STOCKS];
    struct spw_estate estate = {0};
    struct spw_inventory inventory;

    assert_ok(spw_estate_reserve(&estate, manager, size_bytes, size_bytes));
    assert_ok(spw_inventory_open(&inventory, &estate));
    for (int i = 0; i < STOCKS; i++)
        assert_ok(spw_stock_create(&inventory, "t", STOCK_BYTES, &stocks[i]));
    for (int i = 0; i < BLOCKS; i++) {
        struct spw_site site = site_at(&estate, i, i);
        uint64_t checksum;

        site.start.checksums = site.start.tier == SPW_TIER_DISK ? &checksum : NULL;
        pattern_write(bytes, (uint64_t)i, 0, sizeof bytes);
        carry(manager, site.start, bytes, true);
        assert_ok(spw_stock_note(&inventory, stocks[i * STOCKS / BLOCKS], site));
    }
    for (uint64_t seed = 0; seed < 8; seed++)
        shuffle(&inventory, stocks, seed);
    assert_in_range(inventory.attic.count, 1, 2);
    assert_int_equal(manager_number(manager, "disk.peak_bytes"), tier_bytes);

    for (int i = 0; i < STOCKS; i++)
        spw_stock_discard(&inventory, &stocks[i]);
    spw_inventory_close(&inventory);
    spw_estate_release(&estate);
    spw_manager_close(manager);
}

static void the_host_widens_only_into_free_room_and_not_its_headroom(void **state)
{
    const uint64_t size_bytes[SPW_TIERS] = {[SPW_TIER_HOST] = SPW_MIB};
    spw_manager *manager = open_manager("device.kind=none host.size=4M host.headroom=1M");
    struct spw_estate estate = {0}, neighbour = {0};

    assert_ok(spw_estate_reserve(&estate, manager, size_bytes, size_bytes));
    assert_ok(spw_estate_reserve(&neighbour, manager, size_bytes, size_bytes));
    assert_fails(spw_estate_widen_host(&estate, 2 * SPW_MIB, 0), -EAGAIN, "right after");
    spw_estate_release(&neighbour);
    assert_fails(spw_estate_widen_host(&estate, 4 * SPW_MIB, 0), -EAGAIN, "to spare");
    assert_ok(spw_estate_widen_host(&estate, 3 * SPW_MIB, 0));
    assert_int_equal(manager_number(manager, "host.reserved_bytes"), 3 * SPW_MIB);
    spw_estate_release(&estate);
    assert_int_equal(spw_tier_usage(&manager->tiers[SPW_TIER_HOST]).available_bytes, 4 * SPW_MIB);
    spw_manager_close(manager);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(full_tiers_can_be_shuffled_with_no_time_to_wait),
        cmocka_unit_test(the_host_widens_only_into_free_room_and_not_its_headroom),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Blocks of host and device pools, which one thread fills and any other may check and free. */
#include "run/pattern.h"
#include "soak/venue.h"

enum { BLOCKS_PER_TURN = 16, SIZE_BITS = 16 };

/* A block starts with the seed of its pattern. */
static void check_and_free(spw_pool *pool, char *block)
{
    uint64_t seed, size_bytes;

    if (!block)
        return;
    assert_ok(spw_pool_block_size(pool, block, &size_bytes, NULL));
    memcpy(&seed, block, sizeof seed);
    if (!pattern_matches(block, seed, 0, size_bytes) || seed % (2 << SIZE_BITS) != size_bytes)
        soak_fail("a block of a pool has wrong bytes");
    assert_ok(spw_pool_free(pool, block));
    soak.tallies[TALLY_BLOCKS]++;
    soak.tallies[TALLY_CHECKED_BYTES] += size_bytes;
}

static char *fill_block(spw_pool *pool, uint64_t *seed)
{
    uint64_t size_bytes = sizeof *seed + random_below(seed, 2ull << random_below(seed, SIZE_BITS));
    struct spw_allocation request = {sizeof request, 1ull << random_below(seed, 13),
                                     .timeout_ns = PATIENCE_NS};
    void *block;

    if (one_time_in(seed, 4))
        assert_ok(spw_pool_add_holder(pool, "soak", &request.holder));
    assert_ok(spw_pool_allocate(pool, size_bytes, &request, &block));
    pattern_write(block, random_next(seed) << (SIZE_BITS + 1) | size_bytes, 0, size_bytes);
    return block;
}

static void *start(struct hand *hand)
{
    return NULL;
}

static void take_turn(struct hand *hand)
{
    uint64_t tier = random_below(&hand->seed, SPW_TIER_DISK);
    spw_pool *pool = hand->venue->pools[tier];

    for (int i = 0; pool && i < BLOCKS_PER_TURN; i++) {
        void *_Atomic *tray = &hand->venue->trays[tier][random_below(&hand->seed, TRAYS)];

        check_and_free(pool, atomic_exchange(tray, fill_block(pool, &hand->seed)));
    }
    if (pool && one_time_in(&hand->seed, 50))
        assert_ok(spw_pool_trim(pool));
}

void venue_clear_trays(struct venue *venue)
{
    for (int tier = 0; tier < SPW_TIER_DISK; tier++)
        for (int i = 0; i < TRAYS; i++)
            check_and_free(venue->pools[tier], atomic_exchange(&venue->trays[tier][i], NULL));
}

const struct trade allocating_trade = {"allocating", start, take_turn, NULL, NULL};

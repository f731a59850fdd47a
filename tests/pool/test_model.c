/* Random allocations and frees, against a plain list of the live blocks. */
#include "pool/pool_rig.h"
#include "pool/unbacked.h"

enum { MOST_BLOCKS = 400, UNIT_BYTES = 256 };

struct block {
    uintptr_t start;
    uint64_t requested_bytes, allocated_bytes, mark;
};

struct workload {
    unsigned rounds, most_blocks, size_bits, alignment_bits;
    uint64_t least_bytes, redzone_bytes;
    bool is_exact; /* no block comes from a slab, so the model knows every free range */
};

/* The model finds any overlap, so the contents of a large block need only be sampled. */
static uint64_t stamped_bytes(const struct block *block)
{
    return block->mark % 16 ? spw_min(block->requested_bytes, 4096) : block->requested_bytes;
}

static struct model {
    struct block blocks[MOST_BLOCKS]; /* by address */
    size_t count;
    struct region_list regions;
    uint64_t seed, allocations, frees, exhaustions;
} model;

/* The lowest place in the smallest gap that holds the block, or 0. */
static uintptr_t best_fit(uint64_t size_bytes, uint64_t alignment_bytes)
{
    uint64_t best_bytes = UINT64_MAX;
    uintptr_t best = 0;

    for (size_t r = 0; r < model.regions.count; r++) {
        uintptr_t from = (uintptr_t)model.regions.items[r].start;
        uintptr_t end = from + model.regions.items[r].size_bytes;

        for (size_t i = 0; from < end; i++) {
            if (i < model.count && model.blocks[i].start < from)
                continue;
            uintptr_t to = i < model.count ? spw_min(model.blocks[i].start, end) : end;
            uintptr_t place = spw_round_up(from, alignment_bytes);

            if (place + size_bytes <= to &&
                (to - from < best_bytes || (to - from == best_bytes && place < best))) {
                best_bytes = to - from;
                best = place;
            }
            from = to == end ? end : to + model.blocks[i].allocated_bytes;
        }
    }
    return best;
}

static void insert(struct block block)
{
    struct block *at = model.blocks, *end = model.blocks + model.count;

    while (at < end && at->start < block.start)
        at++;
    assert_true(at == model.blocks || at[-1].start + at[-1].allocated_bytes <= block.start);
    assert_true(at == end || block.start + block.allocated_bytes <= at->start);
    assert_true(regions_hold(&model.regions, (void *)block.start, block.allocated_bytes));
    memmove(at + 1, at, (end - at) * sizeof *at);
    *at = block;
    model.count++;
    model.allocations++;
}

static void allocate_one(const struct workload *workload)
{
    uint64_t size_bytes = workload->least_bytes + random_size(&model.seed, workload->size_bits);
    bool is_plain = random_below(&model.seed, 3);
    uint64_t asked = is_plain ? 1 : 1 << random_below(&model.seed, workload->alignment_bits + 1);
    uint64_t alignment_bytes = spw_max(asked, UNIT_BYTES);
    uint64_t least_bytes = spw_round_up(size_bytes + workload->redzone_bytes, UNIT_BYTES);
    uintptr_t expected = workload->is_exact ? best_fit(least_bytes, alignment_bytes) : 0;
    struct block block = {.mark = model.allocations};
    void *memory;

    int status = spw_pool_allocate(pool, size_bytes,
                                   is_plain ? NULL : REQUEST(.alignment_bytes = asked), &memory);
    if (expected)
        assert_ptr_equal(memory, expected);
    if (status) {
        assert_int_equal(status, -ETIMEDOUT);
        /* Having failed, it has emptied every slab that it could. */
        assert_true(pool_number("pool.largest_free_bytes") <
                    least_bytes + alignment_bytes - UNIT_BYTES);
        model.exhaustions++;
        return;
    }

    block.start = (uintptr_t)memory;
    assert_int_equal(block.start % alignment_bytes, 0);
    assert_ok(spw_pool_block_size(pool, memory, &block.requested_bytes, &block.allocated_bytes));
    assert_int_equal(block.requested_bytes, size_bytes);
    assert_in_range(block.allocated_bytes, least_bytes,
                    workload->is_exact || least_bytes > 32 * SPW_KIB
                        ? least_bytes
                        : spw_round_up(least_bytes, alignment_bytes) / 4 * 5);
    insert(block);
    stamp(memory, stamped_bytes(&block), block.mark);
}

static void free_one(size_t index)
{
    struct block *block = &model.blocks[index];

    assert_true(has_stamp((void *)block->start, stamped_bytes(block), block->mark));
    assert_ok(spw_pool_free(pool, (void *)block->start));
    memmove(block, block + 1, (--model.count - index) * sizeof *block);
    model.frees++;
}

static void compare_statistics(bool is_exact)
{
    uint64_t requested_bytes = 0, allocated_bytes = 0, reserved_bytes = 0;

    for (size_t i = 0; i < model.count; i++) {
        requested_bytes += model.blocks[i].requested_bytes;
        allocated_bytes += model.blocks[i].allocated_bytes;
    }
    for (size_t i = 0; i < model.regions.count; i++)
        reserved_bytes += model.regions.items[i].size_bytes;
    assert_int_equal(pool_number("pool.blocks"), model.count);
    assert_int_equal(pool_number("pool.requested_bytes"), requested_bytes);
    assert_int_equal(pool_number("pool.allocated_bytes"), allocated_bytes);
    assert_int_equal(pool_number("pool.allocations"), model.allocations);
    assert_int_equal(pool_number("pool.frees"), model.frees);
    assert_int_equal(pool_number("pool.exhaustions"), model.exhaustions);
    assert_int_equal(pool_number("pool.regions"), model.regions.count);
    assert_int_equal(pool_number("pool.reserved_bytes"), reserved_bytes);
    assert_int_equal(tier_reserved_bytes(), reserved_bytes);
    assert_in_range(pool_number("pool.free_bytes"), is_exact ? reserved_bytes - allocated_bytes : 0,
                    reserved_bytes - allocated_bytes);
}

static void run(struct workload workload)
{
    model = (struct model){.seed = site + workload.rounds};
    assert_ok(spw_pool_add_visitor(pool, watch_regions, &model.regions));
    for (unsigned round = 0; round < workload.rounds; round++) {
        bool is_filling = round / (2 * workload.most_blocks) % 3 != 2;
        bool allocates = random_below(&model.seed, 4) < (is_filling ? 3 : 1);

        if (allocates && model.count < workload.most_blocks)
            allocate_one(&workload);
        else if (model.count)
            free_one(random_below(&model.seed, model.count));
        if (!random_below(&model.seed, 500))
            assert_ok(spw_pool_trim(pool));
        if (round % 500 == 0)
            compare_statistics(workload.is_exact);
    }
    while (model.count)
        free_one(0);
    assert_ok(spw_pool_trim(pool));
    compare_statistics(true);
    assert_true(model.allocations > workload.rounds / 4);
    assert_true(pool_number("pool.peak_bytes") <= pool_number("pool.size_bytes"));
    assert_int_equal(model.regions.count, 0);
    assert_int_equal(model.regions.mistake_count, 0);
}

static void blocks_of_any_size_and_alignment_stay_apart(void **state)
{
    open_pool(24 * SPW_MIB, "");
    run((struct workload){4000, MOST_BLOCKS, .size_bits = 20, .alignment_bits = 23});
    assert_true(model.exhaustions > 0);
}

static void small_blocks_stay_apart_in_a_crowded_pool(void **state)
{
    open_pool(8 * SPW_MIB, "pool.region_size=1M");
    run((struct workload){6000, MOST_BLOCKS, .size_bits = 17, .alignment_bits = 16});
}

static void every_block_has_its_redzone(void **state)
{
    open_pool(16 * SPW_MIB, "pool.redzone=300");
    run((struct workload){3000, 200, .size_bits = 17, .alignment_bits = 16, .redzone_bytes = 300});
}

static void large_blocks_get_the_exact_best_fit(void **state)
{
    open_pool(8 * SPW_MIB, "pool.region_size=3M");
    run((struct workload){4000, 80, .size_bits = 20, .alignment_bits = 19,
                          .least_bytes = 32 * SPW_KIB, .is_exact = true});
    assert_true(model.exhaustions > 0);
}

static void all_blocks_of_a_small_pool_get_the_exact_best_fit(void **state)
{
    open_pool(SPW_MIB, "pool.region_size=256K");
    run((struct workload){4000, 60, .size_bits = 17, .alignment_bits = 14, .is_exact = true});
    assert_true(model.exhaustions > 0);
}

static void an_unbacked_pool_places_blocks_of_any_size(void **state)
{
    const uint64_t size_bytes = UINT64_C(1) << 62;

    assert_ok(spw_pool_open_unbacked(size_bytes, &pool));
    char *low = allocate(size_bytes / 2, NULL), *small = allocate(1, NULL);
    assert_ptr_equal(low, SPW_UNBACKED_START);
    assert_ptr_equal(small, SPW_UNBACKED_START + size_bytes / 2);
    assert_int_equal(try_size(size_bytes / 2, NULL), -ETIMEDOUT);
    assert_int_equal(try_size(size_bytes + 1, NULL), -E2BIG);
    assert_ok(spw_pool_free(pool, low));
    assert_ok(spw_pool_free(pool, small));
    assert_ok(spw_pool_trim(pool));
    assert_ok(try_size(size_bytes, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(blocks_of_any_size_and_alignment_stay_apart),
        POOL_TEST(small_blocks_stay_apart_in_a_crowded_pool),
        POOL_TEST(every_block_has_its_redzone),
        POOL_TEST(large_blocks_get_the_exact_best_fit),
        POOL_TEST(all_blocks_of_a_small_pool_get_the_exact_best_fit),
        POOL_TEST(an_unbacked_pool_places_blocks_of_any_size),
    };

    return run_on_each_site(tests, SPW_COUNT(tests));
}

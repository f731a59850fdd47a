/* Eight threads on one crowded pool. ThreadSanitizer sees any byte that two of them were given. */
#include <sys/syscall.h>

#include "pool/pool_rig.h"
#include "support/sandbox.h"

#define POOL_BYTES (8 * SPW_MIB)

enum { THREADS = 8, ROUNDS = 1500, SLOTS = 128, ROUNDS_PER_PHASE = 250 };

/* Any thread may take a block from here, so most are freed on another than their own. */
static void *_Atomic slots[SLOTS];
static atomic_uint failure_count;

static void expect(bool holds)
{
    failure_count += !holds;
}

static uint64_t mark_of(const void *block, uint64_t size_bytes)
{
    return spw_mix((uintptr_t)block + size_bytes);
}

static void check_and_free(void *block, bool on_stream)
{
    uint64_t size_bytes;

    if (!block)
        return;
    expect(!spw_pool_block_size(pool, block, &size_bytes, NULL) &&
           has_stamp(block, size_bytes, mark_of(block, size_bytes)));
    expect(!(on_stream ? spw_pool_free_after(pool, block, NULL) : spw_pool_free(pool, block)));
}

static void replace_block(uint64_t *seed, unsigned size_bits, uint64_t holder)
{
    uint64_t size_bytes = random_size(seed, size_bits);
    struct spw_allocation *request =
        REQUEST(.alignment_bytes = 1 << random_below(seed, 16), .holder = holder,
                .timeout_ns = random_below(seed, 200 * SPW_NS_PER_US),
                .stream = random_below(seed, 2) ? (void *)1 : NULL); /* cudaStreamLegacy */
    void *block;
    int status =
        spw_pool_allocate(pool, size_bytes, random_below(seed, 3) ? NULL : request, &block);

    expect(!status || status == -ETIMEDOUT);
    if (block)
        stamp(block, size_bytes, mark_of(block, size_bytes));
    check_and_free(atomic_exchange(&slots[random_below(seed, SLOTS)], block),
                   !random_below(seed, 8));
}

/* The slots may fill again before it is in line, and then only its timeout ends the wait. */
static void wait_for_a_large_block(void)
{
    void *block;

    for (size_t i = 0; i < SLOTS; i++)
        check_and_free(atomic_exchange(&slots[i], NULL), false);
    int status =
        spw_pool_allocate(pool, POOL_BYTES / 2, REQUEST(.timeout_ns = 2 * SPW_NS_PER_MS), &block);
    expect(!status || status == -ETIMEDOUT);
    expect(!spw_pool_free(pool, block));
}

static void *work(void *argument)
{
    uint64_t seed = (uintptr_t)argument, holder = 0;
    spw_stats *stats = NULL;

    expect(!spw_pool_add_holder(pool, seed % 2 ? "odd" : "even", &holder));
    for (unsigned round = 0; round < ROUNDS; round++) {
        static const unsigned size_bits[] = {9, 15, 20, 12};
        uint64_t dice = random_below(&seed, 600);

        replace_block(&seed, size_bits[round / ROUNDS_PER_PHASE % SPW_COUNT(size_bits)], holder);
        if (dice == 0)
            wait_for_a_large_block();
        if (dice == 1 || dice == 2)
            expect(!spw_pool_trim(pool));
        if (dice == 3) {
            expect(!spw_pool_stats(pool, &stats));
            spw_stats_destroy(stats);
        }
    }
    return NULL;
}

static void run_threads(void)
{
    static struct region_list regions;
    pthread_t threads[THREADS];

    regions = (struct region_list){0};
    open_pool(POOL_BYTES, "pool.region_size=1M pool.redzone=auto");
    assert_ok(spw_pool_add_visitor(pool, watch_regions, &regions));
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_ok(pthread_create(&threads[i], NULL, work, (void *)i));
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < SLOTS; i++)
        check_and_free(atomic_exchange(&slots[i], NULL), false);

    assert_int_equal(failure_count, 0);
    assert_int_equal(regions.mistake_count, 0);
    assert_int_equal(pool_number("pool.blocks") + pool_number("pool.waiting"), 0);
    assert_int_equal(pool_number("pool.allocations"), pool_number("pool.frees"));
    assert_true(pool_number("pool.allocations") + pool_number("pool.exhaustions") >=
                THREADS * ROUNDS);
    assert_ok(try_size(POOL_BYTES, REQUEST(.timeout_ns = PATIENCE_NS)));
}

static void threads_never_share_or_lose_a_byte(void **state)
{
    run_threads();
}

static void run_threads_without_membarrier(void)
{
    deny_system_call(SYS_membarrier, EPERM);
    run_threads();
}

static void they_need_no_membarrier_for_that(void **state)
{
    assert_int_equal(run_in_child(run_threads_without_membarrier), 0);
}

int main(void)
{
    /* This comes first, since a child may start threads only if its parent had none. */
    const struct CMUnitTest in_a_child[] = {POOL_TEST(they_need_no_membarrier_for_that)};
    const struct CMUnitTest everywhere[] = {POOL_TEST(threads_never_share_or_lose_a_byte)};
    int failed_count = cmocka_run_group_tests(in_a_child, NULL, NULL);

    return failed_count + run_on_each_site(everywhere, SPW_COUNT(everywhere));
}

/* doubles: support/faulty_disk */
/* A full cache yields its memory to pools and programs, on the host and on the device. */
#include <pthread.h>
#include <unistd.h>

#include "base/array.h"
#include "base/thread.h"
#include "cache/cache_rig.h"
#include "run/pattern.h"
#include "support/faulty_disk.h"

#define TIER_BYTES (8 * SPW_MIB)
#define SLAB_BYTES SPW_MIB /* what a cache of that size borrows at a time */
#define BLOCK_BYTES (256 * SPW_KIB)
#define WANTED_BYTES (3 * SPW_MIB)

enum { BLOCKS = TIER_BYTES / BLOCK_BYTES };

static const char wanting_program[] = "tensor a 3145728 temp\nstep s 0 w=a\n";

static const char *const without_lower_tier = "cache.disk_size=0";
static const char *const with_disk = "disk.path=. disk.size=32M";

static enum spw_tier tier;
static spw_manager *manager;
static spw_cache *cache;
static spw_pool *pool;

/* The emulated device's memory is the host's, so any buffer will do for either tier. */
static int move_block(int (*start)(spw_cache *, const struct spw_batch *, spw_request *),
                      uint64_t number, char *bytes)
{
    struct spw_batch batch = {sizeof batch, &(struct spw_key){&number, sizeof number}, 1,
                              &(struct spw_buffer){bytes, BLOCK_BYTES},
                              .flags = tier == SPW_TIER_DEVICE ? SPW_BATCH_ON_DEVICE : 0};
    spw_request request;
    int status = start(cache, &batch, &request);

    return status ? status : spw_cache_wait(cache, request, PATIENCE_NS, NULL, NULL);
}

static int put(uint64_t number)
{
    static _Thread_local char bytes[BLOCK_BYTES];

    pattern_write(bytes, number, 0, BLOCK_BYTES);
    return move_block(spw_cache_put, number, bytes);
}

/* Gives -EILSEQ for wrong bytes. */
static int get(uint64_t number)
{
    static _Thread_local char bytes[BLOCK_BYTES];
    int status = move_block(spw_cache_get, number, bytes);

    return status || pattern_matches(bytes, number, 0, BLOCK_BYTES) ? status : -EILSEQ;
}

static int lease(uint64_t number, struct spw_lease_info *info, spw_lease *held)
{
    *info = (struct spw_lease_info){.struct_size = sizeof *info};
    return spw_cache_lease(cache, &(struct spw_key){&number, sizeof number}, info, held);
}

/* Each of them must have its bytes. */
static uint64_t present_count(void)
{
    uint64_t count = 0;

    for (uint64_t number = 0; number < BLOCKS; number++) {
        int status = get(number);

        if (status != -ENOENT)
            assert_ok(status);
        count += !status;
    }
    return count;
}

static uint64_t borrowed_bytes(void)
{
    return manager_number(manager,
                          tier == SPW_TIER_HOST ? "host.borrowed_bytes" : "device.borrowed_bytes");
}

/* The cache has no other memory than this tier's. */
static void open_empty(const char *settings)
{
    manager =
        open_manager("%s pool.redzone=0 %s",
                     tier == SPW_TIER_HOST ? "device.kind=none host.size=8M"
                                           : "device.kind=emulated device.size=8M host.size=2M "
                                             "cache.host_size=0",
                     settings);
    assert_ok(spw_pool_open(manager, tier, NULL, &pool));
    assert_ok(spw_cache_open(manager,
                             &(struct spw_namespace){sizeof(struct spw_namespace), .model = "m"},
                             NULL, &cache));
}

static void fill(uint64_t first)
{
    for (uint64_t number = first; number < first + BLOCKS; number++)
        assert_ok(put(number));
    assert_ok(spw_cache_flush(cache, PATIENCE_NS));
    assert_int_equal(borrowed_bytes(), TIER_BYTES);
}

static void open_full(const char *settings)
{
    open_empty(settings);
    fill(0);
}

static int close_all(void **state)
{
    disk_faults = (struct disk_faults){0};
    disk_stall(false);
    assert_ok(spw_cache_close(cache));
    assert_int_equal(borrowed_bytes(), 0);
    spw_pool_close(pool);
    spw_manager_close(manager);
    return 0;
}

/* It overwrites all that it gets, which would show in any block that was still there. */
static int take(uint64_t size_bytes, uint64_t timeout_ns, void **block)
{
    struct spw_allocation request = {sizeof request, .timeout_ns = timeout_ns};
    int status = spw_pool_allocate(pool, size_bytes, &request, block);

    if (!status)
        memset(*block, 0xee, size_bytes);
    return status;
}

static void a_pool_takes_what_it_needs_and_the_cache_grows_back(void **state)
{
    void *block;

    open_full(without_lower_tier);
    uint64_t before_count = present_count();
    assert_ok(take(WANTED_BYTES, 0, &block));
    assert_int_equal(borrowed_bytes(), TIER_BYTES - WANTED_BYTES);
    assert_int_equal(cache_number(cache, "yielded_bytes"), WANTED_BYTES);
    assert_in_range(present_count(), before_count - WANTED_BYTES / BLOCK_BYTES,
                    (TIER_BYTES - WANTED_BYTES) / BLOCK_BYTES);

    assert_ok(spw_pool_free(pool, block));
    assert_ok(spw_pool_trim(pool));
    fill(BLOCKS);
}

static void small_blocks_cost_the_cache_one_slab(void **state)
{
    void *block;

    open_full(without_lower_tier);
    for (int i = 0; i < 100; i++)
        assert_ok(take(1000, 0, &block));
    assert_int_equal(cache_number(cache, "yielded_bytes"), SLAB_BYTES);
}

static void a_program_takes_what_it_needs_and_no_block_is_lost(void **state)
{
    spw_program *program = make_program(wanting_program);

    open_full(with_disk);
    assert_ok(spw_program_plan(program, manager, NULL));
    assert_int_equal(borrowed_bytes(), TIER_BYTES - WANTED_BYTES);
    assert_int_equal(present_count(), BLOCKS);
    spw_program_destroy(program);
    fill(BLOCKS);
}

static void given_time_blocks_reach_the_disk_first(void **state)
{
    void *block;

    open_full(with_disk);
    assert_ok(take(TIER_BYTES, PATIENCE_NS, &block));
    assert_int_equal(borrowed_bytes(), 0);
    assert_int_equal(present_count(), BLOCKS);
}

static void with_no_time_a_stalled_disk_is_not_waited_for(void **state)
{
    void *block;

    open_full(with_disk);
    disk_stall(true);
    assert_ok(take(WANTED_BYTES, 0, &block));
    disk_stall(false);
    assert_in_range(present_count(), BLOCKS - WANTED_BYTES / BLOCK_BYTES, BLOCKS);
}

static void a_disk_that_fails_costs_blocks_but_keeps_no_memory(void **state)
{
    void *block;

    open_full(with_disk);
    disk_faults.write_error = EIO;
    assert_ok(take(TIER_BYTES, PATIENCE_NS, &block));
    disk_faults.write_error = 0;
    assert_in_range(present_count(), 0, BLOCKS - 1);
}

static void leased_blocks_stay_and_keep_their_bytes(void **state)
{
    spw_program *program = make_program(wanting_program);
    struct spw_lease_info infos[BLOCKS];
    spw_lease leases[BLOCKS];
    void *block;

    open_full(with_disk);
    for (uint64_t number = 0; number < BLOCKS; number++) {
        assert_ok(lease(number, &infos[number], &leases[number]));
        assert_int_equal(infos[number].tier, tier);
    }
    assert_int_equal(take(1, 0, &block), -ETIMEDOUT);
    assert_fails(spw_program_plan(program, manager, NULL), -EAGAIN, "leases");
    spw_program_destroy(program);

    for (uint64_t number = 1; number < BLOCKS; number++)
        assert_ok(spw_cache_release(cache, leases[number], NULL));
    for (uint64_t left_bytes = TIER_BYTES; left_bytes > SLAB_BYTES; left_bytes -= SLAB_BYTES)
        assert_ok(take(SLAB_BYTES, PATIENCE_NS, &block));
    assert_int_equal(take(1, 0, &block), -ETIMEDOUT);
    assert_true(pattern_matches(infos[0].data, 0, 0, BLOCK_BYTES));

    assert_ok(spw_cache_release(cache, leases[0], NULL));
    assert_ok(take(SLAB_BYTES, PATIENCE_NS, &block));
    assert_int_equal(present_count(), BLOCKS);
}

static void *close_cache(void *status)
{
    *(int *)status = spw_cache_close(cache);
    return NULL;
}

/* Closing ends the leases, and then waits for a put that had no room but on the stalled disk. */
static void a_cache_that_is_slow_to_close_yields_meanwhile(void **state)
{
    static char bytes[BLOCK_BYTES];
    struct spw_batch batch = {sizeof batch, &(struct spw_key){"k", 1}, 1,
                              .buffers = &(struct spw_buffer){bytes, BLOCK_BYTES}};
    uint64_t deadline_ns = spw_deadline(PATIENCE_NS);
    struct spw_lease_info info;
    int status, close_status;
    pthread_t closer;
    uint64_t handle;
    void *block;

    open_full(with_disk);
    for (uint64_t number = 0; number < BLOCKS; number++)
        assert_ok(lease(number, &info, &handle));
    disk_stall(true);
    assert_ok(spw_cache_put(cache, &batch, &handle));
    assert_ok(pthread_create(&closer, NULL, close_cache, &close_status));
    while ((status = take(SLAB_BYTES, 0, &block)) == -ETIMEDOUT && spw_now_ns() < deadline_ns)
        usleep(1000);
    disk_stall(false);
    pthread_join(closer, NULL);
    cache = NULL;
    assert_int_equal(status, 0);
    assert_int_equal(close_status, 0);
}

struct racer {
    pthread_t thread;
    uint64_t seed;
    int (*move)(uint64_t *seed);
    int status;
};

static int check_under_lease(uint64_t number)
{
    struct spw_lease_info info;
    spw_lease held;
    int status = lease(number, &info, &held);

    if (status)
        return status;
    bool is_right = !info.data || pattern_matches(info.data, number, 0, BLOCK_BYTES);
    status = spw_cache_release(cache, held, NULL);
    return is_right ? status : -EILSEQ;
}

static int use_cache(uint64_t *seed)
{
    static int (*const uses[])(uint64_t number) = {put, get, check_under_lease};
    int status = uses[random_below(seed, SPW_COUNT(uses))](random_below(seed, 2 * BLOCKS));

    return status == -ENOENT ? 0 : status;
}

static int use_pool(uint64_t *seed)
{
    uint64_t size_bytes = 1 + random_below(seed, 2 * SLAB_BYTES), mark = random_next(seed);
    bool is_hasty = random_below(seed, 2);
    void *block;
    int status = take(size_bytes, is_hasty ? 0 : PATIENCE_NS, &block);

    if (status)
        return is_hasty && status == -ETIMEDOUT ? 0 : status;
    pattern_write(block, mark, 0, size_bytes);
    status = use_cache(seed);
    if (!pattern_matches(block, mark, 0, size_bytes))
        status = -EILSEQ;
    spw_pool_free(pool, block);
    return status ? status : spw_pool_trim(pool);
}

static int use_program(uint64_t *seed)
{
    spw_program *program = make_program("tensor a 2000000 temp\nstep s 0 w=a\n");
    int status = spw_program_plan(program, manager, NULL);

    spw_program_destroy(program);
    return status == -EAGAIN ? 0 : status;
}

static void *race(void *argument)
{
    struct racer *racer = argument;

    for (int round = 0; !racer->status && round < (SANITIZED ? 12 : 60); round++)
        racer->status = racer->move(&racer->seed);
    if (racer->status)
        print_error("%s\n", spw_last_error());
    return NULL;
}

static void threads_use_the_cache_while_others_take_its_memory(void **state)
{
    struct racer racers[] = {{.move = use_cache},
                             {.move = use_cache},
                             {.move = use_pool},
                             {.move = use_pool},
                             {.move = use_program}};

    open_full(with_disk);
    for (size_t i = 0; i < SPW_COUNT(racers); i++) {
        racers[i].seed = i;
        assert_ok(pthread_create(&racers[i].thread, NULL, race, &racers[i]));
    }
    for (size_t i = 0; i < SPW_COUNT(racers); i++)
        pthread_join(racers[i].thread, NULL);
    for (size_t i = 0; i < SPW_COUNT(racers); i++)
        assert_int_equal(racers[i].status, 0);
    assert_int_not_equal(cache_number(cache, "yielded_bytes"), 0);
}

#define YIELDING_TEST(name) cmocka_unit_test_teardown(name, close_all)

int main(void)
{
    const struct CMUnitTest tests[] = {
        YIELDING_TEST(a_pool_takes_what_it_needs_and_the_cache_grows_back),
        YIELDING_TEST(small_blocks_cost_the_cache_one_slab),
        YIELDING_TEST(a_program_takes_what_it_needs_and_no_block_is_lost),
        YIELDING_TEST(given_time_blocks_reach_the_disk_first),
        YIELDING_TEST(with_no_time_a_stalled_disk_is_not_waited_for),
        YIELDING_TEST(a_disk_that_fails_costs_blocks_but_keeps_no_memory),
        YIELDING_TEST(leased_blocks_stay_and_keep_their_bytes),
        YIELDING_TEST(a_cache_that_is_slow_to_close_yields_meanwhile),
        YIELDING_TEST(threads_use_the_cache_while_others_take_its_memory),
    };

    tier = SPW_TIER_HOST;
    int failed_count = cmocka_run_group_tests_name("host", tests, NULL, NULL);
    tier = SPW_TIER_DEVICE;
    return failed_count + cmocka_run_group_tests_name("device", tests, NULL, NULL);
}

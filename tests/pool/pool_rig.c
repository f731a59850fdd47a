#include "pool/pool_rig.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/thread.h"

#if SPW_WITH_CUDA
#include "fake_cuda/fake_cuda.h"
#endif

enum { STAMP_STRIDE_BYTES = 256, POLL_US = 200 };

enum site site;
spw_manager *manager;
spw_pool *pool;
char last_logged[16 * 1024];
unsigned logged_count;

static const struct {
    const char *name, *settings, *tier;
} sites[] = {
    [ON_HOST] = {"the host", "device.kind=none", "host"},
    [ON_EMULATED] = {"the emulated device", "device.kind=emulated host.size=0", "device"},
    [ON_CUDA] = {"the fake GPU", "device.kind=cuda host.size=0", "device"},
};

int run_on_each_site(const struct CMUnitTest *tests, size_t count)
{
    int failed_count = 0;

    for (site = ON_HOST; site <= (SPW_WITH_CUDA ? ON_CUDA : ON_EMULATED); site++) {
        print_message("On %s:\n", sites[site].name);
        failed_count += _cmocka_run_group_tests(sites[site].name, tests, count, NULL, NULL);
    }
    site = ON_HOST;
    return failed_count;
}

static void keep_message(void *context, const char *message)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    snprintf(last_logged, sizeof last_logged, "%s", message);
    logged_count++;
    pthread_mutex_unlock(&lock);
}

static enum spw_tier site_tier(void)
{
    return site == ON_HOST ? SPW_TIER_HOST : SPW_TIER_DEVICE;
}

void open_pool(uint64_t tier_bytes, const char *settings)
{
    spw_options *options =
        make_options("%s %s.size=%" PRIu64 " pool.redzone=0 %s", sites[site].settings,
                     sites[site].tier, tier_bytes, settings);

    spw_options_set_log(options, keep_message, NULL);
    assert_ok(spw_manager_open(options, &manager));
    spw_options_destroy(options);
    assert_ok(spw_pool_open(manager, site_tier(), NULL, &pool));
    last_logged[0] = '\0';
    logged_count = 0;
}

spw_pool *open_other_pool(const char *settings)
{
    spw_options *options = make_options("pool.redzone=0 %s", settings);
    spw_pool *other;

    assert_ok(spw_pool_open(manager, site_tier(), options, &other));
    spw_options_destroy(options);
    return other;
}

int close_pool(void **state)
{
    spw_pool_close(pool);
    spw_manager_close(manager);
    pool = NULL;
    manager = NULL;
#if SPW_WITH_CUDA
    fake_cuda_reset(NULL);
    assert_int_equal(fake_cuda_leaks(), 0);
#endif
    return 0;
}

char *allocate(uint64_t size_bytes, const struct spw_allocation *request)
{
    void *block;

    assert_ok(spw_pool_allocate(pool, size_bytes, request, &block));
    return block;
}

char *allocate_from(spw_pool *source, uint64_t size_bytes)
{
    void *block;

    assert_ok(spw_pool_allocate(source, size_bytes, NULL, &block));
    return block;
}

int try_size(uint64_t size_bytes, const struct spw_allocation *request)
{
    void *block = &block;
    int status = spw_pool_allocate(pool, size_bytes, request, &block);

    assert_int_equal(block == NULL, status || !size_bytes);
    assert_ok(spw_pool_free(pool, block));
    return status;
}

uint64_t pool_number(const char *name)
{
    return pool_number_of(pool, name);
}

uint64_t tier_reserved_bytes(void)
{
    return manager_number(manager,
                          site == ON_HOST ? "host.reserved_bytes" : "device.reserved_bytes");
}

uint64_t random_size(uint64_t *seed, unsigned bits)
{
    uint64_t least_bytes = UINT64_C(1) << random_below(seed, bits);

    return least_bytes + random_below(seed, least_bytes + 1);
}

static uint8_t *bytes_of(void *block)
{
#if SPW_WITH_CUDA
    if (site == ON_CUDA)
        return fake_cuda_view(block);
#endif
    return block;
}

void stamp(void *block, uint64_t size_bytes, uint64_t mark)
{
    uint8_t *bytes = bytes_of(block);

    for (uint64_t offset = 0; offset < size_bytes; offset += STAMP_STRIDE_BYTES)
        bytes[offset] = (uint8_t)mark;
    bytes[size_bytes - 1] = (uint8_t)mark;
}

bool has_stamp(void *block, uint64_t size_bytes, uint64_t mark)
{
    const uint8_t *bytes = bytes_of(block);

    for (uint64_t offset = 0; offset < size_bytes; offset += STAMP_STRIDE_BYTES)
        if (bytes[offset] != (uint8_t)mark)
            return false;
    return bytes[size_bytes - 1] == (uint8_t)mark;
}

static void *wait_for_block(void *argument)
{
    struct waiter *waiter = argument;
    uint64_t timeout_ns = waiter->timeout_ns ? waiter->timeout_ns : PATIENCE_NS;

    waiter->status = spw_pool_allocate(pool, waiter->size_bytes,
                                       REQUEST(.timeout_ns = timeout_ns, .stream = waiter->stream),
                                       &waiter->block);
    return NULL;
}

void start_waiter(struct waiter *waiter)
{
    assert_ok(pthread_create(&waiter->thread, NULL, wait_for_block, waiter));
}

void queue_waiter(struct waiter *waiter)
{
    uint64_t count = pool_number("pool.waiting");

    start_waiter(waiter);
    await_waiting(count + 1);
}

void *served_block(struct waiter *waiter)
{
    pthread_join(waiter->thread, NULL);
    assert_int_equal(waiter->status, 0);
    return waiter->block;
}

void await_waiting(uint64_t count)
{
    uint64_t deadline_ns = spw_deadline(PATIENCE_NS);

    while (pool_number("pool.waiting") != count) {
        assert_true(spw_now_ns() < deadline_ns);
        usleep(POLL_US);
    }
}

int run_in_child(void (*body)(void))
{
    int status;

    fflush(NULL);
    pid_t child = fork();
    if (!child) {
        setenv("CMOCKA_TEST_ABORT", "1", true);
        alarm(PATIENCE_NS / SPW_NS_PER_S);
        body();
        _exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

int watch_regions(void *context, enum spw_region_event event, void *start, uint64_t size_bytes)
{
    struct region_list *list = context;
    size_t index = 0;

    while (index < list->count && list->items[index].start != start)
        index++;
    if (event == SPW_REGION_TAKEN && ++list->taken_count == list->refuses_nth)
        return list->refusal;

    if (event == SPW_REGION_TAKEN && index == list->count && index < SPW_COUNT(list->items))
        list->items[list->count++] = (struct listed_region){start, size_bytes};
    else if (event == SPW_REGION_LEAVING && index < list->count &&
             list->items[index].size_bytes == size_bytes)
        list->items[index] = list->items[--list->count];
    else
        list->mistake_count++;
    return 0;
}

bool regions_hold(const struct region_list *list, const void *block, uint64_t size_bytes)
{
    for (size_t i = 0; i < list->count; i++) {
        uint64_t offset = (uintptr_t)block - (uintptr_t)list->items[i].start;

        if (offset < list->items[i].size_bytes && size_bytes <= list->items[i].size_bytes - offset)
            return true;
    }
    return false;
}

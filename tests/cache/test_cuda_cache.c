/*
 * Device buffers on the fake runtime, whose memory faults if the CPU touches it and whose copies
 * come late. What a real GPU can show too is in device/test_cuda_caching.c.
 */
#include "cache/cache_rig.h"
#include "cache/invariants.h"
#include "fake_cuda/fake_cuda.h"

#define ON_GPU "device.kind=cuda device.size=4M host.size=8M disk.path=. disk.size=32M "
#define ONLY_DISK ON_GPU "cache.device_size=0 cache.host_size=0"
#define BUFFER_BYTES (8 * SPW_MIB)

static struct cache_rig *rig;
static char *on_device;

static void begin(struct fake_cuda_machine machine, const char *settings)
{
    fake_cuda_reset(&machine);
    rig = cache_rig_open("%s", settings);
    assert_int_equal(cudaMalloc((void **)&on_device, BUFFER_BYTES), cudaSuccess);
}

static void end(void)
{
    assert_ok(spw_cache_clear(rig->cache));
    assert_ok(spw_cache_flush(rig->cache, PATIENCE_NS));

    const char *broken = cache_leftover(rig->cache);
    if (broken)
        fail_now("this does not hold: %s", broken);
    cache_rig_close(rig);
    cudaFree(on_device);
    assert_int_equal(fake_cuda_leaks(), 0);
    assert_int_equal(fake_cuda_counts().unrecorded_waits, 0);
}

/* Its buffers start at odd addresses. */
static struct test_batch *device_batch(uint64_t first_key, uint64_t count, uint64_t size_bytes)
{
    struct test_batch *batch = batch_create(first_key, count, size_bytes);

    batch->batch.flags = SPW_BATCH_ON_DEVICE;
    for (uint64_t i = 0; i < count; i++)
        batch->buffers[i].data = on_device + 1 + i * spw_align_up(size_bytes, 2);
    return batch;
}

/* On a GPU that has failed, a request does not even start. */
static int run(struct test_batch *batch, __typeof__(spw_cache_put) *start)
{
    int status = start(rig->cache, &batch->batch, &batch->request);

    for (uint64_t i = 0; i < batch->batch.key_count; i++)
        batch->statuses[i] = status;
    return status ? status : batch_wait(rig->cache, batch);
}

static int put_from_device(uint64_t first_key, uint64_t count, uint64_t size_bytes)
{
    struct test_batch *batch = device_batch(first_key, count, size_bytes);

    for (uint64_t i = 0; i < count; i++)
        payload_fill(fake_cuda_view(batch->buffers[i].data), size_bytes, first_key + i, 0);
    int status = run(batch, spw_cache_put);
    batch_destroy(batch);
    return status;
}

/* Whatever hits must be right. */
static int get_to_device(uint64_t first_key, uint64_t count, uint64_t size_bytes)
{
    struct test_batch *batch = device_batch(first_key, count, size_bytes);

    memset(fake_cuda_view(on_device), 0, count * (size_bytes + 1) + 1);
    int status = run(batch, spw_cache_get);
    for (uint64_t i = 0; i < count; i++)
        assert_true(batch->statuses[i] || payload_matches(fake_cuda_view(batch->buffers[i].data),
                                                          size_bytes, first_key + i, 0));
    batch_destroy(batch);
    return status;
}

static void many_loads_from_disk_with_late_copies_are_all_right(void **state)
{
    enum { KEY_COUNT = 250, BATCH_KEYS = 50, LOAD_COUNT = SANITIZED ? 1000 : 10000 };
    uint64_t seed = 1;

    begin((struct fake_cuda_machine){.max_delay_us = 100, .seed = 1}, ONLY_DISK);
    assert_ok(put_from_device(0, KEY_COUNT, 9001));
    for (int i = 0; i < LOAD_COUNT / BATCH_KEYS; i++)
        assert_ok(get_to_device(random_below(&seed, KEY_COUNT - BATCH_KEYS), BATCH_KEYS, 9001));
    assert_int_equal(cache_number(rig->cache, "disk.hits"), LOAD_COUNT);
    assert_int_equal(fake_cuda_counts().pageable_copies, 0);
    end();
}

static void blocks_pass_through_every_tier_untouched_by_the_cpu(void **state)
{
    static const char *const settings[] = {
        ONLY_DISK, ON_GPU "cache.device_size=2M cache.host_size=2M", ON_GPU "cache.host_size=0",
        ON_GPU "cache.device_size=0 cache.path=@ cache.disk_size=32M"};
    static const uint64_t sizes_bytes[] = {1, 4097, 70001, SPW_MIB + 4099};

    for (size_t i = 0; i < SPW_COUNT(settings); i++) {
        begin((struct fake_cuda_machine){.max_delay_us = 100, .seed = i}, settings[i]);
        for (size_t j = 0; j < SPW_COUNT(sizes_bytes); j++)
            assert_ok(put_from_device(10 * j, 5, sizes_bytes[j]));
        for (size_t j = 0; j < SPW_COUNT(sizes_bytes); j++) {
            assert_ok(get_to_device(10 * j, 5, sizes_bytes[j]));
            assert_ok(cache_get(rig->cache, 10 * j, 0, sizes_bytes[j]));
        }
        end();
    }
}

static void windows_that_cannot_be_pinned_are_reported_and_still_work(void **state)
{
    begin((struct fake_cuda_machine){.max_registered_bytes = 8 * SPW_MIB}, ONLY_DISK);
    assert_contains(manager_text(rig->manager, "fallback.cache.register"), "pageable");
    assert_ok(put_from_device(0, 4, 70001));
    assert_ok(get_to_device(0, 4, 70001));
    assert_true(fake_cuda_counts().pageable_copies > 0);
    end();
}

static void a_block_goes_to_the_host_if_the_gpu_has_no_memory(void **state)
{
    begin((struct fake_cuda_machine){.memory_bytes = BUFFER_BYTES + 4 * SPW_MIB}, ON_GPU);

    void *rest;
    assert_int_equal(cudaMalloc(&rest, 4 * SPW_MIB), cudaSuccess);
    assert_ok(put_from_device(0, 4, 70001));
    assert_int_equal(cache_tier_of(rig->cache, 0), SPW_TIER_HOST);
    assert_ok(get_to_device(0, 4, 70001));
    cudaFree(rest);
    end();
}

static void a_request_that_gets_no_event_fails_alone(void **state)
{
    begin((struct fake_cuda_machine){0}, ON_GPU);

    struct test_batch *batch = device_batch(0, 1, 100);
    assert_ok(put_from_device(1, 1, 100));
    assert_ok(get_to_device(1, 1, 100));
    fake_cuda_fail("cudaEventCreateWithFlags", 1, cudaErrorMemoryAllocation, false);
    assert_int_equal(spw_cache_put(rig->cache, &batch->batch, &batch->request), -ENOMEM);
    assert_ok(put_from_device(0, 1, 100));
    batch_destroy(batch);
    end();
}

static void a_gpu_that_fails_at_any_copy_gives_errors_and_no_wrong_bytes(void **state)
{
    for (uint64_t nth = 1; nth <= 16; nth += SANITIZED ? 5 : 1) {
        begin((struct fake_cuda_machine){.max_delay_us = 50, .seed = nth},
              nth % 2 ? ONLY_DISK : ON_GPU "cache.device_size=256K");
        cache_put_each(rig->cache, 0, 8, 70001);
        fake_cuda_fail("cudaMemcpyAsync", nth, cudaErrorLaunchFailure, true);

        int status = get_to_device(0, 8, 70001);
        if (!status)
            status = put_from_device(8, 8, 70001);
        assert_true(!status || status == -ENODEV);
        assert_int_equal(fake_cuda_counts().injected_failures, 1);
        for (uint64_t key = 0; key < 8; key++) {
            status = cache_get(rig->cache, key, 0, 70001);
            /* Only a block that had moved to the GPU is out of reach, or has been evicted there. */
            if (nth % 2 || (status != -ENODEV && status != -ENOENT))
                assert_ok(status);
        }
        end();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(many_loads_from_disk_with_late_copies_are_all_right),
        cmocka_unit_test(blocks_pass_through_every_tier_untouched_by_the_cpu),
        cmocka_unit_test(windows_that_cannot_be_pinned_are_reported_and_still_work),
        cmocka_unit_test(a_block_goes_to_the_host_if_the_gpu_has_no_memory),
        cmocka_unit_test(a_request_that_gets_no_event_fails_alone),
        cmocka_unit_test(a_gpu_that_fails_at_any_copy_gives_errors_and_no_wrong_bytes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* What a cache refuses, and its limits. */
#include "base/array.h"
#include "cache/cache_rig.h"

static struct cache_rig *rig;
static spw_cache *cache;

static int open_rig(void **state)
{
    rig = cache_rig_open("host.size=4M host.pages=4k");
    cache = rig->cache;
    return 0;
}

/* No refusal may leave anything behind. */
static int close_rig(void **state)
{
    assert_int_equal(cache_number(cache, "requests") + cache_number(cache, "leases"), 0);
    cache_rig_close(rig);
    return 0;
}

static void null_is_refused(void **state)
{
    struct spw_key key = {"k", 1};
    struct spw_batch batch = {.struct_size = sizeof batch};
    spw_cache *other;
    spw_stats *stats;
    uint64_t number;
    size_t count;
    int fd;
    const int statuses[] = {
        spw_cache_open(NULL, &rig->space, NULL, &other),
        spw_cache_open(rig->manager, NULL, NULL, &other),
        spw_cache_open(rig->manager, &rig->space, NULL, NULL),
        spw_cache_put(NULL, &batch, &number),
        spw_cache_get(cache, NULL, &number),
        spw_cache_prefetch(cache, &batch, NULL),
        spw_cache_wait(NULL, 1, 0, NULL, NULL),
        spw_cache_cancel(NULL, 1),
        spw_cache_next(NULL, 0, &number),
        spw_cache_next(cache, 0, NULL),
        spw_cache_descriptor(NULL, &fd),
        spw_cache_descriptor(cache, NULL),
        spw_cache_sizes(NULL, &key, 1, &number),
        spw_cache_sizes(cache, NULL, 1, &number),
        spw_cache_sizes(cache, &key, 1, NULL),
        spw_cache_match(NULL, &key, 1, &count),
        spw_cache_match(cache, NULL, 1, &count),
        spw_cache_match(cache, &key, 1, NULL),
        spw_cache_delete(NULL, &key, 1),
        spw_cache_delete(cache, NULL, 1),
        spw_cache_clear(NULL),
        spw_cache_lease(NULL, &key, NULL, &number),
        spw_cache_lease(cache, NULL, NULL, &number),
        spw_cache_lease(cache, &key, NULL, NULL),
        spw_cache_release(NULL, 1, NULL),
        spw_cache_flush(NULL, 0),
        spw_cache_stats(NULL, &stats),
        spw_cache_stats(cache, NULL),
    };

    for (size_t i = 0; i < SPW_COUNT(statuses); i++)
        if (statuses[i] != -EINVAL)
            fail_now("call %zu gave %d", i, statuses[i]);
    assert_ok(spw_cache_close(NULL));
}

static void no_keys_are_no_error(void **state)
{
    struct spw_batch batch = {.struct_size = sizeof batch};
    __typeof__(spw_cache_put) *const starts[] = {spw_cache_put, spw_cache_get, spw_cache_prefetch};
    spw_request request;
    size_t count = 1;

    for (size_t i = 0; i < SPW_COUNT(starts); i++) {
        assert_ok(starts[i](cache, &batch, &request));
        assert_ok(spw_cache_wait(cache, request, 0, NULL, NULL));
    }
    assert_ok(spw_cache_sizes(cache, NULL, 0, NULL));
    assert_ok(spw_cache_delete(cache, NULL, 0));
    assert_ok(spw_cache_match(cache, NULL, 0, &count));
    assert_int_equal(count, 0);
    assert_ok(spw_cache_flush(cache, 0));
}

static void one_bad_key_refuses_the_whole_call(void **state)
{
    static const char text[SPW_MAX_KEY_BYTES + 1];
    const struct spw_key bad[] = {{text, 0}, {NULL, 1}, {text, sizeof text}, {text, UINT64_MAX}};
    struct test_batch *batch = batch_create(0, 2, 10);
    uint64_t number;
    size_t count;

    assert_ok(cache_put(cache, 0, 1, 10));
    for (size_t i = 0; i < SPW_COUNT(bad); i++) {
        batch->keys[1] = bad[i];
        assert_fails(spw_cache_put(cache, &batch->batch, &number), -EINVAL, "key 1 ");
        assert_fails(spw_cache_sizes(cache, batch->keys, 2, batch->sizes_bytes), -EINVAL, "512");
        assert_fails(spw_cache_match(cache, batch->keys, 2, &count), -EINVAL, "key 1 ");
        assert_fails(spw_cache_delete(cache, batch->keys, 2), -EINVAL, "key 1 ");
        assert_fails(spw_cache_lease(cache, &bad[i], NULL, &number), -EINVAL, "a key has 1 to");
    }
    assert_ok(cache_get(cache, 0, 1, 10));
    batch_destroy(batch);
}

#define assert_refused(part, ...)                                          \
    do {                                                                   \
        struct spw_batch bad = {sizeof bad, &key, __VA_ARGS__};            \
        assert_fails(spw_cache_put(cache, &bad, &request), -EINVAL, part); \
        assert_fails(spw_cache_get(cache, &bad, &request), -EINVAL, part); \
    } while (0)

static void bad_batches_are_refused(void **state)
{
    char byte;
    struct spw_key key = {"k", 1};
    struct spw_buffer fine = {&byte, 1}, null = {NULL, 1};
    struct spw_buffer huge[] = {{&byte, SPW_GIB << 10}, {&byte, 1}, {&byte, UINT64_MAX}};
    const uint64_t two = 2, endless = UINT64_MAX;
    spw_request request;

    assert_refused("split it", SPW_MAX_BATCH_KEYS + 1, .buffers = &fine);
    assert_refused("buffers are NULL", 1, .buffers = NULL);
    assert_refused("buffer 0 of key 0 is NULL", 1, .buffers = &null);
    assert_refused("over 1 TiB", 1, huge, .buffer_counts = &two);
    assert_refused("over 1 TiB", 1, huge + 1, .buffer_counts = &two);
    assert_refused("split it", 1, &fine, .buffer_counts = &endless);
    assert_refused("unknown flags", 1, &fine, .flags = 4);
    assert_refused("unknown hint", 1, &fine, .hint = 3);
    assert_refused("needs SPW_BATCH_CHAIN", 1, &fine, .after = key);
    assert_refused("`after`", 1, &fine, .flags = SPW_BATCH_CHAIN, .after = {NULL, 1});
    assert_refused("no device", 1, &fine, .flags = SPW_BATCH_ON_DEVICE);
}

static void a_namespace_needs_a_model_and_has_480_bytes(void **state)
{
    char text[481] = "";
    spw_cache *other;

    rig->space = (struct spw_namespace){.struct_size = sizeof rig->space};
    assert_fails(cache_rig_try_open(rig, "", &other), -EINVAL, "model");
    rig->space.model = text;
    assert_fails(cache_rig_try_open(rig, "", &other), -EINVAL, "model");
    memset(text, 'm', 480);
    assert_ok(cache_rig_try_open(rig, "", &other));
    assert_ok(spw_cache_close(other));
    rig->space.layout = "x";
    assert_fails(cache_rig_try_open(rig, "", &other), -EINVAL, "480 bytes");
}

static void options_come_from_the_manager_unless_they_are_given(void **state)
{
    spw_manager *manager = open_manager("device.kind=none host.size=2M cache.max_blocks=2");
    spw_options *options = make_options("cache.max_blocks=3");

    for (uint64_t count = 2; count <= 3; count++) {
        spw_cache *other;

        assert_ok(spw_cache_open(manager, &rig->space, count == 2 ? NULL : options, &other));
        cache_put_each(other, 0, 5, 10);
        assert_int_equal(cache_number(other, "blocks"), count);
        assert_ok(spw_cache_close(other));
    }
    spw_options_destroy(options);
    spw_manager_close(manager);
}

static void sizes_that_leave_no_room_or_ask_too_much_are_refused(void **state)
{
    spw_cache *other;

    assert_fails(cache_rig_try_open(rig, "cache.host_size=0", &other), -EINVAL, "room in no tier");
    assert_fails(cache_rig_try_open(rig, "cache.disk_size=1M", &other), -E2BIG, "set disk.path");
    assert_fails(cache_rig_try_open(rig, "cache.disk_size=100", &other), -EINVAL, "only 100 B");
    assert_fails(cache_rig_try_open(rig, "cache.host_size=4095", &other), -EINVAL, "host_size is");
    assert_fails(cache_rig_try_open(rig, "cache.device_size=1", &other), -EINVAL, "device_size is");

    struct cache_rig *on_disk = cache_rig_open("disk.path=. disk.size=4M");
    assert_int_equal(cache_number(on_disk->cache, "disk.size_bytes"), 4 * SPW_MIB);
    assert_fails(cache_rig_try_open(on_disk, "cache.disk_size=5M", &other), -E2BIG, "disk.size");
    assert_int_equal(cache_rig_try_open(on_disk, "cache.disk_size=1M", &other), -EAGAIN);
    assert_fails(cache_rig_try_open(on_disk, "", &other), -EAGAIN, "give each cache");
    cache_rig_reopen(on_disk, "cache.disk_size=3M");
    assert_ok(cache_rig_try_open(on_disk, "", &other));
    assert_int_equal(cache_number(other, "disk.size_bytes"), SPW_MIB);
    assert_ok(spw_cache_close(other));
    cache_rig_close(on_disk);
}

static void assert_put_fails(const char *settings, int status, const char *part)
{
    struct cache_rig *small = cache_rig_open("%s", settings);

    assert_fails(cache_put(small->cache, 0, 0, 3 * SPW_MIB), status, part);
    cache_rig_close(small);
}

static void a_put_that_can_never_succeed_names_the_limit_that_binds(void **state)
{
    assert_put_fails("host.size=2M", -E2BIG, "raise host.size");
    assert_put_fails("host.size=2M cache.host_size=1G", -E2BIG, "raise host.size");
    assert_put_fails("host.size=2M cache.host_size=1M", -E2BIG, "raise cache.host_size");
    assert_put_fails("disk.path=. disk.size=2M", -E2BIG, "raise disk.size");
    assert_put_fails("disk.path=. cache.disk_size=2M", -E2BIG, "raise cache.disk_size");
    assert_put_fails("disk.path=. disk.size=4M cache.write_budget=2M", -EDQUOT,
                     "than all of the cache.write_budget");
}

static void a_put_says_that_another_cache_may_hold_its_room(void **state)
{
    struct cache_rig *first = cache_rig_open("host.size=2M");
    spw_cache *second;

    assert_ok(cache_rig_try_open(first, "", &second));
    assert_ok(cache_put(first->cache, 0, 0, 2 * SPW_MIB));
    assert_fails(cache_put(second, 0, 0, 100), -EAGAIN, "other caches");
    assert_ok(spw_cache_close(second));
    cache_rig_close(first);
}

static void stale_foreign_and_confused_handles_are_refused(void **state)
{
    struct test_batch *batch = batch_create(0, 1, 10);
    spw_cache *other;

    assert_ok(cache_rig_try_open(rig, "", &other));
    assert_ok(batch_run(cache, batch, spw_cache_put));
    assert_ok(cache_put(other, 0, 0, 10));
    spw_request stale = batch->request;
    spw_lease lease = cache_lease(cache, 0, NULL), foreign = cache_lease(other, 0, NULL);
    assert_ok(spw_cache_get(cache, &batch->batch, &batch->request));

    const uint64_t wrong[] = {0, stale, foreign, UINT64_MAX, lease};
    for (size_t i = 0; i < SPW_COUNT(wrong); i++) {
        assert_fails(spw_cache_wait(cache, wrong[i], 0, NULL, NULL), -EINVAL, "no such request");
        assert_fails(spw_cache_cancel(cache, wrong[i]), -EINVAL, "no such request");
        assert_fails(spw_cache_release(cache, wrong[i] == lease ? batch->request : wrong[i], NULL),
                     -EINVAL, "no such lease");
    }
    assert_int_equal(spw_cache_wait(other, batch->request, 0, NULL, NULL), -EINVAL);
    assert_ok(batch_wait(cache, batch));
    assert_ok(spw_cache_release(cache, lease, NULL));
    assert_int_equal(spw_cache_release(cache, lease, NULL), -EINVAL);
    assert_ok(spw_cache_close(other));
    batch_destroy(batch);
}

static void a_key_in_a_message_stays_short_text(void **state)
{
    char text[SPW_MAX_KEY_BYTES] = "a'\\\n\033";
    spw_lease lease;

    assert_fails(spw_cache_lease(cache, &(struct spw_key){text, sizeof text}, NULL, &lease),
                 -ENOENT, "'a\\x27\\x5c\\x0a\\x1b\\x00");
    assert_contains(spw_last_error(), "...' is not in the cache");
}

#define rig_test(test) cmocka_unit_test_setup_teardown(test, open_rig, close_rig)

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(null_is_refused),
        rig_test(no_keys_are_no_error),
        rig_test(one_bad_key_refuses_the_whole_call),
        rig_test(bad_batches_are_refused),
        rig_test(a_namespace_needs_a_model_and_has_480_bytes),
        rig_test(options_come_from_the_manager_unless_they_are_given),
        rig_test(sizes_that_leave_no_room_or_ask_too_much_are_refused),
        rig_test(a_put_that_can_never_succeed_names_the_limit_that_binds),
        rig_test(a_put_says_that_another_cache_may_hold_its_room),
        rig_test(stale_foreign_and_confused_handles_are_refused),
        rig_test(a_key_in_a_message_stays_short_text),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}

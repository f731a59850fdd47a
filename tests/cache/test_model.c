/*
 * Random calls on random tiers, against models. SPILLWAY_MODEL_SEEDS says how many scenes to try,
 * and SPILLWAY_MODEL_SEED which is the first.
 */
/* doubles: support/faulty_disk */
#include <inttypes.h>
#include <unistd.h>

#include "cache/model_user.h"
#include "support/faulty_disk.h"

/* What a cache holds whose only reason to evict is cache.max_blocks. */
struct reference {
    struct scene scene;
    uint64_t seed, clock, checked_count;
    model_version versions[MOST_KEYS];
    uint64_t last_uses[MOST_KEYS];
};

__typeof__(fdatasync) __real_fdatasync;

int __wrap_fdatasync(int fd)
{
    errno = EIO;
    return model_syncs_fail ? -1 : __real_fdatasync(fd);
}

static uint64_t size_in(const struct reference *reference, unsigned key)
{
    return version_size(&reference->scene, key, reference->versions[key]);
}

static void note_put(struct reference *reference, unsigned key, model_version version)
{
    unsigned count = 0, oldest = key;

    reference->versions[key] = version;
    reference->last_uses[key] = ++reference->clock;
    for (unsigned other = 0; other < MOST_KEYS; other++) {
        count += reference->versions[other] != NO_VERSION;
        if (reference->versions[other] &&
            reference->last_uses[other] < reference->last_uses[oldest])
            oldest = other;
    }
    if (reference->scene.max_blocks && count > reference->scene.max_blocks)
        reference->versions[oldest] = NO_VERSION;
}

static void compare_key(struct reference *reference, const struct order *order, unsigned i)
{
    const struct scene *scene = &reference->scene;
    const struct parcel *parcel = &order->parcels[i];
    unsigned key = parcel->key;
    int expected = 0;

    if (order->kind == ORDER_PUT)
        note_put(reference, key, parcel->version);
    if (!reference->versions[key])
        expected = -ENOENT;
    else if (order->kind == ORDER_GET && size_in(reference, key) > parcel->room_bytes)
        expected = -EMSGSIZE;
    require(scene, order->statuses[i] == expected, "key %u of a request of kind %d gave %d: %s",
            key, order->kind, order->statuses[i], spw_last_error());
    require(scene, order->sizes_bytes[i] == size_in(reference, key), "key %u has the wrong size",
            key);
    if (expected || order->kind != ORDER_GET)
        return;
    require(scene, parcel_holds(parcel, scene, reference->versions[key]), "key %u has wrong bytes",
            key);
    reference->last_uses[key] = ++reference->clock;
    reference->checked_count++;
}

static void compare_request(struct reference *reference, enum order_kind kind)
{
    struct order order;

    order_make(&order, &reference->scene, kind, &reference->seed);
    order_start(&order, &reference->scene, &reference->seed);
    order_wait(&order, &reference->scene, PATIENCE_NS);
    for (unsigned i = 0; i < order.count; i++)
        compare_key(reference, &order, i);
    order_free(&order);
}

static void compare_lease(struct reference *reference, unsigned key)
{
    const struct scene *scene = &reference->scene;
    struct spw_lease_info info = {.struct_size = sizeof info};
    spw_lease lease;

    int status = spw_cache_lease(scene->cache, &scene->keys[key], &info, &lease);
    require(scene, status == (reference->versions[key] ? 0 : -ENOENT), "a lease gave %d", status);
    if (status)
        return;
    require(scene, info.size_bytes == size_in(reference, key), "a lease has the wrong size");
    if (info.tier != SPW_TIER_DISK) {
        const char *bytes = version_bytes(scene, key, reference->versions[key]);

        require(scene, !memcmp(info.data, bytes, info.size_bytes), "a lease has wrong bytes");
        reference->last_uses[key] = ++reference->clock;
    }
    require_ok(scene, spw_cache_release(scene->cache, lease, NULL));
}

static void compare_index(const struct reference *reference)
{
    const struct scene *scene = &reference->scene;
    uint64_t sizes_bytes[MOST_KEYS];
    size_t leading_count, expected_count = 0;

    require_ok(scene, spw_cache_sizes(scene->cache, scene->keys, scene->key_count, sizes_bytes));
    require_ok(scene, spw_cache_match(scene->cache, scene->keys, scene->key_count, &leading_count));
    for (unsigned key = 0; key < scene->key_count; key++) {
        require(scene, sizes_bytes[key] == size_in(reference, key),
                "key %u has %" PRId64 " bytes, and not %" PRId64, key, sizes_bytes[key],
                size_in(reference, key));
        expected_count += expected_count == key && reference->versions[key];
    }
    require(scene, leading_count == expected_count, "the match is %zu long", leading_count);
}

static void take_step(struct reference *reference)
{
    struct scene *scene = &reference->scene;
    uint64_t choice = random_below(&reference->seed, 100);
    unsigned key = random_below(&reference->seed, scene->key_count);

    if (choice < 80) {
        compare_request(reference, choice < 35   ? ORDER_PUT
                                   : choice < 70 ? ORDER_GET
                                                 : ORDER_PREFETCH);
    } else if (choice < 87) {
        compare_lease(reference, key);
    } else if (choice < 94) {
        require_ok(scene, spw_cache_delete(scene->cache, &scene->keys[key], 1));
        reference->versions[key] = NO_VERSION;
    } else if (choice < 97) {
        require_ok(scene, spw_cache_flush(scene->cache, PATIENCE_NS));
    } else if (choice < 99 && scene->has_store) {
        scene_reopen(scene);
    } else if (choice == 99) {
        require_ok(scene, spw_cache_clear(scene->cache));
        memset(reference->versions, 0, sizeof reference->versions);
    }
}

static void disturb_disk(uint64_t seed)
{
    disk_faults.seed = seed;
    disk_faults.max_delay_us = random_below(&seed, 2) * 300;
    disk_faults.stutters = !random_below(&seed, 3);
}

static uint64_t run_alone(uint64_t seed)
{
    struct reference reference = {.seed = ~seed};

    scene_begin(&reference.scene, seed, true);
    for (int i = 0; i < 100; i++) {
        take_step(&reference);
        compare_index(&reference);
        scene_check_invariants(&reference.scene);
    }
    scene_end(&reference.scene);
    return reference.checked_count;
}

static void reopen(struct scene *scene, struct history *history)
{
    uint64_t since = history_tick(history);

    scene_reopen(scene);
    for (unsigned key = 0; !scene->has_store && key < scene->key_count; key++)
        history_ended(history, key, history_add(history, key, NO_VERSION, since), true);
}

static uint64_t run_together(uint64_t seed)
{
    struct scene scene;
    struct history history;

    scene_begin(&scene, seed, false);
    history_begin(&history);
    uint64_t checked_count = run_users(&scene, &history, 60, ~seed);
    reopen(&scene, &history);
    checked_count += run_users(&scene, &history, 30, -seed);

    disk_faults.read_error = 0;
    disk_faults.write_error = 0;
    disk_faults.garbles = false;
    history_end(&history);
    scene_end(&scene);
    return checked_count;
}

static uint64_t number_from(const char *variable, uint64_t otherwise)
{
    const char *text = getenv(variable);

    return text ? strtoull(text, NULL, 10) : otherwise;
}

static void for_each_seed(uint64_t (*run)(uint64_t seed))
{
    uint64_t first = number_from("SPILLWAY_MODEL_SEED", 1), checked_count = 0;
    uint64_t count = number_from("SPILLWAY_MODEL_SEEDS", SANITIZED ? 4 : 16);

    for (uint64_t seed = first; seed < first + count; seed++) {
        disturb_disk(spw_mix(seed));
        checked_count += run(seed);
    }
    print_message("%" PRIu64 " scenes, %" PRIu64 " blocks checked\n", count, checked_count);
    assert_true(checked_count > 0);
}

static void one_thread_finds_just_what_a_map_with_lru_holds(void **state)
{
    for_each_seed(run_alone);
}

static void many_threads_find_only_whole_and_current_blocks(void **state)
{
    for_each_seed(run_together);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_thread_finds_just_what_a_map_with_lru_holds),
        cmocka_unit_test(many_threads_find_only_whole_and_current_blocks),
    };

    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "cache/model_scene.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/array.h"
#include "cache/invariants.h"

#define ROOMY_BYTES (32 * SPW_MIB)
#define LARGEST_BYTES (1300 * SPW_KIB) /* more than a window, or a small tier's slab */
#define PAGE_BYTES (4 * SPW_KIB)

enum { VERSION_COUNT = 12, UNTOUCHED = 0xa5 };

/* Each key and each version is a stretch of this. */
static uint64_t noise[2 * LARGEST_BYTES / sizeof(uint64_t)];

void scene_fail(const struct scene *scene, const char *format, ...)
{
    va_list arguments;

    fprintf(stderr, "SPILLWAY_MODEL_SEED=%" PRIu64 " (%s%s%s%s): ", scene->seed, scene->settings,
            scene->has_leases ? ", leases" : "", scene->has_pools ? ", pools" : "",
            scene->has_faults ? ", faults" : "");
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    if (scene->has_store)
        unlink(scene->store_path);
    abort();
}

void scene_check_invariants(const struct scene *scene)
{
    const char *broken = cache_broken_invariant(scene->cache);

    require(scene, !broken, "this does not hold: %s", broken);
}

static uint64_t hash_of(const struct scene *scene, unsigned key, model_version version)
{
    return spw_mix(spw_mix(scene->seed) + key * VERSION_COUNT * 2 + version);
}

/* Pairs of versions have the same size, so that only their bytes tell them apart. */
uint64_t version_size(const struct scene *scene, unsigned key, model_version version)
{
    uint64_t seed = hash_of(scene, key, version | 1);
    uint64_t size_bytes = random_below(&seed, scene->most_bytes + 1);

    if (version == NO_VERSION)
        return SPW_ABSENT;
    size_bytes >>= random_below(&seed, 2) ? random_below(&seed, 10) : 0;
    return random_below(&seed, 4) ? size_bytes : spw_round_down(size_bytes, PAGE_BYTES);
}

const char *version_bytes(const struct scene *scene, unsigned key, model_version version)
{
    return (const char *)noise + hash_of(scene, key, version) % LARGEST_BYTES;
}

__attribute__((format(printf, 2, 3))) static void set(struct scene *scene, const char *format, ...)
{
    size_t length = strlen(scene->settings);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(scene->settings + length, sizeof scene->settings - length, format, arguments);
    va_end(arguments);
}

static uint64_t choose_size(const struct scene *scene, bool is_lowest, uint64_t *seed)
{
    uint64_t size_bytes = (scene->most_bytes + PAGE_BYTES) * (1 + random_below(seed, 16)) / 2;

    if (is_lowest && scene->is_roomy)
        return ROOMY_BYTES;
    return spw_align_up(spw_min(size_bytes, 4 * SPW_MIB), PAGE_BYTES);
}

static void choose_disk(struct scene *scene, uint64_t *seed)
{
    uint64_t size_bytes = choose_size(scene, true, seed);

    if (scene->has_store) {
        snprintf(scene->store_path, sizeof scene->store_path, "%s/spillway-model-%d",
                 test_directory(), getpid());
        unlink(scene->store_path);
        set(scene, " cache.path=%s", scene->store_path);
        set(scene, " cache.disk_size=%" PRIu64, spw_max(size_bytes, SPW_MIB));
        scene->sure_bytes = spw_max(size_bytes, SPW_MIB) / 2;
    } else {
        set(scene, " disk.path=. disk.size=%" PRIu64, size_bytes + 8 * SPW_MIB);
        set(scene, " cache.disk_size=%" PRIu64, size_bytes);
        scene->sure_bytes = spw_max(scene->sure_bytes, size_bytes);
    }
    set(scene, " disk.engine=%s", random_below(seed, 2) ? "auto" : "threads");
    set(scene, " disk.chunk_size=256K disk.queue_depth=%d", 1 << random_below(seed, 4));
    if (scene->has_budget)
        set(scene, " cache.write_budget=%" PRIu64 " cache.write_period=%s",
            4 * choose_size(scene, false, seed), random_below(seed, 4) ? "5ms" : "1h");
}

static void choose_tiers(struct scene *scene, uint64_t *seed)
{
    uint64_t host_bytes = scene->has_host ? choose_size(scene, !scene->has_disk, seed) : 0;
    uint64_t device_bytes = choose_size(scene, !scene->has_disk && !scene->has_host, seed);

    /* There is room for staging, and not much for a pool to take without recalling it. */
    set(scene, "host.pages=thp host.lock=false host.size=%" PRIu64 " cache.host_size=%" PRIu64,
        spw_align_up(host_bytes + 1, 2 * SPW_MIB) + scene->has_device * 4 * SPW_MIB, host_bytes);
    set(scene, " device.kind=%s", scene->has_device ? "emulated" : "none");
    if (scene->has_device)
        set(scene, " device.size=%" PRIu64 " cache.device_size=%" PRIu64,
            spw_align_up(device_bytes, 2 * SPW_MIB), device_bytes);
    scene->sure_bytes = scene->has_host || scene->has_disk ? host_bytes : device_bytes;
    if (scene->has_disk)
        choose_disk(scene, seed);
}

static void choose_keys(struct scene *scene, uint64_t *seed)
{
    scene->key_count = 2 + random_below(seed, random_below(seed, 2) ? MOST_KEYS - 1 : 6);
    for (unsigned i = 0; i < scene->key_count; i++) {
        uint64_t most_bytes = random_below(seed, 4) ? 8 : SPW_MAX_KEY_BYTES - 3;

        scene->keys[i] = (struct spw_key){&noise[i], 4 + random_below(seed, most_bytes)};
    }
}

static void open_cache(struct scene *scene)
{
    struct spw_namespace space = {sizeof space, .model = "model"};

    require_ok(scene, spw_cache_open(scene->manager, &space, NULL, &scene->cache));
}

void scene_begin(struct scene *scene, uint64_t seed, bool is_exact)
{
    static const uint64_t sizes[] = {3000, 20000, 150000, 150000, LARGEST_BYTES};

    for (uint64_t i = noise[0] ? SPW_COUNT(noise) : 0; i < SPW_COUNT(noise); i++)
        noise[i] = spw_mix(i + 1);
    *scene = (struct scene){.seed = seed};
    scene->has_device = random_below(&seed, 2);
    scene->has_disk = random_below(&seed, 4);
    scene->has_host = random_below(&seed, 4) || !(scene->has_device || scene->has_disk);
    scene->has_store = scene->has_disk && random_below(&seed, 2);
    scene->is_roomy = is_exact || !random_below(&seed, 4);
    scene->has_leases = !is_exact && random_below(&seed, 2);
    scene->has_pools = !scene->is_roomy && !random_below(&seed, 4);
    scene->has_budget = !scene->is_roomy && scene->has_disk && !random_below(&seed, 5);
    scene->has_faults = !scene->is_roomy && scene->has_disk && !random_below(&seed, 4);
    scene->most_bytes = sizes[random_below(&seed, SPW_COUNT(sizes) - scene->is_roomy)];

    choose_keys(scene, &seed);
    choose_tiers(scene, &seed);
    if (is_exact ? random_below(&seed, 2) : !scene->is_roomy && !random_below(&seed, 4)) {
        scene->max_blocks = 1 + random_below(&seed, scene->key_count);
        set(scene, " cache.max_blocks=%u", scene->max_blocks);
    }
    if ((is_exact && scene->max_blocks) || !random_below(&seed, 3))
        set(scene, " cache.policy=lru");
    require_ok(scene, try_open_manager(scene->settings, &scene->manager));
    open_cache(scene);
}

void scene_reopen(struct scene *scene)
{
    int status = spw_cache_close(scene->cache);

    require(scene, !status || (scene->has_store && (scene->has_budget || scene->has_faults)),
            "closing gave %d: %s", status, spw_last_error());
    open_cache(scene);
    scene_check_invariants(scene);
}

void scene_end(struct scene *scene)
{
    if (scene->has_faults) /* the first flush may still tell of what those have lost */
        spw_cache_flush(scene->cache, PATIENCE_NS);
    require_ok(scene, spw_cache_clear(scene->cache));
    require_ok(scene, spw_cache_flush(scene->cache, PATIENCE_NS));

    const char *broken = cache_leftover(scene->cache);
    require(scene, !broken, "once it is empty, this does not hold: %s", broken);
    require_ok(scene, spw_cache_close(scene->cache));
    spw_manager_close(scene->manager);
    if (scene->has_store)
        unlink(scene->store_path);
}

static void make_buffers(struct parcel *parcel, uint64_t room_bytes, uint64_t *seed)
{
    uint64_t unit_bytes = random_below(seed, 2) ? PAGE_BYTES : 1, offset = 0;

    parcel->room_bytes = room_bytes;
    parcel->piece_count =
        random_below(seed, 2) ? !!room_bytes : 1 + random_below(seed, MOST_PIECES);
    parcel->memory_bytes = spw_align_up(room_bytes, PAGE_BYTES) + MOST_PIECES * PAGE_BYTES;
    parcel->memory = aligned_alloc(PAGE_BYTES, parcel->memory_bytes);
    if (!parcel->memory)
        abort();
    memset(parcel->memory, UNTOUCHED, parcel->memory_bytes);
    for (uint64_t i = 0; i < parcel->piece_count; i++) {
        uint64_t size_bytes = i + 1 < parcel->piece_count
                                  ? spw_round_down(random_below(seed, room_bytes + 1), unit_bytes)
                                  : room_bytes;

        offset += spw_round_down(random_below(seed, 2) * PAGE_BYTES * 999 / 1000, unit_bytes);
        parcel->pieces[i] = (struct spw_buffer){parcel->memory + offset, size_bytes};
        offset += size_bytes;
        room_bytes -= size_bytes;
    }
}

static void fill(const struct parcel *parcel, char *memory, const char *bytes, uint64_t size_bytes)
{
    for (uint64_t i = 0; i < parcel->piece_count; i++) {
        uint64_t part_bytes = spw_min(parcel->pieces[i].size_bytes, size_bytes);

        memcpy(memory + ((char *)parcel->pieces[i].data - parcel->memory), bytes, part_bytes);
        bytes += part_bytes;
        size_bytes -= part_bytes;
    }
}

bool parcel_holds(const struct parcel *parcel, const struct scene *scene, model_version version)
{
    char *expected = malloc(parcel->memory_bytes);
    if (!expected)
        abort();

    memset(expected, UNTOUCHED, parcel->memory_bytes);
    fill(parcel, expected, version_bytes(scene, parcel->key, version),
         version_size(scene, parcel->key, version));
    bool is_same = !memcmp(expected, parcel->memory, parcel->memory_bytes);
    free(expected);
    return is_same;
}

void order_make(struct order *order, const struct scene *scene, enum order_kind kind,
                uint64_t *seed)
{
    *order = (struct order){kind, .count = 1 + random_below(seed, MOST_BATCH_KEYS)};
    for (struct parcel *parcel = order->parcels; parcel < order->parcels + order->count; parcel++) {
        parcel->key = random_below(seed, 1 + random_below(seed, scene->key_count));
        parcel->version = 1 + random_below(seed, 1 + random_below(seed, VERSION_COUNT));

        uint64_t size_bytes = version_size(scene, parcel->key, parcel->version);
        if (kind == ORDER_GET)
            make_buffers(parcel, random_below(seed, 8) ? scene->most_bytes : size_bytes, seed);
        if (kind != ORDER_PUT)
            continue;
        make_buffers(parcel, size_bytes, seed);
        fill(parcel, parcel->memory, version_bytes(scene, parcel->key, parcel->version),
             size_bytes);
    }
}

void order_start(struct order *order, const struct scene *scene, uint64_t *seed)
{
    static __typeof__(spw_cache_put) *const calls[] = {spw_cache_put, spw_cache_get,
                                                       spw_cache_prefetch};
    struct spw_key keys[MOST_BATCH_KEYS];
    struct spw_buffer buffers[MOST_BATCH_KEYS * MOST_PIECES], *next = buffers;
    uint64_t counts[MOST_BATCH_KEYS];
    struct spw_batch batch = {sizeof batch, keys, order->count, buffers, counts, .hint = 0};

    for (unsigned i = 0; i < order->count; i++) {
        keys[i] = scene->keys[order->parcels[i].key];
        counts[i] = order->parcels[i].piece_count;
        next = mempcpy(next, order->parcels[i].pieces, counts[i] * sizeof *next);
    }
    batch.hint = random_below(seed, SPW_HINT_DROP + 1);
    batch.flags = random_below(seed, 2) * SPW_BATCH_CHAIN;
    if (batch.flags && random_below(seed, 2))
        batch.after = scene->keys[random_below(seed, scene->key_count)];
    if (scene->has_device && random_below(seed, 2))
        batch.flags |= SPW_BATCH_ON_DEVICE;
    require_ok(scene, calls[order->kind](scene->cache, &batch, &order->request));
}

bool order_wait(struct order *order, const struct scene *scene, uint64_t timeout_ns)
{
    int expected = 0, status = spw_cache_wait(scene->cache, order->request, timeout_ns,
                                              order->statuses, order->sizes_bytes);
    if (status == -ETIMEDOUT) {
        require(scene, timeout_ns < PATIENCE_NS, "a request of kind %d hangs", order->kind);
        return false;
    }
    for (unsigned i = 0; i < order->count; i++)
        if (order->statuses[i] && (!expected || expected == -ENOENT))
            expected = order->statuses[i];
    require(scene, status == expected, "waiting gave %d, and not %d", status, expected);
    return true;
}

void order_free(struct order *order)
{
    for (unsigned i = 0; i < order->count; i++)
        free(order->parcels[i].memory);
    order->count = 0;
}

#include "cache/model_user.h"

#include <inttypes.h>
#include <poll.h>

#include "cache/invariants.h"
#include "support/faulty_disk.h"

enum { MOST_USERS = 4, MOST_ERRANDS = 4, MOST_HOLDS = 3 };

/* A request under way, unless its order has no keys. */
struct errand {
    struct order order;
    uint64_t since;
    size_t changes[MOST_BATCH_KEYS];
    bool is_cancelled;
};

struct hold {
    spw_lease lease;
    struct spw_lease_info info;
    unsigned key;
    uint64_t versions;
};

struct user {
    const struct scene *scene;
    struct history *history;
    uint64_t seed, checked_count;
    unsigned step_count;
    pthread_t thread;
    struct errand errands[MOST_ERRANDS];
    struct hold holds[MOST_HOLDS];
};

atomic_bool model_syncs_fail;

static unsigned any_key(struct user *user)
{
    return random_below(&user->seed, user->scene->key_count);
}

/* The versions of that size that a reader may have found. There must be one. */
static uint64_t versions_of_size(struct user *user, unsigned key, uint64_t since,
                                 uint64_t size_bytes)
{
    const struct scene *scene = user->scene;
    uint64_t versions = history_versions(user->history, key, since) | !scene->is_roomy, kept = 0;

    for (model_version version = 0; versions >> version; version++)
        if (version_size(scene, key, version) == size_bytes)
            kept |= versions & UINT64_C(1) << version;
    require(scene, kept, "key %u has %" PRId64 " bytes, as none of the versions %#" PRIx64 " does",
            key, size_bytes, versions);
    return kept;
}

static bool is_explained(const struct scene *scene, const struct errand *errand, unsigned i)
{
    const struct order *order = &errand->order;

    switch (order->statuses[i]) {
    case 0:
        return true;
    case -ENOENT:
        return order->kind != ORDER_PUT && order->sizes_bytes[i] == SPW_ABSENT;
    case -EMSGSIZE:
        return order->kind == ORDER_GET && order->sizes_bytes[i] > order->parcels[i].room_bytes;
    case -ECANCELED:
        return errand->is_cancelled;
    case -E2BIG:
        return order->kind == ORDER_PUT && order->sizes_bytes[i] > scene->sure_bytes;
    case -EAGAIN:
        return order->kind != ORDER_GET && (scene->has_leases || scene->has_pools);
    case -EDQUOT:
        return order->kind == ORDER_PUT && scene->has_budget;
    case -EBADMSG:
        return order->kind != ORDER_PUT && scene->has_faults;
    case -EIO:
        return scene->has_faults;
    default:
        return false;
    }
}

static void judge_fetch(struct user *user, const struct errand *errand, unsigned i)
{
    const struct parcel *parcel = &errand->order.parcels[i];
    int status = errand->order.statuses[i];

    if (status && status != -ENOENT && status != -EMSGSIZE)
        return;

    uint64_t versions =
        versions_of_size(user, parcel->key, errand->since, errand->order.sizes_bytes[i]);
    if (status || errand->order.kind != ORDER_GET)
        return;
    user->checked_count++;
    for (model_version version = 1; versions >> version; version++)
        if (versions >> version & 1 && parcel_holds(parcel, user->scene, version))
            return;
    scene_fail(user->scene, "key %u gave none of the versions %#" PRIx64, parcel->key, versions);
}

static void collect(struct user *user, struct errand *errand, uint64_t timeout_ns)
{
    struct order *order = &errand->order;

    if (!order->count || !order_wait(order, user->scene, timeout_ns))
        return;
    for (unsigned i = 0; i < order->count; i++) {
        require(user->scene, is_explained(user->scene, errand, i),
                "%" PRId64 " bytes in a request of kind %d gave %d: %s", order->sizes_bytes[i],
                order->kind, order->statuses[i], spw_last_error());
        if (order->kind == ORDER_PUT)
            history_ended(user->history, order->parcels[i].key, errand->changes[i],
                          !order->statuses[i]);
        else
            judge_fetch(user, errand, i);
    }
    order_free(order);
}

static struct errand *any_errand(struct user *user)
{
    return &user->errands[random_below(&user->seed, MOST_ERRANDS)];
}

static void start(struct user *user, enum order_kind kind)
{
    struct errand *errand = any_errand(user);
    struct order *order = &errand->order;

    collect(user, errand, PATIENCE_NS);
    order_make(order, user->scene, kind, &user->seed);
    errand->since = history_tick(user->history);
    for (unsigned i = 0; kind == ORDER_PUT && i < order->count; i++)
        errand->changes[i] = history_add(user->history, order->parcels[i].key,
                                         order->parcels[i].version, errand->since);
    order_start(order, user->scene, &user->seed);
    for (unsigned i = 0; kind == ORDER_PUT && i < order->count; i++)
        history_called(user->history, order->parcels[i].key, errand->changes[i]);

    errand->is_cancelled = !random_below(&user->seed, 10);
    if (errand->is_cancelled)
        require_ok(user->scene, spw_cache_cancel(user->scene->cache, order->request));
    if (!random_below(&user->seed, 3))
        collect(user, errand, PATIENCE_NS);
}

static void put(struct user *user)
{
    start(user, ORDER_PUT);
}

static void get(struct user *user)
{
    start(user, ORDER_GET);
}

static void prefetch(struct user *user)
{
    start(user, ORDER_PREFETCH);
}

static void cancel(struct user *user)
{
    struct errand *errand = any_errand(user);

    errand->is_cancelled = true;
    if (errand->order.count)
        require_ok(user->scene, spw_cache_cancel(user->scene->cache, errand->order.request));
}

/* Another user's request may be named, and that one waits for it all the same. */
static void poll_for_one(struct user *user)
{
    struct pollfd polled = {.events = POLLIN};
    spw_request request;

    require_ok(user->scene, spw_cache_descriptor(user->scene->cache, &polled.fd));
    if (poll(&polled, 1, 0) < 1 || spw_cache_next(user->scene->cache, 0, &request)) {
        collect(user, any_errand(user), 0);
        return;
    }
    for (struct errand *errand = user->errands; errand < user->errands + MOST_ERRANDS; errand++)
        if (errand->order.request == request) {
            collect(user, errand, 0);
            require(user->scene, !errand->order.count, "a request was named before it ended");
        }
}

static void delete_or_clear(struct user *user)
{
    const struct scene *scene = user->scene;
    bool clears = !random_below(&user->seed, 10);
    unsigned first = clears ? 0 : any_key(user), end = clears ? scene->key_count : first + 1;
    uint64_t since = history_tick(user->history);
    size_t changes[MOST_KEYS];

    for (unsigned key = first; key < end; key++)
        changes[key] = history_add(user->history, key, NO_VERSION, since);
    require_ok(scene, clears ? spw_cache_clear(scene->cache)
                             : spw_cache_delete(scene->cache, &scene->keys[first], 1));
    for (unsigned key = first; key < end; key++) {
        history_called(user->history, key, changes[key]);
        history_ended(user->history, key, changes[key], true);
    }
}

static void look_up(struct user *user)
{
    const struct scene *scene = user->scene;
    uint64_t since = history_tick(user->history), sizes_bytes[MOST_KEYS];

    require_ok(scene, spw_cache_sizes(scene->cache, scene->keys, scene->key_count, sizes_bytes));
    for (unsigned key = 0; key < scene->key_count; key++)
        versions_of_size(user, key, since, sizes_bytes[key]);
}

/* The bytes are checked last, since they must outlast whatever happens to the key. */
static void release(struct user *user, struct hold *hold)
{
    bool is_right = !hold->info.data;

    if (!hold->lease)
        return;
    for (model_version version = 1; !is_right && hold->versions >> version; version++)
        is_right = hold->versions >> version & 1 &&
                   !memcmp(hold->info.data, version_bytes(user->scene, hold->key, version),
                           hold->info.size_bytes);
    require(user->scene, is_right, "the lease of key %u has wrong bytes", hold->key);
    require_ok(user->scene, spw_cache_release(user->scene->cache, hold->lease, NULL));
    hold->lease = 0;
}

static void lease(struct user *user)
{
    const struct scene *scene = user->scene;
    struct hold *hold = &user->holds[random_below(&user->seed, MOST_HOLDS)];

    release(user, hold);
    if (!scene->has_leases || !random_below(&user->seed, 4))
        return;
    *hold = (struct hold){.info.struct_size = sizeof hold->info, .key = any_key(user)};

    uint64_t since = history_tick(user->history);
    int status = spw_cache_lease(scene->cache, &scene->keys[hold->key], &hold->info, &hold->lease);
    require(scene, !status || status == -ENOENT, "a lease gave %d", status);
    hold->versions =
        versions_of_size(user, hold->key, since, status ? SPW_ABSENT : hold->info.size_bytes);
}

static void flush(struct user *user)
{
    const struct scene *scene = user->scene;
    uint64_t timeout_ns = random_below(&user->seed, 3) ? PATIENCE_NS : 0;
    uint64_t since = history_tick(user->history);

    int status = spw_cache_flush(scene->cache, timeout_ns);
    require(scene,
            !status || (status == -ETIMEDOUT && !timeout_ns) ||
                (status == -EDQUOT && scene->has_budget) || (status == -EIO && scene->has_faults) ||
                (status == -EAGAIN && scene->has_leases),
            "a flush gave %d: %s", status, spw_last_error());
    for (unsigned key = 0; !status && scene->has_store && key < scene->key_count; key++)
        require(scene,
                cache_has_recorded(scene->cache, scene->keys[key]) ||
                    !history_is_quiet(user->history, key, since),
                "a flush returned before key %u was recorded", key);
}

/* A pool takes most of a tier for a moment, if the cache yields it in time. */
static void squeeze(struct user *user)
{
    const struct scene *scene = user->scene;
    bool is_on_device = scene->has_device && random_below(&user->seed, 2);
    struct spw_allocation request = {sizeof request, .timeout_ns = 0};
    spw_pool *pool;
    void *blocks[8];
    size_t count = 0;

    if (!scene->has_pools)
        return;
    request.timeout_ns = random_below(&user->seed, 3) * SPW_NS_PER_MS;
    require_ok(scene, spw_pool_open(scene->manager, is_on_device ? SPW_TIER_DEVICE : SPW_TIER_HOST,
                                    NULL, &pool));
    while (count < SPW_COUNT(blocks) && !spw_pool_allocate(pool, SPW_MIB, &request, &blocks[count]))
        memset(blocks[count++], 0, SPW_MIB);
    put(user);
    while (count)
        require_ok(scene, spw_pool_free(pool, blocks[--count]));
    require_ok(scene, spw_pool_close(pool));
}

static void trouble_the_disk(struct user *user)
{
    uint64_t fault = user->scene->has_faults ? random_below(&user->seed, 7) : UINT64_MAX;

    disk_faults.read_error = fault == 0 ? EIO : 0;
    disk_faults.write_error = fault == 1 ? EIO : 0;
    disk_faults.garbles = fault == 2;
    model_syncs_fail = fault == 3;
}

static void audit(struct user *user)
{
    scene_check_invariants(user->scene);
}

static void *use(void *argument)
{
    static void (*const steps[])(struct user *) = {
        put,   put,   put,     put,   put,     put,      get,          get,
        get,   get,   get,     get,   cancel,  prefetch, poll_for_one, delete_or_clear,
        lease, lease, look_up, flush, squeeze, prefetch, audit,        trouble_the_disk};
    struct user *user = argument;

    for (unsigned i = 0; i < user->step_count; i++) {
        steps[random_below(&user->seed, SPW_COUNT(steps))](user);
        if (i % 4 == 0)
            audit(user);
    }
    for (size_t i = 0; i < MOST_ERRANDS; i++)
        collect(user, &user->errands[i], PATIENCE_NS);
    for (size_t i = 0; i < MOST_HOLDS; i++)
        release(user, &user->holds[i]);
    return NULL;
}

uint64_t run_users(const struct scene *scene, struct history *history, unsigned step_count,
                   uint64_t seed)
{
    struct user users[MOST_USERS];
    size_t count = 1 + random_below(&seed, MOST_USERS);
    uint64_t checked_count = 0;

    for (size_t i = 0; i < count; i++) {
        users[i] = (struct user){scene, history, random_next(&seed), .step_count = step_count};
        assert_int_equal(pthread_create(&users[i].thread, NULL, use, &users[i]), 0);
    }
    for (size_t i = 0; i < count; i++) {
        pthread_join(users[i].thread, NULL);
        checked_count += users[i].checked_count;
    }
    model_syncs_fail = false;
    return checked_count;
}

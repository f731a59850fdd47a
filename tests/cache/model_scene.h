/* A seeded choice of tiers, keys and contents for a model-based test, and batches to move them. */
#ifndef TESTS_CACHE_MODEL_SCENE_H
#define TESTS_CACHE_MODEL_SCENE_H

#include "support/rig.h"

enum { MOST_KEYS = 40, MOST_BATCH_KEYS = 6, MOST_PIECES = 5 };

/* Names the contents of a key. */
typedef uint32_t model_version;
enum { NO_VERSION = 0 };

struct scene {
    uint64_t seed;
    char settings[512], store_path[256];
    bool has_device, has_host, has_disk, has_store;
    bool is_roomy; /* the lowest tier holds everything */
    bool has_leases, has_pools, has_budget, has_faults;
    unsigned key_count, max_blocks; /* 0 for no limit */
    uint64_t most_bytes;            /* of a block */
    uint64_t sure_bytes;            /* no block up to this is too large */

    struct spw_key keys[MOST_KEYS];
    spw_manager *manager;
    spw_cache *cache;
};

/* One that is exact is roomy, and evicts only by LRU, at `max_blocks`. */
void scene_begin(struct scene *scene, uint64_t seed, bool is_exact);
void scene_reopen(struct scene *scene);

/* Checks that nothing is left after a clear and a flush. */
void scene_end(struct scene *scene);

/* Works on any thread, where cmocka's assertions do not. */
#define require(scene, condition, ...) ((condition) ? (void)0 : scene_fail(scene, __VA_ARGS__))
#define require_ok(scene, call) require(scene, !(call), "%s: %s", #call, spw_last_error())

_Noreturn void scene_fail(const struct scene *scene, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void scene_check_invariants(const struct scene *scene);

/* SPW_ABSENT for no version. */
uint64_t version_size(const struct scene *scene, unsigned key, model_version version);
const char *version_bytes(const struct scene *scene, unsigned key, model_version version);

/* One key of a batch, with buffers of its own that are cut and aligned at random. */
struct parcel {
    unsigned key;
    model_version version; /* for a put */
    char *memory;
    uint64_t memory_bytes, room_bytes, piece_count;
    struct spw_buffer pieces[MOST_PIECES];
};

enum order_kind { ORDER_PUT, ORDER_GET, ORDER_PREFETCH };

struct order {
    enum order_kind kind;
    unsigned count;
    struct parcel parcels[MOST_BATCH_KEYS];
    spw_request request;
    int statuses[MOST_BATCH_KEYS];
    uint64_t sizes_bytes[MOST_BATCH_KEYS];
};

/* Keys and versions often repeat, within a batch too. */
void order_make(struct order *order, const struct scene *scene, enum order_kind kind,
                uint64_t *seed);
void order_start(struct order *order, const struct scene *scene, uint64_t *seed);

/* False if it timed out. */
bool order_wait(struct order *order, const struct scene *scene, uint64_t timeout_ns);
void order_free(struct order *order);

/* Whether a get left just that version in the buffers, and touched nothing else. */
bool parcel_holds(const struct parcel *parcel, const struct scene *scene, model_version version);

#endif

/* Opening and closing pools, and what is done to one as a whole. */
#include "pool/pool.h"

#include <stdlib.h>
#include <string.h>

#include "base/names.h"
#include "pool/blocks.h"
#include "pool/report.h"
#include "pool/sanitizer.h"
#include "pool/unbacked.h"

/* Below these, a slab for each class would take too much of the pool, or of a region. */
#define LEAST_POOL_FOR_SLABS (8 * SPW_MIB)
#define LEAST_REGION_FOR_SLABS SPW_MIB

enum { MAX_CALLERS_HOLDERS = 1000 };

int spw_pool_check_process(const struct spw_pool *pool)
{
    if (pool->process_epoch == spw_process_epoch())
        return 0;
    return spw_fail(-ECHILD, "the pool was opened before a fork; a child must open its own");
}

static int trim(struct spw_pool *pool)
{
    spw_latch_lock(&pool->lock);
    int status = spw_backlog_collect(&pool->backlog);
    spw_caches_shut(&pool->caches);
    spw_regions_give_back_idle(&pool->regions);
    spw_caches_reopen(&pool->caches);
    spw_latch_unlock(&pool->lock);
    return status;
}

static void give_back(struct spw_tenant *tenant)
{
    trim(SPW_CONTAINER(tenant, struct spw_pool, tenant));
}

int spw_pool_trim(spw_pool *pool)
{
    int status = pool ? spw_pool_check_process(pool) : spw_fail_null();

    return status ? status : trim(pool);
}

/* The count of holders, if there is no such one. */
static uint32_t holder_named(const struct spw_pool *pool, const char *name, bool is_ours)
{
    uint32_t holder = 0;

    while (holder < pool->holder_count && (pool->holders[holder].is_ours != is_ours ||
                                           strcmp(pool->holders[holder].name, name) != 0))
        holder++;
    return holder;
}

/* Callers can take neither the names nor the numbers that the library needs. */
static int append_holder(struct spw_pool *pool, const char *name, bool is_ours)
{
    uint32_t count = pool->holder_count, alike_count = 0;
    uint32_t limit = is_ours ? SPW_MAX_HOLDERS - 1 - MAX_CALLERS_HOLDERS : MAX_CALLERS_HOLDERS;

    for (uint32_t i = 1; i < count; i++)
        alike_count += pool->holders[i].is_ours == is_ours;
    if (alike_count == limit)
        return spw_fail(-EINVAL, "the holder '%s' is past the pool's limit of %u", name, limit);
    if (!is_ours && holder_named(pool, name, true) < count)
        return spw_fail(-EINVAL, "the holder '%s' is Spillway's own", name);

    pool->holders[count] = (struct spw_holder){strdup(name), is_ours};
    if (!pool->holders[count].name)
        return spw_fail_memory();
    pool->holder_count++;
    return 0;
}

int spw_pool_find_holder(struct spw_pool *pool, const char *name, bool is_ours, uint32_t *holder)
{
    spw_latch_lock(&pool->lock);
    *holder = holder_named(pool, name, is_ours);
    int status = *holder < pool->holder_count ? 0 : append_holder(pool, name, is_ours);
    spw_latch_unlock(&pool->lock);
    return status;
}

int spw_pool_add_holder(spw_pool *pool, const char *name, uint64_t *holder)
{
    uint32_t found = 0;
    int status = pool && holder ? spw_pool_check_process(pool) : spw_fail_null();

    if (!status)
        status = spw_name_check("holder", name);
    if (!status && strlen(name) > SPW_MAX_HOLDER_NAME_BYTES)
        status = spw_fail(-EINVAL, "a holder name is longer than the limit of %d bytes",
                          SPW_MAX_HOLDER_NAME_BYTES);
    if (!status)
        status = spw_pool_find_holder(pool, name, false, &found);
    if (!status)
        *holder = found;
    return status;
}

int spw_pool_add_visitor(spw_pool *pool,
                         int (*visit)(void *context, enum spw_region_event event, void *start,
                                      uint64_t size_bytes),
                         void *context)
{
    int status = pool && visit ? spw_pool_check_process(pool) : spw_fail_null();
    if (status)
        return status;

    spw_latch_lock(&pool->lock);
    status = spw_regions_add_visitor(&pool->regions, (struct spw_visitor){visit, context});
    spw_latch_unlock(&pool->lock);
    return status;
}

static void destroy(struct spw_pool *pool)
{
    if (pool->manager)
        spw_tier_remove_tenant(pool->regions.owner, &pool->tenant);
    spw_backlog_free(&pool->backlog);
    spw_regions_free(&pool->regions);
    spw_caches_free(&pool->caches);
    spw_slabs_free(&pool->slabs);
    spw_ranges_free(&pool->ranges);
    for (size_t i = 0; i < pool->shares.count; i++)
        free(pool->shares.items[i]);
    free(pool->shares.items);
    for (uint32_t i = 0; i < pool->holder_count; i++)
        free(pool->holders[i].name);
    spw_manager_close(pool->manager);
    free(pool);
}

static int create(enum spw_tier tier, struct spw_regions regions, uint64_t redzone_bytes,
                  struct spw_pool **created)
{
    struct spw_pool *pool = spw_allocate(1, sizeof *pool);
    uint32_t unnamed;

    if (!pool)
        return -ENOMEM;
    pool->process_epoch = spw_process_epoch();
    pool->tier = tier;
    pool->is_watched = regions.is_watched;
    pool->redzone_bytes = redzone_bytes;
    if (regions.most_bytes >= LEAST_POOL_FOR_SLABS &&
        regions.region_bytes >= LEAST_REGION_FOR_SLABS)
        pool->small_bytes = SPW_LARGEST_SMALL_BYTES;
    pool->cacheable_bytes = redzone_bytes || pool->is_watched ? 0 : pool->small_bytes;
    pool->regions = regions;
    pool->regions.ranges = pool->slabs.ranges = &pool->ranges;
    pool->regions.labels = &pool->slabs.map;
    pool->backlog = (struct spw_backlog){.release = spw_blocks_release_deferred, .context = pool};
    pool->tenant.give_back = give_back;
    pool->references = 1;
    spw_caches_init(&pool->caches, &pool->slabs, regions.most_bytes);

    int status = spw_ranges_init(&pool->ranges, 0);
    if (!status)
        status = spw_pool_find_holder(pool, "unnamed", false, &unnamed);
    if (status)
        destroy(pool);
    else
        *created = pool;
    return status;
}

/* The manager's own record is closed by now, so the statistic pool.membarrier stands for it. */
static int report_fallback(const struct spw_pool *pool)
{
    const struct spw_fallbacks *manner = &pool->manager->fallbacks;
    struct spw_fallbacks fallbacks = {manner->strict, manner->log,
                                      .log_context = manner->log_context};

    if (pool->caches.has_membarrier)
        return 0;
    return spw_fallback(&fallbacks, "pool.membarrier",
                        "membarrier(2) is denied, so each small block costs two more memory "
                        "barriers; allow it in the seccomp profile");
}

int spw_pool_open(spw_manager *manager, enum spw_tier tier, const spw_options *options,
                  spw_pool **pool)
{
    int status = manager && pool ? spw_manager_check_process(manager) : spw_fail_null();
    if (status)
        return status;
    if (tier != SPW_TIER_DEVICE && tier != SPW_TIER_HOST)
        return spw_fail(-EINVAL, "a pool is on the device or the host tier");
    struct spw_tier_owner *owner = &manager->tiers[tier];
    if (!owner->size_bytes)
        return spw_fail(-EINVAL, "there is no %s tier; set %s.size", spw_tier_names[tier],
                        spw_tier_names[tier]);

    struct spw_settings settings = spw_manager_settings(manager, options);
    bool is_gpu = tier == SPW_TIER_DEVICE && spw_lane_of(manager->device, NULL).device;
    struct spw_regions regions = {
        .owner = owner,
        .most_bytes =
            spw_round_down(spw_min(settings.pool_size, owner->size_bytes - owner->staging_bytes),
                           SPW_SECTOR_BYTES),
        .region_bytes = settings.pool_region_size,
        .is_watched = !is_gpu && spw_sanitizer_is_present(),
    };
    if (settings.pool_redzone == SPW_AUTO)
        settings.pool_redzone = regions.is_watched ? SPW_UNIT_BYTES : 0;
    status = create(tier, regions, settings.pool_redzone, pool);
    if (status)
        return status;

    atomic_fetch_add(&manager->references, 1);
    (*pool)->manager = manager;
    (*pool)->device = manager->device;
    spw_tier_add_tenant(owner, &(*pool)->tenant);
    status = report_fallback(*pool);
    if (status) {
        destroy(*pool);
        *pool = NULL;
    }
    return status;
}

int spw_pool_open_unbacked(uint64_t size_bytes, spw_pool **pool)
{
    struct spw_regions regions = {.most_bytes = size_bytes, .region_bytes = SPW_AUTO};
    struct spw_reservation addresses = {{.memory = (char *)SPW_UNBACKED_START}, size_bytes};
    struct spw_pool *opened;

    int status = create(SPW_TIER_DEVICE, regions, 0, &opened);
    if (status)
        return status;
    status = spw_regions_add(&opened->regions, addresses);
    if (status)
        destroy(opened);
    else
        *pool = opened;
    return status;
}

void spw_pool_retain(struct spw_pool *pool)
{
    atomic_fetch_add(&pool->references, 1);
}

void spw_pool_release(struct spw_pool *pool)
{
    if (pool && atomic_fetch_sub(&pool->references, 1) == 1)
        destroy(pool);
}

int spw_pool_close(spw_pool *pool)
{
    struct spw_report leaks;

    if (!pool)
        return 0;
    int status = spw_pool_check_process(pool);
    if (status)
        return status;

    spw_latch_lock(&pool->lock);
    spw_backlog_drain(&pool->backlog); /* which frees the blocks that all owners have left */
    bool has_leaks = spw_report_leaks(pool, &leaks);
    spw_regions_dismiss_visitors(&pool->regions);
    spw_latch_unlock(&pool->lock);

    if (has_leaks && pool->manager && pool->manager->settings.log)
        pool->manager->settings.log(pool->manager->settings.log_context, leaks.text);
    spw_pool_release(pool);
    return has_leaks ? spw_fail(-EBUSY, "%s", leaks.text) : 0;
}

/* Opening and closing a cache. Nothing here has the lock unless it takes it. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/sized.h"
#include "base/thread.h"
#include "base/units.h"
#include "cache/life.h"
#include "cache/staff.h"

#define MOST_DEFAULT_DISK_BYTES (16 * SPW_GIB)

enum {
    FIRST_NAMESPACE_BYTES = 48,
    NUMBERS_BITS = 44 /* of a handle; the rest tells caches apart */
};

/* Such a size would be rounded down to no tier at all, and most likely lacks its unit. */
static int check_size(const char *key, uint64_t size_bytes)
{
    if (!size_bytes || size_bytes >= SPW_SECTOR_BYTES)
        return 0;
    return spw_fail(-EINVAL, "%s is only %s; give it 4K or more, or 0 to leave that tier out", key,
                    SPW_SIZE(size_bytes));
}

static int check_sizes(const struct spw_settings *settings)
{
    int status = check_size("cache.device_size", settings->cache_device_size);

    if (!status)
        status = check_size("cache.host_size", settings->cache_host_size);
    /* A store has a larger minimum, which it names itself. */
    if (!status && !settings->cache_path[0])
        status = check_size("cache.disk_size", settings->cache_disk_size);
    return status;
}

static uint64_t memory_budget(const struct spw_cache *cache, enum spw_tier tier)
{
    const struct spw_tier_owner *owner = &cache->manager->tiers[tier];
    uint64_t asked_bytes =
        tier == SPW_TIER_HOST ? cache->settings.cache_host_size : cache->settings.cache_device_size;

    /* Left to itself, the device tier is nearly all of a GPU that the server needs too. */
    if (tier == SPW_TIER_DEVICE && asked_bytes == SPW_AUTO &&
        cache->manager->settings.device_size == SPW_AUTO)
        return 0;
    return spw_round_down(spw_min(asked_bytes, owner->size_bytes - owner->staging_bytes),
                          SPW_SECTOR_BYTES);
}

static int open_scratch(struct spw_cache *cache)
{
    struct spw_tier_owner *owner = &cache->manager->tiers[SPW_TIER_DISK];
    uint64_t size_bytes = cache->settings.cache_disk_size;
    uint64_t free_bytes = spw_tier_usage(owner).available_bytes;

    if (size_bytes == SPW_AUTO)
        size_bytes = cache->manager->settings.disk_size == SPW_AUTO
                         ? spw_min(free_bytes / 2, MOST_DEFAULT_DISK_BYTES)
                         : free_bytes;
    else if (size_bytes > owner->size_bytes)
        return spw_fail(-E2BIG, "cache.disk_size is %s, but the disk tier has %s; %s",
                        SPW_SIZE(size_bytes), SPW_SIZE(owner->size_bytes),
                        owner->size_bytes ? "lower it, or raise disk.size"
                                          : "set disk.path, or cache.path for a store");
    size_bytes = spw_round_down(size_bytes, SPW_SECTOR_BYTES);

    int status = spw_tier_reserve(owner, size_bytes, &cache->scratch);
    return status ? status
                  : spw_sectors_init(&cache->sectors, (struct spw_footprint){size_bytes, 0});
}

static int restore(void *context, const struct spw_record *record)
{
    struct spw_cache *cache = context;
    struct spw_block *block =
        spw_index_create(&cache->index, record->space,
                         (struct spw_key){record->key, record->key_bytes}, record->size_bytes);

    int status = block ? spw_sectors_restore(&cache->sectors, block, record) : -ENOMEM;
    if (status)
        return status;
    block->checksum = record->checksum;
    block->has_checksum = true;
    block->disk_state = SPW_RECORDED;
    return spw_block_admit(cache, block, &(struct spw_occasion){.count = 1});
}

static int open_store_file(struct spw_cache *cache, const struct spw_space_name *name)
{
    struct spw_manager *manager = cache->manager;
    uint64_t size_bytes = cache->settings.cache_disk_size;
    struct spw_store_request request = {cache->settings.cache_path,
                                        size_bytes == SPW_AUTO ? 0 : size_bytes, name};

    if (!size_bytes)
        return spw_fail(-EINVAL, "cache.path is set, but cache.disk_size is 0; drop one of them");
    int status = spw_store_open(&request, &manager->fallbacks, &cache->store);
    if (status)
        return status;

    const struct spw_store_facts *facts = spw_store_facts(cache->store);
    cache->store_file = (struct spw_lent_file){.path = request.path,
                                               .is_written = true,
                                               .is_aligned = true,
                                               .needed_bytes = facts->file_bytes,
                                               .fd = facts->fd,
                                               .edge_fd = facts->fd};
    return spw_manager_adopt_file(manager, &cache->store_file);
}

static int open_store(struct spw_cache *cache, const struct spw_space_name *name)
{
    int status = open_store_file(cache, name);
    if (status)
        return status;

    const struct spw_store_facts *facts = spw_store_facts(cache->store);
    cache->space = facts->space;
    for (size_t i = 0; i < SPW_STORE_NAMESPACES; i++)
        cache->index.space_seeds[i] = spw_space_seed(&facts->spaces[i]);
    status = spw_sectors_init(&cache->sectors,
                              (struct spw_footprint){facts->blocks.size_bytes, facts->index_bytes});
    if (!status)
        status = spw_store_load(cache->store, restore, cache);
    cache->commits.renews = !facts->was_closed || facts->damaged_pages || facts->lost_records;
    return status;
}

static int fail_for_room(const struct spw_cache *cache)
{
    if (cache->manager->tiers[SPW_TIER_DISK].size_bytes && cache->settings.cache_disk_size)
        return spw_fail(-EAGAIN, "the cache has room in no tier, because the disk tier is taken; "
                                 "give each cache a cache.disk_size, or raise disk.size");
    return spw_fail(-EINVAL, "the cache has room in no tier; set host.size, disk.path or "
                             "cache.path, and leave it a size there");
}

static int open_tiers(struct spw_cache *cache, const struct spw_space_name *name)
{
    for (enum spw_tier tier = 0; tier < SPW_TIER_DISK; tier++)
        cache->memory[tier] =
            (struct spw_cache_memory){cache, tier,
                                      .slabs = {&cache->manager->tiers[tier],
                                                {.recall = spw_cache_yield},
                                                .most_bytes = memory_budget(cache, tier)}};
    cache->index.space_seeds[0] = spw_space_seed(name);

    int status = cache->settings.cache_path[0] ? open_store(cache, name) : open_scratch(cache);
    if (!status && !spw_cache_has_disk(cache) && !cache->memory[SPW_TIER_HOST].slabs.most_bytes &&
        !cache->memory[SPW_TIER_DEVICE].slabs.most_bytes)
        return fail_for_room(cache);
    return status;
}

static int set_up(struct spw_cache *cache, const struct spw_space_name *name)
{
    int status = check_sizes(&cache->settings);
    if (status)
        return status;

    cache->requests.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (cache->requests.fd < 0)
        return spw_fail(-errno, "cannot create the cache's descriptor: %s", spw_errno_text(errno));

    status = spw_ranking_open((enum spw_eviction)cache->settings.cache_policy, &cache->ranking);
    if (!status)
        status = open_tiers(cache, name);
    return status ? status : spw_cache_hire(cache);
}

/* It has no thread and no loan. */
static void destroy(struct spw_cache *cache, bool is_committed)
{
    struct spw_manager *manager = cache->manager;

    if (cache->store)
        spw_store_close(cache->store, is_committed);
    spw_tier_release(&manager->tiers[SPW_TIER_DISK], &cache->scratch);
    spw_bounce_unmap(manager, &cache->windows);
    if (cache->requests.fd >= 0)
        close(cache->requests.fd);

    spw_index_free(&cache->index);
    spw_sectors_free(&cache->sectors);
    if (cache->ranking)
        spw_ranking_close(cache->ranking);
    free(cache);
    spw_manager_close(manager);
}

int spw_cache_open(spw_manager *manager, const struct spw_namespace *space,
                   const spw_options *options, spw_cache **cache)
{
    struct spw_namespace own;
    struct spw_space_name name;

    int status = manager && space && cache ? spw_manager_check_process(manager) : spw_fail_null();
    if (!status)
        status = spw_sized_read(&own, sizeof own, space, FIRST_NAMESPACE_BYTES);
    if (!status)
        status = spw_name_space(&own, &name);
    if (status)
        return status;

    struct spw_cache *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;
    uint64_t salt = spw_mix(spw_now_ns() ^ (uintptr_t)opened);
    *opened = (struct spw_cache){manager,
                                 spw_manager_settings(manager, options),
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER,
                                 .index.salt = salt,
                                 .requests = {.fd = -1,
                                              .latest_number = spw_mix(salt) << NUMBERS_BITS,
                                              .one_ended = PTHREAD_COND_INITIALIZER}};
    manager->references++;
    status = set_up(opened, &name);
    if (status) {
        spw_cache_dismiss(opened);
        destroy(opened, false);
        return status;
    }
    for (enum spw_tier tier = 0; tier < SPW_TIER_DISK; tier++)
        spw_tier_add_borrower(&manager->tiers[tier], &opened->memory[tier].slabs.borrower);
    *cache = opened;
    return 0;
}

static int flush_for_good(struct spw_cache *cache)
{
    cache->commits.renews |= cache->has_reordered;

    int status = spw_cache_flush_locked(cache, SPW_FOREVER);
    if (!cache->shadows.root)
        return status;

    /* A key whose block could not be written is better a miss than what it was before. */
    spw_cache_end_shadows(cache);
    int commit_status = spw_commits_await(cache, SPW_FOREVER);
    return commit_status ? commit_status : status;
}

static int wind_down(struct spw_cache *cache)
{
    spw_cache_end_leases(cache);
    spw_cache_hurry(cache);
    spw_requests_end_all(cache);

    int status = cache->store ? flush_for_good(cache) : 0;
    cache->is_closing = true;
    while (cache->writes.load.count || cache->filling_count || cache->fetching_count)
        pthread_cond_wait(&cache->changed, &cache->lock);
    return status;
}

/* It yields until it has repaid all, or a slow close would keep its memory from everybody. */
static void stop_borrowing(struct spw_cache *cache)
{
    pthread_mutex_lock(&cache->lock);
    for (enum spw_tier tier = 0; tier < SPW_TIER_DISK; tier++)
        spw_cache_slabs_free(&cache->memory[tier].slabs);
    pthread_cond_broadcast(&cache->changed);
    pthread_mutex_unlock(&cache->lock);
    for (enum spw_tier tier = 0; tier < SPW_TIER_DISK; tier++)
        spw_tier_remove_borrower(&cache->manager->tiers[tier], &cache->memory[tier].slabs.borrower);
}

int spw_cache_close(spw_cache *cache)
{
    int status = cache ? spw_manager_check_process(cache->manager) : 0;
    if (!cache || status)
        return status;

    pthread_mutex_lock(&cache->lock);
    status = wind_down(cache);
    bool is_committed = !cache->commits.status;
    pthread_mutex_unlock(&cache->lock);

    char message[SPW_MESSAGE_BYTES];
    snprintf(message, sizeof message, "%s", spw_last_error());
    spw_cache_dismiss(cache);
    stop_borrowing(cache);
    destroy(cache, is_committed);
    return status ? spw_fail(status, "%s", message) : 0;
}

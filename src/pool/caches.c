#include "pool/caches.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/array.h"
#include "base/thread.h"

#define MOST_SHELF_BYTES (2 * SPW_MIB)

/* A clan's slabs, one for each class, then take a hundredth of the pool. */
#define POOL_BYTES_PER_CLAN (256 * SPW_MIB)

enum {
    MOST_CACHES = SPW_CACHE_SLOTS / 4 * 3, /* any further thread takes the lock each time */
    LEAST_SHELF_BLOCKS = 2,
    MOST_SHELF_BLOCKS = 128,
    SHELVES_PER_POOL = 256,
    STORE_DRAIN_US = 10000
};

static bool membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0) == 0;
}

static void open_gate(struct spw_caches *caches)
{
    caches->gate = caches->has_membarrier ? SPW_GATE_OPEN : SPW_GATE_FENCED;
}

void spw_caches_init(struct spw_caches *caches, struct spw_slabs *slabs, uint64_t pool_bytes)
{
    caches->slabs = slabs;
    caches->shelf_bytes = spw_min(pool_bytes / SHELVES_PER_POOL, MOST_SHELF_BYTES);
    caches->clan_count =
        (unsigned)spw_min(spw_divide_up(pool_bytes + 1, POOL_BYTES_PER_CLAN), MOST_CACHES);
    caches->has_membarrier = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
    open_gate(caches);
}

void spw_caches_free(struct spw_caches *caches)
{
    for (struct spw_thread_cache *cache = caches->all, *next; cache; cache = next) {
        next = cache->next;
        free(cache);
    }
}

static uint32_t capacity_of(const struct spw_caches *caches, unsigned size_class)
{
    uint64_t count = caches->shelf_bytes / spw_class_bytes(size_class);

    return (uint32_t)spw_min(spw_max(count, LEAST_SHELF_BLOCKS), MOST_SHELF_BLOCKS);
}

static struct spw_thread_cache *create_cache(const struct spw_caches *caches)
{
    size_t count = 0;

    for (unsigned i = 0; i < SPW_SMALL_CLASSES; i++)
        count += capacity_of(caches, i);
    struct spw_thread_cache *cache = spw_allocate(1, sizeof *cache + count * sizeof *cache->room);
    if (!cache)
        return NULL;

    struct spw_small_block *room = cache->room;
    cache->owner = spw_this_thread();
    cache->clan = caches->count % caches->clan_count;
    for (unsigned i = 0; i < SPW_SMALL_CLASSES; i++) {
        cache->shelves[i].blocks = room;
        cache->shelves[i].capacity = capacity_of(caches, i);
        room += cache->shelves[i].capacity;
    }
    return cache;
}

/* NULL if this thread has to do without for now. */
static struct spw_thread_cache *own_cache(struct spw_caches *caches)
{
    struct spw_thread_cache *cache;
    size_t slot = spw_thread_cache_slot(caches, &cache);

    if (caches->shutters)
        return NULL;
    if (cache || caches->count == MOST_CACHES || !(cache = create_cache(caches)))
        return cache;
    cache->next = caches->all;
    caches->all = cache;
    caches->slots[slot] = cache;
    caches->count++;
    return cache;
}

unsigned spw_caches_clan(struct spw_caches *caches)
{
    const struct spw_thread_cache *cache = own_cache(caches);

    return cache ? cache->clan : 0;
}

void spw_caches_stock(struct spw_caches *caches, unsigned size_class)
{
    struct spw_thread_cache *cache = own_cache(caches);
    if (!cache)
        return;

    struct spw_shelf *shelf = &cache->shelves[size_class];
    shelf->count += (uint32_t)spw_slabs_take(caches->slabs, size_class, cache->clan,
                                             shelf->blocks + shelf->count,
                                             spw_excess(shelf->capacity / 2, shelf->count));
    spw_thread_cache_leave(cache);
}

/* The oldest go, since they are the least likely to be in the processor's cache. */
static void cut_down(struct spw_caches *caches, struct spw_shelf *shelf, uint32_t kept_count)
{
    uint32_t count = (uint32_t)spw_excess(shelf->count, kept_count);

    for (uint32_t i = 0; i < count; i++)
        spw_slabs_give(caches->slabs, shelf->blocks[i].address);
    shelf->count -= count;
    memmove(shelf->blocks, shelf->blocks + count, shelf->count * sizeof *shelf->blocks);
}

void spw_caches_make_room(struct spw_caches *caches, unsigned size_class)
{
    struct spw_thread_cache *cache = own_cache(caches);
    if (!cache)
        return;

    cut_down(caches, &cache->shelves[size_class], cache->shelves[size_class].capacity / 2);
    spw_thread_cache_leave(cache);
}

static void fence_owners(struct spw_caches *caches)
{
    bool is_alone = !caches->all || (caches->count == 1 && caches->all->owner == spw_this_thread());

    if (is_alone || !caches->has_membarrier || membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
        return;
    /* A filter installed since has denied it. No store stays in a processor's buffer this long. */
    caches->has_membarrier = false;
    uint64_t deadline_ns = spw_deadline(STORE_DRAIN_US * SPW_NS_PER_US);
    while (spw_now_ns() < deadline_ns)
        usleep(STORE_DRAIN_US); /* signals may cut every one of these short */
}

void spw_caches_shut(struct spw_caches *caches)
{
    if (caches->shutters++)
        return;
    caches->gate = SPW_GATE_SHUT;
    fence_owners(caches);
    for (struct spw_thread_cache *cache = caches->all; cache; cache = cache->next) {
        while (cache->is_busy)
            sched_yield();
        for (unsigned i = 0; i < SPW_SMALL_CLASSES; i++)
            cut_down(caches, &cache->shelves[i], 0);
    }
}

void spw_caches_reopen(struct spw_caches *caches)
{
    if (!--caches->shutters)
        open_gate(caches);
}

#include "cache/memory.h"

#include "cache/life.h"

#define MOST_SPARE_BYTES (512 * SPW_MIB)

/* Of a tier: the part that is kept free or cold, and free room that counts as mere fragments. */
enum { SPARE_DIVISOR = 4, FRAGMENTS_DIVISOR = 8 };

struct spw_cache_memory *spw_memory_of(struct spw_cache *cache, const struct spw_block *block)
{
    return &cache->memory[block->is_on_device ? SPW_TIER_DEVICE : SPW_TIER_HOST];
}

static bool has_host_below(const struct spw_cache_memory *memory)
{
    return memory->tier == SPW_TIER_DEVICE && memory->cache->memory[SPW_TIER_HOST].slabs.most_bytes;
}

bool spw_memory_spills(const struct spw_cache_memory *memory)
{
    return spw_cache_has_disk(memory->cache) || has_host_below(memory);
}

static struct spw_cache_slab *slab_of(struct spw_cache *cache, const struct spw_block *block)
{
    return spw_cache_slab_of(&spw_memory_of(cache, block)->slabs, block->memory);
}

bool spw_memory_is_recalled(struct spw_cache *cache, const struct spw_block *block)
{
    return spw_memory_of(cache, block)->is_recalled && slab_of(cache, block)->is_recalled;
}

static void unlist(struct spw_cache *cache, struct spw_block *block)
{
    struct spw_block_list *list = &spw_memory_of(cache, block)->lists[block->standing];
    struct spw_block *older = spw_block_at(&cache->index, block->older);
    struct spw_block *newer = spw_block_at(&cache->index, block->newer);

    if (!block->standing)
        return;
    *(older ? &older->newer : &list->oldest) = block->newer;
    *(newer ? &newer->older : &list->newest) = block->older;
    list->count--;
    list->size_bytes -= spw_memory_bytes(block->size_bytes);
    block->older = block->newer = 0;
    block->standing = SPW_UNLISTED;
}

static enum spw_standing standing_of(const struct spw_block *block)
{
    if (!block->rank || !block->memory)
        return SPW_UNLISTED;
    if (block->is_due && !block->disk_state)
        return SPW_DUE;
    if (block->pins)
        return SPW_PINNED;
    if (block->is_sinking)
        return SPW_SINKING;
    return block->is_cold ? SPW_COLD : SPW_WARM;
}

void spw_memory_file(struct spw_cache *cache, struct spw_block *block)
{
    enum spw_standing standing = standing_of(block);

    if (standing == block->standing)
        return;
    unlist(cache, block);
    if (!standing)
        return;

    struct spw_block_list *list = &spw_memory_of(cache, block)->lists[standing];
    struct spw_block *older = spw_block_at(&cache->index, list->newest);
    block->standing = standing & 7;
    block->older = list->newest;
    list->newest = *(older ? &older->newer : &list->oldest) = spw_id_of(block);
    list->count++;
    list->size_bytes += spw_memory_bytes(block->size_bytes);
}

void spw_memory_warm(struct spw_cache *cache, struct spw_block *block)
{
    if (block->is_cold)
        spw_memory_of(cache, block)->cold_bytes -= spw_memory_bytes(block->size_bytes);
    block->is_cold = block->is_sinking = false;
    if (block->standing != SPW_DUE)
        unlist(cache, block);
}

void spw_memory_pin(struct spw_cache *cache, struct spw_block *block)
{
    block->pins++;
    slab_of(cache, block)->pin_count++;
    spw_memory_file(cache, block);
}

void spw_memory_unpin(struct spw_cache *cache, struct spw_block *block)
{
    block->pins--;
    slab_of(cache, block)->pin_count--;
}

void spw_memory_drop(struct spw_cache *cache, struct spw_block *block)
{
    spw_memory_warm(cache, block);
    unlist(cache, block);
    spw_cache_slabs_give(&spw_memory_of(cache, block)->slabs, block->memory, block->size_bytes);
    block->memory = NULL;
}

static struct spw_block *oldest(const struct spw_cache_memory *memory, enum spw_standing standing)
{
    return spw_block_at(&memory->cache->index, memory->lists[standing].oldest);
}

static bool cool_oldest(struct spw_cache_memory *memory)
{
    struct spw_cache *cache = memory->cache;
    struct spw_block *block = oldest(memory, SPW_WARM);

    if (!block)
        return false;
    block->is_cold = true;
    memory->cold_bytes += spw_memory_bytes(block->size_bytes);
    if (has_host_below(memory))
        block->is_sinking = true;
    else if (!block->disk_state && (!block->is_unwritable || spw_writes_afford(cache, block)))
        spw_block_make_due(cache, block, cache->epochs.current);
    spw_block_settle(cache, block);
    return true;
}

bool spw_memory_cool(struct spw_cache_memory *memory)
{
    struct spw_cache_slabs *slabs = &memory->slabs;
    bool has_cooled = false;

    while (memory->lists[SPW_WARM].count && spw_memory_spills(memory) && !memory->is_recalled &&
           slabs->holes.free_bytes + memory->cold_bytes <
               spw_min(slabs->size_bytes / SPARE_DIVISOR, MOST_SPARE_BYTES))
        if (!spw_cache_slabs_grow(slabs, memory->latest_block_bytes))
            has_cooled = cool_oldest(memory);
    return has_cooled;
}

void spw_memory_vacate(struct spw_cache_memory *memory, bool is_final)
{
    struct spw_cache *cache = memory->cache;

    if (!memory->slabs.size_bytes) /* a cache that closes repays its slabs, whatever they hold */
        return;
    for (enum spw_standing standing = SPW_DUE; standing < SPW_STANDINGS; standing++)
        for (struct spw_block *block = oldest(memory, standing), *newer; block; block = newer) {
            newer = spw_block_at(&cache->index, block->newer);
            if (block->pins || !slab_of(cache, block)->is_recalled)
                continue;
            block->is_unwritable |= is_final;
            spw_block_settle(cache, block);
        }
}

static bool is_fragmented(const struct spw_cache_slabs *slabs, uint64_t room_bytes)
{
    return slabs->holes.free_bytes >= room_bytes + slabs->size_bytes / FRAGMENTS_DIVISOR;
}

/* What fragments cost is then one slab's blocks, and not most of the tier's. */
static bool clear_emptiest_slab(struct spw_cache_memory *memory)
{
    struct spw_cache_slab *emptiest = NULL;

    for (struct spw_cache_slab *slab = NULL; (slab = spw_cache_slab_after(&memory->slabs, slab));)
        if (slab->used_bytes && !slab->pin_count &&
            (!emptiest || slab->used_bytes < emptiest->used_bytes))
            emptiest = slab;
    if (!emptiest)
        return false;
    memory->is_recalled = emptiest->is_recalled = true;
    spw_memory_vacate(memory, true);
    memory->is_recalled = emptiest->is_recalled = false;
    return true;
}

static int evict_some(struct spw_cache_memory *memory, uint64_t room_bytes)
{
    if (is_fragmented(&memory->slabs, room_bytes))
        return clear_emptiest_slab(memory) ? 0 : -EAGAIN;

    struct spw_block *victim =
        memory->lists[SPW_WARM].count ? spw_cache_victim(memory->cache) : NULL;
    if (!victim)
        return -EAGAIN;
    spw_block_evict(memory->cache, victim);
    return 0;
}

static int spill_some(struct spw_cache_memory *memory, uint64_t room_bytes, bool spares_warm)
{
    struct spw_cache *cache = memory->cache;
    struct spw_block *block = oldest(memory, SPW_COLD);

    if (!block && spares_warm && is_fragmented(&memory->slabs, room_bytes))
        return -ENOSPC;
    if (!block)
        return memory->cold_bytes < room_bytes && cool_oldest(memory) ? 0 : -EAGAIN;
    if (spw_is_on_disk(block))
        spw_memory_drop(cache, block);
    else
        spw_block_evict(cache, block);
    return 0;
}

int spw_memory_take(struct spw_cache_memory *memory, uint64_t size_bytes, bool insists,
                    struct spw_landing *landing)
{
    struct spw_cache_slabs *slabs = &memory->slabs;
    uint64_t room_bytes = spw_memory_bytes(size_bytes), used_bytes = slabs->used_bytes;
    bool spills = spw_memory_spills(memory);
    char *room;

    if (room_bytes > slabs->most_bytes)
        return -ENOSPC;
    if (memory->is_recalled)
        return spills ? -ENOSPC : -EAGAIN;
    while (!(room = spw_cache_slabs_take(slabs, size_bytes))) {
        if (spw_cache_slabs_grow(slabs, size_bytes))
            continue;
        if (!slabs->used_bytes || !spw_cache_slabs_could_hold(slabs, size_bytes))
            return -ENOSPC;

        /* One that finds only fragments still frees as much as it takes, so later ones fare better.
         */
        bool has_tried = !insists && used_bytes - slabs->used_bytes >= room_bytes;
        int status =
            spills ? spill_some(memory, room_bytes, has_tried) : evict_some(memory, room_bytes);
        if (status)
            return status;
    }
    spw_cache_slab_of(slabs, room)->pin_count++;
    memory->latest_block_bytes = size_bytes;
    *landing = (struct spw_landing){memory, room, size_bytes};
    return 0;
}

void spw_landing_cancel(struct spw_landing *landing)
{
    if (!landing->room)
        return;
    spw_cache_slab_of(&landing->memory->slabs, landing->room)->pin_count--;
    spw_cache_slabs_give(&landing->memory->slabs, landing->room, landing->size_bytes);
    *landing = (struct spw_landing){0};
}

void spw_landing_install(struct spw_landing *landing, struct spw_block *block)
{
    if (!landing->room || block->pins || !block->rank) {
        spw_landing_cancel(landing);
        return;
    }
    if (block->memory)
        spw_memory_drop(landing->memory->cache, block);
    block->memory = landing->room;
    block->is_on_device = landing->memory->tier == SPW_TIER_DEVICE;
    spw_cache_slab_of(&landing->memory->slabs, landing->room)->pin_count--;
    *landing = (struct spw_landing){0};
}

static struct spw_trail trail_at(enum spw_tier tier, const char *room, uint64_t size_bytes,
                                 struct spw_extent *extent)
{
    *extent = (struct spw_extent){(uintptr_t)room, spw_memory_bytes(size_bytes)};
    return (struct spw_trail){tier, extent, .is_padded = size_bytes >= SPW_PACKED_BYTES};
}

struct spw_trail spw_landing_trail(const struct spw_landing *landing, struct spw_extent *extent)
{
    return trail_at(landing->memory->tier, landing->room, landing->size_bytes, extent);
}

struct spw_trail spw_memory_trail(const struct spw_block *block, struct spw_extent *extent)
{
    return trail_at(spw_block_tier(block), block->memory, block->size_bytes, extent);
}

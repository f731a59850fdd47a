#include "cache/behind.h"

#include <stdio.h>
#include <stdlib.h>

#include "cache/life.h"

/* Small blocks wait until they fill a window, or this part of their tier. */
enum { LINGERING_DIVISOR = 16 };

static void note_failure(struct spw_writes *writes, int status)
{
    writes->failure_count++;
    writes->failure = status;
    snprintf(writes->message, sizeof writes->message, "%s", spw_last_error());
}

static void leave_unwritten(struct spw_cache *cache, struct spw_block *block, int status)
{
    if (!block->rank)
        return;
    cache->writes.has_left_some = true;
    note_failure(&cache->writes, status);
    spw_block_clear_due(cache, block);
    block->is_unwritable = true;
}

bool spw_behind_undo(struct spw_cache *cache, struct spw_block *block, int status)
{
    cache->counts.failed_writes++;
    if (!block->memory || block->is_being_read) {
        cache->writes.has_lost_some = true;
        note_failure(&cache->writes, status);
        spw_block_delete(cache, block);
        return false;
    }
    spw_block_leave_disk(cache, block);
    leave_unwritten(cache, block, status);
    spw_block_settle(cache, block);
    return true;
}

void spw_behind_finish(struct spw_job *job, int status)
{
    struct spw_cache *cache = job->cache;
    struct spw_block *block = job->block;

    if (!status)
        status = spw_commits_reserve(cache, job->failed_commits);
    if (status) {
        spw_sectors_give(&cache->sectors, block);
        leave_unwritten(cache, block, status);
    } else {
        block->checksum = job->checksum;
        block->has_checksum = true;
        spw_block_written(cache, block);
    }
    spw_memory_unpin(cache, block);
    spw_block_settle(cache, block);
    free(job);
}

static struct spw_job *create_job(struct spw_cache *cache, struct spw_block *block)
{
    struct spw_job *job = spw_allocate(1, sizeof *job);
    if (!job)
        return NULL;

    *job = (struct spw_job){.cache = cache,
                            .key = spw_block_key(block),
                            .size_bytes = block->size_bytes,
                            .checksum = block->checksum,
                            .has_checksum = block->has_checksum,
                            .block = block};
    job->buffers = spw_memory_trail(block, &job->buffer_extent);
    return job;
}

static int start_write(struct spw_cache_memory *memory, struct spw_block *block)
{
    struct spw_cache *cache = memory->cache;
    const struct spw_block_list *due = &memory->lists[SPW_DUE];
    uint64_t run_bytes = spw_max(due->size_bytes, due->count * SPW_SECTOR_BYTES);

    int status = spw_writes_reserve(cache, block, spw_min(run_bytes, SPW_WINDOW_BYTES));
    if (status)
        return status;

    struct spw_job *job = create_job(cache, block);
    if (!job) {
        spw_sectors_give(&cache->sectors, block);
        return -ENOMEM;
    }
    cache->writes.is_devices_turn = memory->tier == SPW_TIER_HOST;
    spw_memory_pin(cache, block);
    spw_writes_add(job);
    return 0;
}

static bool lingers(const struct spw_cache_memory *memory, const struct spw_block *oldest)
{
    const struct spw_cache *cache = memory->cache;
    const struct spw_block_list *due = &memory->lists[SPW_DUE];

    return oldest->size_bytes < SPW_PACKED_BYTES && !spw_writes_is_packing(cache) &&
           !cache->hurry_count && !cache->writes.is_awaited && !cache->writes.is_overdue &&
           due->count < SPW_WINDOW_BYTES / SPW_SECTOR_BYTES &&
           due->size_bytes <
               spw_min(SPW_WINDOW_BYTES, memory->slabs.size_bytes / LINGERING_DIVISOR);
}

static bool write_from(struct spw_cache_memory *memory, bool gives_up)
{
    struct spw_cache *cache = memory->cache;
    bool has_moved = false;

    for (struct spw_block *block;
         (block = spw_block_at(&cache->index, memory->lists[SPW_DUE].oldest)) &&
         !lingers(memory, block) && spw_writes_can_start(cache, block);
         has_moved = true) {
        int status = start_write(memory, block);

        if (status == -EAGAIN && spw_writes_make_room(cache, block))
            continue;
        if (status == -EAGAIN && (!gives_up || has_moved))
            break;
        if (status) {
            cache->counts.skipped_writes++;
            leave_unwritten(cache, block,
                            status == -EAGAIN ? spw_writes_explain(cache, block) : status);
            spw_block_settle(cache, block);
        }
    }
    return has_moved;
}

bool spw_behind_write(struct spw_cache *cache, bool gives_up)
{
    struct spw_cache_memory *host = &cache->memory[SPW_TIER_HOST];
    struct spw_cache_memory *device = &cache->memory[SPW_TIER_DEVICE];
    /* They take turns, so that neither waits for as long as the other is being filled. */
    bool has_moved = cache->writes.is_devices_turn && !gives_up && write_from(device, false);

    has_moved |= write_from(host, gives_up);

    has_moved |= write_from(device, gives_up && !has_moved);
    if (!host->lists[SPW_DUE].count && !device->lists[SPW_DUE].count)
        cache->writes.is_overdue = false;
    return has_moved;
}

void spw_behind_retry(struct spw_cache *cache)
{
    if (!cache->writes.has_left_some)
        return;
    cache->writes.has_left_some = false;
    for (enum spw_tier tier = 0; tier < SPW_TIER_DISK; tier++)
        for (enum spw_standing standing = SPW_DUE + 1; standing < SPW_STANDINGS; standing++)
            for (spw_block_id id = cache->memory[tier].lists[standing].oldest; id;) {
                struct spw_block *block = spw_block_at(&cache->index, id);

                id = block->newer;
                if (!block->disk_state) {
                    spw_block_make_due(cache, block, cache->epochs.current);
                    spw_memory_file(cache, block);
                }
            }
}

/* It stays cold on the device, and goes straight to disk if there is one. */
static void stay_up(struct spw_cache *cache, struct spw_block *block)
{
    if (!block->rank || !block->is_sinking)
        return;
    block->is_sinking = false;
    if (!spw_cache_has_disk(cache))
        block->is_unwritable = true;
    else if (!block->disk_state)
        spw_block_make_due(cache, block, cache->epochs.current);
}

static void sink(struct spw_task *task, struct spw_courier *courier)
{
    struct spw_job *job = spw_job_of(&task->link);
    struct spw_cache *cache = job->cache;
    struct spw_block *block = job->block;
    struct spw_trail to = spw_landing_trail(&job->landing, &job->stored_extent);

    pthread_mutex_unlock(&cache->lock);
    spw_courier_begin(courier, job->key, 0);
    int status = spw_courier_copy(courier, job->buffers, to, job->size_bytes, false);
    pthread_mutex_lock(&cache->lock);

    cache->filling_count--;
    spw_memory_unpin(cache, block);
    if (status)
        stay_up(cache, block);
    else if (block->is_sinking) /* or else it was used meanwhile */
        spw_landing_install(&job->landing, block);
    spw_landing_cancel(&job->landing);
    spw_block_settle(cache, block);
    free(job);
    spw_cache_pump(cache);
}

/* The block is pinned, so that making room does not evict it. */
static int start_sinking(struct spw_cache *cache, struct spw_block *block)
{
    struct spw_landing landing;

    int status = spw_memory_take(&cache->memory[SPW_TIER_HOST], block->size_bytes, false, &landing);
    if (status)
        return status;

    struct spw_job *job = create_job(cache, block);
    if (!job) {
        spw_landing_cancel(&landing);
        return -ENOMEM;
    }
    job->landing = landing;
    job->task.run = sink;
    cache->filling_count++;
    spw_crew_give(&cache->crews[SPW_COPIERS], &job->task);
    return 0;
}

bool spw_behind_sink(struct spw_cache *cache, bool gives_up)
{
    const struct spw_block_list *sinking = &cache->memory[SPW_TIER_DEVICE].lists[SPW_SINKING];
    bool has_moved = false;

    while (sinking->count &&
           cache->filling_count < cache->crews[SPW_COPIERS].request.most_threads) {
        struct spw_block *block = spw_block_at(&cache->index, sinking->oldest);

        spw_memory_pin(cache, block);
        int status = start_sinking(cache, block);
        bool waits = status == -EAGAIN && (!gives_up || has_moved);
        if (status) {
            spw_memory_unpin(cache, block);
            if (!waits)
                stay_up(cache, block);
            spw_block_settle(cache, block);
        }
        if (waits) {
            cache->writes.is_awaited = true;
            break;
        }
        has_moved = true;
    }
    return has_moved;
}

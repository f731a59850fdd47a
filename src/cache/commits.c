#include "cache/commits.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/thread.h"
#include "cache/behind.h"
#include "cache/life.h"

#define INTERVAL_NS SPW_NS_PER_S

int spw_commits_reserve(struct spw_cache *cache, uint64_t failed_count)
{
    struct spw_commits *commits = &cache->commits;

    if (commits->failed_count > failed_count)
        return spw_fail(commits->failure, "%s", commits->message);
    return !cache->store || SPW_ARRAY_RESERVE(&commits->additions, 1) ? 0 : -ENOMEM;
}

void spw_commits_add(struct spw_cache *cache, struct spw_block *block)
{
    spw_block_ids *additions = &cache->commits.additions;

    if (!cache->store)
        return;
    block->disk_state = SPW_TO_RECORD;
    additions->items[additions->count++] = spw_id_of(block);
}

static void push(spw_block_id *list, struct spw_block *block)
{
    block->next = *list;
    *list = spw_id_of(block);
}

static struct spw_block *pop(struct spw_cache *cache, spw_block_id *list)
{
    struct spw_block *block = spw_block_at(&cache->index, *list);

    *list = block ? block->next : 0;
    return block;
}

void spw_commits_remove(struct spw_cache *cache, struct spw_block *block)
{
    struct spw_commits *commits = &cache->commits;

    if (block->disk_state < SPW_TO_RECORD)
        return;
    commits->limbo.disk_bytes += spw_footprint_of(block).disk_bytes;
    commits->limbo.index_bytes += spw_footprint_of(block).index_bytes;
    if (block->disk_state == SPW_RECORDED)
        push(&commits->removals, block);
}

/* No crash can bring it back any more. */
static void release(struct spw_cache *cache, struct spw_block *block)
{
    cache->commits.limbo.disk_bytes -= spw_footprint_of(block).disk_bytes;
    cache->commits.limbo.index_bytes -= spw_footprint_of(block).index_bytes;
    block->disk_state = SPW_WRITTEN;
    spw_block_settle(cache, block);
}

/* Leaves those in `additions` that are still there to be added. Gives what their records take. */
static uint64_t take_up_additions(struct spw_cache *cache, spw_block_ids *additions)
{
    uint64_t added_bytes = 0;
    size_t kept_count = 0;

    for (size_t i = 0; i < additions->count; i++) {
        struct spw_block *block = spw_block_at(&cache->index, additions->items[i]);

        if (!block->rank && !block->is_shadow) {
            release(cache, block);
            continue;
        }
        block->disk_state = SPW_RECORDED;
        added_bytes += spw_footprint_of(block).index_bytes;
        additions->items[kept_count++] = additions->items[i];
    }
    additions->count = kept_count;
    return added_bytes;
}

static uint64_t take_up_removals(struct spw_cache *cache)
{
    uint64_t count = 0;

    for (struct spw_block *block; (block = pop(cache, &cache->commits.removals)); count++) {
        block->disk_state = SPW_BEING_REMOVED;
        push(&cache->commits.leaving, block);
    }
    return count;
}

/* Only this thread frees a recorded block, so its key and extents outlast the lock. */
static int add(struct spw_cache *cache, const struct spw_block *block)
{
    struct spw_extent sole;
    struct spw_record record = {
        .key = spw_block_key(block).data,
        .key_bytes = block->key_bytes,
        .space = block->space,
        .size_bytes = block->size_bytes,
        .checksum = block->checksum,
        .last_use = block->rank ? spw_ranking_last_use(cache->ranking, block->rank) : 0,
        .extents = spw_extents_of(block, &sole),
        .extent_count = spw_extent_count(block),
    };

    pthread_mutex_unlock(&cache->lock);
    int status = spw_store_add(cache->store, &record);
    pthread_mutex_lock(&cache->lock);
    return status;
}

static int write_all(struct spw_cache *cache)
{
    spw_block_id id = 0;
    int status = 0;

    for (struct spw_block *block; !status && (block = spw_index_after(&cache->index, &id));)
        if (block->disk_state == SPW_RECORDED)
            status = add(cache, block);
    return status;
}

static int write_changes(struct spw_cache *cache, const spw_block_ids *additions)
{
    int status = 0;

    for (size_t i = 0; !status && i < additions->count; i++)
        status = add(cache, spw_block_at(&cache->index, additions->items[i]));
    for (spw_block_id id = cache->commits.leaving; !status && id;) {
        const struct spw_block *block = spw_block_at(&cache->index, id);
        struct spw_extent sole;
        uint64_t offset = spw_extents_of(block, &sole)->offset;

        id = block->next;
        pthread_mutex_unlock(&cache->lock);
        status = spw_store_remove(cache->store, offset);
        pthread_mutex_lock(&cache->lock);
    }
    return status;
}

/* No index on disk names these, and none may, since their bytes may never get there. */
static void doubt(struct spw_cache *cache, spw_block_ids *additions, int status)
{
    for (size_t i = 0; i < additions->count; i++) {
        struct spw_block *block = spw_block_at(&cache->index, additions->items[i]);

        if (block->rank && spw_behind_undo(cache, block, status))
            continue;
        if (block->is_shadow)
            spw_shadow_end(cache, block);
        if (block->disk_state == SPW_TO_RECORD)
            release(cache, block);
    }
    additions->count = 0;
}

static int write_commit(struct spw_cache *cache, spw_block_ids *additions)
{
    uint64_t added_bytes = take_up_additions(cache, additions);
    uint64_t removal_count = take_up_removals(cache);
    bool is_anew = cache->commits.renews;

    cache->commits.renews = false;
    pthread_mutex_unlock(&cache->lock);
    int status = spw_store_begin(cache->store, added_bytes, removal_count, &is_anew);
    pthread_mutex_lock(&cache->lock);
    if (status)
        doubt(cache, additions, status);
    else
        status = is_anew ? write_all(cache) : write_changes(cache, additions);
    if (status)
        return status;
    pthread_mutex_unlock(&cache->lock);
    status = spw_store_commit(cache->store);
    pthread_mutex_lock(&cache->lock);
    return status;
}

/* Linux reports a lost write to one sync only, so no later one vouches for what is written now. */
static void note_failure(struct spw_cache *cache)
{
    struct spw_commits *commits = &cache->commits;

    commits->failed_count++;
    commits->failure = commits->status;
    snprintf(commits->message, sizeof commits->message, "%s", spw_last_error());
    doubt(cache, &commits->additions, commits->status);
}

static void commit(struct spw_cache *cache)
{
    struct spw_commits *commits = &cache->commits;
    struct spw_mover *mover = cache->manager->mover;
    spw_block_ids additions = commits->additions;
    struct spw_blocking_call call;

    commits->additions = (spw_block_ids){0};
    commits->begun_count++;
    spw_mover_enter_call(mover, &call, cache->store_file.path);
    commits->status = write_commit(cache, &additions);
    spw_mover_leave_call(mover, &call);
    free(additions.items);

    if (commits->status)
        note_failure(cache);
    for (struct spw_block *block; !commits->status && (block = pop(cache, &commits->leaving));)
        release(cache, block);
    commits->ended_count++;
}

static bool has_changes(const struct spw_commits *commits)
{
    return commits->additions.count || commits->removals || commits->status || commits->renews;
}

static void *keep_committing(void *argument)
{
    struct spw_cache *cache = argument;
    struct spw_commits *commits = &cache->commits;
    uint64_t tick_ns = spw_deadline(INTERVAL_NS);

    pthread_mutex_lock(&cache->lock);
    while (!commits->is_stopping) {
        if (!commits->is_wanted && spw_wait_until(&commits->called, &cache->lock, tick_ns))
            continue;
        if (spw_now_ns() >= tick_ns) {
            cache->writes.is_overdue = true;
            tick_ns = spw_deadline(INTERVAL_NS);
        }
        commits->is_wanted = false;
        if (has_changes(commits))
            commit(cache);
        spw_cache_pump(cache);
    }
    pthread_mutex_unlock(&cache->lock);
    return NULL;
}

static void call(struct spw_commits *commits)
{
    commits->is_wanted = true;
    pthread_cond_signal(&commits->called);
}

void spw_commits_want(struct spw_cache *cache)
{
    if (!cache->commits.status && has_changes(&cache->commits))
        call(&cache->commits);
}

bool spw_commits_are_busy(const struct spw_cache *cache)
{
    return cache->commits.is_wanted || cache->commits.ended_count < cache->commits.begun_count;
}

int spw_commits_await(struct spw_cache *cache, uint64_t deadline_ns)
{
    struct spw_commits *commits = &cache->commits;
    uint64_t goal = commits->begun_count + has_changes(commits);

    if (goal > commits->begun_count)
        call(commits);
    /* A commit that is under way may mend a failure, and so leave nothing for another. */
    while (commits->ended_count < goal && spw_commits_are_busy(cache))
        if (!spw_wait_until(&cache->changed, &cache->lock, deadline_ns))
            return -ETIMEDOUT;
    return commits->status ? spw_fail(commits->status, "%s", commits->message) : 0;
}

int spw_commits_start(struct spw_cache *cache)
{
    struct spw_commits *commits = &cache->commits;

    if (!cache->store)
        return 0;
    commits->called = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    int status = spw_thread_start(&commits->thread, "spw-commit", keep_committing, cache);
    commits->has_thread = !status;
    return status;
}

void spw_commits_stop(struct spw_cache *cache)
{
    struct spw_commits *commits = &cache->commits;

    if (commits->has_thread) {
        pthread_mutex_lock(&cache->lock);
        commits->is_stopping = true;
        pthread_cond_signal(&commits->called);
        pthread_mutex_unlock(&cache->lock);
        pthread_join(commits->thread, NULL);
    }
    free(commits->additions.items);
}

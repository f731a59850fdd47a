#include "cache_bench/tray.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"

int tray_create(char *memory, uint64_t block_bytes, size_t capacity, struct tray *tray)
{
    *tray = (struct tray){.block_bytes = block_bytes,
                          .capacity = capacity,
                          .blocks = spw_allocate(capacity, sizeof *tray->blocks),
                          .keys = spw_allocate(capacity, sizeof *tray->keys),
                          .buffers = spw_allocate(capacity, sizeof *tray->buffers),
                          .statuses = spw_allocate(capacity, sizeof *tray->statuses),
                          .sizes_bytes = spw_allocate(capacity, sizeof *tray->sizes_bytes)};
    if (!tray->blocks || !tray->keys || !tray->buffers || !tray->statuses || !tray->sizes_bytes)
        return -ENOMEM;
    for (size_t i = 0; i < capacity; i++) {
        tray->keys[i] = (struct spw_key){&tray->blocks[i], sizeof *tray->blocks};
        tray->buffers[i].data = memory + i * block_slot_bytes(block_bytes);
        tray->buffers[i].size_bytes = block_bytes;
    }
    return 0;
}

void tray_free(struct tray *tray)
{
    free(tray->blocks);
    free(tray->keys);
    free(tray->buffers);
    free(tray->statuses);
    free(tray->sizes_bytes);
    *tray = (struct tray){0};
}

static void complete_batch(const struct tray *tray, struct spw_batch *batch)
{
    batch->struct_size = sizeof *batch;
    batch->keys = tray->keys;
    batch->key_count = tray->count;
    batch->buffers = tray->buffers;
}

int tray_put(struct tray *tray, spw_cache *cache, struct spw_batch batch)
{
    complete_batch(tray, &batch);
    return spw_cache_put(cache, &batch, &tray->request);
}

int tray_get(struct tray *tray, spw_cache *cache, struct spw_batch batch)
{
    complete_batch(tray, &batch);
    return spw_cache_get(cache, &batch, &tray->request);
}

int tray_prefetch(struct tray *tray, spw_cache *cache, struct spw_batch batch)
{
    complete_batch(tray, &batch);
    batch.buffers = NULL;
    return spw_cache_prefetch(cache, &batch, &tray->request);
}

static bool is_failure(int status)
{
    return status && status != -ENOENT && status != -EBADMSG && status != -EMSGSIZE &&
           status != -E2BIG && status != -EAGAIN && status != -EDQUOT;
}

int tray_wait(struct tray *tray, spw_cache *cache)
{
    int status =
        spw_cache_wait(cache, tray->request, SPW_FOREVER, tray->statuses, tray->sizes_bytes);

    tray->request = 0;
    if (!status || is_failure(status))
        return status;
    /* The cache's message is about the first status only. */
    for (size_t i = 0; i < tray->count; i++)
        if (is_failure(tray->statuses[i]))
            return spw_fail(tray->statuses[i], "the cache could not move a block: %s",
                            spw_errno_text(tray->statuses[i]));
    return 0;
}

void tray_write_blocks(struct tray *tray)
{
    for (size_t i = 0; i < tray->count; i++)
        pattern_write(tray->buffers[i].data, block_seed(tray->blocks[i]), 0, tray->block_bytes);
}

void tray_wipe(struct tray *tray)
{
    for (size_t i = 0; i < tray->count; i++)
        memset(tray->buffers[i].data, ~(int)(block_seed(tray->blocks[i]) & 0xff),
               tray->block_bytes);
}

bool tray_was_served(const struct tray *tray, size_t index)
{
    return !tray->statuses[index] || tray->statuses[index] == -EMSGSIZE;
}

bool tray_has_block(const struct tray *tray, size_t index)
{
    return !tray->statuses[index] && tray->sizes_bytes[index] == tray->block_bytes &&
           pattern_matches(tray->buffers[index].data, block_seed(tray->blocks[index]), 0,
                           tray->block_bytes);
}

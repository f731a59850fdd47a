#include "store/contents.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

static void tally(struct store_tally *sum, const struct spw_record *record)
{
    sum->blocks++;
    sum->payload_bytes += record->size_bytes;
    for (uint32_t i = 0; i < record->extent_count; i++)
        sum->used_bytes += record->extents[i].size_bytes;
}

static int list(struct store_contents *contents, const struct spw_record *record)
{
    struct stored_block block = {
        .offset = record->extents[0].offset,
        .size_bytes = record->size_bytes,
        .checksum = record->checksum,
        .first_extent = contents->extents.count,
        .key_start = contents->keys.count,
        .extent_count = record->extent_count,
        .key_bytes = record->key_bytes,
        .space = record->space,
    };

    if (!SPW_ARRAY_RESERVE(&contents->extents, record->extent_count) ||
        !SPW_ARRAY_RESERVE(&contents->keys, record->key_bytes))
        return -ENOMEM;
    for (uint32_t i = 0; i < record->extent_count; i++)
        contents->extents.items[contents->extents.count++] = record->extents[i];
    memcpy(contents->keys.items + block.key_start, record->key, record->key_bytes);
    contents->keys.count += record->key_bytes;
    return SPW_ARRAY_PUSH(&contents->blocks, block);
}

static int visit(void *context, const struct spw_record *record)
{
    struct store_contents *contents = context;

    tally(&contents->total, record);
    tally(&contents->spaces[record->space], record);
    contents->index_used_bytes += spw_record_bytes(record->key_bytes, record->extent_count);
    return contents->lists_blocks ? list(contents, record) : 0;
}

static int compare_offsets(const void *a, const void *b)
{
    return spw_compare(((const struct stored_block *)a)->offset,
                       ((const struct stored_block *)b)->offset);
}

int store_contents_read(struct spw_store *store, bool lists_blocks, struct store_contents *contents)
{
    *contents = (struct store_contents){.lists_blocks = lists_blocks};
    int status = spw_store_load(store, visit, contents);

    contents->facts = *spw_store_facts(store);
    if (contents->blocks.count)
        qsort(contents->blocks.items, contents->blocks.count, sizeof *contents->blocks.items,
              compare_offsets);
    return status;
}

void store_contents_free(struct store_contents *contents)
{
    free(contents->blocks.items);
    free(contents->extents.items);
    free(contents->keys.items);
}

/* The table grows by linear hashing (Litwin, 1980), a bucket at a time, so it never pauses. */
#include "cache/index.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum { MOST_PAGES = UINT32_MAX / SPW_PAGE_SLOTS };

static bool has_own_key(const struct spw_block *block)
{
    return block->key_bytes > sizeof block->key.bytes;
}

struct spw_block *spw_index_after(const struct spw_index *index, spw_block_id *id)
{
    while (++*id < index->pages.count * SPW_PAGE_SLOTS)
        if (spw_block_at(index, *id)->key_bytes)
            return spw_block_at(index, *id);
    return NULL;
}

void spw_index_free(struct spw_index *index)
{
    spw_block_id id = 0;

    for (struct spw_block *block; (block = spw_index_after(index, &id));)
        spw_index_destroy(index, block);
    for (size_t i = 0; i < index->pages.count; i++)
        free(index->pages.items[i]);
    free(index->pages.items);
    free(index->buckets.items);
}

static bool add_page(struct spw_index *index)
{
    spw_block_id number = (spw_block_id)index->pages.count;

    if (number == MOST_PAGES) {
        spw_set_error("a cache has at most four billion blocks; set cache.max_blocks");
        return false;
    }
    if ((!index->buckets.count && SPW_ARRAY_PUSH(&index->buckets, 0)) ||
        !SPW_ARRAY_RESERVE(&index->pages, 1)) /* NOLINT(bugprone-sizeof-expression) */
        return false;

    struct spw_block *page = spw_allocate(SPW_PAGE_SLOTS, sizeof *page);
    if (!page)
        return false;
    index->pages.items[index->pages.count++] = page;
    page->next = number;
    for (spw_block_id slot = SPW_PAGE_SLOTS; --slot;) {
        page[slot].next = index->unused;
        index->unused = number * SPW_PAGE_SLOTS + slot;
    }
    return true;
}

struct spw_block *spw_index_create(struct spw_index *index, uint32_t space, struct spw_key key,
                                   uint64_t size_bytes)
{
    if (!index->unused && !add_page(index))
        return NULL;

    struct spw_block created = {.size_bytes = size_bytes & (2 * SPW_MAX_CACHED_BYTES - 1),
                                .key_bytes = key.size_bytes & (2 * SPW_MAX_KEY_BYTES - 1),
                                .space = space % SPW_STORE_NAMESPACES,
                                .slot = index->unused % SPW_PAGE_SLOTS};
    char *room = created.key.bytes;
    if (has_own_key(&created)) {
        room = created.key.pointer = spw_allocate(1, key.size_bytes);
        if (!room)
            return NULL;
        index->key_heap_bytes += key.size_bytes;
    }
    memcpy(room, key.data, key.size_bytes);

    struct spw_block *block = spw_block_at(index, index->unused);
    index->unused = block->next;
    *block = created;
    return block;
}

void spw_index_destroy(struct spw_index *index, struct spw_block *block)
{
    spw_block_id id = spw_id_of(block);

    if (block->is_scattered)
        free(block->disk.pieces);
    if (has_own_key(block)) {
        index->key_heap_bytes -= block->key_bytes;
        free(block->key.pointer);
    }
    *block = (struct spw_block){.next = index->unused};
    index->unused = id;
}

uint64_t spw_block_seed(const struct spw_index *index, const struct spw_block *block)
{
    struct spw_key key = spw_block_key(block);

    return spw_key_seed(index->space_seeds[block->space], key.data, key.size_bytes);
}

/* The largest power of two that there are as many buckets as. */
static uint64_t round_count(const struct spw_index *index)
{
    return UINT64_C(1) << (63 - __builtin_clzll(index->buckets.count));
}

static spw_block_id *bucket_of(const struct spw_index *index, uint64_t seed)
{
    uint64_t number = spw_mix(seed ^ index->salt) & (2 * round_count(index) - 1);

    return &index->buckets
                .items[number < index->buckets.count ? number : number - round_count(index)];
}

struct spw_block *spw_index_find(const struct spw_index *index, uint32_t space, struct spw_key key)
{
    if (!index->linked_count)
        return NULL;

    uint64_t seed = spw_key_seed(index->space_seeds[space], key.data, key.size_bytes);
    struct spw_block *block = spw_block_at(index, *bucket_of(index, seed));
    while (block && (block->space != space || block->key_bytes != key.size_bytes ||
                     memcmp(spw_block_key(block).data, key.data, key.size_bytes) != 0))
        block = spw_block_at(index, block->next);
    return block;
}

static void push(struct spw_index *index, struct spw_block *block)
{
    spw_block_id *bucket = bucket_of(index, spw_block_seed(index, block));

    block->next = *bucket;
    *bucket = spw_id_of(block);
}

/* Without heap for that, chains only get longer. */
static void split_bucket(struct spw_index *index)
{
    uint64_t number = index->buckets.count - round_count(index);

    if (SPW_ARRAY_PUSH(&index->buckets, 0))
        return;

    struct spw_block *block = spw_block_at(index, index->buckets.items[number]);
    index->buckets.items[number] = 0;
    for (struct spw_block *next; block; block = next) {
        next = spw_block_at(index, block->next);
        push(index, block);
    }
}

void spw_index_link(struct spw_index *index, struct spw_block *block)
{
    if (++index->linked_count > index->buckets.count)
        split_bucket(index);
    push(index, block);
}

void spw_index_unlink(struct spw_index *index, struct spw_block *block)
{
    spw_block_id *link = bucket_of(index, spw_block_seed(index, block));

    while (*link != spw_id_of(block))
        link = &spw_block_at(index, *link)->next;
    *link = block->next;
    index->linked_count--;
}

uint64_t spw_index_bytes(const struct spw_index *index)
{
    return index->pages.count * SPW_PAGE_SLOTS * sizeof(struct spw_block) +
           index->buckets.count * sizeof(spw_block_id) + index->key_heap_bytes;
}

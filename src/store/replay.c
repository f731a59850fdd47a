#include "store/replay.h"

#include <string.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "base/units.h"

enum { READ_PAGES = 1024, LOOK_AHEAD = 8 };

static int map_scratch(struct spw_scratch *scratch, uint64_t count, uint64_t item_bytes)
{
    uint64_t size_bytes = spw_max(count * item_bytes, 1);
    void *data = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (data == MAP_FAILED)
        return spw_fail(-ENOMEM, "cannot map %s to read a store's index into: %s",
                        SPW_SIZE(size_bytes), spw_errno_text(errno));
    madvise(data, size_bytes, MADV_HUGEPAGE);
    madvise(data, size_bytes, MADV_DONTFORK); /* as for any direct buffer */
    *scratch = (struct spw_scratch){data, size_bytes};
    return 0;
}

static void unmap_scratch(const struct spw_scratch *scratch)
{
    if (scratch->data)
        munmap(scratch->data, scratch->size_bytes);
}

static uint8_t *page_at(const struct spw_replay *replay, uint32_t index)
{
    return (uint8_t *)replay->pages.data + index * SPW_SECTOR_BYTES;
}

static const uint8_t **entries_of(const struct spw_replay *replay)
{
    return replay->entries.data;
}

/*
 * Keeps the sound pages, and finds how many pages are known to have been durable. Any page may
 * prove that of those before it, so only the closing page ends the search early.
 */
static int read_pages(struct spw_replay *replay, const struct spw_log *log, uint32_t *durable_count)
{
    const struct spw_geometry *geometry = &log->file->geometry;
    int status = map_scratch(&replay->pages, geometry->log_pages, SPW_SECTOR_BYTES);

    *durable_count = log->header.snapshot_pages;
    for (uint32_t number = 0; number < geometry->log_pages && !status && !replay->was_closed;) {
        uint64_t end = spw_min(number + READ_PAGES, geometry->log_pages);
        uint8_t *page = page_at(replay, replay->page_count);

        status = spw_store_file_read(log->file, page, (end - number) * SPW_SECTOR_BYTES,
                                     spw_page_offset(geometry, log->half, number));
        for (; number < end && !status && !replay->was_closed; number++, page += SPW_SECTOR_BYTES) {
            if (!spw_page_is_sound(page, number, log->header.nonce, geometry))
                continue;

            struct spw_page_head head = spw_page_head_of(page);
            *durable_count = (uint32_t)spw_max(*durable_count, head.commit_start);
            replay->was_closed = head.closes;
            if (page != page_at(replay, replay->page_count++))
                memcpy(page_at(replay, replay->page_count - 1), page, SPW_SECTOR_BYTES);
        }
    }
    return status;
}

/* `next` is what the head of the following page should say. */
static void list_page(struct spw_replay *replay, const uint8_t *page, struct spw_page_head *next)
{
    const uint8_t *entry = page + SPW_PAGE_HEAD_BYTES;

    *next = spw_page_head_of(page);
    next->number++;
    for (const uint8_t *end = entry + next->used_bytes; entry < end;
         entry += spw_entry_bytes(entry)) {
        entries_of(replay)[replay->entry_count++] = entry;
        if (spw_entry_is_removal(entry))
            next->earlier_removals++;
        else
            next->earlier_additions++;
    }
}

/* A missing page that was durable is damage. Any other is where a crash ended the log. */
static void list_entries(struct spw_replay *replay, const struct spw_log *log,
                         uint32_t durable_count)
{
    struct spw_page_head next = {0};

    for (uint32_t i = 0; i < replay->page_count; i++) {
        struct spw_page_head head = spw_page_head_of(page_at(replay, i));

        if (next.number < spw_min(head.number, durable_count)) {
            replay->damaged_pages += spw_min(head.number, durable_count) - next.number;
            replay->lost_records += spw_excess(head.earlier_additions, next.earlier_additions);
            if (head.earlier_removals != next.earlier_removals)
                replay->first_trusted = replay->entry_count;
        }
        if (head.number > spw_max(next.number, durable_count))
            return;
        list_page(replay, page_at(replay, i), &next);
    }
    if (next.number < log->header.snapshot_pages) {
        replay->damaged_pages += log->header.snapshot_pages - next.number;
        replay->lost_records += spw_excess(log->header.snapshot_additions, next.earlier_additions);
    }
}

/* What later entries have named. Going backwards, a record holds if it is first to name it all. */
struct claims {
    struct spw_scratch sectors; /* a bit for each */
    struct spw_scratch keys;    /* open addressing: the top of a hash, over an entry's index + 1 */
    uint64_t key_mask, key_seed;
};

static bool claim_sectors(struct claims *claims, struct spw_extent extent)
{
    uint64_t *words = claims->sectors.data, sector = extent.offset / SPW_SECTOR_BYTES, taken = 0;

    for (uint64_t left = extent.size_bytes / SPW_SECTOR_BYTES, count; left; left -= count) {
        count = spw_min(left, 64 - sector % 64);
        uint64_t bits = UINT64_MAX >> (64 - count) << sector % 64;

        taken |= words[sector / 64] & bits;
        words[sector / 64] |= bits;
        sector += count;
    }
    return !taken;
}

static bool claim_key(struct claims *claims, const struct spw_replay *replay, uint32_t index,
                      const struct spw_record *record)
{
    uint64_t hash = XXH3_64bits_withSeed(record->key, record->key_bytes, claims->key_seed);
    uint64_t *slots = claims->keys.data, place = hash & claims->key_mask;

    for (; slots[place]; place = (place + 1) & claims->key_mask) {
        if ((slots[place] ^ hash) >> 32)
            continue;

        struct spw_record later =
            spw_addition_decode(entries_of(replay)[(uint32_t)slots[place] - 1], NULL);
        if (later.space == record->space && later.key_bytes == record->key_bytes &&
            !memcmp(later.key, record->key, record->key_bytes))
            return false;
    }
    slots[place] = hash >> 32 << 32 | (index + 1);
    return true;
}

static void choose_records(struct spw_replay *replay, struct claims *claims, unsigned spaces,
                           uint64_t room_bytes)
{
    struct spw_keyed *order = replay->order.data;
    struct spw_extent extents[SPW_MAX_EXTENTS];

    for (uint32_t index = replay->entry_count; index--;) {
        const uint8_t *entry = entries_of(replay)[index];

        if (spw_entry_is_removal(entry)) {
            claim_sectors(claims, (struct spw_extent){spw_removal_offset(entry), SPW_SECTOR_BYTES});
            continue;
        }

        struct spw_record record = spw_addition_decode(entry, extents);
        bool holds = claim_key(claims, replay, index, &record);
        for (uint32_t i = 0; i < record.extent_count; i++)
            holds &= claim_sectors(claims, extents[i]);
        if (!holds || !(spaces >> record.space & 1))
            continue;
        if (index < replay->first_trusted || spw_entry_bytes(entry) > room_bytes) {
            replay->lost_records++;
            continue;
        }
        room_bytes -= spw_entry_bytes(entry);
        order[replay->record_count++] = (struct spw_keyed){~record.last_use, index};
    }
    /* Newest first, as they were met, so that those with the same last use keep their order. */
    spw_sort(order, replay->record_count);
}

static int sift(struct spw_replay *replay, const struct spw_log *log, unsigned spaces)
{
    const struct spw_geometry *geometry = &log->file->geometry;
    struct claims claims = {.key_seed = log->header.nonce};

    while (claims.key_mask < replay->entry_count + (uint64_t)replay->entry_count / 2)
        claims.key_mask = claims.key_mask * 2 + 1;

    int status = map_scratch(&claims.keys, claims.key_mask + 1, sizeof(uint64_t));
    if (!status)
        status = map_scratch(&claims.sectors,
                             spw_divide_up(geometry->blocks.size_bytes, 64 * SPW_SECTOR_BYTES),
                             sizeof(uint64_t));
    /* The sort needs as much again. */
    if (!status)
        status = map_scratch(&replay->order, replay->entry_count, 2 * sizeof(struct spw_keyed));
    if (!status)
        choose_records(replay, &claims, spaces, geometry->index_bytes);
    unmap_scratch(&claims.keys);
    unmap_scratch(&claims.sectors);
    return status;
}

int spw_replay_log(struct spw_replay *replay, const struct spw_log *log, unsigned spaces)
{
    uint32_t durable_count;

    *replay = (struct spw_replay){0};
    int status = read_pages(replay, log, &durable_count);
    if (!status)
        status = map_scratch(&replay->entries, replay->page_count,
                             SPW_PAGE_ROOM_BYTES / SPW_REMOVAL_BYTES * sizeof(uint8_t *));
    if (status)
        return status;

    /* A page after the snapshot proves that the headers were durable. */
    if (replay->page_count && spw_page_head_of(page_at(replay, replay->page_count - 1)).number >=
                                  log->header.snapshot_pages)
        replay->damaged_pages = SPW_HEADER_COPIES - log->sound_headers;
    list_entries(replay, log, durable_count);
    return sift(replay, log, spaces);
}

void spw_replay_free(struct spw_replay *replay)
{
    unmap_scratch(&replay->pages);
    unmap_scratch(&replay->entries);
    unmap_scratch(&replay->order);
}

int spw_replay_visit(const struct spw_replay *replay,
                     int (*visit)(void *context, const struct spw_record *record), void *context)
{
    const struct spw_keyed *order = replay->order.data;
    struct spw_extent extents[SPW_MAX_EXTENTS];
    int status = 0;

    for (uint32_t i = replay->record_count; i-- && !status;) {
        /* This order jumps about in memory. */
        if (i >= 2 * LOOK_AHEAD) {
            __builtin_prefetch(&entries_of(replay)[order[i - 2 * LOOK_AHEAD].index]);
            __builtin_prefetch(entries_of(replay)[order[i - LOOK_AHEAD].index]);
        }

        struct spw_record record = spw_addition_decode(entries_of(replay)[order[i].index], extents);

        status = visit(context, &record);
    }
    return status;
}

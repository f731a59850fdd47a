#include "store/format.h"

#include <endian.h>
#include <string.h>
#include <xxhash.h>

#include "base/units.h"

static const char magic[16] = "spillway-store\n";

enum { ADDITION = 1, REMOVAL = 2 };
enum { ADDITION_HEAD_BYTES = 23, EXTENT_BYTES = 9, TITLE_BYTES = 512, SLOT_BYTES = 500 };

/* A little-endian number, at its place in the title, a header, a page or an entry. */
struct field {
    unsigned offset, size_bytes;
};

static const struct field title_version = {16, 8}, title_file_bytes = {24, 8},
                          title_checksum = {TITLE_BYTES - 8, 8};

static const struct field checksum = {0, 8}; /* of a header or a page */
static const struct field header_generation = {8, 8}, header_nonce = {16, 8},
                          header_pages = {24, 4}, header_additions = {28, 4};
static const struct field slot_opened = {0, 8}, slot_rank = {8, 8};
enum { FIRST_SLOT_OFFSET = 96, SLOT_TEXT_OFFSET = 16 };

static const struct field page_number = {8, 4}, page_commit_start = {12, 4},
                          page_additions = {16, 4}, page_removals = {20, 4}, page_used = {24, 4},
                          page_closes = {28, 4};

static const struct field entry_kind = {0, 1}, removal_sector = {1, 5};
static const struct field addition_space = {1, 1}, addition_extents = {2, 1}, addition_key = {3, 2},
                          addition_slack = {5, 2}, addition_checksum = {7, 8},
                          addition_last_use = {15, 8};
static const struct field extent_sector = {0, 5}, extent_sectors = {5, 4};

static inline void put(uint8_t *bytes, struct field field, uint64_t value)
{
    value = htole64(value);
    memcpy(bytes + field.offset, &value, field.size_bytes);
}

static inline uint64_t get(const uint8_t *bytes, struct field field)
{
    uint64_t value = 0;

    memcpy(&value, bytes + field.offset, field.size_bytes);
    return le64toh(value);
}

static uint64_t sector_checksum(const uint8_t *sector, uint64_t seed)
{
    return XXH3_64bits_withSeed(sector + checksum.size_bytes,
                                SPW_SECTOR_BYTES - checksum.size_bytes, seed);
}

struct spw_geometry spw_geometry_for(uint64_t file_bytes)
{
    /* With at most 16 GiB, a log has fewer than 2^32 entries. */
    uint64_t most_bytes = spw_min(256 * SPW_MIB + file_bytes / 4096, 16 * SPW_GIB);
    uint64_t half_pages = spw_max(spw_min(file_bytes / 32, most_bytes) / SPW_SECTOR_BYTES, 16);
    uint64_t start = spw_round_up((1 + 2 * half_pages) * SPW_SECTOR_BYTES,
                                  file_bytes < 256 * SPW_MIB ? SPW_SECTOR_BYTES : SPW_MIB);

    return (struct spw_geometry){
        .file_bytes = file_bytes,
        .half_bytes = half_pages * SPW_SECTOR_BYTES,
        .log_pages = (uint32_t)half_pages - SPW_HEADER_COPIES,
        .index_bytes = (half_pages - SPW_HEADER_COPIES) * SPW_PAGE_ROOM_BYTES * 9 / 16,
        .blocks = {start, file_bytes - start},
    };
}

uint64_t spw_header_offset(const struct spw_geometry *geometry, unsigned half)
{
    return SPW_SECTOR_BYTES + half * geometry->half_bytes;
}

uint64_t spw_page_offset(const struct spw_geometry *geometry, unsigned half, uint32_t number)
{
    return spw_header_offset(geometry, half) + (SPW_HEADER_COPIES + number) * SPW_SECTOR_BYTES;
}

void spw_title_encode(uint8_t *sector, uint64_t file_bytes)
{
    memset(sector, 0, SPW_SECTOR_BYTES);
    memcpy(sector, magic, sizeof magic);
    put(sector, title_version, SPW_STORE_VERSION);
    put(sector, title_file_bytes, file_bytes);
    put(sector, title_checksum, XXH3_64bits(sector, title_checksum.offset));
}

int spw_title_decode(const uint8_t *sector, unsigned *version, uint64_t *file_bytes)
{
    if (memcmp(sector, magic, sizeof magic) != 0)
        return -EMEDIUMTYPE;
    *version = (unsigned)spw_min(get(sector, title_version), UINT32_MAX);
    if (*version > SPW_STORE_VERSION)
        return -EPROTONOSUPPORT;
    *file_bytes = get(sector, title_file_bytes);

    bool is_possible = *version && *file_bytes % SPW_SECTOR_BYTES == 0 &&
                       *file_bytes <= SPW_MAX_SIZE_BYTES &&
                       (!*file_bytes || *file_bytes >= SPW_MIN_STORE_BYTES);
    bool is_intact = get(sector, title_checksum) == XXH3_64bits(sector, title_checksum.offset);
    return is_possible && is_intact ? 0 : -EBADMSG;
}

void spw_header_encode(uint8_t *sector, const struct spw_header *header)
{
    memset(sector, 0, SPW_SECTOR_BYTES);
    put(sector, header_generation, header->generation);
    put(sector, header_nonce, header->nonce);
    put(sector, header_pages, header->snapshot_pages);
    put(sector, header_additions, header->snapshot_additions);
    for (size_t i = 0; i < SPW_STORE_NAMESPACES; i++) {
        uint8_t *slot = sector + FIRST_SLOT_OFFSET + i * SLOT_BYTES;

        put(slot, slot_opened, header->opened_ns[i]);
        put(slot, slot_rank, header->spaces[i].rank);
        memcpy(slot + SLOT_TEXT_OFFSET, header->spaces[i].text, SPW_SPACE_TEXT_BYTES);
    }
    put(sector, checksum, sector_checksum(sector, 0));
}

static bool has_four_strings(const struct spw_space_name *name)
{
    unsigned ends = 0;

    for (size_t i = 0; i < sizeof name->text; i++)
        ends += !name->text[i];
    return ends >= 4;
}

bool spw_header_decode(const uint8_t *sector, const struct spw_geometry *geometry,
                       struct spw_header *header)
{
    *header = (struct spw_header){
        .generation = get(sector, header_generation),
        .nonce = get(sector, header_nonce),
        .snapshot_pages = (uint32_t)get(sector, header_pages),
        .snapshot_additions = (uint32_t)get(sector, header_additions),
    };
    for (size_t i = 0; i < SPW_STORE_NAMESPACES; i++) {
        const uint8_t *slot = sector + FIRST_SLOT_OFFSET + i * SLOT_BYTES;

        header->opened_ns[i] = get(slot, slot_opened);
        header->spaces[i].rank = get(slot, slot_rank);
        memcpy(header->spaces[i].text, slot + SLOT_TEXT_OFFSET, SPW_SPACE_TEXT_BYTES);
        if (!has_four_strings(&header->spaces[i]))
            return false;
    }
    return get(sector, checksum) == sector_checksum(sector, 0) && header->generation > 0 &&
           header->generation <= INT64_MAX && header->snapshot_pages <= geometry->log_pages;
}

uint64_t spw_record_bytes(uint32_t key_bytes, uint32_t extent_count)
{
    return ADDITION_HEAD_BYTES + (uint64_t)key_bytes + (uint64_t)extent_count * EXTENT_BYTES;
}

uint64_t spw_pages_at_most(uint64_t entry_bytes)
{
    return spw_divide_up(entry_bytes, SPW_PAGE_ROOM_BYTES + 1 -
                                          spw_record_bytes(SPW_MAX_KEY_BYTES, SPW_MAX_EXTENTS));
}

void spw_addition_encode(uint8_t *entry, const struct spw_record *record)
{
    uint8_t *next = entry + ADDITION_HEAD_BYTES;
    uint64_t held_bytes = 0;

    for (uint32_t i = 0; i < record->extent_count; i++, next += EXTENT_BYTES) {
        put(next, extent_sector, record->extents[i].offset / SPW_SECTOR_BYTES);
        put(next, extent_sectors, record->extents[i].size_bytes / SPW_SECTOR_BYTES);
        held_bytes += record->extents[i].size_bytes;
    }
    memcpy(next, record->key, record->key_bytes);
    put(entry, entry_kind, ADDITION);
    put(entry, addition_space, record->space);
    put(entry, addition_extents, record->extent_count);
    put(entry, addition_key, record->key_bytes);
    put(entry, addition_slack, held_bytes - record->size_bytes);
    put(entry, addition_checksum, record->checksum);
    put(entry, addition_last_use, record->last_use);
}

struct spw_record spw_addition_decode(const uint8_t *entry, struct spw_extent *extents)
{
    const uint8_t *next = entry + ADDITION_HEAD_BYTES;
    struct spw_record record = {
        .key_bytes = (uint32_t)get(entry, addition_key),
        .space = (uint32_t)get(entry, addition_space),
        .checksum = get(entry, addition_checksum),
        .last_use = get(entry, addition_last_use),
        .extents = extents,
        .extent_count = (uint32_t)get(entry, addition_extents),
    };

    for (uint32_t i = 0; i < record.extent_count; i++, next += EXTENT_BYTES) {
        struct spw_extent extent = {get(next, extent_sector) * SPW_SECTOR_BYTES,
                                    get(next, extent_sectors) * SPW_SECTOR_BYTES};

        record.size_bytes += extent.size_bytes;
        if (extents)
            extents[i] = extent;
    }
    record.size_bytes -= get(entry, addition_slack);
    record.key = next;
    return record;
}

void spw_removal_encode(uint8_t *entry, uint64_t first_offset)
{
    put(entry, entry_kind, REMOVAL);
    put(entry, removal_sector, first_offset / SPW_SECTOR_BYTES);
}

uint64_t spw_removal_offset(const uint8_t *entry)
{
    return get(entry, removal_sector) * SPW_SECTOR_BYTES;
}

bool spw_entry_is_removal(const uint8_t *entry)
{
    return get(entry, entry_kind) == REMOVAL;
}

uint32_t spw_entry_bytes(const uint8_t *entry)
{
    if (spw_entry_is_removal(entry))
        return SPW_REMOVAL_BYTES;
    return (uint32_t)spw_record_bytes((uint32_t)get(entry, addition_key),
                                      (uint32_t)get(entry, addition_extents));
}

static bool addition_is_sound(const uint8_t *entry, uint64_t space_bytes)
{
    struct spw_extent extents[SPW_MAX_EXTENTS];

    if (get(entry, entry_kind) != ADDITION || get(entry, addition_extents) > SPW_MAX_EXTENTS)
        return false;

    struct spw_record record = spw_addition_decode(entry, extents);
    for (uint32_t i = 0; i < record.extent_count; i++)
        if (!extents[i].size_bytes || extents[i].offset + extents[i].size_bytes > space_bytes)
            return false;
    return record.extent_count > 0 && record.key_bytes > 0 &&
           record.key_bytes <= SPW_MAX_KEY_BYTES && record.space < SPW_STORE_NAMESPACES &&
           record.size_bytes <= SPW_MAX_CACHED_BYTES &&
           get(entry, addition_slack) < SPW_SECTOR_BYTES + !record.size_bytes;
}

static bool entries_are_sound(const uint8_t *entry, uint64_t left_bytes, uint64_t space_bytes)
{
    while (left_bytes) {
        /* No entry is shorter than a removal, which covers the fields that give its length. */
        if (left_bytes < SPW_REMOVAL_BYTES || spw_entry_bytes(entry) > left_bytes)
            return false;
        if (spw_entry_is_removal(entry) ? spw_removal_offset(entry) >= space_bytes
                                        : !addition_is_sound(entry, space_bytes))
            return false;
        left_bytes -= spw_entry_bytes(entry);
        entry += spw_entry_bytes(entry);
    }
    return true;
}

void spw_page_seal(uint8_t *page, const struct spw_page_head *head, uint64_t nonce)
{
    memset(page + SPW_PAGE_HEAD_BYTES + head->used_bytes, 0,
           SPW_PAGE_ROOM_BYTES - head->used_bytes);
    put(page, page_number, head->number);
    put(page, page_commit_start, head->commit_start);
    put(page, page_additions, head->earlier_additions);
    put(page, page_removals, head->earlier_removals);
    put(page, page_used, head->used_bytes);
    put(page, page_closes, head->closes);
    put(page, checksum, sector_checksum(page, nonce));
}

struct spw_page_head spw_page_head_of(const uint8_t *page)
{
    return (struct spw_page_head){
        .number = (uint32_t)get(page, page_number),
        .commit_start = (uint32_t)get(page, page_commit_start),
        .earlier_additions = (uint32_t)get(page, page_additions),
        .earlier_removals = (uint32_t)get(page, page_removals),
        .used_bytes = (uint32_t)get(page, page_used),
        .closes = get(page, page_closes) != 0,
    };
}

bool spw_page_is_sound(const uint8_t *page, uint32_t number, uint64_t nonce,
                       const struct spw_geometry *geometry)
{
    struct spw_page_head head = spw_page_head_of(page);

    return head.number == number && get(page, checksum) == sector_checksum(page, nonce) &&
           head.commit_start <= number && head.used_bytes <= SPW_PAGE_ROOM_BYTES &&
           entries_are_sound(page + SPW_PAGE_HEAD_BYTES, head.used_bytes,
                             geometry->blocks.size_bytes);
}

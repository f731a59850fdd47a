/*
 * An input is a list of changes to the index of an empty store, with "<<>>" between them. Each is a
 * byte that numbers a sector, a byte of flags, and what the sector holds from its byte 8 on. Their
 * checksums are then made right, or hardly any input would get past those.
 */
#include <endian.h>
#include <unistd.h>
#include <xxhash.h>

#include "fuzz/reading.h"
#include "fuzz/targets.h"
#include "store/format.h"

#define SEPARATOR "<<>>"

/* The smallest store, as docs/formats.md lays it out. */
enum { HALF_SECTORS = 16, INDEX_SECTORS = 1 + 2 * HALF_SECTORS };
enum { STORE_SECTORS = SPW_MIN_STORE_BYTES / SPW_SECTOR_BYTES };
enum { CHECKSUM_BYTES = 8, TITLE_CHECKSUM_AT = 504, GENERATION_AT = 8, NONCE_AT = 16 };
enum { PAGE_NUMBER_AT = 8, PAGE_USED_AT = 24 };

enum flags {
    IS_DAMAGED = 1,    /* it gets no checksum */
    KEEPS_ITS_HEAD = 2 /* a page does not get the number and the length that fit it */
};

struct image {
    uint8_t sectors[INDEX_SECTORS][SPW_SECTOR_BYTES];
    bool is_sealed[INDEX_SECTORS];
};

/* What loading gave. Blocks are told apart by hashes, which are in the order of the visits. */
struct census {
    struct spw_store_facts facts;
    bool is_taken[STORE_SECTORS];
    struct block {
        uint32_t space;
        uint64_t name, contents;
    } blocks[STORE_SECTORS];
    size_t count;
    uint64_t last_use, index_bytes;
};

static size_t header_of(size_t sector)
{
    return sector - (sector - 1) % HALF_SECTORS;
}

static bool is_page(size_t sector)
{
    return sector && sector >= header_of(sector) + SPW_HEADER_COPIES;
}

static void put(uint8_t *place, uint64_t value, size_t size_bytes)
{
    value = htole64(value);
    memcpy(place, &value, size_bytes);
}

/* Every slot is taken, so that a writer displaces one. */
static void add_header(struct image *image, size_t sector)
{
    struct spw_header header = {.generation = 1};

    for (size_t slot = 0; slot < SPW_STORE_NAMESPACES; slot++) {
        header.spaces[slot] = (struct spw_space_name){.rank = slot, .text = "model"};
        header.opened_ns[slot] = SPW_STORE_NAMESPACES - slot;
    }
    spw_header_encode(image->sectors[sector], &header);
}

static void apply(struct image *image, const uint8_t *change, size_t size_bytes)
{
    if (size_bytes < 2)
        return;
    size_t sector = change[0] % INDEX_SECTORS, flags = change[1];
    size_t end = spw_min(CHECKSUM_BYTES + size_bytes - 2, SPW_SECTOR_BYTES);
    uint8_t *bytes = image->sectors[sector];

    if (sector && !is_page(sector))
        add_header(image, sector);
    memcpy(bytes + CHECKSUM_BYTES, change + 2, end - CHECKSUM_BYTES);
    image->is_sealed[sector] = !(flags & IS_DAMAGED);
    if (is_page(sector) && !(flags & KEEPS_ITS_HEAD)) {
        put(bytes + PAGE_NUMBER_AT, sector - header_of(sector) - SPW_HEADER_COPIES, 4);
        put(bytes + PAGE_USED_AT, spw_excess(end, SPW_PAGE_HEAD_BYTES), 4);
    }
}

static void seal(struct image *image, size_t sector)
{
    uint8_t *bytes = image->sectors[sector];
    uint64_t nonce = 0;

    if (!sector) {
        put(bytes + TITLE_CHECKSUM_AT, XXH3_64bits(bytes, TITLE_CHECKSUM_AT), CHECKSUM_BYTES);
        return;
    }
    if (is_page(sector))
        memcpy(&nonce, image->sectors[header_of(sector)] + NONCE_AT, sizeof nonce);
    put(bytes,
        XXH3_64bits_withSeed(bytes + CHECKSUM_BYTES, SPW_SECTOR_BYTES - CHECKSUM_BYTES,
                             le64toh(nonce)),
        CHECKSUM_BYTES);
}

static void build(struct image *image, const char *bytes, size_t size_bytes)
{
    memset(image, 0, sizeof *image);
    spw_title_encode(image->sectors[0], SPW_MIN_STORE_BYTES);
    for (size_t copy = 0; copy < SPW_HEADER_COPIES; copy++)
        add_header(image, 1 + copy);
    for (size_t at = 0; at < size_bytes;) {
        const char *end = memmem(bytes + at, size_bytes - at, SEPARATOR, strlen(SEPARATOR));
        size_t change_bytes = end ? (size_t)(end - bytes) - at : size_bytes - at;

        apply(image, (const uint8_t *)bytes + at, change_bytes);
        at += change_bytes + strlen(SEPARATOR);
    }
    for (size_t sector = 0; sector < INDEX_SECTORS; sector++)
        if (image->is_sealed[sector])
            seal(image, sector);
}

/* Gives the bytes of the extents, which lie in the space for blocks and overlap nothing. */
static uint64_t take_sectors(struct census *census, const struct spw_record *record)
{
    uint64_t space_bytes = census->facts.blocks.size_bytes, held_bytes = 0;

    assert_in_range(record->extent_count, 1, SPW_MAX_EXTENTS);
    for (uint32_t i = 0; i < record->extent_count; i++) {
        struct spw_extent extent = record->extents[i];

        assert_int_equal((extent.offset | extent.size_bytes) % SPW_SECTOR_BYTES, 0);
        assert_true(extent.offset < space_bytes);
        assert_in_range(extent.size_bytes, 1, space_bytes - extent.offset);
        for (uint64_t done = 0; done < extent.size_bytes; done += SPW_SECTOR_BYTES) {
            bool *is_taken = &census->is_taken[(extent.offset + done) / SPW_SECTOR_BYTES];

            assert_false(*is_taken);
            *is_taken = true;
        }
        held_bytes += extent.size_bytes;
    }
    return held_bytes;
}

static int count_block(void *context, const struct spw_record *record)
{
    struct census *census = context;

    assert_int_equal(take_sectors(census, record),
                     spw_round_up(spw_max(record->size_bytes, 1), SPW_SECTOR_BYTES));
    assert_in_range(record->key_bytes, 1, SPW_MAX_KEY_BYTES);
    assert_in_range(record->space, 0, SPW_STORE_NAMESPACES - 1);
    assert_true(record->last_use >= census->last_use);
    census->last_use = record->last_use;
    census->index_bytes += spw_record_bytes(record->key_bytes, record->extent_count);
    assert_true(census->index_bytes <= census->facts.index_bytes);

    struct block block = {
        .space = record->space,
        .name = XXH3_64bits(record->key, record->key_bytes),
        .contents =
            XXH3_64bits_withSeed(record->extents, record->extent_count * sizeof *record->extents,
                                 record->checksum + record->size_bytes + record->last_use),
    };
    for (size_t i = 0; i < census->count; i++)
        assert_false(census->blocks[i].space == block.space &&
                     census->blocks[i].name == block.name);
    census->blocks[census->count++] = block;
    return 0;
}

static int load(const char *path, const struct spw_space_name *space, struct census *census)
{
    struct spw_fallbacks fallbacks = {0};
    struct spw_store *store;

    int status = spw_store_open(&(struct spw_store_request){.path = path, .space = space},
                                &fallbacks, &store);
    if (status)
        return status;
    *census = (struct census){.facts = *spw_store_facts(store)};
    assert_int_equal(census->facts.blocks.offset + census->facts.blocks.size_bytes,
                     SPW_MIN_STORE_BYTES);
    assert_ok(spw_store_load(store, count_block, census));
    spw_store_close(store, true);
    return 0;
}

/* A writer in a new namespace keeps the blocks of all but the one that it displaces, in order. */
static void check_rewriting(const char *path, const struct census *before)
{
    static const struct spw_space_name newcomer = {.rank = UINT64_MAX, .text = "newcomer"};
    struct census writer, after;
    size_t kept = 0;

    assert_ok(load(path, &newcomer, &writer));
    assert_ok(load(path, NULL, &after));
    for (size_t i = 0; i < before->count; i++) {
        const struct block *block = &before->blocks[i];

        if (block->space == writer.facts.space &&
            memcmp(&before->facts.spaces[block->space], &newcomer, sizeof newcomer) != 0)
            continue;
        assert_true(kept < after.count);
        assert_int_equal(after.blocks[kept].name, block->name);
        assert_int_equal(after.blocks[kept++].contents, block->contents);
    }
    assert_int_equal(after.count, kept);
}

/* Generations end at 2^63, which no store lives to see. */
static bool is_ancient(const struct image *image)
{
    for (size_t sector = 1; sector < INDEX_SECTORS; sector++)
        if (!is_page(sector) && image->sectors[sector][GENERATION_AT + 7])
            return true;
    return false;
}

bool fuzz_store(const char *bytes, size_t size_bytes)
{
    static struct image image;
    struct census census;

    build(&image, bytes, size_bytes);
    struct text_file file = text_file_from_bytes(image.sectors, sizeof image.sectors);
    assert_int_equal(ftruncate(file.fd, SPW_MIN_STORE_BYTES), 0);

    int status = load(file.path, NULL, &census);
    if (status) {
        assert_true(status == -EMEDIUMTYPE || status == -EPROTONOSUPPORT || status == -EBADMSG);
        assert_contains(spw_last_error(), file.path);
        check_message();
    } else if (!is_ancient(&image)) {
        check_rewriting(file.path, &census);
    }
    text_file_close(&file);
    return !status;
}

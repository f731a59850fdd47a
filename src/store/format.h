/* The bytes of a store, as docs/formats.md describes them. No I/O. Decoders trust nothing. */
#ifndef SPW_STORE_FORMAT_H
#define SPW_STORE_FORMAT_H

#include "base/numbers.h"
#include "store/store.h"

#define SPW_MIN_STORE_BYTES SPW_MIB

enum {
    SPW_STORE_VERSION = 1,
    SPW_HEADER_COPIES = 2,
    SPW_PAGE_HEAD_BYTES = 32,
    SPW_PAGE_ROOM_BYTES = SPW_SECTOR_BYTES - SPW_PAGE_HEAD_BYTES,
    SPW_REMOVAL_BYTES = 6,
};

/* Where everything lies. It follows from the size of the file. */
struct spw_geometry {
    uint64_t file_bytes, half_bytes;
    uint32_t log_pages; /* in each half */
    uint64_t index_bytes;
    struct spw_extent blocks;
};

struct spw_geometry spw_geometry_for(uint64_t file_bytes);
uint64_t spw_header_offset(const struct spw_geometry *geometry, unsigned half);
uint64_t spw_page_offset(const struct spw_geometry *geometry, unsigned half, uint32_t number);

/* Sector 0. A size of 0 marks a store that is still being created. */
void spw_title_encode(uint8_t *sector, uint64_t file_bytes);

/* Gives -EMEDIUMTYPE, -EPROTONOSUPPORT or -EBADMSG, with no message. */
int spw_title_decode(const uint8_t *sector, unsigned *version, uint64_t *file_bytes);

/* Says that the log in its half is the index. The log starts with a snapshot. */
struct spw_header {
    uint64_t generation;
    uint64_t nonce; /* tells this log's pages from those that earlier logs left */
    uint32_t snapshot_pages, snapshot_additions;
    struct spw_space_name spaces[SPW_STORE_NAMESPACES];
    uint64_t opened_ns[SPW_STORE_NAMESPACES];
};

void spw_header_encode(uint8_t *sector, const struct spw_header *header);
bool spw_header_decode(const uint8_t *sector, const struct spw_geometry *geometry,
                       struct spw_header *header);

struct spw_page_head {
    uint32_t number;
    uint32_t commit_start; /* all pages before that one were durable when this was written */
    uint32_t earlier_additions, earlier_removals;
    uint32_t used_bytes;
    bool closes;
};

/* Writes the head in front of the entries, zeros behind them, and the checksum. */
void spw_page_seal(uint8_t *page, const struct spw_page_head *head, uint64_t nonce);

/* Whether it is page `number` of that log, and all in it makes sense. */
bool spw_page_is_sound(const uint8_t *page, uint32_t number, uint64_t nonce,
                       const struct spw_geometry *geometry);
struct spw_page_head spw_page_head_of(const uint8_t *page);

/* The most pages that entries of so many bytes can fill. */
uint64_t spw_pages_at_most(uint64_t entry_bytes);

void spw_addition_encode(uint8_t *entry, const struct spw_record *record);
void spw_removal_encode(uint8_t *entry, uint64_t first_offset);

/* The rest are for the entries of a sound page. */
bool spw_entry_is_removal(const uint8_t *entry);
uint32_t spw_entry_bytes(const uint8_t *entry);
uint64_t spw_removal_offset(const uint8_t *entry);

/* The record points into `entry` and to `extents`, which may be NULL if they are not wanted. */
struct spw_record spw_addition_decode(const uint8_t *entry, struct spw_extent *extents);

#endif

/*
 * The label of each small block, found from its address with no lock. A label says that the block
 * is live, and what it is. Freeing swaps it for 0, so of two frees only one can succeed.
 *
 * Labels belong to addresses and last as long as the map, so a stale pointer finds no stale record.
 */
#ifndef SPW_POOL_LABELS_H
#define SPW_POOL_LABELS_H

#include <stdatomic.h>

#include "pool/classes.h"

/* Slabs start and end at multiples of this. */
#define SPW_GRANULE_BYTES SPW_LARGEST_SMALL_BYTES

#define SPW_SHEET_BYTES (16 * SPW_MIB)

enum { SPW_SHEET_BUCKETS = 1024, SPW_LABEL_CLASS_SHIFT = 16, SPW_LABEL_HOLDER_SHIFT = 21 };

/* Set where the backlog lent the block, which must then be freed past the caches. */
#define SPW_LABEL_LENT (UINT32_C(1) << 31)

typedef _Atomic uint32_t spw_label;

/* The number is here and not in the sheet, whose first line would compete with every other's. */
struct spw_sheet_link {
    struct spw_sheet *_Atomic sheet;
    uint64_t number; /* fixed once there is a sheet */
};

/* Covers SPW_SHEET_BYTES of addresses. Only the pages that describe slabs are ever touched. */
struct spw_sheet {
    struct spw_sheet_link next;
    struct spw_slab *_Atomic slabs[SPW_SHEET_BYTES / SPW_GRANULE_BYTES];
    spw_label labels[SPW_SHEET_BYTES / SPW_UNIT_BYTES];
};

/* All zero is empty. One thread at a time adds to it. */
struct spw_label_map {
    struct spw_sheet_link buckets[SPW_SHEET_BUCKETS];
};

/* Makes sure that the address has a sheet. */
int spw_labels_cover(struct spw_label_map *map, uint64_t address);

/* Gives back the memory of the range's sheets that have no slabs, but for a page of each. */
void spw_labels_shed(struct spw_label_map *map, uint64_t address, uint64_t size_bytes);

void spw_labels_free(struct spw_label_map *map);

static inline struct spw_sheet *spw_sheet_of(const struct spw_label_map *map, uint64_t address)
{
    uint64_t number = address / SPW_SHEET_BYTES;
    const struct spw_sheet_link *link = &map->buckets[number % SPW_SHEET_BUCKETS];
    struct spw_sheet *sheet;

    while ((sheet = atomic_load_explicit(&link->sheet, memory_order_acquire)) &&
           SPW_UNLIKELY(link->number != number))
        link = &sheet->next;
    return sheet;
}

static inline struct spw_slab *_Atomic *spw_slab_entry(struct spw_sheet *sheet, uint64_t address)
{
    return &sheet->slabs[address % SPW_SHEET_BYTES / SPW_GRANULE_BYTES];
}

/* NULL unless the address is in a slab, and a block could start there. */
static inline spw_label *spw_label_at(const struct spw_label_map *map, uint64_t address)
{
    struct spw_sheet *sheet = spw_sheet_of(map, address);

    if (!sheet || address % SPW_UNIT_BYTES ||
        !atomic_load_explicit(spw_slab_entry(sheet, address), memory_order_relaxed))
        return NULL;
    return &sheet->labels[address % SPW_SHEET_BYTES / SPW_UNIT_BYTES];
}

static inline uint32_t spw_make_label(uint64_t requested_bytes, unsigned size_class,
                                      uint32_t holder)
{
    return (uint32_t)requested_bytes | size_class << SPW_LABEL_CLASS_SHIFT |
           holder << SPW_LABEL_HOLDER_SHIFT;
}

static inline uint64_t spw_label_requested_bytes(uint32_t label)
{
    return label % (1u << SPW_LABEL_CLASS_SHIFT);
}

static inline unsigned spw_label_class(uint32_t label)
{
    return label % (1u << SPW_LABEL_HOLDER_SHIFT) >> SPW_LABEL_CLASS_SHIFT;
}

static inline uint32_t spw_label_holder(uint32_t label)
{
    return (label & ~SPW_LABEL_LENT) >> SPW_LABEL_HOLDER_SHIFT;
}

/* Live and not lent, in one comparison. */
static inline bool spw_label_is_cacheable(uint32_t label)
{
    return (int32_t)label > 0;
}

#endif

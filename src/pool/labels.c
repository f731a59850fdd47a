#include "pool/labels.h"

#include <stdlib.h>

#include "base/array.h"

int spw_labels_cover(struct spw_label_map *map, uint64_t address)
{
    if (spw_sheet_of(map, address))
        return 0;
    struct spw_sheet *sheet = spw_allocate(1, sizeof *sheet);
    if (!sheet)
        return -ENOMEM;

    struct spw_sheet_link *link = &map->buckets[address / SPW_SHEET_BYTES % SPW_SHEET_BUCKETS];
    while (link->sheet)
        link = &link->sheet->next;
    link->number = address / SPW_SHEET_BYTES;
    link->sheet = sheet;
    return 0;
}

void spw_labels_free(struct spw_label_map *map)
{
    for (size_t i = 0; i < SPW_SHEET_BUCKETS; i++) {
        for (struct spw_sheet *sheet = map->buckets[i].sheet, *next; sheet; sheet = next) {
            next = sheet->next.sheet;
            free(sheet);
        }
    }
}

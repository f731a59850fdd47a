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

    sheet->number = address / SPW_SHEET_BYTES;
    sheet->next = map->buckets[sheet->number % SPW_SHEET_BUCKETS];
    map->buckets[sheet->number % SPW_SHEET_BUCKETS] = sheet;
    return 0;
}

void spw_labels_free(struct spw_label_map *map)
{
    for (size_t i = 0; i < SPW_SHEET_BUCKETS; i++) {
        for (struct spw_sheet *sheet = map->buckets[i], *next; sheet; sheet = next) {
            next = sheet->next;
            free(sheet);
        }
    }
}

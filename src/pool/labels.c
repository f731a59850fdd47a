#include "pool/labels.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

int spw_labels_cover(struct spw_label_map *map, uint64_t address)
{
    if (spw_sheet_of(map, address))
        return 0;
    struct spw_sheet *sheet =
        mmap(NULL, sizeof *sheet, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (sheet == MAP_FAILED)
        return spw_fail_memory();

    struct spw_sheet_link *link = &map->buckets[address / SPW_SHEET_BYTES % SPW_SHEET_BUCKETS];
    while (link->sheet)
        link = &link->sheet->next;
    link->number = address / SPW_SHEET_BYTES;
    link->sheet = sheet;
    return 0;
}

static bool has_slabs(const struct spw_sheet *sheet)
{
    for (size_t i = 0; i < SPW_COUNT(sheet->slabs); i++)
        if (atomic_load_explicit(&sheet->slabs[i], memory_order_relaxed))
            return true;
    return false;
}

/* All but the link is zero, and reads so afterwards too, which is why readers need no lock. */
void spw_labels_shed(struct spw_label_map *map, uint64_t address, uint64_t size_bytes)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);

    for (uint64_t at = spw_round_down(address, SPW_SHEET_BYTES); at < address + size_bytes;
         at += SPW_SHEET_BYTES) {
        struct spw_sheet *sheet = spw_sheet_of(map, at);

        if (sheet && !has_slabs(sheet))
            madvise((char *)sheet + page_bytes, sizeof *sheet - page_bytes, MADV_DONTNEED);
    }
}

void spw_labels_free(struct spw_label_map *map)
{
    for (size_t i = 0; i < SPW_SHEET_BUCKETS; i++) {
        for (struct spw_sheet *sheet = map->buckets[i].sheet, *next; sheet; sheet = next) {
            next = sheet->next.sheet;
            munmap(sheet, sizeof *sheet);
        }
    }
}

#include "pool/slabs.h"

#include <stdlib.h>

#include "base/array.h"

#define LEAST_SLAB_BYTES (64 * SPW_KIB)

enum { LEAST_BLOCKS = 8, MOST_BLOCKS = LEAST_SLAB_BYTES / SPW_UNIT_BYTES };

struct spw_slab {
    struct spw_node node; /* keyed by its clan, then its address */
    struct spw_range *range;
    struct spw_slab *next_spare;
    uint32_t size_class, block_bytes, block_count, free_count;
    uint64_t free_bits[MOST_BLOCKS / 64];
};

static struct spw_slab *slab_of(struct spw_node *node)
{
    return SPW_CONTAINER(node, struct spw_slab, node);
}

uint64_t spw_slab_bytes(unsigned size_class)
{
    return spw_align_up(spw_max(LEAST_BLOCKS * spw_class_bytes(size_class), LEAST_SLAB_BYTES),
                        SPW_GRANULE_BYTES);
}

static void enter_in_map(struct spw_slabs *slabs, const struct spw_range *range,
                         struct spw_slab *slab)
{
    uint64_t start = spw_range_offset(range), end = start + spw_range_bytes(range);

    for (uint64_t address = start; address < end; address += SPW_GRANULE_BYTES)
        atomic_store_explicit(spw_slab_entry(spw_sheet_of(&slabs->map, address), address), slab,
                              memory_order_relaxed);
}

int spw_slabs_add(struct spw_slabs *slabs, unsigned size_class, unsigned clan)
{
    uint64_t size_bytes = spw_slab_bytes(size_class);
    struct spw_range *range = spw_ranges_fit(slabs->ranges, size_bytes, SPW_GRANULE_BYTES);
    if (!range)
        return -EAGAIN;

    uint64_t start = spw_align_up(spw_range_offset(range), SPW_GRANULE_BYTES);
    if (!slabs->spares)
        slabs->spares = spw_allocate(1, sizeof *slabs->spares);
    if (!slabs->spares || spw_labels_cover(&slabs->map, start) ||
        spw_labels_cover(&slabs->map, start + size_bytes - 1) ||
        !(range = spw_ranges_carve(slabs->ranges, range, start, size_bytes)))
        return -ENOMEM;

    struct spw_slab *slab = slabs->spares;
    uint32_t block_bytes = (uint32_t)spw_class_bytes(size_class);
    uint32_t count = (uint32_t)size_bytes / block_bytes;
    slabs->spares = slab->next_spare;
    *slab = (struct spw_slab){.range = range,
                              .size_class = size_class,
                              .block_bytes = block_bytes,
                              .block_count = count,
                              .free_count = count};
    for (uint32_t first = 0; first < count; first += 64)
        slab->free_bits[first / 64] = UINT64_MAX >> spw_excess(first + 64, count);
    range->tag = SPW_SLAB_TAG;
    range->note = 0;
    enter_in_map(slabs, range, slab);
    spw_tree_insert(&slabs->unfilled[size_class], &slab->node, clan, start);
    return 0;
}

static uint64_t take_lowest(struct spw_slab *slab)
{
    uint64_t word = 0;

    while (!slab->free_bits[word])
        word++;
    uint64_t index = 64 * word + (uint64_t)__builtin_ctzll(slab->free_bits[word]);
    slab->free_bits[word] &= slab->free_bits[word] - 1;
    slab->free_count--;
    return slab->node.tie + index * slab->block_bytes;
}

static void move(struct spw_slab *slab, struct spw_tree *from, struct spw_tree *to)
{
    spw_tree_remove(from, &slab->node);
    spw_tree_insert(to, &slab->node, slab->node.key, slab->node.tie);
}

bool spw_slabs_adopt(struct spw_slabs *slabs, unsigned size_class, unsigned clan)
{
    struct spw_node *node = spw_tree_pop(&slabs->unfilled[size_class]);

    if (node)
        spw_tree_insert(&slabs->unfilled[size_class], node, clan, node->tie);
    return node != NULL;
}

size_t spw_slabs_take(struct spw_slabs *slabs, unsigned size_class, unsigned clan,
                      struct spw_small_block *blocks, size_t count)
{
    struct spw_tree *unfilled = &slabs->unfilled[size_class];
    struct spw_node *node;
    size_t taken = 0;

    while (taken < count && (node = spw_tree_ceiling(unfilled, clan)) && node->key == clan) {
        struct spw_slab *slab = slab_of(node);

        while (taken < count && slab->free_count) {
            uint64_t address = take_lowest(slab);

            blocks[taken++] = (struct spw_small_block){address, spw_label_at(&slabs->map, address)};
        }
        if (!slab->free_count)
            move(slab, unfilled, &slabs->full);
    }
    return taken;
}

void spw_slabs_give(struct spw_slabs *slabs, uint64_t address)
{
    struct spw_slab *slab = *spw_slab_entry(spw_sheet_of(&slabs->map, address), address);
    struct spw_tree *unfilled = &slabs->unfilled[slab->size_class];
    uint32_t index = (uint32_t)(address - slab->node.tie) / slab->block_bytes;

    slab->free_bits[index / 64] |= UINT64_C(1) << index % 64;
    if (!slab->free_count++)
        move(slab, &slabs->full, unfilled);
    if (slab->free_count < slab->block_count)
        return;

    spw_tree_remove(unfilled, &slab->node);
    enter_in_map(slabs, slab->range, NULL);
    spw_ranges_give(slabs->ranges, slab->range);
    slab->next_spare = slabs->spares;
    slabs->spares = slab;
}

static void free_all(struct spw_tree *tree)
{
    for (struct spw_node *node; (node = spw_tree_pop(tree));)
        free(slab_of(node));
}

void spw_slabs_free(struct spw_slabs *slabs)
{
    for (size_t i = 0; i < SPW_SMALL_CLASSES; i++)
        free_all(&slabs->unfilled[i]);
    free_all(&slabs->full);
    for (struct spw_slab *slab = slabs->spares, *next; slab; slab = next) {
        next = slab->next_spare;
        free(slab);
    }
    spw_labels_free(&slabs->map);
}

#include "plan/shelf.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/numbers.h"
#include "spillway.h"

/*
 * Berths would dwindle with each use, and the copies multiply. So each holds this fraction of what
 * is asked and this much, or else half.
 */
enum { LEAST_FRACTION = 16 };
#define AMPLE_BYTES (4 * SPW_MIB)

/* Stands for when a tight shelf's unused memory is vacant. */
#define LAST_CHOICE_NS UINT64_MAX

static uint64_t true_vacancy_ns(const struct spw_berth *berth)
{
    return berth->vacant_ns == LAST_CHOICE_NS ? 0 : berth->vacant_ns;
}

static void list(struct spw_shelf *shelf, struct spw_berth *berth, bool is_crumb)
{
    berth->is_free = true;
    berth->is_crumb = is_crumb || berth->size_bytes < SPW_IO_UNIT_BYTES;
    if (berth->is_crumb)
        spw_tree_insert(&shelf->crumbs, &berth->node, berth->size_bytes, berth->offset);
    else
        spw_tree_insert(&shelf->free, &berth->node, berth->vacant_ns, berth->offset);
}

static void unlist(struct spw_shelf *shelf, struct spw_berth *berth)
{
    berth->is_free = false;
    spw_tree_remove(berth->is_crumb ? &shelf->crumbs : &shelf->free, &berth->node);
}

int spw_shelf_init(struct spw_shelf *shelf, uint64_t size_bytes, bool is_tight)
{
    *shelf =
        (struct spw_shelf){.is_tight = is_tight, .lowest = spw_allocate(1, sizeof *shelf->lowest)};
    if (!shelf->lowest)
        return -ENOMEM;
    shelf->lowest->size_bytes = size_bytes;
    shelf->lowest->vacant_ns = is_tight ? LAST_CHOICE_NS : 0;
    list(shelf, shelf->lowest, false);
    return 0;
}

void spw_shelf_free(struct spw_shelf *shelf)
{
    for (struct spw_berth *berth = shelf->lowest, *above; berth; berth = above) {
        above = berth->above;
        free(berth);
    }
}

/* Moves up to `most_bytes` of a free neighbour into a berth that is not listed. */
static void absorb(struct spw_shelf *shelf, struct spw_berth *berth, struct spw_berth *neighbour,
                   uint64_t most_bytes)
{
    uint64_t size_bytes = spw_min(most_bytes, neighbour->size_bytes);
    bool is_above = neighbour == berth->above;

    unlist(shelf, neighbour);
    berth->vacant_ns = spw_max(true_vacancy_ns(berth), true_vacancy_ns(neighbour));
    berth->size_bytes += size_bytes;
    neighbour->size_bytes -= size_bytes;
    if (is_above)
        neighbour->offset += size_bytes;
    else
        berth->offset -= size_bytes;
    if (neighbour->size_bytes) {
        list(shelf, neighbour, neighbour->is_crumb);
        return;
    }
    if (is_above)
        berth->above = neighbour->above;
    else
        berth->below = neighbour->below;
    if (berth->above)
        berth->above->below = berth;
    *(berth->below ? &berth->below->above : &shelf->lowest) = berth;
    free(neighbour);
}

static struct spw_berth *earlier_free_neighbour(const struct spw_berth *berth)
{
    struct spw_berth *below = berth->below && berth->below->is_free ? berth->below : NULL;
    struct spw_berth *above = berth->above && berth->above->is_free ? berth->above : NULL;

    return below && (!above || below->vacant_ns < above->vacant_ns) ? below : above;
}

static struct spw_berth *find_seed(struct spw_shelf *shelf, uint64_t size_bytes, uint64_t wanted_ns)
{
    struct spw_node *node = spw_tree_ceiling(&shelf->crumbs, size_bytes);

    if (!node)
        node = spw_tree_floor(&shelf->free, wanted_ns);
    if (!node)
        node = spw_tree_first(&shelf->free);
    return node ? SPW_CONTAINER(node, struct spw_berth, node) : NULL;
}

static int cut_down(struct spw_shelf *shelf, struct spw_berth *berth, uint64_t size_bytes)
{
    if (berth->size_bytes == size_bytes)
        return 0;
    struct spw_berth *rest = spw_allocate(1, sizeof *rest);
    if (!rest)
        return -ENOMEM;

    *rest = *berth;
    rest->below = berth;
    rest->offset += size_bytes;
    rest->size_bytes -= size_bytes;
    if (rest->above)
        rest->above->below = rest;
    berth->above = rest;
    berth->size_bytes = size_bytes;
    list(shelf, rest, false);
    return 0;
}

/* Grows it into neighbours that are vacant no later, and into others as far as it must. */
static void grow(struct spw_shelf *shelf, struct spw_berth *berth, uint64_t size_bytes,
                 uint64_t least_bytes, uint64_t wanted_ns)
{
    struct spw_berth *neighbour;

    while (berth->size_bytes < size_bytes && (neighbour = earlier_free_neighbour(berth)) &&
           (neighbour->vacant_ns <= spw_max(berth->vacant_ns, wanted_ns) ||
            berth->size_bytes < least_bytes))
        absorb(shelf, berth, neighbour, size_bytes - berth->size_bytes);
}

int spw_shelf_take(struct spw_shelf *shelf, uint64_t size_bytes, uint64_t wanted_ns,
                   struct spw_berth **berth)
{
    uint64_t least_bytes =
        shelf->is_tight
            ? 0
            : spw_min(size_bytes / 2, spw_max(size_bytes / LEAST_FRACTION, AMPLE_BYTES));
    struct spw_berth *taken;

    while ((taken = find_seed(shelf, size_bytes, wanted_ns))) {
        unlist(shelf, taken);
        grow(shelf, taken, size_bytes, least_bytes, wanted_ns);
        if (taken->size_bytes >= least_bytes)
            break;
        list(shelf, taken, true);
    }
    *berth = taken;
    if (!taken)
        return 0;
    if (taken->size_bytes < size_bytes)
        size_bytes = spw_round_down(taken->size_bytes, SPW_IO_UNIT_BYTES);
    shelf->height_bytes = spw_max(shelf->height_bytes, taken->offset + size_bytes);

    int status = cut_down(shelf, taken, size_bytes);
    taken->vacant_ns = true_vacancy_ns(taken);
    return status;
}

void spw_shelf_give(struct spw_shelf *shelf, struct spw_berth *berth, uint64_t vacant_ns)
{
    berth->vacant_ns = vacant_ns;
    while (berth->below && berth->below->is_free && berth->below->is_crumb)
        absorb(shelf, berth, berth->below, UINT64_MAX);
    while (berth->above && berth->above->is_free && berth->above->is_crumb)
        absorb(shelf, berth, berth->above, UINT64_MAX);
    list(shelf, berth, false);
}

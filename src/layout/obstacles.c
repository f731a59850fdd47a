#include "layout/obstacles.h"

#include <stdlib.h>

enum { STEPS_PER_PAIR = 3 };

struct fixed_pieces {
    SPW_ARRAY(struct spw_piece) list; /* with addresses in place of their items' bytes */
};

static int by_address(const void *left, const void *right)
{
    return spw_compare(((const struct spw_piece *)left)->from_bytes,
                       ((const struct spw_piece *)right)->from_bytes);
}

static int by_start(const void *left, const void *right)
{
    return spw_compare(((const struct spw_denial *)left)->from,
                       ((const struct spw_denial *)right)->from);
}

static int list_fixed(const struct spw_problem *problem, struct fixed_pieces *fixed)
{
    for (uint32_t i = 0; i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[i];

        for (uint32_t k = 0; item->offset_kind == SPW_OFFSET_FIXED && k < item->piece_count; k++) {
            struct spw_piece piece = problem->pieces[item->first_piece + k];

            piece.from_bytes += item->offset_bytes;
            piece.to_bytes += item->offset_bytes;
            if (SPW_ARRAY_PUSH(&fixed->list, piece))
                return -ENOMEM;
        }
    }
    if (fixed->list.count)
        qsort(fixed->list.items, fixed->list.count, sizeof *fixed->list.items, by_address);
    return 0;
}

/* Returns how many are left. */
static size_t merge(struct spw_denial *denials, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        if (kept && denials[i].from <= denials[kept - 1].to)
            denials[kept - 1].to = spw_max(denials[kept - 1].to, denials[i].to);
        else
            denials[kept++] = denials[i];
    }
    return kept;
}

static int deny(struct spw_obstacles *obstacles, const struct spw_problem *problem,
                const struct spw_item *item, const struct fixed_pieces *fixed)
{
    size_t count = 0;

    for (uint32_t k = 0; k < item->piece_count; k++) {
        const struct spw_piece *piece = &problem->pieces[item->first_piece + k];

        if (!SPW_ARRAY_RESERVE(&obstacles->denials, count + fixed->list.count))
            return -ENOMEM;
        for (size_t i = 0; i < fixed->list.count; i++) {
            const struct spw_piece *other = &fixed->list.items[i];

            if (SPW_MEET(piece, other) && other->to_bytes > piece->from_bytes)
                obstacles->denials.items[obstacles->denials.count + count++] =
                    (struct spw_denial){spw_excess(other->from_bytes + 1, piece->to_bytes),
                                        other->to_bytes - piece->from_bytes};
        }
    }
    struct spw_denial *denials = obstacles->denials.items + obstacles->denials.count;
    if (item->piece_count > 1)
        qsort(denials, count, sizeof *denials, by_start);
    obstacles->denials.count += merge(denials, count);
    return 0;
}

int spw_obstacles_init(struct spw_obstacles *obstacles, const struct spw_problem *problem,
                       struct spw_meter *meter)
{
    struct fixed_pieces fixed = {0};

    obstacles->starts = spw_allocate(problem->item_count + 1, sizeof *obstacles->starts);
    int status = obstacles->starts ? list_fixed(problem, &fixed) : -ENOMEM;
    for (uint32_t i = 0; !status && fixed.list.count && i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[i];

        if (item->offset_kind != SPW_OFFSET_FIXED) {
            status = deny(obstacles, problem, item, &fixed);
            meter->steps += STEPS_PER_PAIR * fixed.list.count * item->piece_count;
        }
        obstacles->starts[i + 1] = obstacles->denials.count;
        if (!status && spw_meter_interrupts(meter))
            status = -EINTR;
    }
    free(fixed.list.items);
    return status;
}

void spw_obstacles_free(struct spw_obstacles *obstacles)
{
    free(obstacles->denials.items);
    free(obstacles->starts);
}

const struct spw_denial *spw_obstacles_find(const struct spw_obstacles *obstacles, uint32_t item,
                                            uint64_t offset)
{
    size_t first = obstacles->starts[item], end = obstacles->starts[item + 1];

    while (first < end) {
        size_t middle = (first + end) / 2;
        const struct spw_denial *denial = &obstacles->denials.items[middle];

        if (offset < denial->from)
            end = middle;
        else if (offset >= denial->to)
            first = middle + 1;
        else
            return denial;
    }
    return NULL;
}

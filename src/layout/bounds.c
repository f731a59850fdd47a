#include "layout/bounds.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_UNITS = 6 };

/* The pieces that start at multiples of a unit. Among themselves, they take whole units. */
struct stack {
    const struct spw_problem *problem;
    uint64_t unit_bytes;
    uint64_t *bytes, *padded_bytes; /* in each section */
    uint64_t fullest_bytes;
};

/* Turns the changes from section to section into sums, and returns the highest. */
static uint64_t accumulate(uint64_t *changes, uint32_t section_count)
{
    uint64_t most = 0;

    for (uint32_t section = 0; section < section_count; section++) {
        most = spw_max(most, changes[section]);
        changes[section + 1] += changes[section];
    }
    return most;
}

int spw_find_peak(const struct spw_problem *problem, const struct spw_buffers *buffers,
                  uint64_t *peak_bytes)
{
    uint64_t *changes = spw_allocate(problem->section_count + 1, sizeof *changes);

    if (!changes)
        return -ENOMEM;
    for (size_t i = 0; i < buffers->holdings.count; i++) {
        const struct spw_holding *holding = &buffers->holdings.items[i];

        changes[problem->pieces[i].first] += holding->to_bytes - holding->from_bytes;
        changes[problem->pieces[i].end] -= holding->to_bytes - holding->from_bytes;
    }
    *peak_bytes = accumulate(changes, problem->section_count);
    free(changes);
    return 0;
}

/* Sums the bytes of the stack's pieces that end in at least this much padding. */
static uint64_t sum_padded(const struct stack *stack, uint64_t padding_bytes, uint64_t *sums)
{
    const struct spw_problem *problem = stack->problem;
    uint64_t unit = stack->unit_bytes;

    memset(sums, 0, (problem->section_count + 1) * sizeof *sums);
    for (uint32_t i = 0; i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[i];
        const struct spw_piece *piece = &problem->pieces[item->first_piece];

        if (spw_align(item->alignment_bytes, unit) != item->alignment_bytes)
            continue;
        for (uint32_t left = item->piece_count; left; left--, piece++) {
            uint64_t to_bytes = spw_align(piece->to_bytes, unit);

            if (spw_align(piece->from_bytes, unit) == piece->from_bytes &&
                spw_excess(to_bytes, item->size_bytes) >= padding_bytes) {
                sums[piece->first] += to_bytes - piece->from_bytes;
                sums[piece->end] -= to_bytes - piece->from_bytes;
            }
        }
    }
    return accumulate(sums, problem->section_count);
}

static bool fullest_have_padding(const struct stack *stack, uint64_t padding_bytes)
{
    sum_padded(stack, padding_bytes, stack->padded_bytes);
    for (uint32_t section = 0; section < stack->problem->section_count; section++)
        if (stack->bytes[section] == stack->fullest_bytes && !stack->padded_bytes[section])
            return false;
    return true;
}

/* Only the piece on top of a section needs no padding, so the most padded one belongs there. */
static uint64_t raise_by_stack(struct stack *stack, uint64_t least_bytes)
{
    stack->fullest_bytes = sum_padded(stack, 0, stack->bytes);
    if (stack->fullest_bytes <= least_bytes)
        return least_bytes;

    uint64_t saved_bytes = 0;
    uint64_t most_bytes = spw_min(stack->unit_bytes - 1, stack->fullest_bytes - least_bytes);
    while (saved_bytes < most_bytes) {
        uint64_t middle = most_bytes - (most_bytes - saved_bytes) / 2;

        if (fullest_have_padding(stack, middle))
            saved_bytes = middle;
        else
            most_bytes = middle - 1;
    }
    return stack->fullest_bytes - saved_bytes;
}

/* The grain, and the first few other alignments. Returns how many. */
static size_t list_units(const struct spw_problem *problem, uint64_t units[MAX_UNITS])
{
    size_t count = 1;

    units[0] = problem->grain_bytes;
    for (uint32_t i = 0; i < problem->item_count && count < MAX_UNITS; i++) {
        size_t known = 0;

        units[count] = problem->items[i].alignment_bytes;
        while (units[known] != units[count])
            known++;
        count += known == count;
    }
    return count;
}

int spw_raise_bound(const struct spw_problem *problem, uint64_t base_bytes, uint64_t *least_bytes)
{
    for (uint32_t i = 0; i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[i];
        uint64_t offset = item->offset_kind == SPW_OFFSET_FIXED ? item->offset_bytes : base_bytes;

        *least_bytes = spw_max(*least_bytes, offset + item->size_bytes);
    }
    if (problem->period_bytes == 1)
        return 0;

    size_t length = problem->section_count + 1;
    uint64_t units[MAX_UNITS], *sums = spw_allocate(2 * length, sizeof *sums);
    if (!sums)
        return -ENOMEM;
    for (size_t i = list_units(problem, units); i--;) {
        struct stack stack = {problem, units[i], sums, .padded_bytes = sums + length};

        *least_bytes = base_bytes + raise_by_stack(&stack, *least_bytes - base_bytes);
    }
    free(sums);
    return 0;
}

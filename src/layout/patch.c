#include "layout/patch.h"

#include <stdlib.h>

#include "layout/search.h"

enum { STEPS_PER_SCANNED = 6, STEPS_PER_PIECE = 200 };

/* The patch's buffers have the whole's sections for times. Gives -E2BIG if it gets too large. */
static int hold(struct spw_buffers *buffers, struct spw_piece piece)
{
    if (buffers->holdings.count == SPW_MAX_SEARCHED_PIECES)
        return -E2BIG;
    return SPW_ARRAY_PUSH(&buffers->holdings,
                          (struct spw_holding){piece.first, piece.end, piece.from_bytes,
                                               piece.to_bytes, (uint32_t)buffers->list.count});
}

static int add_free(struct spw_buffers *buffers, const struct spw_problem *whole,
                    const struct spw_item *item)
{
    struct spw_declared_buffer buffer = {
        .size_bytes = item->size_bytes,
        .alignment_bytes = item->alignment_bytes,
        .holding_count = item->piece_count,
    };
    int status = 0;

    for (uint32_t k = 0; !status && k < item->piece_count; k++) {
        struct spw_piece piece = whole->pieces[item->first_piece + k];

        piece.to_bytes = spw_min(piece.to_bytes, item->size_bytes);
        status = hold(buffers, piece);
    }
    return status ? status : SPW_ARRAY_PUSH(&buffers->list, buffer);
}

/* Adds as much of `piece` as lies in `frame`. Both have addresses in place of an item's bytes. */
static int add_fixed(struct spw_buffers *buffers, const struct spw_problem *whole,
                     struct spw_piece piece, const struct spw_piece *frame)
{
    uint64_t from = spw_max(piece.from_bytes, frame->from_bytes);
    uint64_t to = spw_min(piece.to_bytes, frame->to_bytes);

    if (from >= to || !SPW_MEET(&piece, frame))
        return 0;

    struct spw_declared_buffer buffer = {
        .size_bytes = to - from,
        .alignment_bytes = whole->grain_bytes,
        .offset_bytes = from,
        .offset_kind = SPW_OFFSET_FIXED,
        .holding_count = 1,
    };
    int status =
        hold(buffers, (struct spw_piece){(uint32_t)spw_max(piece.first, frame->first),
                                         (uint32_t)spw_min(piece.end, frame->end), 0, to - from});
    return status ? status : SPW_ARRAY_PUSH(&buffers->list, buffer);
}

/* The free items come first. */
static int cut_out(struct spw_buffers *buffers, const struct spw_patch *patch,
                   const struct spw_problem *whole, const uint64_t *offsets)
{
    struct spw_piece frame = {whole->items[patch->items[0]].first, 0, patch->floor_bytes,
                              spw_align(patch->capacity_bytes, whole->grain_bytes)};
    int status = 0;

    for (uint32_t i = 0; !status && i < patch->item_count; i++) {
        frame.end = (uint32_t)spw_max(frame.end, whole->items[patch->items[i]].end);
        status = add_free(buffers, whole, &whole->items[patch->items[i]]);
    }
    struct spw_piece floor = {frame.first, frame.end, 0, patch->floor_bytes};
    if (!status)
        status = add_fixed(buffers, whole, floor, &floor);

    for (uint32_t i = 0, passed = 0; !status && i < whole->item_count; i++) {
        const struct spw_item *item = &whole->items[i];
        bool is_free = passed < patch->item_count && patch->items[passed] == i;

        passed += is_free;
        if (is_free || !SPW_MEET(item, &frame))
            continue;
        for (uint32_t k = 0; !status && k < item->piece_count; k++) {
            struct spw_piece piece = whole->pieces[item->first_piece + k];

            piece.from_bytes += offsets[i];
            piece.to_bytes += offsets[i];
            status = add_fixed(buffers, whole, piece, &frame);
        }
    }
    return status;
}

int spw_patch_solve(const struct spw_patch *patch, const struct spw_problem *whole,
                    uint64_t *offsets, struct spw_meter *meter)
{
    struct spw_buffers buffers = {0};
    struct spw_problem problem = {0};
    struct spw_search *search = NULL;
    int status = cut_out(&buffers, patch, whole, offsets);

    meter->steps +=
        STEPS_PER_SCANNED * (uint64_t)whole->item_count + STEPS_PER_PIECE * buffers.holdings.count;
    if (!status)
        status = spw_problem_init(&problem, &buffers);
    if (!status)
        status = spw_search_create(&problem, patch->capacity_bytes, patch->seed, meter, &search);
    if (!status)
        status = spw_search_run(search, meter->steps + patch->patience_steps);
    for (uint32_t i = 0; status == SPW_FOUND && i < problem.item_count; i++)
        if (problem.items[i].buffer < patch->item_count)
            offsets[patch->items[problem.items[i].buffer]] = spw_search_offsets(search)[i];
    spw_search_destroy(search);
    spw_problem_free(&problem);
    spw_buffers_free(&buffers);
    return status == -E2BIG ? SPW_UNDECIDED : status;
}

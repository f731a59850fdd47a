/* The public face of layouts. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/sized.h"
#include "base/sort.h"
#include "layout/baselines.h"
#include "layout/occupancy.h"
#include "layout/verify.h"

/* The structs' first published sizes. */
enum { FIRST_BUFFER_INFO_BYTES = 72, FIRST_GOAL_BYTES = 48, FIRST_RESULT_BYTES = 40 };

struct spw_layout {
    struct spw_buffers buffers;
    atomic_bool cancelled;
};

int spw_layout_create(spw_layout **layout)
{
    if (!layout)
        return spw_fail_null();
    *layout = spw_allocate(1, sizeof **layout);
    return *layout ? 0 : -ENOMEM;
}

void spw_layout_destroy(spw_layout *layout)
{
    if (layout)
        spw_buffers_free(&layout->buffers);
    free(layout);
}

int spw_layout_add_buffer(spw_layout *layout, const struct spw_buffer_info *info)
{
    struct spw_buffer_info own;
    int status = layout && info ? spw_sized_read(&own, sizeof own, info, FIRST_BUFFER_INFO_BYTES)
                                : spw_fail_null();

    return status ? status : spw_buffers_add(&layout->buffers, &own);
}

void spw_layout_cancel(spw_layout *layout)
{
    if (layout)
        atomic_store(&layout->cancelled, true);
}

int spw_layout_verify(const spw_layout *layout, const uint64_t *offsets_bytes, size_t culprits[2])
{
    size_t unwanted[2];

    if (!layout || (!offsets_bytes && layout->buffers.list.count))
        return spw_fail_null();
    return spw_verify_offsets(&layout->buffers, offsets_bytes, culprits ? culprits : unwanted);
}

int spw_layout_solve(spw_layout *layout, const struct spw_layout_goal *goal,
                     uint64_t *offsets_bytes, struct spw_layout_result *result)
{
    const struct spw_buffers *buffers = &layout->buffers;
    struct spw_problem problem;
    struct spw_occupancy occupancy;

    spw_problem_init(&problem, buffers);
    for (size_t i = 0; i < buffers->list.count; i++)
        offsets_bytes[i] = buffers->list.items[i].offset_kind == SPW_OFFSET_FIXED
                               ? buffers->list.items[i].offset_bytes
                               : 0;
    if (goal->algorithm == SPW_LAYOUT_BUMP) {
        spw_lay_end_to_end(buffers, offsets_bytes);
    } else if (goal->algorithm == SPW_LAYOUT_GROUPS) {
        spw_lay_in_groups(buffers, offsets_bytes);
    } else {
        struct spw_keyed *order = spw_sortable(problem.item_count);
        spw_occupancy_init(&occupancy, &problem);
        for (uint32_t i = 0; i < problem.item_count; i++)
            order[i] = (struct spw_keyed){
                problem.items[i].fixed_offset == SPW_NO_OFFSET ? ~problem.items[i].size_bytes : 0,
                i};
        spw_sort(order, problem.item_count);
        for (uint32_t i = 0; i < problem.item_count; i++) {
            const struct spw_item *item = &problem.items[order[i].index];
            if (item->fixed_offset == SPW_NO_OFFSET)
                spw_occupancy_find(&occupancy, item, &offsets_bytes[item->buffer]);
            spw_occupancy_take(&occupancy, item, offsets_bytes[item->buffer]);
        }
        spw_occupancy_free(&occupancy);
        free(order);
    }
    *result = (struct spw_layout_result){sizeof *result, spw_buffers_height(buffers, offsets_bytes),
                                         problem.peak_bytes, problem.least_bytes, 0};
    spw_problem_free(&problem);
    int status = spw_layout_verify(layout, offsets_bytes, NULL);
    if (status || !goal->capacity_bytes || result->height_bytes <= goal->capacity_bytes)
        return status;
    return spw_fail(result->proved_bytes > goal->capacity_bytes ? -E2BIG
                    : goal->algorithm                           ? -ENOSPC
                                                                : -ETIMEDOUT,
                    "no layout within the capacity was found");
}

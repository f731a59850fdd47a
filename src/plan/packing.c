#include "plan/packing.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/numbers.h"
#include "base/stats.h"

struct stretch {
    uint64_t start, end;
};

static int by_start(const void *a, const void *b)
{
    return spw_compare(((const struct stretch *)a)->start, ((const struct stretch *)b)->start);
}

static int count_sharing(const struct spw_packing_list *list, const uint64_t *offsets,
                         struct spw_packing *packing)
{
    struct stretch *stretches = spw_allocate(list->count, sizeof *stretches);
    uint64_t reach = 0;
    size_t count = 0;

    if (!stretches)
        return -ENOMEM;
    for (size_t i = 0; i < list->count; i++) {
        uint64_t size_bytes = list->describe(list->context, i).size_bytes;

        if (size_bytes)
            stretches[count++] = (struct stretch){offsets[i], offsets[i] + size_bytes};
    }
    qsort(stretches, count, sizeof *stretches, by_start);
    for (size_t i = 0; i < count; i++) {
        packing->sharing_count += stretches[i].start < reach ||
                                  (i + 1 < count && stretches[i + 1].start < stretches[i].end);
        reach = spw_max(reach, stretches[i].end);
    }
    packing->tensor_count = count;
    free(stretches);
    return 0;
}

int spw_pack(const struct spw_packing_list *list, const struct spw_layout_goal *goal,
             uint64_t *offsets, struct spw_packing *packing)
{
    struct spw_layout_result result = {.struct_size = sizeof result};
    spw_layout *layout = NULL;
    int status = spw_layout_create(&layout);

    for (size_t i = 0; !status && i < list->count; i++) {
        struct spw_layout_buffer buffer = list->describe(list->context, i);

        buffer.struct_size = sizeof buffer;
        status = spw_layout_add_buffer(layout, &buffer);
    }
    if (!status)
        status = spw_layout_solve(layout, goal, offsets, &result);
    spw_layout_destroy(layout);
    *packing = (struct spw_packing){.height_bytes = result.height_bytes,
                                    .bound_bytes = result.lower_bound_bytes,
                                    .is_optimal = result.height_bytes == result.proved_bound_bytes};
    return status ? status : count_sharing(list, offsets, packing);
}

void spw_packing_add_stats(const struct spw_packing *packing, spw_stats *stats)
{
    spw_stats_add_number(stats, "plan", "height_bytes", packing->height_bytes);
    spw_stats_add_number(stats, "plan", "lower_bound_bytes", packing->bound_bytes);
    spw_stats_add_number(stats, "plan", "tensors", packing->tensor_count);
    spw_stats_add_number(stats, "plan", "sharing_tensors", packing->sharing_count);
}

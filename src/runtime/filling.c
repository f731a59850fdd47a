#include "runtime/filling.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"

static uint64_t sound_bytes(const struct spw_filled *filled)
{
    return filled->torn_start < filled->torn_end ? spw_min(filled->torn_start, filled->size_bytes)
                                                 : filled->size_bytes;
}

static bool is_missing(const struct spw_filling *filling, uint32_t index)
{
    const struct spw_graph_tensor *tensor = &filling->graph->tensors.items[index];

    return tensor->kind == filling->kind && tensor->first_step != SPW_NONE &&
           sound_bytes(&filling->tensors[index]) < tensor->size_bytes;
}

int spw_filling_init(struct spw_filling *filling, const struct spw_graph *graph,
                     enum spw_tensor_kind kind)
{
    *filling = (struct spw_filling){
        .graph = graph,
        .kind = kind,
        .tensors = spw_allocate(graph->tensors.count, sizeof *filling->tensors),
    };
    if (!filling->tensors)
        return -ENOMEM;
    for (uint32_t i = 0; i < graph->tensors.count; i++)
        filling->missing_count += is_missing(filling, i);
    return 0;
}

void spw_filling_free(struct spw_filling *filling)
{
    free(filling->tensors);
    filling->tensors = NULL;
}

int spw_filling_check_write(const struct spw_filling *filling, uint32_t tensor,
                            uint64_t offset_bytes)
{
    if (offset_bytes <= filling->tensors[tensor].size_bytes)
        return 0;
    return spw_fail(-EINVAL,
                    "'%s' has its first %" PRIu64 " bytes, so a piece at %" PRIu64
                    " would leave a hole; supply the pieces in order",
                    filling->graph->tensors.items[tensor].name, filling->tensors[tensor].size_bytes,
                    offset_bytes);
}

void spw_filling_record_write(struct spw_filling *filling, uint32_t tensor, uint64_t offset_bytes,
                              uint64_t size_bytes, bool succeeded)
{
    struct spw_filled *filled = &filling->tensors[tensor];
    bool was_torn = filled->torn_start < filled->torn_end;
    uint64_t end = offset_bytes + size_bytes;

    filling->missing_count -= is_missing(filling, tensor);
    if (succeeded) {
        filled->size_bytes = spw_max(filled->size_bytes, end);
        if (offset_bytes <= filled->torn_start)
            filled->torn_start = spw_max(filled->torn_start, end);
    } else if (size_bytes) {
        filled->torn_start = was_torn ? spw_min(filled->torn_start, offset_bytes) : offset_bytes;
        filled->torn_end = was_torn ? spw_max(filled->torn_end, end) : end;
    }
    filling->missing_count += is_missing(filling, tensor);
}

static int report_missing(const struct spw_filling *filling, uint32_t tensor)
{
    const struct spw_graph_tensor *declared = &filling->graph->tensors.items[tensor];
    uint64_t supplied_bytes = sound_bytes(&filling->tensors[tensor]);

    return spw_fail(-ENODATA,
                    "the %s tensor '%s' has only the first %" PRIu64 " of its %" PRIu64
                    " bytes; supply them with %s()",
                    spw_tensor_kind_names[declared->kind], declared->name, supplied_bytes,
                    declared->size_bytes,
                    declared->kind == SPW_TENSOR_CONST ? "spw_program_load" : "spw_frame_write");
}

int spw_filling_check_read(const struct spw_filling *filling, uint32_t tensor,
                           uint64_t offset_bytes, uint64_t size_bytes)
{
    const struct spw_filled *filled = &filling->tensors[tensor];
    uint64_t end = offset_bytes + size_bytes;
    bool is_torn = spw_max(offset_bytes, filled->torn_start) < spw_min(end, filled->torn_end);

    return is_torn || end > filled->size_bytes ? report_missing(filling, tensor) : 0;
}

int spw_filling_check_all(const struct spw_filling *filling)
{
    for (uint32_t i = 0; filling->missing_count && i < filling->graph->tensors.count; i++)
        if (is_missing(filling, i))
            return report_missing(filling, i);
    return 0;
}

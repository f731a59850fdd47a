/* Taking the caller's word on where a tensor is to be. */
#include <inttypes.h>

#include "base/sized.h"
#include "runtime/program.h"

enum { FIRST_PLACEMENT_BYTES = 40 };

static int check_placement(const struct spw_graph *graph, uint32_t index,
                           const struct spw_placement *placement)
{
    const struct spw_graph_tensor *tensor = &graph->tensors.items[index];

    if (tensor->storage != index)
        return spw_fail(-EINVAL, "'%s' is a view; place its source '%s'", tensor->name,
                        graph->tensors.items[tensor->storage].name);
    if (placement->residence > SPW_RESIDE_WHILE_USED)
        return spw_fail(-EINVAL, "'%s' was given the unknown residence %" PRIu64, tensor->name,
                        placement->residence);
    if (placement->memory || placement->path)
        return spw_fail(-ENOTSUP, "'%s' cannot be lent; load it instead", tensor->name);
    return 0;
}

int spw_program_place(spw_program *program, spw_tensor tensor,
                      const struct spw_placement *placement)
{
    struct spw_placement own;
    uint32_t index;
    int status = program && placement ? spw_program_check_unplanned(program) : spw_fail_null();

    if (!status)
        status = spw_sized_read(&own, sizeof own, placement, FIRST_PLACEMENT_BYTES);
    if (!status)
        status = spw_graph_index(&program->graph, tensor, &index);
    if (!status)
        status = check_placement(&program->graph, index, &own);
    if (!status)
        program->graph.tensors.items[index].residence = (enum spw_residence)own.residence;
    return status;
}

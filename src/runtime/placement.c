#include "runtime/placement.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/sized.h"

enum { FIRST_PLACEMENT_BYTES = 40 };

static int check_placement(const struct spw_graph *graph, uint32_t index,
                           const struct spw_placement *placement)
{
    const struct spw_graph_tensor *tensor = &graph->tensors.items[index];

    if (tensor->storage != index)
        return spw_fail(-EINVAL, "'%s' is a view; place its source '%s'", tensor->name,
                        graph->tensors.items[tensor->storage].name);
    if (placement->residence > SPW_RESIDENCE_WHILE_USED)
        return spw_fail(-EINVAL, "'%s' was given the unknown residence %" PRIu64, tensor->name,
                        placement->residence);
    if (placement->memory && placement->path)
        return spw_fail(-EINVAL, "'%s' was lent both memory and '%s'; give one", tensor->name,
                        placement->path);
    if (placement->file_offset_bytes && !placement->path)
        return spw_fail(-EINVAL, "'%s' was given an offset in a file, but no path", tensor->name);
    if ((placement->memory || placement->path) && !spw_kind_is_lasting(tensor->kind))
        return spw_fail(-EINVAL, "'%s' is of kind %s, and only const and state can be lent a home",
                        tensor->name, spw_tensor_kind_names[tensor->kind]);
    return 0;
}

/* An empty tensor has no home, so it borrows none. */
static int make_loan(const struct spw_placement *placement, uint64_t size_bytes,
                     struct spw_loan **loan)
{
    *loan = NULL;
    if (!placement->path || !size_bytes)
        return 0;

    size_t path_bytes = strlen(placement->path) + 1;
    if (!(*loan = spw_allocate(1, sizeof **loan + path_bytes)))
        return -ENOMEM;
    (*loan)->offset_bytes = placement->file_offset_bytes;
    memcpy((*loan)->path, placement->path, path_bytes);
    return 0;
}

static void lend(struct spw_graph_tensor *tensor, struct spw_loan *loan, const void *memory)
{
    free(tensor->loan);
    tensor->loan = loan;
    tensor->lent_address = tensor->size_bytes ? (uintptr_t)memory : 0;
    tensor->lender = loan                   ? SPW_LENDER_FILE
                     : tensor->lent_address ? SPW_LENDER_MEMORY
                                            : SPW_LENDER_NONE;
}

/* A weight stays in its file unless it is given another home. */
static bool keeps_home(const struct spw_loan *loan, const struct spw_placement *placement)
{
    if (!loan || !loan->identity.is_known || placement->memory)
        return false;
    return !placement->path || (!strcmp(placement->path, loan->path) &&
                                placement->file_offset_bytes == loan->offset_bytes);
}

static int record_placement(struct spw_graph_tensor *tensor, const struct spw_placement *placement)
{
    if (!keeps_home(tensor->loan, placement)) {
        struct spw_loan *loan;

        if (make_loan(placement, tensor->size_bytes, &loan))
            return -ENOMEM;
        lend(tensor, loan, placement->memory);
    }
    tensor->residence = (enum spw_residence)placement->residence;
    return 0;
}

int spw_program_add_lent(struct spw_program *program, const struct spw_tensor_info *info,
                         const struct spw_placement *placement,
                         const struct spw_file_identity *identity, spw_tensor *tensor)
{
    struct spw_loan *loan;
    int status = make_loan(placement, info->size_bytes, &loan);

    if (!status)
        status = spw_program_add_tensor(program, info, tensor);
    if (status) {
        free(loan);
        return status;
    }
    if (loan)
        loan->identity = *identity;
    lend(&program->graph.tensors.items[program->graph.tensors.count - 1], loan, NULL);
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
    return status ? status : record_placement(&program->graph.tensors.items[index], &own);
}

int spw_placements_check_none(const struct spw_graph *graph)
{
    for (size_t i = 0; i < graph->tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &graph->tensors.items[i];

        if (tensor->lender != SPW_LENDER_NONE || tensor->residence != SPW_RESIDENCE_AUTO)
            return spw_fail(-EINVAL,
                            "'%s' has a placement, which a program that learns would not "
                            "obey; call spw_program_plan()",
                            tensor->name);
    }
    return 0;
}

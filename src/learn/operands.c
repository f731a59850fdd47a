#include "learn/operands.h"

#include <inttypes.h>

#include "learn/keys.h"
#include "learn/lasting.h"
#include "learn/poison.h"

static int fill(struct spw_runner *runner, const struct spw_birth *birth,
                const struct spw_operand *operand)
{
    int status = runner->learner->checks ? spw_poison_check_slot(runner, birth) : 0;

    if (!status && operand->kind == SPW_TENSOR_INPUT && operand->contents)
        return spw_fence_upload(&runner->uploads, runner->lane, birth->memory, operand->contents,
                                birth->size_bytes);
    if (!status && runner->learner->zeroes)
        return spw_lane_fill(runner->lane, birth->memory, 0, birth->size_bytes);
    return status;
}

static int bear(struct spw_runner *runner, uint32_t tensor, const struct spw_operand *operand,
                struct spw_patience *patience)
{
    struct spw_binding *binding = &runner->bindings.items[tensor];
    bool is_unmanaged = operand->access & SPW_ACCESS_UNMANAGED;
    struct spw_birth birth = {.size_bytes = operand->size_bytes,
                              .tensor = tensor,
                              .alignment_bits = spw_alignment_bits(operand->alignment_bytes),
                              .is_unmanaged = is_unmanaged,
                              .outlasts = operand->kind == SPW_TENSOR_OUTPUT,
                              .names = 1,
                              .slot = is_unmanaged ? &spw_no_slot : spw_next_slot(runner, binding)};

    int status = spw_operand_check_birth(operand);
    if (!status && birth.size_bytes)
        status = spw_lodging_find(runner, &birth, (enum spw_tensor_kind)operand->kind, patience);
    if (status)
        return status;
    status = fill(runner, &birth, operand);
    if (status) {
        spw_lodging_vacate(runner, &birth);
        return status;
    }
    *spw_next_birth(runner) = birth;
    spw_operand_bear(runner, binding, birth.memory, birth.size_bytes, SPW_NONE);
    if (!is_unmanaged)
        spw_operand_pass_slot(runner, binding, birth.slot, birth.size_bytes);
    return 0;
}

static int check_output_view(const struct spw_runner *runner, const struct spw_binding *source)
{
    const struct spw_birth *birth =
        source->origin & SPW_LASTING ? NULL : &runner->episode.births.items[source->origin];
    uint64_t kind =
        runner->bindings.items[birth ? birth->tensor : source->origin & ~SPW_LASTING].kind;

    if (spw_operand_check_output_source((enum spw_tensor_kind)kind))
        return -EINVAL;
    if (birth && birth->is_unmanaged)
        return spw_fail(-EINVAL, "an output cannot be a view of what is unmanaged, which goes when "
                                 "the iteration ends");
    if (kind != SPW_TENSOR_OUTPUT && !runner->learner->manages_outputs)
        return spw_fail(-EINVAL, "with program.manage_outputs off, an output can only be a view "
                                 "of another output");
    return 0;
}

static int find_source(const struct spw_runner *runner, const struct spw_operand *operand,
                       const struct spw_binding **source, char **data)
{
    *source = spw_keys_find(runner, operand->view_of);

    int status = spw_operand_check_source(operand, *source && (*source)->permits,
                                          *source ? (*source)->size_bytes : 0);
    *data = *source && !status && operand->size_bytes ? (*source)->data + operand->view_offset_bytes
                                                      : NULL;
    return status;
}

static int make_view(struct spw_runner *runner, uint32_t tensor, const struct spw_operand *operand)
{
    struct spw_binding *view = &runner->bindings.items[tensor];
    const struct spw_binding *source;
    char *data;

    if (spw_operand_check_view(operand))
        return -EINVAL;
    int status = find_source(runner, operand, &source, &data);
    if (!status && operand->alignment_bytes && (uintptr_t)data % operand->alignment_bytes)
        status = spw_fail(-EINVAL, "its place in '%s' is not aligned to %" PRIu64, source->name,
                          operand->alignment_bytes);
    if (!status && operand->kind == SPW_TENSOR_OUTPUT)
        status = check_output_view(runner, source);
    if (!status)
        status = SPW_ARRAY_PUSH(&runner->views, tensor);
    if (status)
        return status;

    view->data = data;
    view->size_bytes = operand->size_bytes;
    view->origin = source->origin;
    view->permits = source->permits | SPW_ACCESS_RELEASE | SPW_ACCESS_UNMANAGED;
    view->is_view = true;
    if (view->origin & SPW_LASTING)
        return 0;

    struct spw_birth *birth = &runner->episode.births.items[view->origin];
    birth->names++;
    runner->bindings.items[birth->tensor].sole_end = SPW_NONE;
    return 0;
}

static int check_use(const struct spw_runner *runner, const struct spw_binding *binding,
                     const struct spw_operand *operand)
{
    const struct spw_binding *source;
    char *data;
    /* A source may have been released, or born again, since its view was made. */
    bool is_elsewhere = operand->view_of && operand->size_bytes &&
                        !find_source(runner, operand, &source, &data) && data != binding->data;

    return spw_operand_check_use(operand, binding->permits, binding->size_bytes, is_elsewhere);
}

static int bind(struct spw_runner *runner, uint32_t tensor, const struct spw_operand *operand,
                struct spw_patience *patience)
{
    struct spw_binding *binding = &runner->bindings.items[tensor];
    bool is_live = binding->permits;
    int status = spw_operand_check_kind(operand, binding->kind);

    if (status)
        return status;
    if (!is_live && operand->view_of)
        status = make_view(runner, tensor, operand);
    else if (operand->kind == SPW_TENSOR_STATE &&
             (!is_live || operand->size_bytes > binding->size_bytes))
        status = spw_lasting_grow_state(runner, tensor, operand, patience);
    else if (!is_live && operand->kind == SPW_TENSOR_CONST)
        status = spw_lasting_bind_const(runner, tensor, operand, patience);
    else if (!is_live)
        status = bear(runner, tensor, operand, patience);
    return status ? status : check_use(runner, binding, operand);
}

int spw_operand_bind(struct spw_runner *runner, const struct spw_operand *operand,
                     struct spw_patience *patience, uint32_t *tensor)
{
    struct spw_operand own;
    int status = spw_operand_read(&own, operand);
    if (status)
        return status;

    status = spw_keys_meet(runner, &own, tensor);
    if (status)
        return status;
    status = bind(runner, *tensor, &own, patience);
    if (status)
        return spw_fail(status, "'%s': %s", runner->bindings.items[*tensor].name, spw_last_error());
    return 0;
}

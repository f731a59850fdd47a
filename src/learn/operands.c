#include "learn/operands.h"

#include <inttypes.h>

#include "base/sized.h"
#include "base/text.h"
#include "base/units.h"
#include "learn/keys.h"
#include "learn/lasting.h"
#include "learn/poison.h"

/* The struct's first published size. It only grows. */
enum { FIRST_OPERAND_BYTES = 80 };

static int check_fields(const struct spw_operand *operand)
{
    if (operand->access & ~(uint32_t)SPW_ANY_ACCESS)
        return spw_fail(-EINVAL, "its access %#x has unknown bits", operand->access);
    if (operand->alignment_bytes & (operand->alignment_bytes - 1))
        return spw_fail(-EINVAL, "its alignment %" PRIu64 " is not a power of two",
                        operand->alignment_bytes);
    if (operand->size_bytes > SPW_MAX_TOTAL_BYTES)
        return spw_fail(-E2BIG, "its size is past the limit of %s", SPW_SIZE(SPW_MAX_TOTAL_BYTES));
    if (operand->kind > SPW_STATE)
        return spw_fail(-EINVAL, "its kind %u is unknown", operand->kind);
    return 0;
}

static int fill(struct spw_runner *runner, const struct spw_birth *birth,
                const struct spw_operand *operand)
{
    int status = runner->learner->checks ? spw_poison_check_slot(runner, birth) : 0;

    if (!status && operand->kind == SPW_INPUT && operand->contents)
        return spw_runner_upload(runner, birth->memory, operand->contents, birth->size_bytes);
    if (!status && runner->learner->zeroes)
        return spw_lane_fill(runner->lane, birth->memory, 0, birth->size_bytes);
    return status;
}

static int check_birth(const struct spw_operand *operand)
{
    bool is_supplied = operand->kind == SPW_INPUT && operand->contents;

    if (operand->access & SPW_UNMANAGED && operand->kind == SPW_OUTPUT)
        return spw_fail(-EINVAL, "an output cannot be unmanaged; see program.manage_outputs");
    if (operand->contents && !is_supplied)
        return spw_fail(-EINVAL, "a %s takes no contents", spw_tensor_kind_names[operand->kind]);
    if (is_supplied || (operand->access & (SPW_READ | SPW_WRITE)) == SPW_WRITE ||
        (!operand->size_bytes && operand->kind == SPW_INPUT))
        return 0;
    return spw_fail(-ENODATA, "it is not live, so it must be written without being read%s",
                    operand->kind == SPW_INPUT ? ", or be given contents" : "");
}

static int bear(struct spw_runner *runner, uint32_t tensor, const struct spw_operand *operand,
                struct spw_patience *patience)
{
    struct spw_binding *binding = &runner->bindings.items[tensor];
    bool is_unmanaged = operand->access & SPW_UNMANAGED;
    struct spw_birth birth = {.size_bytes = operand->size_bytes,
                              .tensor = tensor,
                              .alignment_bits = spw_alignment_bits(operand->alignment_bytes),
                              .is_unmanaged = is_unmanaged,
                              .outlasts = operand->kind == SPW_OUTPUT,
                              .names = 1,
                              .slot = is_unmanaged ? &spw_no_slot : spw_next_slot(runner, binding)};

    int status = check_birth(operand);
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

    if (kind == SPW_STATE)
        return spw_fail(-EINVAL, "an output cannot be a view of state, which the next iteration "
                                 "would overwrite");
    if (birth && birth->is_unmanaged)
        return spw_fail(-EINVAL, "an output cannot be a view of what is unmanaged, which goes when "
                                 "the iteration ends");
    if (kind != SPW_OUTPUT && !runner->learner->manages_outputs)
        return spw_fail(-EINVAL, "with program.manage_outputs off, an output can only be a view "
                                 "of another output");
    return 0;
}

static int find_source(const struct spw_runner *runner, const struct spw_operand *operand,
                       const struct spw_binding **source, char **data)
{
    uint64_t offset = operand->view_offset_bytes;

    *source = spw_keys_find(runner, operand->view_of);
    if (!*source || !(*source)->permits)
        return spw_fail(-ENODATA, "its source %s is not live", SPW_QUOTE(operand->view_of));
    if (offset > (*source)->size_bytes || operand->size_bytes > (*source)->size_bytes - offset)
        return spw_fail(-EINVAL, "it ends past the %" PRIu64 " bytes of its source '%s'",
                        (*source)->size_bytes, (*source)->name);
    *data = operand->size_bytes ? (*source)->data + offset : NULL;
    return 0;
}

static int make_view(struct spw_runner *runner, uint32_t tensor, const struct spw_operand *operand)
{
    struct spw_binding *view = &runner->bindings.items[tensor];
    const struct spw_binding *source;
    char *data;

    if (operand->kind != SPW_TEMP && operand->kind != SPW_OUTPUT)
        return spw_fail(-EINVAL, "a view is a temp or an output, whatever its source is");
    int status = find_source(runner, operand, &source, &data);
    if (!status && operand->alignment_bytes && (uintptr_t)data % operand->alignment_bytes)
        status = spw_fail(-EINVAL, "its place in '%s' is not aligned to %" PRIu64, source->name,
                          operand->alignment_bytes);
    if (!status && operand->kind == SPW_OUTPUT)
        status = check_output_view(runner, source);
    if (!status)
        status = SPW_ARRAY_PUSH(&runner->views, tensor);
    if (status)
        return status;

    view->data = data;
    view->size_bytes = operand->size_bytes;
    view->origin = source->origin;
    view->permits = source->permits | SPW_RELEASE | SPW_UNMANAGED;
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

    if (operand->access & ~binding->permits & SPW_WRITE)
        return spw_fail(-EINVAL, "it is written, but its bytes are const");
    if (operand->access & ~binding->permits)
        return spw_fail(-EINVAL, "a %s tensor is never released or unmanaged",
                        spw_tensor_kind_names[binding->kind]);
    if (operand->size_bytes > binding->size_bytes)
        return spw_fail(-EINVAL, "it has %" PRIu64 " bytes, not %" PRIu64 "%s", binding->size_bytes,
                        operand->size_bytes,
                        binding->kind == SPW_CONST ? "" : "; release it before it changes size");
    /* A source may have been released, or born again, since its view was made. */
    if (operand->view_of && operand->size_bytes && !find_source(runner, operand, &source, &data) &&
        data != binding->data)
        return spw_fail(-EINVAL, "it is live elsewhere; release it before making it this view");
    return 0;
}

static int bind(struct spw_runner *runner, uint32_t tensor, const struct spw_operand *operand,
                struct spw_patience *patience)
{
    struct spw_binding *binding = &runner->bindings.items[tensor];
    bool is_live = binding->permits;
    int status = 0;

    if (operand->kind != binding->kind)
        return spw_fail(-EINVAL, "its kind is %s, not %s", spw_tensor_kind_names[binding->kind],
                        spw_tensor_kind_names[operand->kind]);
    if (!is_live && operand->view_of)
        status = make_view(runner, tensor, operand);
    else if (operand->kind == SPW_STATE && (!is_live || operand->size_bytes > binding->size_bytes))
        status = spw_lasting_grow_state(runner, tensor, operand, patience);
    else if (!is_live && operand->kind == SPW_CONST)
        status = spw_lasting_bind_const(runner, tensor, operand, patience);
    else if (!is_live)
        status = bear(runner, tensor, operand, patience);
    return status ? status : check_use(runner, binding, operand);
}

int spw_operand_bind(struct spw_runner *runner, const struct spw_operand *operand,
                     struct spw_patience *patience, uint32_t *tensor)
{
    struct spw_operand own;
    int status = spw_sized_read(&own, sizeof own, operand, FIRST_OPERAND_BYTES);
    if (status)
        return status;

    status = check_fields(&own);
    if (status)
        return spw_fail(status, "%s: %s", own.key ? SPW_QUOTE(own.key) : "an operand",
                        spw_last_error());
    status = own.key ? spw_keys_meet_name(runner, own.key, own.kind, tensor)
                     : spw_keys_meet_handle(runner, own.tensor, tensor);
    if (status)
        return status;
    status = bind(runner, *tensor, &own, patience);
    if (status)
        return spw_fail(status, "'%s': %s", runner->bindings.items[*tensor].name, spw_last_error());
    return 0;
}

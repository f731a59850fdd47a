#include "learn/rules.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/sized.h"
#include "base/text.h"
#include "base/units.h"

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
    if (operand->kind > SPW_TENSOR_STATE)
        return spw_fail(-EINVAL, "its kind %u is unknown", operand->kind);
    return 0;
}

int spw_operand_read(struct spw_operand *own, const struct spw_operand *operand)
{
    int status = spw_sized_read(own, sizeof *own, operand, FIRST_OPERAND_BYTES);

    if (!status && (status = check_fields(own)))
        spw_set_error("%s: %s", own->key ? SPW_QUOTE(own->key) : "an operand", spw_last_error());
    return status;
}

int spw_operand_check_kind(const struct spw_operand *operand, enum spw_tensor_kind kind_of_key)
{
    if (operand->kind == kind_of_key)
        return 0;
    return spw_fail(-EINVAL, "its kind is %s, not %s", spw_tensor_kind_names[kind_of_key],
                    spw_tensor_kind_names[operand->kind]);
}

int spw_operand_check_birth(const struct spw_operand *operand)
{
    bool is_supplied = operand->kind == SPW_TENSOR_INPUT && operand->contents;

    if (operand->access & SPW_ACCESS_UNMANAGED && operand->kind == SPW_TENSOR_OUTPUT)
        return spw_fail(-EINVAL, "an output cannot be unmanaged; see program.manage_outputs");
    if (operand->contents && !is_supplied)
        return spw_fail(-EINVAL, "a %s takes no contents", spw_tensor_kind_names[operand->kind]);
    if (is_supplied ||
        (operand->access & (SPW_ACCESS_READ | SPW_ACCESS_WRITE)) == SPW_ACCESS_WRITE ||
        (!operand->size_bytes && operand->kind == SPW_TENSOR_INPUT))
        return 0;
    return spw_fail(-ENODATA, "it is not live, so it must be written without being read%s",
                    operand->kind == SPW_TENSOR_INPUT ? ", or be given contents" : "");
}

int spw_operand_check_contents(const struct spw_operand *operand)
{
    if (operand->kind != SPW_TENSOR_CONST || operand->contents || !operand->size_bytes)
        return 0;
    return spw_fail(-ENODATA, "it has no contents yet; give them when it is first named");
}

int spw_operand_check_view(const struct spw_operand *operand)
{
    if (operand->kind == SPW_TENSOR_TEMP || operand->kind == SPW_TENSOR_OUTPUT)
        return 0;
    return spw_fail(-EINVAL, "a view is a temp or an output, whatever its source is");
}

int spw_operand_check_source(const struct spw_operand *view, bool is_live, uint64_t source_bytes)
{
    uint64_t offset = view->view_offset_bytes;

    if (!is_live)
        return spw_fail(-ENODATA, "its source %s is not live", SPW_QUOTE(view->view_of));
    if (offset > source_bytes || view->size_bytes > source_bytes - offset)
        return spw_fail(-EINVAL, "it ends past the %" PRIu64 " bytes of its source '%s'",
                        source_bytes, view->view_of);
    return 0;
}

int spw_operand_check_output_source(enum spw_tensor_kind kind)
{
    if (kind != SPW_TENSOR_STATE)
        return 0;
    return spw_fail(-EINVAL, "an output cannot be a view of state, which the next iteration "
                             "would overwrite");
}

int spw_operand_check_use(const struct spw_operand *operand, unsigned permits, uint64_t size_bytes,
                          bool is_elsewhere)
{
    if (operand->access & ~permits & SPW_ACCESS_WRITE)
        return spw_fail(-EINVAL, "it is written, but its bytes are const");
    if (operand->access & ~permits)
        return spw_fail(-EINVAL, "a %s tensor is never released or unmanaged",
                        spw_tensor_kind_names[operand->kind]);
    if (operand->size_bytes > size_bytes)
        return spw_fail(
            -EINVAL, "it has %" PRIu64 " bytes, not %" PRIu64 "%s", size_bytes, operand->size_bytes,
            operand->kind == SPW_TENSOR_CONST ? "" : "; release it before it changes size");
    if (is_elsewhere)
        return spw_fail(-EINVAL, "it is live elsewhere; release it before making it this view");
    return 0;
}

int spw_operand_check_release(const char *name, enum spw_tensor_kind kind)
{
    if (!spw_kind_is_lasting(kind))
        return 0;
    return spw_fail(-EINVAL, "'%s' is a %s tensor, which is never released", name,
                    spw_tensor_kind_names[kind]);
}

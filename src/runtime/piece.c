#include "runtime/piece.h"

#include <inttypes.h>

#include "base/error.h"
#include "spillway.h"

int spw_piece_check(const char *name, uint64_t tensor_bytes, uint64_t offset_bytes,
                    uint64_t size_bytes)
{
    if (offset_bytes > tensor_bytes || size_bytes > tensor_bytes - offset_bytes)
        return spw_fail(-EINVAL,
                        "%" PRIu64 " bytes at %" PRIu64 " end past the %" PRIu64 " bytes of '%s'",
                        size_bytes, offset_bytes, tensor_bytes, name);
    /* A checksum covers a whole unit. The rule holds in every tier, so budgets never matter. */
    if (offset_bytes % SPW_IO_UNIT_BYTES ||
        (size_bytes % SPW_IO_UNIT_BYTES && offset_bytes + size_bytes < tensor_bytes))
        return spw_fail(-EINVAL,
                        "%" PRIu64 " bytes at %" PRIu64 " of '%s' are not whole units of %d bytes",
                        size_bytes, offset_bytes, name, SPW_IO_UNIT_BYTES);
    return 0;
}

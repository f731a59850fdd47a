#include "bytes_text.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"

struct bytes_text format_bytes(uint64_t bytes)
{
    struct bytes_text result;

    if (bytes < SPW_KIB)
        snprintf(result.text, sizeof result.text, "%" PRIu64 " byte%s", bytes,
                 bytes == 1 ? "" : "s");
    else
        snprintf(result.text, sizeof result.text, "%" PRIu64 " bytes (%s)", bytes, SPW_SIZE(bytes));
    return result;
}

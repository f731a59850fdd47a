#include "base/names.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

static bool is_space_or_control(uint32_t c)
{
    return c <= 0x20 || (c >= 0x7f && c <= 0xa0) || c == 0x1680 || (c >= 0x2000 && c <= 0x200a) ||
           c == 0x2028 || c == 0x2029 || c == 0x202f || c == 0x205f || c == 0x3000;
}

int spw_name_check(const char *what, const char *name)
{
    if (!name || !name[0])
        return spw_fail(-EINVAL, "a %s needs a name", what);
    if (strnlen(name, SPW_MAX_NAME_BYTES + 1) > SPW_MAX_NAME_BYTES)
        return spw_fail(-EINVAL, "a %s name is longer than the limit of %u bytes", what,
                        SPW_MAX_NAME_BYTES);

    for (size_t at = 0, length; name[at]; at += length) {
        uint32_t character;

        length = spw_decode_utf8(name + at, &character);
        if (!length)
            return spw_fail(-EINVAL, "the %s name that starts '%.*s' is not UTF-8 at byte %zu",
                            what, (int)at, name, at + 1);
        if (is_space_or_control(character) || strchr(",=#", name[at]))
            return spw_fail(-EINVAL,
                            "the %s name that starts '%.*s' goes on with U+%04X; names cannot hold "
                            "white space, control characters, ',', '=' or '#'",
                            what, (int)at, name, character);
    }
    return 0;
}

#include "base/names.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/text.h"

static bool is_space_or_control(uint32_t c)
{
    return c <= 0x20 || (c >= 0x7f && c <= 0xa0) || c == 0x1680 || (c >= 0x2000 && c <= 0x200a) ||
           c == 0x2028 || c == 0x2029 || c == 0x202f || c == 0x205f || c == 0x3000;
}

static bool is_forbidden(uint32_t c)
{
    return is_space_or_control(c) || c == ',' || c == '=' || c == '#';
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
        if (is_forbidden(character))
            return spw_fail(-EINVAL,
                            "the %s name that starts '%.*s' goes on with U+%04X; names cannot hold "
                            "white space, control characters, ',', '=' or '#'",
                            what, (int)at, name, character);
    }
    return 0;
}

void spw_name_escape(const char *text, char name[SPW_MAX_NAME_BYTES + 1])
{
    enum { ESCAPE_BYTES = sizeof "%XX" - 1, HASH_BYTES = sizeof "%%0123456789abcdef" - 1 };
    const char *next = text;
    size_t length = 0, room_for_hash_at = 0;

    while (*next) {
        uint32_t character;
        size_t bytes = spw_decode_utf8(next, &character);
        /* The rest of an escaped character is no longer UTF-8, and so is escaped too. */
        bool is_plain = bytes && character != '%' && !is_forbidden(character);

        if (length + (is_plain ? bytes : ESCAPE_BYTES) > SPW_MAX_NAME_BYTES)
            break;
        if (is_plain)
            memcpy(name + length, next, bytes);
        else
            snprintf(name + length, ESCAPE_BYTES + 1, "%%%02X", (unsigned char)*next);
        length += is_plain ? bytes : ESCAPE_BYTES;
        next += is_plain ? bytes : 1;
        if (length + HASH_BYTES <= SPW_MAX_NAME_BYTES)
            room_for_hash_at = length;
    }
    name[length] = '\0';
    if (*next || !length)
        snprintf(name + room_for_hash_at, HASH_BYTES + 1, "%%%%%016" PRIx64,
                 (uint64_t)XXH3_64bits(text, strlen(text)));
}

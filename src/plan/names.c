#include "plan/names.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

/* Decodes one character and returns its length, or 0 if it is not well-formed UTF-8. */
static size_t decode(const unsigned char *text, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};

    if (text[0] < 0x80) {
        *character = text[0];
        return 1;
    }
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
    uint32_t value = text[0] & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (text[i] & 0x3fu);
    }
    bool surrogate = value >= 0xd800 && value <= 0xdfff;
    *character = value;
    return value < least[length] || value > 0x10ffff || surrogate ? 0 : length;
}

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

        length = decode((const unsigned char *)name + at, &character);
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

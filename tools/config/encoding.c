#include "config/encoding.h"

#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"

enum { HIGH_SURROGATES = 0xd800, LOW_SURROGATES = 0xdc00, FIRST_PAIRED = 0x10000 };

static uint32_t read_unit(enum spw_encoding encoding, const char *bytes)
{
    uint32_t first = (uint8_t)bytes[0], second = (uint8_t)bytes[1];

    return encoding == SPW_UTF16_BIG ? first << 8 | second : second << 8 | first;
}

char *encoding_decode(enum spw_encoding encoding, const char *bytes, size_t size_bytes)
{
    char *text = spw_allocate(size_bytes / 2 * 3 + 2, 1), *end = text;

    if (!text || encoding == SPW_UTF8)
        return text ? memcpy(text, bytes, size_bytes) : NULL;
    for (size_t at = 0; at < size_bytes; at += 2) {
        uint32_t character = read_unit(encoding, bytes + at);

        if (character >= HIGH_SURROGATES && character < LOW_SURROGATES) {
            at += 2;
            character = FIRST_PAIRED + ((character - HIGH_SURROGATES) << 10) +
                        (read_unit(encoding, bytes + at) - LOW_SURROGATES);
        }
        end += spw_encode_utf8(character, end);
    }
    return text;
}

static void write_unit(FILE *stream, enum spw_encoding encoding, uint32_t unit)
{
    bool is_big = encoding == SPW_UTF16_BIG;

    fputc((uint8_t)(is_big ? unit >> 8 : unit), stream);
    fputc((uint8_t)(is_big ? unit : unit >> 8), stream);
}

int encoding_write(FILE *stream, enum spw_encoding encoding, const char *text)
{
    if (encoding == SPW_UTF8) {
        fputs(text, stream);
        return 0;
    }
    while (*text) {
        uint32_t character;
        size_t bytes = spw_decode_utf8(text, &character);

        if (!bytes)
            return spw_fail(-EILSEQ, "the file is UTF-16, which cannot hold %s", SPW_QUOTE(text));
        if (character >= FIRST_PAIRED) {
            write_unit(stream, encoding, HIGH_SURROGATES + ((character - FIRST_PAIRED) >> 10));
            character = LOW_SURROGATES + (character & 0x3ff);
        }
        write_unit(stream, encoding, character);
        text += bytes;
    }
    return 0;
}

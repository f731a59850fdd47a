#include "config/cell.h"

#include "base/numbers.h"
#include "base/text.h"

/* With no stream, it only counts. */
static size_t escape(FILE *stream, const char *text)
{
    size_t columns = 0;

    while (*text) {
        uint32_t character = 0;
        size_t bytes = spw_decode_utf8(text, &character);
        bool is_plain = bytes && character >= ' ' && (character < 0x7f || character >= 0xa0);

        if (stream && is_plain)
            fwrite(text, 1, bytes, stream);
        else if (stream)
            fprintf(stream, "\\x%02x", (unsigned char)*text);
        columns += is_plain ? 1 : 4;
        text += is_plain ? bytes : 1;
    }
    return columns;
}

void cell_print(FILE *stream, const char *text, size_t columns)
{
    size_t used = escape(stream, text);

    fprintf(stream, "%*s", (int)spw_excess(columns, used), "");
}

size_t cell_columns(const char *text)
{
    return escape(NULL, text);
}

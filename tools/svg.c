#include "svg.h"

#include <string.h>

#include "base/numbers.h"
#include "base/text.h"

#define REPLACEMENT_CHARACTER "\ufffd"
#define ELLIPSIS "\u2026"

enum { MAX_FILE_NAME_CHARACTERS = 48 };

/* A picture has its own background, so it is readable even where the page's theme differs. */
static const char style[] =
    "text{font:12px -apple-system,'Segoe UI','Noto Sans',Helvetica,Arial,sans-serif;fill:#59636e}\n"
    ".heading{font-size:17px;font-weight:600;fill:#1f2328}.figures{font-size:13px}\n"
    ".name{font-weight:600}.card{fill:#fff;stroke:#d1d9e0}.grid{stroke:#e4e8ec}\n"
    ".axis{stroke:#818b98}\n"
    "@media(prefers-color-scheme:dark){text{fill:#9198a1}.heading{fill:#f0f6fc}\n"
    ".card{fill:#0d1117;stroke:#3d444d}.grid{stroke:#262c36}.axis{stroke:#656c76}}\n";

void svg_begin_style(FILE *stream, int width, int height)
{
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\">\n<style>\n%s",
            width, height, width, height, style);
}

void svg_end_style(FILE *stream, int width, int height)
{
    fprintf(stream,
            "</style>\n<rect class=\"card\" x=\".5\" y=\".5\" width=\"%d\" height=\"%d\" "
            "rx=\"6\"/>\n",
            width - 1, height - 1);
}

/* XML cannot hold most control characters, nor two noncharacters, not even as references. */
static bool is_printable(uint32_t c)
{
    return c >= ' ' && (c < 0x7f || c > 0x9f) && c != 0xfffe && c != 0xffff;
}

void svg_write_text(FILE *stream, const char *text, size_t most_characters)
{
    for (; *text && most_characters; most_characters--) {
        uint32_t character;
        size_t length = spw_decode_utf8(text, &character);

        if (!length || !is_printable(character))
            fputs(REPLACEMENT_CHARACTER, stream);
        else if (character == '&')
            fputs("&amp;", stream);
        else if (character == '<' || character == '>')
            fputs(character == '<' ? "&lt;" : "&gt;", stream);
        else
            fwrite(text, 1, length, stream);
        text += spw_max(length, 1);
    }
    if (*text)
        fputs(ELLIPSIS, stream);
}

void svg_write_file_name(FILE *stream, const char *path)
{
    const char *slash = strrchr(path, '/');

    svg_write_text(stream, slash ? slash + 1 : path, MAX_FILE_NAME_CHARACTERS);
}

uint64_t svg_round_step(uint64_t span, uint64_t most_steps)
{
    static const uint64_t factors[] = {1, 2, 5};

    for (uint64_t power = 1;; power *= 10)
        for (size_t i = 0; i < SPW_COUNT(factors); i++)
            if (span / (factors[i] * power) < most_steps)
                return factors[i] * power;
}

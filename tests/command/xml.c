#include "command/xml.h"

#include "base/text.h"
#include "support/test.h"

/* Gives what follows the tag that `text` starts with, and keeps track of the open elements. */
static const char *take_tag(const char *text, const char **open, size_t *depth)
{
    size_t length = 1 + strcspn(text + 1, "<>");

    assert_int_equal(text[length], '>');
    if (text[1] == '/') {
        assert_true(*depth > 0);
        assert_memory_equal(open[--*depth], text + 2, length - 2);
    } else if (text[1] != '?' && text[length - 1] != '/') {
        open[(*depth)++] = text + 1;
    }
    return text + length + 1;
}

void assert_well_formed(const char *text)
{
    const char *open[8] = {0};
    size_t depth = 0;

    while (*text) {
        uint32_t c;
        size_t length = spw_decode_utf8(text, &c);

        assert_true(length && (c >= ' ' || c == '\n') && c != '>' && c != 0xffff);
        assert_true(c != '&' || spw_skip_word(text, "&amp;") || spw_skip_word(text, "&lt;") ||
                    spw_skip_word(text, "&gt;"));
        text = c == '<' ? take_tag(text, open, &depth) : text + length;
        assert_true(depth < SPW_COUNT(open));
    }
    assert_int_equal(depth, 0);
}

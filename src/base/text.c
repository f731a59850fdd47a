#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

size_t spw_decode_utf8(const char *bytes, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *text = (const unsigned char *)bytes;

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

size_t spw_encode_utf8(uint32_t character, char *bytes)
{
    static const uint32_t lead_bits[] = {0, 0xc0, 0xe0, 0xf0};
    size_t tail_bytes = (size_t)(character >= 0x80) + (character >= 0x800) + (character >= 0x10000);

    for (size_t i = tail_bytes; i > 0; i--, character >>= 6)
        bytes[i] = (char)(0x80 | (character & 0x3f));
    bytes[0] = (char)(lead_bits[tail_bytes] | character);
    return tail_bytes + 1;
}

size_t spw_blank_bytes(const char *text)
{
    const unsigned char *c = (const unsigned char *)text;

    if (c[0] < 0x80)
        return c[0] == ' ' || (c[0] >= '\t' && c[0] <= '\r');
    if (c[0] == 0xc2 && c[1] == 0xa0) /* no-break */
        return 2;
    if (c[0] == 0xe2 && c[1] == 0x80) /* U+2000 to U+200A, and narrow no-break */
        return (c[2] >= 0x80 && c[2] <= 0x8a) || c[2] == 0xaf ? 3 : 0;
    return c[0] == 0xe3 && c[1] == 0x80 && c[2] == 0x80 ? 3 : 0; /* ideographic */
}

char *spw_skip_blanks(const char *text)
{
    for (size_t bytes; (bytes = spw_blank_bytes(text));)
        text += bytes;
    return (char *)text;
}

char *spw_trim(char *text)
{
    char *start = spw_skip_blanks(text), *end = start;

    for (char *c = start; *c; c = spw_skip_blanks(end))
        end = c + 1;
    *end = '\0';
    return start;
}

char *spw_skip_word(const char *text, const char *word)
{
    for (; *word; text++, word++)
        if (spw_fold(*text) != spw_fold(*word))
            return NULL;
    return (char *)text;
}

bool spw_same_word(const char *a, const char *b)
{
    const char *rest = spw_skip_word(a, b);

    return rest && !*rest;
}

int spw_find_word(const char *word, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (spw_same_word(word, words[i]))
            return i;
    return -1;
}

struct spw_phrase spw_quote(const char *text)
{
    struct spw_phrase quoted = {"'"};
    const unsigned char *c = (const unsigned char *)text;
    const size_t full = sizeof quoted.text - sizeof "\\x00...'";
    size_t length = 1;

    for (; *c && length < full; c++) {
        bool starts_character = (*c & 0xc0) != 0x80;

        if (starts_character && length + 4 > full)
            break;
        if (*c < ' ' || *c == 0x7f)
            length += (size_t)snprintf(quoted.text + length, sizeof "\\x00", "\\x%02x", *c);
        else
            quoted.text[length++] = (char)*c;
    }
    snprintf(quoted.text + length, sizeof quoted.text - length, "%s'", *c ? "..." : "");
    return quoted;
}

struct spw_phrase spw_list_words(const char *const *words)
{
    struct spw_phrase list = {""};

    for (size_t i = 0; words[i]; i++) {
        size_t length = strlen(list.text);
        const char *joint = i == 0 ? "" : words[i + 1] ? ", " : " or ";

        snprintf(list.text + length, sizeof list.text - length, "%s%s", joint, words[i]);
    }
    return list;
}

struct spw_phrase spw_counted(uint64_t count, const char *noun)
{
    struct spw_phrase counted;

    snprintf(counted.text, sizeof counted.text, "%" PRIu64 " %s%s", count, noun,
             count == 1 ? "" : "s");
    return counted;
}

/* Small operations on UTF-8 text that people typed. None depends on the locale. */
#ifndef SPW_BASE_TEXT_H
#define SPW_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Decodes one character and returns its length, or 0 if it is not well-formed UTF-8. */
size_t spw_decode_utf8(const char *bytes, uint32_t *character);

/* Writes one character, in up to 4 bytes with no NUL, and returns its length. */
size_t spw_encode_utf8(uint32_t character, char *bytes);

/* The bytes of the white space character at `text`, no-break spaces included, or 0. */
size_t spw_blank_bytes(const char *text);

/* As with strchr(), the result is only as writable as the argument. */
char *spw_skip_blanks(const char *text);

/* Cuts white space off the end, in place, and skips it at the start. */
char *spw_trim(char *text);

/* What words are compared by: ASCII letters in lower case, and '.' for '-' and '_'. */
static inline char spw_fold(char c)
{
    if (c == '-' || c == '_')
        return '.';
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* What follows `word` if the text starts with it, once both are folded, or else NULL. */
char *spw_skip_word(const char *text, const char *word);

bool spw_same_word(const char *a, const char *b);

/* Where `word` is in a list that ends with NULL, or -1. */
int spw_find_word(const char *word, const char *const *words);

struct spw_phrase {
    char text[160];
};

struct spw_phrase spw_quote(const char *text);
struct spw_phrase spw_list_words(const char *const *words);
struct spw_phrase spw_counted(uint64_t count, const char *noun);

/*
 * For messages; the strings live until the end of the enclosing statement. The first gives 'text',
 * cut short if long and with control characters escaped. The second gives "a, b or c", and the
 * third "1 block" or "2 blocks".
 */
#define SPW_QUOTE(input) (spw_quote(input).text)
#define SPW_LIST(words) (spw_list_words(words).text)
#define SPW_COUNTED(count, noun) (spw_counted(count, noun).text)

#endif

/* What a mistyped word was probably meant to be. Words are compared as spw_fold() has them. */
#ifndef SPW_BASE_SUGGEST_H
#define SPW_BASE_SUGGEST_H

#include <stdbool.h>
#include <stddef.h>

#include "base/text.h"

/*
 * How many bytes must be added, dropped, changed or swapped to turn one word into the other, or
 * `limit` if that is less. An estimate for words that differ over a stretch of more than 48 bytes.
 */
size_t spw_edit_distance(const char *a, const char *b, size_t limit);

/* Set `word` and zero the rest, then consider each candidate. Of equals, the first wins. */
struct spw_suggestion {
    const char *word;
    const char *nearest;
    size_t distance;
};

void spw_suggestion_consider(struct spw_suggestion *suggestion, const char *candidate);

/* Whether the two have more in common than not. Any other guess would only mislead. */
bool spw_suggestion_is_likely(const struct spw_suggestion *suggestion);

/* The nearest of a list that ends with NULL, or NULL if none is likely. */
const char *spw_likely_word(const char *word, const char *const *candidates);

/* The end of a message: "; did you mean 'that'?", or nothing. */
struct spw_phrase spw_guess(const char *word, const char *const *candidates);

#endif

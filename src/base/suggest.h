/* What a mistyped word was probably meant to be. Words are compared as spw_fold() has them. */
#ifndef SPW_BASE_SUGGEST_H
#define SPW_BASE_SUGGEST_H

#include <stddef.h>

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

/* The same for a list that ends with NULL. */
const char *spw_nearest_word(const char *word, const char *const *candidates);

#endif

#include "base/suggest.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/numbers.h"

/* Bounds the quadratic part, since there may be millions of long candidates. */
enum { MAX_COMPARED_BYTES = 48 };

/* "host.numa" is five edits from "host.numa_node", but nearer to it than to "host.lock". */
enum { FRAGMENT_DISTANCE = 2, MIN_FRAGMENT_BYTES = 3 };

static bool same(char a, char b)
{
    return spw_fold(a) == spw_fold(b);
}

/* The optimal string alignment distance. Each row of its table needs only the two before it. */
static size_t align(const char *a, size_t a_bytes, const char *b, size_t b_bytes, size_t limit)
{
    uint8_t rows[3][MAX_COMPARED_BYTES + 1];

    for (size_t j = 0; j <= b_bytes; j++)
        rows[0][j] = (uint8_t)j;
    for (size_t i = 1; i <= a_bytes; i++) {
        uint8_t *row = rows[i % 3];
        const uint8_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        size_t least = row[0] = (uint8_t)i;

        for (size_t j = 1; j <= b_bytes; j++) {
            size_t edits = spw_min(above[j], row[j - 1]) + 1;

            edits = spw_min(edits, above[j - 1] + (same(a[i - 1], b[j - 1]) ? 0u : 1u));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                edits = spw_min(edits, two_above[j - 2] + 1u);
            row[j] = (uint8_t)edits;
            least = spw_min(least, edits);
        }
        if (least >= limit)
            return limit;
    }
    return rows[a_bytes % 3][b_bytes];
}

size_t spw_edit_distance(const char *a, const char *b, size_t limit)
{
    for (; *a && same(*a, *b); a++)
        b++;
    size_t a_bytes = strlen(a), b_bytes = strlen(b);
    for (; a_bytes && b_bytes && same(a[a_bytes - 1], b[b_bytes - 1]); a_bytes--)
        b_bytes--;

    size_t longer = spw_max(a_bytes, b_bytes);
    if (longer - spw_min(a_bytes, b_bytes) >= limit)
        return limit;
    size_t edits = align(a, spw_min(a_bytes, MAX_COMPARED_BYTES), b,
                         spw_min(b_bytes, MAX_COMPARED_BYTES), limit);
    return spw_min(edits + spw_excess(longer, MAX_COMPARED_BYTES), limit);
}

static bool is_fragment(const char *word, const char *candidate)
{
    if (strnlen(word, MIN_FRAGMENT_BYTES) < MIN_FRAGMENT_BYTES)
        return false;
    for (size_t at = 0; candidate[at] && at < MAX_COMPARED_BYTES; at++)
        if (spw_skip_word(candidate + at, word))
            return true;
    return false;
}

void spw_suggestion_consider(struct spw_suggestion *suggestion, const char *candidate)
{
    size_t to_beat = suggestion->nearest ? suggestion->distance : SIZE_MAX;
    size_t distance = spw_edit_distance(suggestion->word, candidate, to_beat);

    if (distance > FRAGMENT_DISTANCE && is_fragment(suggestion->word, candidate))
        distance = FRAGMENT_DISTANCE;
    if (distance < to_beat) {
        suggestion->nearest = candidate;
        suggestion->distance = distance;
    }
}

bool spw_suggestion_is_likely(const struct spw_suggestion *suggestion)
{
    return suggestion->nearest && 2 * suggestion->distance < spw_max(strlen(suggestion->word),
                                                                     strlen(suggestion->nearest));
}

const char *spw_likely_word(const char *word, const char *const *candidates)
{
    struct spw_suggestion suggestion = {.word = word};

    for (; *candidates; candidates++)
        spw_suggestion_consider(&suggestion, *candidates);
    return spw_suggestion_is_likely(&suggestion) ? suggestion.nearest : NULL;
}

struct spw_phrase spw_guess(const char *word, const char *const *candidates)
{
    const char *likely = spw_likely_word(word, candidates);
    struct spw_phrase guess = {""};

    if (likely)
        snprintf(guess.text, sizeof guess.text, "; did you mean '%s'?", likely);
    return guess;
}

#include "run/pattern.h"

#include <string.h>

/* Odd, so no word repeats within a tensor, and with bits all over, so every byte changes. */
#define WORD_STRIDE UINT64_C(0x9e3779b97f4a7c15)

void pattern_write(char *data, uint64_t seed, uint64_t offset, uint64_t size_bytes)
{
    uint64_t word = seed + offset / sizeof word * WORD_STRIDE, at = 0;

#pragma GCC unroll 8
    for (; at < spw_round_down(size_bytes, sizeof word); at += sizeof word, word += WORD_STRIDE)
        memcpy(data + at, &word, sizeof word);
    memcpy(data + at, &word, size_bytes - at);
}

bool pattern_matches(const char *data, uint64_t seed, uint64_t offset, uint64_t size_bytes)
{
    uint64_t word = seed + offset / sizeof word * WORD_STRIDE, at = 0, differences = 0;

#pragma GCC unroll 8
    for (; at < spw_round_down(size_bytes, sizeof word); at += sizeof word, word += WORD_STRIDE) {
        uint64_t found;

        memcpy(&found, data + at, sizeof found);
        differences |= found ^ word;
    }
    return !differences && memcmp(data + at, &word, size_bytes - at) == 0;
}

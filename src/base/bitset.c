#include "base/bitset.h"

#include <stdlib.h>

#include "base/array.h"

static size_t words_at(uint32_t largest, int level)
{
    return (size_t)(largest >> 6 * (level + 1)) + 1;
}

int spw_bitset_init(struct spw_bitset *set, uint32_t largest)
{
    size_t total = 0;

    for (int level = 0; level < SPW_BITSET_LEVELS; level++)
        total += words_at(largest, level);
    set->words[0] = spw_allocate(total, sizeof(uint64_t));
    if (!set->words[0])
        return -ENOMEM;
    for (int level = 1; level < SPW_BITSET_LEVELS; level++)
        set->words[level] = set->words[level - 1] + words_at(largest, level - 1);
    return 0;
}

void spw_bitset_free(struct spw_bitset *set)
{
    free(set->words[0]);
}

static uint64_t bit_of(uint32_t number)
{
    return UINT64_C(1) << number % 64;
}

void spw_bitset_add(struct spw_bitset *set, uint32_t number)
{
    for (int level = 0; level < SPW_BITSET_LEVELS; level++, number /= 64)
        set->words[level][number / 64] |= bit_of(number);
}

void spw_bitset_remove(struct spw_bitset *set, uint32_t number)
{
    for (int level = 0; level < SPW_BITSET_LEVELS; level++, number /= 64)
        if ((set->words[level][number / 64] &= ~bit_of(number)))
            return;
}

static uint32_t nearest_bit(uint64_t word, bool upwards)
{
    return (uint32_t)(upwards ? __builtin_ctzll(word) : 63 - __builtin_clzll(word));
}

static inline uint32_t neighbour(const struct spw_bitset *set, uint32_t number, bool upwards)
{
    for (int level = 0; level < SPW_BITSET_LEVELS; level++, number /= 64) {
        uint64_t lower = bit_of(number) - 1;
        uint64_t word = set->words[level][number / 64] & (upwards ? ~lower << 1 : lower);

        if (!word)
            continue;
        number = number / 64 * 64 + nearest_bit(word, upwards);
        while (level--)
            number = number * 64 + nearest_bit(set->words[level][number], upwards);
        return number;
    }
    return SPW_NO_MEMBER;
}

uint32_t spw_bitset_above(const struct spw_bitset *set, uint32_t number)
{
    return neighbour(set, number, true);
}

uint32_t spw_bitset_below(const struct spw_bitset *set, uint32_t number)
{
    return neighbour(set, number, false);
}

/* Units and small arithmetic. */
#ifndef SPW_BASE_NUMBERS_H
#define SPW_BASE_NUMBERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SPW_KIB (UINT64_C(1) << 10)
#define SPW_MIB (UINT64_C(1) << 20)
#define SPW_GIB (UINT64_C(1) << 30)
#define SPW_TIB (UINT64_C(1) << 40)

#define SPW_NS_PER_US UINT64_C(1000)
#define SPW_NS_PER_MS UINT64_C(1000000)
#define SPW_NS_PER_S UINT64_C(1000000000)

/* Direct I/O aligns addresses, offsets and lengths to this, whatever the drive claims to need. */
#define SPW_SECTOR_BYTES UINT64_C(4096)

#define SPW_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define SPW_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SPW_UNLIKELY(condition) __builtin_expect(!!(condition), 0)

static inline uint64_t spw_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t spw_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* a - b, or 0 if that would be negative. */
static inline uint64_t spw_excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline uint64_t spw_divide_up(uint64_t value, uint64_t unit)
{
    return value / unit + (value % unit != 0);
}

static inline uint64_t spw_round_up(uint64_t value, uint64_t unit)
{
    return spw_divide_up(value, unit) * unit;
}

static inline uint64_t spw_round_down(uint64_t value, uint64_t unit)
{
    return value - value % unit;
}

/* Rounds up to a power of two, with no division. */
static inline uint64_t spw_align_up(uint64_t value, uint64_t alignment)
{
    return value + (-value & (alignment - 1));
}

/* The greatest common divisor. That of 0 and b is b. */
static inline uint64_t spw_gcd(uint64_t a, uint64_t b)
{
    while (b) {
        uint64_t rest = a % b;

        a = b;
        b = rest;
    }
    return a;
}

/* The least common multiple of two numbers above 0. False if it overflows. */
static inline bool spw_lcm(uint64_t a, uint64_t b, uint64_t *multiple)
{
    return !__builtin_mul_overflow(a / spw_gcd(a, b), b, multiple);
}

/* -1, 0 or 1, for qsort(). */
static inline int spw_compare(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Sorts the values, of which there is at least one. */
uint64_t spw_median(uint64_t *values, size_t count);

/* Fibonacci hashing (Knuth) to `bits` bits: one multiplication, which spreads addresses well. */
static inline uint64_t spw_hash_bits(uint64_t value, unsigned bits)
{
    return value * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

/* The output function of SplitMix64 (Steele, Lea and Flood, 2014): scatters every input bit. */
static inline uint64_t spw_mix(uint64_t value)
{
    value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
    return value ^ (value >> 31);
}

#endif

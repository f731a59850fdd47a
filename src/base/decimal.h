/* Decimal numbers, read exactly: no locale, no floating point, any number of digits. */
#ifndef SPW_BASE_DECIMAL_H
#define SPW_BASE_DECIMAL_H

#include <stdbool.h>
#include <stdint.h>

/* A number that is not negative, such as 12, .5 or 15.754e9. It points into the text. */
struct spw_decimal {
    const char *whole, *fraction; /* the digits on each side of the point */
    int64_t whole_digits, fraction_digits;
    int64_t exponent;
    const char *end;
};

/*
 * Reads the number that `text` starts with. Messages here give only the cause, for the caller to
 * put after the text and what it was meant to be.
 */
int spw_decimal_scan(const char *text, struct spw_decimal *number);

/*
 * The number times `factor`, which is at most 2^60, rounded down. `exact` says that nothing was
 * rounded off. UINT64_MAX stands for anything larger too.
 */
uint64_t spw_decimal_times(const struct spw_decimal *number, uint64_t factor, bool *exact);

/* Fails for a fraction, and for "1.000", which is a thousand in much of the world. */
int spw_decimal_whole(const struct spw_decimal *number, uint64_t *value);

/* Reads a text that is a whole number and nothing else. It saturates at UINT64_MAX. */
int spw_parse_whole(const char *text, uint64_t *value);

/* Reads a text that is a number and nothing else, times `factor`, to the nearest whole. */
int spw_parse_scaled(const char *text, uint64_t factor, uint64_t *value);

#endif

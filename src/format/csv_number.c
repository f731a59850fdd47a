#include "format/csv_number.h"

#include <string.h>

#include "base/decimal.h"
#include "base/error.h"

#define MINUS_SIGN "\u2212"

/* From here on a double skips whole numbers. */
#define DOUBLE_LIMIT (UINT64_C(1) << 53)

/* From here on a spreadsheet saves only six digits, and drops the zeros that those end with. */
#define SPREADSHEET_LIMIT UINT64_C(100000000000)

enum {
    SAFE_DIGITS = 18, /* cannot overflow */
    TYPED_DIGITS = 2  /* "1e6" and "1.5e9" are people's shorthand; "1.05E+06" is a display format */
};

static bool read_plain_digits(const char *text, uint64_t *value)
{
    size_t length = 0;

    for (*value = 0; length < SAFE_DIGITS && text[length] >= '0' && text[length] <= '9'; length++)
        *value = *value * 10 + (uint64_t)(text[length] - '0');
    return length && !text[length];
}

/* "1024,0" and "1024,00" have a decimal comma, since no group of thousands is that short. */
static bool read_decimal_comma(const char *text, uint64_t *value)
{
    const char *comma = strchr(text, ',');
    char digits[SAFE_DIGITS + 1] = "";

    if (!comma || comma - text > SAFE_DIGITS ||
        (strcmp(comma, ",0") != 0 && strcmp(comma, ",00") != 0))
        return false;
    memcpy(digits, text, (size_t)(comma - text));
    return read_plain_digits(digits, value);
}

static bool looks_rounded(const struct spw_decimal *number, uint64_t value)
{
    const char *exponent = number->fraction + number->fraction_digits;

    if (!value || number->end == number->whole + number->whole_digits)
        return false;
    if (number->exponent <= number->fraction_digits)
        return value >= DOUBLE_LIMIT;
    return number->whole_digits + number->fraction_digits > TYPED_DIGITS ||
           (value >= SPREADSHEET_LIMIT && exponent[0] == 'E' && exponent[1] == '+');
}

static int parse_magnitude(const char *text, uint64_t limit, uint64_t *value)
{
    struct spw_decimal number;

    if (read_plain_digits(text, value) || read_decimal_comma(text, value))
        return 0;
    int status = spw_parse_whole(text, value);
    if (status)
        return status;
    if (*value > limit)
        return spw_fail(-EINVAL, "it overflows a signed 64-bit number");
    if (!spw_decimal_scan(text, &number) && looks_rounded(&number, *value))
        return spw_fail(-EINVAL, "it may have been rounded when it was saved; write all its "
                                 "digits, with no point or exponent");
    return 0;
}

static size_t minus_bytes(const char *text)
{
    if (*text == '-')
        return 1;
    return *text & 0x80 && !strncmp(text, MINUS_SIGN, strlen(MINUS_SIGN)) ? strlen(MINUS_SIGN) : 0;
}

int spw_csv_parse_integer(const char *text, int64_t *value)
{
    const char *digits = text + minus_bytes(text);
    bool is_negative = digits != text;
    uint64_t magnitude;

    if (is_negative && (!*digits || *digits == '-' || *digits == '+'))
        return spw_fail(-EINVAL, "it is not a number");
    int status = parse_magnitude(digits, (uint64_t)INT64_MAX + is_negative, &magnitude);
    if (!status)
        *value = (int64_t)(is_negative ? 0 - magnitude : magnitude);
    return status;
}

int spw_csv_parse_natural(const char *text, uint64_t *value)
{
    int64_t integer;
    int status = spw_csv_parse_integer(text, &integer);

    if (status)
        return status;
    if (integer < 0)
        return spw_fail(-EINVAL, "it is negative");
    *value = (uint64_t)integer;
    return 0;
}

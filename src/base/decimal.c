#include "base/decimal.h"

#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

/* More than any text has digits, so a larger exponent gives the same result. */
#define MAX_EXPONENT (INT64_C(1) << 40)

enum { SHOWN_BYTES = 20 }; /* on each side of a comma, in a message */

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static int64_t count_digits(const char *text)
{
    int64_t count = 0;

    while (is_digit(text[count]))
        count++;
    return count;
}

/* Returns where the exponent ends, which is where it starts if there is none. */
static const char *scan_exponent(const char *text, int64_t *exponent)
{
    if (*text != 'e' && *text != 'E')
        return text;
    const char *c = text + 1 + (text[1] == '+' || text[1] == '-');
    if (!is_digit(*c))
        return text;

    for (; is_digit(*c); c++)
        if (*exponent < MAX_EXPONENT)
            *exponent = *exponent * 10 + (*c - '0');
    if (text[1] == '-')
        *exponent = -*exponent;
    return c;
}

/* The digits and unit at `text`, and nothing after them that a terminal might obey. */
static int count_shown(const char *text)
{
    int count = 0;

    while (count < SHOWN_BYTES && text[count] >= ' ' && text[count] <= '~')
        count++;
    return count;
}

/* Refuses digits that go on after a separator, since people mean different things by those. */
static int check_separators(const char *text, const char *end)
{
    size_t blank_bytes = spw_blank_bytes(end);
    bool has_comma = end[0] == ',' && is_digit(end[1]);

    if (has_comma && !strpbrk(end + 1, ",."))
        return spw_fail(-EINVAL,
                        "a comma is ambiguous: write %.*s.%.*s for a fraction, and "
                        "thousands without separators",
                        (int)spw_min((uint64_t)(end - text), SHOWN_BYTES), text,
                        count_shown(end + 1), end + 1);
    if (has_comma || (blank_bytes && is_digit(end[blank_bytes])) ||
        (end[0] && strchr("._'", end[0]) && is_digit(end[1])))
        return spw_fail(-EINVAL, "write the digits without separators");
    return 0;
}

int spw_decimal_scan(const char *text, struct spw_decimal *number)
{
    const char *whole = text + (*text == '+' || *text == '-');
    int64_t whole_digits = count_digits(whole);
    const char *fraction = whole + whole_digits + (whole[whole_digits] == '.');

    *number = (struct spw_decimal){
        .whole = whole,
        .whole_digits = whole_digits,
        .fraction = fraction,
        .fraction_digits = count_digits(fraction),
    };
    if (!whole_digits && !number->fraction_digits)
        return spw_fail(-EINVAL, *text ? "it is not a number" : "it is empty");
    if (*text == '-')
        return spw_fail(-EINVAL, "it is negative");
    number->end = scan_exponent(fraction + number->fraction_digits, &number->exponent);
    return check_separators(text, number->end);
}

/* Counts from the first digit written. There are zeros without end on both sides. */
static uint64_t digit_at(const struct spw_decimal *number, int64_t place)
{
    if (place < 0 || place >= number->whole_digits + number->fraction_digits)
        return 0;
    if (place < number->whole_digits)
        return (uint64_t)(number->whole[place] - '0');
    return (uint64_t)(number->fraction[place - number->whole_digits] - '0');
}

uint64_t spw_decimal_times(const struct spw_decimal *number, uint64_t factor, bool *exact)
{
    int64_t digits = number->whole_digits + number->fraction_digits;
    int64_t point = number->whole_digits + number->exponent;
    uint64_t whole = 0, carry = 0;

    /* Long multiplication of the fraction, from its last digit: only the carry crosses the point.
     */
    *exact = true;
    for (int64_t place = digits - 1; place >= point && (place >= 0 || carry); place--) {
        carry += digit_at(number, place) * factor;
        *exact &= carry % 10 == 0;
        carry /= 10;
    }
    for (int64_t place = 0; place < point && (place < digits || whole); place++)
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, digit_at(number, place), &whole))
            return UINT64_MAX;
    if (__builtin_mul_overflow(whole, factor, &whole) ||
        __builtin_add_overflow(whole, carry, &whole))
        return UINT64_MAX;
    return whole;
}

int spw_decimal_whole(const struct spw_decimal *number, uint64_t *value)
{
    bool exact;

    *value = spw_decimal_times(number, 1, &exact);
    if (!exact)
        return spw_fail(-EINVAL, "it is not a whole number");
    if (*value && number->whole_digits <= 3 && number->fraction_digits == 3 &&
        number->end == number->fraction + 3)
        return spw_fail(-EINVAL, "the point is ambiguous: write the number without it");
    return 0;
}

static int scan_all(const char *text, struct spw_decimal *number)
{
    int status = spw_decimal_scan(text, number);

    if (!status && *number->end)
        return spw_fail(-EINVAL, "%s follows the number", SPW_QUOTE(number->end));
    return status;
}

int spw_parse_whole(const char *text, uint64_t *value)
{
    struct spw_decimal number;
    int status = scan_all(text, &number);

    /* The usual advice would be to write a fraction, which is refused too. */
    if (status && number.end && number.end[0] == ',' && is_digit(number.end[1]))
        return spw_fail(status, "a comma is ambiguous: write a whole number, without separators");
    return status ? status : spw_decimal_whole(&number, value);
}

int spw_parse_scaled(const char *text, uint64_t factor, uint64_t *value)
{
    struct spw_decimal number;
    bool exact;

    int status = scan_all(text, &number);
    if (status)
        return status;
    uint64_t halves = spw_decimal_times(&number, 2 * factor, &exact);
    *value = halves == UINT64_MAX ? UINT64_MAX : (halves + 1) / 2;
    return 0;
}

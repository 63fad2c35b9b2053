#include "decimal.h"

#include <endian.h>
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

__extension__ typedef unsigned __int128 uint128;

enum { GROUP = 8, GROUP_END = 100000000 };

/* The eight digits of a number below GROUP_END, a byte each, with the first one lowest. Each step
 * halves every field at once, and divides by a multiplication and a shift. */
static uint64_t group_digits(uint64_t value) {
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007F0000007F;
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000F000F000F000F;
    return tens | (twos - tens * 10) << 8;
}

static char *put_group(char *to, uint64_t value, bool leading) {
    uint64_t digits = group_digits(value);
    int zeros = leading ? __builtin_ctzll(digits | (uint64_t)1 << 56) / 8 : 0;
    uint64_t text = htole64((digits | 0x3030303030303030) >> 8 * zeros);
    memcpy(to, &text, GROUP);
    return to + GROUP - zeros;
}

static char *put_unsigned(char *to, uint64_t value) {
    if (value < GROUP_END)
        return put_group(to, value, true);
    uint64_t upper = value / GROUP_END;
    if (upper >= GROUP_END)
        to = put_group(to, upper / GROUP_END, true);
    return put_group(put_group(to, upper % GROUP_END, upper < GROUP_END), value % GROUP_END, false);
}

char *decimal_whole(char *to, int64_t value) {
    *to = '-';
    return put_unsigned(to + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* The greatest for which a significand times 5^power fits 128 bits, with one to spare. */
enum { MOST_POWER = 31 };

static uint128 five_to(int power) {
    static const uint64_t LOW[] = {1, 5, 25, 125, 625, 3125, 15625, 78125};
    static const uint64_t HIGH[] = {1, 390625, 152587890625, 59604644775390625};
    return (uint128)LOW[power % 8] * HIGH[power / 8];
}

/* significand * 2^exponent * 10^power, exactly, rounded to the nearest whole number or the even
 * one. The result must be at least 1, and fit. */
static uint64_t scale(uint64_t significand, int exponent, int power) {
    uint128 product = significand * five_to(power);
    int shift = -(exponent + power);
    if (shift <= 0)
        return (uint64_t)product << -shift;
    uint128 half = (uint128)1 << (shift - 1);
    return (uint64_t)((product + half - 1 + (product >> shift & 1)) >> shift);
}

/* `count` digits, of which the first is worth 10^place, where place is from -99 to count - 1. */
static char *put_digits(char *to, const char *digits, int count, int place) {
    bool scientific = place < -4;
    int whole = scientific ? 1 : place + 1;
    while (count > whole && digits[count - 1] == '0')
        count--;
    if (whole <= 0)
        return mempcpy(mempcpy(to, "0.000", (size_t)(2 - whole)), digits, (size_t)count);
    to = mempcpy(to, digits, (size_t)whole);
    if (count > whole) {
        *to++ = '.';
        to = mempcpy(to, digits + whole, (size_t)(count - whole));
    }
    if (scientific)
        to = mempcpy(to, (char[]){'e', '-', (char)('0' - place / 10), (char)('0' - place % 10)}, 4);
    return to;
}

char *decimal_real(char *to, double value, int digits) {
    static const double LOG10_2 = 0.30102999566398120;
    int exponent = 0;
    double fraction = frexp(fabs(value), &exponent);
    /* That of the first digit, or one less. Zero is written as one digit. */
    int place = value == 0 ? 0 : (int)floor((exponent - 1) * LOG10_2);
    int power = digits - 1 - place;
    if (!isfinite(value) || power < 1 || power > MOST_POWER)
        return to + snprintf(to, DECIMAL_ROOM, "%.*g", digits, value);
    *to = '-';
    to += signbit(value) != 0;
    if (value == 0)
        return put_unsigned(to, 0);

    uint64_t significand = (uint64_t)(fraction * (double)((uint64_t)1 << DBL_MANT_DIG));
    char text[DECIMAL_ROOM];
    if (put_unsigned(text, scale(significand, exponent - DBL_MANT_DIG, power)) - text > digits) {
        /* The value is then under 2 * 10^place, so this rounding cannot add a digit. */
        place++;
        put_unsigned(text, scale(significand, exponent - DBL_MANT_DIG, power - 1));
    }
    return put_digits(to, text, digits, place);
}

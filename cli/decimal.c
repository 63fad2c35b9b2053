#include "decimal.h"

#include <endian.h>
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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

/* A whole number, with its lowest limb first. It holds any double's significand times the power of
 * two or five that scales it. */
typedef struct big {
    int count;
    uint64_t limbs[DBL_MAX_EXP / 64];
} big;

enum { MOST_TWOS = 63, MOST_FIVES = 27 }; /* The greatest powers that fit a limb. */

static uint64_t five_to(int power) {
    static const uint64_t LOW[] = {1, 5, 25, 125, 625, 3125, 15625, 78125};
    static const uint64_t HIGH[] = {1, 390625, 152587890625, 59604644775390625};
    return LOW[power % 8] * HIGH[power / 8];
}

static void multiply(big *n, uint64_t factor) {
    uint64_t carry = 0;
    for (int i = 0; i < n->count; i++) {
        uint128 product = (uint128)n->limbs[i] * factor + carry;
        n->limbs[i] = (uint64_t)product;
        carry = (uint64_t)(product >> 64);
    }
    n->limbs[n->count] = carry;
    n->count += carry != 0;
}

/* This and `shift_down` return whether they left a remainder. */
static bool divide(big *n, uint64_t divisor) {
    uint128 rest = 0;
    for (int i = n->count - 1; i >= 0; i--) {
        rest = rest << 64 | n->limbs[i];
        n->limbs[i] = (uint64_t)(rest / divisor);
        rest %= divisor;
    }
    return rest;
}

/* The quotient must fit the lowest limb. */
static bool shift_down(big *n, int bits) {
    uint128 kept = 0;
    uint64_t rest = 0;
    for (int i = n->count - 1; i >= 0; i--)
        if (i >= bits / 64)
            kept = kept << 64 | n->limbs[i];
        else
            rest |= n->limbs[i];
    n->limbs[0] = (uint64_t)(kept >> bits % 64);
    return rest | ((uint64_t)kept & (((uint64_t)1 << bits % 64) - 1));
}

/* significand * 2^exponent * 10^power, exactly, rounded to the nearest whole number or the even
 * one. The result must be from 1/2 to 2^62. */
static uint64_t scale(uint64_t significand, int exponent, int power) {
    big halves; /* Zeroing its limbs would add a third to the time. */
    halves.count = 1;
    halves.limbs[0] = significand;
    const int twos = exponent + power + 1;
    bool rest = false;
    for (int left = power; left > 0; left -= MOST_FIVES)
        multiply(&halves, five_to(MIN(left, MOST_FIVES)));
    for (int left = twos; left > 0; left -= MOST_TWOS)
        multiply(&halves, (uint64_t)1 << MIN(left, MOST_TWOS));
    for (int left = -power; left > 0; left -= MOST_FIVES)
        rest |= divide(&halves, five_to(MIN(left, MOST_FIVES)));
    if (twos < 0)
        rest |= shift_down(&halves, -twos);
    const uint64_t whole = halves.limbs[0] >> 1;
    return whole + (halves.limbs[0] & (rest | whole) & 1);
}

static char *put_exponent(char *to, int place) {
    to = mempcpy(to, place < 0 ? "e-0" : "e+0", abs(place) < 10 ? 3 : 2);
    char text[GROUP];
    return mempcpy(to, text, (size_t)(put_group(text, (uint64_t)abs(place), true) - text));
}

/* `count` digits, of which the first is worth 10^place. */
static char *put_digits(char *to, const char *digits, int count, int place) {
    bool scientific = place < -4 || place >= count;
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
    return scientific ? put_exponent(to, place) : to;
}

char *decimal_real(char *to, double value, int digits) {
    static const double LOG10_2 = 0.30102999566398120;
    *to = '-';
    to += signbit(value) != 0;
    if (!isfinite(value))
        return mempcpy(to, isnan(value) ? "nan" : "inf", 3);
    if (value == 0)
        return put_unsigned(to, 0);

    int exponent = 0;
    double fraction = frexp(fabs(value), &exponent);
    /* That of the first digit, or one less. */
    int place = (int)floor((exponent - 1) * LOG10_2);
    int power = digits - 1 - place;
    uint64_t significand = (uint64_t)(fraction * (double)((uint64_t)1 << DBL_MANT_DIG));
    char text[DECIMAL_ROOM];
    if (put_unsigned(text, scale(significand, exponent - DBL_MANT_DIG, power)) - text > digits) {
        /* The value is then under 2 * 10^place, so this rounding cannot add a digit. */
        place++;
        put_unsigned(text, scale(significand, exponent - DBL_MANT_DIG, power - 1));
    }
    return put_digits(to, text, digits, place);
}

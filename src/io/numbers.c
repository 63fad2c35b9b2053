/* strtod alone would make reading three times slower, so numbers of up to 19 digits, which is all
 * that programs print, are converted in exact arithmetic here. */
#include "io/numbers.h"

#include "io/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

/* 10^19 and 5^27 are the last powers that fit in 64 bits, and 10^22 the last that is a float64. */
enum { MOST_DIGITS = 19, MOST_FIVES = 27, MOST_TENS = 22, HUGE_EXPONENT = 100000, GROUP = 3 };

static const double TENS[MOST_TENS + 1] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                           1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                           1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

/* The number digits * 10^exponent. */
typedef struct decimal {
    uint64_t digits;
    ptrdiff_t length; /* Of `digits`, which has overflowed if this is above MOST_DIGITS. */
    ptrdiff_t exponent;
    bool negative;
    const unsigned char *mark; /* Or NULL. */
} decimal;

static inline bool digit_at(const unsigned char *at, const unsigned char *end) {
    return at < end && (unsigned)(*at - '0') < 10;
}

static inline bool take_sign(sheaf_span *text) {
    bool negative = text->at < text->end && *text->at == '-';
    text->at += negative || (text->at < text->end && *text->at == '+');
    return negative;
}

static inline ptrdiff_t take_digits(sheaf_span *text, decimal *number) {
    const unsigned char *start = text->at;
    while (!number->length && text->at < text->end && *text->at == '0')
        text->at++;
    const unsigned char *significant = text->at;
    for (; digit_at(text->at, text->end); text->at++)
        number->digits = number->digits * 10 + (*text->at - '0');
    number->length += text->at - significant;
    return text->at - start;
}

static inline bool take_exponent(sheaf_span *text, decimal *number) {
    text->at++;
    bool negative = take_sign(text);
    if (!digit_at(text->at, text->end))
        return false;
    int exponent = 0;
    for (; digit_at(text->at, text->end); text->at++)
        if (exponent < HUGE_EXPONENT)
            exponent = exponent * 10 + (*text->at - '0');
    number->exponent += negative ? -exponent : exponent;
    return true;
}

/* A sign, digits with at most one mark, and an exponent. A comma needs digits on both sides, or
 * "1, 2" and "1 ,2" would pass for numbers between blanks. */
static inline bool scan(sheaf_span text, decimal *number) {
    *number = (decimal){.negative = take_sign(&text)};
    ptrdiff_t whole = take_digits(&text, number), fraction = 0;
    if (text.at < text.end && (*text.at == '.' || *text.at == ',')) {
        number->mark = text.at++;
        fraction = take_digits(&text, number);
        number->exponent = -fraction;
        if (*number->mark == ',' && !(whole && fraction))
            return false;
    }
    if (text.at < text.end && (*text.at | ' ') == 'e' && !take_exponent(&text, number))
        return false;
    return (whole || fraction) && text.at == text.end;
}

/* digits / 10^tens is digits / 5^tens times a power of two. The quotient has 63 or 64 bits, and a
 * remainder sets its last one, so converting it rounds as the exact fraction would. */
static double divide(uint64_t digits, int tens, bool narrow) {
    __extension__ typedef unsigned __int128 wide;
    uint64_t fives = 1;
    for (uint64_t left = (uint64_t)tens, square = 5; left; left /= 2, square *= square)
        fives *= left % 2 ? square : 1;
    int raised = __builtin_clzll(digits), lowered = __builtin_clzll(fives);
    wide dividend = (wide)(digits << raised) << 63;
    uint64_t divisor = fives << lowered, quotient = (uint64_t)(dividend / divisor);
    quotient |= (wide)quotient * divisor != dividend;
    double scale = sheaf_double_from_bits((uint64_t)(1023 + lowered - raised - 63 - tens) << 52);
    return (narrow ? (float)quotient : (double)quotient) * scale;
}

static double convert_slowly(sheaf_span text, const unsigned char *mark, bool narrow) {
    char copy[SHEAF_MAX_WORD + 1];
    memcpy(copy, text.at, (size_t)(text.end - text.at));
    copy[text.end - text.at] = '\0';
    if (mark)
        copy[mark - text.at] = '.';
    return narrow ? strtof(copy, NULL) : strtod(copy, NULL);
}

static inline double convert(sheaf_span text, const decimal *number, bool narrow) {
    ptrdiff_t tens = -number->exponent;
    if (number->length > MOST_DIGITS || tens < 0 || tens > MOST_FIVES)
        return convert_slowly(text, number->mark, narrow);
    double size = 0;
    if (!narrow && number->digits <= UINT64_C(1) << 53 && tens <= MOST_TENS)
        size = (double)(int64_t)number->digits / TENS[tens]; /* Both are exact. */
    else if (number->digits)
        size = divide(number->digits, (int)tens, narrow);
    return number->negative ? -size : size;
}

static bool take_text(sheaf_span *text, const char *start) {
    size_t length = strlen(start);
    if ((size_t)(text->end - text->at) < length || memcmp(text->at, start, length) != 0)
        return false;
    text->at += length;
    return true;
}

/* Takes digits in groups of three, as in 1,234,567, and gives what is between them, or NULL. */
static const char *take_groups(sheaf_span *text) {
    /* Then no-break spaces in UTF-8 and Latin-1, and the Swiss apostrophe. */
    static const char *const GAPS[] = {",",    ".", " ",           "\xC2\xA0", "\xE2\x80\xAF",
                                       "\xA0", "'", "\xE2\x80\x99"};
    sheaf_span rest = *text;
    ptrdiff_t leading = take_digits(&rest, &(decimal){0});
    if (leading < 1 || leading > GROUP || *text->at == '0')
        return NULL;
    for (size_t i = 0; i < sizeof GAPS / sizeof *GAPS; i++) {
        bool taken = false;
        for (; take_text(&rest, GAPS[i]); taken = true)
            if (take_digits(&rest, &(decimal){0}) != GROUP)
                return NULL;
        if (taken) {
            *text = rest;
            return GAPS[i];
        }
    }
    return NULL;
}

static inline void note_mark(sheaf_marks *marks, int mark, int64_t line) {
    int64_t *first = mark == ',' ? &marks->comma_line : &marks->point_line;
    if (!*first)
        *first = line;
}

static inline bool read_plain(sheaf_span text, bool narrow, sheaf_marks *marks, int64_t line,
                              double *value) {
    decimal number;
    if (!scan(text, &number) || (number.mark && marks->given && *number.mark != marks->given))
        return false;
    if (number.mark)
        note_mark(marks, *number.mark, line);
    if (number.mark && *number.mark == ',' && !marks->settled) {
        sheaf_span rest = text;
        take_sign(&rest);
        marks->settled = !take_groups(&rest) || rest.at != rest.end;
    }
    *value = convert(text, &number, narrow);
    return true;
}

/* Rewrites a typeset minus, Fortran's exponent letter and, if `grouped`, thousands. */
static bool read_dressed(sheaf_span text, bool grouped, bool narrow, sheaf_marks *marks,
                         int64_t line, double *value) {
    unsigned char plain[SHEAF_MAX_WORD] = {0}, *end = plain;
    if (take_text(&text, "\xE2\x88\x92") || take_sign(&text))
        *end++ = '-';
    if (!digit_at(text.at, text.end))
        return false;
    const unsigned char *at = text.at;
    const char *gap = grouped ? take_groups(&text) : NULL;
    for (; at < text.at; at++)
        if (digit_at(at, text.at))
            *end++ = *at;
    for (; at < text.end; at++)
        *end++ = (*at | ' ') == 'd' && at + 1 < text.end && !digit_at(at + 1, text.end) ? 'e' : *at;

    sheaf_marks seen = *marks;
    if (gap && (*gap == ',' || *gap == '.')) {
        if (*gap == marks->given)
            return false;
        note_mark(&seen, *gap == ',' ? '.' : ',', line);
    }
    seen.settled |= gap != NULL;
    if (!read_plain((sheaf_span){plain, end}, narrow, &seen, line, value))
        return false;
    *marks = seen;
    return true;
}

static bool read_word(sheaf_span text, double *value) {
    /* As C, Microsoft's C, Python, R, SQL and spreadsheets print them. */
    static const struct {
        const char *word;
        double value;
    } WORDS[] = {{"inf", INFINITY}, {"infinity", INFINITY}, {"1.#inf", INFINITY}, {"nan", NAN},
                 {"nan(ind)", NAN}, {"1.#qnan", NAN},       {"1.#ind", NAN},      {"na", NAN},
                 {"n/a", NAN},      {"#n/a", NAN},          {"null", NAN},        {"none", NAN}};
    bool negative = take_sign(&text);
    size_t length = (size_t)(text.end - text.at);
    if (length == 2 && memcmp(text.at, "Na", 2) == 0) /* Sodium. */
        return false;
    for (size_t i = 0; i < sizeof WORDS / sizeof *WORDS; i++) {
        if (strlen(WORDS[i].word) == length &&
            strncasecmp((const char *)text.at, WORDS[i].word, length) == 0) {
            *value = negative ? -WORDS[i].value : WORDS[i].value;
            return true;
        }
    }
    return false;
}

bool sheaf_number_read(sheaf_span text, bool narrow, sheaf_marks *marks, int64_t line,
                       double *value) {
    return text.end - text.at <= SHEAF_MAX_WORD &&
           (read_plain(text, narrow, marks, line, value) || read_word(text, value) ||
            read_dressed(text, false, narrow, marks, line, value) ||
            read_dressed(text, true, narrow, marks, line, value));
}

sheaf_status sheaf_marks_check(const sheaf_input *in, sheaf_marks marks) {
    if (marks.comma_line && marks.point_line)
        return SHEAF_MALFORMED(in,
                               "line %" PRId64 " has a comma in a number and line %" PRId64
                               " a decimal point: if one marks thousands, give the other as "
                               "--decimal",
                               marks.comma_line, marks.point_line);
    if (marks.comma_line && !marks.settled && !marks.given)
        return SHEAF_MALFORMED(in,
                               "line %" PRId64 ": a comma could mark decimals or thousands: "
                               "give the decimal mark as --decimal",
                               marks.comma_line);
    return SHEAF_OK;
}

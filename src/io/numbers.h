/* Decimal numbers as programs and spreadsheets write them, rounded once and correctly. */
#ifndef SHEAF_IO_NUMBERS_H
#define SHEAF_IO_NUMBERS_H

#include "io/input.h"

#include <stdbool.h>

/* Room for any float64 printed in full. */
enum { SHEAF_MAX_WORD = 1100 };

/* Bytes of a file, with no terminator. */
typedef struct sheaf_span {
    const unsigned char *at, *end;
} sheaf_span;

/* For "%.*s" in a message. */
#define SHEAF_QUOTE(span)                                                                          \
    (int)((span).end - (span).at < 40 ? (span).end - (span).at : 40), (span).at

/* What a file's numbers have shown of its decimal mark. "1,234" could be a fraction or a grouped
 * integer. It is read as a fraction, which stands only if another number settles it. */
typedef struct sheaf_marks {
    int given;          /* The mark that the user chose, or zero. */
    int64_t comma_line; /* The first that implies a decimal comma, or zero. */
    int64_t point_line; /* The same for a decimal point. */
    bool settled;       /* Some comma cannot be one between thousands. */
} sheaf_marks;

/* Whether all the text is a number, an infinity or a word for a missing value, which gives NaN.
 * `narrow` rounds to float32. */
bool sheaf_number_read(sheaf_span text, bool narrow, sheaf_marks *marks, int64_t line,
                       double *value);

/* After the last number, refuses a file that has left its mark in doubt. */
sheaf_status sheaf_marks_check(const sheaf_input *in, sheaf_marks marks);

#endif

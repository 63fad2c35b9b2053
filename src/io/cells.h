/* Splitting delimited text into rows of cells, in place. */
#ifndef SHEAF_IO_CELLS_H
#define SHEAF_IO_CELLS_H

#include "io/numbers.h"

enum { SHEAF_MAX_ROW = 64 * 1024, SHEAF_MAX_COLUMNS = 4096 };

/* The most specific comes first. A space stands for any run of spaces and tabs. */
#define SHEAF_SEPARATORS "\t;|, "

typedef struct sheaf_row {
    sheaf_span text;           /* Without its line end. */
    const unsigned char *next; /* The start of the next row. */
    int lines;                 /* More than one if a quoted cell has line ends. */
    bool marked;               /* It starts as a comment does: with #, % or //. */
    bool crowded;              /* It has cells past SHEAF_MAX_COLUMNS, which were dropped. */
    int count;                 /* Of cells. */
    int filled;                /* The same, without the empty cells at the end. */
    sheaf_span cells[SHEAF_MAX_COLUMNS]; /* Without quotes, or blanks at either end. */
} sheaf_row;

/* Splits the row that starts the text. The byte at text.end must be CR or LF. */
void sheaf_row_split(sheaf_row *row, sheaf_span text, int separator);

static inline bool sheaf_span_is_empty(sheaf_span text) {
    return text.at == text.end;
}

/* Whether it is all digits, and there are some. */
bool sheaf_span_is_whole(sheaf_span text);

/* As sheaf_number_read, but a comment may follow the number. */
bool sheaf_cell_read(sheaf_span cell, sheaf_marks *marks, int64_t line, double *value);

/* Whether the row has a number in that column, with either decimal mark. */
bool sheaf_row_has_number(const sheaf_row *row, int column);

int sheaf_row_count_numbers(const sheaf_row *row);

/* Whether the row is one whole number, which could count the rows below. */
bool sheaf_row_is_count(const sheaf_row *row);

/* "commas", "blanks" and so on. */
const char *sheaf_separator_name(int separator);

#endif

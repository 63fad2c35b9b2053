/* Quotes follow RFC 4180. One that does not close at the end of a cell is an ordinary character,
 * since many writers do not escape their text. */
#include "io/cells.h"

#include <ctype.h>
#include <string.h>

enum { LINE_END = 1, SPACE = 2, TAB = 4, COMMA = 8, SEMICOLON = 16, BAR = 32 };

/* Some writers end a file with Ctrl-Z. */
static const unsigned char CLASSES[256] = {
    ['\n'] = LINE_END, ['\r'] = LINE_END, [' '] = SPACE,     [0x1A] = SPACE,
    ['\t'] = TAB,      [','] = COMMA,     [';'] = SEMICOLON, ['|'] = BAR};

/* The classes of byte that end a cell, and that pad one. */
typedef struct dialect {
    int stops, blanks;
} dialect;

static inline const unsigned char *skip_blanks(const unsigned char *at, int blanks) {
    while (CLASSES[*at] & blanks)
        at++;
    return at;
}

static inline sheaf_span trim(const unsigned char *at, const unsigned char *end) {
    while (at < end && CLASSES[end[-1]] & (SPACE | TAB))
        end--;
    while (at < end && CLASSES[*at] & (SPACE | TAB))
        at++;
    return (sheaf_span){at, end};
}

/* A spreadsheet's errors, such as #N/A, #DIV/0! and #NAME?, are not comments. */
static bool is_marked(const unsigned char *at) {
    if (*at != '#')
        return *at == '%' || (at[0] == '/' && at[1] == '/');
    const char *name = (const char *)at + 1, *end = name;
    while (isupper((unsigned char)*end) || *end == '/' || *end == '0')
        end++;
    bool missing = end - name == 3 && memcmp(name, "N/A", 3) == 0;
    return !missing && !(end > name && (*end == '!' || *end == '?'));
}

/* Takes the cell whose quote opens the text, and gives the byte that ends it, or NULL. */
static const unsigned char *take_quoted(sheaf_row *row, sheaf_span text, dialect d,
                                        sheaf_span *cell) {
    const unsigned char *at = text.at + 1;
    int lines = 0;
    for (;; at++) {
        if (at >= text.end || at - text.at > SHEAF_MAX_ROW || (lines && row->marked))
            return NULL;
        lines += *at == '\n' || (*at == '\r' && at[1] != '\n');
        if (*at == '"' && *++at != '"')
            break;
    }
    const unsigned char *stop = skip_blanks(at, d.blanks & ~d.stops);
    if (!(CLASSES[*stop] & d.stops))
        return NULL;
    *cell = trim(text.at + 1, at - 1);
    row->lines += lines;
    return stop;
}

static inline const unsigned char *take_cell(sheaf_row *row, sheaf_span text, dialect d) {
    sheaf_span cell;
    const unsigned char *stop = *text.at == '"' ? take_quoted(row, text, d, &cell) : NULL;
    if (!stop) {
        for (stop = text.at; !(CLASSES[*stop] & d.stops);)
            stop++;
        cell = trim(text.at, stop);
    }
    if (row->count < SHEAF_MAX_COLUMNS) {
        row->cells[row->count++] = cell;
        if (!sheaf_span_is_empty(cell))
            row->filled = row->count;
    } else {
        row->crowded |= !sheaf_span_is_empty(cell);
    }
    return stop;
}

void sheaf_row_split(sheaf_row *row, sheaf_span text, int separator) {
    bool by_blanks = separator == ' ';
    dialect d = {.stops = LINE_END | (by_blanks ? SPACE | TAB : CLASSES[separator]),
                 .blanks = separator == '\t' ? SPACE : SPACE | TAB};
    const unsigned char *at = skip_blanks(text.at, d.blanks);
    row->marked = is_marked(at);
    row->crowded = false;
    row->count = row->filled = 0;
    row->lines = 1;
    while (!(by_blanks && CLASSES[*at] & LINE_END)) {
        at = take_cell(row, (sheaf_span){at, text.end}, d);
        if (CLASSES[*at] & LINE_END)
            break;
        at = skip_blanks(at + 1, d.blanks);
    }
    row->text = (sheaf_span){text.at, at};
    row->next = at == text.end ? at : at + 1 + (at + 1 < text.end && *at == '\r' && at[1] == '\n');
}

bool sheaf_span_is_whole(sheaf_span text) {
    for (const unsigned char *at = text.at; at < text.end; at++)
        if (!isdigit(*at))
            return false;
    return !sheaf_span_is_empty(text);
}

bool sheaf_cell_read(sheaf_span cell, sheaf_marks *marks, int64_t line, double *value) {
    if (sheaf_number_read(cell, false, marks, line, value))
        return true;
    for (const unsigned char *at = cell.at; at + 1 < cell.end; at++)
        if (isblank(*at) && is_marked(at + 1))
            return sheaf_number_read(trim(cell.at, at), false, marks, line, value);
    return false;
}

bool sheaf_row_has_number(const sheaf_row *row, int column) {
    double value = 0;
    return column < row->filled &&
           sheaf_cell_read(row->cells[column], &(sheaf_marks){0}, 1, &value);
}

int sheaf_row_count_numbers(const sheaf_row *row) {
    int numbers = 0;
    for (int i = 0; i < row->filled; i++)
        numbers += sheaf_row_has_number(row, i);
    return numbers;
}

bool sheaf_row_is_count(const sheaf_row *row) {
    enum { MOST_DIGITS = 18 };
    return row->count == 1 && sheaf_span_is_whole(row->cells[0]) &&
           row->cells[0].end - row->cells[0].at <= MOST_DIGITS;
}

const char *sheaf_separator_name(int separator) {
    static const char *const NAMES[] = {"tabs", "semicolons", "bars", "commas", "blanks"};
    return NAMES[strchr(SHEAF_SEPARATORS, separator) - SHEAF_SEPARATORS];
}

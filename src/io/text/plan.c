/* Deciding which columns of a text are read, and where its rows of numbers start. They are those
 * that the user chose, else those that a header names, else the first columns of numbers. Where two
 * readings are plausible the file is refused, with the flag that settles it. */
#include "io/text/text.h"

#include <ctype.h>

typedef enum kind { EMPTY, NUMBERS, WORDS } kind;

static kind kind_of(const sheaf_text *text, int column) {
    sheaf_tally tally = text->survey.columns[column];
    return tally.words > tally.numbers ? WORDS : tally.numbers ? NUMBERS : EMPTY;
}

static const sheaf_row *split_first_row(sheaf_text *text) {
    return sheaf_text_split(text, text->survey.body.at, text->survey.separator);
}

static double number_at(const sheaf_row *row, int column) {
    double value = NAN;
    if (column < row->filled)
        sheaf_cell_read(row->cells[column], &(sheaf_marks){0}, 1, &value);
    return value;
}

/* R starts each row with its number in quotes, and gives that column no name. */
static bool has_row_names(sheaf_text *text) {
    if (!text->survey.body.at)
        return false;
    const sheaf_row *row = split_first_row(text);
    return *row->text.at == '"' && sheaf_span_is_whole(row->cells[0]) &&
           row->cells[row->filled - 1].at > row->cells[0].end &&
           !(row->cells[1].at[-1] == '"' && sheaf_row_has_number(row, 1));
}

/* Splits a line of names so that they stand over their columns. It may be a comment, as in
 * "# columns: x (m) y (m)". */
static const sheaf_row *split_names(sheaf_text *text, const unsigned char *at, int separator) {
    sheaf_row *row = &text->row;
    bool row_names = has_row_names(text);
    if (sheaf_text_split(text, at, separator)->marked) {
        at += strspn((const char *)at, " #%/");
        const unsigned char *colon = at;
        while (isalpha(*colon))
            colon++;
        bool label = *colon == ':' && sheaf_name_is((sheaf_span){at, colon}, " columns fields ");
        sheaf_text_split(text, label ? colon + 1 : at, separator);
        row->marked = true;
    }
    if (separator == ' ') {
        row->count = 0;
        for (int i = 0; i < row->filled; i++)
            if (!row->count || (*row->cells[i].at != '(' && *row->cells[i].at != '['))
                row->cells[row->count++] = row->cells[i];
        row->filled = row->count;
    }
    if (row_names && row->filled + 1 == text->survey.body_width) {
        memmove(row->cells + 1, row->cells, (size_t)row->filled * sizeof *row->cells);
        row->cells[0] = (sheaf_span){at, at};
        row->count = ++row->filled;
    }
    return row;
}

static bool names_columns(sheaf_text *text, sheaf_columns *named) {
    return sheaf_columns_find(&text->row, &text->wanted, text->cloud->table_width, named);
}

/* Prose can have an x and a y too, so between blanks there must be one name for each column. */
static bool is_named_header(sheaf_text *text, int separator) {
    const sheaf_survey *survey = &text->survey;
    return names_columns(text, &(sheaf_columns){0}) &&
           (survey->body.at ? text->row.filled == survey->body_width ||
                                  (separator == survey->separator && separator != ' ')
                            : !sheaf_row_count_numbers(&text->row));
}

static bool is_units(const sheaf_text *text) {
    for (int i = 0; i < text->columns.count; i++)
        if (text->columns.at[i] >= text->row.filled ||
            !sheaf_name_is_unit(text->row.cells[text->columns.at[i]]))
            return false;
    return true;
}

/* A row with a flaw must not pass for a title, so half of the cells that are read will do. */
static bool resembles_point(const sheaf_text *text) {
    int numbers = 0, words = 0;
    for (int i = 0; i < text->columns.count; i++) {
        int column = text->columns.at[i];
        bool number = sheaf_row_has_number(&text->row, column);
        numbers += number;
        words +=
            !number && column < text->row.filled && !sheaf_span_is_empty(text->row.cells[column]);
    }
    return numbers && (2 * numbers >= text->columns.count ||
                       (!words && text->row.count > sheaf_columns_last(&text->columns)));
}

/* Whether it has a name over each column that is to be read, and so is no title. Between blanks a
 * sentence is a title all the same, unless it puts x and y in other columns. */
static bool is_any_header(sheaf_text *text, int separator) {
    const sheaf_row *row = &text->row;
    bool aligned = row->filled == text->survey.body_width;
    if (sheaf_columns_last(&text->columns) >= row->filled || resembles_point(text) ||
        is_units(text))
        return false;
    if (separator != ' ')
        return aligned || separator == text->survey.separator;
    sheaf_columns named;
    if (!text->numbered && text->survey.body_width > SHEAF_AXES && names_columns(text, &named))
        return named.at[0] != text->columns.at[0];
    for (int i = 0; i < row->filled; i++)
        if (sheaf_row_has_number(row, i) || sheaf_name_is_prose(row->cells[i]))
            return false;
    return text->survey.separator == ' ' && (aligned || !row->marked);
}

/* Finds the last line above the body that passes the test with some separator, and leaves it split.
 * Gives that separator, or zero. */
static int find_header(sheaf_text *text, bool (*passes)(sheaf_text *, int separator)) {
    sheaf_survey *survey = &text->survey;
    int found = 0;
    sheaf_line next = {text->in->next, text->line}, here;
    while (!text->cloud->options.no_header &&
           sheaf_text_step(text, survey->separator, &next, &here) && here.at != survey->body.at) {
        for (const char *separator = SHEAF_SEPARATORS; *separator; separator++) {
            split_names(text, here.at, *separator);
            if (passes(text, *separator)) {
                survey->header = here;
                found = (unsigned char)*separator;
                break;
            }
        }
    }
    if (found)
        split_names(text, survey->header.at, found);
    return found;
}

/* The header is the row that was split last, at `separator`. */
static sheaf_status take_named(sheaf_text *text, int separator) {
    const sheaf_survey *survey = &text->survey;
    const sheaf_row *header = &text->row;
    const int *at = text->columns.at;
    int count = text->columns.count, last = sheaf_columns_last(&text->columns);
    text->width = header->filled;
    if (text->columns.twice)
        return SHEAF_BAD_ROW(text, survey->header.line, "%s: give their numbers as --columns",
                             "two columns have the name of one that is to be read");
    /* Between blanks "GPS Time" is two names for one column, which moves the names that follow. */
    if (separator == ' ' && last > count && survey->body.at &&
        kind_of(text, text->width - 1) == EMPTY)
        return SHEAF_BAD_TEXT(text, survey->header.line,
                              "has more words than there are columns: give --columns by number");
    bool flat = !text->wanted.count && !text->cloud->table_width && count < SHEAF_AXES;
    for (int i = 0, first = at[0] + at[1] - last; flat && i < header->filled; i++) {
        bool beside = i > first && i <= last + 1 && !sheaf_name_is_attribute(header->cells[i]);
        if (i != first && i != last && kind_of(text, i) == NUMBERS &&
            (beside || sheaf_name_suggests_z(header->cells[i])))
            return SHEAF_BAD_ROW(text, survey->header.line,
                                 "no column is named z, but '%.*s' could be: give --columns",
                                 SHEAF_QUOTE(header->cells[i]));
    }
    return sheaf_columns_accept(text->in, text->cloud, &text->columns, header);
}

/* pandas names columns 0, 1, 2. That is surely a header only beside the empty name of its index. */
static sheaf_status check_numbers_as_names(sheaf_text *text) {
    sheaf_survey *survey = &text->survey;
    const sheaf_row *row = split_first_row(text);
    int names = 0;
    for (int i = 0; i < row->filled; i++)
        if (sheaf_row_has_number(row, i) &&
            (!sheaf_span_is_whole(row->cells[i]) || number_at(row, i) != names++))
            return SHEAF_OK;
    if (names < 2 || survey->body_rows < 2 || text->cloud->options.no_header)
        return SHEAF_OK;
    if (!sheaf_span_is_empty(row->cells[0]) || kind_of(text, 0) == EMPTY)
        return SHEAF_BAD_ROW(text, survey->body.line,
                             "'%.*s' could number the columns: give --skip %" PRId64
                             " if so, or --no-header if it is a point",
                             SHEAF_QUOTE(row->text), survey->body.line);
    survey->header = survey->body;
    return SHEAF_OK;
}

/* How far from integers a column is: 0 for "1", 1 for "1.0" and 2 for "1.5". */
static int fineness(const sheaf_text *text, int column) {
    sheaf_tally tally = text->survey.columns[column];
    return tally.fractions ? 2 : tally.integers < tally.numbers;
}

/* The rows of the sample if the column rises through them all, by `step` unless that is zero. */
static int rising_rows(sheaf_text *text, int column, double step) {
    sheaf_line next = text->survey.body, here;
    int rows = 0;
    for (double last = 0;
         rows < SHEAF_SURVEY_ROWS && sheaf_text_step(text, text->survey.separator, &next, &here);) {
        if (text->row.marked || text->row.filled < 2)
            continue;
        double value = number_at(&text->row, column);
        if (rows++ && !(step ? value == last + step : value > last))
            return 0;
        last = value;
    }
    return rows;
}

/* Whether the first of `run` columns of numbers could be a point's id, type or time. */
static bool may_precede_coordinates(sheaf_text *text, int first, int run) {
    enum { LEAST_TIMES = 20, LEAST_IDS = 3 };
    for (int i = first; i + SHEAF_AXES < first + run && fineness(text, i) < 2; i++)
        if (fineness(text, i + 1) > fineness(text, i))
            return true;
    if (run > SHEAF_AXES)
        return rising_rows(text, first, 0) >= LEAST_TIMES;
    return run == SHEAF_AXES && !fineness(text, first) && fineness(text, first + 1) == 2 &&
           fineness(text, first + 2) == 2 && rising_rows(text, first, 1) >= LEAST_IDS;
}

/* Whether a bracket opens a list of numbers, as in "POINT (1 2)" but not in "oak (12)". */
static bool has_list(sheaf_span line) {
    for (const unsigned char *at = line.at; at < line.end; at++) {
        size_t length =
            *at && strchr("([{", *at) ? strspn((const char *)at + 1, "+-.0123456789") : 0;
        if (length && !strchr(")]}", at[length + 1]))
            return true;
    }
    return false;
}

/* Whether the `run` columns from `first` are surely the coordinates. Numbers end at `end`. */
static bool is_plain_cloud(sheaf_text *text, int first, int run, int end) {
    if (may_precede_coordinates(text, first, run))
        return false;
    const sheaf_row *row = split_first_row(text);
    if (has_list(row->text) || (first && text->survey.columns[first - 1].fractions))
        return false;
    /* Text after too few numbers may be a number with a flaw, or a unit. */
    return run >= SHEAF_AXES ||
           (first + run == end && (end >= row->filled || sheaf_span_is_empty(row->cells[end]) ||
                                   (run > 1 && isalpha(*row->cells[end].at))));
}

/* Chooses the columns of numbers from `first` on, and gives how many there are in a row. */
static int take_run(sheaf_text *text, int first, int end) {
    int run = 0, most = text->cloud->table_width ? text->cloud->table_width : SHEAF_AXES;
    while (first + run < end && kind_of(text, first + run) != WORDS)
        run++;
    for (text->columns.count = 0; text->columns.count < run && text->columns.count < most;
         text->columns.count++)
        text->columns.at[text->columns.count] = first + text->columns.count;
    return run;
}

static sheaf_status take_by_position(sheaf_text *text) {
    const sheaf_survey *survey = &text->survey;
    const sheaf_row *row = &text->row;
    int first = 0, end = SHEAF_MAX_COLUMNS, width = text->cloud->table_width;
    while (end > 0 && kind_of(text, end - 1) != NUMBERS)
        end--;
    while (first < end && kind_of(text, first) != NUMBERS)
        first++;
    while (text->margin < first && kind_of(text, text->margin) == EMPTY)
        text->margin++;
    int run = take_run(text, first, end);
    if (!find_header(text, is_any_header))
        SHEAF_TRY(check_numbers_as_names(text));
    if (survey->header.at && run > 1 && first < row->filled &&
        sheaf_name_is_index(row->cells[first]) && !survey->columns[first].fractions)
        run = take_run(text, ++first, end);

    if (width && (run != width || first + run != end))
        return SHEAF_BAD_ROW(text, survey->body.line,
                             "the table must have %d column%s of numbers, but split at %s it has "
                             "%d: check --columns",
                             width, width > 1 ? "s" : "", sheaf_separator_name(survey->separator),
                             end - first);
    /* Radii and weights may have any name. The bounds of boxes could be in another order. */
    if (survey->header.at && width % 2 == 0 && !sheaf_names_are_placeholders(row, &text->columns))
        return SHEAF_BAD_ROW(text, survey->header.line,
                             "'%.*s' does not show which columns are %s: give --columns, or "
                             "--skip %" PRId64 " if it is a title",
                             SHEAF_QUOTE(row->text), width ? "which bound" : "x, y and z",
                             survey->header.line);
    if (!width && (!run || !is_plain_cloud(text, first, run, end))) {
        split_first_row(text);
        return SHEAF_BAD_TEXT(text, survey->body.line,
                              "does not show which columns are x, y and z: give --columns");
    }
    return sheaf_columns_accept(text->in, text->cloud, &text->columns, NULL);
}

static sheaf_status take_numbered(sheaf_text *text) {
    const sheaf_survey *survey = &text->survey;
    if (survey->header.at)
        split_names(text, survey->header.at, survey->separator);
    else if (!find_header(text, is_any_header))
        SHEAF_TRY(check_numbers_as_names(text));
    for (int i = 0; i < text->columns.count && !survey->header.at; i++)
        if (kind_of(text, text->columns.at[i]) != NUMBERS)
            return SHEAF_BAD_ROW(text, survey->body.line,
                                 "--columns has %d, but split at %s that has no numbers",
                                 text->columns.at[i] + 1, sheaf_separator_name(survey->separator));
    bool aligned = survey->header.at && text->row.filled == survey->body_width;
    return sheaf_columns_accept(text->in, text->cloud, &text->columns, aligned ? &text->row : NULL);
}

static sheaf_status refuse_numberless(sheaf_text *text) {
    sheaf_line next = {text->in->next, text->line}, here = next;
    bool stepped = false;
    while ((stepped = sheaf_text_step(text, text->survey.separator, &next, &here)) &&
           (text->row.marked || !text->row.filled))
        continue;
    if (next.at < text->in->end)
        SHEAF_TRY(sheaf_text_check_size(text, stepped ? here.line : next.line));
    if (!stepped && text->in->fetched == text->in->size)
        return SHEAF_MALFORMED(text->in, "has no rows, only empty lines or comments");
    return SHEAF_BAD_TEXT(text, here.line,
                          "and the lines near it have no numbers: check --separator, or pass "
                          "over a long title with --skip");
}

static sheaf_status choose_columns(sheaf_text *text) {
    const sheaf_survey *survey = &text->survey;
    text->columns = text->wanted;
    text->width = survey->body_width;
    text->numbered = text->wanted.count && !text->wanted.by_name;
    if (text->numbered)
        return survey->body.at || survey->header.at ? take_numbered(text) : refuse_numberless(text);
    int separator = survey->header.at ? survey->separator : find_header(text, is_named_header);
    if (separator && split_names(text, survey->header.at, separator) &&
        names_columns(text, &text->columns))
        return take_named(text, separator);
    if (text->wanted.by_name)
        return SHEAF_REFUSE(text->in, SHEAF_ERROR_ARGUMENT,
                            "no header has all the names in --columns: %.100s",
                            text->cloud->options.columns);
    return survey->body.at ? take_by_position(text) : refuse_numberless(text);
}

/* Refuses a title that is numbers alone with some separator, or a periodic cell. */
static sheaf_status check_title(sheaf_text *text, sheaf_line title) {
    const sheaf_row *row = &text->row;
    bool data = memmem(row->text.at, (size_t)(row->text.end - row->text.at), "Lattice=", 8);
    for (const char *separator = SHEAF_SEPARATORS; *separator && !data; separator++) {
        sheaf_text_split(text, title.at, *separator);
        data = row->filled > 1 && sheaf_row_count_numbers(row) == row->filled;
    }
    if (data)
        return SHEAF_BAD_ROW(text, title.line,
                             "'%.*s' is numbers, but not a row like those below: give "
                             "--skip %" PRId64 " if it is a title",
                             SHEAF_QUOTE(row->text), title.line);
    return SHEAF_OK;
}

/* Moves past the titles, the header, its units and a count. Empty rows that follow the header or
 * start the file are left, since they could be points. */
static sheaf_status pass_titles(sheaf_text *text) {
    const sheaf_survey *survey = &text->survey;
    const sheaf_row *row = &text->row;
    sheaf_line next = {text->in->next, text->line}, here;
    for (bool titled = false; sheaf_text_step(text, survey->separator, &next, &here);) {
        SHEAF_TRY(sheaf_text_check_size(text, here.line));
        bool below = here.line > survey->header.line;
        bool skipped = row->marked && !(below && survey->header.at && row->count >= text->needed);
        if (!row->filled && below && (survey->header.at || !titled))
            continue;
        if (row->filled && !skipped && here.at != survey->header.at &&
            !sheaf_text_take_count(text, here.line)) {
            if (below && (survey->header.at ? !is_units(text) : resembles_point(text)))
                break;
            SHEAF_TRY(check_title(text, here));
            titled = true;
        }
        text->in->next = next.at;
        text->line = next.line;
    }
    return SHEAF_OK;
}

sheaf_status sheaf_text_plan(sheaf_text *text) {
    SHEAF_TRY(choose_columns(text));
    text->needed = text->solid = sheaf_columns_last(&text->columns) + 1;
    for (int i = 0; i < SHEAF_MAX_COLUMNS; i++) {
        text->has_words |= kind_of(text, i) == WORDS;
        text->labelled |= text->has_words && i < text->needed;
    }
    while (text->solid < text->width && kind_of(text, text->solid) == NUMBERS &&
           !text->survey.columns[text->solid].words)
        text->solid++;
    return pass_titles(text);
}

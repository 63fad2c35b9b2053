/* Deciding which columns of a text are read, and where its rows of numbers start. A guess that
 * could give wrong points is refused, with the flag that settles it. */
#include "io/text/text.h"

#include <ctype.h>

typedef enum kind { EMPTY, NUMBERS, WORDS } kind;

static kind kind_of(const sheaf_text *text, int column) {
    if (column >= SHEAF_MAX_COLUMNS)
        return EMPTY;
    sheaf_tally tally = text->survey.columns[column];
    return tally.words > tally.numbers ? WORDS : tally.numbers ? NUMBERS : EMPTY;
}

static const sheaf_row *split(sheaf_text *text, sheaf_line place) {
    sheaf_text_split(text, place.at, text->survey.separator);
    return &text->row;
}

/* Splits a line of names that may be a comment. Between blanks, "x (m)" is one name. */
static const sheaf_row *split_names(sheaf_text *text, const unsigned char *at, int separator) {
    sheaf_row *row = &text->row;
    sheaf_text_split(text, at, separator);
    if (row->marked)
        sheaf_text_split(text, at + strspn((const char *)at, " #%/"), separator);
    if (separator == ' ') {
        row->count = 0;
        for (int i = 0; i < row->filled; i++)
            if (!row->count || (*row->cells[i].at != '(' && *row->cells[i].at != '['))
                row->cells[row->count++] = row->cells[i];
        row->filled = row->count;
    }
    return row;
}

static bool try_names(sheaf_text *text, sheaf_line place, int separator, sheaf_columns *named) {
    return sheaf_columns_find(split_names(text, place.at, separator), &text->wanted,
                              text->cloud->table_width, named);
}

/* Finds a header that is a comment, or has another separator. Prose can have an x and a y too, so
 * it must have as many cells as the body. Gives its separator, or zero. */
static int find_loose_header(sheaf_text *text) {
    sheaf_survey *survey = &text->survey;
    int found = 0;
    sheaf_line next = {text->in->next, text->line}, here;
    while (sheaf_text_step(text, survey->separator, &next, &here) && here.at != survey->body.at) {
        for (const char *separator = SHEAF_SEPARATORS; *separator; separator++) {
            sheaf_columns named;
            if (try_names(text, here, *separator, &named) &&
                (!survey->body.at || text->row.filled == survey->body_width ||
                 (*separator == survey->separator && *separator != ' '))) {
                survey->header = here;
                survey->named = named;
                found = (unsigned char)*separator;
                break;
            }
        }
    }
    return found;
}

/* Between blanks "GPS Time" is two names for one column, which moves the names that follow. */
static bool names_may_be_split(const sheaf_text *text) {
    int others = 0;
    for (int i = 0; i < text->columns.count; i++)
        if (text->columns.at[i] + 1 - text->columns.count > others)
            others = text->columns.at[i] + 1 - text->columns.count;
    return others > 1 && text->survey.body.at && kind_of(text, text->width - 1) == EMPTY;
}

/* The header is the row that was split last, at `separator`. */
static sheaf_status take_named(sheaf_text *text, int separator) {
    const sheaf_survey *survey = &text->survey;
    const sheaf_row *header = &text->row;
    const int *at = survey->named.at;
    text->columns = survey->named;
    text->width = header->filled;
    if (survey->named.twice)
        return SHEAF_BAD_ROW(text, survey->header.line, "%s: give their numbers as --columns",
                             "two columns have the name of one that is to be read");
    if (separator == ' ' && names_may_be_split(text))
        return SHEAF_BAD_ROW(
            text, survey->header.line,
            "'%.*s' has more words than there are columns: give --columns by number",
            SHEAF_QUOTE(header->text));
    if (text->wanted.count || text->cloud->table_width || survey->named.count == SHEAF_AXES)
        return SHEAF_OK;
    int first = at[0] < at[1] ? at[0] : at[1], last = at[0] + at[1] - first;
    for (int i = 0; i < header->filled; i++) {
        bool beside = i > first && i <= last + 1 && !sheaf_name_is_attribute(header->cells[i]);
        if (i != first && i != last && kind_of(text, i) == NUMBERS &&
            (beside || sheaf_name_suggests_z(header->cells[i])))
            return SHEAF_BAD_ROW(text, survey->header.line,
                                 "no column is named z, but '%.*s' could be: give --columns",
                                 SHEAF_QUOTE(header->cells[i]));
    }
    return SHEAF_OK;
}

/* Whether the cells from `first` on are 0, 1, 2 and so on, as pandas names columns. */
static bool counts_from_zero(const sheaf_row *row, int first) {
    for (int i = first; i < row->filled; i++) {
        double value = 0;
        if (!sheaf_span_is_whole(row->cells[i]) ||
            !sheaf_cell_read(row->cells[i], &(sheaf_marks){0}, 1, &value) || value != i - first)
            return false;
    }
    return row->filled > first + 1;
}

/* Whether that many columns from `first` have no more whole numbers than `most` each. */
static bool are_fractions(const sheaf_text *text, int first, int count, int most) {
    for (int i = first; i < first + count; i++)
        if (kind_of(text, i) != NUMBERS || text->survey.columns[i].whole_numbers > most)
            return false;
    return true;
}

/* Whether the first of `run` columns of numbers may number the points, or give their kind. */
static bool labels_the_rows(sheaf_text *text, int first, int run) {
    const sheaf_survey *survey = &text->survey;
    int rows = survey->body_rows;
    if (rows < 2 || survey->columns[first].numbers < rows ||
        !are_fractions(text, first + 1, 2, rows / 2))
        return false;
    double ends[2] = {0, 0};
    for (int i = 0; i < 2; i++)
        sheaf_cell_read(split(text, i ? survey->body_end : survey->body)->cells[first],
                        &(sheaf_marks){0}, 1, &ends[i]);
    bool whole = survey->columns[first].whole_numbers == rows;
    bool counts = rows > 2 && ends[1] - ends[0] == rows - 1;
    /* NumPy saves an index as 1.000e+00. */
    return run > SHEAF_AXES ? whole || (counts && (ends[0] == 0 || ends[0] == 1)) : whole && counts;
}

/* Finds a line above the body that is no header, yet puts the coordinates after column `first`. */
static sheaf_line find_contrary_names(sheaf_text *text, int first) {
    const sheaf_survey *survey = &text->survey;
    sheaf_line next = {text->in->next, text->line}, here;
    while (sheaf_text_step(text, survey->separator, &next, &here) && here.at != survey->body.at) {
        for (const char *separator = SHEAF_SEPARATORS; *separator; separator++) {
            const sheaf_row *row = split_names(text, here.at, *separator);
            int x = 0, last = row->filled - SHEAF_AXES;
            while (x <= last && !sheaf_names_are_axes(row->cells + x))
                x++;
            if (x > first && x <= last && !sheaf_name_is_attribute(row->cells[x]) &&
                (row->filled == survey->body_width || sheaf_name_is_attribute(row->cells[x - 1])))
                return here;
        }
    }
    return (sheaf_line){0};
}

/* "(1.5" is the first number of a list, and not a label. */
static bool opens_list(sheaf_span cell) {
    return cell.end - cell.at > 1 && strchr("([{", *cell.at) && !isalpha(cell.at[1]) &&
           !strchr(")]}", cell.end[-1]);
}

/* Whether it ends in brackets around several numbers, as "POINT (1 2)" and "[1, 2, 3]" do. */
static bool holds_a_point(sheaf_span cell) {
    if (sheaf_span_is_empty(cell) || !strchr(")]}", cell.end[-1]))
        return false;
    int numbers = 0;
    for (const unsigned char *c = cell.end - 1; c-- > cell.at;) {
        if (strchr("([{", *c))
            return numbers > 1;
        if (!isdigit(*c) && !strchr("+-.eE ,;)]}", *c))
            break;
        numbers += isdigit(*c) && strchr(" ,;)]}", c[1]);
    }
    return false;
}

/* Finds the row of unknown names above the body, if any, and passes over a column of row numbers
 * that it names. */
static sheaf_status take_heading(sheaf_text *text, int *first) {
    sheaf_survey *survey = &text->survey;
    const sheaf_row *row = split(text, survey->body);
    if (*first == 0 && sheaf_span_is_empty(row->cells[0]) && counts_from_zero(row, 1)) {
        survey->header = survey->body;
        *first = 1;
        return SHEAF_OK;
    }
    if (!survey->heading.at && !text->cloud->options.skip && survey->body_rows > 1 &&
        survey->separator != ' ' && counts_from_zero(row, 0) &&
        are_fractions(text, 0, row->filled, 1))
        return SHEAF_BAD_ROW(text, survey->body.line,
                             "'%.*s' could number the columns: give --skip %" PRId64
                             " if so, or --columns if it is a point",
                             SHEAF_QUOTE(row->text), survey->body.line);
    if (!survey->heading.at ||
        split_names(text, survey->heading.at, survey->separator)->filled != survey->body_width)
        return SHEAF_OK;
    survey->header = survey->heading;
    int after = survey->separator == ' ' ? SHEAF_AXES : 1; /* "Point cloud data" is a title. */
    if (*first + after < row->filled && sheaf_name_is_index(row->cells[*first]) &&
        survey->columns[*first].whole_numbers == survey->body_rows)
        ++*first;
    return SHEAF_OK;
}

/* Between blanks the names may be a title that has as many words as the body has columns. */
static bool heading_allows(sheaf_text *text, int first, int run) {
    const sheaf_row *names = split_names(text, text->survey.header.at, text->survey.separator);
    if (first + run > names->filled)
        return text->survey.separator == ' ';
    if (text->survey.separator == ' ')
        return run <= SHEAF_AXES || sheaf_name_is_index(names->cells[first]) ||
               !sheaf_name_is_attribute(names->cells[first]);
    for (int i = first; i < first + run; i++)
        if (sheaf_name_is_attribute(names->cells[i]))
            return false;
    return run <= SHEAF_AXES;
}

/* Whether the `run` columns from `first` are surely the coordinates. Numbers end at `end`. */
static bool is_plain_cloud(sheaf_text *text, int first, int run, int end) {
    const sheaf_survey *survey = &text->survey;
    if (survey->header.at && survey->header.at != survey->body.at &&
        !heading_allows(text, first, run))
        return false;
    const sheaf_row *row = split(text, survey->body);
    if (first && first <= row->filled && opens_list(row->cells[first - 1]))
        return false;
    if (run >= SHEAF_AXES)
        return !labels_the_rows(text, first, run);
    if (end >= row->filled || sheaf_span_is_empty(row->cells[end]))
        return first + run == end;
    /* Text after too few numbers may be a number with a flaw, or a unit. */
    return first + run == end && run > 1 && isalpha(*row->cells[end].at);
}

/* The other numbers of a row with its point in one cell are not coordinates. */
static sheaf_status check_cells(sheaf_text *text) {
    const sheaf_row *row = split(text, text->survey.body);
    for (int i = 0; i < row->filled; i++)
        if (holds_a_point(row->cells[i]))
            return SHEAF_BAD_ROW(text, text->survey.body.line,
                                 "'%.*s' could be a point in one cell: save x, y and z as columns, "
                                 "or give --columns if others hold them",
                                 SHEAF_QUOTE(row->cells[i]));
    return SHEAF_OK;
}

/* With no names, the first run of columns of numbers is read. */
static sheaf_status take_leading(sheaf_text *text) {
    const sheaf_survey *survey = &text->survey;
    SHEAF_TRY(check_cells(text));
    int first = 0, end = SHEAF_MAX_COLUMNS, width = text->cloud->table_width;
    while (end > 0 && kind_of(text, end - 1) != NUMBERS)
        end--;
    while (first < end && kind_of(text, first) != NUMBERS)
        first++;
    while (text->margin < first && kind_of(text, text->margin) == EMPTY)
        text->margin++;
    SHEAF_TRY(take_heading(text, &first));
    int run = 0;
    while (first + run < end && kind_of(text, first + run) != WORDS)
        run++;

    bool plain =
        run && (width ? run == width && first + run == end : is_plain_cloud(text, first, run, end));
    sheaf_line shown = survey->header.at ? survey->header : survey->body;
    if (plain && !width && run > SHEAF_AXES) {
        shown = find_contrary_names(text, first);
        plain = !shown.at;
    }
    const sheaf_row *row = plain ? NULL : split(text, shown);
    if (!plain && width)
        return SHEAF_BAD_ROW(
            text, survey->body.line,
            "the table must have %d column%s of numbers, but split at %s it has %d", width,
            width > 1 ? "s" : "", sheaf_separator_name(survey->separator), end - first);
    if (!plain)
        return SHEAF_BAD_ROW(text, shown.line,
                             "'%.*s' does not show which columns are x, y and z: give --columns",
                             SHEAF_QUOTE(row->text));
    text->columns.count = width || run < SHEAF_AXES ? run : SHEAF_AXES;
    for (int i = 0; i < text->columns.count; i++)
        text->columns.at[i] = first + i;
    return SHEAF_OK;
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
    return SHEAF_BAD_ROW(text, here.line,
                         "found no numbers in '%.*s' or the lines near it: check --separator, or "
                         "pass over a long title with --skip",
                         SHEAF_QUOTE(text->row.text));
}

static sheaf_status choose_columns(sheaf_text *text) {
    sheaf_survey *survey = &text->survey;
    text->columns = text->wanted;
    text->width = survey->body_width;
    text->free_width = text->columns.count && !text->columns.by_name;
    if (text->free_width)
        return SHEAF_OK;
    int separator = survey->header.at ? survey->separator : find_loose_header(text);
    if (separator && try_names(text, survey->header, separator, &survey->named))
        return take_named(text, separator);
    if (text->columns.by_name)
        return SHEAF_REFUSE(text->in, SHEAF_ERROR_ARGUMENT,
                            "no header has all the names in --columns %.100s",
                            text->cloud->options.columns);
    return survey->body.at ? take_leading(text) : refuse_numberless(text);
}

static void measure_rows(sheaf_text *text) {
    for (int i = 0; i < text->columns.count; i++)
        if (text->columns.at[i] >= text->needed)
            text->needed = text->columns.at[i] + 1;
    for (int i = 0; i < text->needed; i++)
        text->labelled |= kind_of(text, i) == WORDS;
    text->solid = text->needed;
    while (text->solid < text->width && kind_of(text, text->solid) == NUMBERS &&
           !text->survey.columns[text->solid].words)
        text->solid++;
}

/* A row with a flaw must not pass for a title, so half of the cells that are read will do. */
static bool resembles_point(const sheaf_text *text) {
    const sheaf_row *row = &text->row;
    int numbers = 0, words = 0;
    for (int i = 0; i < text->columns.count; i++) {
        int column = text->columns.at[i];
        bool number = sheaf_row_has_number(row, column);
        numbers += number;
        words += !number && column < row->filled && !sheaf_span_is_empty(row->cells[column]);
    }
    return numbers &&
           (2 * numbers >= text->columns.count || (!words && row->count >= text->needed));
}

/* Whether some separator makes the row two or more numbers, and nothing else. */
static bool is_all_numbers(sheaf_text *text, sheaf_line place) {
    for (const char *separator = SHEAF_SEPARATORS; *separator; separator++) {
        sheaf_text_split(text, place.at, *separator);
        int numbers = 0;
        while (sheaf_row_has_number(&text->row, numbers))
            numbers++;
        if (numbers > 1 && numbers == text->row.filled)
            return true;
    }
    return false;
}

static bool is_units(const sheaf_text *text) {
    for (int i = 0; i < text->columns.count; i++)
        if (text->columns.at[i] >= text->row.filled ||
            !sheaf_name_is_unit(text->row.cells[text->columns.at[i]]))
            return false;
    return true;
}

static sheaf_status pass_titles(sheaf_text *text) {
    const sheaf_survey *survey = &text->survey;
    const sheaf_row *row = &text->row;
    sheaf_line next = {text->in->next, text->line}, here;
    while (sheaf_text_step(text, survey->separator, &next, &here)) {
        SHEAF_TRY(sheaf_text_check_size(text, here.line));
        bool above = here.line < survey->header.line;
        bool below = survey->header.at && here.line > survey->header.line;
        if (below && row->filled && !is_units(text) &&
            (!row->marked || row->count >= text->needed) && !sheaf_text_take_count(text, here.line))
            break;
        if (row->filled && !row->marked && here.at != survey->header.at && !below &&
            !sheaf_text_take_count(text, here.line)) {
            if (!above && resembles_point(text))
                break;
            if (is_all_numbers(text, here))
                return SHEAF_BAD_ROW(text, here.line,
                                     "'%.*s' is numbers, but not a row like those below: give "
                                     "--skip %" PRId64 " if it is a title",
                                     SHEAF_QUOTE(row->text), here.line);
        }
        text->in->next = next.at;
        text->line = next.line;
    }
    return SHEAF_OK;
}

sheaf_status sheaf_text_plan(sheaf_text *text) {
    SHEAF_TRY(choose_columns(text));
    measure_rows(text);
    if (text->free_width && !text->survey.header.at) {
        if (!text->survey.body.at)
            return refuse_numberless(text);
        for (int i = 0; i < text->columns.count; i++)
            if (kind_of(text, text->columns.at[i]) != NUMBERS)
                return SHEAF_BAD_ROW(text, text->survey.body.line,
                                     "--columns has %d, but split at %s that has no numbers",
                                     text->columns.at[i] + 1,
                                     sheaf_separator_name(text->survey.separator));
    }
    return pass_titles(text);
}

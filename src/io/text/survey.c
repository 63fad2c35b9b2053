/* Finding the separator: the start of the file is split by each, and the one that gives a header
 * with numbers under it, or else the most numbers and the fewest words, wins. */
#include "io/text/text.h"

#include <ctype.h>
#include <stdlib.h>

enum { TABS, SEMICOLONS, BARS, COMMAS, BLANKS, CANDIDATES };

bool sheaf_text_step(sheaf_text *text, int separator, sheaf_line *next, sheaf_line *here) {
    const sheaf_input *in = text->in;
    if (next->at == in->end)
        return false;
    sheaf_text_split(text, next->at, separator);
    if (text->row.next == in->end && in->fetched < in->size)
        return false;
    *here = *next;
    *next = (sheaf_line){text->row.next, here->line + text->row.lines};
    return true;
}

static void forget_body(sheaf_survey *survey) {
    memset(survey->columns, 0, sizeof survey->columns);
    survey->body = (sheaf_line){0};
    survey->body_numbers = survey->body_rows = 0;
}

static void tally_body(const sheaf_row *row, const bool *is_number, const bool *is_fraction,
                       sheaf_line here, sheaf_survey *survey) {
    if (survey->body_rows++ == 0) {
        survey->body = here;
        survey->body_width = row->filled;
    }
    for (int i = 0; i < row->filled; i++) {
        sheaf_span cell = row->cells[i];
        survey->columns[i].numbers += is_number[i];
        bool negative = is_number[i] && *cell.at == '-';
        survey->columns[i].integers +=
            sheaf_span_is_whole((sheaf_span){cell.at + negative, cell.end});
        survey->columns[i].fractions += is_fraction[i];
        survey->columns[i].words += !is_number[i] && !sheaf_span_is_empty(cell);
    }
}

/* Gives whether the row has a number. */
static bool survey_row(const sheaf_row *row, sheaf_line here, sheaf_line heading,
                       sheaf_survey *survey) {
    bool is_number[SHEAF_MAX_COLUMNS], is_fraction[SHEAF_MAX_COLUMNS];
    int numbers = 0, empty = 0;
    for (int i = 0; i < row->filled; i++) {
        double value = 0;
        numbers += is_number[i] = sheaf_cell_read(row->cells[i], &(sheaf_marks){0}, 1, &value);
        is_fraction[i] = is_number[i] && value > floor(value);
        empty += sheaf_span_is_empty(row->cells[i]);
    }
    if (!numbers)
        return false;
    survey->words += row->filled - numbers - empty;
    survey->holes |= empty > 0;
    survey->ragged |= survey->split && row->count != survey->width;
    survey->split |= row->count > 1;
    survey->width = row->count;
    survey->rows++;

    numbers = numbers < SHEAF_AXES ? numbers : SHEAF_AXES;
    survey->numbers += numbers;
    if (numbers > survey->body_numbers) {
        forget_body(survey);
        survey->body_numbers = numbers;
        survey->heading = heading;
    }
    if (numbers == survey->body_numbers)
        tally_body(row, is_number, is_fraction, here, survey);
    return true;
}

static bool take_header(const sheaf_text *text, sheaf_line here, sheaf_survey *survey) {
    const sheaf_row *row = &text->row;
    sheaf_columns named;
    if (survey->confirmed || text->cloud->options.no_header || sheaf_row_has_number(row, 0) ||
        !sheaf_columns_find(row, &text->wanted, text->cloud->table_width, &named))
        return false;
    /* In "x: 0.5 y: 1.5" the names label numbers of their own row. */
    if (named.count > 1 && sheaf_row_has_number(row, named.at[0] + 1) &&
        sheaf_row_has_number(row, named.at[1] + 1))
        return false;
    survey->header = here;
    survey->named = named;
    forget_body(survey);
    return true;
}

static void survey_with(sheaf_text *text, int separator, sheaf_survey *survey) {
    const sheaf_row *row = &text->row;
    *survey = (sheaf_survey){.separator = separator};
    if (separator != ' ' && !text->cloud->options.separator &&
        !memchr(text->in->next, separator, sheaf_input_buffered(text->in)))
        return;
    sheaf_line next = {text->in->next, text->line}, here, heading = {0};
    for (int rows = 0;
         rows < SHEAF_SURVEY_ROWS && sheaf_text_step(text, separator, &next, &here);) {
        if (row->marked || !row->filled)
            continue;
        rows++;
        if (take_header(text, here, survey))
            continue;
        if (!survey_row(row, here, heading, survey))
            heading = here;
        const int *named = survey->named.at;
        survey->confirmed |= survey->header.at && sheaf_row_has_number(row, named[0]) &&
                             sheaf_row_has_number(row, named[survey->named.count > 1]);
    }
}

/* Positive if `a` is the likelier. */
static int compare(const sheaf_survey *a, const sheaf_survey *b) {
    if (a->confirmed != b->confirmed)
        return a->confirmed - b->confirmed;
    if (a->numbers != b->numbers)
        return a->numbers - b->numbers;
    if (a->words != b->words)
        return b->words - a->words;
    return (a->header.at != NULL) - (b->header.at != NULL);
}

/* A column of decimal commas would pass for two of integers. */
static bool commas_are_decimal(sheaf_text *text, const sheaf_survey surveys[CANDIDATES]) {
    if (text->cloud->options.decimal == ',') {
        for (int i = 0; i < CANDIDATES; i++)
            if (i != COMMAS && surveys[i].body_numbers)
                return true;
        return false;
    }
    const sheaf_survey *commas = &surveys[COMMAS];
    bool one_wanted = text->cloud->table_width == 1;
    if (text->wanted.count || surveys[BLANKS].rows < commas->rows)
        return false;
    if (!commas->heading.at)
        return one_wanted && commas->ragged;
    sheaf_text_split(text, commas->heading.at, ',');
    sheaf_span name = text->row.cells[0];
    return text->row.count == 1 &&
           (one_wanted || (name.end - name.at == 1 && tolower(*name.at) == 'x'));
}

/* Several tabs in a row may leave cells empty, or only line the columns up. */
static bool tabs_align(const sheaf_survey *tabs, const sheaf_survey *blanks) {
    return tabs->holes && !tabs->confirmed && !blanks->ragged && blanks->rows > 1 &&
           blanks->width >= SHEAF_AXES;
}

/* Where tabs divide every row, a space is text, however many numbers it would set free. */
static bool tabs_suffice(const sheaf_survey *tabs, const sheaf_survey *blanks) {
    return tabs->split && tabs->rows >= blanks->body_rows &&
           (tabs->confirmed || (!tabs->ragged && tabs->body_numbers >= blanks->body_numbers));
}

static sheaf_status choose(sheaf_text *text, const sheaf_survey surveys[CANDIDATES]) {
    const sheaf_survey *blanks = &surveys[BLANKS], *best = blanks, *rival = NULL;
    for (int i = 0; i < BLANKS; i++) {
        const sheaf_survey *survey = &surveys[i];
        if ((!survey->split && !survey->header.at) || (i == TABS && tabs_align(survey, blanks)) ||
            (i == COMMAS && commas_are_decimal(text, surveys)))
            continue;
        int order = i == TABS && tabs_suffice(survey, blanks) ? 1 : compare(survey, best);
        bool alike = best == blanks && (i == TABS || !blanks->split);
        if (order > 0 || (order == 0 && alike)) {
            best = survey;
            rival = NULL;
        } else if (order == 0 && survey->split) {
            rival = survey;
        }
    }
    if (rival)
        return SHEAF_BAD_ROW(
            text, rival->body.line, "%s or %s could separate the columns: give --separator",
            sheaf_separator_name(rival->separator), sheaf_separator_name(best->separator));
    text->survey = *best;
    return SHEAF_OK;
}

sheaf_status sheaf_text_survey(sheaf_text *text) {
    if (text->cloud->options.separator) {
        survey_with(text, text->cloud->options.separator, &text->survey);
        return SHEAF_OK;
    }
    sheaf_survey *surveys = malloc(CANDIDATES * sizeof *surveys);
    if (!surveys)
        return SHEAF_OUT_OF_MEMORY(text->in, CANDIDATES * sizeof *surveys);
    for (int i = 0; i < CANDIDATES; i++)
        survey_with(text, SHEAF_SEPARATORS[i], &surveys[i]);
    sheaf_status status = choose(text, surveys);
    free(surveys);
    return status;
}

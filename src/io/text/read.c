/* Reading the rows of delimited text, from a file or a stream, in one pass. */
#include "io/text/text.h"

#include "io/content.h"
#include "io/formats.h"

#include <ctype.h>
#include <stdlib.h>

sheaf_status sheaf_text_check_size(const sheaf_text *text, int64_t line) {
    const sheaf_row *row = &text->row;
    if (row->text.end - row->text.at > SHEAF_MAX_ROW)
        return SHEAF_REFUSE(text->in, SHEAF_ERROR_LIMIT,
                            "line %" PRId64 " is longer than the limit of %d bytes", line,
                            SHEAF_MAX_ROW);
    if (row->crowded && !row->marked)
        return SHEAF_REFUSE(text->in, SHEAF_ERROR_LIMIT,
                            "line %" PRId64 " has more columns than the limit of %d", line,
                            SHEAF_MAX_COLUMNS);
    return SHEAF_OK;
}

bool sheaf_text_take_count(sheaf_text *text, int64_t line) {
    if (text->width < 2 || !sheaf_row_is_count(&text->row))
        return false;
    text->promised = (uint64_t)text->cloud->points.count +
                     strtoull((const char *)text->row.cells[0].at, NULL, 10);
    text->count_line = line;
    return true;
}

static bool has_all_numbers(const sheaf_text *text, const sheaf_row *row) {
    for (int i = 0; i < text->columns.count; i++)
        if (!sheaf_row_has_number(row, text->columns.at[i]))
            return false;
    return true;
}

/* In a first column of text, "#12" is a label. */
static bool is_comment(const sheaf_text *text) {
    const sheaf_row *row = &text->row;
    if (!row->marked)
        return false;
    sheaf_span first = row->cells[0];
    return text->survey.columns[0].numbers || first.end - first.at < 2 || first.at[1] == ' ' ||
           (first.at[0] == '/' && first.at[2] == ' ') || !has_all_numbers(text, row);
}

/* Files that were joined repeat their header. */
static bool repeats_header(const sheaf_text *text) {
    sheaf_columns found;
    return text->columns.by_name &&
           sheaf_columns_find(&text->row, &text->wanted, text->cloud->table_width, &found) &&
           memcmp(found.at, text->columns.at, sizeof found.at) == 0;
}

/* Refuses a row whose label shows that its numbers are not a point. */
static sheaf_status check_label(sheaf_text *text) {
    sheaf_span label = text->row.cells[0];
    int64_t row = text->cloud->points.count;
    if (row == 0 && label.end - label.at == 1)
        text->first_label = *label.at;
    if (text->first_label == 'v' && sheaf_name_is(label, " vn vt vp f "))
        return SHEAF_BAD_TEXT(text, text->line,
                              "is part of an OBJ mesh, but no point: keep only the lines of "
                              "vertices, or save it as PLY");
    if (text->numbered)
        return SHEAF_OK;
    if (row == 1 && !text->columns.by_name && tolower(text->first_label) == 'x' &&
        sheaf_name_is(label, " y "))
        return SHEAF_BAD_TEXT(text, text->line,
                              "below a row x looks transposed: save a row for each point, or give "
                              "--columns by number if these are points");
    if (sheaf_name_is(label, " total totals grandtotal sum mean average ") &&
        has_all_numbers(text, &text->row))
        return SHEAF_BAD_TEXT(text, text->line,
                              "may sum up the rows: remove it, or give --columns by number if it "
                              "is a point");
    return SHEAF_OK;
}

/* A row may lack or gain cells only where that cannot have moved the ones that are read. */
static bool fits_plan(const sheaf_text *text) {
    const sheaf_row *row = &text->row;
    if (row->count < text->needed)
        return false;
    for (int i = 0; i < text->margin; i++)
        if (!sheaf_span_is_empty(row->cells[i]))
            return false;
    if (row->filled == text->width || text->numbered)
        return true;
    if (row->filled < text->width && text->survey.separator != ' ')
        return true;
    for (int i = text->needed; text->labelled && i < text->solid; i++)
        if (!sheaf_row_has_number(row, i))
            return false;
    return row->filled >= text->solid && !sheaf_row_has_number(row, text->solid);
}

static sheaf_status refuse_shape(const sheaf_text *text) {
    const sheaf_row *row = &text->row;
    if (row->count < text->needed)
        return SHEAF_BAD_ROW(text, text->line,
                             "'%.*s', split at %s, ends before column %d: mend the row, or check "
                             "--separator and --skip",
                             SHEAF_QUOTE(row->text), sheaf_separator_name(text->survey.separator),
                             text->needed);
    return SHEAF_BAD_ROW(text, text->line,
                         "'%.*s', split at %s, does not have the %d columns of the lines above: "
                         "mend the row, or give %s--separator, or --columns by number",
                         SHEAF_QUOTE(row->text), sheaf_separator_name(text->survey.separator),
                         text->width - text->margin,
                         text->cloud->points.count < 2 ? "--skip for a title, " : "");
}

static bool is_point(sheaf_text *text, sheaf_span line) {
    sheaf_row_split(&text->row, line, text->survey.separator);
    return text->row.count >= text->needed && has_all_numbers(text, &text->row);
}

/* Two stray quotes, such as ditto marks, would make one row of several points. */
static sheaf_status check_hidden_row(sheaf_text *text) {
    const unsigned char *start = text->row.text.at, *end = start;
    while (*end != '\n' && *end != '\r')
        end++;
    const unsigned char *second = end + 1 + (end[0] == '\r' && end[1] == '\n');
    if (is_point(text, (sheaf_span){start, end}) &&
        is_point(text, (sheaf_span){second, text->in->end}))
        return SHEAF_BAD_ROW(
            text, text->line,
            "a quote is still open at '%.*s', which looks like a row: close or double the quote",
            SHEAF_QUOTE(text->row.text));
    sheaf_text_split(text, start, text->survey.separator);
    return SHEAF_OK;
}

sheaf_status sheaf_text_append(sheaf_text *text) {
    double values[SHEAF_MAX_TABLE_WIDTH];
    for (int axis = 0; axis < text->columns.count; axis++) {
        sheaf_span cell = text->row.cells[text->columns.at[axis]];
        values[axis] = NAN;
        if (sheaf_span_is_empty(cell) ||
            sheaf_cell_read(cell, &text->marks, text->line, &values[axis]))
            continue;
        if (repeats_header(text))
            return SHEAF_OK;
        return SHEAF_BAD_ROW(text, text->line,
                             "column %d is '%.*s', which is not a number: mend it, or check "
                             "%s--columns, --separator and --decimal",
                             text->columns.at[axis] + 1, SHEAF_QUOTE(cell),
                             text->cloud->points.count ? "" : "--skip, ");
    }
    return sheaf_cloud_append(text->cloud, text->in, values);
}

/* pandas writes a NaN point as ",,", or in one column as a pair of quotes. A spreadsheet writes an
 * empty row in the same way. A point would have kept its label, if the table had any. */
static sheaf_status read_empty_row(sheaf_text *text) {
    const sheaf_row *row = &text->row;
    sheaf_empty_rows choice = text->cloud->options.empty_rows;
    if (row->count < text->needed || (row->count == 1 && *row->text.at != '"'))
        return SHEAF_OK;
    if (!choice && !text->has_words && !text->empty_line)
        text->empty_line = text->line;
    return choice == SHEAF_EMPTY_ROWS_KEEP ? sheaf_text_append(text) : SHEAF_OK;
}

/* Where two readings of the first row differ by a point, every index depends on which is meant. */
static sheaf_status check_first_row(const sheaf_text *text) {
    const sheaf_row *row = &text->row;
    if (text->width > 1 && row->filled == 1 && sheaf_span_is_whole(row->cells[0]) &&
        !text->survey.header.at && !text->cloud->options.no_header)
        return SHEAF_BAD_ROW(text, text->line,
                             "'%.*s' could count the rows: give --skip %" PRId64
                             " if so, or --no-header if it is a point",
                             SHEAF_QUOTE(row->text), text->line);
    return SHEAF_OK;
}

static sheaf_status read_row(sheaf_text *text) {
    const sheaf_row *row = &text->row;
    bool scan_ended = text->count_line && text->promised == (uint64_t)text->cloud->points.count;
    if (!row->filled)
        return read_empty_row(text);
    if (is_comment(text))
        return SHEAF_OK;
    if (text->empty_line)
        return SHEAF_BAD_ROW(text, text->empty_line,
                             "%s: give --empty-rows keep or --empty-rows skip",
                             "a row of empty cells could be a point that is not finite, or a gap");
    /* A PTS file has a count above each of its scans, and each scan has columns of its own. */
    if (scan_ended && !text->labelled && sheaf_text_take_count(text, text->line)) {
        text->new_scan = !text->survey.header.at;
        return SHEAF_OK;
    }
    if (text->new_scan)
        text->width = text->solid = row->filled;
    text->new_scan = false;
    if (!text->cloud->points.count)
        SHEAF_TRY(check_first_row(text));
    if (isalpha(*row->cells[0].at))
        SHEAF_TRY(check_label(text));
    if (!fits_plan(text))
        return refuse_shape(text);
    if (row->lines > 1)
        SHEAF_TRY(check_hidden_row(text));
    return sheaf_text_append(text);
}

sheaf_status sheaf_text_read_rows(sheaf_text *text, sheaf_status (*take_row)(sheaf_text *)) {
    sheaf_input *in = text->in;
    SHEAF_TRY(sheaf_cloud_allocate(text->cloud, in, 0, text->columns.count, SHEAF_FLOAT64));
    for (; sheaf_input_left(in); in->next = text->row.next, text->line += text->row.lines) {
        /* A closing quote is sought a row's limit ahead, from anywhere in the row. */
        SHEAF_TRY(sheaf_input_peek(in, 2 * SHEAF_MAX_ROW + 2));
        sheaf_text_split(text, in->next, text->survey.separator);
        SHEAF_TRY(sheaf_text_check_size(text, text->line));
        SHEAF_TRY(take_row(text));
    }
    int64_t count = text->cloud->points.count;
    if (text->count_line && text->promised != (uint64_t)count)
        return SHEAF_BAD_ROW(text, text->count_line,
                             "the count promises %" PRIu64 " rows in all, but there are %" PRId64
                             ": the file is %s, or the line is a title to pass with --skip",
                             text->promised, count,
                             text->promised > (uint64_t)count ? "truncated" : "too long");
    sheaf_cloud_trim(text->cloud);
    return sheaf_marks_check(in, text->marks);
}

static sheaf_status check_content(sheaf_input *in) {
    SHEAF_TRY(sheaf_content_pass_mark(in));
    const char *content = sheaf_content_signature(in);
    if (content && in->fd < 0)
        return SHEAF_MALFORMED(in, "must be rows of text, but is %s: give the file's path",
                               content);
    if (content)
        return sheaf_content_refuse(in, "text", content);
    enum { SAMPLE = 1024 };
    size_t held = sheaf_input_buffered(in);
    if (memchr(in->next, '\0', held < SAMPLE ? held : SAMPLE))
        return SHEAF_MALFORMED(in, "has zero bytes, so it is not text in UTF-8 or ASCII");
    return SHEAF_OK;
}

static sheaf_status skip_lines(sheaf_text *text) {
    sheaf_input *in = text->in;
    for (; text->line <= text->cloud->options.skip; in->next++) {
        SHEAF_TRY(sheaf_input_peek(in, 2));
        if (in->next == in->end)
            return SHEAF_REFUSE(in, SHEAF_ERROR_ARGUMENT, "--skip %d passes over the whole file",
                                text->cloud->options.skip);
        text->line += *in->next == '\n' || (*in->next == '\r' && !sheaf_content_starts(in, "\r\n"));
    }
    return sheaf_input_fill(in);
}

static sheaf_status read_file(sheaf_text *text) {
    sheaf_input *in = text->in;
    sheaf_cloud *cloud = text->cloud;
    SHEAF_TRY(sheaf_columns_parse(in, cloud, &text->wanted));
    SHEAF_TRY(check_content(in));
    SHEAF_TRY(skip_lines(text));
    bool was_xyz = false;
    SHEAF_TRY(sheaf_xyz_read(text, &was_xyz));
    if (was_xyz)
        return SHEAF_OK;
    SHEAF_TRY(sheaf_text_survey(text));
    SHEAF_TRY(sheaf_text_plan(text));
    SHEAF_NAME_FORMAT(cloud, "text, separated by %s", sheaf_separator_name(text->survey.separator));
    SHEAF_TRY(sheaf_text_read_rows(text, read_row));

    enum { MOST_ATTRIBUTES = 16 };
    if (!cloud->points.count && (text->survey.rows || text->empty_line))
        return SHEAF_MALFORMED(
            in, "has rows, but none gives a point: check --columns and --empty-rows");
    if (!text->columns.by_name && !text->numbered && cloud->points.count <= SHEAF_AXES &&
        text->solid > MOST_ATTRIBUTES)
        return SHEAF_BAD_ROW(text, text->survey.body.line,
                             "a few rows of %d numbers look transposed: save a row for each "
                             "point, or give --columns if these are points",
                             text->solid);
    return SHEAF_OK;
}

sheaf_status sheaf_read_text(sheaf_input *in, sheaf_cloud *cloud) {
    sheaf_text *text = calloc(1, sizeof *text);
    if (!text)
        return SHEAF_OUT_OF_MEMORY(in, sizeof *text);
    text->in = in;
    text->cloud = cloud;
    text->line = 1;
    text->marks.given = cloud->options.decimal;
    sheaf_status status = read_file(text);
    free(text);
    return status;
}

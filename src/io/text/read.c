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

static bool is_count(const sheaf_row *row) {
    enum { MOST_DIGITS = 18 };
    return row->count == 1 && sheaf_span_is_whole(row->cells[0]) &&
           row->cells[0].end - row->cells[0].at <= MOST_DIGITS;
}

static void note_count(sheaf_text *text, int64_t line) {
    text->promised = (uint64_t)text->cloud->points.count +
                     strtoull((const char *)text->row.cells[0].at, NULL, 10);
    text->count_line = line;
}

bool sheaf_text_take_count(sheaf_text *text, int64_t line) {
    if (text->width < 2 || !is_count(&text->row))
        return false;
    note_count(text, line);
    return true;
}

/* Splits the row at in->next. A quote is sought a row's limit ahead, from anywhere in the row. */
static sheaf_status split_next(sheaf_text *text) {
    SHEAF_TRY(sheaf_input_peek(text->in, 2 * SHEAF_MAX_ROW + 2));
    sheaf_text_split(text, text->in->next, text->survey.separator);
    return sheaf_text_check_size(text, text->line);
}

static void pass_row(sheaf_text *text) {
    text->in->next = text->row.next;
    text->line += text->row.lines;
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

static bool is_total(const sheaf_text *text) {
    sheaf_span label = text->row.cells[0];
    return !text->free_width && isalpha(*label.at) && sheaf_name_is_total(label);
}

/* In an OBJ file, normals and faces follow the vertices, in rows of the same shape. */
static bool continues_mesh(sheaf_text *text) {
    sheaf_span label = text->row.cells[0];
    if (!text->cloud->points.count)
        text->vertices = sheaf_name_is_exactly(label, " v ");
    return text->vertices && sheaf_name_is_exactly(label, " vn vt vp f ");
}

/* A row may lack or gain cells only where that cannot have moved the ones that are read. */
static bool fits_plan(const sheaf_text *text) {
    const sheaf_row *row = &text->row;
    if (row->count < text->needed)
        return false;
    for (int i = 0; i < text->margin; i++)
        if (!sheaf_span_is_empty(row->cells[i]))
            return false;
    if (row->filled == text->width || text->free_width)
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

/* Gives the first of the columns that is not a number, or their count. */
static int read_cells(const sheaf_text *text, sheaf_marks *marks, double *values) {
    int axis = 0;
    for (; axis < text->columns.count; axis++) {
        sheaf_span cell = text->row.cells[text->columns.at[axis]];
        values[axis] = NAN;
        if (!sheaf_span_is_empty(cell) && !sheaf_cell_read(cell, marks, text->line, &values[axis]))
            break;
    }
    return axis;
}

static sheaf_status read_row(sheaf_text *text, sheaf_marks *marks) {
    sheaf_cloud *cloud = text->cloud;
    if (!text->row.filled || is_comment(text))
        return SHEAF_OK;
    /* A PTS file has a count above each of its scans. */
    if (text->count_line && text->promised == (uint64_t)cloud->points.count &&
        sheaf_text_take_count(text, text->line))
        return SHEAF_OK;
    if (continues_mesh(text))
        return SHEAF_BAD_ROW(text, text->line,
                             "'%.*s' is part of an OBJ mesh, but no point: keep only the lines of "
                             "vertices, or save it as PLY",
                             SHEAF_QUOTE(text->row.text));
    if (!fits_plan(text))
        return refuse_shape(text);
    if (text->row.lines > 1)
        SHEAF_TRY(check_hidden_row(text));

    double values[SHEAF_MAX_TABLE_WIDTH];
    int read = read_cells(text, marks, values);
    if (read == text->columns.count && is_total(text))
        return SHEAF_BAD_ROW(
            text, text->line,
            "'%.*s' may sum up the rows: remove it, or give --columns by number if it is a point",
            SHEAF_QUOTE(text->row.text));
    if (read == text->columns.count)
        return sheaf_cloud_append(cloud, text->in, values);
    if (repeats_header(text))
        return SHEAF_OK;
    int column = text->columns.at[read];
    return SHEAF_BAD_ROW(text, text->line,
                         "column %d is '%.*s', which is not a number: mend it, or check %s",
                         column + 1, SHEAF_QUOTE(text->row.cells[column]),
                         cloud->points.count ? "--columns, --separator and --decimal"
                                             : "--skip, --columns, --separator and --decimal");
}

static sheaf_status check_count(const sheaf_text *text, int64_t first_line) {
    sheaf_points points = text->cloud->points;
    const double *first = points.data;
    if (text->count_line && text->promised != (uint64_t)points.count)
        return SHEAF_BAD_ROW(text, text->count_line,
                             "the count promises %" PRIu64 " rows in all, but there are %" PRId64
                             ": the file is %s, or the line is a title to pass with --skip",
                             text->promised, points.count,
                             text->promised > (uint64_t)points.count ? "truncated" : "too long");
    /* A spreadsheet pads a count line with empty cells. */
    if (!text->survey.header.at && !text->free_width && points.count > 1 && points.dims > 1 &&
        first[0] == (double)(points.count - 1) && isnan(first[1]) && isnan(first[points.dims - 1]))
        return SHEAF_BAD_ROW(text, first_line,
                             "%g could count the rows: give --skip %" PRId64
                             " if so, or --columns if it is a point",
                             first[0], first_line);
    enum { MOST_ATTRIBUTES = 16 };
    if (!text->survey.header.at && !text->free_width && points.count <= SHEAF_AXES &&
        text->solid > MOST_ATTRIBUTES)
        return SHEAF_BAD_ROW(text, first_line,
                             "a few rows of %d numbers look transposed: save a row for each "
                             "point, or give --columns if these are points",
                             text->solid);
    return SHEAF_OK;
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

static bool step_to_words(sheaf_text *text, sheaf_line *next, sheaf_line *here) {
    while (sheaf_text_step(text, ' ', next, here))
        if (text->row.filled)
            return true;
    return false;
}

static bool is_atom(const sheaf_row *row) {
    return row->filled > SHEAF_AXES && row->cells[0].end - row->cells[0].at <= 2 &&
           isupper(*row->cells[0].at) && !sheaf_row_has_number(row, 0) &&
           sheaf_row_has_number(row, 1) && sheaf_row_has_number(row, 2) &&
           sheaf_row_has_number(row, 3);
}

/* A molecule's XYZ file has a count, a free line and then atoms. With numbers in it, such as a
 * lattice, that line would pass for a point. */
static void pass_molecule_title(sheaf_text *text) {
    const sheaf_row *row = &text->row;
    sheaf_line next = {text->in->next, text->line}, count, title, atom;
    if (!step_to_words(text, &next, &count) || !is_count(row) ||
        !step_to_words(text, &next, &title) || is_atom(row))
        return;
    bool numbers = false;
    for (int i = 0; i < row->filled; i++)
        numbers |= sheaf_row_has_number(row, i);
    if (!numbers || !step_to_words(text, &next, &atom) || !is_atom(row))
        return;
    sheaf_text_split(text, count.at, ' ');
    note_count(text, count.line);
    text->in->next = atom.at;
    text->line = atom.line;
}

static sheaf_status read_file(sheaf_text *text) {
    sheaf_input *in = text->in;
    sheaf_cloud *cloud = text->cloud;
    SHEAF_TRY(sheaf_columns_parse(in, cloud, &text->wanted));
    SHEAF_TRY(check_content(in));
    SHEAF_TRY(skip_lines(text));
    pass_molecule_title(text);
    SHEAF_TRY(sheaf_text_survey(text));
    SHEAF_TRY(sheaf_text_plan(text));
    SHEAF_NAME_FORMAT(cloud, "text, separated by %s", sheaf_separator_name(text->survey.separator));
    SHEAF_TRY(sheaf_cloud_allocate(cloud, in, 0, text->columns.count, SHEAF_FLOAT64));

    int64_t first_line = text->line;
    sheaf_marks marks = {.given = cloud->options.decimal};
    for (; sheaf_input_left(in); pass_row(text)) {
        SHEAF_TRY(split_next(text));
        SHEAF_TRY(read_row(text, &marks));
    }
    SHEAF_TRY(check_count(text, first_line));
    sheaf_cloud_trim(cloud);
    return sheaf_marks_check(in, marks);
}

sheaf_status sheaf_read_text(sheaf_input *in, sheaf_cloud *cloud) {
    sheaf_text *text = calloc(1, sizeof *text);
    if (!text)
        return SHEAF_OUT_OF_MEMORY(in, sizeof *text);
    text->in = in;
    text->cloud = cloud;
    text->line = 1;
    sheaf_status status = read_file(text);
    free(text);
    return status;
}

/* Chemistry's XYZ: one frame after another, each of which is a line with the number of atoms, a
 * comment, and a species with x, y and z for each atom. */
#include "io/text/text.h"
#include "io/text/xyz_keys.h"

#include <ctype.h>
#include <stdlib.h>

#define BAD_FRAME(text, line, format, ...)                                                         \
    SHEAF_BAD_ROW(text, line, format "%s", __VA_ARGS__, name_frame(text).words)

typedef struct frame_name {
    char words[sizeof ", in frame  (counting from 0)" + 20];
} frame_name;

/* The end of a refusal. It is empty for the first frame, which may be the only one. */
static frame_name name_frame(const sheaf_text *text) {
    frame_name name = {""};
    if (text->cloud->frames.count)
        (void)snprintf(name.words, sizeof name.words, ", in frame %" PRId64 " (counting from 0)",
                       text->cloud->frames.count);
    return name;
}

static sheaf_status read_keys(sheaf_text *text, sheaf_xyz_keys found, int64_t line) {
    sheaf_xyz_frame *frame = &text->frame;
    int first = 1;
    text->width = 0;
    if (found.properties.at && !sheaf_xyz_read_properties(found.properties, &text->width, &first))
        return BAD_FRAME(text, line, "Properties=%.*s is not name:type:count with a pos:R:3",
                         SHEAF_QUOTE(found.properties));
    if (found.lattice.at && !sheaf_xyz_read_lattice(found.lattice, frame->cell))
        return BAD_FRAME(text, line, "Lattice=%.*s is not nine finite numbers",
                         SHEAF_QUOTE(found.lattice));
    frame->has_cell = found.lattice.at;
    frame->periodic = frame->has_cell ? (1U << SHEAF_AXES) - 1 : 0;
    if (found.pbc.at && (found.lattice.at || found.properties.at) &&
        !sheaf_xyz_read_pbc(found.pbc, &frame->periodic))
        return BAD_FRAME(text, line, "pbc=%.*s is not three of T and F", SHEAF_QUOTE(found.pbc));
    text->columns = text->wanted.count
                        ? text->wanted
                        : (sheaf_columns){.count = SHEAF_AXES, .at = {first, first + 1, first + 2}};
    text->needed = sheaf_columns_last(&text->columns) + 1;
    return sheaf_columns_accept(text->in, text->cloud, &text->columns, NULL);
}

/* Whether three numbers follow a name. "NA" is sodium here, but "nan" is a number. */
static bool has_species(const sheaf_row *row, ptrdiff_t longest) {
    if (!sheaf_row_has_number(row, 1) || !sheaf_row_has_number(row, 2) ||
        !sheaf_row_has_number(row, 3))
        return false;
    ptrdiff_t length = row->cells[0].end - row->cells[0].at;
    return isalpha(*row->cells[0].at) && length <= longest &&
           (length <= 2 || !sheaf_row_has_number(row, 0));
}

static bool step_to_words(sheaf_text *text, sheaf_line *next, sheaf_line *here) {
    while (sheaf_text_step(text, ' ', next, here))
        if (text->row.filled && !text->row.marked)
            return true;
    return false;
}

/* Whether the rows start with atomic numbers or types, and not with a whole x. The first atom is
 * often at "0 0 0", so this looks on for an x that is not whole, or a second frame directly below.
 */
static bool have_atomic_numbers(sheaf_text *text, sheaf_line next) {
    const sheaf_row *row = &text->row;
    int64_t first = next.line;
    sheaf_line here;
    for (int rows = 0; rows < SHEAF_SURVEY_ROWS && step_to_words(text, &next, &here); rows++) {
        if (sheaf_row_is_count(row))
            return rows && here.line == first + rows;
        if (row->filled <= SHEAF_AXES || !sheaf_span_is_whole(row->cells[0]) ||
            !sheaf_row_has_number(row, 1))
            return false;
        sheaf_span x = row->cells[1];
        x.at += *x.at == '-';
        if (!sheaf_span_is_whole(x))
            return true;
    }
    return false;
}

/* Other text may start with a count too, but then comes a point, or a header that names x and y. */
static bool atoms_follow(sheaf_text *text, sheaf_span comment, sheaf_line next) {
    const sheaf_row *row = &text->row;
    sheaf_row_split(&text->row, comment, ' ');
    bool names = sheaf_columns_find(row, &text->wanted, 0, &(sheaf_columns){0});
    bool point = row->filled > 1 && sheaf_row_has_number(row, 0);
    int words = row->filled - row->marked;
    sheaf_line third = next;
    if (!step_to_words(text, &next, &(sheaf_line){0}) || (names && words == row->filled))
        return false;
    return has_species(row, SHEAF_MAX_ROW) ||
           (!names && !point && have_atomic_numbers(text, third));
}

/* Takes a line as it stands, since a quote in a comment need not close. */
static sheaf_span take_line(const sheaf_input *in, sheaf_line *next) {
    /* CR CR LF is what a second conversion to Windows' line ends leaves. */
    if (in->end - next->at >= 2 && memcmp(next->at - 1, "\r\r\n", 3) == 0)
        *next = (sheaf_line){next->at + 2, next->line + 1};
    sheaf_span line = {next->at, next->at};
    while (*line.end != '\n' && *line.end != '\r')
        line.end++;
    next->at = line.end + (line.end < in->end);
    next->at += next->at < in->end && *line.end == '\r' && *next->at == '\n';
    next->line++;
    return line;
}

/* An empty comment may have been lost. If this is a comment after all, the count will be wrong. */
static bool is_atom(sheaf_text *text, sheaf_span comment) {
    sheaf_row_split(&text->row, comment, ' ');
    return has_species(&text->row, 2) && isupper(*text->row.cells[0].at);
}

/* Reads the count, which is the row that was split last, and takes the comment into that row. */
static sheaf_status begin_frame(sheaf_text *text) {
    sheaf_row *row = &text->row;
    text->frame = (sheaf_xyz_frame){.line = text->line,
                                    .first = text->cloud->points.count,
                                    .atoms = strtoull((const char *)row->cells[0].at, NULL, 10)};
    sheaf_line second = {row->next, text->line + row->lines}, next = second;
    sheaf_span comment = take_line(text->in, &next);
    if (comment.end - comment.at > SHEAF_MAX_ROW)
        return SHEAF_REFUSE(text->in, SHEAF_ERROR_LIMIT,
                            "the comment below line %" PRId64
                            " is longer than the limit of %d bytes",
                            text->line, SHEAF_MAX_ROW);
    if (is_atom(text, comment))
        next = second;
    row->next = next.at;
    row->lines = (int)(next.line - text->line);
    sheaf_xyz_keys found = sheaf_xyz_find_keys(comment);
    text->extended |= found.properties.at || found.lattice.at;
    return read_keys(text, found, second.line);
}

static uint64_t atoms_read(const sheaf_text *text) {
    return (uint64_t)(text->cloud->points.count - text->frame.first);
}

static sheaf_status end_frame(sheaf_text *text) {
    const sheaf_xyz_frame *frame = &text->frame;
    sheaf_cloud *cloud = text->cloud;
    if (atoms_read(text) != frame->atoms)
        return BAD_FRAME(text, frame->line,
                         "the count promises %" PRIu64 " atoms, but there are %" PRIu64
                         ": the file is %s%s",
                         frame->atoms, atoms_read(text),
                         atoms_read(text) < frame->atoms ? "truncated" : "too long",
                         cloud->frames.count ? "" : ", or the line is a title to pass with --skip");
    cloud->details.has_cell |= frame->has_cell;
    cloud->details.periodic |= frame->periodic;
    return sheaf_cloud_end_frame(cloud, text->in, frame->cell, frame->periodic);
}

/* ADF and ASE may give the periodic vectors below the atoms, as VEC1, VEC2 and VEC3. */
static sheaf_status read_vector(sheaf_text *text) {
    const sheaf_row *row = &text->row;
    sheaf_xyz_frame *frame = &text->frame;
    int axis = sheaf_name_is(row->cells[0], " vec1 ")   ? 0
               : sheaf_name_is(row->cells[0], " vec2 ") ? 1
                                                        : 2;
    double *vector = &frame->cell[(ptrdiff_t)axis * SHEAF_AXES];
    bool good = row->filled == 1 + SHEAF_AXES && !(frame->periodic >> axis & 1);
    for (int i = 0; good && i < SHEAF_AXES; i++)
        good = sheaf_cell_read(row->cells[1 + i], &text->marks, text->line, &vector[i]) &&
               isfinite(vector[i]);
    if (!good)
        return BAD_FRAME(text, text->line, "'%.*s' is not a new vector of three finite numbers",
                         SHEAF_QUOTE(row->text));
    frame->has_cell = true;
    frame->periodic |= 1U << axis;
    return SHEAF_OK;
}

/* Files that were joined may each have kept their byte-order mark. */
static bool starts_frame(sheaf_text *text) {
    sheaf_span line = text->row.text;
    if (line.end - line.at > 3 && memcmp(line.at, "\xEF\xBB\xBF", 3) == 0)
        sheaf_text_split(text, line.at + 3, ' ');
    return sheaf_row_is_count(&text->row);
}

static sheaf_status read_row(sheaf_text *text) {
    const sheaf_row *row = &text->row;
    if (starts_frame(text)) {
        if (text->frame.line)
            SHEAF_TRY(end_frame(text));
        if (text->frame.line && !text->cloud->options.frames)
            return SHEAF_BAD_TEXT(
                text, text->line,
                "starts a second frame, which would be searched as one cloud "
                "with the first: to read them as a batch, give the option frames");
        return begin_frame(text);
    }
    if (!row->filled || row->marked)
        return SHEAF_OK;
    if (atoms_read(text) == text->frame.atoms && sheaf_name_is(row->cells[0], " vec1 vec2 vec3 "))
        return read_vector(text);
    if (row->filled < text->needed || (text->width && row->filled != text->width))
        return BAD_FRAME(text, text->line, "'%.*s' does not have the %d columns of an atom",
                         SHEAF_QUOTE(row->text), text->width ? text->width : text->needed);
    return sheaf_text_append(text);
}

/* Gives the line of the first count, unless the file is other text. */
static bool find_first_frame(sheaf_text *text, sheaf_line *count) {
    int separator = text->cloud->options.separator;
    sheaf_line next = {text->in->next, text->line};
    if (text->cloud->table_width || text->wanted.by_name || (separator && separator != ' ') ||
        !step_to_words(text, &next, count) || !sheaf_row_is_count(&text->row))
        return false;
    sheaf_span comment = take_line(text->in, &next);
    sheaf_xyz_keys found = sheaf_xyz_find_keys(comment);
    return found.properties.at || found.lattice.at || is_atom(text, comment) ||
           atoms_follow(text, comment, next);
}

sheaf_status sheaf_xyz_read(sheaf_text *text, bool *was_xyz) {
    sheaf_cloud *cloud = text->cloud;
    sheaf_line count;
    if (!find_first_frame(text, &count))
        return SHEAF_OK;
    *was_xyz = true;
    text->survey.separator = ' ';
    text->columns.count = text->wanted.count ? text->wanted.count : SHEAF_AXES;
    text->line = count.line;
    text->in->next = count.at;
    SHEAF_TRY(sheaf_text_read_rows(text, read_row));
    SHEAF_TRY(end_frame(text));
    if (cloud->frames.count == 1)
        memcpy(cloud->details.cell, text->frame.cell, sizeof cloud->details.cell);
    SHEAF_NAME_FORMAT(cloud, "%sXYZ of atoms", text->extended ? "extended " : "");
    return SHEAF_OK;
}

/* Chemistry's XYZ: a line with the number of atoms, a comment, and a species with x, y and z for
 * each atom. In extended XYZ the comment is key=value pairs. `Properties` lists the columns,
 * `Lattice` has the cell's three vectors in turn, and `pbc` says which of them repeat. */
#include "io/text/text.h"

#include <ctype.h>
#include <stdlib.h>

/* The values of the keys that matter. `at` is NULL for one that is missing. */
typedef struct keys {
    sheaf_span properties, lattice, pbc;
} keys;

static bool at_one_of(sheaf_span text, const char *bytes) {
    return text.at < text.end && *text.at && strchr(bytes, *text.at);
}

/* Takes the next item of a list, whose items any run of `gaps` divides. It is empty at the end. */
static sheaf_span take_item(sheaf_span *text, const char *gaps) {
    while (at_one_of(*text, gaps))
        text->at++;
    sheaf_span item = {text->at, text->at};
    while (text->at < text->end && !at_one_of(*text, gaps))
        item.end = ++text->at;
    return item;
}

/* Takes a key or a value: a bare word, or all up to its closing quote or bracket. */
static sheaf_span take_token(sheaf_span *text) {
    while (at_one_of(*text, " \t="))
        text->at++;
    if (!at_one_of(*text, "\"'[{"))
        return take_item(text, " \t=");
    sheaf_span token = {text->at++, NULL};
    int open = *token.at, close = open == '[' ? ']' : open == '{' ? '}' : open;
    for (int depth = 1; depth && text->at < text->end; text->at++) {
        if (*text->at == '\\' && text->at + 1 < text->end)
            text->at++;
        else
            depth += *text->at == close ? -1 : *text->at == open;
    }
    token.end = text->at;
    return token;
}

/* A free comment may say "lattice = 5.43", so a key counts only with a value of its own form. */
static keys find_keys(sheaf_span comment) {
    keys found = {0};
    while (comment.at < comment.end) {
        sheaf_span key = take_token(&comment);
        while (at_one_of(comment, " \t"))
            comment.at++;
        if (!at_one_of(comment, "="))
            continue;
        sheaf_span value = take_token(&comment);
        if (sheaf_name_is(key, " properties ") &&
            memchr(value.at, ':', (size_t)(value.end - value.at)))
            found.properties = value;
        else if (sheaf_name_is(key, " lattice ") && at_one_of(value, "\"'[{"))
            found.lattice = value;
        else if (sheaf_name_is(key, " pbc "))
            found.pbc = value;
    }
    return found;
}

#define ARRAY_GAPS " \t,\"'[]{}"

/* Three vectors, or three lengths. */
static bool read_lattice(sheaf_span value, sheaf_cloud_details *details) {
    double numbers[SHEAF_AXES * SHEAF_AXES];
    int count = 0;
    for (sheaf_span item; !sheaf_span_is_empty(item = take_item(&value, ARRAY_GAPS)); count++)
        if (count == SHEAF_AXES * SHEAF_AXES ||
            !sheaf_number_read(item, false, &(sheaf_marks){0}, 1, &numbers[count]) ||
            !isfinite(numbers[count]))
            return false;
    for (int i = 0; i < count; i++)
        details->cell[count == SHEAF_AXES ? i : i / SHEAF_AXES][i % SHEAF_AXES] = numbers[i];
    details->has_cell = true;
    details->periodic = (1U << SHEAF_AXES) - 1;
    return count == SHEAF_AXES || count == SHEAF_AXES * SHEAF_AXES;
}

/* A truth value for each vector, or one for all. */
static bool read_pbc(sheaf_span value, sheaf_cloud_details *details) {
    int count = 0;
    details->periodic = 0;
    for (sheaf_span item; !sheaf_span_is_empty(item = take_item(&value, ARRAY_GAPS)); count++) {
        if (count == SHEAF_AXES || !sheaf_name_is(item, " t true 1 f false 0 "))
            return false;
        details->periodic |= (uint32_t)sheaf_name_is(item, " t true 1 ") << count;
    }
    if (count == 1)
        details->periodic *= (1U << SHEAF_AXES) - 1;
    return count == 1 || count == SHEAF_AXES;
}

/* Triples of name:type:columns. Gives the width of a row, and the first column of the positions. */
static bool read_properties(sheaf_span value, int *width, int *first) {
    static const char GAPS[] = ":\"'";
    *first = -1;
    for (sheaf_span name; !sheaf_span_is_empty(name = take_item(&value, GAPS));) {
        sheaf_span type = take_item(&value, GAPS), size = take_item(&value, GAPS);
        long columns = sheaf_span_is_whole(size) ? strtol((const char *)size.at, NULL, 10) : 0;
        if (!sheaf_name_is(type, " s i r l ") || columns < 1 ||
            columns > SHEAF_MAX_COLUMNS - *width)
            return false;
        if (sheaf_name_is(name, " pos positions ") && columns == SHEAF_AXES)
            *first = *width;
        *width += (int)columns;
    }
    return *first >= 0;
}

static sheaf_status read_keys(sheaf_text *text, keys found, int64_t line) {
    sheaf_cloud_details *details = &text->cloud->details;
    int first = 1;
    if (found.properties.at && !read_properties(found.properties, &text->width, &first))
        return SHEAF_BAD_ROW(text, line, "Properties=%.*s is not name:type:count with a pos:R:3",
                             SHEAF_QUOTE(found.properties));
    if (found.lattice.at && !read_lattice(found.lattice, details))
        return SHEAF_BAD_ROW(text, line, "Lattice=%.*s is not nine finite numbers",
                             SHEAF_QUOTE(found.lattice));
    if (found.pbc.at && (found.lattice.at || found.properties.at) && !read_pbc(found.pbc, details))
        return SHEAF_BAD_ROW(text, line, "pbc=%.*s is not three of T and F",
                             SHEAF_QUOTE(found.pbc));
    text->columns = text->wanted.count
                        ? text->wanted
                        : (sheaf_columns){.count = SHEAF_AXES, .at = {first, first + 1, first + 2}};
    text->needed = sheaf_columns_last(&text->columns) + 1;
    return sheaf_columns_accept(text->in, text->cloud, &text->columns, NULL);
}

static sheaf_status read_atom(sheaf_text *text) {
    const sheaf_row *row = &text->row;
    if (!row->filled || row->marked)
        return SHEAF_OK;
    if (sheaf_row_is_count(row) && (uint64_t)text->cloud->points.count == text->promised)
        return SHEAF_BAD_TEXT(text, text->line,
                              "starts a second frame, which would be searched as one cloud with "
                              "the first: save each frame in a file of its own");
    if (row->filled < text->needed || (text->width && row->filled != text->width))
        return SHEAF_BAD_ROW(text, text->line, "'%.*s' does not have the %d columns of an atom",
                             SHEAF_QUOTE(row->text), text->width ? text->width : text->needed);
    return sheaf_text_append(text);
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

static bool has_atomic_number(const sheaf_row *row) {
    return row->filled > SHEAF_AXES && sheaf_span_is_whole(row->cells[0]) &&
           !sheaf_span_is_whole(row->cells[1]) && sheaf_row_has_number(row, 1);
}

static bool step_to_words(sheaf_text *text, sheaf_line *next, sheaf_line *here) {
    while (sheaf_text_step(text, ' ', next, here))
        if (text->row.filled && !text->row.marked)
            return true;
    return false;
}

/* Other text may start with a count too, but then comes a point, or a header that names x and y. */
static bool atoms_follow(sheaf_text *text, sheaf_span comment, sheaf_line next) {
    const sheaf_row *row = &text->row;
    sheaf_row_split(&text->row, comment, ' ');
    bool names = sheaf_columns_find(row, &text->wanted, 0, &(sheaf_columns){0});
    bool point = sheaf_row_has_number(row, 0);
    int words = row->filled - row->marked;
    if (!step_to_words(text, &next, &(sheaf_line){0}) || (names && words == row->filled))
        return false;
    return has_species(row, SHEAF_MAX_ROW) || (!names && !point && has_atomic_number(row));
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

sheaf_status sheaf_xyz_read(sheaf_text *text, bool *was_xyz) {
    sheaf_input *in = text->in;
    int separator = text->cloud->options.separator;
    sheaf_line next = {in->next, text->line}, count;
    if (text->cloud->table_width || text->wanted.by_name || (separator && separator != ' ') ||
        !step_to_words(text, &next, &count) || !sheaf_row_is_count(&text->row))
        return SHEAF_OK;
    sheaf_line second = next;
    sheaf_span comment = take_line(in, &next);
    keys found = find_keys(comment);
    bool extended = found.properties.at || found.lattice.at;
    sheaf_row_split(&text->row, comment, ' ');
    if (has_species(&text->row, 2) && isupper(*text->row.cells[0].at))
        next = second; /* The empty comment was lost. If not, the count will be wrong. */
    else if (!extended && !atoms_follow(text, comment, next))
        return SHEAF_OK;

    *was_xyz = true;
    SHEAF_NAME_FORMAT(text->cloud, "%sXYZ of atoms", extended ? "extended " : "");
    SHEAF_TRY(read_keys(text, found, second.line));
    text->promised =
        strtoull((const char *)sheaf_text_split(text, count.at, ' ')->cells[0].at, NULL, 10);
    text->count_line = count.line;
    text->survey.separator = ' ';
    text->line = next.line;
    in->next = next.at;
    return sheaf_text_read_rows(text, read_atom);
}

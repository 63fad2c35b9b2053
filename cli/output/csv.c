/* CSV with a header: a line for each entry of the rows, or for each point, box, bin or
 * padded row. It holds only numbers and fixed names, so nothing needs quotes, and every number
 * reads back exactly. */
#include "output/formats.h"
#include "output/output.h"
#include "output/padding.h"
#include "report.h"

#include <math.h>
#include <string.h>

enum { MAX_COLUMNS = 3 + MAX_FIELDS, MAX_REAL = sizeof "-1.2345678901234567e-100" - 1 };

typedef struct line {
    char text[MAX_COLUMNS * (sizeof(number_text) + 1)];
    size_t length;
} line;

static void put_text(line *l, const char *text) {
    l->length = (size_t)(stpcpy(l->text + l->length, text) - l->text);
    l->text[l->length++] = ',';
}

static void put_whole(line *l, int64_t value) {
    l->length += (size_t)sprintf(l->text + l->length, "%lld,", (long long)value);
}

static void put_field(line *l, const field *f, const void *values, int64_t item) {
    const array_kind *array = &ARRAY_KINDS[f->array];
    const void *value = field_value(f, values, item);
    if (array->kind == 'i')
        put_whole(l, array->size == 4 ? *(const int32_t *)value : *(const int64_t *)value);
    else if (array->size == sizeof(float))
        l->length += (size_t)sprintf(l->text + l->length, "%.9g,", (double)*(const float *)value);
    else if (f->array == EDGES || isnan(*(const double *)value))
        put_text(l, exact(*(const double *)value).text);
    else /* A computed number seldom has a short form, and looking for one takes most of the time.
          */
        l->length += (size_t)sprintf(l->text + l->length, "%.17g,", *(const double *)value);
}

/* Writes the line, and empties it. */
static outcome end_line(line *l) {
    size_t length = l->length;
    l->text[length - 1] = '\n';
    l->length = 0;
    return output_write(WHOLE_FILE, l->text, length);
}

static outcome write_header(const result *r) {
    field fields[MAX_FIELDS];
    int count = list_fields(r, fields);
    line l = {.length = 0};
    if (has(r, OFFSETS))
        put_text(&l, "query");
    for (int axis = 0; axis < r->coordinates.dims; axis++)
        put_text(&l, (char[]){(char)('x' + axis), '\0'});
    for (int i = 0; i < count; i++)
        put_text(&l, fields[i].name);
    return end_line(&l);
}

static outcome write_table(const result *r) {
    field fields[MAX_FIELDS];
    int count = list_fields(r, fields);
    line l = {.length = 0};
    for (int64_t row = 0; row < r->rows; row++) {
        if (r->keep && !r->keep[row])
            continue;
        for (int axis = 0; axis < r->coordinates.dims; axis++)
            put_text(&l, exact(coordinate(&r->coordinates, row, axis)).text);
        for (int i = 0; i < count; i++)
            put_field(&l, &fields[i], r->values[fields[i].array], row);
        TRY(end_line(&l));
    }
    return DONE;
}

static int digits(int64_t value) {
    return snprintf(NULL, 0, "%lld", (long long)value);
}

/* A line of the matrix is of any length, so it is written a cell at a time. */
static outcome write_cell(const char *before, int64_t value) {
    char text[sizeof ",point_" + sizeof(number_text)];
    return output_write(WHOLE_FILE, text,
                        (size_t)sprintf(text, "%s%lld", before, (long long)value));
}

static outcome write_matrix_header(const result *r) {
    const char *start = has(r, COUNTS) ? "query,count" : "query";
    TRY(output_write(WHOLE_FILE, start, strlen(start)));
    if (has(r, FRAMES))
        TRY(output_write(WHOLE_FILE, ",frame", strlen(",frame")));
    for (int64_t k = 0; k < r->width; k++)
        TRY(write_cell(",point_", k));
    return DONE;
}

static outcome begin_matrix_row(const result *r, const sheaf_row_chunk *chunk, int64_t k) {
    TRY(write_cell("\n", chunk->first_row + k));
    if (chunk->counts)
        TRY(write_cell(",", chunk->counts[k]));
    const int32_t *frames = r->values[FRAMES];
    return frames ? write_cell(",", frames[chunk->first_row + k]) : DONE;
}

static outcome write_indices(const int32_t *indices, int64_t count) {
    for (int64_t k = 0; k < count; k++)
        TRY(write_cell(",", indices[k]));
    return DONE;
}

static const matrix_writer MATRIX = {begin_matrix_row, write_indices};

static outcome check(const result *r) {
    array_set of_entries = (ENTRY_ARRAYS | ONLY(EDGE_INDEX)) & ~ONLY(INDICES);
    if (has(r, PADDED_ROWS) && r->arrays & of_entries)
        return FAIL("--padded: a .csv file then has a line for each row, with no place for "
                    "distances, vectors, a cell's shifts or edges; name a folder or an .npz file");
    return DONE;
}

/* Shifts are taken to be as short as they are for points near their cell. */
static disk_use use(const result *r) {
    if (has(r, PADDED_ROWS)) {
        double start = digits(r->rows) + (digits(r->points) + 1) * (1 + has(r, FRAMES)) + 1;
        double width = (double)r->width;
        double header = start + width * (double)(sizeof ",point_" + (size_t)digits(r->width));
        return (disk_use){header + (double)r->rows * (start + width * (double)strlen(",-1")),
                          digits(r->points)};
    }
    field fields[MAX_FIELDS];
    int count = list_fields(r, fields), length = digits(r->rows) + 1;
    for (int i = 0; i < count; i++) {
        array_id id = fields[i].array;
        length += 1 + (ARRAY_KINDS[id].kind == 'f' ? MAX_REAL
                       : id == SHIFTS              ? 2
                                                   : digits(r->points));
    }
    return (disk_use){sizeof(line), length};
}

static outcome begin_rows(const result *r, int64_t entries) {
    (void)entries;
    return has(r, PADDED_ROWS) ? write_matrix_header(r) : write_header(r);
}

static outcome write_rows(const result *r, const sheaf_row_chunk *chunk, bool continued) {
    if (has(r, PADDED_ROWS))
        return write_padded(&MATRIX, r, chunk, continued);
    field fields[MAX_FIELDS];
    int count = list_fields(r, fields);
    line l = {.length = 0};
    for (int64_t k = 0; k < chunk->rows; k++) {
        put_whole(&l, chunk->first_row + k);
        size_t query_length = l.length;
        for (int64_t entry = chunk->offsets[k]; entry < chunk->offsets[k + 1]; entry++) {
            l.length = query_length;
            for (const field *f = fields; f < fields + count; f++)
                if (f->array == FRAMES)
                    put_field(&l, f, r->values[FRAMES], chunk->first_row + k);
                else
                    put_field(&l, f, chunk_values(chunk, f->array), f->array == COUNTS ? k : entry);
            TRY(end_line(&l));
        }
        l.length = 0;
    }
    return DONE;
}

static outcome end_rows(const result *r, int64_t entries) {
    (void)entries;
    if (!has(r, PADDED_ROWS))
        return DONE;
    TRY(end_padded(&MATRIX));
    return output_write(WHOLE_FILE, "\n", 1);
}

const output_format CSV_FORMAT = {.extension = ".csv",
                                  .has_coordinates = true,
                                  .check = check,
                                  .begin_table = write_header,
                                  .write_table = write_table,
                                  .disk_use = use,
                                  .begin_rows = begin_rows,
                                  .write_rows = write_rows,
                                  .end_rows = end_rows};

#include "output/npy.h"

#include "output/output.h"
#include "output/padding.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

void npy_header(char header[NPY_HEADER], char kind, size_t size, const int64_t *shape, int rank) {
    /* The signature, the version, and the dictionary's length in two bytes. */
    static const char PREFIX[] = {'\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_HEADER - 10, 0};
    char *at = mempcpy(header, PREFIX, sizeof PREFIX), *end = header + NPY_HEADER;
    char order = kind == 'b' || kind == 'S' ? '|' : BYTE_ORDER == BIG_ENDIAN ? '>' : '<';
    at += sprintf(at, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (", order, kind, size);
    for (int i = 0; i < rank; i++)
        at += sprintf(at, "%s%" PRId64, i ? ", " : "", shape[i]);
    at = stpcpy(at, rank == 1 ? ",), }" : "), }");
    memset(at, ' ', (size_t)(end - at));
    end[-1] = '\n';
}

static outcome begin_array(const result *r, array_id id, int64_t entries) {
    const array_kind *array = &ARRAY_KINDS[id];
    char header[NPY_HEADER];
    int64_t items = ENTRY_ARRAYS & ONLY(id) ? entries : item_count(r, id) + (id == OFFSETS);
    if (id == EDGE_INDEX)
        npy_header(header, array->kind, array->size, (int64_t[]){2, entries}, 2);
    else if (id == PADDED_ROWS)
        npy_header(header, array->kind, array->size, (int64_t[]){items, r->width}, 2);
    else
        npy_header(header, array->kind, array->size, (int64_t[]){items, r->dims, r->dims},
                   array->rank < 2 ? array->rank + 1 : 3);
    return output_write(id, header, sizeof header);
}

static outcome write_items(const result *r, array_id id, const void *values, int64_t items) {
    return output_write(id, values, (size_t)items * item_size(id, r->dims));
}

static outcome begin_table(const result *r) {
    return npy_begin_rows(r, 0);
}

static outcome write_table(const result *r) {
    for (int i = 0; i < ARRAYS; i++)
        if (has(r, i))
            TRY(write_items(r, i, r->values[i], item_count(r, i)));
    return DONE;
}

disk_use npy_disk_use(const result *r) {
    disk_use use = {0, 0};
    for (int i = 0; i < ARRAYS; i++) {
        if (!has(r, i))
            continue;
        double size = (double)item_size(i, r->dims);
        size *= i == EDGE_INDEX ? 2 : i == PADDED_ROWS ? (double)r->width : 1;
        bool of_entries = ENTRY_ARRAYS & ONLY(i) || i == EDGE_INDEX;
        use.fixed += NPY_HEADER + (of_entries ? 0 : size * (double)(r->rows + 1));
        use.entry += of_entries ? size : 0;
    }
    return use;
}

outcome npy_begin_rows(const result *r, int64_t entries) {
    for (int i = 0; i < ARRAYS; i++)
        if (has(r, i))
            TRY(begin_array(r, i, entries));
    return DONE;
}

/* Each is written with `first` added. */
static outcome write_offsets(const result *r, const int64_t *offsets, int64_t count,
                             int64_t first) {
    enum { BATCH = 1024 };
    int64_t wide[BATCH];
    int32_t narrow[BATCH];
    bool is_narrow = ARRAY_KINDS[OFFSETS].size == sizeof *narrow;
    for (int64_t at = 0; at < count; at += BATCH) {
        int64_t items = count - at < BATCH ? count - at : BATCH;
        for (int64_t k = 0; k < items; k++)
            narrow[k] = (int32_t)(wide[k] = first + offsets[at + k]);
        TRY(write_items(r, OFFSETS, is_narrow ? (const void *)narrow : wide, items));
    }
    return DONE;
}

/* The second line starts after all of the first. */
static outcome write_edges(const result *r, const sheaf_row_chunk *chunk) {
    for (int line = 0; line < 2; line++) {
        int64_t at = line * chunk->totals->needed + chunk->first;
        TRY(output_seek(EDGE_INDEX, NPY_HEADER + at * (int64_t)sizeof(int64_t)));
        TRY(write_items(r, EDGE_INDEX, chunk->edges[line], chunk->count));
    }
    return DONE;
}

static outcome write_indices(const int32_t *indices, int64_t count) {
    return output_write(PADDED_ROWS, indices, (size_t)count * sizeof *indices);
}

static const matrix_writer MATRIX = {.write = write_indices};

outcome npy_write_rows(const result *r, const sheaf_row_chunk *chunk, bool continued) {
    int64_t begun = chunk->rows - continued;
    if (begun) {
        TRY(write_offsets(r, chunk->offsets + continued, begun, chunk->first));
        if (has(r, COUNTS))
            TRY(write_items(r, COUNTS, chunk->counts + continued, begun));
    }
    for (int i = 0; i < ARRAYS; i++)
        if (has(r, i) && ENTRY_ARRAYS & ONLY(i))
            TRY(write_items(r, i, chunk_values(chunk, i), chunk->count));
    if (has(r, EDGE_INDEX))
        TRY(write_edges(r, chunk));
    return has(r, PADDED_ROWS) ? write_padded(&MATRIX, r, chunk, continued) : DONE;
}

outcome npy_end_rows(const result *r, int64_t entries) {
    if (has(r, PADDED_ROWS))
        TRY(end_padded(&MATRIX));
    return write_offsets(r, &entries, 1, 0);
}

const output_format FOLDER_FORMAT = {.begin_table = begin_table,
                                     .write_table = write_table,
                                     .disk_use = npy_disk_use,
                                     .begin_rows = npy_begin_rows,
                                     .write_rows = npy_write_rows,
                                     .end_rows = npy_end_rows};

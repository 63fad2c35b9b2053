/* NPZ: a ZIP archive of NPY arrays, uncompressed. Rows are stored as scipy.sparse.save_npz stores a
 * CSR matrix. Their arrays arrive side by side and an archive holds them in turn, so they go to
 * scratch files first. */
#include "codecs/codecs.h"
#include "output/npy.h"
#include "output/output.h"

#include <string.h>

typedef struct archive {
    zip_member members[ARRAYS + 2];
    int count;
    /* The two arrays that tell SciPy what the others are. */
    char format[NPY_HEADER + 3], shape[NPY_HEADER + 2 * sizeof(int64_t)];
} archive;

static outcome add_scratch(archive *a, const char *name, array_id id) {
    zip_member *member = &a->members[a->count++];
    member->name = name;
    return output_stream(id, &member->file);
}

static outcome add_matrix(archive *a, const result *r) {
    npy_header(a->format, 'S', 3, NULL, 0);
    memcpy(a->format + NPY_HEADER, (char[]){'c', 's', 'r'}, 3);
    npy_header(a->shape, 'i', sizeof(int64_t), &(int64_t){2}, 1);
    memcpy(a->shape + NPY_HEADER, (int64_t[]){r->rows, r->points}, 2 * sizeof(int64_t));
    a->members[a->count++] = (zip_member){"format.npy", NULL, a->format, sizeof a->format};
    a->members[a->count++] = (zip_member){"shape.npy", NULL, a->shape, sizeof a->shape};
    TRY(add_scratch(a, "indptr.npy", OFFSETS));
    return add_scratch(a, "data.npy", DISTANCES);
}

static outcome pack(const result *r) {
    archive a = {0};
    if (has(r, OFFSETS))
        TRY(add_matrix(&a, r));
    for (int i = 0; i < ARRAYS; i++)
        if (has(r, i) && i != OFFSETS && i != DISTANCES)
            TRY(add_scratch(&a, ARRAY_KINDS[i].name, i));
    return write_zip(a.members, a.count);
}

static outcome write_table(const result *r) {
    TRY(write_whole_table(&FOLDER_FORMAT, r));
    return pack(r);
}

/* A matrix needs a value for each entry. With no distances, true takes their place. */
static outcome write_trues(int64_t entries) {
    char block[1 << 16];
    npy_header(block, 'b', 1, &entries, 1);
    TRY(output_write(DISTANCES, block, NPY_HEADER));
    memset(block, 1, sizeof block);
    for (int64_t left = entries; left > 0; left -= (int64_t)sizeof block)
        TRY(output_write(DISTANCES, block,
                         (size_t)left < sizeof block ? (size_t)left : sizeof block));
    return DONE;
}

/* SciPy widens the indices to match the offsets, and scikit-learn takes only 32 bits. */
static outcome begin_rows(const result *r, int64_t entries) {
    narrow_offsets(entries);
    return npy_begin_rows(r, entries);
}

static outcome end_rows(const result *r, int64_t entries) {
    TRY(npy_end_rows(r, entries));
    if (!has(r, DISTANCES))
        TRY(write_trues(entries));
    return pack(r);
}

static disk_use use_twice(const result *r) {
    disk_use once = npy_disk_use(r);
    return (disk_use){2 * once.fixed, 2 * (once.entry + !has(r, DISTANCES))};
}

const output_format NPZ_FORMAT = {.extension = ".npz",
                                  .missing = ZIP_MISSING,
                                  .write_table = write_table,
                                  .disk_use = use_twice,
                                  .begin_rows = begin_rows,
                                  .write_rows = npy_write_rows,
                                  .end_rows = end_rows};

/* NPZ: a ZIP archive of NPY arrays, uncompressed. Rows are stored as scipy.sparse.save_npz stores a
 * CSR matrix. Their arrays arrive side by side and an archive holds them in turn, so they go to
 * scratch files first. libzip turns to ZIP64 for whatever passes 4 GiB. */
#include "output/npy.h"
#include "output/output.h"

#if !SHEAF_BUILT_WITH_ZIP

const output_format NPZ_FORMAT = {.extension = ".npz",
                                  .missing = "this sheaf was built without libzip; install it "
                                             "(libzip-dev) and build again, or name a folder"};

#else

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

/* The archive's file. With its own, libzip would leave a temporary one behind on Ctrl-C. */
typedef struct destination {
    FILE *stream;
    zip_error_t error;
} destination;

static zip_int64_t checked(destination *d, bool done, zip_int64_t value) {
    if (!done)
        zip_error_set(&d->error, ZIP_ER_WRITE, errno);
    return done ? value : -1;
}

static zip_int64_t serve(void *state, void *data, zip_uint64_t length, zip_source_cmd_t command) {
    destination *d = state;
    const zip_source_args_seek_t *seek = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT: /* There is no earlier archive to read. */
        zip_error_set(&d->error, ZIP_ER_READ, ENOENT);
        return -1;
    case ZIP_SOURCE_WRITE:
        return checked(d, fwrite(data, 1, length, d->stream) == length, (zip_int64_t)length);
    case ZIP_SOURCE_SEEK_WRITE:
        return checked(d, fseeko(d->stream, seek->offset, seek->whence) == 0, 0);
    case ZIP_SOURCE_TELL_WRITE:
        return ftello(d->stream);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&d->error, data, length);
    default: /* Beginning, committing and taking back are the output's job. */
        return 0;
    }
}

static outcome refuse(zip_error_t *error) {
    if (zip_error_system_type(error) == ZIP_ET_SYS && zip_error_code_system(error))
        return output_failure(WHOLE_FILE, zip_error_code_system(error));
    return FAIL("-o: cannot write the archive: %s", zip_error_strerror(error));
}

static outcome add(zip_t *archive, const char *name, zip_source_t *source) {
    /* ZIP's times are local. Noon on its first day is the same bytes on every run. */
    time_t epoch = mktime(&(struct tm){.tm_year = 80, .tm_mday = 1, .tm_hour = 12, .tm_isdst = -1});
    zip_int64_t index = source ? zip_file_add(archive, name, source, 0) : -1;
    if (index < 0)
        zip_source_free(source);
    if (index < 0 || zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) ||
        zip_file_set_mtime(archive, (zip_uint64_t)index, epoch, 0))
        return refuse(zip_get_error(archive));
    return DONE;
}

static outcome add_scratch(zip_t *archive, const char *name, array_id id) {
    FILE *stream = NULL;
    TRY(output_stream(id, &stream));
    /* libzip closes the stream that it is given. */
    FILE *copy = fdopen(dup(fileno(stream)), "r");
    if (!copy)
        return output_failure(id, errno);
    rewind(copy);
    zip_source_t *source = zip_source_filep(archive, copy, 0, -1);
    if (!source)
        fclose(copy);
    return add(archive, name, source);
}

/* The arrays that tell SciPy what the others are. libzip reads them as the archive closes. */
typedef struct matrix_labels {
    char format[NPY_HEADER + 3], shape[NPY_HEADER + 2 * sizeof(int64_t)];
} matrix_labels;

static outcome add_matrix(zip_t *archive, const result *r, matrix_labels *labels) {
    npy_header(labels->format, 'S', 3, NULL, 0);
    memcpy(labels->format + NPY_HEADER, (char[]){'c', 's', 'r'}, 3);
    npy_header(labels->shape, 'i', sizeof(int64_t), &(int64_t){2}, 1);
    memcpy(labels->shape + NPY_HEADER, (int64_t[]){r->rows, r->points}, 2 * sizeof(int64_t));
    TRY(add(archive, "format.npy",
            zip_source_buffer(archive, labels->format, sizeof labels->format, 0)));
    TRY(add(archive, "shape.npy",
            zip_source_buffer(archive, labels->shape, sizeof labels->shape, 0)));
    TRY(add_scratch(archive, "indptr.npy", OFFSETS));
    return add_scratch(archive, "data.npy", DISTANCES);
}

static outcome fill(zip_t *archive, const result *r) {
    matrix_labels labels;
    if (has(r, OFFSETS))
        TRY(add_matrix(archive, r, &labels));
    for (int i = 0; i < ARRAYS; i++)
        if (has(r, i) && i != OFFSETS && i != DISTANCES)
            TRY(add_scratch(archive, ARRAY_KINDS[i].name, i));
    return zip_close(archive) ? refuse(zip_get_error(archive)) : DONE;
}

static outcome pack(const result *r) {
    destination d = {0};
    TRY(output_stream(WHOLE_FILE, &d.stream));
    zip_error_t error = {0};
    zip_source_t *source = zip_source_function_create(serve, &d, &error);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_CREATE, &error) : NULL;
    outcome packed = archive ? fill(archive, r) : refuse(&error);
    if (!archive)
        zip_source_free(source);
    else if (packed != DONE)
        zip_discard(archive);
    zip_error_fini(&error);
    return packed;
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
                                  .write_table = write_table,
                                  .disk_use = use_twice,
                                  .begin_rows = begin_rows,
                                  .write_rows = npy_write_rows,
                                  .end_rows = end_rows};

#endif

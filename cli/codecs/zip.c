/* ZIP archives by libzip, which turns to ZIP64 for whatever passes 4 GiB. */
#include "codecs/codecs.h"
#include "output/output.h"

#if !SHEAF_BUILT_WITH_ZIP

const char ZIP_MISSING[] = "this sheaf was built without libzip; install it (libzip-dev) and build "
                           "again, or name a folder";

outcome write_zip(const zip_member *members, int count) {
    (void)members, (void)count;
    return FAIL("-o: %s", ZIP_MISSING);
}

#else

#include <errno.h>
#include <unistd.h>
#include <zip.h>

const char ZIP_MISSING[] = "";

/* The archive's file. With its own, libzip would leave a temporary one behind on Ctrl-C. */
typedef struct destination {
    zip_uint64_t offset, size;
    outcome written; /* A failure has been reported. */
    zip_error_t error;
} destination;

static zip_int64_t checked(destination *d, zip_int64_t value) {
    if (d->written != DONE)
        zip_error_set(&d->error, ZIP_ER_WRITE, 0);
    return d->written == DONE ? value : -1;
}

static zip_int64_t write_bytes(destination *d, const void *bytes, zip_uint64_t count) {
    if (d->written == DONE)
        d->written = output_write(WHOLE_FILE, bytes, count);
    d->offset += count;
    d->size = d->offset > d->size ? d->offset : d->size;
    return checked(d, (zip_int64_t)count);
}

static zip_int64_t seek(destination *d, void *arguments, zip_uint64_t length) {
    zip_int64_t offset =
        zip_source_seek_compute_offset(d->offset, d->size, arguments, length, &d->error);
    if (offset < 0)
        return -1;
    if (d->written == DONE)
        d->written = output_seek(WHOLE_FILE, offset);
    d->offset = (zip_uint64_t)offset;
    return checked(d, 0);
}

static zip_int64_t serve(void *state, void *data, zip_uint64_t length, zip_source_cmd_t command) {
    destination *d = state;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT: /* There is no earlier archive to read. */
        zip_error_set(&d->error, ZIP_ER_READ, ENOENT);
        return -1;
    case ZIP_SOURCE_WRITE:
        return write_bytes(d, data, length);
    case ZIP_SOURCE_SEEK_WRITE:
        return seek(d, data, length);
    case ZIP_SOURCE_TELL_WRITE:
        return (zip_int64_t)d->offset;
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

static outcome open_member(zip_t *archive, const zip_member *member, zip_source_t **source) {
    if (!member->file) {
        *source = zip_source_buffer(archive, member->bytes, member->count, 0);
        return *source ? DONE : refuse(zip_get_error(archive));
    }
    /* libzip closes the stream that it is given. */
    FILE *copy = fdopen(dup(fileno(member->file)), "r");
    if (!copy)
        return output_failure(WHOLE_FILE, errno);
    rewind(copy);
    *source = zip_source_filep(archive, copy, 0, -1);
    if (!*source)
        fclose(copy);
    return *source ? DONE : refuse(zip_get_error(archive));
}

static outcome add(zip_t *archive, const zip_member *member) {
    /* ZIP's times are local. Noon on its first day is the same bytes on every run. */
    time_t epoch = mktime(&(struct tm){.tm_year = 80, .tm_mday = 1, .tm_hour = 12, .tm_isdst = -1});
    zip_source_t *source = NULL;
    TRY(open_member(archive, member, &source));
    zip_int64_t index = zip_file_add(archive, member->name, source, 0);
    if (index < 0)
        zip_source_free(source);
    if (index < 0 || zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) ||
        zip_file_set_mtime(archive, (zip_uint64_t)index, epoch, 0))
        return refuse(zip_get_error(archive));
    return DONE;
}

static outcome fill(zip_t *archive, const destination *d, const zip_member *members, int count) {
    for (int i = 0; i < count; i++)
        TRY(add(archive, &members[i]));
    if (zip_close(archive) == 0)
        return DONE;
    return d->written == DONE ? refuse(zip_get_error(archive)) : d->written;
}

outcome write_zip(const zip_member *members, int count) {
    destination d = {.written = DONE};
    zip_error_t error = {0};
    zip_source_t *source = zip_source_function_create(serve, &d, &error);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_CREATE, &error) : NULL;
    outcome packed = zip ? fill(zip, &d, members, count) : refuse(&error);
    if (!zip)
        zip_source_free(source);
    else if (packed != DONE)
        zip_discard(zip);
    zip_error_fini(&error);
    return packed;
}

#endif

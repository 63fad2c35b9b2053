/* What both ways of writing share. The fields are described by the Extra Bytes record of LAS 1.4,
 * which readers honour in earlier versions too. */
#include "io/las/write.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

enum { AT_TYPE = 2, AT_OPTIONS = 3, AT_NAME = 4 };
enum { UNDOCUMENTED = 0, LAS_INT32 = 6, LAS_INT64 = 8, LAS_DOUBLE = 10, LAST_TYPE = 30 };

/* The size of undocumented bytes takes the place of the options. laspy reads its bits from 8 up as
 * options all the same, and fails. */
enum { UNDOCUMENTED_PIECE = 7 };

void sheaf_las_store(uint8_t *bytes, size_t size, uint64_t value) {
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(value >> 8 * i);
}

void sheaf_las_sign(uint8_t *header) {
    strncpy((char *)header + AT_SOFTWARE, "sheaf " SHEAF_VERSION, LAS_NAME);
}

sheaf_status sheaf_las_failure(const sheaf_las_writer *w) {
    char text[200];
    int cause = errno;
    sheaf_error_set(w->error, "cannot write LAS: %s", strerror_r(cause, text, sizeof text));
    errno = cause;
    return SHEAF_ERROR_IO;
}

sheaf_status sheaf_las_put(const sheaf_las_writer *w, const void *bytes, size_t count) {
    return fwrite(bytes, 1, count, w->file) == count ? SHEAF_OK : sheaf_las_failure(w);
}

sheaf_status sheaf_las_put_record(const sheaf_las_writer *w, const char *user, int id,
                                  const char *description, const void *content, size_t length) {
    uint8_t header[RECORD_HEADER] = {0};
    snprintf((char *)header + AT_USER, AT_ID - AT_USER, "%s", user);
    sheaf_las_store(header + AT_ID, 2, (uint64_t)id);
    sheaf_las_store(header + AT_LENGTH, 2, length);
    snprintf((char *)header + RECORD_HEADER - LAS_NAME, LAS_NAME, "%s", description);
    SHEAF_TRY(sheaf_las_put(w, header, sizeof header));
    return sheaf_las_put(w, content, length);
}

static size_t field_size(const sheaf_las_field *f) {
    return f->type == SHEAF_INT32 ? sizeof(int32_t) : sizeof(int64_t);
}

/* The bytes of a point that the descriptors account for, or SIZE_MAX if they make no sense. */
static size_t described_bytes(const sheaf_las_writer *w) {
    /* Types from 11 are pairs and triples of the first ten. */
    static const size_t SIZES[] = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
    size_t bytes = 0;
    for (size_t at = 0; at < w->length; at += DESCRIPTOR) {
        const uint8_t *descriptor = w->descriptors + at;
        if (at + DESCRIPTOR > w->length || descriptor[AT_TYPE] > LAST_TYPE)
            return SIZE_MAX;
        size_t type = descriptor[AT_TYPE];
        bytes += type ? SIZES[(type - 1) % 10] * ((type - 1) / 10 + 1) : descriptor[AT_OPTIONS];
    }
    return bytes;
}

static bool is_taken(const sheaf_las_writer *w, const char *name) {
    for (size_t at = 0; at < w->length; at += DESCRIPTOR)
        if (strncasecmp((const char *)w->descriptors + at + AT_NAME, name, LAS_NAME) == 0)
            return true;
    return false;
}

/* An attribute of the source keeps its name, and a new one with the same name gets a number. */
static sheaf_status add_descriptor(sheaf_las_writer *w, const char *stem, int type,
                                   size_t options) {
    if (w->length + DESCRIPTOR > sizeof w->descriptors)
        return SHEAF_FAIL(w->error, SHEAF_ERROR_LIMIT,
                          "there are more extra attributes than LAS can describe");
    char name[LAS_NAME] = {0};
    snprintf(name, sizeof name, "%.20s", stem);
    for (int number = 2; is_taken(w, name); number++)
        snprintf(name, sizeof name, "%.19s_%d", stem, number);
    uint8_t *descriptor = memset(w->descriptors + w->length, 0, DESCRIPTOR);
    descriptor[AT_TYPE] = (uint8_t)type;
    descriptor[AT_OPTIONS] = (uint8_t)options;
    memcpy(descriptor + AT_NAME, name, sizeof name);
    w->length += DESCRIPTOR;
    return SHEAF_OK;
}

sheaf_status sheaf_las_describe(sheaf_las_writer *w, size_t present) {
    /* The specification voids a record that describes more bytes than there are. */
    if (described_bytes(w) > present)
        w->length = 0;
    for (size_t left = present - described_bytes(w), size; left; left -= size) {
        size = left < UNDOCUMENTED_PIECE ? left : UNDOCUMENTED_PIECE;
        SHEAF_TRY(add_descriptor(w, "undocumented", UNDOCUMENTED, size));
    }
    for (int32_t i = 0; i < w->options.field_count; i++) {
        const sheaf_las_field *f = &w->options.fields[i];
        int type = f->type == SHEAF_FLOAT64 ? LAS_DOUBLE
                   : f->type == SHEAF_INT32 ? LAS_INT32
                                            : LAS_INT64;
        SHEAF_TRY(add_descriptor(w, f->name, type, 0));
        w->added += field_size(f);
    }
    return SHEAF_OK;
}

sheaf_status sheaf_las_put_descriptors(const sheaf_las_writer *w) {
    return sheaf_las_put_record(w, SPEC_USER, EXTRA_BYTES_ID, "Extra Bytes", w->descriptors,
                                w->length);
}

sheaf_status sheaf_las_put_point(const sheaf_las_writer *w, int64_t point, const uint8_t *record,
                                 size_t size) {
    uint8_t added[UINT16_MAX / DESCRIPTOR * sizeof(uint64_t)], *at = added;
    for (int32_t i = 0; i < w->options.field_count; i++) {
        const sheaf_las_field *f = &w->options.fields[i];
        size_t bytes = field_size(f);
        const uint8_t *value =
            (const uint8_t *)f->values + point * (f->stride ? f->stride : (int64_t)bytes);
        sheaf_las_store(at, bytes, sheaf_load_bits(value, bytes, BYTE_ORDER == BIG_ENDIAN));
        at += bytes;
    }
    SHEAF_TRY(sheaf_las_put(w, record, size));
    return sheaf_las_put(w, added, w->added);
}

/* What a new file and a copy share: the fields, the order of a file's parts, and the header's
 * counts and bounds. */
#include "io/las/write.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

enum { UNDOCUMENTED = 0, LAS_INT32 = 6, LAS_INT64 = 8, LAS_DOUBLE = 10, LASZIP_ID = 22204 };

/* The size of undocumented bytes takes the place of the options. laspy reads its bits from 8 up as
 * options all the same, and fails. */
enum { UNDOCUMENTED_PIECE = 7 };

sheaf_status sheaf_las_put_record(sheaf_las_writer *l, const char *user, int id,
                                  const char *description, const void *content, size_t length) {
    uint8_t header[RECORD_HEADER] = {0};
    snprintf((char *)header + AT_USER, AT_ID - AT_USER, "%s", user);
    sheaf_store_bits(header + AT_ID, 2, (uint64_t)id);
    sheaf_store_bits(header + AT_LENGTH, 2, length);
    snprintf((char *)header + RECORD_HEADER - LAS_NAME, LAS_NAME, "%s", description);
    l->records++;
    SHEAF_TRY(sheaf_writing_put(l->w, header, sizeof header));
    return sheaf_writing_put(l->w, content, length);
}

sheaf_status sheaf_las_store_position(sheaf_las_writer *l, size_t at, size_t size) {
    off_t position = ftello(l->w->file);
    if (position < 0)
        return sheaf_writing_failure(l->w);
    if (size < sizeof position && position > UINT32_MAX)
        return SHEAF_FAIL(l->w->error, SHEAF_ERROR_LIMIT,
                          "the variable-length records leave no room for another");
    sheaf_store_bits(l->header + at, size, (uint64_t)position);
    return SHEAF_OK;
}

static sheaf_status refuse_fields(const sheaf_las_writer *l, const char *cause) {
    return l->w->copies ? SHEAF_REFUSE(&l->w->first->in, SHEAF_ERROR_FORMAT, "%s", cause)
                        : SHEAF_FAIL(l->w->error, SHEAF_ERROR_LIMIT, "%s", cause);
}

static bool is_taken(const sheaf_las_descriptors *all, const char *name) {
    for (size_t at = 0; at < all->length; at += DESCRIPTOR)
        if (strncasecmp((const char *)all->bytes + at + AT_NAME, name, LAS_NAME) == 0)
            return true;
    return false;
}

/* An attribute of the source keeps its name, and a new one with the same name gets a number,
 * from `number` on. */
static sheaf_status add_descriptor(sheaf_las_writer *l, const char *stem, int type, size_t options,
                                   unsigned short number) {
    sheaf_las_descriptors *all = &l->descriptors;
    if (all->length + DESCRIPTOR > sizeof all->bytes)
        return refuse_fields(l, "there are more extra attributes than LAS can describe");
    char name[LAS_NAME] = {0};
    snprintf(name, sizeof name, "%.*s", SHEAF_MAX_FIELD_NAME, stem);
    for (; is_taken(all, name); number++)
        snprintf(name, sizeof name, "%.25s_%hu", stem, number);
    uint8_t *descriptor = memset(all->bytes + all->length, 0, DESCRIPTOR);
    descriptor[AT_TYPE] = (uint8_t)type;
    descriptor[AT_OPTIONS] = (uint8_t)options;
    memcpy(descriptor + AT_NAME, name, sizeof name);
    all->length += DESCRIPTOR;
    return SHEAF_OK;
}

static sheaf_status describe_fields(sheaf_las_writer *l) {
    const sheaf_write_options *options = &l->w->options;
    size_t left = l->own_size - sheaf_las_point_size(l->format);
    left -= sheaf_las_described_bytes(&l->descriptors);
    for (unsigned short piece = 1; left; piece++) {
        size_t size = left < UNDOCUMENTED_PIECE ? left : UNDOCUMENTED_PIECE;
        SHEAF_TRY(add_descriptor(l, "undocumented", UNDOCUMENTED, size, piece < 2 ? 2 : piece));
        left -= size;
    }
    l->size = l->own_size;
    for (int32_t i = 0; i < options->field_count; i++) {
        const sheaf_write_field *f = &options->fields[i];
        int type = f->type == SHEAF_FLOAT64 ? LAS_DOUBLE
                   : f->type == SHEAF_INT32 ? LAS_INT32
                                            : LAS_INT64;
        SHEAF_TRY(add_descriptor(l, f->name, type, 0, 2));
        l->size += sheaf_field_size(f);
    }
    if (l->size > sizeof l->record)
        return refuse_fields(l, "the points have no room for more attributes");
    return SHEAF_OK;
}

static bool compresses(const sheaf_las_writer *l) {
    return l->w->options.format == SHEAF_FILE_LAZ;
}

sheaf_status sheaf_las_put_point(sheaf_las_writer *l, int64_t point) {
    uint8_t *at = l->record + l->own_size;
    for (int32_t i = 0; i < l->w->options.field_count; i++) {
        const sheaf_write_field *f = &l->w->options.fields[i];
        size_t bytes = sheaf_field_size(f);
        sheaf_store_bits(
            at, bytes,
            sheaf_load_bits(sheaf_field_value(f, point), bytes, BYTE_ORDER == BIG_ENDIAN));
        at += bytes;
    }
    for (size_t axis = 0; axis < SHEAF_AXES; axis++) {
        int32_t step = (int32_t)sheaf_load_bits(l->record + 4 * axis, 4, false);
        l->least[axis] = l->count && l->least[axis] < step ? l->least[axis] : step;
        l->greatest[axis] = l->count && l->greatest[axis] > step ? l->greatest[axis] : step;
    }
    l->count++;
    l->returns[l->record[AT_RETURNS] & (l->format < FIRST_WIDE_FORMAT ? 0x07 : 0x0F)]++;
    return compresses(l) ? sheaf_laz_write(&l->laz, l->format, l->record)
                         : sheaf_writing_put(l->w, l->record, l->size);
}

static void store_counts_and_bounds(sheaf_las_writer *l) {
    uint8_t *header = l->header;
    bool has_wide = header[AT_MINOR] >= 4, has_legacy = !has_wide || l->format < FIRST_WIDE_FORMAT;
    for (size_t n = 0; n <= RETURNS; n++) {
        uint64_t count = n ? l->returns[n] : l->count;
        if (n <= LEGACY_RETURNS)
            sheaf_store_bits(header + AT_LEGACY_COUNT + 4 * n, 4, has_legacy ? count : 0);
        if (has_wide)
            sheaf_store_bits(header + AT_COUNT + 8 * n, 8, count);
    }
    for (size_t axis = 0; axis < SHEAF_AXES; axis++) {
        double scale = sheaf_load(header + AT_SCALES + 8 * axis, SHEAF_F64, false);
        double shift = sheaf_load(header + AT_SHIFTS + 8 * axis, SHEAF_F64, false);
        double one = l->least[axis] * scale + shift, other = l->greatest[axis] * scale + shift;
        sheaf_store(header + AT_BOUNDS + 16 * axis, SHEAF_F64, fmax(one, other));
        sheaf_store(header + AT_BOUNDS + 16 * axis + 8, SHEAF_F64, fmin(one, other));
    }
}

static sheaf_status rewrite_header(sheaf_las_writer *l) {
    strncpy((char *)l->header + AT_SOFTWARE, "sheaf " SHEAF_VERSION, LAS_NAME);
    sheaf_store_bits(l->header + AT_RECORD_COUNT, 4, l->records);
    l->header[AT_FORMAT] = (uint8_t)(l->format | (compresses(l) ? LASZIP_BIT : 0));
    sheaf_store_bits(l->header + AT_POINT_SIZE, 2, l->size);
    if (fseeko(l->w->file, 0, SEEK_SET))
        return sheaf_writing_failure(l->w);
    return sheaf_writing_put(l->w, l->header, l->header_size);
}

/* The points start with the offset of their table of chunks, which moves with them. */
static sheaf_status put_compressed(const sheaf_las_writer *l) {
    const sheaf_laz_writer *laz = &l->laz;
    uint8_t table[sizeof(uint64_t)];
    sheaf_store_bits(table, sizeof table,
                     laz->table + sheaf_load_bits(l->header + AT_POINTS_START, 4, false));
    SHEAF_TRY(sheaf_writing_put(l->w, table, sizeof table));
    return sheaf_writing_put(l->w, laz->points + sizeof table, laz->points_size - sizeof table);
}

sheaf_status sheaf_las_put_file(sheaf_las_writer *l, const sheaf_las_content *content) {
    const sheaf_writing *w = l->w;
    SHEAF_TRY(describe_fields(l));
    if (compresses(l))
        SHEAF_TRY(sheaf_laz_begin(&l->laz, l->format, l->size, w->error));
    if (!w->file)
        return SHEAF_OK;
    /* LASzip's record comes before the points, but is known only after them. */
    if (compresses(l)) {
        SHEAF_TRY(sheaf_writing_each(w, content->put_point, content->data));
        SHEAF_TRY(sheaf_laz_finish(&l->laz));
    }
    SHEAF_TRY(sheaf_writing_put(w, l->header, l->header_size));
    SHEAF_TRY(content->put_records(content->data));
    if (l->descriptors.length)
        SHEAF_TRY(sheaf_las_put_record(l, SPEC_USER, EXTRA_BYTES_ID, "Extra Bytes",
                                       l->descriptors.bytes, l->descriptors.length));
    if (compresses(l))
        SHEAF_TRY(sheaf_las_put_record(l, LASZIP_USER, LASZIP_ID, "LASzip", l->laz.coding,
                                       l->laz.coding_size));
    if (content->put_padding)
        SHEAF_TRY(content->put_padding(content->data));
    SHEAF_TRY(sheaf_las_store_position(l, AT_POINTS_START, 4));
    SHEAF_TRY(compresses(l) ? put_compressed(l)
                            : sheaf_writing_each(w, content->put_point, content->data));
    if (content->put_ending)
        SHEAF_TRY(content->put_ending(content->data));
    if (!content->counted)
        store_counts_and_bounds(l);
    return rewrite_header(l);
}

sheaf_status sheaf_write_las(const sheaf_writing *w) {
    sheaf_las_writer *l = calloc(1, sizeof *l);
    if (!l)
        return SHEAF_FAIL(w->error, SHEAF_ERROR_MEMORY, "out of memory for %zu bytes", sizeof *l);
    l->w = w;
    sheaf_status status = w->copies ? sheaf_las_write_copy(l) : sheaf_las_write_new(l);
    int cause = errno;
    sheaf_laz_discard(&l->laz);
    free(l);
    errno = cause;
    return status;
}

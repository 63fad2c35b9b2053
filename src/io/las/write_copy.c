/* A LAS or LAZ source is copied, byte for byte but for what the new fields change: its version,
 * coordinate system, attributes and waveforms all stay. The header is written again at the end,
 * when the new offsets are known. */
#include "io/las/laz_records.h"
#include "io/las/write.h"

#include <stdlib.h>

enum { INTERNAL_WAVEFORMS = 1 << 1 };

typedef struct source {
    sheaf_las_writer *writer;
    sheaf_input in;
    sheaf_laz_reader laz;
    uint8_t header[UINT16_MAX], point[UINT16_MAX];
    size_t header_size, point_size;
    int format;
    uint64_t points_start, waveforms_start, mislabelled;
} source;

/* Variable-length records, one after another. */
typedef struct record_run {
    bool extended;
    uint64_t start, count, limit; /* They must end by `limit`. */
    uint64_t end, kept;           /* Set by a walk. */
} record_run;

static sheaf_status malformed(const source *s, const char *cause) {
    return SHEAF_MALFORMED(&s->in, "%s, so it cannot be copied", cause);
}

/* Makes the bytes readable at s->in.next. */
static sheaf_status reach(source *s, uint64_t at, size_t count) {
    return sheaf_input_need_at(&s->in, at, count, "a part that is to be copied");
}

static sheaf_status read_at(source *s, uint64_t at, void *bytes, size_t count) {
    SHEAF_TRY(reach(s, at, count));
    memcpy(bytes, s->in.next, count);
    return SHEAF_OK;
}

static sheaf_status copy_bytes(source *s, uint64_t at, uint64_t end) {
    for (size_t count; at < end; at += count) {
        count = end - at < SHEAF_INPUT_BUFFER ? end - at : SHEAF_INPUT_BUFFER;
        SHEAF_TRY(reach(s, at, count));
        SHEAF_TRY(sheaf_las_put(s->writer, s->in.next, count));
    }
    return SHEAF_OK;
}

/* Puts the output's length so far in the header. */
static sheaf_status store_position(source *s, size_t at, size_t size) {
    off_t position = ftello(s->writer->file);
    if (position < 0)
        return sheaf_las_failure(s->writer);
    if (size < sizeof position && position > UINT32_MAX)
        return malformed(s, "its variable-length records leave no room for another");
    sheaf_las_store(s->header + at, size, (uint64_t)position);
    return SHEAF_OK;
}

static bool is_extra_bytes(const uint8_t *record) {
    return sheaf_las_is_from(record, SPEC_USER) &&
           sheaf_load_bits(record + AT_ID, 2, false) == EXTRA_BYTES_ID;
}

/* These locate compressed chunks, and would mislead a reader of the plain file. */
static bool is_about_chunks(const uint8_t *record) {
    return sheaf_las_is_from(record, LASZIP_USER) || sheaf_las_is_from(record, "copc");
}

static sheaf_status take_descriptors(source *s, uint64_t at, uint64_t length) {
    sheaf_las_writer *w = s->writer;
    if (length > sizeof w->descriptors - w->length)
        return malformed(s, "it describes too many extra attributes");
    SHEAF_TRY(read_at(s, at, w->descriptors + w->length, length));
    w->length += length;
    return SHEAF_OK;
}

/* The first walk gathers the descriptors, and the second copies the other records. */
static sheaf_status walk(source *s, record_run *run, bool copying) {
    size_t header_size = run->extended ? EXTENDED_HEADER : RECORD_HEADER;
    run->end = run->start;
    run->kept = 0;
    for (uint64_t i = 0; i < run->count; i++) {
        uint8_t record[EXTENDED_HEADER];
        uint64_t at = run->end, content = at + header_size;
        SHEAF_TRY(read_at(s, at, record, header_size));
        uint64_t length = sheaf_load_bits(record + AT_LENGTH, run->extended ? 8 : 2, false);
        if (content > run->limit || length > run->limit - content)
            return malformed(s, "a variable-length record is longer than its place");
        run->end = content + length;
        if (is_extra_bytes(record) && !copying)
            SHEAF_TRY(take_descriptors(s, content, length));
        if (sheaf_las_is_from(record, LASZIP_USER) && !run->extended) {
            SHEAF_TRY(reach(s, content, length));
            s->mislabelled = sheaf_laszip_find_mislabelled(&s->in, length);
        }
        if (is_extra_bytes(record) || is_about_chunks(record) || !copying)
            continue;
        if (run->extended && at == s->waveforms_start) {
            SHEAF_TRY(store_position(s, AT_WAVEFORMS_START, 8));
            s->waveforms_start = 0;
        }
        SHEAF_TRY(copy_bytes(s, at, run->end));
        run->kept++;
    }
    return SHEAF_OK;
}

static sheaf_status read_header(source *s) {
    uint8_t *header = s->header;
    SHEAF_TRY(read_at(s, 0, header, HEADER_1_0));
    s->header_size = sheaf_load_bits(header + AT_HEADER_SIZE, 2, false);
    SHEAF_TRY(read_at(s, 0, header, s->header_size));
    s->format = header[AT_FORMAT] & ~COMPRESSED;
    s->point_size = sheaf_load_bits(header + AT_POINT_SIZE, 2, false);
    s->points_start = sheaf_load_bits(header + AT_POINTS_START, 4, false);
    if (header[AT_MINOR] >= 3 && header[AT_ENCODING] & INTERNAL_WAVEFORMS)
        s->waveforms_start = sheaf_load_bits(header + AT_WAVEFORMS_START, 8, false);

    /* The reader has checked all this, in the file as it was then. */
    uint64_t count = sheaf_load_bits(header + AT_LEGACY_COUNT, 4, false);
    if (!count && header[AT_MINOR] >= 4)
        count = sheaf_load_bits(header + AT_COUNT, 8, false);
    if (memcmp(header, "LASF", 4) != 0 || count != (uint64_t)s->writer->options.points.count ||
        s->format >= POINT_FORMATS || s->point_size < sheaf_las_point_size(s->format))
        return malformed(s, "it does not hold the points that were read from it");
    return SHEAF_OK;
}

static sheaf_status copy_points(source *s, bool compressed) {
    if (compressed)
        SHEAF_TRY(sheaf_laz_open(&s->laz, &s->in, s->mislabelled));
    for (int64_t i = 0; i < s->writer->options.points.count; i++) {
        SHEAF_TRY(compressed
                      ? sheaf_laz_read(&s->laz, s->format, s->point, s->point_size)
                      : read_at(s, s->points_start + i * s->point_size, s->point, s->point_size));
        SHEAF_TRY(sheaf_las_put_point(s->writer, i, s->point, s->point_size));
    }
    return SHEAF_OK;
}

static sheaf_status copy_extended_records(source *s, record_run *extended) {
    if (extended->count) {
        SHEAF_TRY(store_position(s, AT_EXTENDED_START, 8));
        SHEAF_TRY(walk(s, extended, true));
        sheaf_las_store(s->header + AT_EXTENDED_COUNT, 4, extended->kept);
        if (!extended->kept)
            sheaf_las_store(s->header + AT_EXTENDED_START, 8, 0);
    }
    /* In LAS 1.3 the waveforms are an extended record that no count includes. */
    record_run waveforms = {true, s->waveforms_start, s->waveforms_start != 0, INT64_MAX, 0, 0};
    return walk(s, &waveforms, true);
}

static sheaf_status rewrite_header(source *s, uint64_t records) {
    sheaf_las_sign(s->header);
    sheaf_las_store(s->header + AT_RECORD_COUNT, 4, records);
    s->header[AT_FORMAT] = (uint8_t)s->format;
    sheaf_las_store(s->header + AT_POINT_SIZE, 2, s->point_size + s->writer->added);
    if (fseeko(s->writer->file, 0, SEEK_SET))
        return sheaf_las_failure(s->writer);
    return sheaf_las_put(s->writer, s->header, s->header_size);
}

static sheaf_status copy(source *s) {
    SHEAF_TRY(read_header(s));
    const uint8_t *header = s->header;
    record_run records = {.start = s->header_size,
                          .count = sheaf_load_bits(header + AT_RECORD_COUNT, 4, false),
                          .limit = s->points_start};
    record_run extended = {
        .extended = true,
        .start = sheaf_load_bits(header + AT_EXTENDED_START, 8, false),
        .count = header[AT_MINOR] >= 4 ? sheaf_load_bits(header + AT_EXTENDED_COUNT, 4, false) : 0,
        .limit = INT64_MAX};
    SHEAF_TRY(walk(s, &records, false));
    SHEAF_TRY(walk(s, &extended, false));
    SHEAF_TRY(sheaf_las_describe(s->writer, s->point_size - sheaf_las_point_size(s->format)));
    if (s->point_size + s->writer->added > UINT16_MAX)
        return malformed(s, "its points have no room for more attributes");

    SHEAF_TRY(sheaf_las_put(s->writer, header, s->header_size));
    SHEAF_TRY(walk(s, &records, true));
    SHEAF_TRY(sheaf_las_put_descriptors(s->writer));
    SHEAF_TRY(copy_bytes(s, records.end, s->points_start)); /* LAS 1.0 has a signature here. */
    SHEAF_TRY(store_position(s, AT_POINTS_START, 4));
    SHEAF_TRY(copy_points(s, header[AT_FORMAT] & COMPRESSED));
    SHEAF_TRY(copy_extended_records(s, &extended));
    return rewrite_header(s, records.kept + 1);
}

sheaf_status sheaf_las_copy(sheaf_las_writer *w) {
    source *s = calloc(1, sizeof *s);
    if (!s)
        return SHEAF_FAIL(w->error, SHEAF_ERROR_MEMORY, "out of memory for %zu bytes", sizeof *s);
    s->writer = w;
    sheaf_status status = sheaf_input_open(&s->in, w->options.source, w->error);
    if (status == SHEAF_OK)
        status = copy(s);
    sheaf_laz_close(&s->laz);
    sheaf_input_close(&s->in);
    free(s);
    return status;
}

/* A LAS or LAZ source is copied, byte for byte but for what the new fields change: its version,
 * coordinate system, attributes and waveforms all stay. The header is written again at the end,
 * when the new offsets are known. */
#include "output/las.h"
#include "output/laz.h"
#include "output/output.h"

#include <errno.h>
#include <string.h>

enum { COMPRESSED = 0xC0, INTERNAL_WAVEFORMS = 1 << 1 };

/* A record of each point format, without extra bytes. */
static const size_t POINT_SIZES[] = {20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67};

typedef struct source {
    const result *result;
    FILE *file;
    uint8_t header[UINT16_MAX];
    size_t header_size, point_size;
    int format;
    uint64_t points_start, waveforms_start;
    extra_bytes extra;
} source;

/* Variable-length records, one after another. */
typedef struct record_run {
    bool extended;
    uint64_t start, count, limit; /* They must end by `limit`. */
    uint64_t end, kept;           /* Set by a walk. */
} record_run;

static outcome malformed(const source *s, const char *cause) {
    return FAIL("%s: %s, so it cannot be copied to -o", s->result->source, cause);
}

static outcome read_next(const source *s, void *bytes, size_t count) {
    if (fread(bytes, 1, count, s->file) == count)
        return DONE;
    return malformed(s, ferror(s->file) ? strerror(errno) : "is truncated");
}

static outcome read_at(const source *s, uint64_t at, void *bytes, size_t count) {
    if (at > INT64_MAX || fseeko(s->file, (off_t)at, SEEK_SET))
        return malformed(s, "an offset lies outside the file");
    return read_next(s, bytes, count);
}

static outcome copy_bytes(const source *s, uint64_t at, uint64_t end) {
    uint8_t block[1 << 16];
    for (size_t count; at < end; at += count) {
        count = end - at < sizeof block ? end - at : sizeof block;
        TRY(read_at(s, at, block, count));
        TRY(output_write(WHOLE_FILE, block, count));
    }
    return DONE;
}

/* Puts the output's length so far in the header. */
static outcome store_position(source *s, size_t at, size_t size) {
    FILE *stream = NULL;
    TRY(output_stream(WHOLE_FILE, &stream));
    uint64_t position = (uint64_t)ftello(stream);
    if (size < sizeof position && position > UINT32_MAX)
        return malformed(s, "its variable-length records leave no room for another");
    las_store(s->header + at, size, position);
    return DONE;
}

static bool is_from(const uint8_t *record, const char *user) {
    return strncmp((const char *)record + AT_USER, user, AT_ID - AT_USER) == 0;
}

static bool is_extra_bytes(const uint8_t *record) {
    return is_from(record, SPEC_USER) && las_load(record + AT_ID, 2) == EXTRA_BYTES_ID;
}

/* These locate compressed chunks, and would mislead a reader of the plain file. */
static bool is_about_chunks(const uint8_t *record) {
    return is_from(record, "laszip encoded") || is_from(record, "copc");
}

static outcome take_descriptors(source *s, uint64_t at, uint64_t length) {
    extra_bytes *extra = &s->extra;
    if (length > sizeof extra->descriptors - extra->length)
        return malformed(s, "it describes too many extra attributes");
    TRY(read_at(s, at, extra->descriptors + extra->length, length));
    extra->length += length;
    return DONE;
}

/* The first walk gathers the descriptors, and the second copies the other records. */
static outcome walk(source *s, record_run *run, bool copying) {
    size_t header_size = run->extended ? EXTENDED_HEADER : RECORD_HEADER;
    run->end = run->start;
    run->kept = 0;
    for (uint64_t i = 0; i < run->count; i++) {
        uint8_t record[EXTENDED_HEADER];
        uint64_t at = run->end, content = at + header_size;
        TRY(read_at(s, at, record, header_size));
        uint64_t length = las_load(record + AT_LENGTH, run->extended ? 8 : 2);
        if (content > run->limit || length > run->limit - content)
            return malformed(s, "a variable-length record is longer than its place");
        run->end = content + length;
        if (is_extra_bytes(record) && !copying)
            TRY(take_descriptors(s, content, length));
        if (is_extra_bytes(record) || is_about_chunks(record) || !copying)
            continue;
        if (run->extended && at == s->waveforms_start) {
            TRY(store_position(s, AT_WAVEFORMS_START, 8));
            s->waveforms_start = 0;
        }
        TRY(copy_bytes(s, at, run->end));
        run->kept++;
    }
    return DONE;
}

static outcome read_header(source *s) {
    uint8_t *header = s->header;
    TRY(read_at(s, 0, header, HEADER_1_0));
    s->header_size = las_load(header + AT_HEADER_SIZE, 2);
    TRY(read_at(s, 0, header, s->header_size));
    s->format = header[AT_FORMAT] & ~COMPRESSED;
    s->point_size = las_load(header + AT_POINT_SIZE, 2);
    s->points_start = las_load(header + AT_POINTS_START, 4);
    if (header[AT_MINOR] >= 3 && header[AT_ENCODING] & INTERNAL_WAVEFORMS)
        s->waveforms_start = las_load(header + AT_WAVEFORMS_START, 8);

    /* The reader has checked all this, in the file as it was then. */
    uint64_t count = las_load(header + AT_LEGACY_COUNT, 4);
    if (!count && header[AT_MINOR] >= 4)
        count = las_load(header + AT_COUNT, 8);
    if (count != (uint64_t)s->result->rows ||
        s->format >= (int)(sizeof POINT_SIZES / sizeof *POINT_SIZES) ||
        s->point_size < POINT_SIZES[s->format])
        return malformed(s, "it changed during the search");
    return DONE;
}

static outcome copy_points(const source *s, laz_reader *laz) {
    uint8_t record[UINT16_MAX];
    TRY(laz ? laz_open(laz, s->result->source) : read_at(s, s->points_start, record, 0));
    for (int64_t point = 0; point < s->result->rows; point++) {
        TRY(laz ? laz_read(laz, s->format, record, s->point_size)
                : read_next(s, record, s->point_size));
        TRY(las_write_point(&s->extra, s->result, point, record, s->point_size));
    }
    return DONE;
}

static outcome copy_extended_records(source *s, record_run *extended) {
    if (extended->count) {
        TRY(store_position(s, AT_EXTENDED_START, 8));
        TRY(walk(s, extended, true));
        las_store(s->header + AT_EXTENDED_COUNT, 4, extended->kept);
        if (!extended->kept)
            las_store(s->header + AT_EXTENDED_START, 8, 0);
    }
    /* In LAS 1.3 the waveforms are an extended record that no count includes. */
    record_run waveforms = {true, s->waveforms_start, s->waveforms_start != 0, INT64_MAX, 0, 0};
    return walk(s, &waveforms, true);
}

static outcome rewrite_header(source *s, uint64_t records) {
    las_sign(s->header);
    las_store(s->header + AT_RECORD_COUNT, 4, records);
    s->header[AT_FORMAT] = (uint8_t)s->format;
    las_store(s->header + AT_POINT_SIZE, 2, s->point_size + s->extra.added);
    FILE *stream = NULL;
    TRY(output_stream(WHOLE_FILE, &stream));
    if (fseeko(stream, 0, SEEK_SET))
        return output_failure(WHOLE_FILE, errno);
    return output_write(WHOLE_FILE, s->header, s->header_size);
}

static outcome extend(source *s, laz_reader *laz) {
    TRY(read_header(s));
    const uint8_t *header = s->header;
    record_run records = {.start = s->header_size,
                          .count = las_load(header + AT_RECORD_COUNT, 4),
                          .limit = s->points_start};
    record_run extended = {.extended = true,
                           .start = las_load(header + AT_EXTENDED_START, 8),
                           .count =
                               header[AT_MINOR] >= 4 ? las_load(header + AT_EXTENDED_COUNT, 4) : 0,
                           .limit = INT64_MAX};
    TRY(walk(s, &records, false));
    TRY(walk(s, &extended, false));
    TRY(las_describe(&s->extra, s->point_size - POINT_SIZES[s->format], s->result));
    if (s->point_size + s->extra.added > UINT16_MAX)
        return malformed(s, "its points have no room for more attributes");

    TRY(output_write(WHOLE_FILE, header, s->header_size));
    TRY(walk(s, &records, true));
    TRY(las_write_descriptors(&s->extra));
    TRY(copy_bytes(s, records.end, s->points_start)); /* LAS 1.0 has a signature here. */
    TRY(store_position(s, AT_POINTS_START, 4));
    TRY(copy_points(s, header[AT_FORMAT] & COMPRESSED ? laz : NULL));
    TRY(copy_extended_records(s, &extended));
    return rewrite_header(s, records.kept + 1);
}

outcome las_extend(const result *r) {
    source s = {.result = r, .file = fopen(r->source, "re")};
    if (!s.file)
        return malformed(&s, strerror(errno));
    laz_reader laz = {0};
    outcome extended = extend(&s, &laz);
    laz_close(&laz);
    fclose(s.file);
    return extended;
}

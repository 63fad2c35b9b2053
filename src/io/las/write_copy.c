/* LAS and LAZ sources are copied, byte for byte but for what the new fields and the choice of
 * points change: the version, coordinate system, attributes and waveforms all stay. Tiles go under
 * the header of the first. */
#include "io/las/write.h"

enum { STANDARD_TIME = 1 << 0, INTERNAL_WAVEFORMS = 1 << 1, SPATIAL_INDEX_ID = 30 };

typedef struct copy {
    sheaf_las_writer *l;
    sheaf_cursor *first;
    bool whole; /* Every point of one file is kept. */
    uint64_t records_end, waveforms_start, extended_kept;
} copy;

static uint64_t waveforms_start(const uint8_t *header) {
    bool inside = header[AT_MINOR] >= 3 && header[AT_ENCODING] & INTERNAL_WAVEFORMS;
    return inside ? sheaf_load_bits(header + AT_WAVEFORMS_START, 8, false) : 0;
}

/* How many of the first file's steps a tile's origin lies from its own. */
static double steps_apart(const sheaf_cursor *first, const sheaf_cursor *tile, size_t axis) {
    double apart = tile->attributes[axis].shift - first->attributes[axis].shift;
    return apart == 0 ? 0 : apart / first->attributes[axis].scale;
}

/* Whether two descriptors give their bytes one meaning. Their least and greatest may differ. */
static bool means_the_same(const uint8_t *a, const uint8_t *b) {
    if (a[AT_TYPE] != b[AT_TYPE] ||
        strncmp((const char *)a + AT_NAME, (const char *)b + AT_NAME, LAS_NAME) != 0)
        return false;
    if (!a[AT_TYPE])
        return sheaf_las_descriptor_bytes(a) == sheaf_las_descriptor_bytes(b);
    if (a[AT_TYPE] <= LAS_SCALARS)
        return true; /* It is an attribute of the cursor, and compared as one. */
    size_t size = sizeof(double) * (a[AT_TYPE] > 2 * LAS_SCALARS ? 3 : 2);
    return !((a[AT_OPTIONS] ^ b[AT_OPTIONS]) & (SCALED | SHIFTED)) &&
           (!(a[AT_OPTIONS] & SCALED) || memcmp(a + AT_SCALE, b + AT_SCALE, size) == 0) &&
           (!(a[AT_OPTIONS] & SHIFTED) || memcmp(a + AT_SHIFT, b + AT_SHIFT, size) == 0);
}

static bool has_same_extra_bytes(const sheaf_las_descriptors *a, const sheaf_las_descriptors *b) {
    bool same = a->length == b->length;
    for (size_t at = 0; same && at < a->length; at += DESCRIPTOR)
        same = means_the_same(a->bytes + at, b->bytes + at);
    return same;
}

sheaf_status sheaf_las_check_tile(const sheaf_cursor *first, const sheaf_cursor *tile) {
    const char *cause = NULL;
    if (!has_same_extra_bytes(&first->las.descriptors, &tile->las.descriptors))
        cause = "its extra bytes hold other attributes than the first tile's";
    if (sheaf_las_parts(tile->las.format) & HAS_TIME &&
        (first->las.header[AT_ENCODING] ^ tile->las.header[AT_ENCODING]) & STANDARD_TIME)
        cause = "its GPS times count from another start than the first tile's";
    for (size_t axis = 0; axis < SHEAF_AXES; axis++)
        if (tile->attributes[axis].scale != first->attributes[axis].scale ||
            !(fabs(remainder(steps_apart(first, tile, axis), 1)) < 1e-3))
            cause = "its scale and offset would round its points differently from the first tile's";
    if (sheaf_las_parts(tile->las.format) & HAS_WAVE)
        cause = "its points refer to waveforms of its own";
    if (tile->las.marked)
        cause = "it has points that are not finite";
    if (cause)
        return SHEAF_MALFORMED(
            &tile->in, "%s, so it cannot join others in LAS: save in another format", cause);
    return SHEAF_OK;
}

static sheaf_status put_point(void *data, const sheaf_cursor *source, int64_t point) {
    const copy *c = data;
    memcpy(c->l->record, source->record, source->size);
    for (size_t axis = 0; axis < SHEAF_AXES; axis++) {
        double steps = steps_apart(c->first, source, axis);
        uint8_t *at = c->l->record + 4 * axis;
        if (steps != 0 &&
            !sheaf_store(at, SHEAF_I32, sheaf_load(at, SHEAF_I32, false) + round(steps)))
            return SHEAF_REFUSE(&source->in, SHEAF_ERROR_LIMIT,
                                "it lies too far from the first tile for one LAS to hold both");
    }
    return sheaf_las_put_point(c->l, point);
}

static sheaf_status copy_bytes(const copy *c, uint64_t at, uint64_t end) {
    for (size_t count; at < end; at += count) {
        count = end - at < SHEAF_INPUT_BUFFER ? end - at : SHEAF_INPUT_BUFFER;
        SHEAF_TRY(sheaf_input_need_at(&c->first->in, at, count, "a part that is to be copied"));
        SHEAF_TRY(sheaf_writing_put(c->l->w, c->first->in.next, count));
    }
    return SHEAF_OK;
}

/* These are written anew, or say where points lie in the source, and would mislead a reader. */
static bool is_left_out(const copy *c, const uint8_t *record) {
    return sheaf_las_is(record, SPEC_USER, EXTRA_BYTES_ID) ||
           sheaf_las_is_from(record, LASZIP_USER) || sheaf_las_is_from(record, "copc") ||
           (!c->whole && sheaf_las_is(record, "LAStools", SPATIAL_INDEX_ID));
}

static sheaf_status copy_record(void *data, const sheaf_las_record *r) {
    copy *c = data;
    if (is_left_out(c, r->header))
        return SHEAF_OK;
    if (r->extended && r->start == c->waveforms_start) {
        SHEAF_TRY(sheaf_las_store_position(c->l, AT_WAVEFORMS_START, 8));
        c->waveforms_start = 0;
    }
    ++*(r->extended ? &c->extended_kept : &c->l->records);
    return copy_bytes(c, r->start, r->content + r->length);
}

static sheaf_status put_records(void *data) {
    copy *c = data;
    sheaf_las_records records = sheaf_las_records_of(c->first->las.header, false);
    SHEAF_TRY(sheaf_las_walk(&c->first->in, &records, copy_record, c));
    c->records_end = records.start;
    return SHEAF_OK;
}

/* LAS 1.0 has a signature there. */
static sheaf_status put_padding(void *data) {
    const copy *c = data;
    return copy_bytes(c, c->records_end, c->first->las.points_start);
}

static sheaf_status put_extended_records(void *data) {
    copy *c = data;
    sheaf_las_records records = sheaf_las_records_of(c->first->las.header, true);
    if (records.count) {
        SHEAF_TRY(sheaf_las_store_position(c->l, AT_EXTENDED_START, 8));
        SHEAF_TRY(sheaf_las_walk(&c->first->in, &records, copy_record, c));
        sheaf_store_bits(c->l->header + AT_EXTENDED_COUNT, 4, c->extended_kept);
        if (!c->extended_kept)
            sheaf_store_bits(c->l->header + AT_EXTENDED_START, 8, 0);
    }
    /* In LAS 1.3 the waveforms are an extended record that no count includes. */
    records = (sheaf_las_records){true, c->waveforms_start, c->waveforms_start != 0, INT64_MAX};
    return sheaf_las_walk(&c->first->in, &records, copy_record, c);
}

sheaf_status sheaf_las_write_copy(sheaf_las_writer *l) {
    const sheaf_writing *w = l->w;
    copy c = {.l = l,
              .first = w->first,
              .whole = !w->options.keep && !w->reading.class_count && w->options.source_count == 1,
              .waveforms_start = waveforms_start(w->first->las.header)};
    l->header_size = c.first->las.header_size;
    memcpy(l->header, c.first->las.header, l->header_size);
    l->format = c.first->las.format;
    l->own_size = c.first->size;
    l->descriptors = c.first->las.descriptors;
    return sheaf_las_put_file(l, &(sheaf_las_content){&c, put_point, put_records, put_padding,
                                                      put_extended_records, c.whole});
}

/* The records of a LAS or LAZ file, and the names of what they hold. */
#include "io/cursor.h"

#include "io/las/layout.h"

typedef struct standard_attribute {
    const char *name;
    sheaf_scalar scalar;
    uint8_t offset, mask;
} standard_attribute;

static const standard_attribute NARROW_CORE[] = {
    {"intensity", SHEAF_U16, AT_INTENSITY, 0}, {"return_number", SHEAF_U8, AT_RETURNS, 0x07},
    {"number_of_returns", SHEAF_U8, 14, 0x38}, {"classification", SHEAF_U8, 15, 0x1F},
    {"scan_angle_rank", SHEAF_I8, 16, 0},      {"user_data", SHEAF_U8, 17, 0},
    {"point_source_id", SHEAF_U16, 18, 0},     {NULL, SHEAF_SCALAR_NONE, 20, 0}};
static const standard_attribute WIDE_CORE[] = {{"intensity", SHEAF_U16, AT_INTENSITY, 0},
                                               {"return_number", SHEAF_U8, AT_RETURNS, 0x0F},
                                               {"number_of_returns", SHEAF_U8, 14, 0xF0},
                                               {"classification", SHEAF_U8, 16, 0},
                                               {"user_data", SHEAF_U8, 17, 0},
                                               {"scan_angle", SHEAF_I16, 18, 0},
                                               {"point_source_id", SHEAF_U16, 20, 0},
                                               {NULL, SHEAF_SCALAR_NONE, 22, 0}};

/* Moves *offset past the attribute. */
static sheaf_attribute *add(sheaf_cursor *c, const char *name, sheaf_scalar scalar,
                            size_t *offset) {
    sheaf_attribute *a = &c->attributes[c->attribute_count++];
    *a = (sheaf_attribute){.scalar = scalar, .offset = *offset, .scale = 1};
    snprintf(a->name, sizeof a->name, "%.*s", LAS_NAME, name);
    *offset += sheaf_scalar_size(scalar);
    return a;
}

void sheaf_las_name_standard(sheaf_cursor *c) {
    size_t offset = 0;
    for (size_t axis = 0; axis < SHEAF_AXES; axis++) {
        sheaf_attribute *a = add(c, (char[]){(char)('x' + axis), 0}, SHEAF_I32, &offset);
        a->scale = sheaf_load(c->las.header + AT_SCALES + 8 * axis, SHEAF_F64, false);
        a->shift = sheaf_load(c->las.header + AT_SHIFTS + 8 * axis, SHEAF_F64, false);
    }
    const standard_attribute *s = c->las.format < FIRST_WIDE_FORMAT ? NARROW_CORE : WIDE_CORE;
    for (; offset = s->offset, s->name; s++)
        add(c, s->name, s->scalar, &offset)->mask = s->mask;
    int parts = sheaf_las_parts(c->las.format);
    if (parts & HAS_TIME)
        add(c, "gps_time", SHEAF_F64, &offset);
    for (int i = 0; parts & HAS_COLOUR && i < 3; i++)
        add(c, (const char *[]){"red", "green", "blue"}[i], SHEAF_U16, &offset);
    if (parts & HAS_INFRARED)
        add(c, "nir", SHEAF_U16, &offset);
}

static void name_extra_bytes(sheaf_cursor *c) {
    sheaf_las_descriptors *all = &c->las.descriptors;
    size_t offset = sheaf_las_point_size(c->las.format);
    /* The specification voids a record that describes more bytes than there are. */
    if (sheaf_las_described_bytes(all) > c->size - offset)
        all->length = 0;
    for (const uint8_t *d = all->bytes; d < all->bytes + all->length; d += DESCRIPTOR) {
        if (!d[AT_TYPE] || d[AT_TYPE] > LAS_SCALARS) {
            offset += sheaf_las_descriptor_bytes(d);
            continue;
        }
        sheaf_attribute *a =
            add(c, (const char *)d + AT_NAME, SHEAF_LAS_SCALARS[d[AT_TYPE] - 1], &offset);
        if (d[AT_OPTIONS] & SCALED)
            a->scale = sheaf_load(d + AT_SCALE, SHEAF_F64, false);
        if (d[AT_OPTIONS] & SHIFTED)
            a->shift = sheaf_load(d + AT_SHIFT, SHEAF_F64, false);
    }
}

static sheaf_status note_record(void *data, const sheaf_las_record *r) {
    sheaf_cursor *c = data;
    sheaf_las_descriptors *all = &c->las.descriptors;
    bool coding = sheaf_las_is_from(r->header, LASZIP_USER) && !r->extended;
    c->las.marked |= sheaf_las_is(r->header, MARKER_USER, MARKER_ID);
    if (!coding && !sheaf_las_is(r->header, SPEC_USER, EXTRA_BYTES_ID))
        return SHEAF_OK;
    if (!coding && r->length > sizeof all->bytes - all->length)
        return SHEAF_MALFORMED(&c->in, "it describes too many extra attributes");
    SHEAF_TRY(sheaf_input_need_at(&c->in, r->content, r->length, "a variable-length record"));
    if (coding) {
        c->las.mislabelled = sheaf_laszip_find_mislabelled(&c->in, r->length);
    } else {
        memcpy(all->bytes + all->length, c->in.next, r->length);
        all->length += r->length;
    }
    return SHEAF_OK;
}

static sheaf_status read_header(sheaf_cursor *c) {
    uint8_t *header = c->las.header;
    SHEAF_TRY(sheaf_input_need(&c->in, HEADER_1_0, "the header"));
    c->las.header_size = sheaf_load_bits(c->in.next + AT_HEADER_SIZE, 2, false);
    SHEAF_TRY(sheaf_input_need(&c->in, c->las.header_size, "the header"));
    memcpy(header, c->in.next, c->las.header_size);
    c->las.format = header[AT_FORMAT] & ~COMPRESSED;
    c->las.points_start = sheaf_load_bits(header + AT_POINTS_START, 4, false);
    c->size = sheaf_load_bits(header + AT_POINT_SIZE, 2, false);
    c->count = (int64_t)sheaf_load_bits(header + AT_LEGACY_COUNT, 4, false);
    if (!c->count && header[AT_MINOR] >= 4)
        c->count = (int64_t)sheaf_load_bits(header + AT_COUNT, 8, false);
    /* The reader has checked all this, in the file as it was then. */
    if (memcmp(header, "LASF", 4) != 0 || c->las.format >= POINT_FORMATS ||
        c->size < sheaf_las_point_size(c->las.format))
        return SHEAF_MALFORMED(&c->in, "it does not hold the points that were read from it");
    return SHEAF_OK;
}

sheaf_status sheaf_las_cursor_open(sheaf_cursor *c) {
    SHEAF_TRY(read_header(c));
    for (int extended = 0; extended < 2; extended++) {
        sheaf_las_records records = sheaf_las_records_of(c->las.header, extended);
        SHEAF_TRY(sheaf_las_walk(&c->in, &records, note_record, c));
    }
    sheaf_las_name_standard(c);
    name_extra_bytes(c);
    return SHEAF_OK;
}

sheaf_status sheaf_las_cursor_read(sheaf_cursor *c) {
    if (c->las.header[AT_FORMAT] & COMPRESSED) {
        if (!c->next)
            SHEAF_TRY(sheaf_laz_open(&c->las.laz, &c->in, c->las.mislabelled));
        return sheaf_laz_read(&c->las.laz, c->las.format, c->record, c->size);
    }
    SHEAF_TRY(sheaf_input_need_at(&c->in, c->las.points_start + (uint64_t)c->next * c->size,
                                  c->size, "the points"));
    memcpy(c->record, c->in.next, c->size);
    return SHEAF_OK;
}

/* The coordinate system is GeoTIFF keys or WKT. Points can be found without these records, so a
 * list of them that is malformed is read only as far as it goes. */
#include "io/las/metadata.h"

#include "io/las/layout.h"

enum { GEO_KEYS_ID = 34735, WKT_ID = 2112 };

typedef struct metadata {
    uint8_t header[HEADER_1_4];
    bool geographic, cartesian; /* A projected system names the geographic one that it is from. */
    sheaf_layout *layout;
} metadata;

/* After a header of the same size, each key is four uint16: id, location, count and value. */
static void read_geo_keys(const uint8_t *keys, size_t length, metadata *m) {
    enum { KEY = 8, AT_VALUE = 6, MODEL = 1024, GEOGRAPHIC_CRS = 2048, PROJECTED_CRS = 3072 };
    enum { PROJECTED = 1, GEOGRAPHIC = 2, GEOCENTRIC = 3 };
    for (size_t at = KEY; at + KEY <= length; at += KEY) {
        uint64_t id = sheaf_load_bits(keys + at, 2, false);
        uint64_t value = sheaf_load_bits(keys + at + AT_VALUE, 2, false);
        m->geographic |= id == MODEL ? value == GEOGRAPHIC : id == GEOGRAPHIC_CRS && value;
        m->cartesian |=
            id == MODEL ? value == PROJECTED || value == GEOCENTRIC : id == PROJECTED_CRS && value;
    }
}

static bool mentions(const uint8_t *text, size_t length, const char *const *words) {
    while (*words && !memmem(text, length, *words, strlen(*words)))
        words++;
    return *words;
}

static void read_wkt(const uint8_t *text, size_t length, metadata *m) {
    static const char *const GEOGRAPHIC[] = {"GEOGCS", "GEOGCRS", "GEOGRAPHICCRS", "CS[ellipsoidal",
                                             NULL};
    static const char *const CARTESIAN[] = {"PROJCS", "PROJCRS", "PROJECTEDCRS", "GEOCCS", NULL};
    m->geographic |= mentions(text, length, GEOGRAPHIC);
    m->cartesian |= mentions(text, length, CARTESIAN);
}

static void read_record(const uint8_t *record, const uint8_t *content, size_t length, metadata *m) {
    uint64_t id = sheaf_load_bits(record + AT_ID, 2, false);
    if (sheaf_las_is_from(record, "LASF_Projection") && id == GEO_KEYS_ID)
        read_geo_keys(content, length, m);
    if (sheaf_las_is_from(record, "LASF_Projection") && id == WKT_ID)
        read_wkt(content, length, m);
    /* If another program has changed the grid, the marker's integers could be a real point's. */
    if (sheaf_las_is_from(record, MARKER_USER) && id == MARKER_ID && length == MARKER_RECORD &&
        memcmp(content, m->header + AT_SCALES, GRID_BYTES) == 0) {
        m->layout->marked = true;
        memcpy(m->layout->marker, content + GRID_BYTES, sizeof m->layout->marker);
    }
}

static uint64_t header_integer(const metadata *m, size_t offset, size_t size) {
    return sheaf_load_bits(m->header + offset, size, false);
}

static sheaf_status read_records(sheaf_input *in, bool extended, metadata *m) {
    size_t size = extended ? EXTENDED_HEADER : RECORD_HEADER;
    uint64_t at =
        extended ? header_integer(m, AT_EXTENDED_START, 8) : header_integer(m, AT_HEADER_SIZE, 2);
    uint64_t end = extended ? in->size : header_integer(m, AT_POINTS_START, 4);
    for (uint64_t left = header_integer(m, extended ? AT_EXTENDED_COUNT : AT_RECORD_COUNT, 4);
         left && at <= end && size <= end - at; left--) {
        SHEAF_TRY(sheaf_input_need_at(in, at, size, "a variable-length record"));
        uint64_t length = sheaf_load_bits(in->next + AT_LENGTH, extended ? 8 : 2, false);
        if (length > end - at - size)
            break;
        if (length <= UINT16_MAX) {
            SHEAF_TRY(sheaf_input_need(in, size + length, "a variable-length record"));
            read_record(in->next, in->next + size, length, m);
        }
        at += size + length;
    }
    return SHEAF_OK;
}

/* Some files in metres name only their datum's geographic system. */
static bool bounds_fit_degrees(const metadata *m) {
    for (size_t i = 0; i < 4; i++)
        if (fabs(sheaf_load(m->header + AT_BOUNDS + i * sizeof(double), SHEAF_F64, false)) > 360)
            return false;
    return true;
}

sheaf_status sheaf_las_read_metadata(sheaf_input *in, const sheaf_cloud *cloud,
                                     sheaf_layout *layout) {
    metadata m = {.layout = layout};
    memcpy(m.header, in->next, in->next[AT_MINOR] >= 4 ? HEADER_1_4 : HEADER_1_0);
    SHEAF_TRY(read_records(in, false, &m));
    SHEAF_TRY(read_records(in, true, &m));
    if (m.geographic && !m.cartesian && bounds_fit_degrees(&m) && !cloud->options.degrees)
        return SHEAF_MALFORMED(in, "its coordinate system is geographic, " SHEAF_IN_DEGREES);
    return sheaf_input_need_at(in, 0, header_integer(&m, AT_HEADER_SIZE, 2), "the header");
}

sheaf_las_records sheaf_las_records_of(const uint8_t *header, bool extended) {
    if (!extended)
        return (sheaf_las_records){false, sheaf_load_bits(header + AT_HEADER_SIZE, 2, false),
                                   sheaf_load_bits(header + AT_RECORD_COUNT, 4, false),
                                   sheaf_load_bits(header + AT_POINTS_START, 4, false)};
    return (sheaf_las_records){
        true, sheaf_load_bits(header + AT_EXTENDED_START, 8, false),
        header[AT_MINOR] >= 4 ? sheaf_load_bits(header + AT_EXTENDED_COUNT, 4, false) : 0,
        INT64_MAX};
}

sheaf_status sheaf_las_walk(sheaf_input *in, sheaf_las_records *records, sheaf_las_visitor *visit,
                            void *data) {
    size_t size = records->extended ? EXTENDED_HEADER : RECORD_HEADER;
    for (uint64_t i = 0; i < records->count; i++) {
        sheaf_las_record r = {.extended = records->extended,
                              .start = records->start,
                              .content = records->start + size};
        SHEAF_TRY(sheaf_input_need_at(in, r.start, size, "a variable-length record"));
        memcpy(r.header, in->next, size);
        r.length = sheaf_load_bits(r.header + AT_LENGTH, r.extended ? 8 : 2, false);
        if (r.content > records->limit || r.length > records->limit - r.content)
            return SHEAF_MALFORMED(in, "a variable-length record is longer than its place, so it "
                                       "cannot be copied");
        records->start = r.content + r.length;
        SHEAF_TRY(visit(data, &r));
    }
    return SHEAF_OK;
}

const sheaf_scalar SHEAF_LAS_SCALARS[LAS_SCALARS] = {SHEAF_U8,  SHEAF_I8,  SHEAF_U16, SHEAF_I16,
                                                     SHEAF_U32, SHEAF_I32, SHEAF_U64, SHEAF_I64,
                                                     SHEAF_F32, SHEAF_F64};

size_t sheaf_las_descriptor_bytes(const uint8_t *descriptor) {
    size_t type = descriptor[AT_TYPE];
    if (!type)
        return descriptor[AT_OPTIONS];
    return sheaf_scalar_size(SHEAF_LAS_SCALARS[(type - 1) % LAS_SCALARS]) *
           ((type - 1) / LAS_SCALARS + 1);
}

size_t sheaf_las_described_bytes(const sheaf_las_descriptors *all) {
    size_t bytes = 0;
    for (size_t at = 0; at < all->length; at += DESCRIPTOR) {
        if (at + DESCRIPTOR > all->length || all->bytes[at + AT_TYPE] > 3 * LAS_SCALARS)
            return SIZE_MAX;
        bytes += sheaf_las_descriptor_bytes(all->bytes + at);
    }
    return bytes;
}

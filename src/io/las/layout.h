/* Where things are in an ASPRS LAS file, for its reader and its writer. */
#ifndef SHEAF_IO_LAS_LAYOUT_H
#define SHEAF_IO_LAS_LAYOUT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Byte offsets in the public header block. */
enum {
    AT_ENCODING = 6,
    AT_MAJOR = 24,
    AT_MINOR = 25,
    AT_SYSTEM = 26,
    AT_SOFTWARE = 58,
    AT_DAY = 90,
    AT_YEAR = 92,
    AT_HEADER_SIZE = 94,
    AT_POINTS_START = 96,
    AT_RECORD_COUNT = 100, /* Of variable-length records. */
    AT_FORMAT = 104,
    AT_POINT_SIZE = 105,
    AT_LEGACY_COUNT = 107,
    AT_SCALES = 131,
    AT_SHIFTS = 155,
    AT_BOUNDS = 179,          /* Greatest x, least x, greatest y, and so on. */
    AT_WAVEFORMS_START = 227, /* From 1.3. */
    AT_EXTENDED_START = 235,  /* This and the rest from 1.4. */
    AT_EXTENDED_COUNT = 243,
    AT_COUNT = 247 /* Each count is followed by those of the first return, the second and so on. */
};
enum { HEADER_1_0 = 227, HEADER_1_3 = 235, HEADER_1_4 = 375 };

/* The same in the header of a variable-length record. An extended one has a longer length. */
enum { AT_USER = 2, AT_ID = 18, AT_LENGTH = 20, RECORD_HEADER = 54, EXTENDED_HEADER = 60 };
enum { EXTRA_BYTES_ID = 4, DESCRIPTOR = 192, LAS_NAME = 32 };
/* In a descriptor, and then among its options. */
enum { AT_TYPE = 2, AT_OPTIONS = 3, AT_NAME = 4, AT_SCALE = 112, AT_SHIFT = 136 };
enum { SCALED = 1 << 3, SHIFTED = 1 << 4 };
#define SPEC_USER "LASF_Spec"
#define LASZIP_USER "laszip encoded"

/* sheaf's own record: the header's scales and offsets, then the x, y and z, as int32, at which it
 * has put the points that are not finite. */
#define MARKER_USER "sheaf"
enum { MARKER_ID = 1, GRID_BYTES = 48, MARKER_RECORD = GRID_BYTES + 12 };

/* LASzip sets one of these bits in the point format. */
enum { COMPRESSED = 0xC0, LASZIP_BIT = 0x80, POINT_FORMATS = 11 };

/* In a point's record. The formats from FIRST_WIDE_FORMAT on have wider fields. */
enum { FIRST_WIDE_FORMAT = 6, AT_INTENSITY = 12, AT_RETURNS = 14, AT_FLAGS = 15 };
enum { AT_WIDE_CLASS = 16, AT_USER_DATA = 17, AT_NARROW_SOURCE = 18, AT_WIDE_SOURCE = 20 };
enum { NARROW_CLASS_BITS = 0x1F, DIRECTION_AND_EDGE = 0xC0 };

static inline int sheaf_las_class(const uint8_t *record, int format) {
    return format < FIRST_WIDE_FORMAT ? record[AT_FLAGS] & NARROW_CLASS_BITS
                                      : record[AT_WIDE_CLASS];
}

/* What a point format has after its core, in this order. */
enum { HAS_TIME = 1, HAS_COLOUR = 2, HAS_INFRARED = 4, HAS_WAVE = 8 };

static inline int sheaf_las_parts(int format) {
    enum { T = HAS_TIME, C = HAS_COLOUR, I = HAS_INFRARED, W = HAS_WAVE };
    static const uint8_t PARTS[POINT_FORMATS] = {
        0, T, C, T | C, T | W, T | C | W, T, T | C, T | C | I, T | W, T | C | I | W};
    return PARTS[format];
}

/* A record of a point format, without extra bytes. */
static inline size_t sheaf_las_point_size(size_t format) {
    static const uint8_t SIZES[POINT_FORMATS] = {20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67};
    return SIZES[format];
}

static inline bool sheaf_las_is_from(const uint8_t *record, const char *user) {
    return strncmp((const char *)record + AT_USER, user, AT_ID - AT_USER) == 0;
}

static inline bool sheaf_las_is(const uint8_t *record, const char *user, int id) {
    return sheaf_las_is_from(record, user) && (record[AT_ID] | record[AT_ID + 1] << 8) == id;
}

#endif

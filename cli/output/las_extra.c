/* The Extra Bytes record of LAS 1.4, which readers honour in earlier versions too. */
#include "output/las.h"
#include "output/output.h"

#include <string.h>
#include <strings.h>

enum { AT_TYPE = 2, AT_OPTIONS = 3, AT_NAME = 4 };
enum { UNDOCUMENTED = 0, LAS_INT32 = 6, LAS_INT64 = 8, LAS_DOUBLE = 10, LAST_TYPE = 30 };

/* The size of undocumented bytes takes the place of the options. laspy reads its bits from 8 up as
 * options all the same, and fails. */
enum { UNDOCUMENTED_PIECE = 7 };

uint64_t las_load(const uint8_t *bytes, size_t size) {
    uint64_t value = 0;
    while (size--)
        value = value << 8 | bytes[size];
    return value;
}

void las_store(uint8_t *bytes, size_t size, uint64_t value) {
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(value >> 8 * i);
}

void las_sign(uint8_t *header) {
    strncpy((char *)header + AT_SOFTWARE, "sheaf " SHEAF_VERSION, LAS_NAME);
}

/* The bytes of a point that the descriptors account for, or SIZE_MAX if they make no sense. */
static size_t described_bytes(const extra_bytes *extra) {
    /* Types from 11 are pairs and triples of the first ten. */
    static const size_t SIZES[] = {1, 1, 2, 2, 4, 4, 8, 8, 4, 8};
    size_t bytes = 0;
    for (size_t at = 0; at < extra->length; at += DESCRIPTOR) {
        const uint8_t *descriptor = extra->descriptors + at;
        if (at + DESCRIPTOR > extra->length || descriptor[AT_TYPE] > LAST_TYPE)
            return SIZE_MAX;
        size_t type = descriptor[AT_TYPE];
        bytes += type ? SIZES[(type - 1) % 10] * ((type - 1) / 10 + 1) : descriptor[AT_OPTIONS];
    }
    return bytes;
}

static bool is_taken(const extra_bytes *extra, const char *name) {
    for (size_t at = 0; at < extra->length; at += DESCRIPTOR)
        if (strncasecmp((const char *)extra->descriptors + at + AT_NAME, name, LAS_NAME) == 0)
            return true;
    return false;
}

/* An attribute of the source keeps its name, and a new one with the same name gets a number. */
static outcome add_descriptor(extra_bytes *extra, const char *stem, int type, size_t options) {
    if (extra->length + DESCRIPTOR > sizeof extra->descriptors)
        return FAIL("-o: the source has too many extra attributes for LAS to describe more");
    char name[LAS_NAME] = {0};
    snprintf(name, sizeof name, "%.20s", stem);
    for (int number = 2; is_taken(extra, name); number++)
        snprintf(name, sizeof name, "%.19s_%d", stem, number);
    uint8_t *descriptor = memset(extra->descriptors + extra->length, 0, DESCRIPTOR);
    descriptor[AT_TYPE] = (uint8_t)type;
    descriptor[AT_OPTIONS] = (uint8_t)options;
    memcpy(descriptor + AT_NAME, name, sizeof name);
    extra->length += DESCRIPTOR;
    return DONE;
}

outcome las_describe(extra_bytes *extra, size_t present, const result *r) {
    /* The specification voids a record that describes more bytes than there are. */
    if (described_bytes(extra) > present)
        extra->length = 0;
    for (size_t left = present - described_bytes(extra), size; left; left -= size) {
        size = left < UNDOCUMENTED_PIECE ? left : UNDOCUMENTED_PIECE;
        TRY(add_descriptor(extra, "undocumented", UNDOCUMENTED, size));
    }
    extra->field_count = list_fields(r, extra->fields);
    for (const field *f = extra->fields; f < extra->fields + extra->field_count; f++) {
        const array_kind *array = &ARRAY_KINDS[f->array];
        int type = array->kind == 'f' ? LAS_DOUBLE : array->size == 4 ? LAS_INT32 : LAS_INT64;
        TRY(add_descriptor(extra, f->name, type, 0));
        extra->added += array->size;
    }
    return DONE;
}

outcome las_write_descriptors(const extra_bytes *extra) {
    uint8_t header[RECORD_HEADER] = {0};
    memcpy(header + AT_USER, SPEC_USER, sizeof SPEC_USER);
    las_store(header + AT_ID, 2, EXTRA_BYTES_ID);
    las_store(header + AT_LENGTH, 2, extra->length);
    memcpy(header + RECORD_HEADER - LAS_NAME, "Extra Bytes", sizeof "Extra Bytes");
    TRY(output_write(WHOLE_FILE, header, sizeof header));
    return output_write(WHOLE_FILE, extra->descriptors, extra->length);
}

outcome las_write_point(const extra_bytes *extra, const result *r, int64_t point,
                        const uint8_t *record, size_t size) {
    uint8_t added[MAX_FIELDS * sizeof(uint64_t)], *at = added;
    for (const field *f = extra->fields; f < extra->fields + extra->field_count; f++) {
        union {
            uint32_t narrow;
            uint64_t wide;
        } bits = {.wide = 0};
        size_t bytes = ARRAY_KINDS[f->array].size;
        memcpy(&bits, field_value(f, r->values[f->array], point), bytes);
        las_store(at, bytes, bytes == sizeof bits.narrow ? bits.narrow : bits.wide);
        at += bytes;
    }
    TRY(output_write(WHOLE_FILE, record, size));
    return output_write(WHOLE_FILE, added, extra->added);
}

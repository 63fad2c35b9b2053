/* Writing ASPRS LAS, with the result's fields as extra bytes after each point's record. */
#ifndef SHEAF_CLI_OUTPUT_LAS_H
#define SHEAF_CLI_OUTPUT_LAS_H

#include "io/las/layout.h"
#include "output/formats.h"

/* Little-endian integers. */
uint64_t las_load(const uint8_t *bytes, size_t size);
void las_store(uint8_t *bytes, size_t size, uint64_t value);

/* What follows the standard part of each point. */
typedef struct extra_bytes {
    uint8_t descriptors[UINT16_MAX]; /* The content of the Extra Bytes record. */
    size_t length;
    field fields[MAX_FIELDS];
    int field_count;
    size_t added; /* The bytes of those fields. */
} extra_bytes;

/* Adds the result's fields to the descriptors that `extra` has of a source's `present` bytes. */
outcome las_describe(extra_bytes *extra, size_t present, const result *r);
outcome las_write_descriptors(const extra_bytes *extra);

/* Writes `size` bytes of a point's record, and then its fields. */
outcome las_write_point(const extra_bytes *extra, const result *r, int64_t point,
                        const uint8_t *record, size_t size);

/* Names sheaf as the header's software. */
void las_sign(uint8_t *header);

/* Writes the result's LAS or LAZ source again, as LAS with the fields added. */
outcome las_extend(const result *r);

#endif

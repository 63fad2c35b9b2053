/* The variable-length records of a LAS file, and what they say. */
#ifndef SHEAF_IO_LAS_METADATA_H
#define SHEAF_IO_LAS_METADATA_H

#include "io/records.h"

/* Refuses coordinates in degrees, and gives the layout any marker of points that are not finite.
 * The header is at in->next, before and after. */
sheaf_status sheaf_las_read_metadata(sheaf_input *in, const sheaf_cloud *cloud,
                                     sheaf_layout *layout);

/* Records, one after another. */
typedef struct sheaf_las_records {
    bool extended;
    uint64_t start, count, limit; /* They must end by `limit`. A walk moves `start` past them. */
} sheaf_las_records;

sheaf_las_records sheaf_las_records_of(const uint8_t *header, bool extended);

typedef struct sheaf_las_record {
    uint8_t header[60];
    bool extended;
    uint64_t start, content, length; /* Where it and its content start, and the latter's bytes. */
} sheaf_las_record;

typedef sheaf_status sheaf_las_visitor(void *data, const sheaf_las_record *record);

/* Refuses a record that does not fit its place. */
sheaf_status sheaf_las_walk(sheaf_input *in, sheaf_las_records *records, sheaf_las_visitor *visit,
                            void *data);

/* The content of the Extra Bytes record of LAS 1.4, which readers honour in earlier versions too.
 */
typedef struct sheaf_las_descriptors {
    uint8_t bytes[UINT16_MAX];
    size_t length;
} sheaf_las_descriptors;

/* A descriptor's types from 1. Those after them are pairs and triples of these. */
enum { LAS_SCALARS = 10 };
extern const sheaf_scalar SHEAF_LAS_SCALARS[LAS_SCALARS];

size_t sheaf_las_descriptor_bytes(const uint8_t *descriptor);

/* The bytes of a point that they account for, or SIZE_MAX if they make no sense. */
size_t sheaf_las_described_bytes(const sheaf_las_descriptors *all);

#endif

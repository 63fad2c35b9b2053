/* Writing ASPRS LAS, with the caller's fields as extra bytes after each point's record. */
#ifndef SHEAF_IO_LAS_WRITE_H
#define SHEAF_IO_LAS_WRITE_H

#include "io/las/layout.h"
#include "io/records.h"

typedef struct sheaf_las_writer {
    FILE *file;
    sheaf_error *error;
    sheaf_las_options options;
    uint8_t descriptors[UINT16_MAX]; /* The content of the Extra Bytes record. */
    size_t length;                   /* Of that content. */
    size_t added;                    /* The bytes of the fields in each point. */
} sheaf_las_writer;

/* Integers are little-endian. */
void sheaf_las_store(uint8_t *bytes, size_t size, uint64_t value);

/* Names sheaf as the header's software. */
void sheaf_las_sign(uint8_t *header);

/* Refuses with the cause in errno, which it leaves as it is. */
sheaf_status sheaf_las_failure(const sheaf_las_writer *w);

sheaf_status sheaf_las_put(const sheaf_las_writer *w, const void *bytes, size_t count);

/* Writes a variable-length record. */
sheaf_status sheaf_las_put_record(const sheaf_las_writer *w, const char *user, int id,
                                  const char *description, const void *content, size_t length);

/* Adds the fields to the descriptors that the writer has of a source's `present` extra bytes. */
sheaf_status sheaf_las_describe(sheaf_las_writer *w, size_t present);
sheaf_status sheaf_las_put_descriptors(const sheaf_las_writer *w);

/* Writes `size` bytes of a point's record, and then its fields. */
sheaf_status sheaf_las_put_point(const sheaf_las_writer *w, int64_t point, const uint8_t *record,
                                 size_t size);

/* Writes the LAS or LAZ source again, as LAS with the fields added. */
sheaf_status sheaf_las_copy(sheaf_las_writer *w);

#endif

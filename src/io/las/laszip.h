/* The part of LASzip 3's C interface that sheaf calls, declared here so that building needs no
 * header of it. Each function gives zero on success. */
#ifndef SHEAF_IO_LAS_LASZIP_H
#define SHEAF_IO_LAS_LASZIP_H

#include "io/optional.h"

/* For decompress_selective. x and y are always decoded. */
enum { SHEAF_LASZIP_Z = 1 };

typedef struct sheaf_laszip {
    int32_t (*create)(void **reader);
    int32_t (*destroy)(void *reader);
    int32_t (*get_error)(void *reader, char **message);
    int32_t (*decompress_selective)(void *reader, uint32_t layers);
    int32_t (*open_reader)(void *reader, const char *path, int *compressed);
    int32_t (*close_reader)(void *reader);
    int32_t (*get_point_pointer)(void *reader, void **point); /* It starts with int32 x, y, z. */
    int32_t (*seek_point)(void *reader, int64_t index);
    int32_t (*read_point)(void *reader);
} sheaf_laszip;

extern const sheaf_optional SHEAF_LASZIP;

/* `in` is the file that needs it, for the message. */
sheaf_status sheaf_laszip_load(const sheaf_input *in, sheaf_laszip *laszip);

#endif

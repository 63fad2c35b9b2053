/* The part of LASzip 3's C interface that sheaf calls, declared here so that building needs no
 * header of it. Each function gives zero on success. */
#ifndef SHEAF_IO_LAS_LASZIP_H
#define SHEAF_IO_LAS_LASZIP_H

#include "io/optional.h"

/* Byte offsets in the content of LASzip's variable-length record. */
enum { AT_COMPRESSOR = 0, AT_CHUNK_SIZE = 12, AT_ITEM_COUNT = 32, AT_ITEMS = 34, ITEM = 6 };
enum { AT_ITEM_SIZE = 2, AT_ITEM_VERSION = 4 };

/* For decompress_selective. x and y are always decoded. */
enum { SHEAF_LASZIP_Z = 1, SHEAF_LASZIP_CLASS = 2 };

/* laszip_point, on a little-endian machine, where its bit fields run from the lowest. */
typedef struct sheaf_laszip_point {
    uint8_t legacy[20]; /* The record of point format 0. */
    uint8_t scan_angle[2];
    uint8_t type_channel_flags; /* 2, 2 and 4 bits. */
    uint8_t classification, returns, padding[7];
    double time;
    uint16_t colour[3], infrared;
    uint8_t wave_packet[29];
    int32_t extra_size;
    uint8_t *extra;
} sheaf_laszip_point;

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
    int32_t (*request_native_extension)(void *writer, int request);
    int32_t (*set_point_type_and_size)(void *writer, uint8_t format, uint16_t size);
    int32_t (*open_writer)(void *writer, const char *path, int compress);
    int32_t (*write_point)(void *writer);
    int32_t (*close_writer)(void *writer);
} sheaf_laszip;

extern const sheaf_optional SHEAF_LASZIP;

/* `in` is the file that needs it, for the message. */
sheaf_status sheaf_laszip_load(const sheaf_input *in, sheaf_laszip *laszip);

/* laspy's default writer labels wave packets as version 2, but codes them in version 1, the only
 * one there is, and LASzip refuses that. Gives the label's offset in the file, or zero. The
 * `length` bytes of LASzip's record must be at in->next. */
uint64_t sheaf_laszip_find_mislabelled(const sheaf_input *in, size_t length);

/* LASzip reads only from a path. It is the input's, or that of a mended copy with no name. */
typedef struct sheaf_laszip_file {
    const char *path;
    FILE *copy;
    char copy_path[32];
} sheaf_laszip_file;

/* The caller closes it, after a failure too. */
sheaf_status sheaf_laszip_file_open(sheaf_laszip_file *file, const sheaf_input *in,
                                    uint64_t mislabelled);
void sheaf_laszip_file_close(sheaf_laszip_file *file);

/* LASzip 3.4 loses a few bytes with each coder of the point formats from 6 on, and each file that
 * it refuses. That would fail every program that runs under LeakSanitizer, which ignores what is
 * allocated between these two. */
void sheaf_laszip_enter(void);
void sheaf_laszip_leave(void);

#endif

/* The points of a LAZ file as the LAS records that they are made from, in both directions. */
#ifndef SHEAF_IO_LAS_LAZ_RECORDS_H
#define SHEAF_IO_LAS_LAZ_RECORDS_H

#include "io/las/laszip.h"

#include <stdbool.h>

/* Start from {0}, and always end with sheaf_laz_close. */
typedef struct sheaf_laz_reader {
    sheaf_laszip laszip;
    sheaf_laszip_file file;
    const sheaf_input *in;
    void *handle, *point;
} sheaf_laz_reader;

/* `mislabelled` is as sheaf_laszip_file_open takes it. */
sheaf_status sheaf_laz_open(sheaf_laz_reader *laz, const sheaf_input *in, uint64_t mislabelled);

/* Gives the next point, in `size` bytes of the file's point format. */
sheaf_status sheaf_laz_read(sheaf_laz_reader *laz, int format, uint8_t *record, size_t size);

void sheaf_laz_close(sheaf_laz_reader *laz);

/* LASzip writes only to a path, and drops extended records. So it makes a file of the points alone,
 * in memory, whose parts go into the real one. Start from {0}, and end with sheaf_laz_discard. */
typedef struct sheaf_laz_writer {
    sheaf_laszip laszip;
    sheaf_input in; /* For messages. */
    void *handle, *point;
    bool has_file, writing;
    int fd;
    void *map;
    size_t map_size;
    /* Once it is finished: the content of LASzip's record, and the compressed points. */
    const uint8_t *coding, *points;
    size_t coding_size, points_size;
    uint64_t table; /* Where the table of chunks is, from the start of the points. */
} sheaf_laz_writer;

sheaf_status sheaf_laz_begin(sheaf_laz_writer *laz, int format, size_t size, sheaf_error *error);
sheaf_status sheaf_laz_write(sheaf_laz_writer *laz, int format, const uint8_t *record);
sheaf_status sheaf_laz_finish(sheaf_laz_writer *laz);
void sheaf_laz_discard(sheaf_laz_writer *laz);

#endif

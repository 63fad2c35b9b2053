/* The points of a LAZ file as the LAS records that they were made from. */
#ifndef SHEAF_IO_LAS_LAZ_RECORDS_H
#define SHEAF_IO_LAS_LAZ_RECORDS_H

#include "io/las/laszip.h"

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

#endif

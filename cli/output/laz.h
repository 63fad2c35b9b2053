/* The points of a LAZ file as the LAS records that they were made from. */
#ifndef SHEAF_CLI_OUTPUT_LAZ_H
#define SHEAF_CLI_OUTPUT_LAZ_H

#include "fail.h"

/* The one private header that the command uses, so that LASzip is found in one way. */
#include "io/las/laszip.h"

/* Start from {0}, and always end with laz_close. */
typedef struct laz_reader {
    sheaf_laszip laszip;
    const char *path;
    void *handle, *point;
} laz_reader;

outcome laz_open(laz_reader *laz, const char *path);

/* Gives the next point, in `size` bytes of the file's point format. */
outcome laz_read(laz_reader *laz, int format, uint8_t *record, size_t size);

void laz_close(laz_reader *laz);

#endif

/* The compressed points of a LAS file. */
#ifndef SHEAF_IO_LAS_LAZ_H
#define SHEAF_IO_LAS_LAZ_H

#include "io/records.h"

/* What the LAS header says. */
typedef struct sheaf_laz {
    sheaf_layout layout;
    uint64_t count;
    uint64_t records;    /* The number of variable-length records. */
    uint64_t start, end; /* The offsets between which the points lie, within the file. */
    int format;
    uint8_t *
        *classes; /* If not NULL, gets an array with each point's class, for the caller to free. */
} sheaf_laz;

/* Starts at the first variable-length record. */
sheaf_status sheaf_read_laz(sheaf_input *in, const sheaf_laz *laz, sheaf_cloud *cloud);

#endif

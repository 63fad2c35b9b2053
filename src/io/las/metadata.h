/* What the variable-length records of a LAS or LAZ file say about its coordinates. */
#ifndef SHEAF_IO_LAS_METADATA_H
#define SHEAF_IO_LAS_METADATA_H

#include "io/records.h"

/* Refuses a file in degrees, unless the options allow it, and puts sheaf's marker of points that
 * are not finite in the layout. The header must be at in->next, and is there again afterwards. */
sheaf_status sheaf_las_read_metadata(sheaf_input *in, const sheaf_cloud *cloud,
                                     sheaf_layout *layout);

#endif

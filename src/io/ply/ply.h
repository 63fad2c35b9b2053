/* What PLY's reader, cursor and writer share. */
#ifndef SHEAF_IO_PLY_PLY_H
#define SHEAF_IO_PLY_PLY_H

#include "io/elements/elements.h"

/* A type's first name here is the one to write. */
extern const sheaf_scalar_name SHEAF_PLY_TYPES[];

sheaf_header_reader sheaf_ply_read_header;

#endif

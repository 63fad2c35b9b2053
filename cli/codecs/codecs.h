/* ZIP and PNG, which other libraries write. The programs link zip.c and png.c, for libzip and
 * libpng. A pip install can count on neither, so the Python package defines these names itself. */
#ifndef SHEAF_CLI_CODECS_H
#define SHEAF_CLI_CODECS_H

#include "fail.h"

#include <stddef.h>

/* If this build cannot write the format, what to do about that. Otherwise empty. */
extern const char ZIP_MISSING[], PNG_MISSING[];

/* It holds all of `file`, which is flushed, or if that is NULL, `count` bytes. */
typedef struct zip_member {
    const char *name;
    FILE *file;
    const void *bytes;
    size_t count;
} zip_member;

/* Stores the members uncompressed, in the empty file of -o. Every run writes the same bytes. */
outcome write_zip(const zip_member *members, int count);

/* `rgb` has three bytes for each pixel, row by row from the top. */
outcome write_png(FILE *png, const void *rgb, int width, int height);

#endif

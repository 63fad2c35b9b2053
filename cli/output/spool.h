/* Writing files in the background, so that the disk works while the next rows are found.
 *
 * One thread makes all these calls. A file's writes land in the order in which they were made.
 * Functions that return an int give zero, or the errno value of a write to that file, which may be
 * an earlier one. */
#ifndef SHEAF_CLI_OUTPUT_SPOOL_H
#define SHEAF_CLI_OUTPUT_SPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The caller sets the first two, and zeroes the rest. It must not move while writes are pending. */
typedef struct spool_file {
    int fd;
    bool read_back; /* It is about to be read, so all of it should stay in the page cache. */
    int64_t offset; /* Of the next write. */
    struct spool_block *block; /* The one that is being filled, or NULL. */
    _Atomic int error;
} spool_file;

/* The bytes are copied. */
int spool_write(spool_file *file, const void *bytes, size_t count);
int spool_seek(spool_file *file, int64_t offset);

/* Waits until the system has all that was written. The descriptor is then the caller's to use. */
int spool_flush(spool_file *file);

/* The same, but drops what has not been written yet. */
void spool_cancel(spool_file *file);

/* Ends the thread and frees the memory, once every file is flushed or cancelled. */
void spool_stop(void);

#endif

/* Writing a file in large blocks. Functions that return an int give zero or an errno value. */
#ifndef SHEAF_CLI_OUTPUT_BLOCKS_H
#define SHEAF_CLI_OUTPUT_BLOCKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The caller sets the first two, and zeroes the rest. */
typedef struct block_file {
    int fd;
    bool read_back;     /* It is about to be read, so all of it should stay in the page cache. */
    char *block;        /* The byte for an offset is at that modulo the block's size. */
    int64_t begin, end; /* The offsets in the file of what the block holds. */
} block_file;

int blocks_write(block_file *file, const void *bytes, size_t count);
int blocks_seek(block_file *file, int64_t offset);

/* Hands the system all that was written. The descriptor's own offset never moves. */
int blocks_flush(block_file *file);

/* Drops what has not been flushed, and leaves the descriptor open. */
void blocks_free(block_file *file);

#endif

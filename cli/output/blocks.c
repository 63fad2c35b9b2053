/* Bytes gather in a block, which stands for one aligned part of the file at a time.
 *
 * Past the start of a large file, full blocks go straight to the disk. They must reach it before
 * the run ends in any case, and taking fresh pages of the cache for them is slower than a fast
 * disk. */
#include "output/blocks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    BLOCK = 4 << 20,
    CACHED_START = 32 << 20 /* A smaller file stays in the page cache, for whoever reads it next. */
};

int blocks_flush(block_file *file) {
    while (file->begin < file->end) {
        ssize_t written =
            TEMP_FAILURE_RETRY(pwrite(file->fd, file->block + file->begin % BLOCK,
                                      (size_t)(file->end - file->begin), file->begin));
        if (written <= 0)
            return written ? errno : EIO;
        file->begin += written;
    }
    return 0;
}

/* Only an attempt, since a file system may refuse the flag or the write. What it leaves is for an
 * ordinary write, which reports any real failure. */
static void flush_directly(block_file *file) {
    (void)fcntl(file->fd, F_SETFL, O_DIRECT);
    (void)blocks_flush(file);
    (void)fcntl(file->fd, F_SETFL, 0);
}

int blocks_write(block_file *file, const void *bytes, size_t count) {
    if (!file->block) {
        if (!(file->block = aligned_alloc(BLOCK, BLOCK)))
            return ENOMEM;
        (void)madvise(file->block, BLOCK, MADV_HUGEPAGE); /* They speed a direct write. */
    }
    int error = 0;
    for (const char *from = bytes; count && !error;) {
        size_t at = (size_t)file->end % BLOCK, piece = count < BLOCK - at ? count : BLOCK - at;
        memcpy(file->block + at, from, piece);
        file->end += (int64_t)piece;
        from += piece;
        count -= piece;
        if (file->end - file->begin == BLOCK && file->begin >= CACHED_START && !file->read_back)
            flush_directly(file);
        if (at + piece == BLOCK)
            error = blocks_flush(file);
    }
    return error;
}

int blocks_seek(block_file *file, int64_t offset) {
    int error = blocks_flush(file);
    file->begin = file->end = offset;
    return error;
}

void blocks_free(block_file *file) {
    free(file->block);
    file->block = NULL;
}

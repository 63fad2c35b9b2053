/* Bytes gather in blocks, each for one aligned part of its file, and one thread writes them in
 * turn. It starts with the first full block, so a small result needs none.
 *
 * Past the start of a large file, full blocks go straight to the disk. They must reach it before
 * the run ends in any case, and taking fresh pages of the cache for them is slower than a fast
 * disk. */
#include "output/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE = 2 << 20,
    BLOCK = 2 * HUGE_PAGE,
    MOST_QUEUED = 16,
    CACHED_START = 32 << 20 /* A smaller file stays in the page cache, for whoever reads it next. */
};

typedef struct spool_block {
    char *bytes;
    spool_file *file;
    int64_t begin, end; /* In the file. The byte for an offset is at that modulo BLOCK. */
    struct spool_block *next;
} spool_block;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool running, stopping;
    spool_block *first, *last; /* The queue. A block stays in it until it is written. */
    int queued;
    spool_block *spare;
} spool = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* Advances `begin` past what it writes. */
static int write_rest(spool_block *b) {
    while (b->begin < b->end) {
        ssize_t written = TEMP_FAILURE_RETRY(pwrite(b->file->fd, b->bytes + b->begin % BLOCK,
                                                    (size_t)(b->end - b->begin), b->begin));
        if (written <= 0)
            return written ? errno : EIO;
        b->begin += written;
    }
    return 0;
}

/* A file system that has no direct writes refuses the flag, or the write with EINVAL. */
static int write_directly(spool_block *b) {
    int fd = b->file->fd, mode = fcntl(fd, F_GETFL);
    if (mode < 0 || fcntl(fd, F_SETFL, mode | O_DIRECT))
        return write_rest(b);
    int error = write_rest(b);
    if (fcntl(fd, F_SETFL, mode))
        return errno;
    return error == EINVAL ? write_rest(b) : error;
}

static bool is_full(const spool_block *b) {
    return b->end - b->begin == BLOCK;
}

static void write_block(spool_block *b) {
    spool_file *file = b->file;
    if (file->error)
        return;
    bool direct = is_full(b) && b->begin >= CACHED_START && !file->read_back;
    int error = direct ? write_directly(b) : write_rest(b);
    if (error)
        file->error = error;
}

static void make_spare(spool_block *b) {
    b->next = spool.spare;
    spool.spare = b;
}

static void *write_queue(void *unused) {
    pthread_mutex_lock(&spool.lock);
    while (!spool.stopping) {
        spool_block *b = spool.first;
        if (!b) {
            pthread_cond_wait(&spool.changed, &spool.lock);
            continue;
        }
        pthread_mutex_unlock(&spool.lock);
        write_block(b);
        pthread_mutex_lock(&spool.lock);
        spool.first = b->next;
        spool.queued--;
        make_spare(b);
        pthread_cond_signal(&spool.changed);
    }
    pthread_mutex_unlock(&spool.lock);
    return unused;
}

/* Signals are left to the other threads, which need not wait for the disk to take one. */
static void start_thread(void) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    spool.running = pthread_create(&spool.thread, NULL, write_queue, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void wait_for_queue(int most) {
    pthread_mutex_lock(&spool.lock);
    while (spool.queued > most)
        pthread_cond_wait(&spool.changed, &spool.lock);
    pthread_mutex_unlock(&spool.lock);
}

/* Hands over the file's block, if it has one. With no thread, this one writes it. */
static int submit(spool_file *file) {
    spool_block *b = file->block;
    if (!b)
        return file->error;
    file->block = NULL;
    b->end = file->offset;
    if (!spool.running && is_full(b))
        start_thread();
    if (!spool.running) {
        write_block(b);
        make_spare(b);
        return file->error;
    }
    b->next = NULL;
    pthread_mutex_lock(&spool.lock);
    *(spool.first ? &spool.last->next : &spool.first) = b;
    spool.last = b;
    spool.queued++;
    pthread_cond_signal(&spool.changed);
    pthread_mutex_unlock(&spool.lock);
    wait_for_queue(MOST_QUEUED);
    return file->error;
}

static spool_block *take_spare(void) {
    pthread_mutex_lock(&spool.lock);
    spool_block *b = spool.spare;
    if (b)
        spool.spare = b->next;
    pthread_mutex_unlock(&spool.lock);
    return b;
}

/* Where memory is short, it waits for the queue's blocks. NULL if there are none. */
static spool_block *take_block(void) {
    spool_block *b = take_spare();
    if (b)
        return b;
    b = malloc(sizeof *b);
    if (b && (b->bytes = aligned_alloc(HUGE_PAGE, BLOCK))) {
        (void)madvise(b->bytes, BLOCK, MADV_HUGEPAGE);
        return b;
    }
    free(b);
    wait_for_queue(0);
    return take_spare();
}

int spool_write(spool_file *file, const void *bytes, size_t count) {
    for (const char *from = bytes; count;) {
        if (!file->block) {
            if (!(file->block = take_block()))
                return ENOMEM;
            file->block->file = file;
            file->block->begin = file->offset;
        }
        size_t at = (size_t)file->offset % BLOCK, piece = count < BLOCK - at ? count : BLOCK - at;
        memcpy(file->block->bytes + at, from, piece);
        file->offset += (int64_t)piece;
        from += piece;
        count -= piece;
        if (at + piece == BLOCK && submit(file))
            break;
    }
    return file->error;
}

int spool_seek(spool_file *file, int64_t offset) {
    int error = submit(file);
    file->offset = offset;
    return error;
}

int spool_flush(spool_file *file) {
    submit(file);
    wait_for_queue(0);
    return file->error;
}

void spool_cancel(spool_file *file) {
    file->error = ECANCELED;
    spool_flush(file);
}

void spool_stop(void) {
    pthread_mutex_lock(&spool.lock);
    spool.stopping = true;
    pthread_cond_signal(&spool.changed);
    pthread_mutex_unlock(&spool.lock);
    if (spool.running)
        pthread_join(spool.thread, NULL);
    spool.running = spool.stopping = false;
    for (spool_block *b; (b = take_spare()); free(b))
        free(b->bytes);
}

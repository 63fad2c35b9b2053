#include "output/swap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

const char *swap_name(folders f, array_id id) {
    return id == WHOLE_FILE && f.file ? f.file : ARRAY_KINDS[id].name;
}

static bool exists(int folder, const char *name) {
    struct stat file;
    return fstatat(folder, name, &file, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT;
}

/* Most sets lack most of the files, so a missing one is no failure. */
static bool cannot_move(int from, const char *name, int to, const char *new_name) {
    return exists(from, name) && renameat(from, name, to, new_name) != 0;
}

static bool cannot_remove(int folder, const char *name) {
    return exists(folder, name) && unlinkat(folder, name, 0) != 0;
}

static bool cannot_mark(int folder, const char *name) {
    int marker = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    return marker < 0 || close(marker) != 0;
}

int swap_in(folders f, array_set replaced) {
    const array_kind *files = ARRAY_KINDS;
    for (int i = 0; i < OUTPUT_FILES; i++)
        if (replaced & ONLY(i) && cannot_move(f.target, swap_name(f, i), f.work, files[i].parked))
            return errno;
    bool staged = false;
    for (int i = 0; i < OUTPUT_FILES; i++) {
        if (!exists(f.work, files[i].staged))
            continue;
        if (cannot_mark(f.work, files[i].entered))
            return errno;
        staged = true;
    }
    for (int i = OUTPUT_FILES - 1; i >= 0; i--)
        if (cannot_move(f.work, files[i].staged, f.target, swap_name(f, i)))
            return errno;
    return staged ? 0 : ENOENT;
}

int swap_back(folders f) {
    const array_kind *files = ARRAY_KINDS;
    for (int i = 0; i < OUTPUT_FILES; i++) {
        if (!exists(f.work, files[i].entered))
            continue;
        if (!exists(f.work, files[i].staged) &&
            cannot_move(f.target, swap_name(f, i), f.work, files[i].staged))
            return errno;
        if (cannot_remove(f.work, files[i].entered))
            return errno;
    }
    for (int i = OUTPUT_FILES - 1; i >= 0; i--)
        if (cannot_move(f.work, files[i].parked, f.target, swap_name(f, i)))
            return errno;
    return 0;
}

void swap_clear(folders f) {
    bool cleared = true;
    for (int i = 0; i < OUTPUT_FILES; i++) {
        cannot_remove(f.work, ARRAY_KINDS[i].staged);
        cleared &= !cannot_remove(f.work, ARRAY_KINDS[i].parked);
    }
    /* With no marker, an earlier file that is left would be brought back among the new. */
    for (int i = 0; cleared && i < OUTPUT_FILES; i++)
        cannot_remove(f.work, ARRAY_KINDS[i].entered);
}

static bool is_finished(folders f) {
    bool marked = false;
    for (int i = 0; i < OUTPUT_FILES; i++) {
        if (exists(f.work, ARRAY_KINDS[i].staged))
            return false;
        marked |= exists(f.work, ARRAY_KINDS[i].entered);
    }
    return marked;
}

int swap_recover(folders f) {
    int error = is_finished(f) ? 0 : swap_back(f);
    if (!error)
        swap_clear(f);
    return error;
}

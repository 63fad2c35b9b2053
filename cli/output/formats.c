#include "output/formats.h"

#include "commands/commands.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const output_format *const FILE_FORMATS[] = {&NPZ_FORMAT, &CSV_FORMAT, &PLY_FORMAT,
                                                    &LAS_FORMAT, &LAZ_FORMAT, NULL};

/* Whoever gives one of these expects a file, and would not look for a folder of that name. */
static const char *const NOT_WRITTEN[] = {".npy", ".pcd",  ".bin",     ".txt", ".tsv", ".xyz",
                                          ".pts", ".asc",  ".json",    ".e57", ".h5",  ".gz",
                                          ".zip", ".xlsx", ".parquet", NULL};

bool ends_with(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

/* A device, a pipe or a socket, or any name for the file that standard output goes to. */
static bool is_stream(const char *path) {
    struct stat file, out;
    if (stat(path, &file) || S_ISDIR(file.st_mode))
        return false;
    return !S_ISREG(file.st_mode) ||
           (!fstat(STDOUT_FILENO, &out) && out.st_dev == file.st_dev && out.st_ino == file.st_ino);
}

static outcome check_folder_name(const char *path, const char *suggested) {
    if (strcmp(path, "-") == 0 || is_stream(path))
        return MISUSE("-o %s: results cannot go to standard output, a pipe or a device; name a "
                      "folder, or a %s file",
                      path, suggested);
    if ((ends_with(path, ".png") || ends_with(path, ".svg")) && access(path, F_OK))
        return MISUSE("-o %s: a picture comes from --plot, and -o saves the result itself", path);
    for (const char *const *extension = NOT_WRITTEN; *extension; extension++)
        if (ends_with(path, *extension) && access(path, F_OK))
            return MISUSE("-o %s: sheaf does not write %s files; name a folder for NPY arrays, or "
                          "a %s file",
                          path, *extension, suggested);
    return DONE;
}

outcome choose_format(const char *path, bool for_points, const output_format **chosen) {
    const char *suggested = for_points ? PROGRAM.files : PROGRAM.files_of_rows;
    const output_format *const *f = FILE_FORMATS;
    while (*f && !ends_with(path, (*f)->extension))
        f++;
    if (!*f)
        TRY(check_folder_name(path, suggested));
    else if ((*f)->missing && *(*f)->missing)
        return FAIL("-o %s: %s", path, (*f)->missing);
    else if (!(*f)->write_rows && !for_points)
        return MISUSE(
            "-o %s: a %s file holds values for points, as from cluster, normals or radius "
            "--count; name a folder, or a %s file",
            path, (*f)->extension, suggested);
    *chosen = *f ? *f : &FOLDER_FORMAT;
    return DONE;
}

outcome write_whole_table(const output_format *format, const result *r) {
    if (format->begin_table)
        TRY(format->begin_table(r));
    return format->write_table(r);
}

const void *chunk_values(const sheaf_row_chunk *chunk, array_id id) {
    const void *const values[ARRAYS] = {
        [COUNTS] = chunk->counts,
        [INDICES] = chunk->indices,
        [DISTANCES] = chunk->distances ? (const void *)chunk->distances : chunk->distances_f32,
        [SHIFTS] = chunk->shifts,
        [VECTORS] = chunk->vectors ? (const void *)chunk->vectors : chunk->vectors_f32};
    return values[id];
}

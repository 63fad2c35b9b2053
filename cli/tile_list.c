/* A name on each line, from the list's own folder unless it is absolute. Lines may end as on any
 * system. Blank lines, comments, and blanks or quotes around a name are passed over. */
#include "tiles.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define REFUSE(format, ...) FAIL("--tiles %s: " format, path, __VA_ARGS__)

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static char *trim(char *line) {
    char *end = line + strlen(line);
    while (isspace((unsigned char)*line))
        line++;
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return line;
}

static outcome add_name(const char *path, char *name, tile_list *list) {
    int length = (int)strlen(name);
    bool quoted = length > 1 && strchr("\"'", *name) && name[length - 1] == *name;
    name += quoted;
    length -= 2 * quoted;
    if (!length)
        return DONE;
    int folder = *name == '/' ? 0 : (int)(basename(path) - path);
    char **paths = realloc(list->paths, (size_t)(list->count + 1) * sizeof *paths);
    if (paths)
        list->paths = paths;
    /* A lone "-" would be standard input. */
    const char *here = !folder && *name == '-' ? "./" : "";
    if (!paths || asprintf(&paths[list->count], "%.*s%s%.*s", folder, path, here, length, name) < 0)
        return REFUSE("%s", "out of memory");
    list->count++;
    return DONE;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Its points would all be doubled, and nothing else would show it. A name that leads nowhere is
 * left to its reader. */
outcome tile_list_check_repeats(const char *path, const tile_list *list) {
    size_t count = 0, at = 1;
    char **sorted = malloc((size_t)list->count * sizeof *sorted);
    if (!sorted)
        return REFUSE("%s", "out of memory");
    for (int64_t i = 0; i < list->count; i++) {
        sorted[count] = realpath(list->paths[i], NULL);
        count += sorted[count] != NULL;
    }
    qsort(sorted, count, sizeof *sorted, compare_paths);
    while (at < count && strcmp(sorted[at - 1], sorted[at]) != 0)
        at++;
    outcome checked = at < count ? REFUSE("names %s twice", sorted[at]) : DONE;
    while (count)
        free(sorted[--count]);
    free(sorted);
    return checked;
}

static outcome add_names(const char *path, char *text, size_t bytes, tile_list *list) {
    if (starts_with(text, "\xFF\xFE") || starts_with(text, "\xFE\xFF"))
        return REFUSE("%s", "is UTF-16 text: save it as UTF-8");
    if (strlen(text) < bytes)
        return REFUSE("%s", "is not a list of file names in UTF-8 text");
    for (char *line = NULL; (line = strsep(&text, "\r\n"));) {
        /* Lists that were joined have a byte-order mark each. */
        while (starts_with(line, "\xEF\xBB\xBF"))
            line += 3;
        line = trim(line);
        if (*line != '#')
            TRY(add_name(path, line, list));
    }
    return list->count ? DONE : REFUSE("%s", "names no files");
}

outcome tile_list_read(const char *path, tile_list *list) {
    struct stat status;
    if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return REFUSE("%s", "the list must be a regular file");
    FILE *file = fopen(path, "re");
    if (!file)
        return REFUSE("cannot open: %s", strerror(errno));
    /* Text has no zero byte, so this is all of a list, and little of a cloud given by mistake. */
    char *text = NULL;
    size_t room = 0;
    ssize_t bytes = getdelim(&text, &room, '\0', file);
    outcome read = ferror(file) || (bytes < 0 && !feof(file))
                       ? REFUSE("cannot read: %s", strerror(errno))
                   : bytes < 0 ? REFUSE("%s", "names no files")
                               : add_names(path, text, (size_t)bytes, list);
    free(text);
    fclose(file);
    return read;
}

void tile_list_free(tile_list *list) {
    for (int64_t i = 0; i < list->count; i++)
        free(list->paths[i]);
    free(list->paths);
}

#include "io/cursor.h"

#include "io/formats.h"
#include "io/las/layout.h"

#include <ctype.h>
#include <stdlib.h>

sheaf_family sheaf_family_of(const char *path) {
    if (sheaf_has_extension(path, ".las") || sheaf_has_extension(path, ".laz"))
        return SHEAF_FAMILY_LAS;
    return sheaf_has_extension(path, ".ply") ? SHEAF_FAMILY_PLY : SHEAF_FAMILY_NONE;
}

static bool is_same_name(const char *a, const char *b) {
    for (;; a++, b++) {
        a += strspn(a, "_ ");
        b += strspn(b, "_ ");
        if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return !*a && !*b;
    }
}

const sheaf_attribute *sheaf_cursor_find(const sheaf_cursor *cursor, const char *name) {
    const sheaf_attribute *found = NULL;
    for (int i = 0; i < cursor->attribute_count; i++) {
        const sheaf_attribute *a = &cursor->attributes[i];
        if (!a->length && (found ? strcmp(a->name, name) == 0 : is_same_name(a->name, name)))
            found = a;
    }
    return found;
}

static const sheaf_attribute *find_either(const sheaf_cursor *c, const char *a, const char *b) {
    return sheaf_cursor_find(c, a) ? sheaf_cursor_find(c, a) : sheaf_cursor_find(c, b);
}

sheaf_status sheaf_cursor_open(const char *path, const sheaf_cloud_options *options,
                               sheaf_error *error, sheaf_cursor **cursor) {
    sheaf_cursor *c = *cursor = calloc(1, sizeof *c);
    if (!c)
        return SHEAF_FAIL(error, SHEAF_ERROR_MEMORY, "out of memory for %zu bytes", sizeof *c);
    c->options = *options;
    c->family = sheaf_family_of(path);
    SHEAF_TRY(sheaf_input_open(&c->in, path, error));
    if (!c->family)
        return SHEAF_MALFORMED(&c->in, "sheaf reads attributes only from LAS, LAZ and PLY");
    SHEAF_TRY(c->family == SHEAF_FAMILY_LAS ? sheaf_las_cursor_open(c) : sheaf_ply_cursor_open(c));
    /* The second names are CloudCompare's and the Stanford scans'. */
    c->intensity = find_either(c, "intensity", "scalar_intensity");
    c->colour[0] = find_either(c, "red", "diffuse_red");
    c->colour[1] = find_either(c, "green", "diffuse_green");
    c->colour[2] = find_either(c, "blue", "diffuse_blue");
    return SHEAF_OK;
}

void sheaf_cursor_close(sheaf_cursor *cursor) {
    if (!cursor)
        return;
    sheaf_laz_close(&cursor->las.laz);
    sheaf_input_close(&cursor->in);
    free(cursor);
}

sheaf_status sheaf_cursor_next(sheaf_cursor *c, bool *found) {
    for (*found = false; !*found && c->next < c->count; c->next++) {
        bool las = c->family == SHEAF_FAMILY_LAS;
        SHEAF_TRY(las ? sheaf_las_cursor_read(c) : sheaf_ply_cursor_read(c));
        *found = !las || sheaf_wants_class(&c->options, sheaf_las_class(c->record, c->las.format));
    }
    return SHEAF_OK;
}

double sheaf_cursor_value(const sheaf_cursor *cursor, const sheaf_attribute *a) {
    if (!a)
        return 0;
    const uint8_t *at = cursor->record + a->offset;
    if (a->mask)
        return (*at & a->mask) >> __builtin_ctz(a->mask);
    return sheaf_load(at, a->scalar, false) * a->scale + a->shift;
}

static sheaf_status refuse_name(const sheaf_cursor *c, const char *name) {
    char names[600] = "";
    for (size_t i = 0, at = 0; i < (size_t)c->attribute_count && at < sizeof names; i++)
        at += (size_t)snprintf(names + at, sizeof names - at, "%s%s", i ? ", " : "",
                               c->attributes[i].name);
    return SHEAF_REFUSE(&c->in, SHEAF_ERROR_ARGUMENT, "has no attribute '%.40s', only %s", name,
                        names);
}

static sheaf_status take_values(sheaf_cursor *c, const char *name, sheaf_cloud *cloud) {
    const sheaf_attribute *attribute = sheaf_cursor_find(c, name);
    if (!attribute)
        return refuse_name(c, name);
    /* A point of these formats had room for a float64. */
    cloud->points.type = SHEAF_FLOAT64;
    cloud->points.dims = 1;
    cloud->points.stride = cloud->points.axis_stride = sizeof(double);
    for (int64_t i = 0; i < cloud->points.count; i++) {
        bool found;
        SHEAF_TRY(sheaf_cursor_next(c, &found));
        if (!found)
            return SHEAF_MALFORMED(&c->in, "it changed while it was read");
        sheaf_cloud_set(cloud, i, 0, sheaf_cursor_value(c, attribute));
    }
    return SHEAF_OK;
}

sheaf_status sheaf_cloud_take_attribute(sheaf_cloud *cloud, const char *path, const char *name,
                                        sheaf_error *error) {
    sheaf_cursor *cursor;
    sheaf_status status = sheaf_cursor_open(path, &cloud->options, error, &cursor);
    if (status == SHEAF_OK)
        status = take_values(cursor, name, cloud);
    sheaf_cursor_close(cursor);
    return status;
}

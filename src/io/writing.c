/* What the writers share: checking a request, and going through its points and their sources. */
#include "io/writing.h"

#include "core/options.h"
#include "io/formats.h"

#include <errno.h>
#include <stdlib.h>

#define REFUSE(...) SHEAF_FAIL(w->error, SHEAF_ERROR_ARGUMENT, __VA_ARGS__)

bool sheaf_writing_point(const sheaf_writing *w, int64_t point, double xyz[SHEAF_AXES]) {
    const sheaf_points *points = &w->options.points;
    bool single = points->type == SHEAF_FLOAT32;
    int64_t step = points->axis_stride ? points->axis_stride : single ? 4 : 8;
    const unsigned char *at = points->data;
    at += point * (points->stride ? points->stride : points->dims * step);
    for (int axis = 0; axis < SHEAF_AXES; axis++)
        xyz[axis] = axis >= points->dims
                        ? 0
                        : sheaf_load(at + axis * step, single ? SHEAF_F32 : SHEAF_F64,
                                     BYTE_ORDER == BIG_ENDIAN);
    return isfinite(xyz[0]) && isfinite(xyz[1]) && isfinite(xyz[2]);
}

sheaf_status sheaf_writing_failure(const sheaf_writing *w) {
    char text[200];
    int cause = errno;
    sheaf_error_set(w->error, "cannot write: %s", strerror_r(cause, text, sizeof text));
    errno = cause;
    return SHEAF_ERROR_IO;
}

sheaf_status sheaf_writing_put(const sheaf_writing *w, const void *bytes, size_t count) {
    return fwrite(bytes, 1, count, w->file) == count ? SHEAF_OK : sheaf_writing_failure(w);
}

static bool is_alike(const sheaf_attribute *a, const sheaf_attribute *b, bool coordinate) {
    return strcmp(a->name, b->name) == 0 && a->scalar == b->scalar && a->length == b->length &&
           (coordinate || (a->scale == b->scale && a->shift == b->shift));
}

static sheaf_status check_tile(const sheaf_writing *w, const sheaf_cursor *tile) {
    const sheaf_cursor *first = w->first;
    bool las = first->family == SHEAF_FAMILY_LAS;
    bool alike = first->attribute_count == tile->attribute_count &&
                 (!las || (first->las.format == tile->las.format && first->size == tile->size));
    for (int i = 0; alike && i < first->attribute_count; i++)
        alike = is_alike(&first->attributes[i], &tile->attributes[i], las && i < SHEAF_AXES);
    if (!alike)
        return SHEAF_MALFORMED(&tile->in,
                               "its points have other attributes than those of %s, so one file "
                               "cannot keep both: save in another format",
                               first->in.path);
    return las ? sheaf_las_check_tile(first, tile) : SHEAF_OK;
}

static sheaf_status open_source(const sheaf_writing *w, int64_t i, sheaf_cursor **source) {
    SHEAF_TRY(sheaf_cursor_open(w->options.sources[i], &w->reading, w->error, source));
    return w->copies && w->options.source_count > 1 ? check_tile(w, *source) : SHEAF_OK;
}

static sheaf_status visit_source(const sheaf_writing *w, sheaf_cursor *source, int64_t *point,
                                 sheaf_point_visitor *visit, void *data) {
    for (bool found;; ++*point) {
        SHEAF_TRY(sheaf_cursor_next(source, &found));
        if (!found)
            return SHEAF_OK;
        if (*point == w->options.points.count)
            return SHEAF_MALFORMED(&source->in, "it holds more points than were read from it");
        if (!sheaf_writing_keeps(w, *point))
            continue;
        if (w->copies)
            SHEAF_TRY(sheaf_writing_replace(w, source, *point, source->record));
        SHEAF_TRY(visit(data, source, *point));
    }
}

sheaf_status sheaf_writing_each(const sheaf_writing *w, sheaf_point_visitor *visit, void *data) {
    int64_t point = 0;
    for (; !w->first && point < w->options.points.count; point++)
        if (sheaf_writing_keeps(w, point))
            SHEAF_TRY(visit(data, NULL, point));
    for (int64_t i = 0; w->first && i < w->options.source_count; i++) {
        sheaf_cursor *source;
        sheaf_status status = open_source(w, i, &source);
        if (status == SHEAF_OK)
            status = visit_source(w, source, &point, visit, data);
        sheaf_cursor_close(source);
        SHEAF_TRY(status);
    }
    if (point < w->options.points.count)
        return SHEAF_MALFORMED(&w->first->in, "it does not hold the points that were read from it");
    return SHEAF_OK;
}

static sheaf_status note_brightness(void *data, const sheaf_cursor *source, int64_t point) {
    (void)point;
    sheaf_brightest *most = data;
    for (int i = 0; i < 3; i++)
        most->colour = fmax(most->colour, sheaf_cursor_value(source, source->colour[i]));
    most->intensity = fmax(most->intensity, sheaf_cursor_value(source, source->intensity));
    return SHEAF_OK;
}

sheaf_status sheaf_writing_brightest(const sheaf_writing *w, sheaf_brightest *brightest) {
    sheaf_writing all = *w;
    all.options.keep = NULL;
    *brightest = (sheaf_brightest){0, 0};
    return all.first ? sheaf_writing_each(&all, note_brightness, brightest) : SHEAF_OK;
}

static sheaf_status check_options(const sheaf_writing *w) {
    const sheaf_write_options *o = &w->options;
    sheaf_points points = o->points;
    if ((unsigned)o->format > SHEAF_FILE_PLY)
        return REFUSE("format %d is not a sheaf_file_format", (int)o->format);
    if ((unsigned)o->section > (o->format == SHEAF_FILE_PLY ? SHEAF_SECTION_ROWS : 0))
        return REFUSE("section %d is not one of this format", (int)o->section);
    if (points.count < 0 || (points.count && !points.data) || points.dims < 1 ||
        points.dims > SHEAF_AXES || points.memory == SHEAF_MEMORY_DEVICE ||
        (points.type != SHEAF_FLOAT32 && points.type != SHEAF_FLOAT64))
        return REFUSE("a file takes float32 or float64 points of 1 to 3 dimensions, on the host");
    if (o->field_count < 0 || (o->field_count && !o->fields))
        return REFUSE("fields is NULL, or field_count negative");
    if (o->source_count < 0 || (o->source_count && !o->sources))
        return REFUSE("sources is NULL, or source_count negative");
    for (int32_t i = 0; i < o->field_count; i++) {
        const sheaf_write_field *f = &o->fields[i];
        if (!f->name || !*f->name || strlen(f->name) > SHEAF_MAX_FIELD_NAME ||
            (!f->values && points.count && o->section != SHEAF_SECTION_HEADER) ||
            (f->type != SHEAF_INT32 && f->type != SHEAF_INT64 && f->type != SHEAF_FLOAT64))
            return REFUSE("field %d needs a name of 1 to %d bytes, and int32, int64 or float64 "
                          "values",
                          i, SHEAF_MAX_FIELD_NAME);
    }
    return SHEAF_OK;
}

static sheaf_status open_sources(sheaf_writing *w) {
    const char *const *paths = w->options.sources;
    for (int64_t i = 0; i < w->options.source_count; i++) {
        if (!paths[i])
            return REFUSE("source %" PRId64 " is NULL", i);
        if (sheaf_family_of(paths[i]) != sheaf_family_of(paths[0]))
            return SHEAF_FAIL(w->error, SHEAF_ERROR_FORMAT,
                              "%s and %s are of different kinds, so one file cannot keep the "
                              "attributes of both: save in another format",
                              paths[0], paths[i]);
    }
    if (!w->options.source_count || !sheaf_family_of(paths[0]))
        return SHEAF_OK;
    SHEAF_TRY(sheaf_cursor_open(paths[0], &w->reading, w->error, &w->first));
    w->copies = (w->first->family == SHEAF_FAMILY_PLY) == (w->options.format == SHEAF_FILE_PLY);
    for (int64_t i = 0; !w->file && i < w->options.source_count; i++) {
        sheaf_cursor *source;
        sheaf_status status = open_source(w, i, &source);
        sheaf_cursor_close(source);
        SHEAF_TRY(status);
    }
    return SHEAF_OK;
}

static sheaf_status write_in_format(void *data) {
    sheaf_writing *w = data;
    SHEAF_TRY(open_sources(w));
    SHEAF_TRY(sheaf_writing_part_fields(w));
    return w->options.format == SHEAF_FILE_PLY ? sheaf_write_ply(w) : sheaf_write_las(w);
}

static sheaf_status write_or_check(FILE *file, const sheaf_write_options *options,
                                   sheaf_error *error) {
    sheaf_writing w = {.file = file, .error = error};
    SHEAF_TRY(
        sheaf_options_read(&w.options, sizeof w.options, options, "sheaf_write_options", error));
    SHEAF_TRY(sheaf_cloud_options_read(&w.reading, w.options.reading, error));
    SHEAF_TRY(check_options(&w));
    sheaf_status status = sheaf_in_c_locale(write_in_format, &w, error);
    int cause = errno;
    sheaf_cursor_close(w.first);
    free(w.blank);
    free(w.added);
    free(w.replacements);
    errno = cause;
    return status;
}

sheaf_status sheaf_cloud_check_write(const sheaf_write_options *options, sheaf_error *error) {
    return write_or_check(NULL, options, error);
}

sheaf_status sheaf_cloud_write(FILE *file, const sheaf_write_options *options, sheaf_error *error) {
    return file ? write_or_check(file, options, error)
                : SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "file is NULL");
}

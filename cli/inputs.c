#include "inputs.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The readers name their options as the flags of CLOUD, which would not help with another file. */
static outcome unreadable(flag_id id, const sheaf_error *error) {
    if (id == CLOUD && strstr(error->message, "cannot be read in parts"))
        return FAIL("%s; convert it, or name it in a list for --tiles", error->message);
    if (id == CLOUD)
        return FAIL("%s", error->message);
    const char *layout = id == TABLE ? "; each row must be two types and their radius"
                         : id == CELLS
                             ? "; each row must be a cell's lengths, or one of its vectors"
                             : "";
    for (int i = 0; i < READING_FLAGS; i++)
        if (strstr(error->message, reading_flags[CLOUD][i].name))
            return FAIL("%s %s (for this file, %s is %s)%s", flags[id].name, error->message,
                        reading_flags[CLOUD][i].name, reading_flags[id][i].name, layout);
    return FAIL("%s %s%s", flags[id].name, error->message, layout);
}

static outcome read_cloud(const request *r, flag_id id, inputs *in) {
    sheaf_error error;
    if (sheaf_cloud_read(flags[id].given, &r->reading[id], &in->clouds[id], &error))
        return unreadable(id, &error);
    sheaf_points points = sheaf_cloud_points(in->clouds[id]);
    in->details[id] = sheaf_cloud_describe(in->clouds[id]);
    int64_t frames = sheaf_cloud_frames(in->clouds[id]).count;
    in->frames[id] = frames > 1 ? frames : 0;
    if (id != TO)
        in->rows = sheaf_cloud_part(in->clouds[id]).total;
    if (id == CLOUD) {
        in->points = in->rows;
        in->dims = points.dims;
    }
    if (points.dims != in->dims)
        return FAIL("%s %s: has points in %d dimensions, but %s has them in %d", flags[id].name,
                    flags[id].given, points.dims, flags[CLOUD].given, in->dims);
    return DONE;
}

static outcome read_table(const request *r, flag_id id, int32_t width, inputs *in) {
    sheaf_error error;
    return sheaf_table_read(flags[id].given, width, &r->reading[id], &in->tables[id], &error)
               ? unreadable(id, &error)
               : DONE;
}

static outcome bad_number(flag_id id, int64_t index, double value, const char *rule) {
    return FAIL("%s %s: number %" PRId64 " (counting from 1) is %.15g%s, but %s", flags[id].name,
                flags[id].given, index + 1, value, isnan(value) ? " or empty" : "", rule);
}

/* One radius, type or weight for each of the `count` points of the input `owner`. */
static outcome read_numbers(const request *r, flag_id id, flag_id owner, int64_t count,
                            inputs *in) {
    if (!given(id))
        return DONE;
    TRY(read_table(r, id, 1, in));
    sheaf_part part = sheaf_table_part(in->tables[id]);
    if (part.total != count)
        return FAIL("%s %s: has %" PRId64 " numbers, but %s has %" PRId64 " points", flags[id].name,
                    flags[id].given, part.total, flags[owner].given, count);
    const double *values = sheaf_table_values(in->tables[id]);
    for (int64_t i = 0, read = sheaf_table_rows(in->tables[id]); i < read; i++) {
        if (id == RADII && !(values[i] >= 0))
            return bad_number(id, part.first + i, values[i], "a radius is from 0 to inf");
        if (id != RADII && id != TYPES && !isfinite(values[i]))
            return bad_number(id, part.first + i, values[i], "a weight must be finite");
    }
    return DONE;
}

/* Offsets from 0 to `total`. Gives the number of clouds between them. */
static outcome read_offsets(const request *r, flag_id id, int64_t total, inputs *in,
                            int64_t *clouds) {
    TRY(read_table(r, id, 1, in));
    int64_t count = sheaf_table_rows(in->tables[id]);
    const double *values = sheaf_table_values(in->tables[id]);
    if (count < 2 || values[0] != 0 || values[count - 1] != (double)total)
        return FAIL("%s %s: needs offsets that start at 0 and end at %" PRId64
                    ", one more than there are clouds",
                    flags[id].name, flags[id].given, total);
    for (int64_t i = 1; i < count; i++)
        if (values[i] != floor(values[i]) || values[i] < values[i - 1])
            return bad_number(id, i, values[i], "offsets are whole numbers that never fall");
    in->offsets[id] = malloc((size_t)count * sizeof(int64_t));
    if (!in->offsets[id])
        return FAIL("%s %s: out of memory", flags[id].name, flags[id].given);
    for (int64_t i = 0; i < count; i++)
        in->offsets[id][i] = (int64_t)values[i];
    *clouds = count - 1;
    return DONE;
}

/* Cuts the input `owner` into clouds, by the flag `id`, or else into its frames. */
static outcome cut_input(const request *r, flag_id id, flag_id owner, int64_t total, inputs *in,
                         int64_t *clouds) {
    if (given(id))
        return read_offsets(r, id, total, in, clouds);
    if (owner == BOXES || !in->frames[owner])
        return DONE;
    *clouds = in->frames[owner];
    size_t bytes = (size_t)(*clouds + 1) * sizeof(int64_t);
    in->offsets[id] = malloc(bytes);
    if (!in->offsets[id])
        return FAIL("%s: out of memory for its frames", flags[owner].given);
    memcpy(in->offsets[id], sheaf_cloud_frames(in->clouds[owner]).offsets, bytes);
    return DONE;
}

/* The same for another input, which must have as many clouds as CLOUD. */
static outcome cut_to_match(const request *r, flag_id id, flag_id owner, int64_t total,
                            inputs *in) {
    if (given(id) && !in->batches)
        return MISUSE("%s: needs --batches, or a cloud of several frames", flags[id].name);
    /* Queries do not see each other, so all their frames can ask one cloud. */
    if (!in->batches && owner != TO)
        return DONE;
    int64_t clouds = 0;
    TRY(cut_input(r, id, owner, total, in, &clouds));
    if (!clouds && given(BATCHES))
        return MISUSE("--batches: with %s, needs %s", flags[owner].name, flags[id].name);
    if (!clouds && in->batches)
        return FAIL("%s %s: is not a batch, but %s has %" PRId64 " frames: give %s",
                    flags[owner].name, flags[owner].given, flags[CLOUD].given, in->batches,
                    flags[id].name);
    flag_id cut_by = given(id) ? id : owner;
    if (clouds != in->batches)
        return FAIL("%s %s: has %" PRId64 " %s, but %s has %" PRId64, flags[cut_by].name,
                    flags[cut_by].given, clouds, given(id) ? "clouds" : "frames",
                    flags[given(BATCHES) ? BATCHES : CLOUD].given, in->batches ? in->batches : 1);
    return DONE;
}

static outcome read_other_cloud(const request *r, inputs *in) {
    TRY(read_cloud(r, TO, in));
    int64_t count = input_points(in, TO).count;
    sheaf_error error;
    if (given(CARRY) && sheaf_attribute_read(flags[TO].given, flags[CARRY].given, &r->reading[TO],
                                             &in->tables[TO], &error))
        return FAIL("--carry %s: %s", flags[CARRY].given, error.message);
    if (given(CARRY) && sheaf_table_rows(in->tables[TO]) != count)
        return FAIL("--to %s: it changed while it was read", flags[TO].given);
    return cut_to_match(r, TO_BATCHES, TO, count, in);
}

outcome inputs_read(const request *r, inputs *in) {
    if (!given(TILES))
        TRY(read_cloud(r, CLOUD, in));
    if (given(QUERIES))
        TRY(read_cloud(r, QUERIES, in));
    if (given(BOXES)) {
        TRY(read_table(r, BOXES, 2 * in->dims, in));
        in->rows = sheaf_table_rows(in->tables[BOXES]);
    }
    TRY(read_numbers(r, RADII, query_input(), in->rows, in));
    TRY(read_numbers(r, TYPES, CLOUD, in->points, in));
    if (given(TABLE)) {
        TRY(read_table(r, TABLE, 3, in));
        TRY(take_types(in));
    }
    TRY(read_numbers(r, WEIGHTS, CLOUD, in->points, in));
    TRY(read_numbers(r, QUERY_WEIGHTS, QUERIES, in->rows, in));
    if (given(CELLS))
        TRY(read_table(r, CELLS, in->dims, in));

    TRY(cut_input(r, BATCHES, CLOUD, in->points, in, &in->batches));
    if (given(QUERIES) || given(BOXES))
        TRY(cut_to_match(r, QUERY_BATCHES, given(BOXES) ? BOXES : QUERIES, in->rows, in));
    return given(TO) ? read_other_cloud(r, in) : DONE;
}

void inputs_free(inputs *in) {
    for (flag_id id = CLOUD; id < INPUT_END; id++) {
        sheaf_cloud_destroy(in->clouds[id]);
        sheaf_table_destroy(in->tables[id]);
        free(in->offsets[id]);
    }
    free(in->cells);
    free(in->periodic_axes);
    free(in->types);
    free(in->pair_radii);
    free((void *)in->tiles.data);
}

sheaf_points input_points(const inputs *in, flag_id id) {
    if (id == CLOUD && given(TILES))
        return in->tiles;
    return in->clouds[id] ? sheaf_cloud_points(in->clouds[id]) : (sheaf_points){0};
}

sheaf_array input_numbers(const inputs *in, flag_id id) {
    const sheaf_table *table = in->tables[id];
    if (!table)
        return (sheaf_array){0};
    return sheaf_host_array(sheaf_table_values(table), sheaf_table_rows(table), SHEAF_FLOAT64);
}

sheaf_array input_types(const inputs *in) {
    if (!in->types)
        return (sheaf_array){0};
    return sheaf_host_array(in->types, sheaf_table_rows(in->tables[TYPES]), SHEAF_INT32);
}

sheaf_box_options box_options(const inputs *in, const double *corners) {
    sheaf_box_options options =
        SHEAF_BOX(.lower = sheaf_points_f64(corners, in->rows, in->dims),
                  .upper =
                      sheaf_points_f64(in->rows ? corners + in->dims : corners, in->rows, in->dims),
                  .query_offsets = in->offsets[QUERY_BATCHES]);
    options.lower.stride = options.upper.stride = 2 * in->dims * (int64_t)sizeof *corners;
    return options;
}

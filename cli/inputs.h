/* Reading the files that the flags name, and checking that they belong together. */
#ifndef SHEAF_CLI_INPUTS_H
#define SHEAF_CLI_INPUTS_H

#include "args/request.h"

/* Each array has a place for every flag of an input, and is NULL where that has no such thing. */
typedef struct inputs {
    sheaf_cloud *clouds[INPUT_END];
    sheaf_table *tables[INPUT_END];
    int64_t *offsets[INPUT_END]; /* Those of a flag of batches, or of the frames in its place. */
    int32_t *types, type_count;
    bool used_types[SHEAF_MAX_TYPES];
    double *pair_radii; /* --table, as a square with a row for each type. */
    sheaf_points tiles; /* With --tiles, in place of CLOUD's cloud. The inputs own its data. */
    /* Of whole files, also where a part was read. `rows` counts queries or boxes, else points. */
    int64_t points, rows, batches;
    int32_t dims;
    sheaf_cloud_details details[TO + 1]; /* They outlast the clouds. */
    int64_t frames[TO + 1];              /* Zero unless the file has several. */
    /* Set by choose_cells: the axes that repeat in any cloud, and what the tree's options borrow.
     */
    uint32_t periodic;
    double *cells;
    uint8_t *periodic_axes;
} inputs;

/* Start from {0}. With --tiles, `tiles` and the numbers of its points are set already. Call
 * inputs_free even after a failure. */
outcome inputs_read(const request *r, inputs *in);
void inputs_free(inputs *in);

/* Turn the numbers of --types, which have been read, into `types` and `used_types`; and those of
 * --table into `pair_radii` for the types in use. */
outcome take_types(inputs *in);
outcome make_pair_radii(inputs *in);

/* The input that has a point for each row of the result, unless those are boxes. */
static inline flag_id query_input(void) {
    return given(QUERIES) ? QUERIES : CLOUD;
}

/* Whether the clouds of the batch are the frames of CLOUD. */
static inline bool is_batch_of_frames(const inputs *in) {
    return in->frames[CLOUD] && !given(BATCHES);
}

/* These are all zeros, the library's default, for a flag that was not given. */
sheaf_points input_points(const inputs *in, flag_id id);
sheaf_array input_numbers(const inputs *in, flag_id id);
sheaf_array input_types(const inputs *in);

/* The options that give --boxes, whose numbers, or a copy of them, are at `corners`. */
sheaf_box_options box_options(const inputs *in, const double *corners);

#endif

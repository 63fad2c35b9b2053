/* sheaf radius: every neighbour of every point. */
#include "commands/rows.h"
#include "plot/rows.h"

sheaf_radius_options radius_options(const job *j) {
    const request *r = j->request;
    return SHEAF_RADIUS(.radius = r->radius, .radii = input_numbers(&j->in, RADII),
                        .queries = input_points(&j->in, QUERIES),
                        .query_offsets = j->in.offsets[QUERY_BATCHES], .cap = r->cap,
                        .sort = r->sort, .strategy = r->strategy, .exclude_self = given(NO_SELF),
                        .count_only = given(COUNT), .symmetric = given(SYMMETRIC),
                        .half = given(HALF), .nearest_image = given(NEAREST_IMAGE),
                        .distances = given(WITH_DISTANCES), .shifts = has(&j->result, SHIFTS),
                        .vectors = given(WITH_VECTORS), .sum_radii = given(SUM_RADII),
                        .table = j->in.pair_radii, .type_count = j->in.type_count,
                        .types = input_types(&j->in), .strict = given(STRICT), .dtype = r->dtype,
                        .edges = chosen_edges());
}

static sheaf_status search(job *j, const sheaf_row_stream *stream) {
    sheaf_radius_options options = radius_options(j);
    return stream ? sheaf_search_radius_chunks(j->ctx, j->tree, &options, stream, &j->totals)
                  : sheaf_search_radius(j->ctx, j->tree, &options, &j->rows);
}

static outcome run(job *j) {
    return search_rows(j, search,
                       given(TABLE)   ? TABLE
                       : given(RADII) ? RADII
                                      : RADIUS,
                       "check the radius's unit, or use --count");
}

const command RADIUS_COMMAND = {
    .name = "radius",
    .known_as = "range ball search neighbours",
    .usage = "CLOUD -r R",
    .purpose = "Lists the points within R of each point.",
    .details = "A folder gets offsets.npy and indices.npy: the neighbours of point i are\n"
               "indices[offsets[i]:offsets[i + 1]]. A cell adds shifts.npy. PATH may also end in\n"
               ".npz or .csv, or with --count in .ply or .las. --plot draws the cloud as a .png,\n"
               "coloured by the number of neighbours.",
    .examples = "  sheaf radius scan.las -r 0.5 --sort distance --distances -o neighbours\n"
                "  sheaf radius scan.ply -r 2 --queries probes.npy --count --json\n"
                "  sheaf radius atoms.npy -r 6 --cell 30,30,45 --half --no-self -o pairs.npz\n"
                "  sheaf radius atoms.xyz --table cutoffs.csv --types types.txt --edges -o bonds",
    .flags = SEARCH_FLAGS(RADIUS, RADII, SYMMETRIC, SUM_RADII, TABLE, TYPES, STRICT, QUERIES,
                          NO_SELF, HALF, CAP, COUNT, WITH_DISTANCES, WITH_VECTORS, DTYPE,
                          WITH_EDGES, PADDED, SORT, CELL, CELLS, PERIODIC, NEAREST_IMAGE, BATCHES,
                          QUERY_BATCHES, MEMORY, STRATEGY),
    .required = {{RADIUS, "the radius"}},
    .arrays = ROW_ARRAYS,
    .chosen = chosen_row_arrays,
    .search = run,
    .describe = describe_rows,
    .plot_format = &PNG_PLOT,
    .plot = plot_rows};

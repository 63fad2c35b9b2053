/* sheaf knn: the nearest neighbours of every point. */
#include "commands/rows.h"
#include "plot/rows.h"

sheaf_nearest_options nearest_options(const job *j) {
    const request *r = j->request;
    return SHEAF_NEAREST(.k = r->k, .max_distance = limit_of(MAX_DISTANCE, r->max_distance),
                         .queries = input_points(&j->in, QUERIES),
                         .query_offsets = j->in.offsets[QUERY_BATCHES], .sort = r->sort,
                         .exclude_self = given(NO_SELF), .nearest_image = given(NEAREST_IMAGE),
                         .distances = given(WITH_DISTANCES) || given(PLOT),
                         .shifts = has(&j->result, SHIFTS), .vectors = given(WITH_VECTORS),
                         .dtype = r->dtype, .edges = chosen_edges());
}

static sheaf_status search(job *j, const sheaf_row_stream *stream) {
    sheaf_nearest_options options = nearest_options(j);
    return stream ? sheaf_search_nearest_chunks(j->ctx, j->tree, &options, stream, &j->totals)
                  : sheaf_search_nearest(j->ctx, j->tree, &options, &j->rows);
}

static outcome run(job *j) {
    return search_rows(j, search, K, "ask for fewer");
}

const command KNN_COMMAND = {
    .name = "knn",
    .known_as = "nearest",
    .usage = "CLOUD -k K",
    .purpose = "Lists the K nearest points to each point, nearest first.",
    .details =
        "A point is its own neighbour unless --no-self is given. A folder gets offsets.npy\n"
        "and indices.npy: the neighbours of point i are indices[offsets[i]:offsets[i + 1]].\n"
        "PATH may also end in .npz or .csv. --plot draws the cloud as a .png, coloured by the\n"
        "distance to the farthest neighbour.",
    .examples = "  sheaf knn scan.laz -k 16 --no-self --distances -o graph.npz\n"
                "  sheaf knn model.ply -k 1 --queries scan.ply --max-distance 0.1 -o matches.csv",
    .flags = SEARCH_FLAGS(K, MAX_DISTANCE, QUERIES, NO_SELF, WITH_DISTANCES, WITH_VECTORS, DTYPE,
                          WITH_EDGES, PADDED, SORT, CELL, CELLS, PERIODIC, NEAREST_IMAGE, BATCHES,
                          QUERY_BATCHES, MEMORY),
    .required = {{K, "the number of neighbours"}},
    .arrays = ROW_ARRAYS & ~ONLY(COUNTS),
    .chosen = chosen_row_arrays,
    .nearest = true,
    .search = run,
    .describe = describe_rows,
    .plot_format = &PNG_PLOT,
    .plot = plot_rows};

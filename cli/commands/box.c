/* sheaf box: the points in each of some axis-aligned boxes. */
#include "commands/rows.h"
#include "plot/rows.h"

static sheaf_status search(job *j, const sheaf_row_stream *stream) {
    sheaf_box_options options = box_options(&j->in, sheaf_table_values(j->in.tables[BOXES]));
    options.count_only = given(COUNT);
    options.sort = j->request->sort;
    options.strategy = j->request->strategy;
    options.edges = chosen_edges();
    return stream ? sheaf_search_box_chunks(j->ctx, j->tree, &options, stream, &j->totals)
                  : sheaf_search_box(j->ctx, j->tree, &options, &j->rows);
}

static outcome run(job *j) {
    return search_rows(j, search, BOXES, "check the boxes' unit, or use --count");
}

const command BOX_COMMAND = {
    .name = "box",
    .known_as = "boxes crop",
    .usage = "CLOUD --boxes FILE",
    .purpose = "Lists the points in each box, its sides included.",
    .details = "FILE is text or NPY, and a side may be -inf or inf. A folder gets offsets.npy and\n"
               "indices.npy: the points in box i are indices[offsets[i]:offsets[i + 1]]. PATH may\n"
               "also end in .npz or .csv. --plot draws the points in the boxes as a .png.",
    .examples = "  sheaf box city.laz --boxes plots.csv --count -o totals.csv\n"
                "  echo 0,0,-inf,50,50,inf | sheaf box scan.las --boxes - --sort index -o inside",
    .flags = SEARCH_FLAGS(BOXES, COUNT, WITH_EDGES, PADDED, SORT, BATCHES, QUERY_BATCHES, MEMORY,
                          STRATEGY),
    .required = {{BOXES, "the file of boxes"}},
    .arrays = ONLY(OFFSETS) | ONLY(INDICES) | ONLY(COUNTS) | OTHER_FORMS,
    .chosen = chosen_row_arrays,
    .search = run,
    .describe = describe_rows,
    .plot_format = &PNG_PLOT,
    .plot = plot_rows};

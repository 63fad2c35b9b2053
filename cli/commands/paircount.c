/* sheaf paircount: pairs in bins of distance. */
#include "commands/commands.h"
#include "plot/svg.h"
#include "report.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

static array_set chosen(void) {
    return ONLY(EDGES) | ONLY(COUNTS) | (given(WEIGHTS) || given(QUERY_WEIGHTS) ? ONLY(SUMS) : 0);
}

outcome allocate_bins(job *j) {
    const request *r = j->request;
    j->result.rows = r->bins;
    TRY(allocate_result(j));
    memcpy(j->result.values[EDGES], r->edges, (size_t)r->bins * sizeof *r->edges);
    return DONE;
}

sheaf_pair_options pair_options(const job *j) {
    const request *r = j->request;
    return SHEAF_PAIR(.edges = r->edges, .bins = r->bins, .queries = input_points(&j->in, QUERIES),
                      .query_offsets = j->in.offsets[QUERY_BATCHES],
                      .weights = input_numbers(&j->in, WEIGHTS),
                      .query_weights = input_numbers(&j->in, QUERY_WEIGHTS),
                      .exclude_self = given(NO_SELF), .half = given(HALF),
                      .nearest_image = given(NEAREST_IMAGE), .strict = given(STRICT),
                      .norm = r->norm);
}

static outcome search(job *j) {
    TRY(allocate_bins(j));
    void *const *values = j->result.values;
    sheaf_pair_options options = pair_options(j);
    return check_search(
        j, sheaf_search_pairs(j->ctx, j->tree, &options, values[COUNTS], values[SUMS], &j->totals));
}

static void describe(const job *j) {
    const result *r = &j->result;
    const double *edges = r->values[EDGES], *sums = r->values[SUMS];
    const int64_t *counts = r->values[COUNTS];
    json_whole("pairs", j->totals.needed);
    json_reals("edges", edges, r->rows);
    json_wholes("counts", counts, r->rows);
    if (sums)
        json_reals("sums", sums, r->rows);

    summary("pairs    %" PRId64 " within %s\n", j->totals.needed, exact(edges[r->rows - 1]).text);
    summary("%21s %12s %16s%s\n", "from", "to", "pairs", sums ? "          weighted" : "");
    for (int64_t i = 0; i < r->rows; i++) {
        summary("%21g %12g %16" PRId64, i ? edges[i - 1] : 0, edges[i], counts[i]);
        if (sums)
            summary(" %17.10g", sums[i]);
        summary("\n");
    }
}

static double bin_value(const result *r, int64_t bin) {
    return has(r, SUMS) ? ((const double *)r->values[SUMS])[bin]
                        : (double)((const int64_t *)r->values[COUNTS])[bin];
}

/* A bin that starts at zero on a logarithmic axis, or ends at infinity, is drawn as wide as the one
 * beside it. */
static scale distance_scale(const double *edges, int64_t bins) {
    if (given(LOG_FROM))
        return scale_over(edges[0] * (edges[0] / edges[1]), edges[bins - 1], true);
    double end = edges[bins - 1];
    if (isinf(end))
        end = bins < 2 ? 1 : 2 * edges[bins - 2] - (bins > 2 ? edges[bins - 3] : 0);
    return scale_over(0, fmin(end, DBL_MAX), false);
}

static scale value_scale(const result *r) {
    double least = 0, most = 0, least_positive = INFINITY;
    for (int64_t i = 0; i < r->rows; i++) {
        double value = isfinite(bin_value(r, i)) ? bin_value(r, i) : 0;
        least = fmin(least, value);
        most = fmax(most, value);
        least_positive = fmin(least_positive, value > 0 ? value : INFINITY);
    }
    bool logarithmic = given(LOG_FROM) && least == 0 && most > 0;
    return scale_over(logarithmic ? least_positive / 3 : least, most, logarithmic);
}

static outcome plot(const job *j, FILE *svg) {
    const result *r = &j->result;
    const double *edges = r->values[EDGES];
    char subject[128];
    snprintf(subject, sizeof subject, "%" PRId64 " points, %" PRId64 " pairs within %g.",
             j->in.points, j->totals.needed, edges[r->rows - 1]);
    chart c = {svg, 90, 40, 380, distance_scale(edges, r->rows), value_scale(r)};
    chart_begin(&c, flags[CLOUD].given, subject);
    chart_axes(&c, "distance", has(r, SUMS) ? "weighted pairs in the bin" : "pairs in the bin");
    for (int64_t i = 0; i < r->rows; i++) {
        double left = chart_x(&c, i ? edges[i - 1] : 0), width = chart_x(&c, edges[i]) - left;
        double base = chart_y(&c, 0), top = chart_y(&c, bin_value(r, i));
        svg_box(svg, left, fmin(base, top), width > 4 ? width - 1 : fmax(width, 1),
                fabs(top - base), 0);
    }
    if (isinf(edges[r->rows - 1]))
        chart_mark(&c, r->rows > 1 ? edges[r->rows - 2] : 0, "from here to infinity");
    chart_end(&c);
    return DONE;
}

const command PAIRCOUNT_COMMAND = {
    .name = "paircount",
    .known_as = "pairs histogram rdf",
    .usage = "CLOUD -r R --bins N",
    .purpose = "Counts the pairs of points in bins of distance.",
    .details =
        "A bin includes its upper edge, and the first starts at zero and includes that too.\n"
        "With --strict, each includes its lower edge instead.\n"
        "A folder gets edges.npy, counts.npy and, with weights, sums.npy. PATH may also end\n"
        "in .npz or .csv. --plot draws the bins as an .svg chart.",
    .examples = "  sheaf paircount atoms.npy -r 10 --bins 100 --cell 40,40,40 --half --no-self\n"
                "  sheaf paircount galaxies.csv -r 50 --bins 20 --log-from 0.1 -o dd.csv\n"
                "  sheaf paircount galaxies.csv --edges 1,2,5,10 --queries randoms.csv",
    .flags = SEARCH_FLAGS(RADIUS, BINS, LOG_FROM, BIN_EDGES, STRICT, NORM, WEIGHTS, QUERIES,
                          QUERY_WEIGHTS, NO_SELF, HALF, CELL, CELLS, PERIODIC, NEAREST_IMAGE,
                          BATCHES, QUERY_BATCHES),
    .required = {{RADIUS, "the radius"}, {BINS, "the number of bins"}},
    .arrays = BIN_ARRAYS,
    .chosen = chosen,
    .search = search,
    .describe = describe,
    .plot_format = &SVG_PLOT,
    .plot = plot};

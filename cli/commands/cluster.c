/* sheaf cluster: connected components, or DBSCAN. */
#include "commands/subset.h"
#include "plot/picture.h"
#include "report.h"

#include <inttypes.h>
#include <stdlib.h>

static array_set chosen(void) {
    return ONLY(LABELS) | (given(WITH_CORE) ? ONLY(IS_CORE) : 0) |
           (given(WITH_CENTRES) ? CLUSTER_ARRAYS : 0);
}

/* The points with each label, from -1 up. The totals get those in any cluster and in the largest.
 */
static outcome count_members(job *j) {
    int64_t *sizes = j->owned[COUNTS] = calloc((size_t)j->totals.needed + 1, sizeof *sizes);
    if (!sizes)
        return FAIL("out of memory for the sizes of %" PRId64 " clusters", j->totals.needed);
    const int32_t *labels = j->result.values[LABELS];
    for (int64_t i = 0; i < j->result.rows; i++)
        sizes[labels[i] + 1]++;
    j->totals.stored = j->result.rows - sizes[0];
    for (int64_t i = 1; i <= j->totals.needed; i++)
        j->totals.max_row = sizes[i] > j->totals.max_row ? sizes[i] : j->totals.max_row;
    return DONE;
}

sheaf_cluster_options cluster_options(const job *j) {
    const request *r = j->request;
    return SHEAF_CLUSTER(.radius = r->radius, .min_points = r->min_points, .min_size = r->min_size,
                         .max_size = r->max_size, .norm = r->norm,
                         .weights = input_numbers(&j->in, WEIGHTS));
}

static outcome drop_noise(job *j) {
    TRY(allocate_keep(j));
    const int32_t *labels = j->result.values[LABELS];
    for (int64_t i = 0; i < j->result.rows; i++)
        j->result.keep[i] = labels[i] >= 0;
    return DONE;
}

/* Turns flags into int32 where they lie, since not every format has a bool. */
static void widen_flags(void *values, int64_t count) {
    for (int64_t i = count - 1; i >= 0; i--)
        ((int32_t *)values)[i] = ((const unsigned char *)values)[i];
}

static outcome measure(job *j) {
    void *const *values = j->result.values;
    j->result.kept = j->totals.needed;
    sheaf_cluster_measures wanted =
        SHEAF_CLUSTER_MEASURES(.sizes = values[CLUSTER_SIZES], .centres = values[CLUSTER_CENTRES]);
    return check_search(
        j, sheaf_measure_clusters(j->ctx, j->tree, values[LABELS], j->totals.needed, &wanted));
}

static outcome search(job *j) {
    TRY(allocate_result(j));
    sheaf_cluster_options options = cluster_options(j);
    options.core = j->result.values[IS_CORE];
    TRY(check_search(
        j, sheaf_search_clusters(j->ctx, j->tree, &options, j->result.values[LABELS], &j->totals)));
    if (options.core)
        widen_flags(options.core, j->result.rows);
    if (given(WITH_CENTRES))
        TRY(measure(j));
    TRY(count_members(j));
    return given(DROP_NOISE) ? drop_noise(j) : DONE;
}

static void describe(const job *j) {
    int64_t clusters = j->totals.needed, largest = j->totals.max_row;
    int64_t noise = j->in.points - j->totals.stored;
    json_whole("min_points", given(MIN_POINTS) ? j->request->min_points : 1);
    json_whole("clusters", clusters);
    json_whole("largest", largest);
    json_whole("noise", noise);
    summary("clusters %" PRId64 " within %s (the largest has %" PRId64 " points, and %" PRId64
            " are in none)\n",
            clusters, exact(j->request->radius).text, largest, noise);
}

static outcome plot(const job *j, FILE *png) {
    char title[TITLE_BYTES];
    snprintf(title, sizeof title, "clusters within %g: %" PRId64, j->request->radius,
             j->totals.needed);
    return picture_clusters(png, input_points(&j->in, CLOUD), title, j->result.values[LABELS],
                            j->owned[COUNTS], j->totals.needed);
}

const command CLUSTER_COMMAND = {
    .name = "cluster",
    .known_as = "dbscan fof components segment",
    .usage = "CLOUD -r R",
    .purpose = "Labels the groups of points that steps of at most R join.",
    .details = "A folder gets labels.npy: each point's cluster from 0, or -1 for noise. PATH may\n"
               "also end in .npz, .csv, .ply, .las or .laz. --plot draws the clusters as a .png.",
    .examples = "  sheaf cluster street.las -r 0.3 --min-points 10 -o objects.las\n"
                "  sheaf cluster particles.npy -r 0.2 --cell 100,100,100 --centres -o groups\n"
                "  sheaf cluster particles.npy -r 0.2 --min-size 20 --plot groups.png",
    .flags = SEARCH_FLAGS(RADIUS, MIN_POINTS, WEIGHTS, MIN_SIZE, MAX_SIZE, NORM, WITH_CORE,
                          WITH_CENTRES, DROP_NOISE, CELL, CELLS, PERIODIC, BATCHES),
    .required = {{RADIUS, "the radius"}},
    .arrays = ONLY(LABELS) | ONLY(IS_CORE) | CLUSTER_ARRAYS,
    .chosen = chosen,
    .search = search,
    .describe = describe,
    .plot_format = &PNG_PLOT,
    .plot = plot};

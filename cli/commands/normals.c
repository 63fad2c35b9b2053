/* sheaf normals: the shape of each point's neighbourhood. */
#include "commands/commands.h"
#include "plot/picture.h"
#include "report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static array_set chosen(void) {
    return ONLY(NORMALS) | ONLY(EIGENVALUES) | ONLY(COUNTS) |
           (given(WITH_CENTROIDS) ? ONLY(CENTROIDS) : 0) |
           (given(WITH_COVARIANCES) ? ONLY(COVARIANCES) : 0) |
           (given(WITH_FEATURES) ? FEATURE_ARRAYS : 0);
}

static outcome find_features(job *j, const sheaf_moment_options *options) {
    const result *r = &j->result;
    sheaf_features *found = calloc((size_t)r->rows + 1, sizeof *found);
    if (!found)
        return FAIL("out of memory for the features of %" PRId64 " points", r->rows);
    sheaf_status status =
        sheaf_search_features(j->ctx, j->tree, options, found, SHEAF_MEMORY_HOST, NULL);
    for (int64_t i = 0; i < r->rows; i++) {
        ((double *)r->values[LINEARITY])[i] = found[i].linearity;
        ((double *)r->values[PLANARITY])[i] = found[i].planarity;
        ((double *)r->values[SCATTERING])[i] = found[i].scattering;
        ((double *)r->values[VERTICALITY])[i] = found[i].verticality;
    }
    free(found);
    return check_search(j, status);
}

static outcome search(job *j) {
    TRY(allocate_result(j));
    void *const *values = j->result.values;
    sheaf_moments moments =
        SHEAF_MOMENTS(.counts = values[COUNTS], .centroids = values[CENTROIDS],
                      .covariances = values[COVARIANCES], .eigenvalues = values[EIGENVALUES],
                      .normals = values[NORMALS]);
    const request *r = j->request;
    sheaf_moment_options options =
        SHEAF_MOMENT(.radius = given(K) ? limit_of(RADIUS, r->radius) : r->radius, .k = r->k,
                     .queries = input_points(&j->in, QUERIES),
                     .query_offsets = j->in.offsets[QUERY_BATCHES],
                     .viewpoint = given(VIEWPOINT) ? r->viewpoint : NULL,
                     .exclude_self = given(NO_SELF), .nearest_image = given(NEAREST_IMAGE));
    if (given(WITH_FEATURES))
        TRY(find_features(j, &options));
    return check_search(j, sheaf_search_moments(j->ctx, j->tree, &options, &moments, &j->totals));
}

static void describe(const job *j) {
    const result *r = &j->result;
    const double *normals = r->values[NORMALS];
    int64_t found = 0;
    for (int64_t i = 0; i < r->rows; i++)
        found += !isnan(normals[i * r->dims]);
    json_whole("pairs", j->totals.needed);
    json_whole("normals", found);
    summary("normals  %" PRId64 ", from %.1f%s neighbours", found,
            r->rows ? (double)j->totals.needed / (double)r->rows : 0, given(K) ? " nearest" : "");
    if (given(RADIUS))
        summary(" within %s", exact(j->request->radius).text);
    if (found < r->rows)
        summary(" (%" PRId64 " points have too few, and get NaN)", r->rows - found);
    summary("\n");
}

static outcome plot(const job *j, FILE *png) {
    char title[TITLE_BYTES];
    int end = given(K) ? snprintf(title, sizeof title, "normals from the %" PRId64 " nearest",
                                  j->request->k)
                       : snprintf(title, sizeof title, "normals from the points");
    if (given(RADIUS))
        snprintf(title + end, sizeof title - (size_t)end, " within %g", j->request->radius);
    return picture_normals(png, input_points(&j->in, query_input()), title,
                           j->result.values[NORMALS]);
}

const command NORMALS_COMMAND = {
    .name = "normals",
    .known_as = "moments",
    .usage = "CLOUD (-r R | -k K)",
    .purpose = "Fits a plane to the points within R of each point, or its K nearest.",
    .details = "With both -r and -k, it takes the K nearest of those within R.\n"
               "A folder gets normals.npy, eigenvalues.npy (least first) and counts.npy. PATH may\n"
               "also end in .npz, .csv, .ply, .las or .laz. --plot draws the normals as a .png.",
    .examples = "  sheaf normals scan.ply -r 0.05 --viewpoint 0,0,1.7 -o oriented.ply\n"
                "  sheaf normals sweep.bin -k 20 -o normals.csv\n"
                "  sheaf normals forest.laz -r 0.5 --features -o described.laz",
    .flags =
        SEARCH_FLAGS(RADIUS, K, VIEWPOINT, WITH_CENTROIDS, WITH_COVARIANCES, WITH_FEATURES, QUERIES,
                     NO_SELF, CELL, CELLS, PERIODIC, NEAREST_IMAGE, BATCHES, QUERY_BATCHES),
    .required = {{RADIUS, "the radius"}},
    .alternative = K,
    .arrays = MOMENT_ARRAYS,
    .chosen = chosen,
    .nearest = true,
    .search = search,
    .describe = describe,
    .plot_format = &PNG_PLOT,
    .plot = plot};

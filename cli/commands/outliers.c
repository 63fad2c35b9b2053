/* sheaf outliers: removing the points that lie apart from the rest. */
#include "commands/subset.h"
#include "plot/picture.h"
#include "report.h"

#include <sheaf/filters.h>

#include <inttypes.h>

static sheaf_outlier_options options_of(const request *r) {
    if (given(RADIUS))
        return SHEAF_OUTLIER(.radius = r->radius, .min_points = r->min_points);
    return SHEAF_OUTLIER(.k = given(OTHERS) ? r->k : 8, .std = given(STD) ? r->std : 2);
}

static outcome search(job *j) {
    if (given(RADIUS) && !given(LEAST_POINTS))
        return MISUSE("-r: needs --min-points");
    if (given(RADIUS) && j->request->radius == 0)
        return MISUSE("-r: '%s' is not positive", flags[RADIUS].given);
    TRY(allocate_result(j));
    TRY(allocate_keep(j));
    result *r = &j->result;
    sheaf_outlier_options options = options_of(j->request);
    TRY(check_search(j, sheaf_search_outliers(j->ctx, j->tree, &options, r->keep, &j->totals)));
    int32_t *kept = r->values[KEPT];
    for (int32_t i = 0; i < r->rows; i++) {
        r->keep[i] = !r->keep[i];
        if (r->keep[i])
            kept[r->kept++] = i;
    }
    return DONE;
}

static void name_rule(const job *j, char rule[TITLE_BYTES]) {
    sheaf_outlier_options o = options_of(j->request);
    if (o.min_points)
        snprintf(rule, TITLE_BYTES, "with at least %" PRId64 " points within %g", o.min_points,
                 o.radius);
    else
        snprintf(rule, TITLE_BYTES, "within %g deviations, by the %" PRId64 " nearest", o.std, o.k);
}

static void describe(const job *j) {
    char rule[TITLE_BYTES];
    name_rule(j, rule);
    describe_subset(j, rule);
    summary("outliers %" PRId64 "\n", j->totals.needed);
}

static outcome plot(const job *j, FILE *png) {
    char rule[TITLE_BYTES];
    name_rule(j, rule);
    return picture_subset(png, input_points(&j->in, CLOUD), rule, j->result.keep, false);
}

const command OUTLIERS_COMMAND = {
    .name = "outliers",
    .known_as = "outlier clean denoise sor",
    .usage = "CLOUD",
    .purpose = "Removes the points that lie apart from the rest.",
    .details =
        "An outlier's mean distance to its K nearest is more than S deviations above the mean\n"
        "or, with -r, it has fewer than M points within R. A .laz, .las, .ply or .csv file\n"
        "gets the other points, and a folder or an .npz file kept.npy, their indices. --plot\n"
        "draws the outliers as a .png.",
    .examples = "  sheaf outliers scan.laz -k 8 --std 2 -o clean.laz\n"
                "  sheaf outliers scan.ply -r 0.1 --min-points 5 --plot outliers.png",
    .flags = SEARCH_FLAGS(OTHERS, STD, RADIUS, LEAST_POINTS, CELL, CELLS, PERIODIC, BATCHES),
    .arrays = ONLY(KEPT),
    .chosen = chosen_subset,
    .nearest = true,
    .search = search,
    .describe = describe,
    .plot_format = &PNG_PLOT,
    .plot = plot};

/* sheaf thin: fewer points, by voxel, by spacing or the farthest in turn. */
#include "commands/subset.h"
#include "plot/picture.h"
#include "report.h"
#include "sample.h"

#include <sheaf/filters.h>

#include <inttypes.h>

static outcome search(job *j) {
    const request *r = j->request;
    if (j->in.periodic)
        return FAIL("%s: is periodic, but thinning does not wrap around: give --periodic none",
                    flags[CLOUD].given);
    TRY(allocate_result(j));
    TRY(allocate_keep(j));
    sheaf_points points = input_points(&j->in, CLOUD);
    int32_t *kept = j->result.values[KEPT];
    sheaf_thin_options options =
        SHEAF_THIN(.voxel = r->voxel, .spacing = r->spacing, .count = r->count, .start = r->start,
                   .offsets = j->in.offsets[BATCHES], .clouds = j->in.batches);
    TRY(check_search(j, sheaf_points_thin(j->ctx, points, &options, kept, &j->result.kept)));
    for (int64_t k = 0; k < j->result.kept; k++)
        j->result.keep[kept[k]] = true;
    for (int64_t i = 0; i < points.count; i++)
        j->totals.nonfinite_points += !j->result.keep[i] && !is_finite(&points, i);
    return DONE;
}

static void name_rule(const request *r, char rule[TITLE_BYTES]) {
    if (r->count)
        snprintf(rule, TITLE_BYTES, "each the farthest from those before");
    else
        snprintf(rule, TITLE_BYTES, "%s %g",
                 given(VOXEL) ? "one in each voxel of" : "no two nearer than",
                 r->voxel + r->spacing);
}

static void describe(const job *j) {
    char rule[TITLE_BYTES];
    name_rule(j->request, rule);
    describe_subset(j, rule);
}

static outcome plot(const job *j, FILE *png) {
    char rule[TITLE_BYTES];
    name_rule(j->request, rule);
    return picture_subset(png, input_points(&j->in, CLOUD), rule, j->result.keep, true);
}

const command THIN_COMMAND = {
    .name = "thin",
    .known_as = "sample subsample downsample decimate voxel fps",
    .usage = "CLOUD --voxel S|--spacing R|--count M",
    .purpose = "Keeps fewer points, spread evenly.",
    .details =
        "A .laz, .las, .ply or .csv file gets the points that are kept, in the cloud's order.\n"
        "A folder or an .npz file gets kept.npy, their indices, which with --count are in the\n"
        "order chosen. --plot draws them as a .png.",
    .examples = "  sheaf thin scan.laz --voxel 0.05 -o thin.laz\n"
                "  sheaf thin scan.laz --spacing 0.5 --classes 2 -o ground.laz\n"
                "  sheaf thin shape.ply --count 1024 -o sample --plot sample.png",
    .flags = (const flag_id[]){CLOUD, TILES, VOXEL, SPACING, SAMPLE_COUNT, START, PERIODIC, BATCHES,
                               OUTPUT, PLOT, JSON, DEVICE, THREADS, NO_FLAG},
    .required = {{VOXEL, "the rule"}},
    .arrays = ONLY(KEPT),
    .chosen = chosen_subset,
    .treeless = true,
    .search = search,
    .describe = describe,
    .plot_format = &PNG_PLOT,
    .plot = plot};

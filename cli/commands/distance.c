/* sheaf distance: how far each point is from another cloud. */
#include "commands/commands.h"
#include "plot/picture.h"
#include "report.h"
#include "sample.h"

#include <sheaf/filters.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static array_set chosen(void) {
    if (given(CARRY))
        name_carried(flags[CARRY].given);
    return ONLY(CLOUD_DISTANCES) | ONLY(NEAREST) | (given(CARRY) ? ONLY(CARRIED) : 0);
}

static sheaf_distance_summary join(const sheaf_distance_summary *parts, int64_t count) {
    sheaf_distance_summary all = {0, 0, 0, NAN};
    for (const sheaf_distance_summary *p = parts; p < parts + count; p++) {
        all.count += p->count;
        all.mean += p->count ? p->mean * (double)p->count : 0;
        all.rms += p->count ? p->rms * p->rms * (double)p->count : 0;
        all.greatest = fmax(all.greatest, p->greatest);
    }
    all.mean /= (double)all.count;
    all.rms = sqrt(all.rms / (double)all.count);
    return count == 1 ? *parts : all;
}

/* From the points of one input to the job's tree. Only CLOUD's points keep their distances. */
static outcome measure(job *j, flag_id from, flag_id batches) {
    int64_t clouds = j->in.batches ? j->in.batches : 1;
    sheaf_distance_summary *parts = calloc((size_t)clouds, sizeof *parts);
    if (!parts)
        return FAIL("out of memory for %" PRId64 " clouds", clouds);
    void *const *values = j->result.values;
    sheaf_status status =
        sheaf_search_distance(j->ctx, j->tree,
                              &SHEAF_DISTANCE(.queries = input_points(&j->in, from),
                                              .query_offsets = j->in.offsets[batches]),
                              from == CLOUD ? values[CLOUD_DISTANCES] : NULL,
                              from == CLOUD ? values[NEAREST] : NULL, parts);
    j->distances[from == TO] = join(parts, clouds);
    free(parts);
    return check_search(j, status);
}

static void carry(job *j) {
    const double *values = sheaf_table_values(j->in.tables[TO]);
    const int32_t *nearest = j->result.values[NEAREST];
    double *carried = j->result.values[CARRIED];
    for (int64_t i = 0; i < j->result.rows; i++)
        carried[i] = nearest[i] < 0 ? NAN : values[nearest[i]];
}

static outcome search(job *j) {
    TRY(allocate_result(j));
    TRY(measure(j, TO, TO_BATCHES));
    sheaf_tree_options options = j->tree_options;
    options.offsets = j->in.offsets[TO_BATCHES];
    sheaf_tree_destroy(j->tree);
    TRY(check_search(j, sheaf_tree_build(j->ctx, input_points(&j->in, TO), &options, &j->tree)));
    TRY(measure(j, CLOUD, BATCHES));
    sheaf_points points = input_points(&j->in, CLOUD);
    for (int64_t i = 0; i < points.count; i++)
        j->totals.nonfinite_points += !is_finite(&points, i);
    if (given(CARRY))
        carry(j);
    return DONE;
}

static void describe(const job *j) {
    static const char *const KEYS[] = {"forward", "backward"};
    for (int way = 0; way < 2; way++) {
        const sheaf_distance_summary *s = &j->distances[way];
        json_open(KEYS[way], '{');
        json_whole("count", s->count);
        summary("%-9s", KEYS[way]);
        if (s->count) {
            json_real("mean", s->mean);
            json_real("rms", s->rms);
            json_real("greatest", s->greatest);
            summary("mean %g, RMS %g, greatest %g, from %" PRId64 " points\n", s->mean, s->rms,
                    s->greatest, s->count);
        } else {
            summary("no point has a distance\n");
        }
        json_close('}');
    }
}

static outcome plot(const job *j, FILE *png) {
    return picture_amounts(png, input_points(&j->in, CLOUD), "distance to the other cloud",
                           j->result.values[CLOUD_DISTANCES]);
}

const command DISTANCE_COMMAND = {
    .name = "distance",
    .known_as = "c2c chamfer hausdorff change",
    .usage = "CLOUD --to OTHER",
    .purpose = "Measures each point's distance to another cloud.",
    .details =
        "The report has both directions. A folder gets cloud_distances.npy and nearest.npy,\n"
        "an index into OTHER. PATH may also end in .npz, .csv, .ply, .las or .laz. --plot\n"
        "draws the distances as a .png.",
    .examples = "  sheaf distance after.laz --to before.laz -o change.laz --plot change.png\n"
                "  sheaf distance scan.laz --to labelled.laz --carry classification -o out.laz",
    .flags = SEARCH_FLAGS(TO, CARRY, CELL, CELLS, PERIODIC, BATCHES, TO_BATCHES),
    .required = {{TO, "the other cloud"}},
    .arrays = ONLY(CLOUD_DISTANCES) | ONLY(NEAREST) | ONLY(CARRIED),
    .chosen = chosen,
    .keeps_cloud = true,
    .nearest = true,
    .search = search,
    .describe = describe,
    .plot_format = &PNG_PLOT,
    .plot = plot};

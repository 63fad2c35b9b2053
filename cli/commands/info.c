/* sheaf info: what a file holds, and a radius to start from. */
#include "commands/commands.h"
#include "report.h"
#include "sample.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { WANTED_NEIGHBOURS = 30, MOST_SAMPLES = 1 << 14 };

typedef struct guess {
    double radius, neighbours;
} guess;

static struct {
    double lower[MAX_DIMS], upper[MAX_DIMS];
    int64_t finite, duplicates, samples;
    double sample[MOST_SAMPLES][MAX_DIMS];
    guess suggested;
} found;

static void find_bounds(const sheaf_points *points) {
    double place[MAX_DIMS];
    for (int64_t i = 0; i < points->count; i++) {
        if (!load_point(points, i, place))
            continue;
        for (int axis = 0; axis < MAX_DIMS; axis++) {
            if (!found.finite || place[axis] < found.lower[axis])
                found.lower[axis] = place[axis];
            if (!found.finite || place[axis] > found.upper[axis])
                found.upper[axis] = place[axis];
        }
        found.finite++;
    }
}

/* Of the distinct places, so that a scanner's heap of misses at the origin counts once. A place's
 * first point is the first with its label. */
static void take_sample(const sheaf_points *points, const int32_t *labels) {
    int64_t places = found.finite - found.duplicates;
    int64_t taken = places < MOST_SAMPLES ? places : MOST_SAMPLES;
    for (int64_t i = 0; found.samples < taken; i++) {
        int64_t label = sample_index(found.samples, taken, places, 0);
        while (labels[i] < label)
            i++;
        load_point(points, i, found.sample[found.samples++]);
    }
}

/* Equal points are a cluster at radius zero. */
static outcome count_duplicates(job *j) {
    int32_t *labels = j->owned[LABELS] = calloc((size_t)j->in.points + 1, sizeof *labels);
    if (!labels)
        return FAIL("out of memory for the labels of %" PRId64 " points", j->in.points);
    TRY(check_search(j, sheaf_search_clusters(j->ctx, j->tree, &SHEAF_CLUSTER(.radius = 0), labels,
                                              &j->totals)));
    found.duplicates = found.finite - j->totals.needed;
    return DONE;
}

static outcome try_radius(job *j, double radius, guess *tried) {
    tried->radius = radius;
    sheaf_points queries = sheaf_points_f64(*found.sample, found.samples, j->in.dims);
    queries.stride = sizeof *found.sample;
    sheaf_radius_options options =
        SHEAF_RADIUS(.radius = tried->radius, .queries = queries, .count_only = true);
    TRY(check_search(j, sheaf_search_radius(j->ctx, j->tree, &options, &j->rows)));
    tried->neighbours = (double)j->rows.totals.needed / (double)found.samples;
    return DONE;
}

/* Small radii are the cheap ones to try, so this starts as if the points lay on a line. */
static double first_radius(void) {
    double width = 0;
    for (int axis = 0; axis < MAX_DIMS; axis++)
        width = fmax(width, found.upper[axis] - found.lower[axis]);
    return fmin(width / (double)found.finite, sqrt(DBL_MAX));
}

static outcome suggest_radius(job *j) {
    enum { STEP = 4 };
    double wanted = fmin(WANTED_NEIGHBOURS, (double)found.finite);
    guess few, many = {INFINITY, INFINITY}, tried;
    TRY(try_radius(j, 0, &few));
    for (double radius = first_radius(); few.neighbours < wanted;) {
        /* As it will be printed: on a grid, rounding could change the count a lot. */
        radius = rounded(radius, 3);
        if (radius <= few.radius || radius >= many.radius)
            break;
        TRY(try_radius(j, radius, &tried));
        *(tried.neighbours < wanted ? &few : &many) = tried;
        radius = isinf(many.radius) ? few.radius * STEP
                 : few.radius == 0  ? many.radius / STEP
                                    : (few.radius + many.radius) / 2;
    }
    found.suggested = wanted / few.neighbours < many.neighbours / wanted ? few : many;
    return DONE;
}

static outcome search(job *j) {
    sheaf_points points = input_points(&j->in, CLOUD);
    memset(&found, 0, sizeof found);
    find_bounds(&points);
    if (!found.finite) {
        j->totals.nonfinite_points = points.count;
        return DONE;
    }
    TRY(count_duplicates(j));
    take_sample(&points, j->owned[LABELS]);
    return suggest_radius(j);
}

static void describe(const job *j) {
    const char *format = sheaf_cloud_format(j->in.clouds[CLOUD]);
    bool single = input_points(&j->in, CLOUD).type == SHEAF_FLOAT32;
    const char *type = single ? "float32" : "float64";
    json_text("format", format);
    json_text("type", type);
    json_whole("duplicates", found.duplicates);
    summary("format   %s, read as %s\n", format, type);
    if (!found.finite)
        return;
    json_reals("min", found.lower, j->in.dims);
    json_reals("max", found.upper, j->in.dims);
    json_real("radius", found.suggested.radius);
    json_real("neighbours", found.suggested.neighbours);
    for (int axis = 0, digits = single ? FLT_DIG + 1 : DBL_DIG; axis < j->in.dims; axis++)
        summary("%-9c%.*g to %.*g\n", 'x' + axis, digits, found.lower[axis], digits,
                found.upper[axis]);
    summary("repeats  %" PRId64 " (duplicates of an earlier point)\n", found.duplicates);
    summary("radius   -r %s gives a point %.1f neighbours on average, itself included\n",
            exact(found.suggested.radius).text, found.suggested.neighbours);
}

const command INFO_COMMAND = {
    .name = "info",
    .known_as = "stats describe inspect",
    .usage = "CLOUD",
    .purpose = "Describes a file, and suggests a radius.",
    .details = "The radius gives a point about 30 neighbours on average, going by a sample.",
    .examples = "  sheaf info scan.laz\n"
                "  sheaf info survey.csv --columns east,north,height --json",
    .flags = (const flag_id[]){CLOUD, CELL, PERIODIC, JSON, DEVICE, THREADS, NO_FLAG},
    .keeps_cloud = true,
    .search = search,
    .describe = describe};

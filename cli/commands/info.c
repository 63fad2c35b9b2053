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
    int64_t *sample_offsets; /* Of a batch: where each cloud's samples start. */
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
static void take_sample(const inputs *in, const int32_t *labels) {
    sheaf_points points = input_points(in, CLOUD);
    int64_t places = found.finite - found.duplicates;
    int64_t taken = places < MOST_SAMPLES ? places : MOST_SAMPLES;
    for (int64_t i = 0, cloud = 0; found.samples < taken; i++) {
        int64_t label = sample_index(found.samples, taken, places, 0);
        while (labels[i] < label)
            i++;
        while (in->batches && in->offsets[BATCHES][cloud + 1] <= i)
            cloud++;
        if (in->batches)
            found.sample_offsets[cloud + 1]++;
        load_point(&points, i, found.sample[found.samples++]);
    }
    for (int64_t cloud = 0; cloud < in->batches; cloud++)
        found.sample_offsets[cloud + 1] += found.sample_offsets[cloud];
}

/* A point of a small cloud cannot have more neighbours than that has points. */
static double wanted_neighbours(const inputs *in) {
    if (!in->batches)
        return fmin(WANTED_NEIGHBOURS, (double)found.finite);
    sheaf_points points = input_points(in, CLOUD);
    int64_t sum = 0;
    for (int64_t c = 0; c < in->batches; c++) {
        int64_t finite = 0, end = in->offsets[BATCHES][c + 1];
        for (int64_t i = in->offsets[BATCHES][c]; i < end && finite < WANTED_NEIGHBOURS; i++)
            finite += is_finite(&points, i);
        sum += finite * (found.sample_offsets[c + 1] - found.sample_offsets[c]);
    }
    return (double)sum / (double)found.samples;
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
        SHEAF_RADIUS(.radius = tried->radius, .queries = queries,
                     .query_offsets = found.sample_offsets, .count_only = true);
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
    double wanted = wanted_neighbours(&j->in);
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
    if (j->in.batches) {
        found.sample_offsets = j->owned[OFFSETS] =
            calloc((size_t)j->in.batches + 1, sizeof(int64_t));
        if (!found.sample_offsets)
            return FAIL("out of memory for the samples of %" PRId64 " frames", j->in.batches);
    }
    take_sample(&j->in, j->owned[LABELS]);
    return suggest_radius(j);
}

static void describe_frames(const inputs *in) {
    sheaf_frames file = sheaf_cloud_frames(in->clouds[CLOUD]);
    int64_t least = INT64_MAX, most = 0;
    for (int64_t f = 0; f < file.count; f++) {
        int64_t atoms = file.offsets[f + 1] - file.offsets[f];
        least = atoms < least ? atoms : least;
        most = atoms > most ? atoms : most;
    }
    json_wholes("frame_offsets", file.offsets, file.count + 1);
    summary("atoms    %" PRId64 " to %" PRId64 " in a frame; --json lists where each starts\n",
            least, most);
}

static void describe(const job *j) {
    const char *format = sheaf_cloud_format(j->in.clouds[CLOUD]);
    bool single = input_points(&j->in, CLOUD).type == SHEAF_FLOAT32;
    const char *type = single ? "float32" : "float64";
    json_text("format", format);
    json_text("type", type);
    json_whole("duplicates", found.duplicates);
    summary("format   %s, read as %s\n", format, type);
    if (j->in.frames[CLOUD])
        describe_frames(&j->in);
    if (!found.finite)
        return;
    json_reals("min", found.lower, j->in.dims);
    json_reals("max", found.upper, j->in.dims);
    json_real("radius", found.suggested.radius);
    json_real("neighbours", found.suggested.neighbours);
    /* LAS adds an offset to whole steps, which leaves rounding errors in the later digits. */
    enum { LAS_DIGITS = 11 };
    bool is_las = !strncmp(format, "LAS", 3) || !strncmp(format, "LAZ", 3);
    int digits = single ? FLT_DIG + 1 : is_las ? LAS_DIGITS : DBL_DIG;
    for (int axis = 0; axis < j->in.dims; axis++)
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

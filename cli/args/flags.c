#include "args/flags.h"

#include <string.h>

#define FLAG(name_, takes_, ...)                                                                   \
    { .name = name_, .takes = takes_, .help = __VA_ARGS__ }

flag flags[FLAG_END] = {
    [CLOUD] = {.name = "CLOUD"},
    [QUERIES] = FLAG("--queries", "FILE", "Search around these points, not the cloud's own.",
                     .known_as = "query"),
    [TO] = FLAG("--to", "OTHER", "The cloud to measure to.", .known_as = "reference target"),
    [BOXES] =
        FLAG("--boxes", "FILE", "A box a row: least x, y and z, then greatest.", .known_as = "box"),
    [RADII] = FLAG("--radii", "FILE", "A radius for each query, in place of -r."),
    [TABLE] = FLAG("--table", "FILE", "Rows of two types and their radius, in place of -r."),
    [TYPES] = FLAG("--types", "FILE", "For --table: each point's type, from 0 to 1023.",
                   .known_as = "species"),
    [WEIGHTS] = FLAG("--weights", "FILE", "How many points each one counts as."),
    [QUERY_WEIGHTS] = FLAG("--query-weights", "FILE", "A weight for each of --queries."),
    [BATCHES] = FLAG("--batches", "FILE", "Offsets that cut CLOUD into separate clouds.",
                     .known_as = "offsets"),
    [QUERY_BATCHES] = FLAG("--query-batches", "FILE", "The same for the queries or boxes."),
    [TO_BATCHES] = FLAG("--to-batches", "FILE", "The same for the other cloud."),
    [CELLS] = FLAG("--cells", "FILE", "Each cloud's cell: a row of lengths, or a row a vector."),
    [RADIUS] = FLAG("-r", "R", "The radius, in the cloud's unit, from 0 to inf.",
                    .known_as = "radius cutoff eps"),
    [K] = FLAG("-k", "K", "The number of nearest points.", .known_as = "neighbours"),
    [MAX_DISTANCE] =
        FLAG("--max-distance", "R", "Leave out those farther than R.", .known_as = "r radius"),
    [MIN_POINTS] = FLAG("--min-points", "M", "DBSCAN: a core point has M within R, itself too.",
                        .known_as = "min-samples min-pts"),
    [MIN_SIZE] = FLAG("--min-size", "N", "Clusters of fewer points become noise.",
                      .known_as = "min-cluster-size"),
    [MAX_SIZE] = FLAG("--max-size", "N", "Clusters of more points become noise.",
                      .known_as = "max-cluster-size"),
    [VIEWPOINT] = FLAG("--viewpoint", "X,Y,Z", "Normals face this place. Default: up."),
    [WITH_CENTROIDS] =
        FLAG("--centroids", NULL, "Also give the neighbours' mean, minus the query."),
    [WITH_COVARIANCES] = FLAG("--covariances", NULL, "Also give the neighbours' covariance."),
    [WITH_FEATURES] =
        FLAG("--features", NULL, "Also linearity, planarity, scattering, verticality."),
    [WITH_CORE] = FLAG("--core", NULL, "Also give whether each point is a core point."),
    [WITH_CENTRES] = FLAG("--centres", NULL, "Also give each cluster's size and centre.",
                          .known_as = "centers centroids sizes"),
    [NORM] = FLAG("--norm", "P", "Measure by the p-norm, from 1 to inf. Default: 2.",
                  .known_as = "p metric"),
    [DROP_NOISE] = FLAG("--drop-noise", NULL, "Write only the points that are in a cluster."),
    [VOXEL] = FLAG("--voxel", "S", "Keep the first point in each cube of side S.",
                   .known_as = "cell leaf"),
    [SPACING] = FLAG("--spacing", "R", "Keep each point unless a kept one is nearer than R.",
                     .known_as = "r radius"),
    [SAMPLE_COUNT] = FLAG("--count", "M", "Keep M points, each the farthest from those before."),
    [START] = FLAG("--start", "I", "With --count, the first point's index. Default: 0."),
    [OTHERS] =
        FLAG("-k", "K", "How many of the nearest to average. Default: 8.", .known_as = "mean-k"),
    [STD] = FLAG("--std", "S", "The deviations that are allowed. Default: 2.",
                 .known_as = "multiplier std-ratio"),
    [LEAST_POINTS] = FLAG("--min-points", "M", "A point is kept with M within R, itself too.",
                          .known_as = "min-k"),
    [CARRY] = FLAG("--carry", "FIELD", "Give each point that attribute of its nearest."),
    [BIN_EDGES] = FLAG("--edges", "A,B,...", "Each bin's upper edge, in place of -r and --bins."),
    [BINS] = FLAG("--bins", "N", "N even bins from 0 to R."),
    [LOG_FROM] = FLAG("--log-from", "R0", "One bin up to R0, then N logarithmic ones to R."),
    [SYMMETRIC] = FLAG("--symmetric", NULL, "A pair takes the greater of its two radii."),
    [SUM_RADII] = FLAG("--sum-radii", NULL, "A pair takes the sum of its two radii."),
    [STRICT] = FLAG("--strict", NULL, "Test distance < radius, in place of <=."),
    [CAP] = FLAG("--cap", "N", "Keep the N nearest of a row, and its true count.",
                 .known_as = "max-neighbours"),
    [HALF] = FLAG("--half", NULL, "Give each pair once."),
    [NO_SELF] =
        FLAG("--no-self", NULL, "Do not pair a point with itself.", .known_as = "exclude-self"),
    [COUNT] = FLAG("--count", NULL, "Count each row without listing it."),
    [WITH_DISTANCES] = FLAG("--distances", NULL, "Also give each neighbour's distance."),
    [WITH_VECTORS] = FLAG("--vectors", NULL, "Also give the vector to each neighbour."),
    [DTYPE] = FLAG("--dtype", "float32|float64", "Of distances and vectors. Default: float64."),
    [WITH_EDGES] = FLAG("--edges", NULL, "Also give the rows as an int64 edge list.",
                        .known_as = "edge-index"),
    [PADDED] = FLAG("--padded", "WIDTH", "Also give the rows as a matrix, filled out with -1."),
    [SORT] = FLAG("--sort", "index|distance", "The order inside each row."),
    [CELL] = FLAG("--cell", "LIST", "A periodic cell: 3 lengths, or 3 vectors in turn.",
                  .known_as = "boxsize"),
    [PERIODIC] = FLAG("--periodic", "xyz|none", "The axes that repeat, such as xy. Default: all.",
                      .known_as = "pbc"),
    [NEAREST_IMAGE] = FLAG("--nearest-image", NULL, "Take only the nearest image of each point.",
                           .known_as = "minimum-image"),
    [MEMORY] = FLAG("--memory", "BYTES", "The most rows to hold at once. Default: 256M."),
    [STRATEGY] = FLAG("--strategy", "auto|append|reserve|two-pass|speculative|single-pass",
                      "How rows are gathered. Changes only speed and memory."),
    [DEVICE] = FLAG("--device", "auto|cpu|gpu",
                    "Default: auto. A search takes the GPU if that pays.", .known_as = "cpu gpu"),
    [THREADS] = FLAG("--threads", "N", "CPU threads. Default: one for each core allowed.",
                     .known_as = "j jobs"),
    [TREE] = FLAG("--tree", "kd|curve", "A kd-tree or a Hilbert curve. Default: the faster."),
    [SWEEP] = FLAG("--sweep", NULL, "Also time pieces of the cloud, to find where the GPU wins."),
    [TILES] = FLAG("--tiles", NULL, "CLOUD is a list of files, one to a line, that make one cloud.",
                   .known_as = "list lof"),
    [PLOT] = FLAG("--plot", "FILE", "Draw the result.", .known_as = "png svg picture image"),
    [OUTPUT] =
        FLAG("-o", "PATH", "Save the result, replacing an earlier one.", .known_as = "out output"),
    [JSON] = FLAG("--json", NULL, "Print one JSON object in place of the summary.")};

#define READING(prefix)                                                                            \
    {                                                                                              \
        FLAG(prefix "columns", "LIST", "Columns to read, by name or by number from 1."),           \
            FLAG(prefix "stride", "N", "float32 values to a point in a .bin file."),               \
            FLAG(prefix "skip", "N", "Lines of text to pass over first."),                         \
            FLAG(prefix "separator", "comma|semicolon|tab|space|bar",                              \
                 "What parts the columns of text.", .known_as = "delimiter"),                      \
            FLAG(prefix "decimal", "point|comma", "The decimal mark of text."),                    \
            FLAG(prefix "empty-rows", "keep|skip",                                                 \
                 "Whether a row of empty cells is a point, of NaN."),                              \
            FLAG(prefix "no-header", NULL, "No line of the text names the columns."),              \
            FLAG(prefix "degrees", NULL, "Take longitude and latitude as if they were lengths."),  \
            FLAG(prefix "classes", "LIST", "Read only these classes of LAS, such as 2,6.")         \
    }

flag reading_flags[INPUT_END][READING_FLAGS] = {[CLOUD] = READING("--"),
                                                [TO] = READING("--to-"),
                                                [TO_BATCHES] = READING("--to-batches-"),
                                                [QUERIES] = READING("--queries-"),
                                                [BOXES] = READING("--boxes-"),
                                                [RADII] = READING("--radii-"),
                                                [TABLE] = READING("--table-"),
                                                [TYPES] = READING("--types-"),
                                                [WEIGHTS] = READING("--weights-"),
                                                [QUERY_WEIGHTS] = READING("--query-weights-"),
                                                [BATCHES] = READING("--batches-"),
                                                [QUERY_BATCHES] = READING("--query-batches-"),
                                                [CELLS] = READING("--cells-")};

static const struct {
    flag_id one, other;
    const char *why;
} CONFLICTS[] = {{COUNT, WITH_DISTANCES, "counts have no distances"},
                 {COUNT, WITH_VECTORS, "counts have no vectors"},
                 {COUNT, SORT, "counts have no rows to sort"},
                 {COUNT, CAP, "counts have no rows to cut"},
                 {COUNT, WITH_EDGES, "counts have no edges"},
                 {COUNT, PADDED, "counts have no rows to pad"},
                 {NO_SELF, QUERIES, "a separate query is not one of the points"},
                 {HALF, QUERIES, "a separate query is not one of the points"},
                 {SYMMETRIC, QUERIES, "the radii would be only those of the queries"},
                 {SUM_RADII, QUERIES, "the radii would be only those of the queries"},
                 {SUM_RADII, SYMMETRIC, "each is a rule for a pair's radius"},
                 {TABLE, QUERIES, "a separate query has no type"},
                 {TABLE, RADIUS, "each gives the radius"},
                 {TABLE, RADII, "each gives the radius"},
                 {SPACING, VOXEL, "each is a rule of its own"},
                 {SAMPLE_COUNT, VOXEL, "each is a rule of its own"},
                 {SAMPLE_COUNT, SPACING, "each is a rule of its own"},
                 {OTHERS, RADIUS, "each is a rule of its own"},
                 {STD, RADIUS, "each is a rule of its own"},
                 {RADII, RADIUS, "each gives the radius"},
                 {BOXES, RADIUS, "a search is for balls or for boxes"},
                 {CELLS, CELL, "each gives the cell"},
                 {BOXES, CELL, "boxes do not wrap around"},
                 {BOXES, PERIODIC, "boxes do not wrap around"},
                 {BIN_EDGES, RADIUS, "the last edge is the radius"},
                 {BIN_EDGES, BINS, "each gives the bins"},
                 {BIN_EDGES, LOG_FROM, "each gives the bins"}};

/* A flag, alone or given `with` another, needs one flag or its alternative. */
static const struct {
    flag_id one, with, needs, alternative;
} NEEDS[] = {
    {SYMMETRIC, NO_FLAG, RADII, NO_FLAG},     {START, NO_FLAG, SAMPLE_COUNT, NO_FLAG},
    {LEAST_POINTS, NO_FLAG, RADIUS, NO_FLAG}, {HALF, RADII, SYMMETRIC, SUM_RADII},
    {SUM_RADII, NO_FLAG, RADII, NO_FLAG},     {TABLE, NO_FLAG, TYPES, NO_FLAG},
    {TYPES, NO_FLAG, TABLE, NO_FLAG},         {DTYPE, NO_FLAG, WITH_DISTANCES, WITH_VECTORS},
    {PADDED, NO_FLAG, OUTPUT, NO_FLAG},       {QUERY_WEIGHTS, NO_FLAG, QUERIES, NO_FLAG},
    {QUERY_BATCHES, NO_FLAG, QUERIES, BOXES}};

static flag **add_flag(flag **end, flag_id id) {
    if (id != CLOUD)
        *end++ = &flags[id];
    for (int i = 0; id < INPUT_END && i < READING_FLAGS; i++)
        *end++ = &reading_flags[id][i];
    return end;
}

flag_list list_flags(const flag_id *own) {
    flag_list list = {0};
    flag **end = list.flags;
    for (; *own; own++)
        end = add_flag(end, *own);
    return list;
}

static bool is_piped(flag_id id) {
    return given(id) && strcmp(flags[id].given, "-") == 0;
}

flag_id piped_input(void) {
    for (flag_id id = CLOUD; id < INPUT_END; id++)
        if (is_piped(id))
            return id;
    return NO_FLAG;
}

static outcome check_inputs(void) {
    for (flag_id id = CLOUD; id < INPUT_END; id++) {
        for (int i = 0; i < READING_FLAGS; i++)
            if (reading_flags[id][i].given && !given(id))
                return MISUSE("%s: needs %s", reading_flags[id][i].name, flags[id].name);
        if (is_piped(id) && id != piped_input())
            return MISUSE("%s: standard input is already %s", flags[id].name,
                          flags[piped_input()].name);
    }
    return DONE;
}

bool is_excluded(flag_id id) {
    for (size_t i = 0; i < sizeof CONFLICTS / sizeof *CONFLICTS; i++)
        if (CONFLICTS[i].other == id && given(CONFLICTS[i].one))
            return true;
    return false;
}

outcome check_combination(void) {
    for (size_t i = 0; i < sizeof CONFLICTS / sizeof *CONFLICTS; i++)
        if (given(CONFLICTS[i].one) && given(CONFLICTS[i].other))
            return MISUSE("%s: cannot go with %s, since %s", flags[CONFLICTS[i].one].name,
                          flags[CONFLICTS[i].other].name, CONFLICTS[i].why);
    for (size_t i = 0; i < sizeof NEEDS / sizeof *NEEDS; i++) {
        const char *one = flags[NEEDS[i].one].name, *needed = flags[NEEDS[i].needs].name;
        if (!given(NEEDS[i].one) || given(NEEDS[i].needs) || given(NEEDS[i].alternative))
            continue;
        if (!NEEDS[i].with)
            return MISUSE("%s: needs %s", one, needed);
        if (given(NEEDS[i].with))
            return MISUSE("%s: with %s, needs %s", one, flags[NEEDS[i].with].name, needed);
    }
    return check_inputs();
}

/* Pair counts. A rank counts the pairs within its region as one machine would, and then those from
 * its region to its halo. Separate queries have only the second kind. */
#include "core/options.h"
#include "mpi/domain.h"

typedef struct bins {
    int64_t *counts;
    double *sums;
} bins;

typedef struct counting {
    sheaf_domain domain;
    sheaf_pair_options options;
    sheaf_batch_input region, halo;
    bins within, across;
} counting;

static sheaf_status make_bins(sheaf_mpi_group *group, int64_t count, bins *b) {
    SHEAF_TAKE(group, b->counts, count, "the bins");
    SHEAF_TAKE(group, b->sums, count, "the bins");
    memset(b->counts, 0, (size_t)count * sizeof *b->counts);
    memset(b->sums, 0, (size_t)count * sizeof *b->sums);
    return SHEAF_OK;
}

static sheaf_status count_pairs(sheaf_mpi_group *group, counting *c, sheaf_pair_options options,
                                const sheaf_batch_input *points, const sheaf_batch_input *queries,
                                bins to) {
    SHEAF_TRY(sheaf_batch_tree(group, &c->domain.problem, points, &c->domain.tree));
    options.weights = points->values;
    options.queries = queries->points;
    options.query_weights = queries->values;
    sheaf_totals totals;
    SHEAF_TRY(sheaf_group_local(group, sheaf_search_pairs(group->ctx, c->domain.tree, &options,
                                                          to.counts, to.sums, &totals)));
    group->report.tests += totals.tests;
    return SHEAF_OK;
}

static int64_t bin_of(const sheaf_pair_options *options, const double *vector, int dims) {
    double square = 0;
    for (int a = 0; a < dims; a++)
        square += vector[a] * vector[a];
    int64_t lo = 0;
    for (int64_t hi = options->bins - 1; lo < hi;) {
        int64_t middle = (lo + hi) / 2;
        double edge = options->edges[middle] * options->edges[middle];
        if (options->strict ? square < edge : square <= edge)
            hi = middle;
        else
            lo = middle + 1;
    }
    return lo;
}

static double weight_of(const sheaf_batch_input *batch, int64_t i) {
    return batch->values.data ? ((const double *)batch->values.data)[i] : 1;
}

static bool bin_from_lower_ids(void *data, const sheaf_row_chunk *chunk) {
    const counting *c = data;
    int dims = c->domain.problem.dims;
    for (int64_t row = 0, i = chunk->first_row; row < chunk->rows; row++, i++)
        for (int64_t k = chunk->offsets[row]; k < chunk->offsets[row + 1]; k++) {
            int32_t j = chunk->indices[k];
            if (c->halo.members[j] < c->region.members[i])
                continue;
            int64_t bin = bin_of(&c->options, chunk->vectors + k * dims, dims);
            c->within.counts[bin]++;
            c->within.sums[bin] += weight_of(&c->region, i) * weight_of(&c->halo, j);
        }
    return true;
}

/* The two ends of a pair may break a tie for the nearest image in different bins, and a half list
 * takes the view of the lower id. Only rows can tell which end that is. */
static sheaf_status count_nearest_once(sheaf_mpi_group *group, counting *c) {
    SHEAF_TRY(sheaf_batch_tree(group, &c->domain.problem, &c->halo, &c->domain.tree));
    sheaf_radius_options options =
        SHEAF_RADIUS(.radius = c->domain.problem.radius, .queries = c->region.points,
                     .strict = c->options.strict, .nearest_image = true, .vectors = true,
                     .sort = SHEAF_SORT_INDEX);
    return sheaf_stream_rows(group, c->domain.tree, &options, bin_from_lower_ids, c);
}

static sheaf_status count_locally(sheaf_mpi_group *group, counting *c) {
    const sheaf_parcel *points = &c->domain.points;
    sheaf_pair_options options = c->options;
    if (c->domain.problem.separate)
        return count_pairs(group, c, options, &points->all, &c->domain.queries.all, c->across);
    SHEAF_TRY(sheaf_parcel_select(group, points, points->is_owned, true, &c->region));
    SHEAF_TRY(sheaf_parcel_select(group, points, points->is_owned, false, &c->halo));
    sheaf_batch_drop(group, &points->all);
    SHEAF_TRY(count_pairs(group, c, options, &c->region, &(sheaf_batch_input){0}, c->within));
    if (!c->halo.points.count)
        return SHEAF_OK;
    if (options.half && options.nearest_image && c->domain.problem.tree.periodic)
        return count_nearest_once(group, c);
    options.half = options.exclude_self = false;
    return count_pairs(group, c, options, &c->halo, &c->region, c->across);
}

/* Leaves the whole cloud's bins in `within`. A pair across regions was met from both ends. */
static sheaf_status add_ranks(sheaf_mpi_group *group, const counting *c) {
    int count = (int)c->options.bins, times = c->options.half ? 2 : 1;
    sheaf_group_time(group, &group->report.exchange_seconds);
    SHEAF_TRY(sheaf_combine(group, c->within.counts, count, MPI_INT64_T, MPI_SUM));
    SHEAF_TRY(sheaf_combine(group, c->across.counts, count, MPI_INT64_T, MPI_SUM));
    for (int b = 0; b < count; b++) {
        c->within.counts[b] += c->across.counts[b] / times;
        c->within.sums[b] += c->across.sums[b] / times;
    }
    return sheaf_add_in_order(group, c->within.sums, count);
}

static sheaf_status open_problem(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                 const sheaf_pair_options *given, counting *c) {
    sheaf_pair_options *o = &c->options;
    SHEAF_TRY(sheaf_options_read(o, sizeof *o, given, "sheaf_pair_options", &group->error));
    if ((unsigned)o->memory > SHEAF_MEMORY_HOST)
        return SHEAF_MISUSE(group, "memory: the bins of a distributed search are in host memory");
    if (o->bins < 1 || o->bins > SHEAF_MAX_PAIR_BINS || !o->edges)
        return SHEAF_FAIL(&group->error,
                          o->bins > SHEAF_MAX_PAIR_BINS ? SHEAF_ERROR_LIMIT : SHEAF_ERROR_ARGUMENT,
                          "there must be edges for 1 to %d bins", SHEAF_MAX_PAIR_BINS);
    const sheaf_term terms[] = {{"edges", o->edges, o->bins}, SHEAF_TERM(o, exclude_self),
                                SHEAF_TERM(o, half),          SHEAF_TERM(o, strict),
                                SHEAF_TERM(o, nearest_image), {0}};
    c->domain.problem = (sheaf_problem){.points.values = o->weights,
                                        .queries.points = o->queries,
                                        .queries.values = o->query_weights,
                                        .radius = o->edges[o->bins - 1],
                                        .norm = o->norm,
                                        .nearest_image = o->nearest_image};
    return sheaf_problem_open(group, cloud, NULL, terms, &c->domain.problem);
}

static sheaf_status search_pairs(sheaf_mpi_group *group, counting *c, bins result,
                                 sheaf_totals *totals) {
    int64_t count = c->options.bins;
    SHEAF_TRY(make_bins(group, count, &c->within));
    SHEAF_TRY(make_bins(group, count, &c->across));
    SHEAF_TRY(sheaf_domain_fill(group, &c->domain));
    SHEAF_TRY(count_locally(group, c));
    SHEAF_TRY(add_ranks(group, c));
    SHEAF_TRY(sheaf_problem_total(group, &c->domain.problem, totals));
    for (int64_t b = 0; b < count; b++) {
        totals->needed += c->within.counts[b];
        if (result.counts)
            result.counts[b] = c->within.counts[b];
        if (result.sums)
            result.sums[b] = c->within.sums[b];
    }
    return SHEAF_OK;
}

sheaf_status sheaf_mpi_search_pairs(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                    const sheaf_pair_options *options, int64_t *counts,
                                    double *sums, sheaf_totals *totals) {
    sheaf_totals unwanted;
    totals = totals ? totals : &unwanted;
    *totals = (sheaf_totals){0};
    if (!group)
        return SHEAF_ERROR_ARGUMENT;
    sheaf_group_enter(group);
    counting c = {0};
    sheaf_status status = open_problem(group, cloud, options, &c);
    if (status == SHEAF_OK)
        status = search_pairs(group, &c, (bins){counts, sums}, totals);
    sheaf_tree_destroy(c.domain.tree);
    return sheaf_group_leave(group, status);
}

/* The k nearest. A query whose bound reaches other regions is sent there as a *guest*. Each of its
 * nearest is also among its k nearest in that point's own region, so those that are within the
 * bound go to the query's owner, as its halo. One search of region and halo then gives the rows,
 * and breaks ties as one machine would. A far outlier thus draws k points from each rank, and no
 * more. */
#include "core/options.h"
#include "mpi/bounds.h"
#include "mpi/rows.h"

#include <inttypes.h>

typedef struct seeking {
    const sheaf_mpi_group *group;
    sheaf_row_search *search;
    sheaf_nearest_options options;
    sheaf_share queries; /* Those that this rank owns. Their values are their bounds. */
    sheaf_parcel guests;
    sheaf_share region;
    int32_t *sent_to; /* For each point of the region: the last rank whose halo it was put in. */
    bool was_cut;
} seeking;

static void list_guests(void *data, const sheaf_parcel *parcel, int64_t *next) {
    const seeking *s = data;
    const sheaf_domain *d = &s->search->domain;
    const double *bounds = s->queries.values.data;
    for (int64_t i = 0; i < s->queries.points.count; i++) {
        int count = bounds[i] < 0 ? 0 : sheaf_bound_reach(s->group, d, &s->queries, i, bounds[i]);
        for (int k = 0; k < count; k++)
            sheaf_parcel_add(parcel, next, d->map.reached[k], i, false);
    }
}

/* Leaves the rows of this rank's guests in `found`. */
static sheaf_status answer_guests(sheaf_mpi_group *group, seeking *s) {
    sheaf_domain *d = &s->search->domain;
    double *bounds = NULL;
    SHEAF_TRY(sheaf_bound_nearest(group, d, &s->options, &bounds));
    s->queries = sheaf_parcel_share(sheaf_domain_askers(d));
    s->queries.values = sheaf_host_array(bounds, s->queries.points.count, SHEAF_FLOAT64);
    s->queries.has_values = true;
    sheaf_group_time(group, &group->report.partition_seconds);
    SHEAF_TRY(sheaf_parcel_fill(group, &s->queries, list_guests, s, &s->guests));
    SHEAF_TRY(sheaf_parcel_send(group, d->problem.dims, &s->guests));
    sheaf_group_drop(group, bounds);

    sheaf_group_time(group, &group->report.search_seconds);
    sheaf_nearest_options options =
        SHEAF_NEAREST(.k = d->problem.k, .max_distance = s->options.max_distance,
                      .queries = s->guests.all.points, .nearest_image = s->options.nearest_image,
                      .distances = true);
    return sheaf_search_part(group, &d->problem, d->tree, options, &s->search->found, &s->was_cut);
}

static void list_halo_of(const seeking *s, int rank, const sheaf_parcel *parcel, int64_t *next) {
    const sheaf_rows *rows = &s->search->found;
    const double *bounds = s->guests.all.values.data;
    for (int64_t k = s->guests.route.received[rank]; k < s->guests.route.received[rank + 1]; k++) {
        int64_t guest = sheaf_parcel_place(&s->guests, k);
        for (int64_t at = rows->offsets[guest]; at < rows->offsets[guest + 1]; at++) {
            int32_t point = rows->indices[at];
            if (rows->distances[at] > sheaf_bound_widened(bounds[guest]))
                break;
            if (s->sent_to[point] != rank)
                sheaf_parcel_add(parcel, next, rank, point, false);
            s->sent_to[point] = rank;
        }
    }
}

static void list_halos(void *data, const sheaf_parcel *parcel, int64_t *next) {
    const seeking *s = data;
    for (int64_t i = 0; i < s->region.points.count; i++) {
        sheaf_parcel_add(parcel, next, s->group->rank, i, true);
        s->sent_to[i] = SHEAF_NOBODY;
    }
    for (int rank = 0; rank < s->group->ranks; rank++)
        list_halo_of(s, rank, parcel, next);
}

static sheaf_status gather_halo(sheaf_mpi_group *group, seeking *s) {
    sheaf_domain *d = &s->search->domain;
    sheaf_parcel *with_halo = &s->search->with_halo;
    SHEAF_TRY(sheaf_batch_tree(group, &d->problem, &d->points.all, &d->tree));
    SHEAF_TRY(answer_guests(group, s));
    sheaf_group_time(group, &group->report.partition_seconds);
    s->region = sheaf_parcel_share(&d->points);
    SHEAF_TAKE(group, s->sent_to, d->points.count, "partitioning");
    SHEAF_TRY(sheaf_parcel_fill(group, &s->region, list_halos, s, with_halo));
    sheaf_group_drop(group, s->sent_to);
    sheaf_parcel_drop(group, &s->guests);
    SHEAF_TRY(sheaf_parcel_send(group, d->problem.dims, with_halo));
    sheaf_batch_drop(group, &d->points.all);
    group->report.halo = with_halo->count - with_halo->owned;
    return SHEAF_OK;
}

/* If any rank's search was cut short, a row must be full, or else have every point there is. */
static sheaf_status check_not_cut(sheaf_mpi_group *group, const seeking *s) {
    const sheaf_row_search *search = s->search;
    const sheaf_problem *problem = &search->domain.problem;
    int64_t sums[] = {s->was_cut, problem->points.nonfinite}, wanted = problem->k;
    SHEAF_TRY(sheaf_combine(group, sums, 2, MPI_INT64_T, MPI_SUM));
    if (s->options.nearest_image)
        wanted = sheaf_least(wanted, problem->points.total - sums[1] - s->options.exclude_self);
    for (int64_t row = 0; sums[0] && row < search->found.count; row++) {
        bool owned = !search->has_halo_rows || search->searched->is_owned[row];
        if (owned && search->found.offsets[row + 1] - search->found.offsets[row] < wanted)
            return SHEAF_FAIL(&group->error, SHEAF_ERROR_LIMIT,
                              "the %" PRId64 " nearest to some query are not within a radius of "
                              "%g heights of the periodic cell, which is the limit",
                              problem->k, problem->frame.lattice.most_span);
    }
    return SHEAF_OK;
}

static sheaf_status open_problem(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                 const sheaf_nearest_options *o, sheaf_row_search *search) {
    if (o->k < 1)
        return SHEAF_MISUSE(group, "k is %" PRId64 ", but must be 1 or more", o->k);
    if (!(o->max_distance >= 0))
        return SHEAF_MISUSE(group, "max_distance is %g, but must be zero or more", o->max_distance);
    search->wanted = SHEAF_RADIUS(.distances = o->distances, .shifts = o->shifts,
                                  .vectors = o->vectors, .dtype = o->dtype, .edges = o->edges,
                                  .edges_only = o->edges_only, .memory = o->memory,
                                  .query_offsets = o->query_offsets, .query_batch = o->query_batch);
    SHEAF_TRY(sheaf_row_search_check(group, search));
    const sheaf_term terms[] = {SHEAF_TERM(o, k),
                                SHEAF_TERM(o, max_distance),
                                SHEAF_TERM(o, exclude_self),
                                SHEAF_TERM(o, nearest_image),
                                SHEAF_TERM(o, distances),
                                SHEAF_TERM(o, shifts),
                                SHEAF_TERM(o, vectors),
                                SHEAF_TERM(o, sort),
                                {"dtype", &(double){o->dtype == SHEAF_FLOAT32}, 1},
                                {0}};
    search->domain.problem = (sheaf_problem){.queries.points = o->queries,
                                             .norm = o->norm,
                                             .k = sheaf_least(o->k, SHEAF_MAX_POINTS),
                                             .has_rows = true};
    return sheaf_problem_open(group, cloud, NULL, terms, &search->domain.problem);
}

static sheaf_status find_rows(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                              const void *given, sheaf_row_search *search) {
    sheaf_domain *d = &search->domain;
    seeking s = {.group = group, .search = search};
    sheaf_nearest_options *o = &s.options;
    SHEAF_TRY(sheaf_options_read(o, sizeof *o, given, "sheaf_nearest_options", &group->error));
    SHEAF_TRY(open_problem(group, cloud, o, search));
    SHEAF_TRY(sheaf_domain_fill(group, d));
    /* The first tree is searched in full only by separate queries. */
    d->problem.tree.for_nearest = d->problem.separate;
    if (group->ranks > 1)
        SHEAF_TRY(gather_halo(group, &s));

    d->problem.tree.for_nearest = true;
    sheaf_batch_input queries;
    SHEAF_TRY(sheaf_row_search_begin(group, search,
                                     group->ranks > 1 ? &search->with_halo : &d->points,
                                     o->exclude_self, &queries));
    o->queries = queries.points;
    SHEAF_TRY(sheaf_search_part(group, &d->problem, d->tree, *o, &search->found, &s.was_cut));
    group->report.tests = search->found.totals.tests;
    sheaf_batch_drop(group, &queries);
    return check_not_cut(group, &s);
}

sheaf_status sheaf_mpi_search_nearest(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                      const sheaf_nearest_options *options, sheaf_mpi_rows *rows) {
    return sheaf_mpi_rows_find(group, cloud, find_rows, options, rows);
}

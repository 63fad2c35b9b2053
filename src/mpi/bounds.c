/* The k-th nearest among any of the cloud's points bounds the true one. Ever better points are
 * tried, each time only for the queries that may still reach another region: for a point, those
 * next to it in the tree's order; then its whole region; and for a separate query, which may be far
 * from every point of its region, a sample of the cloud. */
#include "mpi/bounds.h"

#include "tree/periodic/basis.h"

static const char WHAT[] = "seeking the nearest";

typedef struct bounding {
    const sheaf_domain *domain;
    const sheaf_nearest_options *options;
    sheaf_share queries;
    int64_t wanted; /* Points that bound a query, with itself if that is left out of its row. */
    double *bounds;
    bool *open; /* Whether each may still reach another region. */
} bounding;

sheaf_status sheaf_search_part(sheaf_mpi_group *group, const sheaf_problem *problem,
                               const sheaf_tree *tree, sheaf_nearest_options options,
                               sheaf_rows *rows, bool *was_cut) {
    const sheaf_lattice *lattice = &problem->frame.lattice;
    sheaf_status status = sheaf_search_nearest(group->ctx, tree, &options, rows);
    if (status == SHEAF_ERROR_LIMIT && lattice->periodic) {
        double farthest = lattice->most_span / sheaf_greatest_of(lattice->dual_length);
        options.max_distance =
            options.max_distance ? fmin(options.max_distance, farthest) : farthest;
        *was_cut = true;
        status = sheaf_search_nearest(group->ctx, tree, &options, rows);
    }
    return sheaf_group_local(group, status);
}

int sheaf_bound_reach(const sheaf_mpi_group *group, const sheaf_domain *domain,
                      const sheaf_share *share, int64_t i, double bound) {
    double place[3];
    sheaf_share_point(share, i, place);
    sheaf_frame_place(&domain->problem.frame, place);
    return sheaf_map_reach(&domain->map, place, sheaf_bound_widened(bound), group->rank);
}

/* The distance formula is monotonic, so no two of the points are farther apart than this. */
static double diagonal_of(const bounding *b, const int32_t *members, int64_t count) {
    const sheaf_lattice *lattice = &b->domain->problem.frame.lattice;
    double lo[3] = {INFINITY, INFINITY, INFINITY}, hi[3] = {-INFINITY, -INFINITY, -INFINITY};
    for (int64_t k = 0; k < count; k++) {
        double xyz[3];
        sheaf_share_point(&b->queries, members[k], xyz);
        if (lattice->periodic)
            sheaf_lattice_wrap(lattice, xyz, (int32_t[3]){0});
        for (int a = 0; a < 3; a++) {
            lo[a] = sheaf_lesser(xyz[a], lo[a]);
            hi[a] = sheaf_greater(xyz[a], hi[a]);
        }
    }
    double x = hi[0] - lo[0], y = hi[1] - lo[1], z = hi[2] - lo[2];
    return sqrt(sheaf_dot(x, x, y, y, z, z));
}

static sheaf_status bound_by_order(sheaf_mpi_group *group, const bounding *b) {
    int64_t count = b->queries.points.count;
    int32_t *order;
    SHEAF_TAKE(group, order, count, WHAT);
    SHEAF_TRY(sheaf_group_local(
        group, sheaf_tree_order(group->ctx, b->domain->tree, order, SHEAF_MEMORY_HOST)));
    for (int64_t first = 0; first + b->wanted <= count; first += b->wanted) {
        double diagonal = diagonal_of(b, order + first, b->wanted);
        for (int64_t k = first; k < first + b->wanted; k++)
            b->bounds[order[k]] = sheaf_lesser(diagonal, b->bounds[order[k]]);
    }
    sheaf_group_drop(group, order);
    return SHEAF_OK;
}

static void close_settled(const sheaf_mpi_group *group, const bounding *b) {
    for (int64_t i = 0; i < b->queries.points.count; i++)
        b->open[i] =
            b->open[i] && sheaf_bound_reach(group, b->domain, &b->queries, i, b->bounds[i]);
}

static sheaf_status bound_by_tree(sheaf_mpi_group *group, const bounding *b,
                                  const sheaf_tree *tree) {
    sheaf_batch_input open;
    sheaf_rows rows = {0};
    SHEAF_TRY(sheaf_parcel_select(group, sheaf_domain_askers(b->domain), b->open, true, &open));
    sheaf_nearest_options options =
        SHEAF_NEAREST(.k = b->wanted, .max_distance = b->options->max_distance,
                      .queries = open.points, .distances = true,
                      .nearest_image = b->options->nearest_image);
    sheaf_status status =
        sheaf_search_part(group, &b->domain->problem, tree, options, &rows, &(bool){false});
    for (int64_t k = 0; k < rows.count; k++) {
        double *bound = &b->bounds[open.members[k]];
        if (rows.offsets[k + 1] - rows.offsets[k] == b->wanted)
            *bound = fmin(*bound, rows.distances[rows.offsets[k + 1] - 1]);
    }
    sheaf_rows_free(&rows);
    sheaf_batch_drop(group, &open);
    close_settled(group, b);
    return status;
}

static sheaf_status bound_by_sample(sheaf_mpi_group *group, const bounding *b) {
    sheaf_batch_input sample = {0};
    sheaf_tree *tree = NULL;
    SHEAF_TRY(sheaf_sample_points(group, &b->domain->problem, &sample.points));
    sheaf_status status = sheaf_batch_tree(group, &b->domain->problem, &sample, &tree);
    if (status == SHEAF_OK)
        status = bound_by_tree(group, b, tree);
    sheaf_tree_destroy(tree);
    sheaf_batch_drop(group, &sample);
    return status;
}

sheaf_status sheaf_bound_nearest(sheaf_mpi_group *group, const sheaf_domain *domain,
                                 const sheaf_nearest_options *options, double **bounds) {
    bounding b = {.domain = domain,
                  .queries = sheaf_parcel_share(sheaf_domain_askers(domain)),
                  .wanted = domain->problem.k + options->exclude_self,
                  .options = options};
    int64_t count = b.queries.points.count;
    SHEAF_TAKE(group, b.bounds, count, WHAT);
    SHEAF_TAKE(group, b.open, count, WHAT);
    /* The search compares squares, so it finds points past a limit whose square has overflowed or
     * underflowed. */
    double limit = options->max_distance ? options->max_distance : (double)INFINITY;
    double farthest = sqrt(limit * limit);
    for (int64_t i = 0; i < count; i++) {
        b.bounds[i] = farthest;
        b.open[i] = true;
    }
    if (!domain->problem.separate)
        SHEAF_TRY(bound_by_order(group, &b));
    close_settled(group, &b);
    SHEAF_TRY(bound_by_tree(group, &b, domain->tree));
    if (domain->problem.separate)
        SHEAF_TRY(bound_by_sample(group, &b));
    for (int64_t i = 0; i < count; i++)
        b.bounds[i] = b.open[i] ? b.bounds[i] : -1;
    sheaf_group_drop(group, b.open);
    *bounds = b.bounds;
    return SHEAF_OK;
}

/* Connected components and DBSCAN. A rank joins the core points of its region and halo into
 * fragments, each named by its lowest id. Fragments that hold copies of one point are then joined
 * across ranks. DBSCAN adds a count before that, whose verdict goes to every copy, and a search
 * after it, from the points that are not core. */
#include "answers/clusters/cluster_limits.h"
#include "core/options.h"
#include "mpi/domain.h"
#include "mpi/sets.h"

enum { NOISE = -1 };

static const char WHAT[] = "clustering";

typedef struct clustering {
    sheaf_domain domain;
    sheaf_cluster_options options;
    bool *is_core; /* By local index. NULL if every point is core. */
    sheaf_batch_input cores, borders;
    int32_t *fragment_of; /* By local index, or NOISE. */
    int64_t fragments;
    int64_t *names; /* By fragment: its own, then the least of its cluster, then that's number. */
    sheaf_sets sets;
} clustering;

static sheaf_status count_owned(sheaf_mpi_group *group, clustering *c, int64_t *by_local) {
    const sheaf_parcel *points = &c->domain.points;
    sheaf_batch_input region;
    sheaf_totals totals;
    int64_t *counts;
    SHEAF_TRY(sheaf_batch_tree(group, &c->domain.problem, &points->all, &c->domain.tree));
    SHEAF_TRY(sheaf_parcel_select(group, points, points->is_owned, true, &region));
    SHEAF_TAKE(group, counts, points->owned, WHAT);
    sheaf_radius_options options =
        SHEAF_RADIUS(.radius = c->options.radius, .queries = region.points, .count_only = true);
    SHEAF_TRY(sheaf_group_local(
        group, sheaf_search_radius_into(group->ctx, c->domain.tree, &options,
                                        &SHEAF_BUFFERS(.counts = counts), &totals)));
    group->report.tests += totals.tests;
    for (int64_t i = 0, k = 0; i < points->count; i++)
        by_local[i] = points->is_owned[i] ? counts[k++] : 0;
    sheaf_group_drop(group, counts);
    sheaf_batch_drop(group, &region);
    return SHEAF_OK;
}

/* `by_origin` is scratch. */
static sheaf_status find_cores(sheaf_mpi_group *group, clustering *c, int64_t *by_origin) {
    const sheaf_parcel *points = &c->domain.points;
    int64_t *counts, *by_slot = NULL;
    SHEAF_TAKE(group, counts, points->count, WHAT);
    SHEAF_TRY(count_owned(group, c, counts));
    SHEAF_TRY(sheaf_parcel_return(group, points, counts, &by_slot));
    sheaf_parcel_fold(points, by_slot, 0, by_origin);
    sheaf_group_drop(group, by_slot);
    sheaf_group_drop(group, counts);

    void *arrived = NULL;
    SHEAF_TRY(sheaf_parcel_forward(group, points, sizeof *by_origin, by_origin, &arrived));
    SHEAF_TAKE(group, c->is_core, points->count, WHAT);
    for (int64_t i = 0; i < points->count; i++)
        c->is_core[i] = ((const int64_t *)arrived)[i] >= c->options.min_points;
    sheaf_group_drop(group, arrived);
    return sheaf_parcel_select(group, points, c->is_core, true, &c->cores);
}

static sheaf_status find_fragments(sheaf_mpi_group *group, clustering *c) {
    const sheaf_parcel *points = &c->domain.points;
    sheaf_cluster_options options = SHEAF_CLUSTER(.radius = c->options.radius);
    sheaf_totals totals;
    int32_t *labels;
    SHEAF_TRY(sheaf_batch_tree(group, &c->domain.problem, &c->cores, &c->domain.tree));
    SHEAF_TAKE(group, labels, c->cores.points.count, WHAT);
    SHEAF_TRY(sheaf_group_local(
        group, sheaf_search_clusters(group->ctx, c->domain.tree, &options, labels, &totals)));
    group->report.tests += totals.tests;

    SHEAF_TAKE(group, c->names, totals.needed, WHAT);
    SHEAF_TAKE(group, c->fragment_of, points->count, WHAT);
    for (int64_t i = 0, k = 0; i < points->count; i++) {
        c->fragment_of[i] = !c->is_core || c->is_core[i] ? labels[k++] : NOISE;
        if (c->fragment_of[i] == c->fragments)
            c->names[c->fragments++] = points->ids[i];
    }
    sheaf_group_drop(group, labels);
    return SHEAF_OK;
}

/* Takes the name of each copy's fragment to its slot, and the greatest to the point itself. */
static sheaf_status return_names(sheaf_mpi_group *group, const clustering *c, int64_t **by_slot,
                                 int64_t *by_origin) {
    const sheaf_parcel *points = &c->domain.points;
    int64_t *by_local;
    SHEAF_TAKE(group, by_local, points->count, WHAT);
    for (int64_t i = 0; i < points->count; i++)
        by_local[i] = c->fragment_of[i] == NOISE ? NOISE : c->names[c->fragment_of[i]];
    SHEAF_TRY(sheaf_parcel_return(group, points, by_local, by_slot));
    sheaf_group_drop(group, by_local);
    sheaf_parcel_fold(points, *by_slot, NOISE, by_origin);
    return SHEAF_OK;
}

/* The rank that brought a point sees all its copies, and so links their fragments. */
static sheaf_status join_fragments(sheaf_mpi_group *group, clustering *c, int64_t *by_origin) {
    const sheaf_parcel *points = &c->domain.points;
    int64_t *by_slot = NULL, *links, count = 0;
    SHEAF_TRY(return_names(group, c, &by_slot, by_origin));
    for (int64_t slot = 0; slot < points->slots; slot++)
        count += by_slot[slot] != by_origin[points->origins[slot]];
    SHEAF_TAKE(group, links, 2 * count, WHAT);
    for (int64_t slot = 0, k = 0; slot < points->slots; slot++)
        if (by_slot[slot] != by_origin[points->origins[slot]]) {
            links[k++] = by_slot[slot];
            links[k++] = by_origin[points->origins[slot]];
        }
    sheaf_group_drop(group, by_slot);
    SHEAF_TRY(sheaf_sets_make(group, c->names, c->fragments, &c->sets));
    SHEAF_TRY(sheaf_sets_join(group, &c->sets, links, count));
    sheaf_group_drop(group, links);
    return sheaf_sets_find(group, &c->sets, c->names, c->fragments);
}

static bool take_least_cluster(void *data, const sheaf_row_chunk *chunk) {
    const clustering *c = data;
    for (int64_t row = 0; row < chunk->rows; row++) {
        int32_t *own = &c->fragment_of[c->borders.members[chunk->first_row + row]];
        for (int64_t k = chunk->offsets[row]; k < chunk->offsets[row + 1]; k++) {
            int32_t other = c->fragment_of[c->cores.members[chunk->indices[k]]];
            if (*own == NOISE || c->names[other] < c->names[*own])
                *own = other;
        }
    }
    return true;
}

/* Their rows are shorter than min_points. */
static sheaf_status attach_borders(sheaf_mpi_group *group, clustering *c) {
    const sheaf_parcel *points = &c->domain.points;
    bool *is_border;
    sheaf_group_time(group, &group->report.search_seconds);
    SHEAF_TAKE(group, is_border, points->count, WHAT);
    for (int64_t i = 0; i < points->count; i++)
        is_border[i] = points->is_owned[i] && !c->is_core[i];
    SHEAF_TRY(sheaf_parcel_select(group, points, is_border, true, &c->borders));
    sheaf_radius_options options =
        SHEAF_RADIUS(.radius = c->options.radius, .queries = c->borders.points);
    SHEAF_TRY(sheaf_stream_rows(group, c->domain.tree, &options, take_least_cluster, c));
    sheaf_group_time(group, &group->report.exchange_seconds);
    return SHEAF_OK;
}

static sheaf_status number_clusters(sheaf_mpi_group *group, const clustering *c, int64_t *labels,
                                    sheaf_totals *totals) {
    const sheaf_parcel *points = &c->domain.points;
    int64_t *sizes, *by_slot = NULL;
    SHEAF_TAKE(group, sizes, c->fragments, WHAT);
    memset(sizes, 0, (size_t)c->fragments * sizeof *sizes);
    for (int64_t i = 0; i < points->count; i++)
        if (points->is_owned[i] && c->fragment_of[i] != NOISE)
            sizes[c->fragment_of[i]]++;
    sheaf_totals found = {0};
    SHEAF_TRY(sheaf_sets_number(group, &c->sets, c->names, sizes, c->fragments, c->options.min_size,
                                c->options.max_size, &found));
    SHEAF_TRY(return_names(group, c, &by_slot, labels));
    SHEAF_TRY(sheaf_problem_total(group, &c->domain.problem, &found));
    if (totals)
        *totals = found;
    return SHEAF_OK;
}

static sheaf_status search_clusters(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                    const sheaf_cluster_options *given, clustering *c,
                                    int64_t *labels, sheaf_totals *totals) {
    sheaf_cluster_options *o = &c->options;
    sheaf_problem *problem = &c->domain.problem;
    SHEAF_TRY(sheaf_options_read(o, sizeof *o, given, "sheaf_cluster_options", &group->error));
    if ((unsigned)o->memory > SHEAF_MEMORY_HOST)
        return SHEAF_MISUSE(group, "memory: the labels of a distributed search are in host memory");
    SHEAF_TRY(sheaf_cluster_limits_read(o, &group->error));
    const char *local = o->norm != 0 && o->norm != 2          ? "a norm other than 2"
                        : o->weights.data || o->weights.count ? "weights"
                        : o->core                             ? "core"
                                                              : NULL;
    if (local)
        return SHEAF_MISUSE(group, "distributed clusters cannot go with %s", local);
    problem->radius = o->radius;
    const sheaf_term terms[] = {SHEAF_TERM(o, radius),
                                SHEAF_TERM(o, min_points),
                                SHEAF_TERM(o, min_size),
                                SHEAF_TERM(o, max_size),
                                {0}};
    SHEAF_TRY(sheaf_problem_open(group, cloud, NULL, terms, problem));
    if (!labels && problem->points.points.count)
        return SHEAF_MISUSE(group, "labels is NULL");

    SHEAF_TRY(sheaf_domain_fill(group, &c->domain));
    c->cores = c->domain.points.all;
    if (o->min_points > 1)
        SHEAF_TRY(find_cores(group, c, labels));
    SHEAF_TRY(find_fragments(group, c));
    SHEAF_TRY(join_fragments(group, c, labels));
    if (c->is_core)
        SHEAF_TRY(attach_borders(group, c));
    return number_clusters(group, c, labels, totals);
}

sheaf_status sheaf_mpi_search_clusters(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                       const sheaf_cluster_options *options, int64_t *labels,
                                       sheaf_totals *totals) {
    if (totals)
        *totals = (sheaf_totals){0};
    if (!group)
        return SHEAF_ERROR_ARGUMENT;
    sheaf_group_enter(group);
    clustering c = {0};
    sheaf_status status = search_clusters(group, cloud, options, &c, labels, totals);
    sheaf_tree_destroy(c.domain.tree);
    return sheaf_group_leave(group, status);
}

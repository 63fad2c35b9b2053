#include "mpi/domain.h"

/* How the points of one share are dealt. */
typedef struct dealing {
    const sheaf_map *map;
    sheaf_share *share;
    sheaf_owner *owners; /* NULL if they are only ever in halos. */
    bool to_halos;
} dealing;

static bool add_to_halos(const dealing *d, const sheaf_parcel *parcel, int64_t *next, int64_t i) {
    const sheaf_problem *problem = d->map->problem;
    double place[3];
    if (!sheaf_share_point(d->share, i, place))
        return false;
    sheaf_frame_place(&problem->frame, place);
    int count = d->owners ? sheaf_map_reach(d->map, place, sheaf_asker_radius(problem, i),
                                            d->owners[i].rank)
                          : sheaf_map_reach(d->map, place, 0, SHEAF_NOBODY);
    for (int k = 0; k < count; k++)
        sheaf_parcel_add(parcel, next, d->map->reached[k], i, false);
    return true;
}

static void list_owned(void *data, const sheaf_parcel *parcel, int64_t *next) {
    enum { AHEAD = 128 };
    const dealing *d = data;
    const sheaf_parcel slots = *parcel; /* Its fields then stay in registers. */
    const sheaf_owner *owners = d->owners;
    const double margin = d->to_halos ? d->map->margin : -(double)INFINITY;
    const sheaf_points points = d->share->points;
    for (int64_t i = 0; i < points.count; i++) {
        if (i + AHEAD < points.count) /* Few are read, but each would miss the cache. */
            __builtin_prefetch((const char *)points.data + (i + AHEAD) * points.stride);
        if (owners[i].rank == SHEAF_NOBODY)
            continue;
        sheaf_parcel_add(&slots, next, owners[i].rank, i, true);
        if (!((double)owners[i].depth > margin))
            add_to_halos(d, parcel, next, i);
    }
}

static void list_unowned(void *data, const sheaf_parcel *parcel, int64_t *next) {
    const dealing *d = data;
    d->share->nonfinite = 0;
    for (int64_t i = 0; i < d->share->points.count; i++)
        d->share->nonfinite += !add_to_halos(d, parcel, next, i);
}

static sheaf_status deal(sheaf_mpi_group *group, dealing *d, sheaf_parcel *parcel) {
    SHEAF_TRY(sheaf_parcel_fill(group, d->share, d->owners ? list_owned : list_unowned, d, parcel));
    sheaf_group_drop(group, d->owners);
    return SHEAF_OK;
}

sheaf_status sheaf_domain_fill(sheaf_mpi_group *group, sheaf_domain *domain) {
    sheaf_problem *problem = &domain->problem;
    sheaf_map *map = &domain->map;
    dealing points = {map, &problem->points, .to_halos = !problem->k};
    dealing queries = {map, &problem->queries, .to_halos = false};
    SHEAF_TRY(sheaf_map_open(group, problem, map));
    if (problem->separate)
        SHEAF_TRY(sheaf_map_assign(group, map, queries.share, &queries.owners));
    if (!problem->separate || problem->k)
        SHEAF_TRY(sheaf_map_assign(group, map, points.share, &points.owners));
    SHEAF_TRY(sheaf_map_draw(group, map, &problem->frame));
    SHEAF_TRY(deal(group, &points, &domain->points));
    if (problem->separate)
        SHEAF_TRY(deal(group, &queries, &domain->queries));

    SHEAF_TRY(sheaf_parcel_send(group, problem->dims, &domain->points));
    if (problem->separate)
        SHEAF_TRY(sheaf_parcel_send(group, problem->dims, &domain->queries));
    group->report.owned = sheaf_domain_askers(domain)->owned;
    group->report.halo = domain->points.count - domain->points.owned;
    return SHEAF_OK;
}

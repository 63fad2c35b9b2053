#include "mpi/domain.h"

#include "mpi/splits.h"

enum { NOBODY = -1 };

typedef struct map {
    const sheaf_problem *problem;
    int ranks;
    int32_t *owners; /* For each point or query of this rank that searches. */
    /* Each rank's, and then by its middle rank that of each longer range in the splits' tree. */
    sheaf_region *regions;
} map;

/* A point on its way. Its copies are counted at first, and given their slots the second time. */
typedef struct traveller {
    double place[3];
    double radius; /* Its own, where that can make a pair. */
    int32_t index, owner;
    int copies;
    int64_t *next; /* For each rank. */
    sheaf_parcel *parcel;
} traveller;

static sheaf_region *region_of(const map *m, int lo, int hi) {
    return &m->regions[hi - lo == 1 ? lo : m->ranks + sheaf_middle_rank(lo, hi)];
}

static void enclose(sheaf_region *region, const double lo[3], const double hi[3], double radius) {
    for (int a = 0; a < 3; a++) {
        region->lo[a] = lo[a] < region->lo[a] ? lo[a] : region->lo[a];
        region->hi[a] = hi[a] > region->hi[a] ? hi[a] : region->hi[a];
    }
    region->radius = radius > region->radius ? radius : region->radius;
}

static const sheaf_region *enclose_range(const map *m, int lo, int hi) {
    sheaf_region *region = region_of(m, lo, hi);
    if (hi - lo > 1) {
        int middle = sheaf_middle_rank(lo, hi);
        *region = *enclose_range(m, lo, middle);
        const sheaf_region *upper = enclose_range(m, middle, hi);
        enclose(region, upper->lo, upper->hi, upper->radius);
    }
    return region;
}

/* So that the greatest over ranks gives both sides. */
static void negate_lower_sides(const map *m) {
    for (int rank = 0; rank < m->ranks; rank++)
        for (int a = 0; a < 3; a++)
            m->regions[rank].lo[a] = -m->regions[rank].lo[a];
}

static sheaf_status draw_map(sheaf_mpi_group *group, map *m, double *skew) {
    const sheaf_share *askers = sheaf_askers(m->problem);
    sheaf_split *splits = NULL;
    SHEAF_TRY(sheaf_splits_choose(group, m->problem, &splits, skew));
    SHEAF_TAKE(group, m->owners, askers->points.count, "partitioning");
    SHEAF_TAKE(group, m->regions, 2 * (int64_t)m->ranks, "partitioning");
    for (int rank = 0; rank < m->ranks; rank++)
        m->regions[rank] =
            (sheaf_region){{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}, -1};
    for (int64_t i = 0; i < askers->points.count; i++) {
        double place[3];
        m->owners[i] = NOBODY;
        if (!sheaf_share_point(askers, i, place))
            continue;
        sheaf_frame_place(&m->problem->frame, place);
        m->owners[i] = sheaf_owner_of(splits, m->ranks, place, askers->first + i);
        enclose(&m->regions[m->owners[i]], place, place, sheaf_asker_radius(m->problem, i));
    }
    sheaf_group_drop(group, splits);
    negate_lower_sides(m);
    SHEAF_TRY(sheaf_combine(group, m->regions,
                            m->ranks * (int)(sizeof(sheaf_region) / sizeof(double)), MPI_DOUBLE,
                            MPI_MAX));
    negate_lower_sides(m);
    return SHEAF_OK;
}

static void add_copy(traveller *t, int rank) {
    int64_t slot = t->next[rank]++;
    if (!t->parcel->origins)
        return;
    t->parcel->origins[slot] = t->index;
    t->parcel->owning[slot] = rank == t->owner;
}

static void add_halo(const map *m, traveller *t, int lo, int hi) {
    const sheaf_region *region = region_of(m, lo, hi);
    bool has_owner = lo <= t->owner && t->owner < hi;
    double radius = region->radius > t->radius ? region->radius : t->radius;
    if (!has_owner &&
        (region->radius < 0 || !sheaf_frame_reaches(&m->problem->frame, t->place, region, radius)))
        return;
    if (hi - lo > 1) {
        add_halo(m, t, lo, sheaf_middle_rank(lo, hi));
        add_halo(m, t, sheaf_middle_rank(lo, hi), hi);
    } else if (!has_owner) {
        add_copy(t, lo);
        t->copies++;
    }
}

/* `in_halo` is NULL for queries. It comes in true, and spares most points the second walk. */
static void add_copies(const map *m, sheaf_parcel *parcel, int64_t *next, bool *in_halo) {
    const sheaf_problem *problem = m->problem;
    const sheaf_share *share = parcel->share;
    bool asks = share == sheaf_askers(problem);
    for (int32_t i = 0; i < share->points.count; i++) {
        traveller t = {
            .index = i, .owner = asks ? m->owners[i] : NOBODY, .next = next, .parcel = parcel};
        if (t.owner != NOBODY)
            add_copy(&t, t.owner);
        if (!in_halo || !in_halo[i] || !sheaf_share_point(share, i, t.place))
            continue;
        sheaf_frame_place(&problem->frame, t.place);
        t.radius = asks && problem->symmetric ? sheaf_asker_radius(problem, i) : 0;
        add_halo(m, &t, 0, m->ranks);
        in_halo[i] = t.copies;
    }
}

static sheaf_status fill_slots(sheaf_mpi_group *group, const map *m, const sheaf_share *share,
                               sheaf_parcel *parcel) {
    parcel->share = share;
    bool *in_halo = NULL;
    if (share == &m->problem->points) {
        SHEAF_TAKE(group, in_halo, share->points.count, "partitioning");
        memset(in_halo, true, (size_t)share->points.count);
    }
    SHEAF_TRY(sheaf_route_begin(group, &parcel->route));
    add_copies(m, parcel, parcel->route.sent + 1, in_halo);
    SHEAF_TRY(sheaf_route_finish(group, &parcel->route));

    int64_t *next;
    parcel->slots = parcel->route.sent[m->ranks];
    SHEAF_TAKE(group, next, m->ranks, "partitioning");
    SHEAF_TAKE(group, parcel->origins, parcel->slots, "partitioning");
    SHEAF_TAKE(group, parcel->owning, parcel->slots, "partitioning");
    memcpy(next, parcel->route.sent, (size_t)m->ranks * sizeof *next);
    add_copies(m, parcel, next, in_halo);
    sheaf_group_drop(group, next);
    sheaf_group_drop(group, in_halo);
    return SHEAF_OK;
}

sheaf_status sheaf_domain_fill(sheaf_mpi_group *group, sheaf_domain *domain) {
    sheaf_problem *problem = &domain->problem;
    map m = {.problem = problem, .ranks = group->ranks};
    SHEAF_TRY(draw_map(group, &m, &domain->skew));
    sheaf_frame_allow(&problem->frame, enclose_range(&m, 0, m.ranks));
    SHEAF_TRY(fill_slots(group, &m, &problem->points, &domain->points));
    if (problem->separate)
        SHEAF_TRY(fill_slots(group, &m, &problem->queries, &domain->queries));
    sheaf_group_drop(group, m.owners);
    sheaf_group_drop(group, m.regions);

    sheaf_group_time(group, &group->report.exchange_seconds);
    SHEAF_TRY(sheaf_parcel_send(group, problem->dims, &domain->points));
    if (problem->separate)
        SHEAF_TRY(sheaf_parcel_send(group, problem->dims, &domain->queries));
    group->report.owned = domain->points.owned + domain->queries.owned;
    group->report.halo = domain->points.count - domain->points.owned;
    return SHEAF_OK;
}

#include "mpi/map.h"

#include "mpi/messages.h"

#include <float.h>

static const char WHAT[] = "partitioning";

sheaf_status sheaf_map_open(sheaf_mpi_group *group, const sheaf_problem *problem, sheaf_map *map) {
    *map = (sheaf_map){.problem = problem, .ranks = group->ranks};
    SHEAF_TRY(sheaf_splits_choose(group, problem, &map->splits, &map->skew));
    SHEAF_TAKE(group, map->regions, 2 * (int64_t)map->ranks, WHAT);
    SHEAF_TAKE(group, map->reached, map->ranks, WHAT);
    return SHEAF_OK;
}

static inline void enclose(sheaf_region *region, const double lo[3], const double hi[3],
                           double radius) {
    SHEAF_UNROLL
    for (int a = 0; a < 3; a++) {
        region->lo[a] = sheaf_lesser(lo[a], region->lo[a]);
        region->hi[a] = sheaf_greater(hi[a], region->hi[a]);
    }
    region->radius = sheaf_greater(radius, region->radius);
}

/* A point on its way down the splits. Its owner is from `lo` to `hi` - 1. */
typedef struct descent {
    double place[3], depth;
    int lo, hi;
} descent;

/* Which side a point is on is a toss-up, so it is not branched on. */
static inline void pass_split(const sheaf_map *map, descent *d, int64_t number) {
    const int middle = sheaf_middle_rank(d->lo, d->hi);
    const sheaf_split *split = &map->splits[middle];
    const double at = d->place[split->axis], period = map->problem->frame.period[split->axis];
    d->depth = sheaf_lesser(fabs(at - split->at), d->depth);
    if (period != 0)
        d->depth = sheaf_lesser(sheaf_lesser(at, period - at), d->depth);
    const int below = -(int)sheaf_is_below(split, d->place, number);
    d->lo += (middle - d->lo) & ~below;
    d->hi -= (d->hi - middle) & below;
}

/* Each step of a point waits for its last, so this many go down side by side. */
enum { ABREAST = 16 };

static inline void descend(const sheaf_map *map, const sheaf_share *share, int64_t first, int count,
                           descent *d) {
    for (int k = 0; k < count; k++) {
        const bool finite = sheaf_share_point(share, first + k, d[k].place);
        if (finite)
            sheaf_frame_place(&map->problem->frame, d[k].place);
        d[k].depth = FLT_MAX;
        d[k].lo = finite ? 0 : SHEAF_NOBODY;
        d[k].hi = finite ? map->ranks : SHEAF_NOBODY;
    }
    for (int widest = map->ranks; widest > 1; widest -= widest / 2)
        for (int k = 0; k < count; k++)
            if (d[k].hi - d[k].lo > 1)
                pass_split(map, &d[k], share->first + first + k);
}

sheaf_status sheaf_map_assign(sheaf_mpi_group *group, const sheaf_map *map, sheaf_share *share,
                              sheaf_owner **owners) {
    const sheaf_problem *problem = map->problem;
    const sheaf_share own = *share;
    sheaf_owner *found;
    SHEAF_TAKE(group, found, own.points.count, WHAT);
    for (int rank = 0; rank < map->ranks; rank++)
        map->regions[rank] =
            (sheaf_region){{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}, -1};
    for (int64_t first = 0; first < own.points.count; first += ABREAST) {
        descent all[ABREAST];
        const int count = (int)sheaf_least(own.points.count - first, ABREAST);
        descend(map, &own, first, count, all);
        for (int k = 0; k < count; k++) {
            const descent *d = &all[k];
            found[first + k] = (sheaf_owner){d->lo, (float)d->depth};
            if (d->lo == SHEAF_NOBODY)
                share->nonfinite++;
            else
                enclose(&map->regions[d->lo], d->place, d->place,
                        sheaf_asker_radius(problem, first + k));
        }
    }
    *owners = found;
    return SHEAF_OK;
}

static sheaf_region *region_of(const sheaf_map *map, int lo, int hi) {
    return &map->regions[hi - lo == 1 ? lo : map->ranks + sheaf_middle_rank(lo, hi)];
}

static const sheaf_region *enclose_range(const sheaf_map *map, int lo, int hi) {
    sheaf_region *region = region_of(map, lo, hi);
    if (hi - lo > 1) {
        int middle = sheaf_middle_rank(lo, hi);
        *region = *enclose_range(map, lo, middle);
        const sheaf_region *upper = enclose_range(map, middle, hi);
        enclose(region, upper->lo, upper->hi, upper->radius);
    }
    return region;
}

/* So that the greatest over ranks gives both sides. */
static void negate_lower_sides(const sheaf_map *map) {
    for (int rank = 0; rank < map->ranks; rank++)
        for (int a = 0; a < 3; a++)
            map->regions[rank].lo[a] = -map->regions[rank].lo[a];
}

sheaf_status sheaf_map_draw(sheaf_mpi_group *group, sheaf_map *map, sheaf_frame *frame) {
    negate_lower_sides(map);
    SHEAF_TRY(sheaf_combine(group, map->regions,
                            map->ranks * (int)(sizeof(sheaf_region) / sizeof(double)), MPI_DOUBLE,
                            MPI_MAX));
    negate_lower_sides(map);
    sheaf_region all = *enclose_range(map, 0, map->ranks);
    all.radius = sheaf_pair_radius(map->problem, all.radius, all.radius);
    sheaf_frame_allow(frame, &all);
    map->margin = sheaf_frame_margin(frame, &all, all.radius);
    return SHEAF_OK;
}

typedef struct probe {
    const double *place;
    double radius;
    int owner, count;
} probe;

static void reach_range(const sheaf_map *map, probe *p, int lo, int hi) {
    const sheaf_problem *problem = map->problem;
    const sheaf_region *region = region_of(map, lo, hi);
    bool has_owner = lo <= p->owner && p->owner < hi;
    /* For the nearest it is the place that searches, and otherwise the region. */
    double radius = problem->k ? p->radius : sheaf_pair_radius(problem, region->radius, p->radius);
    if (!has_owner &&
        (region->radius < 0 || !sheaf_frame_reaches(&problem->frame, p->place, region, radius)))
        return;
    if (hi - lo > 1) {
        reach_range(map, p, lo, sheaf_middle_rank(lo, hi));
        reach_range(map, p, sheaf_middle_rank(lo, hi), hi);
    } else if (!has_owner) {
        map->reached[p->count++] = lo;
    }
}

int sheaf_map_reach(const sheaf_map *map, const double place[3], double radius, int owner) {
    probe p = {place, radius, owner, 0};
    reach_range(map, &p, 0, map->ranks);
    return p.count;
}

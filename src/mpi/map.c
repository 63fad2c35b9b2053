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

/* Which side a point is on is a toss-up, so it is not branched on. */
static inline sheaf_owner owner_of(const sheaf_map *map, const double place[3], int64_t number) {
    int lo = 0, hi = map->ranks;
    double depth = FLT_MAX;
    while (hi - lo > 1) {
        int middle = sheaf_middle_rank(lo, hi);
        const sheaf_split *split = &map->splits[middle];
        double at = place[split->axis], period = map->problem->frame.period[split->axis];
        depth = sheaf_lesser(fabs(at - split->at), depth);
        if (period != 0)
            depth = sheaf_lesser(sheaf_lesser(at, period - at), depth);
        int below = -(int)sheaf_is_below(split, place, number);
        lo += (middle - lo) & ~below;
        hi -= (hi - middle) & below;
    }
    return (sheaf_owner){lo, (float)depth};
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
    for (int64_t i = 0; i < own.points.count; i++) {
        double place[3];
        if (!sheaf_share_point(&own, i, place)) {
            found[i] = (sheaf_owner){SHEAF_NOBODY, 0};
            share->nonfinite++;
            continue;
        }
        sheaf_frame_place(&problem->frame, place);
        sheaf_owner owner = found[i] = owner_of(map, place, own.first + i);
        enclose(&map->regions[owner.rank], place, place, sheaf_asker_radius(problem, i));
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

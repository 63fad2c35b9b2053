/* Every rank gets the same sample of those that search, and counts each one's neighbours among a
 * fraction of its own points. The sums estimate their rows, whatever the cloud's shape and however
 * it is shared. Each rank then cuts the sample at the same weighted medians. With separate queries
 * the points are sampled too, or a few scattered queries would draw the whole cloud to one rank. */
#include "mpi/splits.h"

#include "mpi/messages.h"

enum {
    SAMPLES_A_RANK = 4096,
    MOST_SAMPLES = 1 << 20,
    LEAST_SAMPLES_A_RANK = 64,
    POINTS_A_SAMPLE = 16, /* At least, so that a small cloud is not searched twice over. */
    MOST_THINNING = 32,   /* One point in this many is counted, or in a small cloud more. */
    LEAST_COUNTED = 1 << 14,
    NEAREST_WORK = 8, /* What one of the nearest costs, in neighbours. */
    POINT_WORK = 40,  /* What a point costs with no neighbours, in neighbours. */
    /* A point weighs at least this part of the mean row. Otherwise a heap of duplicates could take
     * every rank but one, and leave all other points to that. */
    LEAST_PART = 4
};

typedef struct sample {
    double xyz[3]; /* The point, and later its place. */
    double radius, weight;
    int64_t number;
} sample;

/* One number from each stretch of `step`, at random, since the input's order may have a period. */
static sheaf_status draw(sheaf_mpi_group *group, const sheaf_problem *problem,
                         const sheaf_share *share, sample **samples, int64_t *count) {
    int64_t ranks = group->ranks, end = share->first + share->points.count, drawn = 0;
    int64_t wanted = sheaf_least(share->total / POINTS_A_SAMPLE, SAMPLES_A_RANK * ranks);
    wanted = sheaf_least(sheaf_greatest(wanted, LEAST_SAMPLES_A_RANK * ranks), MOST_SAMPLES);
    int64_t step = sheaf_greatest(sheaf_ceil_div(share->total, wanted), 1);
    sample *own;
    SHEAF_TAKE(group, own, share->points.count / step + 2, "the sample");
    for (int64_t start = share->first / step * step; start < end; start += step) {
        int64_t number = start + (int64_t)(sheaf_scramble((uint64_t)start) % (uint64_t)step);
        int64_t i = number - share->first;
        sample s = {.number = number};
        if (i < 0 || number >= end || !sheaf_share_point(share, i, s.xyz))
            continue;
        s.radius = share == sheaf_askers(problem) ? sheaf_asker_radius(problem, i) : 0;
        own[drawn++] = s;
    }
    void *all = NULL;
    SHEAF_TRY(sheaf_pool_samples(group, own, drawn, sizeof *own, &all, count));
    sheaf_group_drop(group, own);
    *samples = all;
    return SHEAF_OK;
}

static sheaf_points points_of(const sample *samples, int64_t count, int32_t dims) {
    sheaf_points points = sheaf_points_f64(samples->xyz, count, dims);
    points.stride = sizeof *samples;
    return points;
}

sheaf_status sheaf_sample_points(sheaf_mpi_group *group, const sheaf_problem *problem,
                                 sheaf_points *points) {
    sample *samples = NULL;
    int64_t count = 0;
    SHEAF_TRY(draw(group, problem, &problem->points, &samples, &count));
    *points = points_of(samples, count, problem->dims);
    return SHEAF_OK;
}

static sheaf_status count_nearby(sheaf_mpi_group *group, const sheaf_problem *problem,
                                 const sample *samples, int64_t count, int64_t *neighbours) {
    sheaf_points few = problem->points.points;
    memset(neighbours, 0, (size_t)count * sizeof *neighbours);
    if (!few.count || !count)
        return SHEAF_OK;
    int64_t thinning = sheaf_least(1 + problem->points.total / LEAST_COUNTED, MOST_THINNING);
    few.stride *= few.count > thinning ? thinning : 1;
    few.count = sheaf_ceil_div(few.count, thinning);
    sheaf_radius_options options =
        SHEAF_RADIUS(.queries = points_of(samples, count, problem->dims), .count_only = true,
                     .nearest_image = problem->nearest_image);
    double *radii = NULL;
    if (problem->has_radii || problem->table) {
        SHEAF_TAKE(group, radii, count, "the sample");
        for (int64_t i = 0; i < count; i++)
            radii[i] = sheaf_pair_radius(problem, samples[i].radius, samples[i].radius);
        options.radii = sheaf_host_array(radii, count, SHEAF_FLOAT64);
    } else {
        options.radius = problem->radius;
    }

    sheaf_tree *tree = NULL;
    sheaf_totals totals;
    sheaf_status status = sheaf_tree_build(group->ctx, few, &problem->tree, &tree);
    if (status == SHEAF_OK)
        status = sheaf_search_radius_into(group->ctx, tree, &options,
                                          &SHEAF_BUFFERS(.counts = neighbours), &totals);
    sheaf_tree_destroy(tree);
    sheaf_group_drop(group, radii);
    for (int64_t i = 0; i < count; i++)
        neighbours[i] *= thinning;
    return sheaf_group_local(group, status);
}

static sheaf_status weigh(sheaf_mpi_group *group, const sheaf_problem *problem, sample *samples,
                          int64_t count) {
    int64_t *neighbours;
    SHEAF_TAKE(group, neighbours, count, "the sample");
    if (problem->k) {
        for (int64_t i = 0; i < count; i++)
            neighbours[i] = NEAREST_WORK * sheaf_least(problem->k, problem->points.total);
    } else {
        SHEAF_TRY(count_nearby(group, problem, samples, count, neighbours));
        SHEAF_TRY(sheaf_combine(group, neighbours, (int)count, MPI_INT64_T, MPI_SUM));
    }
    double mean = 0;
    for (int64_t i = 0; i < count; i++)
        mean += (double)neighbours[i] / (double)count;
    for (int64_t i = 0; i < count; i++) {
        samples[i].weight = fmax(POINT_WORK, mean / LEAST_PART) + (double)neighbours[i];
        sheaf_frame_place(&problem->frame, samples[i].xyz);
    }
    sheaf_group_drop(group, neighbours);
    return SHEAF_OK;
}

static double weight_of(const sample *samples, int64_t count) {
    double weight = 0;
    for (int64_t i = 0; i < count; i++)
        weight += samples[i].weight;
    return weight;
}

/* Adds a sample of the points to that of the queries, and weighs it on the same scale. */
static sheaf_status add_points(sheaf_mpi_group *group, const sheaf_problem *problem,
                               sample **samples, int64_t *count) {
    sample *points = NULL, *both;
    int64_t added = 0;
    SHEAF_TRY(draw(group, problem, &problem->points, &points, &added));
    SHEAF_TAKE(group, both, *count + added, "the sample");
    memcpy(both, *samples, (size_t)*count * sizeof *both);
    double scale = (double)*count / (double)problem->queries.total;
    double weight = fmax(POINT_WORK * scale * (double)problem->points.total,
                         weight_of(both, *count) / LEAST_PART);
    for (int64_t i = 0; i < added; i++) {
        points[i].weight = weight / (double)added;
        sheaf_frame_place(&problem->frame, points[i].xyz);
        both[(*count)++] = points[i];
    }
    sheaf_group_drop(group, points);
    sheaf_group_drop(group, *samples);
    *samples = both;
    return SHEAF_OK;
}

static int widest_axis(const sample *samples, int64_t count) {
    int widest = 0;
    double most = 0;
    for (int a = 0; a < 3; a++) {
        double lo = INFINITY, hi = -INFINITY;
        for (int64_t i = 0; i < count; i++) {
            lo = samples[i].xyz[a] < lo ? samples[i].xyz[a] : lo;
            hi = samples[i].xyz[a] > hi ? samples[i].xyz[a] : hi;
        }
        if (hi - lo > most) {
            most = hi - lo;
            widest = a;
        }
    }
    return widest;
}

static void swap(sample *a, sample *b) {
    sample held = *a;
    *a = *b;
    *b = held;
}

/* Quickselect by weight. Moves the samples below the split to the front, and gives their number. */
static int64_t select_split(sample *samples, int64_t count, double weight, sheaf_split *split) {
    int64_t first = 0;
    for (int64_t end = count; first < end;) {
        uint64_t pick = sheaf_scramble((uint64_t)(first + end)) % (uint64_t)(end - first);
        sample *pivot = &samples[end - 1];
        swap(&samples[first + (int64_t)pick], pivot);
        sheaf_split trial = {split->axis, pivot->xyz[split->axis], pivot->number};
        int64_t below = first;
        double lighter = 0;
        for (int64_t i = first; i < end - 1; i++)
            if (sheaf_is_below(&trial, samples[i].xyz, samples[i].number)) {
                lighter += samples[i].weight;
                swap(&samples[i], &samples[below++]);
            }
        swap(&samples[below], pivot);
        if (weight < lighter + samples[below].weight / 2) {
            *split = trial;
            end = below;
        } else {
            weight -= lighter + samples[below].weight;
            first = below + 1;
        }
    }
    return first;
}

static void divide(sample *samples, int64_t count, int lo, int hi, sheaf_split *splits) {
    if (hi - lo < 2)
        return;
    int middle = sheaf_middle_rank(lo, hi);
    double weight = weight_of(samples, count);
    splits[middle] = (sheaf_split){.axis = widest_axis(samples, count), .at = INFINITY};
    int64_t below =
        select_split(samples, count, weight * (middle - lo) / (hi - lo), &splits[middle]);
    divide(samples, below, lo, middle, splits);
    divide(samples + below, count - below, middle, hi, splits);
}

sheaf_status sheaf_splits_choose(sheaf_mpi_group *group, const sheaf_problem *problem,
                                 sheaf_split **splits, double *skew) {
    SHEAF_TAKE(group, *splits, group->ranks, "the splits");
    if (group->ranks == 1)
        return SHEAF_OK;
    sample *samples = NULL;
    int64_t count = 0;
    SHEAF_TRY(draw(group, problem, sheaf_askers(problem), &samples, &count));
    SHEAF_TRY(weigh(group, problem, samples, count));
    double weight = weight_of(samples, count);
    for (int64_t i = 0; i < count; i++)
        *skew = fmax(*skew, samples[i].weight * (double)count / weight);
    if (problem->separate && count)
        SHEAF_TRY(add_points(group, problem, &samples, &count));
    divide(samples, count, 0, group->ranks, *splits);
    sheaf_group_drop(group, samples);
    return SHEAF_OK;
}

/* Thinning by voxel, by spacing and by count, against plain loops over all pairs. */
#include "draws.h"
#include "fence.h"
#include "spaces.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

typedef struct thinning {
    cloud points;
    int64_t clouds, *offsets; /* A lone cloud has offsets too. */
    sheaf_thin_options rule;
    /* The right answer. */
    int64_t kept;
    int32_t *indices, *cells;
} thinning;

static bool share_cell(const double a[3], const double b[3], double voxel) {
    for (int axis = 0; axis < 3; axis++)
        if (floor(a[axis] / voxel) != floor(b[axis] / voxel))
            return false;
    return true;
}

/* By voxel or by spacing: a point is kept unless one that was kept stands in its way. */
static void keep_in_order(thinning *t, int64_t begin, int64_t end) {
    const int64_t first = t->kept;
    const double voxel = t->rule.voxel, square = t->rule.spacing * t->rule.spacing;
    for (int64_t i = begin; i < end; i++) {
        const double *p = t->points.at[i];
        int64_t k = first;
        for (; k < t->kept; k++) {
            const double *other = t->points.at[t->indices[k]];
            if (voxel > 0 ? share_cell(p, other, voxel) : square_distance(p, other) < square)
                break;
        }
        t->cells[i] = is_finite(p) ? (int32_t)k : -1;
        if (is_finite(p) && k == t->kept)
            t->indices[t->kept++] = (int32_t)i;
    }
}

static void keep_farthest(thinning *t, int64_t begin, int64_t end, int64_t count, int64_t chosen) {
    double(*at)[3] = t->points.at + begin, *squares = allocate(end - begin, sizeof *squares);
    int64_t size = end - begin;
    for (int64_t i = 0; i < size; i++)
        squares[i] = is_finite(at[i]) ? (double)INFINITY : -1;
    while (count && squares[chosen] < 0)
        chosen = (chosen + 1) % size;
    for (int64_t n = 0; n < count; n++) {
        t->indices[t->kept++] = (int32_t)(begin + chosen);
        squares[chosen] = -1;
        int64_t next = 0;
        for (int64_t i = 0; i < size; i++) {
            double square = square_distance(at[i], at[chosen]);
            if (square < squares[i])
                squares[i] = square;
            if (squares[i] > squares[next])
                next = i;
        }
        chosen = next;
    }
    free(squares);
}

static sheaf_thin_options options_for(const thinning *t, space out) {
    sheaf_thin_options options = t->rule;
    options.clouds = t->clouds > 1 ? t->clouds : 0;
    options.offsets = t->clouds > 1 ? t->offsets : NULL;
    options.memory = out.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_DEFAULT;
    return options;
}

static void expect_same(const fenced *found, const int32_t *truth, int64_t count,
                        const char *name) {
    int32_t *values = fenced_fetch(found, (size_t)count * sizeof *values, name);
    for (int64_t i = 0; i < count; i++)
        if (!EXPECT(values[i] == truth[i], "%s[%" PRId64 "] is %d, not %d", name, i, values[i],
                    truth[i]))
            break;
    free(values);
}

static void check_kept(const target *on, const thinning *t, sheaf_points points) {
    const bool counted = t->rule.count || t->rule.counts;
    fenced out = fenced_create(target_space(on, draw(2)), counted ? t->kept : points.count,
                               sizeof(int32_t), 4 * draw(2));
    sheaf_thin_options options = options_for(t, out.where);
    int64_t kept;
    if (expect_ok(on->ctx, sheaf_points_thin(on->ctx, points, &options, out.data, &kept)) &&
        EXPECT_EQUAL(kept, t->kept))
        expect_same(&out, t->indices, kept, "indices");
    fenced_free(&out);
}

static void judge_centroids(const thinning *t, const int64_t *counts, const double *centroids) {
    const int dims = t->points.dims;
    long double(*sums)[4] = allocate(t->kept, sizeof *sums);
    for (int64_t i = 0; i < t->points.count; i++)
        for (int axis = 0; axis < 4 && t->cells[i] >= 0; axis++)
            sums[t->cells[i]][axis] += axis < 3 ? t->points.at[i][axis] : 1;
    bool right = true;
    for (int64_t c = 0; right && c < t->kept; c++) {
        right = EXPECT_EQUAL(counts[c], sums[c][3]);
        for (int axis = 0; right && axis < dims; axis++) {
            double mean = (double)(sums[c][axis] / sums[c][3]), found = centroids[c * dims + axis];
            right = EXPECT(fabs(found - mean) <= 1e-15 * (fabs(mean) + t->rule.voxel) + DBL_MIN,
                           "cell %" PRId64 " has its centroid at %.17g, not %.17g", c, found, mean);
        }
    }
    free(sums);
}

/* *earlier has the centroids of the first target, which every other must give to the bit. */
static void check_cells(const target *on, const thinning *t, sheaf_points points, void **earlier) {
    const space where = target_space(on, draw(2));
    const size_t centroid = (size_t)points.dims * sizeof(double), cells = (size_t)t->kept;
    fenced out[] = {fenced_create(where, points.count, sizeof(int32_t), 0),
                    fenced_create(where, points.count, sizeof(int32_t), 4),
                    fenced_create(where, points.count, sizeof(int64_t), 0),
                    fenced_create(where, points.count, centroid, 0)};
    sheaf_voxels voxels = SHEAF_VOXELS(.indices = out[0].data, .cells = out[1].data,
                                       .counts = out[2].data, .centroids = out[3].data);
    sheaf_thin_options options = options_for(t, where);
    int64_t found;
    if (expect_ok(on->ctx, sheaf_points_voxels(on->ctx, points, &options, &voxels, &found)) &&
        EXPECT_EQUAL(found, t->kept)) {
        expect_same(&out[0], t->indices, found, "indices");
        expect_same(&out[1], t->cells, points.count, "cells");
        int64_t *counts = fenced_fetch(&out[2], cells * sizeof *counts, "counts");
        void *centroids = fenced_fetch(&out[3], cells * centroid, "centroids");
        judge_centroids(t, counts, centroids);
        EXPECT(!*earlier || !memcmp(*earlier, centroids, cells * centroid), "centroids differ");
        free(*earlier);
        *earlier = centroids;
        free(counts);
    }
    for (int i = 0; i < COUNT_OF(out); i++)
        fenced_free(&out[i]);
}

/* Takes over the cloud and the offsets, which may be NULL. */
static void check_thinning(cloud points, int64_t clouds, int64_t *offsets,
                           sheaf_thin_options rule) {
    int64_t whole[] = {0, points.count};
    thinning t = {.points = points, .clouds = clouds, .offsets = offsets ? offsets : whole};
    t.rule = rule;
    t.indices = allocate(points.count, sizeof *t.indices);
    t.cells = allocate(points.count, sizeof *t.cells);
    for (int64_t c = 0; c < clouds; c++)
        if (rule.counts)
            keep_farthest(&t, t.offsets[c], t.offsets[c + 1], rule.counts[c], rule.starts[c]);
        else if (rule.count)
            keep_farthest(&t, t.offsets[c], t.offsets[c + 1], rule.count, rule.start);
        else
            keep_in_order(&t, t.offsets[c], t.offsets[c + 1]);
    void *centroids = NULL;
    FOR_EACH_TARGET (on) {
        /* Thinning has no choice of builder. */
        if (!on->primary && on->gpu)
            continue;
        situation("%s: %" PRId64 " points in %" PRId64
                  " clouds, voxel %g, spacing %g, count %" PRId64,
                  on->name, points.count, clouds, rule.voxel, rule.spacing, rule.count);
        placed given =
            cloud_place(&points, on->gpu ? (layout)draw(UNALIGNED) : (layout)draw(LAYOUTS),
                        target_space(on, draw(2)));
        check_kept(on, &t, given.view);
        if (rule.voxel > 0)
            check_cells(on, &t, given.view, &centroids);
        placed_free(&given);
    }
    free(centroids);
    free(t.indices);
    free(t.cells);
    free(offsets);
    free(points.at);
}

static cloud cloud_drawn(shape kind, int64_t count) {
    return cloud_of_shape(kind, count, draw(3) ? 3 : 1 + (int)draw(2),
                          draw(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64);
}

/* The size is the distance of some pair, so that points lie on the edge of the rule. */
static void by_size(bool voxels, int64_t most) {
    for (shape kind = 0; kind < SHAPES; kind++) {
        cloud points = cloud_drawn(kind, draw(6) ? draw(most) : draw(3));
        double size = radius_for(&points, &points, (double)(2 + draw(20)));
        size = size > 1e-9 && isfinite(size) ? size : 1;
        /* The cells of stray points must have numbers. */
        for (int64_t i = 0; voxels && i < points.count; i++)
            for (int axis = 0; axis < 3 && is_finite(points.at[i]); axis++)
                size = fmax(size, fabs(points.at[i][axis]) * 0x1p-62);
        int64_t clouds = draw(2) ? 1 : 2 + draw(9);
        check_thinning(points, clouds, clouds > 1 ? offsets_drawn(points.count, clouds) : NULL,
                       voxels ? SHEAF_THIN(.voxel = size) : SHEAF_THIN(.spacing = size));
    }
}

/* Each cloud has from `least` to twice that many points, and gives up to `most` of them. */
static void by_count(shape kind, int64_t clouds, int64_t least, int64_t most) {
    int64_t *offsets = allocate(clouds + 1, sizeof *offsets);
    for (int64_t c = 0; c < clouds; c++)
        offsets[c + 1] = offsets[c] + least + draw(least);
    cloud points = cloud_drawn(kind, offsets[clouds]);
    for (int64_t c = 0; c < clouds; c++) {
        int64_t finite = 0;
        for (int64_t i = offsets[c]; i < offsets[c + 1]; i++)
            finite += is_finite(points.at[i]);
        most = finite < most ? finite : most;
    }
    check_thinning(points, clouds, offsets, SHEAF_THIN(.count = most, .start = draw(least)));
}

/* Some of the clouds are empty, and some give nothing. */
static void by_counts(shape kind, int64_t count, int64_t most) {
    enum { CLOUDS = 5 };
    cloud points = cloud_drawn(kind, count);
    int64_t *offsets = offsets_drawn(count, CLOUDS), counts[CLOUDS], starts[CLOUDS];
    for (int c = 0; c < CLOUDS; c++) {
        int64_t finite = 0;
        for (int64_t i = offsets[c]; i < offsets[c + 1]; i++)
            finite += is_finite(points.at[i]);
        counts[c] = draw(4) ? draw(1 + (finite < most ? finite : most)) : 0;
        starts[c] = counts[c] ? draw(offsets[c + 1] - offsets[c]) : -1;
    }
    check_thinning(points, CLOUDS, offsets, SHEAF_THIN(.counts = counts, .starts = starts));
}

/* The next of a cloud's choices after those in `chosen`, from the sizes of all pairs. */
static int32_t farthest_from(const space_problem *p, const int64_t *ends, const int32_t *chosen,
                             int64_t count) {
    int32_t best = -1;
    double greatest = -1;
    for (int32_t i = (int32_t)ends[0]; i < ends[1]; i++) {
        const double *sizes = p->sizes + i * p->points.view.count;
        double least = isnan(sizes[i]) ? -1 : (double)INFINITY;
        for (int64_t n = 0; n < count; n++)
            least = chosen[n] == i ? -1 : fmin(least, sizes[chosen[n]]);
        if (least > greatest)
            greatest = least, best = i;
    }
    return best;
}

static void in_many_dimensions(int64_t points, int dims, int64_t most) {
    space_problem p = space_problem_drawn(points, 0, dims, 2, false);
    int32_t *truth = allocate(points, sizeof *truth), *found = allocate(points, sizeof *found);
    int64_t counts[3] = {0}, total = 0, kept;
    for (int c = 0; c < 3; c++) {
        int32_t *chosen = truth + total, next;
        while (counts[c] < most &&
               (next = farthest_from(&p, p.offsets + c, chosen, counts[c])) >= 0)
            chosen[counts[c]++] = next;
        total += counts[c];
    }
    const sheaf_thin_options rule = SHEAF_THIN(.counts = counts, .offsets = p.offsets, .clouds = 3);
    FOR_EACH_TARGET (on) {
        situation("%s: %s", on->name, p.name);
        if (on->primary &&
            expect_ok(on->ctx, sheaf_points_thin(on->ctx, p.points.view, &rule, found, &kept)) &&
            EXPECT_EQUAL(kept, total))
            EXPECT(memcmp(found, truth, (size_t)total * sizeof *found) == 0, "the choices differ");
    }
    free(truth);
    free(found);
    space_problem_free(&p);
}

static void extreme_sizes(void) {
    static const double SIZES[] = {1e-300, 1e-160, 1e160, 1e308};
    for (int i = 0; i < COUNT_OF(SIZES); i++) {
        sheaf_thin_options rules[] = {SHEAF_THIN(.voxel = SIZES[i] / 2),
                                      SHEAF_THIN(.spacing = SIZES[i] / 2), SHEAF_THIN(.count = 20)};
        for (int r = 0; r < COUNT_OF(rules); r++)
            check_thinning(cloud_of_size(SIZES[i], 60, SHEAF_FLOAT64), 1, NULL, rules[r]);
    }
    /* A grid of 10^54 cells. */
    check_thinning(cloud_of_size(1, 60, SHEAF_FLOAT64), 1, NULL, SHEAF_THIN(.voxel = 1e-18));
}

static void expect_no_thinning(const target *on, sheaf_thin_options options, sheaf_status status,
                               const char *cause) {
    static const double xyz[] = {0, 0, 0, NAN, 0, 0, 0, 0, 0x1p63};
    int32_t indices[3];
    int64_t kept = -1;
    memset(indices, UNTOUCHED, sizeof indices);
    sheaf_status found =
        sheaf_points_thin(on->ctx, sheaf_points_f64(xyz, 3, 3), &options, indices, &kept);
    expect_refusal(found, sheaf_last_error(on->ctx), status, cause);
    EXPECT(!kept && is_untouched(indices, sizeof indices), "'%s' came with a result", cause);
}

static void refusals(const target *on) {
    const sheaf_status bad = SHEAF_ERROR_ARGUMENT;
    expect_no_thinning(on, SHEAF_THIN(.voxel = 0), bad, "exactly one");
    expect_no_thinning(on, SHEAF_THIN(.voxel = 1, .count = 1), bad, "exactly one");
    expect_no_thinning(on, SHEAF_THIN(.voxel = -1), bad, "voxel");
    expect_no_thinning(on, SHEAF_THIN(.voxel = NAN), bad, "voxel");
    expect_no_thinning(on, SHEAF_THIN(.voxel = INFINITY), bad, "voxel");
    expect_no_thinning(on, SHEAF_THIN(.voxel = 1), SHEAF_ERROR_LIMIT, "point 2");
    expect_no_thinning(on, SHEAF_THIN(.spacing = -1), bad, "spacing");
    expect_no_thinning(on, SHEAF_THIN(.spacing = NAN), bad, "spacing");
    expect_no_thinning(on, SHEAF_THIN(.spacing = 1, .start = 1), bad, "start");
    expect_no_thinning(on, SHEAF_THIN(.count = -1), bad, "count");
    const int64_t one = 1, negative = -1;
    expect_no_thinning(on, SHEAF_THIN(.count = 1, .counts = &one), bad, "exactly one");
    expect_no_thinning(on, SHEAF_THIN(.count = 1, .start = 1, .starts = &one), bad, "together");
    expect_no_thinning(on, SHEAF_THIN(.counts = &negative), bad, "count of the cloud is negative");
    expect_no_thinning(on, SHEAF_THIN(.count = 1, .starts = &negative), bad, "start of the cloud");
    expect_no_thinning(on, SHEAF_THIN(.count = 4), bad, "only 3 points");
    expect_no_thinning(on, SHEAF_THIN(.count = 3), bad, "only 2 finite");
    expect_no_thinning(on, SHEAF_THIN(.count = 1, .start = 3), bad, "start is 3");
    const sheaf_points flawed = sheaf_points_f64((double[8]){[7] = NAN}, 2, 4);
    int32_t indices[2];
    int64_t kept;
    sheaf_status status =
        sheaf_points_thin(on->ctx, flawed, &SHEAF_THIN(.count = 2), indices, &kept);
    expect_refusal(status, sheaf_last_error(on->ctx), bad, "only 1 finite");
    expect_no_thinning(on, SHEAF_THIN(.count = 1, .offsets = (int64_t[]){0, 1, 2, 3}, .clouds = 3),
                       bad, "cloud 1 has only 0 finite");
    expect_no_thinning(on, SHEAF_THIN(.count = 1, .offsets = (int64_t[]){0, 2}, .clouds = 1), bad,
                       "offsets");
}

void test_thin(void) {
    const bool small = run.scale == SMALL;
    if (test_begin(SMALL, "filters: a voxel keeps its lowest index, and knows its points"))
        by_size(true, small ? 300 : 3000);
    if (test_begin(NORMAL, "filters: threads that share voxels agree"))
        check_thinning(cloud_drawn(UNIFORM, 100000), 1, NULL, SHEAF_THIN(.voxel = 0.25));
    if (test_begin(SMALL, "filters: spacing keeps each point that no kept one is near"))
        by_size(false, small ? 300 : 3000);
    if (test_begin(SMALL, "filters: the farthest point is next, to the last of a small cloud"))
        for (shape kind = 0; kind < SHAPES; kind++)
            by_count(kind, 1 + draw(small ? 2 : 9), small ? 10 : 10 + draw(1000), INT64_MAX);
    if (test_begin(SMALL, "filters: the farthest point is next in a large cloud"))
        for (int n = 0; n < (small ? 2 : SHAPES); n++)
            by_count(small ? (shape)draw(SHAPES) : (shape)n, 1 + n % 2, n % 4 == 2 ? 20000 : 4100,
                     small ? 8 : 300);
    if (test_begin(SMALL, "filters: the farthest point is next with a count for each cloud"))
        for (int n = 0; n < (small ? 3 : SHAPES); n++)
            by_counts((shape)draw(SHAPES), !small && n % 2 ? 30000 : draw(200), small ? 8 : 300);
    if (test_begin(SMALL, "filters: the farthest point is next in many dimensions"))
        for (int n = 0; n < (small ? 3 : 24); n++)
            in_many_dimensions(1 + draw(small   ? 30
                                        : n % 4 ? 150
                                                : 2000),
                               4 + (int)draw(9), small ? 6 : 60);
    if (test_begin(NORMAL, "filters: the farthest point is next among over a million"))
        by_count(CLUSTERED, 1, 1100000, run.scale == FULL ? 2000 : 20);
    if (test_begin(SMALL, "filters: thinning follows its formula where that overflows"))
        extreme_sizes();
    test_devices(SMALL, "filters: a bad rule of thinning writes nothing", refusals);
}

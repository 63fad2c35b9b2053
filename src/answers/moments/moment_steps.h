/* The steps behind the moments of neighbourhoods, for both devices.
 *
 * Sums are of the vectors from a query's first neighbour, so a covariance loses nothing to large
 * coordinates or to a distant query. The vectors are scaled by a power of two, which changes no
 * rounding and keeps their squares within range. */
#ifndef SHEAF_ANSWERS_MOMENTS_MOMENT_STEPS_H
#define SHEAF_ANSWERS_MOMENTS_MOMENT_STEPS_H

#include "answers/moments/eigen.h"
#include "answers/steps.h"
#include "core/each.h"
#include "search/walk/use.h"
#include "sheaf/answers.h"

typedef struct moment_sums {
    sheaf_vector vectors;
    sheaf_symmetric products;
} moment_sums;

typedef struct describing {
    sheaf_view tree, queries;
    sheaf_moments out;
    int dims, level;
    bool has_viewpoint;
    double viewpoint[3];
    double scale, unscale;
    int32_t *exponent;  /* The greatest of any coordinate, with its bias. */
    moment_sums *boxes; /* Summary: about each box's first point. */
    /* With no summary, a run is summed point by point, until its query has this many neighbours.
     * Past that the query sets `needs_boxes`, and all are described again. */
    int64_t most_unboxed;
    int32_t *needs_boxes;
} describing;

typedef struct neighbourhood {
    double origin[3];
    moment_sums sums;
    int32_t count;
} neighbourhood;

SHEAF_INLINE void measure_points_step(const describing *job, int64_t i) {
    if (i >= sheaf_view_finite(&job->tree))
        return;
    double p[3];
    sheaf_view_point(&job->tree, (int32_t)i, p);
    double size = sheaf_greater(sheaf_greater(fabs(p[0]), fabs(p[1])), fabs(p[2]));
    int32_t exponent = (int32_t)(sheaf_bits_of(size) >> (DBL_MANT_DIG - 1));
    if (exponent > sheaf_atomic_load(job->exponent))
        sheaf_atomic_max(job->exponent, exponent);
}
SHEAF_EACH(measure_points, describing)

SHEAF_INLINE neighbourhood no_neighbours(void) {
    neighbourhood n = {{0, 0, 0}, {{0, 0, 0}, {0, 0, 0, 0, 0, 0}}, 0};
    return n;
}

/* The scaled vector to an image of a point. The first sets the origin. */
SHEAF_INLINE sheaf_vector offset_of(double scale, neighbourhood *n, const double p[3],
                                    const double move[3]) {
    if (!n->count)
        for (int a = 0; a < 3; a++)
            n->origin[a] = p[a] + move[a];
    return vector_of(((p[0] - n->origin[0]) + move[0]) * scale,
                     ((p[1] - n->origin[1]) + move[1]) * scale,
                     ((p[2] - n->origin[2]) + move[2]) * scale);
}

SHEAF_INLINE void add_products(sheaf_symmetric *to, sheaf_vector a, sheaf_vector b) {
    to->xx += a.x * b.x;
    to->yy += a.y * b.y;
    to->zz += a.z * b.z;
    to->xy += a.x * b.y;
    to->xz += a.x * b.z;
    to->yz += a.y * b.z;
}

SHEAF_INLINE void add_point(double scale, neighbourhood *n, const double point[3],
                            const double move[3]) {
    sheaf_vector v = offset_of(scale, n, point, move);
    n->sums.vectors = vector_plus(n->sums.vectors, v);
    add_products(&n->sums.products, v, v);
    n->count++;
}

/* With t the offset of the box's first point, each of its vectors v becomes v + t. */
SHEAF_INLINE void add_box(const describing *job, neighbourhood *n, sheaf_portion box,
                          const double first[3], const double move[3]) {
    sheaf_vector t = offset_of(job->scale, n, first, move);
    moment_sums own = job->boxes[box.place];
    sheaf_vector moved = vector_plus(own.vectors, vector_times(t, box.count));
    add_products(&own.products, own.vectors, t);
    add_products(&own.products, t, moved);
    sheaf_symmetric *to = &n->sums.products;
    to->xx += own.products.xx;
    to->yy += own.products.yy;
    to->zz += own.products.zz;
    to->xy += own.products.xy;
    to->xz += own.products.xz;
    to->yz += own.products.yz;
    n->sums.vectors = vector_plus(n->sums.vectors, moved);
    n->count += box.count;
}

SHEAF_INLINE void add_run(const describing *job, neighbourhood *n, sheaf_run run, int levels,
                          const double move[3]) {
    while (run.count) {
        sheaf_portion portion = sheaf_run_take(&job->tree, &run, levels);
        double first[3];
        sheaf_view_point(&job->tree, portion.first, first);
        if (portion.level < 0)
            add_point(job->scale, n, first, move);
        else
            add_box(job, n, portion, first, move);
    }
}

SHEAF_INLINE void sum_boxes_step(const describing *job, int64_t box) {
    const double no_move[3] = {0, 0, 0};
    neighbourhood n = no_neighbours();
    add_run(job, &n, sheaf_run_of_box(&job->tree, job->level, box), job->level, no_move);
    job->boxes[sheaf_summary_index(&job->tree, job->level, (int32_t)box)] = n.sums;
}
SHEAF_EACH(sum_boxes, describing)

/* Writes a row of `dims` numbers, if the array is wanted. */
SHEAF_INLINE void put_row(double *array, int64_t row, int dims, sheaf_vector v) {
    if (!array)
        return;
    array += row * dims;
    array[0] = v.x;
    if (dims > 1)
        array[1] = v.y;
    if (dims > 2)
        array[2] = v.z;
}

SHEAF_INLINE void put_covariance(const describing *job, int64_t id, sheaf_symmetric m) {
    put_row(job->out.covariances, id * job->dims, job->dims, vector_of(m.xx, m.xy, m.xz));
    if (job->dims > 1)
        put_row(job->out.covariances, id * job->dims + 1, job->dims, vector_of(m.xy, m.yy, m.yz));
    if (job->dims > 2)
        put_row(job->out.covariances, id * job->dims + 2, job->dims, vector_of(m.xz, m.yz, m.zz));
}

SHEAF_INLINE void put_nothing(const describing *job, int64_t id) {
    const sheaf_vector nothing = vector_of(NAN, NAN, NAN);
    const sheaf_symmetric no_matrix = {NAN, NAN, NAN, NAN, NAN, NAN};
    if (job->out.counts)
        job->out.counts[id] = 0;
    put_row(job->out.centroids, id, job->dims, nothing);
    put_covariance(job, id, no_matrix);
    put_row(job->out.eigenvalues, id, job->dims, nothing);
    put_row(job->out.normals, id, job->dims, nothing);
}

/* A search does not visit non-finite queries. */
SHEAF_INLINE void blank_moments_step(const describing *job, int64_t id) {
    if (sheaf_view_finite(&job->queries) < job->queries.count)
        put_nothing(job, id);
}
SHEAF_EACH(blank_moments, describing)

/* From the query as it was given, not as a periodic cell wrapped it. */
SHEAF_INLINE sheaf_vector to_viewpoint(const sheaf_scope *scope, const describing *job,
                                       const sheaf_query *query) {
    double move[3] = {0, 0, 0};
    if (job->queries.wraps)
        sheaf_lattice_move(sheaf_lattice_at(scope, query->position),
                           job->queries.wraps + 3 * (int64_t)query->position, move);
    return vector_of(job->viewpoint[0] - (query->at[0] + move[0]),
                     job->viewpoint[1] - (query->at[1] + move[1]),
                     job->viewpoint[2] - (query->at[2] + move[2]));
}

SHEAF_INLINE sheaf_vector orient(const sheaf_scope *scope, const describing *job,
                                 const sheaf_query *query, sheaf_vector normal) {
    double side = job->has_viewpoint ? vector_dot(normal, to_viewpoint(scope, job, query)) : 0;
    if (side == 0)
        side = normal.z != 0 ? normal.z : normal.y != 0 ? normal.y : normal.x;
    /* Adding zero clears the sign of a zero. */
    return vector_plus(vector_times(normal, side < 0 ? -1 : 1), vector_of(0, 0, 0));
}

/* Rows lie at random places, and a CPU would wait for each. Their items have 8 bytes. */
SHEAF_INLINE void expect_row(const void *array, int64_t row, int width) {
#ifdef __CUDACC__
    (void)array, (void)row, (void)width;
#else
    if (array) {
        __builtin_prefetch((const double *)array + row * width, 1);
        __builtin_prefetch((const double *)array + (row + 1) * width - 1, 1);
    }
#endif
}

SHEAF_INLINE void expect_moments(const describing *job, int64_t id) {
    expect_row(job->out.counts, id, 1);
    expect_row(job->out.centroids, id, job->dims);
    expect_row(job->out.covariances, id, job->dims * job->dims);
    expect_row(job->out.eigenvalues, id, job->dims);
    expect_row(job->out.normals, id, job->dims);
}

SHEAF_INLINE bool describe_begin(const sheaf_scope *scope, const describing *job,
                                 sheaf_query *query, neighbourhood *n) {
    (void)scope;
    expect_moments(job, query->id);
    *n = no_neighbours();
    return true;
}

SHEAF_INLINE void describe_hit(const sheaf_scope *scope, const describing *job, sheaf_query *query,
                               neighbourhood *n, const double point[3], const sheaf_image *image) {
    (void)scope, (void)query;
    add_point(job->scale, n, point, image->move);
}

SHEAF_INLINE void describe_run(const sheaf_scope *scope, const describing *job, sheaf_query *query,
                               neighbourhood *n, sheaf_run run, const sheaf_image *image) {
    (void)scope, (void)query;
    if (job->boxes || (int64_t)n->count + run.count <= job->most_unboxed)
        add_run(job, n, run, job->boxes ? job->tree.levels.count : 0, image->move);
    else
        sheaf_atomic_store(job->needs_boxes, 1);
}

SHEAF_INLINE void put_moments(const sheaf_scope *scope, const describing *job,
                              const sheaf_query *query, const neighbourhood *n, double unscale) {
    if (!n->count) {
        put_nothing(job, query->id);
        return;
    }
    if (job->out.counts)
        job->out.counts[query->id] = n->count;
    double share = 1.0 / n->count;
    sheaf_vector mean = vector_times(n->sums.vectors, share);
    const double *at = query->at;
    sheaf_vector origin =
        vector_of(n->origin[0] - at[0], n->origin[1] - at[1], n->origin[2] - at[2]);
    put_row(job->out.centroids, query->id, job->dims,
            vector_plus(origin, vector_times(mean, unscale)));
    sheaf_symmetric covariance = matrix_times(n->sums.products, share);
    add_products(&covariance, mean, vector_times(mean, -1));
    /* In two steps, because the scale's square may be out of range. */
    put_covariance(job, query->id, matrix_times(matrix_times(covariance, unscale), unscale));
    if (!job->out.eigenvalues && !job->out.normals)
        return;
    sheaf_eigen e = sheaf_eigen_of(covariance, job->dims);
    sheaf_vector values = vector_of(e.values[0], e.values[1], e.values[2]);
    put_row(job->out.eigenvalues, query->id, job->dims,
            vector_times(vector_times(values, unscale), unscale));
    /* The origin is a neighbour, so the squares from it sum to at most count * (count + 1) times
     * the variance. More is only the rounding of an image's move, for points at one place. */
    const sheaf_symmetric *sums = &n->sums.products;
    double variance = covariance.xx + covariance.yy + covariance.zz;
    bool has_normal =
        n->count >= job->dims && (sums->xx + sums->yy + sums->zz) * share * share < 4 * variance;
    put_row(job->out.normals, query->id, job->dims,
            has_normal ? orient(scope, job, query, e.least) : vector_of(NAN, NAN, NAN));
}

SHEAF_INLINE void describe_end(const sheaf_scope *scope, const describing *job, sheaf_query *query,
                               const neighbourhood *n) {
    put_moments(scope, job, query, n, job->unscale);
}
SHEAF_USE_WITH_POINTS(describe, describing, neighbourhood)

#endif

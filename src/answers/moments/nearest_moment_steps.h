/* The moments of a query's k nearest, from a list of them.
 *
 * A CPU lists one query's at a time. A GPU fills a matrix with the lists of some consecutive
 * queries, sums its rows, and goes on to the next. Lists name the points, since vectors from a
 * distant query would round away the differences between them. */
#ifndef SHEAF_ANSWERS_MOMENTS_NEAREST_MOMENT_STEPS_H
#define SHEAF_ANSWERS_MOMENTS_NEAREST_MOMENT_STEPS_H

#include "answers/moments/moment_steps.h"
#include "rows/result/rows.h"
#include "search/walk/images.h"

typedef struct neighbour_list {
    int32_t count;
    const int32_t *positions;
    const int32_t *images; /* NULL in open space. */
} neighbour_list;

SHEAF_INLINE sheaf_image read_neighbour(const sheaf_scope *scope, const describing *job,
                                        const neighbour_list *list, int32_t i, double point[3]) {
    const sheaf_image unmoved = {0, {-0.0, -0.0, -0.0}};
    sheaf_view_point(&job->tree, list->positions[i], point);
    if (!list->images)
        return unmoved;
    const int32_t cloud = scope->lattices ? sheaf_view_cloud(&job->tree, list->positions[i]) : 0;
    return sheaf_image_from(sheaf_lattice_of(scope, cloud), list->images[i]);
}

/* The power of two that brings the longest offset from the first neighbour near 1. */
SHEAF_INLINE double scale_of_list(const sheaf_scope *scope, const describing *job,
                                  const neighbour_list *list) {
    enum { MOST = 1000 };
    neighbourhood n = no_neighbours();
    double longest = DBL_MIN;
    for (; n.count < list->count; n.count++) {
        double point[3];
        sheaf_image image = read_neighbour(scope, job, list, n.count, point);
        sheaf_vector v = offset_of(1, &n, point, image.move);
        longest =
            sheaf_greater(sheaf_greater(longest, fabs(v.x)), sheaf_greater(fabs(v.y), fabs(v.z)));
    }
    return ldexp(1.0, (int)sheaf_greatest(sheaf_least(-ilogb(longest), MOST), -MOST));
}

SHEAF_INLINE neighbourhood sum_list(const sheaf_scope *scope, const describing *job,
                                    const neighbour_list *list, double scale) {
    neighbourhood n = no_neighbours();
    for (int32_t i = 0; i < list->count; i++) {
        double point[3];
        sheaf_image image = read_neighbour(scope, job, list, i, point);
        add_point(scale, &n, point, image.move);
    }
    return n;
}

/* Only sums that come near the ends of float64's range are taken again with a scale. */
SHEAF_INLINE void describe_list(const sheaf_scope *scope, const describing *job,
                                const sheaf_query *query, const neighbour_list *list) {
    neighbourhood n = sum_list(scope, job, list, 1);
    double scale = 1, trace = n.sums.products.xx + n.sums.products.yy + n.sums.products.zz;
    if (!(trace > 0x1p-400 && trace < 0x1p400)) {
        scale = scale_of_list(scope, job, list);
        n = sum_list(scope, job, list, scale);
    }
    put_moments(scope, job, query, &n, 1 / scale);
}

typedef struct describing_rows {
    describing job;
    sheaf_scope scope;
    sheaf_fill fill;
    int32_t *lines;
    sheaf_totals *totals; /* Its `needed` starts as k for each query. */
} describing_rows;

SHEAF_INLINE void number_lines_step(const describing_rows *rows, int64_t position) {
    if (position < sheaf_view_end(&rows->job.queries))
        rows->lines[sheaf_view_id(&rows->job.queries, (int32_t)position)] = (int32_t)position;
}
SHEAF_EACH(number_lines, describing_rows)

SHEAF_INLINE void describe_rows_step(const describing_rows *rows, int64_t line) {
    const sheaf_fill *fill = &rows->fill;
    int64_t width = fill->matrix.width;
    sheaf_query query;
    sheaf_query_load(&rows->scope, (int32_t)(fill->first / width + line), &query);
    sheaf_extent extent = sheaf_row_extent(fill, query.id);
    const int32_t *images = (const int32_t *)fill->columns.data[SHEAF_SHIFTS];
    neighbour_list list = {(int32_t)extent.length, sheaf_fill_indices(fill) + extent.start,
                           images ? images + extent.start : NULL};
    describe_list(&rows->scope, &rows->job, &query, &list);
    if (list.count < width)
        sheaf_atomic_add(&rows->totals->needed, list.count - width);
    if (list.count > sheaf_atomic_load(&rows->totals->max_row))
        sheaf_atomic_max(&rows->totals->max_row, (int64_t)list.count);
}
SHEAF_EACH(describe_rows, describing_rows)

#endif

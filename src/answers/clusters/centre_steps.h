/* The steps of measuring clusters, for both devices. centres.c puts them in order.
 *
 * Every atomic is a maximum or a sum of integers, so no result depends on the order of the points.
 * Most steps take a leaf, and add each stretch of one label at once. */
#ifndef SHEAF_ANSWERS_CLUSTERS_CENTRE_STEPS_H
#define SHEAF_ANSWERS_CLUSTERS_CENTRE_STEPS_H

#include "answers/steps.h"
#include "core/each.h"

/* The widest gap among n points of a circle is at least 1/n of it, so it is inside none of n equal
 * slices. A larger cluster has this many. */
enum { MOST_SLICES = 64, HALF_BITS = 31 };

/* Of some numbers: the greatest key of the numbers, and of their negatives. Zero for none. */
typedef struct span {
    uint64_t above, below;
} span;

typedef struct measuring {
    sheaf_view tree;
    sheaf_lattice lattice;
    const sheaf_lattice *lattices; /* Or NULL. */
    int32_t *last_positions; /* With those: each cluster's, whose cell its centre is put in. */
    const int32_t *given;    /* By index. */
    int32_t *labels;         /* By position. */
    int64_t clusters;
    int64_t *bad; /* The first index whose label is out of range, counted back from the end. */
    int32_t dims, axis;
    double length; /* The boxsize along the axis, or zero. */
    int64_t *sizes;
    int32_t *first_slices;
    span *slices;
    double *cuts; /* Three for each cluster: what is before one belongs a whole cell further on. */
    span *spans;
    int64_t *sums; /* Two for each cluster: of the upper and the lower halves of fractions. */
    double *centres;
} measuring;

SHEAF_INLINE const sheaf_lattice *lattice_at(const measuring *job, int32_t position) {
    return job->lattices ? &job->lattices[sheaf_view_cloud(&job->tree, position)] : &job->lattice;
}

/* Keys rise as numbers do. */
SHEAF_INLINE uint64_t key_of(double number) {
    int64_t bits = sheaf_bits_of(number);
    return (uint64_t)(bits < 0 ? ~bits : bits | INT64_MIN);
}

SHEAF_INLINE double number_of(uint64_t key) {
    uint64_t bits = key >> 63 ? key << 1 >> 1 : ~key;
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

SHEAF_INLINE void widen(span *s, double least, double greatest) {
    if (key_of(greatest) > sheaf_atomic_load(&s->above))
        sheaf_atomic_max(&s->above, key_of(greatest));
    if (key_of(-least) > sheaf_atomic_load(&s->below))
        sheaf_atomic_max(&s->below, key_of(-least));
}

SHEAF_INLINE void order_labels_step(const measuring *job, int64_t i) {
    if (job->given[i] < -1 || job->given[i] >= job->clusters)
        sheaf_atomic_max(job->bad, job->tree.count - i);
    if (i < sheaf_view_finite(&job->tree))
        job->labels[i] = job->given[sheaf_view_id(&job->tree, (int32_t)i)];
}
SHEAF_EACH(order_labels, measuring)

SHEAF_INLINE void size_clusters_step(const measuring *job, int64_t leaf) {
    for (sheaf_run left = sheaf_run_of_box(&job->tree, 0, leaf); left.count;) {
        sheaf_run same = sheaf_run_take_equal(job->labels, &left);
        const int32_t label = job->labels[same.first];
        if (label >= 0)
            sheaf_atomic_add(&job->sizes[label], (int64_t)same.count);
        if (label >= 0 && job->lattices)
            sheaf_atomic_max(&job->last_positions[label], same.first + same.count - 1);
    }
}
SHEAF_EACH(size_clusters, measuring)

SHEAF_INLINE void count_slices_step(const measuring *job, int64_t cluster) {
    job->first_slices[cluster] = (int32_t)sheaf_least(job->sizes[cluster], MOST_SLICES);
}
SHEAF_EACH(count_slices, measuring)

/* From about 0 to about 1, along a vector of the cell or else along the axis of the box. */
SHEAF_INLINE double phase_of(const measuring *job, int32_t position, int vector) {
    if (job->length > 0)
        return sheaf_view_at(&job->tree, position, job->axis) / job->length;
    double point[3];
    sheaf_view_point(&job->tree, position, point);
    return sheaf_lattice_along(lattice_at(job, position), vector, point);
}

SHEAF_INLINE void fill_slices_step(const measuring *job, int64_t i) {
    if (i >= sheaf_view_finite(&job->tree) || job->labels[i] < 0)
        return;
    const int32_t *first = &job->first_slices[job->labels[i]];
    double phase = phase_of(job, (int32_t)i, job->axis);
    int64_t count = first[1] - *first, slice = (int64_t)(phase * (double)count);
    widen(&job->slices[*first + sheaf_least(sheaf_greatest(slice, 0), count - 1)], phase, phase);
}
SHEAF_EACH(fill_slices, measuring)

/* The gap across the face wins a tie, so that no point moves without need. */
SHEAF_INLINE void find_cuts_step(const measuring *job, int64_t cluster) {
    double start = NAN, end = NAN, widest = 0, cut = -INFINITY;
    for (int32_t k = job->first_slices[cluster]; k < job->first_slices[cluster + 1]; k++) {
        if (!job->slices[k].above)
            continue;
        double least = -number_of(job->slices[k].below);
        if (start != start) {
            start = least;
        } else if (least - end > widest) {
            widest = least - end;
            cut = least;
        }
        end = number_of(job->slices[k].above);
    }
    job->cuts[cluster * 3 + job->axis % 3] = widest > start + 1 - end ? cut : -(double)INFINITY;
}
SHEAF_EACH(find_cuts, measuring)

/* A quarter of the point's coordinate in its unbroken cluster, so that nothing overflows. */
SHEAF_INLINE double quarter_of(const measuring *job, int32_t position) {
    double x = sheaf_view_at(&job->tree, position, job->axis) / 4;
    int64_t cuts = (int64_t)job->labels[position] * 3;
    if (job->length > 0 && phase_of(job, position, 0) < job->cuts[cuts + job->axis % 3])
        x += job->length / 4;
    for (int a = 0; job->lattice.periodic >> a; a++)
        if (job->lattice.periodic >> a & 1 && phase_of(job, position, a) < job->cuts[cuts + a])
            x += lattice_at(job, position)->cell[a][job->axis] / 4;
    return x;
}

SHEAF_INLINE void span_clusters_step(const measuring *job, int64_t leaf) {
    for (sheaf_run left = sheaf_run_of_box(&job->tree, 0, leaf); left.count;) {
        sheaf_run same = sheaf_run_take_equal(job->labels, &left);
        if (job->labels[same.first] < 0)
            continue;
        double least = INFINITY, greatest = -INFINITY;
        for (int32_t i = same.first; i < same.first + same.count; i++) {
            least = sheaf_lesser(least, quarter_of(job, i) + 0.0); /* A zero loses its sign. */
            greatest = sheaf_greater(greatest, quarter_of(job, i) + 0.0);
        }
        widen(&job->spans[job->labels[same.first]], least, greatest);
    }
}
SHEAF_EACH(span_clusters, measuring)

/* Each point adds the fraction of its cluster's span that it lies at, to 62 bits. */
SHEAF_INLINE void sum_clusters_step(const measuring *job, int64_t leaf) {
    for (sheaf_run left = sheaf_run_of_box(&job->tree, 0, leaf); left.count;) {
        sheaf_run same = sheaf_run_take_equal(job->labels, &left);
        int64_t label = job->labels[same.first], upper = 0, lower = 0;
        if (label < 0)
            continue;
        double least = -number_of(job->spans[label].below);
        double width = number_of(job->spans[label].above) - least;
        for (int32_t i = same.first; width > 0 && i < same.first + same.count; i++) {
            int64_t fraction = (int64_t)((quarter_of(job, i) - least) / width * 0x1p62);
            upper += fraction >> HALF_BITS;
            lower += fraction & INT32_MAX;
        }
        sheaf_atomic_add(&job->sums[2 * label], upper);
        sheaf_atomic_add(&job->sums[2 * label + 1], lower);
    }
}
SHEAF_EACH(sum_clusters, measuring)

SHEAF_INLINE void place_centres_step(const measuring *job, int64_t cluster) {
    double least = -number_of(job->spans[cluster].below);
    double width = number_of(job->spans[cluster].above) - least;
    double sum =
        (double)job->sums[2 * cluster] * 0x1p-31 + (double)job->sums[2 * cluster + 1] * 0x1p-62;
    double quarter = fma(sum / (double)job->sizes[cluster], width, least);
    if (job->length > 0 && quarter >= job->length / 4)
        quarter -= job->length / 4;
    job->centres[cluster * job->dims + job->axis] = job->sizes[cluster] ? 4 * quarter : (double)NAN;
}
SHEAF_EACH(place_centres, measuring)

SHEAF_INLINE void wrap_centres_step(const measuring *job, int64_t cluster) {
    double *centre = job->centres + cluster * job->dims, xyz[3] = {0, 0, 0};
    int32_t cells[3];
    if (!job->sizes[cluster])
        return;
    for (int a = 0; a < 3 && a < job->dims; a++)
        xyz[a] = centre[a];
    sheaf_lattice_wrap(lattice_at(job, job->lattices ? job->last_positions[cluster] : 0), xyz,
                       cells);
    for (int a = 0; a < 3 && a < job->dims; a++)
        centre[a] = xyz[a];
}
SHEAF_EACH(wrap_centres, measuring)

#endif

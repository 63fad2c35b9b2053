/* The formula of measure.h in vectors: from one query to the sixteen points of a leaf, or to the
 * sixteen boxes of a node.
 *
 * Vectors have no pow, so for such norms they give an estimate that is a little less than the size.
 * The formula itself decides the few cases that this leaves open. */
#ifndef SHEAF_SEARCH_SHAPE_MEASURE_LOOPS_H
#define SHEAF_SEARCH_SHAPE_MEASURE_LOOPS_H

#include "core/simd.h"
#include "search/walk/hits_cpu.h"

enum { VECTORS = SHEAF_WIDTH / SHEAF_DOUBLES };

/* What the gaps are measured to. */
typedef enum target { TO_POINTS, TO_NEAREST, TO_FARTHEST } target;

typedef uint64_t unsigned_longs __attribute__((vector_size(SHEAF_VECTOR_BYTES)));

SHEAF_STEP sheaf_doubles magnitude(sheaf_doubles x) {
    return (sheaf_doubles)((sheaf_longs)x & INT64_MAX);
}

/* As logarithms to base 2, the polynomials are within 1.5e-5 and 4.1e-6 of the truth. */
SHEAF_STEP sheaf_doubles power_from_below(sheaf_doubles gap, double p) {
    const uint64_t one = (uint64_t)1023 << 52, two_to_52 = (uint64_t)1075 << 52;
    const double rounder = 0x1.8p52; /* Adding it leaves a whole number in the last bits. */
    unsigned_longs bits = (unsigned_longs)magnitude(gap);
    sheaf_doubles whole = (sheaf_doubles)(bits >> 52 | two_to_52) - (0x1p52 + 1023);
    sheaf_doubles m = (sheaf_doubles)(bits << 12 >> 12 | one) - 1;
    sheaf_doubles log =
        m * (1.4419656 + m * (-0.7096621 + m * (0.4175933 + m * (0.0463838 * m - 0.1962663)))) +
        (whole - SHEAF_LOG_MARGIN);
    sheaf_doubles exponent = sheaf_doubles_max(
        sheaf_doubles_min(p * log - SHEAF_EXPONENT_MARGIN, sheaf_doubles_all(SHEAF_MOST_EXPONENT)),
        sheaf_doubles_all(-SHEAF_MOST_EXPONENT));
    sheaf_doubles rounded = exponent + rounder, f = exponent - (rounded - rounder);
    sheaf_doubles scale = (sheaf_doubles)(((unsigned_longs)rounded << 52) + one);
    sheaf_doubles power =
        scale * (1 + f * (0.6931242 + f * (0.240241 + f * (0.0559065 + f * 0.0095829))));
    /* An exponent that was raised to the limit must give zero. */
    return (sheaf_doubles)((sheaf_longs)power & (exponent > -SHEAF_MOST_EXPONENT));
}

SHEAF_STEP sheaf_doubles fold_gaps(sheaf_doubles size, sheaf_doubles gap, sheaf_norm norm,
                                   double p) {
    return norm == SHEAF_NORM_SQUARES    ? size + gap * gap
           : norm == SHEAF_NORM_SUM      ? size + gap
           : norm == SHEAF_NORM_GREATEST ? sheaf_doubles_max(size, gap)
                                         : size + power_from_below(gap, p);
}

SHEAF_STEP sheaf_doubles leaf_coordinates(const void *leaf, int first, bool wide) {
    return wide ? sheaf_doubles_load((const double *)leaf + first)
                : sheaf_widen((const float *)leaf + first);
}

typedef float half_floats __attribute__((vector_size(SHEAF_VECTOR_BYTES / 2)));

/* One axis of a vector of points, given where each one's x is among the leaves' numbers. */
SHEAF_STEP sheaf_doubles gather_axis(const void *leaves, const size_t places[SHEAF_DOUBLES],
                                     int axis, bool wide) {
    sheaf_doubles doubles = {0};
    half_floats floats = {0};
    for (int lane = 0; lane < SHEAF_DOUBLES; lane++)
        if (wide)
            doubles[lane] = ((const double *)leaves + axis * SHEAF_WIDTH)[places[lane]];
        else
            floats[lane] = ((const float *)leaves + axis * SHEAF_WIDTH)[places[lane]];
    return wide ? doubles : sheaf_widen((const float *)&floats);
}

/* They may keep their `signs` if they are only to be squared. */
SHEAF_STEP void gaps_to_points(const void *leaf, int axis, bool wide, double query, double length,
                               bool signs, sheaf_doubles gaps[VECTORS]) {
    for (int v = 0; v < VECTORS; v++)
        gaps[v] = leaf_coordinates(leaf, axis * SHEAF_WIDTH + v * SHEAF_DOUBLES, wide) - query;
    for (int v = 0; !signs && v < VECTORS; v++)
        gaps[v] = magnitude(gaps[v]);
    for (int v = 0; length > 0 && v < VECTORS; v++)
        gaps[v] = sheaf_doubles_min(gaps[v], length - gaps[v]);
}

/* See sheaf_size_to_box. */
SHEAF_STEP void gaps_to_boxes(const sheaf_sides *sides, bool farthest, double query, double length,
                              sheaf_doubles gaps[VECTORS]) {
    for (int v = 0; v < VECTORS; v++) {
        sheaf_doubles above = sheaf_doubles_load(sides->lo + v * SHEAF_DOUBLES) - query;
        sheaf_doubles below = query - sheaf_doubles_load(sides->hi + v * SHEAF_DOUBLES);
        sheaf_doubles near =
            sheaf_doubles_max(sheaf_doubles_max(above, below), sheaf_doubles_all(0));
        sheaf_doubles far = 0 - sheaf_doubles_min(above, below);
        gaps[v] = farthest ? far : near;
        if (length > 0)
            gaps[v] = sheaf_doubles_min(gaps[v], length - (farthest ? near : far));
        if (length > 0 && farthest)
            gaps[v] = sheaf_doubles_min(gaps[v], sheaf_doubles_all(length / 2));
    }
}

/* A query, and the leaf or node that it is measured to. */
typedef struct measuring {
    const sheaf_walk *walk;
    int32_t position;
    const void *stored;
    double *sizes;
} measuring;

SHEAF_STEP void measure_as(measuring m, target to, sheaf_norm norm, bool wide,
                           const double *boxsize) {
    const sheaf_measure measure = m.walk->scope->measure;
    const bool wide_queries = m.walk->queries.wide;
    const uint32_t position = (uint32_t)m.position;
    const void *queries = sheaf_leaf_at(&m.walk->queries, position / SHEAF_WIDTH, wide_queries);
    sheaf_doubles sizes[VECTORS] = {{0}}, gaps[VECTORS];
    for (int axis = 0; axis < measure.dims; axis++) {
        double query =
            sheaf_real_at(queries, axis * SHEAF_WIDTH + position % SHEAF_WIDTH, wide_queries);
        double length = boxsize ? boxsize[axis] : 0;
        if (to == TO_POINTS)
            gaps_to_points(m.stored, axis, wide, query, length,
                           norm == SHEAF_NORM_SQUARES && !boxsize, gaps);
        else
            gaps_to_boxes((const sheaf_sides *)m.stored + axis, to == TO_FARTHEST, query, length,
                          gaps);
        for (int v = 0; v < VECTORS; v++)
            sizes[v] = fold_gaps(sizes[v], gaps[v], norm, measure.p);
    }
    for (int v = 0; v < VECTORS; v++)
        sheaf_words_store(m.sizes + v * SHEAF_DOUBLES, (sheaf_words)sizes[v]);
}

/* The usual measure has loops with no branch in them. */
SHEAF_STEP void measure_to(measuring m, target to) {
    const sheaf_norm norm = m.walk->scope->measure.norm;
    const double *boxsize = m.walk->scope->measure.boxsize;
    const bool wide = m.walk->tree.wide;
    if (norm == SHEAF_NORM_SQUARES && !boxsize && (wide || to != TO_POINTS))
        measure_as(m, to, SHEAF_NORM_SQUARES, true, NULL);
    else if (norm == SHEAF_NORM_SQUARES && !boxsize)
        measure_as(m, to, SHEAF_NORM_SQUARES, false, NULL);
    else if (norm == SHEAF_NORM_SQUARES)
        measure_as(m, to, SHEAF_NORM_SQUARES, wide, boxsize);
    else if (norm == SHEAF_NORM_SUM)
        measure_as(m, to, SHEAF_NORM_SUM, wide, boxsize);
    else if (norm == SHEAF_NORM_GREATEST)
        measure_as(m, to, SHEAF_NORM_GREATEST, wide, boxsize);
    else
        measure_as(m, to, SHEAF_NORM_POWERS, wide, boxsize);
}

SHEAF_LOOP __attribute__((noinline)) void measure_sizes(const sheaf_walk *walk, int32_t position,
                                                        const void *stored, target to,
                                                        double sizes[SHEAF_WIDTH]) {
    const measuring m = {walk, position, stored, sizes};
    if (to == TO_POINTS)
        measure_to(m, TO_POINTS);
    else if (to == TO_NEAREST)
        measure_to(m, TO_NEAREST);
    else
        measure_to(m, TO_FARTHEST);
}

/* The sizes that are at most `limit`, or at most their own limit if there are such. */
SHEAF_STEP uint32_t sizes_within(const double sizes[SHEAF_WIDTH], double limit, const double *own) {
    uint32_t within = 0;
    for (int i = 0; i < SHEAF_WIDTH; i += SHEAF_DOUBLES) {
        sheaf_doubles most = sheaf_doubles_all(limit);
        if (own)
            most = sheaf_doubles_max(most, sheaf_doubles_load(own + i));
        within |= sheaf_doubles_at_most(sheaf_doubles_load(sizes + i), most) << i;
    }
    return within;
}

/* The greatest estimate whose size is sure to be within a limit. It is negative or NaN if none is.
 */
SHEAF_STEP double sure_estimate(const sheaf_measure *measure, double limit) {
    return (sheaf_lesser(limit, SHEAF_SURE_ESTIMATE) - measure->floor) / measure->slack;
}

#endif

/* One thread's sieve over a whole leaf or node, in the way that suits each layout. In the result,
 * child k has bit k. `origin` is the sieve's, and `first` is the first child's position or box. */
#ifndef SHEAF_QUERY_NODE_H
#define SHEAF_QUERY_NODE_H

#include "sieve.h"

#ifdef __CUDA_ARCH__
#define SHEAF_UNROLL_(words) _Pragma(words)
#else
#define SHEAF_UNROLL_(words)
#endif

enum { SHEAF_CPU_LEAF_ = 1 << SHEAF_CPU_LEAF_BITS, SHEAF_GPU_LEAF_ = 1 << SHEAF_GPU_LEAF_BITS };

/* On a CPU, each loop is one that a compiler makes into vectors. */
SHEAF_ANYWHERE_ sheaf_sifted_ sheaf_sift_cpu_gaps_(float gaps[3][SHEAF_CPU_LEAF_], float outer) {
    const int32_t own_bit[SHEAF_CPU_LEAF_] = {0x1,    0x2,    0x4,    0x8,   0x10,  0x20,
                                              0x40,   0x80,   0x100,  0x200, 0x400, 0x800,
                                              0x1000, 0x2000, 0x4000, 0x8000};
    int32_t signs = 0, closest = 0;
    for (int k = 0; k < SHEAF_CPU_LEAF_; k++) {
        const int32_t bits =
            sheaf_float_bits_(sheaf_excess_(gaps[0][k], gaps[1][k], gaps[2][k], outer));
        signs |= own_bit[k] & -(int32_t)(bits < 0);
        closest = bits < closest ? bits : closest;
    }
    const sheaf_sifted_ sifted = {(uint32_t)signs, closest};
    return sifted;
}

SHEAF_ANYWHERE_ sheaf_sifted_ sheaf_sift_cpu_leaf_(const sheaf_view *view,
                                                   const sheaf_sieve_ *sieve,
                                                   const double origin[3], int32_t first) {
    float gaps[3][SHEAF_CPU_LEAF_];
    SHEAF_FOR_AXES_ (a) {
        const int64_t place = sheaf_view_place(view, first, a);
        const double *wide = (const double *)view->reals + (view->wide ? place : 0);
        const float *narrow = (const float *)view->reals + place;
        if (view->wide)
            for (int k = 0; k < SHEAF_CPU_LEAF_; k++)
                gaps[a][k] = (float)(wide[k] - origin[a]) - sieve->centre[a];
        else
            for (int k = 0; k < SHEAF_CPU_LEAF_; k++)
                gaps[a][k] = narrow[k] - sieve->centre[a];
    }
    return sheaf_sift_cpu_gaps_(gaps, sieve->outer);
}

SHEAF_ANYWHERE_ sheaf_sifted_ sheaf_sift_cpu_node_(const sheaf_view *view,
                                                   const sheaf_sieve_ *sieve,
                                                   const double origin[3], int32_t first) {
    float gaps[3][SHEAF_CPU_LEAF_];
    SHEAF_FOR_AXES_ (a) {
        const double *lo = (const double *)view->boxes + sheaf_view_side_place(view, first, a, 0);
        const double *hi = (const double *)view->boxes + sheaf_view_side_place(view, first, a, 1);
        for (int k = 0; k < SHEAF_CPU_LEAF_; k++)
            gaps[a][k] = sheaf_gap_(sieve->centre[a], (float)(lo[k] - origin[a]),
                                    (float)(hi[k] - origin[a]));
    }
    return sheaf_sift_cpu_gaps_(gaps, sieve->outer);
}

/* Four of a GPU's numbers, from a multiple of four on, counted from these origins. */
SHEAF_ANYWHERE_ sheaf_four_floats sheaf_four_at_(const void *numbers, int64_t place, bool wide,
                                                 const double origins[4]) {
    if (!wide)
        return *(const sheaf_four_floats *)((const float *)numbers + place);
    sheaf_four_floats four;
    for (int k = 0; k < 4; k++)
        four.of[k] = (float)(((const double *)numbers)[place + k] - origins[k]);
    return four;
}

SHEAF_ANYWHERE_ sheaf_sifted_ sheaf_sift_gpu_leaf_(const sheaf_view *view,
                                                   const sheaf_sieve_ *sieve,
                                                   const double origin[3], int32_t first,
                                                   bool wide) {
    const double origins[4] = {origin[0], origin[1], origin[2], 0};
    const int64_t place = sheaf_view_place(view, first, 0);
    sheaf_sifted_ sifted = {0, 0};
    SHEAF_UNROLL_("unroll 8")
    for (int64_t k = SHEAF_GPU_LEAF_ - 1; k >= 0; k--) {
        const sheaf_four_floats point = sheaf_four_at_(view->reals, place + 4 * k, wide, origins);
        sheaf_sift_point_(&sifted, sieve, point.of[0], point.of[1], point.of[2]);
    }
    return sifted;
}

SHEAF_ANYWHERE_ sheaf_sifted_ sheaf_sift_gpu_node_(const sheaf_view *view,
                                                   const sheaf_sieve_ *sieve,
                                                   const double origin[3], int32_t first,
                                                   bool wide) {
    sheaf_sifted_ sifted = {0, 0};
    SHEAF_UNROLL_("unroll 1")
    for (int four = SHEAF_GPU_LEAF_ - 4; four >= 0; four -= 4) {
        float gaps[3][4];
        SHEAF_FOR_AXES_ (a) {
            const double origins[4] = {origin[a], origin[a], origin[a], origin[a]};
            const sheaf_four_floats lo = sheaf_four_at_(
                view->boxes, sheaf_view_side_place(view, first, a, 0) + four, wide, origins);
            const sheaf_four_floats hi = sheaf_four_at_(
                view->boxes, sheaf_view_side_place(view, first, a, 1) + four, wide, origins);
            for (int k = 0; k < 4; k++)
                gaps[a][k] = sheaf_gap_(sieve->centre[a], lo.of[k], hi.of[k]);
        }
        for (int k = 3; k >= 0; k--)
            sheaf_sift_(&sifted, sheaf_excess_(gaps[0][k], gaps[1][k], gaps[2][k], sieve->outer));
    }
    return sifted;
}

/* Float64 points are counted from the centre before they are rounded. */
SHEAF_ANYWHERE_ void sheaf_own_origin_(const sheaf_region *ball, const sheaf_pass_ *pass,
                                       double origin[3]) {
    SHEAF_FOR_AXES_ (a)
        origin[a] = ball->view_->wide ? ball->sides_.lo[a] - pass->move[a] : 0;
}

/* The sieve that the rest take. */
SHEAF_ANYWHERE_ sheaf_sieve_ sheaf_own_sieve_(const sheaf_region *ball, double radius,
                                              const sheaf_pass_ *pass) {
    double origin[3];
    sheaf_own_origin_(ball, pass, origin);
    return sheaf_sieve_of_(ball, radius, pass, origin, ball->view_->wide);
}

SHEAF_ANYWHERE_ sheaf_sifted_ sheaf_sift_leaf_(const sheaf_region *ball, const sheaf_pass_ *pass,
                                               const sheaf_sieve_ *sieve, int32_t leaf) {
    const sheaf_view *view = ball->view_;
    const int32_t first = leaf << sheaf_view_bits(view);
    double origin[3];
    sheaf_own_origin_(ball, pass, origin);
    return !sheaf_view_on_gpu(view) ? sheaf_sift_cpu_leaf_(view, sieve, origin, first)
           : view->wide             ? sheaf_sift_gpu_leaf_(view, sieve, origin, first, true)
                                    : sheaf_sift_gpu_leaf_(view, sieve, origin, first, false);
}

SHEAF_ANYWHERE_ sheaf_sifted_ sheaf_sift_node_(const sheaf_region *ball, const sheaf_pass_ *pass,
                                               const sheaf_sieve_ *sieve, int level, int32_t node) {
    const sheaf_view *view = ball->view_;
    const int32_t first = view->levels.first[level] + (node << sheaf_view_bits(view));
    double origin[3];
    sheaf_own_origin_(ball, pass, origin);
    return !sheaf_view_on_gpu(view) ? sheaf_sift_cpu_node_(view, sieve, origin, first)
           : view->wide             ? sheaf_sift_gpu_node_(view, sieve, origin, first, true)
                                    : sheaf_sift_gpu_node_(view, sieve, origin, first, false);
}

/* Of one box, by its number among those of all levels. */
SHEAF_ANYWHERE_ float sheaf_box_excess_(const sheaf_region *ball, const sheaf_pass_ *pass,
                                        const sheaf_sieve_ *sieve, int32_t box) {
    const sheaf_view *view = ball->view_;
    double origin[3];
    float gaps[3];
    sheaf_own_origin_(ball, pass, origin);
    if (sheaf_view_on_gpu(view) && !view->wide) {
        const float *sides = (const float *)view->boxes + sheaf_view_side_place(view, box, 0, 0);
        SHEAF_FOR_AXES_ (a)
            gaps[a] = sheaf_gap_(sieve->centre[a], sides[a << SHEAF_GPU_LEAF_BITS],
                                 sides[(3 + a) << SHEAF_GPU_LEAF_BITS]);
    } else {
        SHEAF_FOR_AXES_ (a)
            gaps[a] = sheaf_gap_(sieve->centre[a],
                                 (float)(sheaf_view_side(view, box, a, false) - origin[a]),
                                 (float)(sheaf_view_side(view, box, a, true) - origin[a]));
    }
    return sheaf_excess_(gaps[0], gaps[1], gaps[2], sieve->outer);
}

#endif

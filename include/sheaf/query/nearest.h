/* The k nearest, by one thread. It enters the nearest box first, and keeps the best so far as a
 * heap in the caller's array, with the worst on top. Until the end an entry has only its index, its
 * position, its square, and its image in shift[0]. */
#ifndef SHEAF_QUERY_NEAREST_H
#define SHEAF_QUERY_NEAREST_H

#include "descent.h"
#include "node.h"

typedef struct sheaf_contender_ {
    double square;
    int32_t index, position, image;
} sheaf_contender_;

typedef struct sheaf_heap_ {
    sheaf_neighbour *entries;
    int size, room;
    double limit; /* No greater square can get in. */
} sheaf_heap_;

SHEAF_ANYWHERE_ sheaf_contender_ sheaf_heap_get_(const sheaf_heap_ *heap, int at) {
    const sheaf_neighbour *entry = &heap->entries[at];
    const sheaf_contender_ held = {entry->square, entry->index, entry->position, entry->shift[0]};
    return held;
}

SHEAF_ANYWHERE_ void sheaf_heap_set_(sheaf_heap_ *heap, int at, sheaf_contender_ held) {
    sheaf_neighbour *entry = &heap->entries[at];
    entry->square = held.square;
    entry->index = held.index;
    entry->position = held.position;
    entry->shift[0] = held.image;
}

SHEAF_ANYWHERE_ bool sheaf_is_nearer_(sheaf_contender_ a, sheaf_contender_ b) {
    if (sheaf_roots_differ(a.square, b.square))
        return a.square < b.square;
    return a.index != b.index ? a.index < b.index : a.image < b.image;
}

/* Puts one in place of the top. */
SHEAF_ANYWHERE_ void sheaf_heap_sink_(sheaf_heap_ *heap, sheaf_contender_ sinking) {
    int at = 0;
    while (at < heap->size / 2) {
        int child = 2 * at + 1;
        sheaf_contender_ worse = sheaf_heap_get_(heap, child);
        if (child + 1 < heap->size && sheaf_is_nearer_(worse, sheaf_heap_get_(heap, child + 1)))
            worse = sheaf_heap_get_(heap, ++child);
        if (!sheaf_is_nearer_(sinking, worse))
            break;
        sheaf_heap_set_(heap, at, worse);
        at = child;
    }
    sheaf_heap_set_(heap, at, sinking);
}

SHEAF_ANYWHERE_ void sheaf_heap_offer_(sheaf_heap_ *heap, sheaf_contender_ offered) {
    if (heap->size < heap->room) {
        int at = heap->size++;
        for (; at && sheaf_is_nearer_(sheaf_heap_get_(heap, (at - 1) / 2), offered);
             at = (at - 1) / 2)
            sheaf_heap_set_(heap, at, sheaf_heap_get_(heap, (at - 1) / 2));
        sheaf_heap_set_(heap, at, offered);
    } else if (sheaf_is_nearer_(offered, sheaf_heap_get_(heap, 0))) {
        sheaf_heap_sink_(heap, offered);
    }
    if (heap->size == heap->room)
        heap->limit = sheaf_lesser(heap->limit, heap->entries[0].square * SHEAF_SAME_ROOT);
}

/* Drops the pending boxes that are past the limit. Returns the nearest of the others, or -1. Their
 * order need not be exact, so the formula is only for a limit that the sieve cannot judge. */
SHEAF_ANYWHERE_ int sheaf_nearest_child_(const sheaf_region *ball, const sheaf_pass_ *pass,
                                         const sheaf_sieve_ *sieve, double limit,
                                         sheaf_descent_ *descent) {
    enum { FEW = 6 }; /* Boxes that cost less to take one by one. */
    const sheaf_view *view = ball->view_;
    if (descent->level == view->levels.count)
        return 0;
    if (sieve->serves && sheaf_count_bits_(descent->pending[0]) > FEW)
        descent->pending[0] &=
            sheaf_sift_node_(ball, pass, sieve, descent->level, descent->node).signs;
    const int32_t first =
        view->levels.first[descent->level] + (descent->node << sheaf_view_bits(view));
    const bool roughly = sieve->serves || limit == SHEAF_INFINITY_;
    int nearest = -1;
    double least = 0;
    for (uint32_t left = descent->pending[0]; left; left &= left - 1) {
        const int child = sheaf_lowest_bit_(left);
        double rank;
        bool past;
        if (roughly) {
            rank = sheaf_box_excess_(ball, pass, sieve, first + child);
            past = sieve->serves && !(rank < 0);
        } else {
            double lo[3], hi[3];
            sheaf_view_box(view, first + child, lo, hi);
            rank = sheaf_nearest_square(ball->sides_.lo, ball->sides_.lo, lo, hi, pass->move);
            past = rank > limit;
        }
        if (past) {
            descent->pending[0] ^= 1U << child;
        } else if (nearest < 0 || rank < least) {
            nearest = child;
            least = rank;
        }
    }
    return nearest;
}

/* Goes on to the next leaf that is within the limit, or gives -1. */
SHEAF_ANYWHERE_ int32_t sheaf_nearest_leaf_(const sheaf_region *ball, const sheaf_pass_ *pass,
                                            const sheaf_sieve_ *sieve, double limit,
                                            sheaf_descent_ *descent) {
    const sheaf_view *view = ball->view_;
    while (sheaf_descent_rise_(view, descent)) {
        const int child = sheaf_nearest_child_(ball, pass, sieve, limit, descent);
        if (child < 0)
            continue;
        const int32_t box = sheaf_descent_take_(view, descent, child);
        if (!descent->level)
            return box;
        sheaf_descent_enter_(descent, box,
                             sheaf_pass_children_(view, pass, descent->level - 1, box));
    }
    return -1;
}

/* The leaf is thinned first, so that the lanes of a warp go to their heaps together. */
SHEAF_ANYWHERE_ void sheaf_offer_leaf_(const sheaf_region *ball, const sheaf_pass_ *pass,
                                       const sheaf_sieve_ *sieve, int32_t leaf, sheaf_heap_ *heap) {
    const sheaf_view *view = ball->view_;
    const int32_t first = leaf << sheaf_view_bits(view);
    double point[3], vector[3];
    uint32_t near = sheaf_pass_children_(view, pass, -1, leaf);
    if (sieve->serves)
        near &= sheaf_sift_leaf_(ball, pass, sieve, leaf).signs;
    for (; near; near &= near - 1) {
        sheaf_contender_ offered = {0, 0, first + sheaf_lowest_bit_(near), pass->image};
        offered.index = sheaf_view_point_and_id(view, offered.position, point);
        offered.square = sheaf_vector_between(ball->sides_.lo, point, pass->move, vector);
        if (offered.square <= heap->limit)
            sheaf_heap_offer_(heap, offered);
    }
}

SHEAF_ANYWHERE_ void sheaf_nearest_pass_(const sheaf_region *ball, const sheaf_pass_ *pass,
                                         sheaf_heap_ *heap) {
    const sheaf_view *view = ball->view_;
    sheaf_descent_ descent = sheaf_descent_start_(view, true);
    sheaf_sieve_ sieve = sheaf_own_sieve_(ball, sqrt(heap->limit), pass);
    for (int32_t leaf;
         (leaf = sheaf_nearest_leaf_(ball, pass, &sieve, heap->limit, &descent)) >= 0;) {
        sheaf_offer_leaf_(ball, pass, &sieve, leaf, heap);
        sieve = sheaf_own_sieve_(ball, sqrt(heap->limit), pass);
    }
}

/* The most heights along vector a between a query and any of the k nearest images of one point. If
 * the vector d to an image has d.b > k * b.b / 2 for a cell vector b, taking b off up to k times
 * gives as many nearer ones. */
SHEAF_ANYWHERE_ double sheaf_span_of_images_(const sheaf_lattice *lattice, int a, double k) {
    const double *dual = lattice->dual[a];
    double span = 0;
    for (int b = 0; b < 3; b++) {
        const double *other = lattice->dual[b], *vector = lattice->cell[b];
        span += fabs(sheaf_dot(dual[0], other[0], dual[1], other[1], dual[2], other[2])) * k *
                sheaf_square_sum(vector[0], vector[1], vector[2]) / 2;
    }
    return span;
}

/* Images are taken in shells that double, so that the limit tightens before far ones are met. */
typedef struct sheaf_shell_ {
    sheaf_shifts_ shifts;
    int32_t inner,
        outer; /* An image's greatest shift is above the first, and at most the second. */
    bool cut;  /* Whether images past the limit on spans could be near enough. */
} sheaf_shell_;

/* Moves on to the next shell, if any of it is within the heap's limit. */
SHEAF_ANYWHERE_ bool sheaf_shell_widen_(const sheaf_region *ball, const sheaf_heap_ *heap,
                                        sheaf_shell_ *shell) {
    const sheaf_lattice *lattice = sheaf_view_lattice(ball->view_, ball->cloud_);
    double spans[3];
    shell->cut = false;
    for (int a = 0; a < 3; a++) {
        spans[a] = sheaf_lesser(sheaf_span_(lattice, a, sqrt(heap->limit)),
                                sheaf_span_of_images_(lattice, a, heap->room));
        shell->cut |= spans[a] > lattice->most_span + SHEAF_WRAP_SLACK;
        spans[a] = sheaf_lesser(spans[a], lattice->most_span + SHEAF_WRAP_SLACK);
    }
    shell->shifts = sheaf_shifts_near_(lattice, ball->sides_.lo, spans);
    shell->inner = shell->outer;
    shell->outer = shell->outer ? 2 * shell->outer : 1;
    bool more = false;
    for (int a = 0; a < 3; a++) {
        int32_t *lo = &shell->shifts.lo[a], *hi = &shell->shifts.hi[a];
        more |= -*lo > shell->inner || *hi > shell->inner;
        *lo = *lo < -shell->outer ? -shell->outer : *lo;
        *hi = *hi > shell->outer ? shell->outer : *hi;
    }
    return more;
}

SHEAF_ANYWHERE_ bool sheaf_shell_has_(const sheaf_shell_ *shell, int32_t image) {
    int32_t cells[3];
    sheaf_image_cells(image, cells);
    bool outside = false;
    for (int a = 0; a < 3; a++)
        outside |= cells[a] > shell->inner || -cells[a] > shell->inner;
    return outside;
}

/* Returns false if the nearest may lie past the limit on spans. */
SHEAF_ANYWHERE_ bool sheaf_fill_heap_(const sheaf_region *ball, sheaf_heap_ *heap) {
    sheaf_shell_ shell = {{{0, 0, 0}, {0, 0, 0}}, -1, 0, false};
    do {
        for (int32_t image = sheaf_image_of(shell.shifts.lo); image != SHEAF_NO_IMAGE_;
             image = sheaf_image_among_(&shell.shifts, image)) {
            if (!sheaf_shell_has_(&shell, image))
                continue;
            const sheaf_pass_ pass = sheaf_pass_through_(ball->view_, ball->cloud_, image);
            if (pass.first == pass.end)
                return true;
            sheaf_nearest_pass_(ball, &pass, heap);
        }
    } while (ball->view_->lattices && sheaf_shell_widen_(ball, heap, &shell));
    return !shell.cut;
}

SHEAF_ANYWHERE_ int sheaf_find_nearest_(const sheaf_region *ball, int k, sheaf_neighbour *nearest) {
    if (ball->is_box_ || k < 0)
        return -SHEAF_ERROR_ARGUMENT;
    if (ball->status && !ball->is_too_wide_)
        return -(int)ball->status;
    if (ball->is_empty_ || !k)
        return 0;
    sheaf_heap_ heap = {nearest, 0, k, ball->limit_};
    if (!sheaf_fill_heap_(ball, &heap))
        return -SHEAF_ERROR_LIMIT;
    const int found = heap.size;
    while (heap.size) {
        const sheaf_contender_ worst = sheaf_heap_get_(&heap, 0);
        const sheaf_pass_ pass = sheaf_pass_through_(ball->view_, ball->cloud_, worst.image);
        heap.size--;
        sheaf_heap_sink_(&heap, sheaf_heap_get_(&heap, heap.size));
        sheaf_describe_(ball, &pass, worst.position, &nearest[heap.size]);
    }
    return found;
}

#endif

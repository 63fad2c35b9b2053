/* A group of queries makes a pass over the tree for each cloud that it has queries of, and for each
 * image of that cloud that they reach. */
#ifndef SHEAF_SEARCH_WALK_PASS_GPU_CUH
#define SHEAF_SEARCH_WALK_PASS_GPU_CUH

#include "search/walk/walk_gpu.cuh"

/* Calls each(pass, mine) for every cloud with points that the `wanted` lanes of a leaf belong to.
 * `mine` says whether this lane is one of those. */
template <class Each>
SHEAF_INLINE void for_each_cloud(const gpu_search &search, int32_t leaf, bool wanted, Each each) {
    const sheaf_scope *scope = &search.scope;
    int32_t own = wanted ? sheaf_view_cloud(&scope->queries, leaf * WARP + (int)sheaf_lane()) : -1;
    for (uint32_t left = __ballot_sync(ALL_LANES, wanted); left;) {
        int32_t cloud = __shfl_sync(ALL_LANES, own, take_highest(&left));
        uint32_t lanes = __ballot_sync(ALL_LANES, own == cloud);
        left &= ~lanes;
        sheaf_pass pass = sheaf_pass_of(scope, cloud, leaf);
        if (pass.first < pass.end)
            each(pass, own == cloud);
    }
}

/* Puts the pass of one lane in the stage. */
SHEAF_INLINE void stage_pass(const gpu_search &search, group_stage *stage, const sheaf_pass &pass,
                             int lane) {
    __syncwarp(); /* Everyone has read the last. */
    if ((int)sheaf_lane() == lane) {
        stage->pass = pass;
        stage->tag_offset = pass.image.code ? sheaf_tag_offset(&search.tags, pass.image.code) : 0;
    }
    __syncwarp();
}

/* The whole warp calls this. */
template <class Real>
SHEAF_INLINE sheaf_bounds tree_bounds(const gpu_search &search) {
    return bounds_of(
        warp_box(load_box<Real>(search.tree, search.tree.levels.count - 1, 0, sheaf_lane())));
}

/* Stages the next image, from number *next of the block of shifts, in which the group may reach the
 * tree. The lanes try 32 at a time. Nothing else is kept between calls, to spare registers. */
template <class Shape>
SHEAF_INLINE bool stage_next_image(const gpu_search &search, const Shape &s, int32_t *next) {
    const sheaf_lattice *lattice = s.stage->pass.lattice;
    const sheaf_bounds queries = bounds_of(own_box(s));
    const double r = images_radius(search, s);
    sheaf_shift_range range =
        sheaf_shifts_reached(&search.scope, lattice, (int)sheaf_lane() % 3, r, &queries);
    int32_t lo[3], size[3], count = 1;
#pragma unroll
    for (int a = 0; a < 3; a++) {
        lo[a] = __shfl_sync(ALL_LANES, range.lo, a);
        count *= size[a] = __shfl_sync(ALL_LANES, range.hi - range.lo + 1, a);
    }
    if (count == 1)
        return false;
    sheaf_bounds tree = tree_bounds<typename Shape::Real>(search);
    for (; *next < count; *next += WARP) {
        int32_t k = *next + (int)sheaf_lane();
        const int32_t cells[3] = {lo[0] + k / size[2] / size[1], lo[1] + k / size[2] % size[1],
                                  lo[2] + k % size[2]};
        sheaf_pass pass = {s.stage->pass.first, s.stage->pass.end, lattice,
                           sheaf_image_at(lattice, cells)};
        uint32_t reached =
            __ballot_sync(ALL_LANES, k < count && pass.image.code &&
                                         sheaf_nearest_square(queries.lo, queries.hi, tree.lo,
                                                              tree.hi, pass.image.move) <= r * r);
        if (reached) {
            int first = __ffs((int)reached) - 1;
            stage_pass(search, s.stage, pass, first);
            *next += first + 1;
            return true;
        }
    }
    return false;
}

/* `query` is this lane's, or NaN. Returns the number of tests. */
template <class Shape, class Sink>
SHEAF_INLINE int64_t walk_cloud(const gpu_search &search, int32_t leaf,
                                gpu_point<typename Shape::Real> query, walk_stage *stage,
                                Sink *sink) {
    walk<Shape> w = {};
    w.shape.stage = stage;
    w.shape.leaf = leaf;
    w.shape.live = query.xyz[0] == query.xyz[0];
    const int32_t listed = /* It is staged last, so that this load overlaps the group's. */
        search.twigs ? search.twigs[leaf / LEAVES_A_LIST * WARP + (int)sheaf_lane()] : NOT_LISTED;
    if (!load_group(search, &w.shape, query))
        return 0;
    listed_twig(&w) = listed;
    if constexpr (Shape::PASSES == BY_IMAGE) {
        int32_t next = 0;
        do {
            sink_image(sink, stage->pass.image);
            walk_pass(search, &w, sink);
            w.shape.shifted = true;
            listed_twig(&w) = NOT_LISTED;
        } while (search.scope.lattice.periodic && stage_next_image(search, w.shape, &next));
    } else {
        walk_pass(search, &w, sink);
    }
    return (int64_t)w.tested * __popc(__ballot_sync(ALL_LANES, w.shape.live));
}

/* The same for all the clouds of a leaf's queries. */
template <class Shape, class Sink>
SHEAF_INLINE int64_t walk_group(const gpu_search &search, int32_t leaf,
                                gpu_point<typename Shape::Real> query, walk_stage *stage,
                                Sink *sink) {
    typedef typename Shape::Real Real;
    if constexpr (Shape::PASSES == ONE_PASS) {
        return walk_cloud<Shape>(search, leaf, query, stage, sink);
    } else {
        int64_t tests = 0;
        for_each_cloud(
            search, leaf, query.xyz[0] == query.xyz[0], [&](const sheaf_pass &pass, bool mine) {
                gpu_point<Real> own =
                    load_point<Real>(search.queries, leaf * WARP + (int)sheaf_lane());
                stage_pass(search, stage, pass, 0);
                tests +=
                    walk_cloud<Shape>(search, leaf, mine ? own : no_point<Real>(-1), stage, sink);
            });
        return tests;
    }
}

/* Gives a search its `twigs`, in scratch, if they are worth listing. */
sheaf_status sheaf_list_twigs_gpu(sheaf_context *ctx, gpu_search *search);

#endif

/* Searches through sheaf/query.h. This text is compiled as C11, as CUDA (seekers.cu), and at run
 * time with seeking.h pasted in front. */
#include "sheaf/producer.h"

#undef SHEAF_PRODUCER_BLOCKS
#define SHEAF_PRODUCER_BLOCKS 2

#ifndef CONFORMANCE_SEEKING_H
#include "seeking.h"
#endif

#ifndef NAMED
#define NAMED(name) c_##name
#endif

typedef SHEAF_EMITTER(sighting) sightings;

/* With the tree's own points an item is a position, and otherwise an index. */
SHEAF_PURE int32_t query_of(int64_t item, const seeking *in) {
    return in->centres ? (int32_t)item : sheaf_region_around(&in->view, item, 0).index;
}

SHEAF_PURE sheaf_region region_of(int64_t item, const seeking *in) {
    const int64_t i = query_of(item, in);
    if (!in->centres)
        return sheaf_region_around(&in->view, item, i < 0 ? 0 : in->radii[i]);
    return in->upper
               ? sheaf_region_box(&in->view, in->clouds[i], in->centres + 3 * i, in->upper + 3 * i)
               : sheaf_region_ball(&in->view, in->clouds[i], in->centres + 3 * i, in->radii[i]);
}

SHEAF_PURE sighting sighting_of(int32_t query, const sheaf_neighbour *hit) {
    const sighting seen = {query,
                           hit->index,
                           hit->position,
                           {hit->shift[0], hit->shift[1], hit->shift[2]},
                           hit->square,
                           hit->distance,
                           {hit->vector[0], hit->vector[1], hit->vector[2]}};
    return seen;
}

SHEAF_PURE void seek(int64_t item, const seeking *in, sightings *out) {
    const int32_t query = query_of(item, in);
    const sheaf_region region = region_of(item, in);
    int outcome = -(int)region.status, found = 0;
    if (in->k) {
        sheaf_neighbour nearest[MOST_NEAREST];
        outcome = sheaf_region_nearest(region, in->k, nearest);
        for (int n = 0; n < outcome; n++)
            sheaf_emit(out, sighting_of(query, &nearest[n]));
    } else {
        SHEAF_FOR_NEIGHBOURS (hit, region) {
            if (found++ == in->most)
                break;
            sheaf_emit(out, sighting_of(query, &hit));
        }
    }
    if (outcome < 0)
        sheaf_emit(out, {query, outcome, 0, {0, 0, 0}, 0, 0, {0, 0, 0}});
}
SHEAF_PRODUCER(NAMED(seeker), seek, seeking, sightings);

#ifndef __CUDACC_RTC__
/* A lane's part in a walk by a warp. It writes what fits in its row, and how many it found. */
SHEAF_INLINE void seek_with_warp(int64_t item, int64_t items, const seeking *in,
                                 sheaf_warp_stage *stage, const int64_t *offsets, sighting *to,
                                 int64_t *counts) {
    const sheaf_region region =
        sheaf_region_if(item < items, region_of(item < items ? item : 0, in));
    int64_t found = 0;
    SHEAF_WARP_FOR_NEIGHBOURS (hit, region, stage) {
        if (found == in->most)
            break;
        if (offsets[item] + found < offsets[item + 1])
            to[offsets[item] + found] = sighting_of(query_of(item, in), &hit);
        found++;
    }
    if (item < items)
        counts[item] = found;
}
#endif

#ifndef __CUDACC__
void c_seek_by_warp(const seeking *in, int64_t items, const int64_t *offsets, sighting *to,
                    int64_t *counts) {
    sheaf_warp_stage stage;
    for (int64_t item = 0; item <= items; item++)
        seek_with_warp(item, items, in, &stage, offsets, to, counts);
}
#endif

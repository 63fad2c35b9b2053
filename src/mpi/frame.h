/* The coordinates in which space is divided among ranks.
 *
 * In open space they are the points' own, and the distance formula on the gaps to a box prunes
 * exactly. In a cell they are the wrapped point's distances from the cell's faces, and along
 * directions at right angles to its periodic vectors. Each then repeats by itself or not at all, so
 * a box is tested once for all images, with some slack for rounding. Too large a halo never changes
 * an answer, since ranks search the points as they were given. */
#ifndef SHEAF_MPI_FRAME_H
#define SHEAF_MPI_FRAME_H

#include "sheaf/tree.h"
#include "tree/periodic/lattice.h"

typedef struct sheaf_frame {
    sheaf_lattice lattice;
    double axes[3][3]; /* Unit vectors. */
    double period[3];  /* Zero on an axis that does not repeat. */
    double slack;
    bool oblique; /* Gaps along the axes bound a distance only one at a time. */
} sheaf_frame;

/* Some places, and the greatest radius that is searched from them: negative if there are none. */
typedef struct sheaf_region {
    double lo[3], hi[3], radius;
} sheaf_region;

/* Checks the cell. */
sheaf_status sheaf_frame_make(const sheaf_tree_options *options, int dims, sheaf_frame *frame,
                              sheaf_error *error);

/* Sets the slack for searches from within `all`. */
void sheaf_frame_allow(sheaf_frame *frame, const sheaf_region *all);

/* A place that is farther than this from a plane, and from the cell's faces along the same axis, is
 * not within `radius` of any in `all` across that plane. It allows for a gap that is a float32. */
double sheaf_frame_margin(const sheaf_frame *frame, const sheaf_region *all, double radius);

/* Turns a finite point, not too far to wrap, into its place. */
static inline void sheaf_frame_place(const sheaf_frame *frame, double xyz[3]) {
    if (!frame->lattice.periodic)
        return;
    int32_t cells[3];
    double p[3] = {xyz[0], xyz[1], xyz[2]};
    sheaf_lattice_wrap(&frame->lattice, p, cells);
    for (int a = 0; a < 3; a++) {
        const double *axis = frame->axes[a];
        xyz[a] = sheaf_dot(p[0], axis[0], p[1], axis[1], p[2], axis[2]);
    }
}

/* False only if no image of the place is within `radius` of the region. */
bool sheaf_frame_reaches(const sheaf_frame *frame, const double place[3],
                         const sheaf_region *region, double radius);

#endif

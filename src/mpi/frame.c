#include "mpi/frame.h"

#include "core/error.h"

#include <float.h>
#include <string.h>

#define MOST_SHIFT 512.0 /* More cells than lie between wrapped points that match. */
#define ROUNDING 0x1p-46 /* Far more than the relative error of a place or a gap. */

static double inner(const double u[3], const double v[3]) {
    return sheaf_dot(u[0], v[0], u[1], v[1], u[2], v[2]);
}

static void set_unit(double unit[3], const double along[3]) {
    double length = sqrt(inner(along, along));
    for (int k = 0; k < 3; k++)
        unit[k] = along[k] / length;
}

static void take_off(double v[3], double (*units)[3], int count) {
    for (int u = 0; u < count; u++) {
        double along = inner(v, units[u]);
        for (int k = 0; k < 3; k++)
            v[k] -= along * units[u][k];
    }
}

/* Gram and Schmidt's method. Each open axis is the coordinate axis that has the most left. */
static void set_axes(sheaf_frame *frame) {
    const sheaf_lattice *lattice = &frame->lattice;
    double spanned[3][3];
    int count = 0;
    for (int a = 0; a < 3; a++) {
        if (!(lattice->periodic >> a & 1))
            continue;
        set_unit(frame->axes[a], lattice->dual[a]);
        frame->period[a] = inner(frame->axes[a], lattice->cell[a]);
        set_unit(spanned[count], lattice->cell[a]);
        take_off(spanned[count], spanned, count);
        set_unit(spanned[count], spanned[count]);
        count++;
    }
    for (int a = 0; a < 3; a++) {
        if (lattice->periodic >> a & 1)
            continue;
        double most = 0;
        for (int k = 0; k < 3; k++) {
            double rest[3] = {k == 0, k == 1, k == 2};
            take_off(rest, spanned, count);
            if (inner(rest, rest) > most) {
                most = inner(rest, rest);
                set_unit(frame->axes[a], rest);
            }
        }
        memcpy(spanned[count++], frame->axes[a], sizeof *spanned);
    }
}

sheaf_status sheaf_frame_make(const sheaf_tree_options *options, int dims, sheaf_frame *frame,
                              sheaf_error *error) {
    *frame = (sheaf_frame){0};
    SHEAF_TRY(
        sheaf_lattice_make(options->cell, options->periodic, dims, -1, &frame->lattice, error));
    set_axes(frame);
    for (int k = 0; k < 3; k++)
        frame->oblique |= fabs(inner(frame->axes[k], frame->axes[(k + 1) % 3])) > ROUNDING / 8;
    return SHEAF_OK;
}

/* A cell vector should move a place only along its own axis. What it does to the others is
 * measured, so nothing rests on how well the duals came out. */
void sheaf_frame_allow(sheaf_frame *frame, const sheaf_region *all) {
    if (!frame->lattice.periodic)
        return;
    double leak = 0, size = all->radius;
    for (int a = 0; a < 3; a++) {
        const double *vector = frame->lattice.cell[a];
        size += MOST_SHIFT * sqrt(inner(vector, vector)) + fabs(all->lo[a]) + fabs(all->hi[a]);
        leak += fabs(inner(vector, frame->axes[(a + 1) % 3])) +
                fabs(inner(vector, frame->axes[(a + 2) % 3]));
    }
    frame->slack = MOST_SHIFT * leak + ROUNDING * size;
}

/* Places stick out of the cell a little, and so lie that much nearer to the images of others. */
double sheaf_frame_margin(const sheaf_frame *frame, const sheaf_region *all, double radius) {
    double overhang = 0;
    for (int a = 0; a < 3; a++)
        if (frame->period[a] != 0)
            overhang = fmax(overhang, fmax(-all->lo[a], all->hi[a] - frame->period[a]));
    return (radius + overhang + 2 * frame->slack) * (1 + 2 * (double)FLT_EPSILON) + (double)FLT_MIN;
}

/* Negative inside. */
static double gap_to(double at, double lo, double hi) {
    return lo - at > at - hi ? lo - at : at - hi;
}

bool sheaf_frame_reaches(const sheaf_frame *frame, const double place[3],
                         const sheaf_region *region, double radius) {
    double square = 0;
    for (int a = 0; a < 3; a++) {
        double lo = region->lo[a], hi = region->hi[a], gap = gap_to(place[a], lo, hi);
        if (gap > 0 && frame->period[a] != 0) {
            double around = place[a] < lo ? frame->period[a] : -frame->period[a];
            double other = gap_to(place[a] + around, lo, hi);
            gap = other < gap ? other : gap;
        }
        gap = gap > frame->slack ? gap - frame->slack : 0;
        square = !frame->oblique ? square + gap * gap : gap * gap > square ? gap * gap : square;
    }
    return square <= radius * radius;
}

/* Compiled as C where there is no CUDA. */
#include "density.h"

#include "sheaf/visitor.h"

SHEAF_PURE void add_density(const sheaf_hit *hit, const particles *in, double *sum) {
    double left = 1 - hit->distance * in->per_radius;
    *sum += in->masses[hit->point] * left * left;
}
SHEAF_VISITOR(density, add_density, particles, double);

/* The density of each particle of a fluid in a periodic box, by smoothed particle hydrodynamics: a
 * sum over its neighbours that never holds their list. Plain C: for a GPU, the visitor is compiled
 * when the program runs. */
#include "collect/example.h"

#include <sheaf/visitor.h>

// clang-format off
SHEAF_SOURCE(source,
    typedef struct fluid { const double *masses; double reach; } fluid;

    /* The cubic spline, which is zero from `reach` on and whose integral over space is one. */
    SHEAF_PURE double spline(double distance, double reach) {
        double q = distance / reach, rest = q < 1 ? 1 - q : 0;
        double shape = q < 0.5 ? 1 - 6 * q * q * rest : 2 * rest * rest * rest;
        return shape * (8 / (3.141592653589793 * reach * reach * reach));
    }

    SHEAF_PURE void add_density(const sheaf_hit *hit, const fluid *in, double *density) {
        *density += in->masses[hit->point] * spline(hit->distance, in->reach);
    }
    SHEAF_VISITOR(smoother, add_density, fluid, double);
);
// clang-format on

enum { PARTICLES = 3000, STEPS = 1 << 30 };
static const double reach = 0.16;
static double xyz[PARTICLES][3], masses[PARTICLES], densities[PARTICLES];

static double density_by_loop(int i) {
    double density = 0;
    for (int j = 0; j < PARTICLES; j++) {
        double square = 0;
        for (int axis = 0; axis < 3; axis++) {
            double gap = fabs(xyz[j][axis] - xyz[i][axis]);
            square += gap < 0.5 ? gap * gap : (1 - gap) * (1 - gap);
        }
        density += masses[j] * spline(sqrt(square), reach);
    }
    return density;
}

int main(void) {
    for (int i = 0; i < PARTICLES; i++) {
        for (int axis = 0; axis < 3; axis++)
            xyz[i][axis] = (double)random_below(STEPS) / STEPS;
        masses[i] = (0.5 + (double)random_below(STEPS) / STEPS) / PARTICLES;
    }

    const sheaf_producer *visitor = &smoother;
    sheaf_context *ctx = start_compiled(source, "smoother", &visitor);
    fluid in = {upload(ctx, masses, sizeof masses), reach};

    sheaf_tree *tree;
    sheaf_tree_options box =
        SHEAF_TREE(.periodic = SHEAF_PERIODIC_XYZ, .cell = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}});
    check(ctx, sheaf_tree_build(ctx, sheaf_points_f64(xyz[0], PARTICLES, 3), &box, &tree));

    sheaf_totals totals;
    check(ctx, sheaf_search_visit(ctx, tree, &SHEAF_RADIUS(.radius = reach), visitor,
                                  &SHEAF_VISIT(.data = &in, .accumulators = densities), &totals));
    sheaf_tree_destroy(tree);

    double mean = 0;
    bool agrees = true;
    for (int i = 0; i < PARTICLES; i++) {
        mean += densities[i] / PARTICLES;
        agrees &= fabs(densities[i] / density_by_loop(i) - 1) < 1e-12;
    }
    printf("%d particles with %.1f neighbours each have a mean density of %.3f.\n", PARTICLES,
           (double)totals.needed / PARTICLES, mean);
    return finish(ctx, agrees);
}

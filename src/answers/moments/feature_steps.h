/* From a neighbourhood's covariance to its features. */
#ifndef SHEAF_ANSWERS_MOMENTS_FEATURE_STEPS_H
#define SHEAF_ANSWERS_MOMENTS_FEATURE_STEPS_H

#include "answers/moments/eigen.h"
#include "core/each.h"
#include "sheaf/filters.h"

typedef struct feature_job {
    int64_t *counts;
    double *covariances;
    sheaf_features *features;
} feature_job;

SHEAF_INLINE sheaf_vector weighted_sizes(sheaf_vector v, double weight) {
    return vector_times(vector_of(fabs(v.x), fabs(v.y), fabs(v.z)), weight);
}

SHEAF_INLINE void find_features_step(const feature_job *job, int64_t i) {
    const double *c = job->covariances + 9 * i;
    double trace = c[0] + c[4] + c[8];
    sheaf_features f = {NAN, NAN, NAN, NAN};
    if (job->counts[i] >= 3 && trace > 0 && !isinf(trace)) {
        sheaf_symmetric m = {c[0] / trace, c[4] / trace, c[8] / trace,
                             c[1] / trace, c[2] / trace, c[5] / trace};
        sheaf_eigen e = sheaf_eigen_of(m, 3);
        /* The other two eigenvectors lie in the plane across the least. */
        sheaf_vector w = e.least;
        sheaf_vector across =
            vector_unit(fabs(w.x) > fabs(w.y) ? vector_of(-w.z, 0, w.x) : vector_of(0, w.z, -w.y));
        sheaf_vector v = eigen_in_plane(m, across, vector_cross(w, across)).least;
        double middle = sqrt(e.values[1] / e.values[2]), least = sqrt(e.values[0] / e.values[2]);
        sheaf_vector sum =
            vector_plus(weighted_sizes(vector_cross(v, w), 1),
                        vector_plus(weighted_sizes(v, middle), weighted_sizes(w, least)));
        f.linearity = 1 - middle;
        f.planarity = middle - least;
        f.scattering = least;
        f.verticality = vector_unit(sum).z;
    }
    job->features[i] = f;
}
SHEAF_EACH(find_features, feature_job)

#endif

/* A cloud as a PNG, coloured by a value of each point, with a legend. */
#ifndef SHEAF_CLI_PLOT_PICTURE_H
#define SHEAF_CLI_PLOT_PICTURE_H

#include "fail.h"

#include <sheaf/points.h>

#include <stdbool.h>

enum { TITLE_BYTES = 80 };

/* `title` is in the letters of canvas.h. An amount that is not positive and finite is grey. */
outcome picture_amounts(FILE *png, sheaf_points points, const char *title, const double *amounts);

/* `sizes` has the points with each label, from -1 up. */
outcome picture_clusters(FILE *png, sheaf_points points, const char *title, const int32_t *labels,
                         const int64_t *sizes, int64_t clusters);

outcome picture_normals(FILE *png, sheaf_points points, const char *title, const double *normals);

/* The kept points stand out if `show_kept`, and otherwise the rest do. */
outcome picture_subset(FILE *png, sheaf_points points, const char *title, const bool *keep,
                       bool show_kept);

#endif

/* A cloud drawn on a canvas: from above and to one side in 3-D, and as a map otherwise. */
#ifndef SHEAF_CLI_PLOT_VIEW_H
#define SHEAF_CLI_PLOT_VIEW_H

#include "plot/canvas.h"

#include <sheaf/points.h>

enum { VIEW_HEIGHT = 770 }; /* The rest of the canvas is left for a legend. */

static const colour BACKGROUND = {{16, 19, 26}}, LETTERING = {{222, 226, 232}};

typedef colour point_colour(const void *data, int64_t point);

/* Also draws the axes and a ruler, and says how many stray points are out of sight. */
outcome draw_view(canvas *c, sheaf_points points, point_colour *colour_of, const void *data);

#endif

/* Charts as SVG. Places are in pixels from the top left, and colours are numbered from 0. */
#ifndef SHEAF_CLI_PLOT_SVG_H
#define SHEAF_CLI_PLOT_SVG_H

#include "plot/scale.h"

#include <stdio.h>

enum { CHART_WIDTH = 900, CHART_TOP = 76 };

typedef struct chart {
    FILE *svg;
    int left, right; /* The margins. */
    int height;      /* Of the area between the axes. */
    scale x, y;
} chart;

/* Any bytes may be in a text. Those that are not UTF-8, or that XML forbids, are left out. */
void chart_begin(const chart *c, const char *title, const char *subject);
void chart_end(const chart *c);

/* With no `y_name` there is no y axis. */
void chart_axes(const chart *c, const char *x_name, const char *y_name);
void chart_key(const chart *c, int colour, const char *name);
void chart_line(const chart *c, const double *x, const double *y, int count, int colour);
void chart_mark(const chart *c, double x, const char *name);

double chart_x(const chart *c, double value);
double chart_y(const chart *c, double value);

void svg_box(FILE *svg, double left, double top, double width, double height, int colour);

/* `anchor` is "start", "middle" or "end", and y is the middle of the line. */
__attribute__((format(printf, 5, 6))) void svg_text(FILE *svg, double x, double y,
                                                    const char *anchor, const char *format, ...);

#endif

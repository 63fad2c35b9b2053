/* A picture of a fixed size: pixels, strokes and lettering, from the top left. */
#ifndef SHEAF_CLI_PLOT_CANVAS_H
#define SHEAF_CLI_PLOT_CANVAS_H

#include "fail.h"

#include <stdint.h>

enum { CANVAS_WIDTH = 1400, CANVAS_HEIGHT = 880 };

typedef struct colour {
    uint8_t rgb[3];
} colour;

typedef struct canvas {
    colour pixels[CANVAS_HEIGHT][CANVAS_WIDTH];
} canvas;

/* `share` of the way from one to the other. */
colour blend(colour from, colour to, double share);

/* What falls outside the canvas is left out. */
void canvas_box(canvas *c, int left, int top, int width, int height, colour fill);
void canvas_stroke(canvas *c, const double from[2], const double to[2], colour ink);

/* Digits, lower-case letters and what numbers need; anything else is a space. y is the middle of
 * the line. Gives the x at which the text ends. */
int canvas_text(canvas *c, int x, int y, colour ink, const char *text);
int text_width(const char *text);

#endif

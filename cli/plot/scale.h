/* From values to places along an axis or a bar of colours. */
#ifndef SHEAF_CLI_PLOT_SCALE_H
#define SHEAF_CLI_PLOT_SCALE_H

#include "number.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct scale {
    double least, most;
    bool logarithmic;
} scale;

enum { MOST_TICKS = 12 };

/* The bounds must be finite. Equal ones are moved apart, and only positive ones can be
 * logarithmic. */
scale scale_over(double least, double most, bool logarithmic);

/* The bounds of the values, less one in `rarity` at each end, or zeros if there are none. They may
 * be equal. It sorts the values. */
scale scale_of_sample(double *values, int64_t count, int rarity);

/* From 0 to 1. What lies beyond the bounds is put at them, and NaN at 0. */
double scale_place(const scale *s, double value);

/* Round values within the bounds. Gives their number. */
int scale_ticks(const scale *s, double ticks[MOST_TICKS]);

/* As short as it can be, such as "0.25", "300k" or "1e-09". */
number_text tick_text(double value);

#endif

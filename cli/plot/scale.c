#include "plot/scale.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

scale scale_over(double least, double most, bool logarithmic) {
    if (least < most)
        return (scale){least, most, logarithmic && least > 0};
    return (scale){fmin(least, 0), least == 0 ? 1 : fmax(least, 0), false};
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

scale scale_of_sample(double *values, int64_t count, int rarity) {
    if (!count)
        return (scale){0};
    qsort(values, (size_t)count, sizeof *values, by_value);
    return (scale){values[count / rarity], values[count - 1 - count / rarity], false};
}

double scale_place(const scale *s, double value) {
    /* Halves cannot overflow. */
    double place = s->logarithmic ? (log(value) - log(s->least)) / (log(s->most) - log(s->least))
                                  : (value / 2 - s->least / 2) / (s->most / 2 - s->least / 2);
    return fmin(fmax(place, 0), 1);
}

static int add_tick(const scale *s, double value, double *ticks, int count) {
    value = rounded(value, DBL_DIG);
    if (count < MOST_TICKS && value >= s->least && value <= s->most)
        ticks[count++] = value;
    return count;
}

int scale_ticks(const scale *s, double ticks[MOST_TICKS]) {
    enum { ABOUT = 8 };
    int count = 0;
    double decades = s->logarithmic ? log10(s->most) - log10(s->least) : 0;
    if (decades >= 1) {
        int step = (int)ceil(decades / ABOUT), first = (int)floor(log10(s->least));
        for (int i = 0; i <= ABOUT + 1; i++) {
            count = add_tick(s, pow(10, first + i * step), ticks, count);
            if (decades <= ABOUT / 2.0)
                count = add_tick(s, 3 * pow(10, first + i), ticks, count);
        }
        return count;
    }
    double least_step = s->most / ABOUT - s->least / ABOUT,
           step = pow(10, floor(log10(least_step)));
    step *= step * 2 >= least_step ? 2 : step * 5 >= least_step ? 5 : 10;
    for (int i = 0; i <= ABOUT + 1; i++)
        count = add_tick(s, (floor(s->least / step) + i) * step, ticks, count);
    return count;
}

number_text tick_text(double value) {
    static const char *const PREFIXES[] = {"", "k", "M", "G", "T"};
    int thousands = fabs(value) >= 1e4 && fabs(value) < 1e15 ? (int)(log10(fabs(value)) / 3) : 0;
    number_text number;
    snprintf(number.text, sizeof number.text, "%.10g%s", value / pow(1000, thousands),
             PREFIXES[thousands % 5]);
    return number;
}

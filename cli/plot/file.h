/* The file of --plot. It is drawn in memory, and replaces an earlier one in one step. */
#ifndef SHEAF_CLI_PLOT_FILE_H
#define SHEAF_CLI_PLOT_FILE_H

#include "fail.h"

typedef struct plot_format {
    const char *extension, *what;
    const char *missing; /* As PNG_MISSING. */
} plot_format;

extern const plot_format SVG_PLOT, PNG_PLOT;

outcome plot_check_name(const char *path, const plot_format *format);

/* Checks that the plot can go there without replacing one of the `inputs`, which end with NULL. */
outcome plot_check_path(const char *path, const char *const *inputs);

outcome plot_save(const char *path, const char *bytes, size_t count);

#endif

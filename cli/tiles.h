/* A cloud in many files: a list of their names, and joining a run of them. */
#ifndef SHEAF_CLI_TILES_H
#define SHEAF_CLI_TILES_H

#include "inputs.h"

typedef struct tile_list {
    char **paths;
    int64_t count;
} tile_list;

/* Start from {0}. Call tile_list_free even after a failure. */
outcome tile_list_read(const char *path, tile_list *list);
outcome tile_list_check_repeats(const char *path, const tile_list *list);
void tile_list_free(tile_list *list);

/* The tiles that one process reads. */
typedef struct tile_run {
    const tile_list *list;
    int64_t first, count;
    /* Set by reading. Processes that share a cloud must agree on the last two before they join. */
    sheaf_cloud **clouds;
    int64_t points;
    int32_t dims; /* Of the list's first tile, if the run has it. */
    bool wide;
} tile_run;

/* Call tile_run_free even after a failure. */
outcome tile_run_read(tile_run *run, const sheaf_cloud_options *options);
outcome tile_run_join(tile_run *run, inputs *in);
void tile_run_free(tile_run *run);

#endif

/* A cloud in many files: a list of their names, of which each rank reads a run. */
#ifndef SHEAF_CLI_MPI_TILES_H
#define SHEAF_CLI_MPI_TILES_H

#include "inputs.h"

typedef struct tile_list {
    char **paths;
    int64_t count;
} tile_list;

/* Start from {0}. Call tile_list_free even after a failure. */
outcome tile_list_read(const char *path, tile_list *list);
void tile_list_free(tile_list *list);

/* Collective. Reads this rank's tiles into the inputs, in a type that all ranks share. */
outcome tiles_read(const tile_list *list, const sheaf_cloud_options *options, inputs *in);

#endif

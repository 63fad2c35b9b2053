#include "mpi/tiles.h"

#include "mpi/ranks.h"

#include <inttypes.h>
#include <stdlib.h>

/* The first rank always has the first tile. */
static int64_t first_tile(const tile_list *list, int rank) {
    return (list->count * rank + world.ranks - 1) / world.ranks;
}

static outcome read_each(char *const *paths, int64_t count, const sheaf_cloud_options *options,
                         sheaf_cloud **clouds) {
    sheaf_error error;
    for (int64_t i = 0; i < count; i++) {
        if (sheaf_cloud_read(paths[i], options, &clouds[i], &error))
            return FAIL("--tiles %s: %s", flags[CLOUD].given, error.message);
        if (sheaf_cloud_describe(clouds[i]).periodic && !given(CELL) && !given(PERIODIC))
            return FAIL("--tiles %s: %s is periodic, but a tile cannot give the whole cloud's "
                        "cell: give --cell, or --periodic none",
                        flags[CLOUD].given, paths[i]);
    }
    return DONE;
}

static void append(sheaf_points *joined, sheaf_points tile) {
    for (int64_t i = 0, at = joined->count * tile.dims; i < tile.count; i++)
        for (int axis = 0; axis < tile.dims; axis++, at++)
            if (joined->type == SHEAF_FLOAT32)
                ((float *)joined->data)[at] = (float)coordinate(&tile, i, axis);
            else
                ((double *)joined->data)[at] = coordinate(&tile, i, axis);
    joined->count += tile.count;
}

static outcome join(const tile_list *list, sheaf_cloud **clouds, int64_t count, inputs *in) {
    int64_t points = 0, first = first_tile(list, world.rank);
    bool wide = false;
    for (int64_t i = 0; i < count; i++) {
        points += sheaf_cloud_points(clouds[i]).count;
        wide |= sheaf_cloud_points(clouds[i]).type == SHEAF_FLOAT64;
    }
    wide = over_ranks(wide, MPI_MAX);
    in->points = in->rows = over_ranks(points, MPI_SUM);
    in->dims = (int32_t)over_ranks(world.rank ? 0 : sheaf_cloud_points(clouds[0]).dims, MPI_MAX);

    size_t bytes = (size_t)(points * in->dims) * (wide ? sizeof(double) : sizeof(float));
    in->tiles = (sheaf_points){
        .data = malloc(bytes + 1), .dims = in->dims, .type = wide ? SHEAF_FLOAT64 : SHEAF_FLOAT32};
    if (!in->tiles.data)
        return FAIL("--tiles %s: out of memory for %" PRId64 " points", flags[CLOUD].given, points);
    for (int64_t i = 0; i < count; i++) {
        sheaf_points tile = sheaf_cloud_points(clouds[i]);
        if (tile.dims != in->dims)
            return FAIL("--tiles %s: %s has points in %d dimensions, but %s has them in %d",
                        flags[CLOUD].given, list->paths[first + i], tile.dims, list->paths[0],
                        in->dims);
        append(&in->tiles, tile);
        sheaf_cloud_destroy(clouds[i]);
        clouds[i] = NULL;
    }
    return DONE;
}

outcome tiles_read(const tile_list *list, const sheaf_cloud_options *options, inputs *in) {
    int64_t first = first_tile(list, world.rank), count = first_tile(list, world.rank + 1) - first;
    sheaf_cloud **clouds = calloc((size_t)count + 1, sizeof(sheaf_cloud *));
    if (!clouds)
        return agree(FAIL("--tiles %s: out of memory", flags[CLOUD].given));
    outcome read = agree(read_each(list->paths + first, count, options, clouds));
    if (read == DONE)
        read = agree(join(list, clouds, count, in));
    for (int64_t i = 0; i < count; i++)
        sheaf_cloud_destroy(clouds[i]);
    free(clouds);
    return read;
}

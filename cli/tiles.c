#include "tiles.h"

#include <inttypes.h>
#include <stdlib.h>

#define REFUSE(format, ...) FAIL("--tiles %s: " format, flags[CLOUD].given, __VA_ARGS__)

outcome tile_run_read(tile_run *run, const sheaf_cloud_options *options) {
    run->clouds = calloc((size_t)run->count + 1, sizeof(sheaf_cloud *));
    if (!run->clouds)
        return REFUSE("%s", "out of memory");
    for (int64_t i = 0; i < run->count; i++) {
        const char *path = run->list->paths[run->first + i];
        sheaf_error error;
        if (sheaf_cloud_read(path, options, &run->clouds[i], &error))
            return REFUSE("%s", error.message);
        if (sheaf_cloud_frames(run->clouds[i]).count > 1)
            return REFUSE("%s has several frames, but tiles make one cloud: give it to sheaf "
                          "as CLOUD",
                          path);
        if (sheaf_cloud_describe(run->clouds[i]).periodic && !given(CELL) && !given(CELLS) &&
            !given(PERIODIC))
            return REFUSE("%s is periodic, but a tile cannot give the whole cloud's cell: give "
                          "--cell, or --periodic none",
                          path);
        sheaf_points points = sheaf_cloud_points(run->clouds[i]);
        run->points += points.count;
        run->wide |= points.type == SHEAF_FLOAT64;
        if (run->first + i == 0)
            run->dims = points.dims;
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

outcome tile_run_join(tile_run *run, inputs *in) {
    size_t size = run->wide ? sizeof(double) : sizeof(float);
    in->dims = run->dims;
    in->tiles = (sheaf_points){.data = malloc((size_t)(run->points * run->dims) * size + 1),
                               .dims = run->dims,
                               .type = run->wide ? SHEAF_FLOAT64 : SHEAF_FLOAT32};
    if (!in->tiles.data)
        return REFUSE("out of memory for %" PRId64 " points", run->points);
    for (int64_t i = 0; i < run->count; i++) {
        sheaf_points tile = sheaf_cloud_points(run->clouds[i]);
        if (tile.dims != run->dims)
            return REFUSE("%s has points in %d dimensions, but %s has them in %d",
                          run->list->paths[run->first + i], tile.dims, run->list->paths[0],
                          run->dims);
        append(&in->tiles, tile);
        sheaf_cloud_destroy(run->clouds[i]);
        run->clouds[i] = NULL;
    }
    return DONE;
}

void tile_run_free(tile_run *run) {
    for (int64_t i = 0; run->clouds && i < run->count; i++)
        sheaf_cloud_destroy(run->clouds[i]);
    free(run->clouds);
}

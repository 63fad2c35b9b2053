/* Every flag of every command, and which of them go together. A command lists those it takes. */
#ifndef SHEAF_CLI_ARGS_FLAGS_H
#define SHEAF_CLI_ARGS_FLAGS_H

#include "args/arguments.h"

typedef enum flag_id {
    NO_FLAG,
    /* The inputs. CLOUD is given with no flag before it. */
    CLOUD,
    QUERIES,
    TO,
    BOXES,
    RADII,
    TABLE,
    TYPES,
    WEIGHTS,
    QUERY_WEIGHTS,
    BATCHES,
    QUERY_BATCHES,
    TO_BATCHES,
    CELLS,
    INPUT_END,

    RADIUS = INPUT_END,
    K,
    MAX_DISTANCE,
    MIN_POINTS,
    MIN_SIZE,
    MAX_SIZE,
    VIEWPOINT,
    WITH_CENTROIDS,
    WITH_COVARIANCES,
    WITH_FEATURES,
    DROP_NOISE,
    WITH_CORE,
    WITH_CENTRES,
    NORM,
    VOXEL,
    SPACING,
    SAMPLE_COUNT,
    START,
    OTHERS,
    STD,
    LEAST_POINTS,
    CARRY,
    BIN_EDGES,
    BINS,
    LOG_FROM,
    SYMMETRIC,
    SUM_RADII,
    STRICT,
    CAP,
    HALF,
    NO_SELF,
    COUNT,
    WITH_DISTANCES,
    WITH_VECTORS,
    DTYPE,
    WITH_EDGES,
    PADDED,
    SORT,
    CELL,
    PERIODIC,
    NEAREST_IMAGE,
    MEMORY,
    STRATEGY,
    DEVICE,
    THREADS,
    TREE,
    SWEEP,
    TILES,
    OUTPUT,
    PLOT,
    JSON,
    FLAG_END
} flag_id;

/* Each input has its own set of these: --skip for CLOUD, --queries-skip for --queries. */
enum {
    COLUMNS,
    STRIDE,
    SKIP,
    SEPARATOR,
    DECIMAL,
    EMPTY_ROWS,
    NO_HEADER,
    DEGREES,
    CLASSES,
    READING_FLAGS
};

extern flag flags[FLAG_END];
extern flag reading_flags[INPUT_END][READING_FLAGS];

/* A searching command's list of flags: its own, and those that they all take. */
#define SEARCH_FLAGS(...)                                                                          \
    ((const flag_id[]){CLOUD, TILES, __VA_ARGS__, OUTPUT, PLOT, JSON, DEVICE, THREADS, TREE,       \
                       NO_FLAG})

static inline bool given(flag_id id) {
    return flags[id].given != NULL;
}

/* A command's flags, with those for reading. It ends with NULL. */
typedef struct flag_list {
    flag *flags[FLAG_END + INPUT_END * READING_FLAGS];
} flag_list;

flag_list list_flags(const flag_id *own);

/* The first input that is standard input, or NO_FLAG. */
flag_id piped_input(void);

/* Whether a flag was given that cannot go with this one, as --radii cannot with -r. */
bool is_excluded(flag_id id);

/* Refuses flags that were given with one that they exclude, or without one that they need. */
outcome check_combination(void);

#endif

/* The commands. Each describes itself, and a program takes it from the arguments to the report. */
#ifndef SHEAF_CLI_COMMANDS_H
#define SHEAF_CLI_COMMANDS_H

#include "inputs.h"
#include "output/formats.h"
#include "plot/file.h"
#include "tiles.h"

#include <sheaf/filters.h>

/* What a run holds, so that it can be freed in one place. */
typedef struct job {
    const request *request;
    const output_format *format; /* NULL without -o. */
    inputs in;
    tile_list tiles;
    sheaf_tree_options tree_options;
    size_t host_limit; /* Of the context. */
    sheaf_context *ctx;
    sheaf_tree *tree;
    sheaf_builder builder;
    sheaf_rows rows;
    void *owned[ARRAYS];
    int32_t *frames; /* The values of FRAMES, which outlast a search. */
    result result;
    double *amounts; /* What colours each point in a plot of rows. */
    char *plot;
    size_t plot_bytes;
    sheaf_totals totals;
    sheaf_distance_summary distances[2]; /* To the other cloud, and from it. */
    sheaf_status status;                 /* Of the latest build or search. */
    bool left_gpu;                       /* It was chosen, but had too little memory. */
    double read_seconds, build_seconds, search_seconds, write_seconds;
    double sharing_seconds; /* What ranks spend on each other. */
} job;

/* A flag that a command has in another program. A list of them ends with NO_FLAG. */
typedef struct absent_flag {
    flag_id flag;
    const char *why;
} absent_flag;

typedef struct command {
    const char *name, *known_as;
    const char *usage, *purpose, *details, *examples; /* For the help. */
    const flag_id *flags;                             /* CLOUD, if it takes one, is first. */
    const absent_flag *absent;                        /* Optional. */
    /* Each flag is required, unless one that excludes it is given. */
    struct {
        flag_id flag;
        const char *what;
    } required[2];
    flag_id alternative;       /* Optional: a flag that will do in place of the required ones. */
    array_set arrays;          /* All that it may write. */
    array_set (*chosen)(void); /* Those that the flags ask for. NULL if it writes none. */
    bool keeps_cloud;          /* Its search reads the points, and not only their tree. */
    bool nearest;              /* It seeks the nearest, unless it is given -r and no -k. */
    bool own_trees;            /* It gets no tree, and a context on the CPU. */
    bool
        treeless; /* It gets no tree, and is too quick for a GPU to pay unless that is asked for. */
    /* Fills `totals`, and either the result's values or, with OFFSETS, the output. */
    outcome (*search)(job *j);
    void (*describe)(const job *j);
    const plot_format *plot_format;
    outcome (*plot)(const job *j, FILE *file);
} command;

static inline bool takes_cloud(const command *c) {
    return c->flags[0] == CLOUD;
}

extern const command RADIUS_COMMAND, KNN_COMMAND, BOX_COMMAND;
extern const command CLUSTER_COMMAND, NORMALS_COMMAND, PAIRCOUNT_COMMAND;
extern const command THIN_COMMAND, OUTLIERS_COMMAND, DISTANCE_COMMAND;
extern const command INFO_COMMAND, COMPARE_COMMAND, DEVICES_COMMAND;

/* Ends with NULL. */
extern const command *const SHEAF_COMMANDS[];

/* sheaf or sheaf-mpi. Each defines PROGRAM beside its main function. */
typedef struct program {
    const char *name;
    const char *purpose, *clouds, *first_try; /* For the help. */
    const char *files, *files_of_rows;        /* What -o can always write, for messages. */
    const command *const *commands;
    /* `arguments` are those after the command's name, and end with NULL. */
    outcome (*run)(const command *c, char **arguments);
} program;

extern const program PROGRAM;

outcome prepare_process(void);
outcome dispatch(int argc, char **argv);

/* On one machine. */
outcome run_command(const command *c, char **arguments);

/* What the flags and the inputs ask of the library. */
sheaf_radius_options radius_options(const job *j);
sheaf_nearest_options nearest_options(const job *j);
sheaf_pair_options pair_options(const job *j);
sheaf_cluster_options cluster_options(const job *j);

/* Gives the result its edges, and room for its bins. */
outcome allocate_bins(job *j);

/* Makes the report, to be printed later. */
outcome describe_job(const command *c, const job *j);

/* Gives each of the result's arrays room for its rows. */
outcome allocate_result(job *j);

/* The library's latest message, with a cloud of a batch called a frame if it is one. */
sheaf_error search_error(const job *j, const sheaf_context *ctx);

/* Turns the status of a search into an outcome, with the library's message. */
outcome check_search(job *j, sheaf_status status);

#endif

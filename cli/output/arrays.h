/* Every array that any command writes, and a result made of them. */
#ifndef SHEAF_CLI_OUTPUT_ARRAYS_H
#define SHEAF_CLI_OUTPUT_ARRAYS_H

#include <sheaf/io.h>

#include <stdbool.h>

enum { MAX_DIMS = 3 };

/* The first of these that a result has is the one that makes it look finished in a folder. */
typedef enum array_id {
    OFFSETS,
    LABELS,
    COUNTS,
    INDICES,
    DISTANCES,
    SHIFTS,
    VECTORS,
    EDGE_INDEX,
    PADDED_ROWS,
    NORMALS,
    EIGENVALUES,
    CENTROIDS,
    COVARIANCES,
    LINEARITY,
    PLANARITY,
    SCATTERING,
    VERTICALITY,
    EDGES,
    SUMS,
    KEPT,
    IS_CORE,
    CLUSTER_SIZES,
    CLUSTER_CENTRES,
    CLOUD_DISTANCES,
    NEAREST,
    CARRIED,
    FRAMES, /* Only a column of a table: the frame of each row, which is there before the search. */
    ARRAYS,
    WHOLE_FILE = ARRAYS, /* A result that is one file takes the place of an array. */
    OUTPUT_FILES
} array_id;

typedef uint32_t array_set;
#define ONLY(id) ((array_set)1 << (id))

/* Those with an item for each entry of the rows. The others have one for each row. */
#define ENTRY_ARRAYS (ONLY(INDICES) | ONLY(DISTANCES) | ONLY(SHIFTS) | ONLY(VECTORS))

/* The rows again, as an edge list and as a matrix. */
#define OTHER_FORMS (ONLY(EDGE_INDEX) | ONLY(PADDED_ROWS))

/* All that each kind of result may have. */
#define ROW_ARRAYS (ONLY(OFFSETS) | ONLY(COUNTS) | ENTRY_ARRAYS | OTHER_FORMS)
#define FEATURE_ARRAYS (ONLY(LINEARITY) | ONLY(PLANARITY) | ONLY(SCATTERING) | ONLY(VERTICALITY))
#define MOMENT_ARRAYS                                                                              \
    (ONLY(COUNTS) | ONLY(NORMALS) | ONLY(EIGENVALUES) | ONLY(CENTROIDS) | ONLY(COVARIANCES) |      \
     FEATURE_ARRAYS)
#define CLUSTER_ARRAYS (ONLY(CLUSTER_SIZES) | ONLY(CLUSTER_CENTRES))
#define BIN_ARRAYS (ONLY(COUNTS) | ONLY(EDGES) | ONLY(SUMS))

typedef struct array_kind {
    const char *name;                      /* In the folder. */
    const char *staged, *parked, *entered; /* In the work folder: see swap.h. */
    const char *field;                     /* As a column, before the name of any axis. */
    char kind;                             /* With `size`, the type as NumPy spells it. */
    uint8_t size;
    uint8_t rank; /* An item is a number, a vector or a matrix, of the cloud's dimensions. */
} array_kind;

extern const array_kind *const ARRAY_KINDS;

/* Makes indices and labels int64, before anything is written. */
void widen_indices(void);

/* Makes distances and vectors float32, before anything is written. */
void narrow_reals(void);

/* Makes offsets int32, if they can count so many entries, before any is written. */
void narrow_offsets(int64_t entries);

/* Names the field of CARRIED after the attribute that it is. */
void name_carried(const char *attribute);

typedef struct result {
    array_set arrays;
    int32_t dims;
    int64_t rows, points;
    int64_t width;        /* Of PADDED_ROWS. */
    void *values[ARRAYS]; /* NULL where the result has OFFSETS: its rows arrive in chunks. */
    /* If each row belongs to a point: those points, and what names them. Otherwise zeros. */
    sheaf_points coordinates;
    const char *source;
    /* Optional: the files that have the points' attributes, and how they were read. */
    const char *const *sources;
    int64_t source_count;
    const sheaf_cloud_options *reading;
    bool subset;  /* The search will set `keep`. */
    bool *keep;   /* If not NULL, which of the points a file of them gets. The job owns it. */
    int64_t kept; /* The length of KEPT, or of CLUSTER_ARRAYS. */
} result;

static inline bool has(const result *r, array_id id) {
    return r->arrays & ONLY(id);
}

/* Of an array with an item for each row, for each point that is kept, or for each cluster. */
static inline int64_t item_count(const result *r, array_id id) {
    return ONLY(id) & (ONLY(KEPT) | CLUSTER_ARRAYS) ? r->kept : r->rows;
}

/* The numbers in one item, and its bytes. */
int item_width(array_id id, int32_t dims);
size_t item_size(array_id id, int32_t dims);

/* One number of each item of an array: a column of a table, or an attribute of a point. */
typedef struct field {
    char name[32];
    array_id array;
    int index, width; /* Its place in an item, and the numbers in one. */
} field;

/* A frame, a count, three vectors, half a matrix and four features. */
enum { MAX_FIELDS = 21 };

/* Lists the result's fields, and gives their number. A symmetric matrix has its upper half. */
int list_fields(const result *r, field fields[MAX_FIELDS]);

static inline const void *field_value(const field *f, const void *values, int64_t item) {
    return (const char *)values + (size_t)(item * f->width + f->index) * ARRAY_KINDS[f->array].size;
}

/* Zero on an axis that the points lack. */
double coordinate(const sheaf_points *points, int64_t point, int axis);

#endif

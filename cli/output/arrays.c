#include "output/arrays.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#define NAMES(stem) stem ".npy", stem ".new", stem ".old", stem ".in"

static array_kind kinds[OUTPUT_FILES] = {
    [OFFSETS] = {NAMES("offsets"), NULL, 'i', 8, 0},
    [LABELS] = {NAMES("labels"), "label", 'i', 4, 0},
    [COUNTS] = {NAMES("counts"), "count", 'i', 8, 0},
    [INDICES] = {NAMES("indices"), "point", 'i', 4, 0},
    [DISTANCES] = {NAMES("distances"), "distance", 'f', 8, 0},
    [SHIFTS] = {NAMES("shifts"), "shift_", 'i', 4, 1},
    [VECTORS] = {NAMES("vectors"), "vector_", 'f', 8, 1},
    [EDGE_INDEX] = {NAMES("edge_index"), NULL, 'i', 8, 0},
    [PADDED_ROWS] = {NAMES("padded"), NULL, 'i', 4, 0},
    [NORMALS] = {NAMES("normals"), "n", 'f', 8, 1},
    [EIGENVALUES] = {NAMES("eigenvalues"), "eigenvalue_", 'f', 8, 1},
    [CENTROIDS] = {NAMES("centroids"), "centroid_", 'f', 8, 1},
    [COVARIANCES] = {NAMES("covariances"), "covariance_", 'f', 8, 2},
    [LINEARITY] = {NAMES("linearity"), "linearity", 'f', 8, 0},
    [PLANARITY] = {NAMES("planarity"), "planarity", 'f', 8, 0},
    [SCATTERING] = {NAMES("scattering"), "scattering", 'f', 8, 0},
    [VERTICALITY] = {NAMES("verticality"), "verticality", 'f', 8, 0},
    [KEPT] = {NAMES("kept"), NULL, 'i', 4, 0},
    [IS_CORE] = {NAMES("is_core"), "is_core", 'i', 4, 0},
    [CLUSTER_SIZES] = {NAMES("cluster_sizes"), NULL, 'i', 8, 0},
    [CLUSTER_CENTRES] = {NAMES("cluster_centres"), NULL, 'f', 8, 1},
    [CLOUD_DISTANCES] = {NAMES("cloud_distances"), "distance", 'f', 8, 0},
    [NEAREST] = {NAMES("nearest"), "nearest", 'i', 4, 0},
    [CARRIED] = {NAMES("carried"), NULL, 'f', 8, 0},
    [FRAMES] = {NAMES("frames"), "frame", 'i', 4, 0},
    [EDGES] = {NAMES("edges"), "edge", 'f', 8, 0},
    [SUMS] = {NAMES("sums"), "sum", 'f', 8, 0},
    [WHOLE_FILE] = {NAMES("file"), NULL, 0, 0, 0}};

const array_kind *const ARRAY_KINDS = kinds;

void widen_indices(void) {
    kinds[INDICES].size = kinds[LABELS].size = sizeof(int64_t);
}

void narrow_reals(void) {
    kinds[DISTANCES].size = kinds[VECTORS].size = sizeof(float);
}

void narrow_offsets(int64_t entries) {
    kinds[OFFSETS].size = entries <= INT32_MAX ? sizeof(int32_t) : sizeof(int64_t);
}

/* With only letters, digits and underscores, it needs no quotes in any format. */
void name_carried(const char *attribute) {
    static const char *const TAKEN[] = {"x", "y", "z", "distance", "nearest", "frame"};
    static char name[SHEAF_MAX_FIELD_NAME + 1];
    bool taken = false;
    for (size_t i = 0; i < sizeof TAKEN / sizeof *TAKEN; i++)
        taken |= strcasecmp(attribute, TAKEN[i]) == 0;
    snprintf(name, sizeof name, "%s%s", taken ? "nearest_" : "", attribute);
    for (char *c = name; *c; c++)
        *c = isalnum((unsigned char)*c) ? *c : '_';
    kinds[CARRIED].field = name;
}

int item_width(array_id id, int32_t dims) {
    int rank = ARRAY_KINDS[id].rank;
    return rank == 0 ? 1 : rank == 1 ? dims : dims * dims;
}

size_t item_size(array_id id, int32_t dims) {
    return (size_t)item_width(id, dims) * ARRAY_KINDS[id].size;
}

static int add_fields(array_id id, int32_t dims, field *fields) {
    const array_kind *array = &ARRAY_KINDS[id];
    const char *axes = id == EIGENVALUES ? "012" : "xyz";
    int count = 0, width = item_width(id, dims);
    for (int i = 0; i < width; i++) {
        int row = i / dims, column = i % dims;
        if (row > column)
            continue;
        field *f = &fields[count++];
        *f = (field){.array = id, .index = i, .width = width};
        snprintf(f->name, sizeof f->name, "%s%.*s%.*s", array->field, array->rank > 1, axes + row,
                 array->rank > 0, axes + column);
    }
    return count;
}

int list_fields(const result *r, field fields[MAX_FIELDS]) {
    static const array_id ORDER[] = {
        INDICES,    DISTANCES,   SHIFTS,          VECTORS, LABELS,  NORMALS,   EIGENVALUES,
        CENTROIDS,  COVARIANCES, EDGES,           COUNTS,  SUMS,    LINEARITY, PLANARITY,
        SCATTERING, VERTICALITY, CLOUD_DISTANCES, NEAREST, CARRIED, IS_CORE,   FRAMES};
    int count = 0;
    for (size_t i = 0; i < sizeof ORDER / sizeof *ORDER; i++)
        if (has(r, ORDER[i]))
            count += add_fields(ORDER[i], r->dims, fields + count);
    return count;
}

double coordinate(const sheaf_points *points, int64_t point, int axis) {
    if (axis >= points->dims)
        return 0;
    int64_t at = point * points->dims + axis;
    return points->type == SHEAF_FLOAT32 ? ((const float *)points->data)[at]
                                         : ((const double *)points->data)[at];
}

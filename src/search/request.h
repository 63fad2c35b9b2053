/* From a caller's question to a scope that either device can walk. */
#ifndef SHEAF_SEARCH_REQUEST_H
#define SHEAF_SEARCH_REQUEST_H

#include "search/scope.h"
#include "sheaf/search.h"

SHEAF_C_BEGIN

/* Every question is put as a radius search with a few more fields. */
typedef struct sheaf_question {
    sheaf_radius_options options;
    bool nearest; /* Only the first `cap` of each row are wanted, and not their true number. */
    bool boxes;   /* The queries are lower corners. */
    sheaf_points upper;
    bool must_not_wait;
    bool dense;              /* The result is a matrix. */
    sheaf_batch_input batch; /* Of separate queries, once the question is checked. */
} sheaf_question;

/* A group of queries shares a walk, and is a leaf or a part of one. A CPU has only `groups` here,
 * which counts its leaves. */
typedef struct sheaf_grouping {
    int32_t groups;
    int bits;         /* A group is 2^bits consecutive queries. */
    int compact_bits; /* Or this many, where they lie close together. */
    bool few;         /* Whether the slowest group decides the time. */
} sheaf_grouping;

typedef struct sheaf_search {
    sheaf_question question; /* With its defaults filled in. */
    const sheaf_tree *tree;
    const sheaf_tree *queries; /* `tree` itself, or `ordered`. */
    sheaf_tree ordered;        /* Separate queries: a leaf of near ones shares a walk. */
    sheaf_scope scope;
    sheaf_grouping grouping;
    /* For the nearest: whether the limit on periodic images has left some queries a radius of their
     * own, under that of the scope's ball. */
    bool radius_was_cut;
} sheaf_search;

/* Fills in its defaults too. */
sheaf_status sheaf_question_check(sheaf_context *ctx, const sheaf_tree *tree,
                                  sheaf_question *question);

/* Checks the question and makes its scope, which may use scratch. `search` starts as zeros, and the
 * caller closes it whatever the status. */
sheaf_status sheaf_search_open(sheaf_context *ctx, const sheaf_tree *tree,
                               const sheaf_question *question, sheaf_search *search);
void sheaf_search_close(sheaf_search *search);

/* Sets how far a periodic search goes, or refuses it. */
sheaf_status sheaf_search_limit_images(sheaf_context *ctx, sheaf_search *search);

/* For a use that needs only the `wanted` nearest images of each point. It may miss the others. */
void sheaf_search_spare_images(sheaf_search *search, int64_t wanted);

/* Refuses a tree that has a boxsize or more than three dimensions, on behalf of `what`. */
sheaf_status sheaf_space_check(sheaf_context *ctx, const sheaf_tree *tree, const char *what);

/* The refusal of a periodic search whose k nearest lie past the limit on images. */
sheaf_status sheaf_nearest_too_far(sheaf_context *ctx, int64_t k);

SHEAF_C_END
#endif

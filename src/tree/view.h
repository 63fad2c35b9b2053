/* Making a view of a tree. sheaf/query/view.h reads one. */
#ifndef SHEAF_TREE_VIEW_H
#define SHEAF_TREE_VIEW_H

#include "tree/tree.h"

SHEAF_C_BEGIN

sheaf_view sheaf_view_of(const sheaf_tree *tree);
void sheaf_view_fill_gpu(const sheaf_tree *tree, sheaf_view *view);

SHEAF_C_END

/* A file of the library reads only the trees of the device that it is compiled for. */
#ifdef __CUDACC__
enum { SHEAF_LEAF_BITS = SHEAF_GPU_LEAF_BITS };
#else
enum { SHEAF_LEAF_BITS = SHEAF_CPU_LEAF_BITS };
#endif

enum { SHEAF_LEAF = 1 << SHEAF_LEAF_BITS };

#endif

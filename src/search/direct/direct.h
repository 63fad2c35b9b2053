/* The search of a flat tree, which tests every pair of a cloud. */
#ifndef SHEAF_SEARCH_DIRECT_DIRECT_H
#define SHEAF_SEARCH_DIRECT_DIRECT_H

#include "rows/result/rows.h"
#include "search/request.h"

SHEAF_C_BEGIN

/* Its data is the search, which must not move. */
sheaf_row_source sheaf_direct_source_gpu(sheaf_search *search);

SHEAF_C_END

#endif

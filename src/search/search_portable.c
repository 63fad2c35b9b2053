#include "search/search_loops.h"

const sheaf_search_loops sheaf_search_portable = SHEAF_SEARCH_LOOPS;

#include "search/walk/hits_cpu.h"

#if defined(__x86_64__)
#define SHEAF_FOR_AVX2
#include "search/search_loops.h"

const sheaf_search_loops sheaf_search_avx2 = SHEAF_SEARCH_LOOPS;
#endif

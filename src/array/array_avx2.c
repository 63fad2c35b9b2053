#include "array/loops.h"

#if defined(__x86_64__)
#define SHEAF_FOR_AVX2
#include "array/bin_loops.h"
#include "array/expand_loops.h"
#include "array/select_loops.h"

const sheaf_array_loops sheaf_array_avx2 = {select_items, select_range, expand_range, bin_values};
#endif

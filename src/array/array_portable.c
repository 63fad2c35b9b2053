#include "array/bin_loops.h"
#include "array/expand_loops.h"
#include "array/select_loops.h"

const sheaf_array_loops sheaf_array_portable = {select_items, select_range, expand_range,
                                                bin_values};

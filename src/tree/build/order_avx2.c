#include "tree/build/build_cpu.h"

#if defined(__x86_64__)
#define SHEAF_FOR_AVX2
#include "tree/build/order_loops.h"

const sheaf_order_loops sheaf_order_avx2 = SHEAF_ORDER_LOOPS;
#endif

#include "tree/build/order_loops.h"

const sheaf_order_loops sheaf_order_portable = SHEAF_ORDER_LOOPS;

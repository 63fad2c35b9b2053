#include "rows/result/matrix_steps.h"

#include "rows/convert_steps.h"

#include "answers/filters/outlier_steps.h"

#include "answers/filters/distance_steps.h"

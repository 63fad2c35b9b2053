#include "answers/distance_steps.h"

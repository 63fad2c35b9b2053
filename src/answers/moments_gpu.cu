#include "answers/nearest_moment_steps.h"

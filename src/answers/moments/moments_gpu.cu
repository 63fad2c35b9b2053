#include "answers/moments/nearest_moment_steps.h"

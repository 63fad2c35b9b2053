#include "search/nearest_steps.h"

#include "answers/filters/statistics_steps.h"

#include "answers/statistics_steps.h"

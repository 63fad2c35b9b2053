#include "search/summary_steps.h"

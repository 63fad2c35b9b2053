#include "answers/outlier_steps.h"

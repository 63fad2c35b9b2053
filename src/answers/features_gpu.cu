#include "answers/feature_steps.h"

#include "answers/moments/feature_steps.h"

#include "answers/pair_steps.h"

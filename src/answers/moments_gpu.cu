#include "answers/moment_steps.h"

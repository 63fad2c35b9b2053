#include "answers/centre_steps.h"

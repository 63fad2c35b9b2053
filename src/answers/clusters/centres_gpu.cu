#include "answers/clusters/centre_steps.h"

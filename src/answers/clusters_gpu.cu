#include "answers/cluster_steps.h"

#include "answers/clusters/cluster_steps.h"

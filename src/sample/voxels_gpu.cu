#include "sample/voxel_steps.h"

#include "sample/farthest_loops.h"
#include "sample/spacing_loops.h"
#include "sample/voxel_loops.h"

const sheaf_sample_loops sheaf_sample_portable = {sample_clouds, space_cloud, enter_run};

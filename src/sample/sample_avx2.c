#include "sample/loops.h"

#if defined(__x86_64__)
#define SHEAF_FOR_AVX2
#include "sample/farthest_loops.h"
#include "sample/spacing_loops.h"
#include "sample/voxel_loops.h"

const sheaf_sample_loops sheaf_sample_avx2 = {sample_clouds, space_cloud, enter_run};
#endif

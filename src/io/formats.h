/* The readers. Each starts at the first byte of an open file, and runs in the C locale. */
#ifndef SHEAF_IO_FORMATS_H
#define SHEAF_IO_FORMATS_H

#include "io/cloud.h"

sheaf_status sheaf_read_kitti(sheaf_input *in, sheaf_cloud *cloud);
sheaf_status sheaf_read_nuscenes(sheaf_input *in, sheaf_cloud *cloud);
sheaf_status sheaf_read_las(sheaf_input *in, sheaf_cloud *cloud);
sheaf_status sheaf_read_npy(sheaf_input *in, sheaf_cloud *cloud);
sheaf_status sheaf_read_pcd(sheaf_input *in, sheaf_cloud *cloud);
sheaf_status sheaf_read_ply(sheaf_input *in, sheaf_cloud *cloud);
sheaf_status sheaf_read_text(sheaf_input *in, sheaf_cloud *cloud);

#endif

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

/* In any letter case. */
bool sheaf_has_extension(const char *path, const char *extension);

/* Copies and checks the caller's options. */
sheaf_status sheaf_cloud_options_read(sheaf_cloud_options *to, const sheaf_cloud_options *options,
                                      sheaf_error *error);

/* The caller's locale would change strtod's decimal mark, and in Turkish the lower case of "BIN".
 * This affects the calling thread alone. */
sheaf_status sheaf_in_c_locale(sheaf_status (*work)(void *data), void *data, sheaf_error *error);

#endif

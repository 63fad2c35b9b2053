/* LiDAR sweeps of little-endian float32, with no header. A point of KITTI's is x, y, z and
 * reflectance, and nuScenes adds the laser's number. */
#include "io/columns.h"
#include "io/content.h"
#include "io/formats.h"

#include <inttypes.h>

/* Reflectance is never negative. With a wrong stride, coordinates take its place, and some are. */
static bool has_negative_reflectance(const sheaf_input *in, size_t record) {
    for (size_t at = SHEAF_AXES * sizeof(float); at < sheaf_input_buffered(in); at += record)
        if (sheaf_load(in->next + at, SHEAF_F32, false) < 0)
            return true;
    return false;
}

static sheaf_status read_sweep(sheaf_input *in, const char *name, int usual, sheaf_cloud *cloud) {
    const char *content = sheaf_content_name(in);
    if (content)
        return sheaf_content_refuse(in, name, content);
    int stride = cloud->options.stride ? cloud->options.stride : usual;
    sheaf_columns columns;
    SHEAF_TRY(sheaf_columns_choose(in, cloud, stride, &columns));
    sheaf_layout layout = sheaf_columns_layout(&columns, stride, SHEAF_F32);
    if (in->size % layout.size)
        return SHEAF_MALFORMED(in,
                               "%" PRIu64 " bytes are not a whole number of points of %d float32 "
                               "values: the file is truncated, or needs another --stride",
                               in->size, stride);
    if (!cloud->options.stride && has_negative_reflectance(in, layout.size))
        return SHEAF_MALFORMED(in,
                               "read as %s, with %d values a point, it has negative reflectance: "
                               "give the values in a point as --stride",
                               name, stride);
    SHEAF_NAME_FORMAT(cloud, "%s, %d values a point", stride == usual ? name : "float32", stride);
    SHEAF_TRY(
        sheaf_cloud_allocate(cloud, in, in->size / layout.size, columns.count, SHEAF_FLOAT32));
    return sheaf_read_records(in, &layout, cloud);
}

sheaf_status sheaf_read_kitti(sheaf_input *in, sheaf_cloud *cloud) {
    return read_sweep(in, "KITTI", 4, cloud);
}

sheaf_status sheaf_read_nuscenes(sheaf_input *in, sheaf_cloud *cloud) {
    return read_sweep(in, "nuScenes", 5, cloud);
}

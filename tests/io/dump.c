/* usage: dump_cloud THREADS[,PART,PARTS] FILE...
 *
 * Writes, for each file, a line of "count dims bytes-a-value format" and then the coordinates as
 * they are in memory, or else a line of "refused status message". */
#include <sheaf/io.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    for (int i = 2; i < argc; i++) {
        sheaf_cloud *cloud = NULL;
        sheaf_error error;
        char *rest = NULL;
        sheaf_cloud_options options = SHEAF_CLOUD(.threads = strtol(argv[1], &rest, 10));
        if (*rest) {
            options.part = (int32_t)strtol(rest + 1, &rest, 10);
            options.parts = (int32_t)strtol(rest + 1, NULL, 10);
        }
        sheaf_status status = sheaf_cloud_read(argv[i], &options, &cloud, &error);
        if (status) {
            printf("refused %d %s\n", status, error.message);
            continue;
        }
        sheaf_points points = sheaf_cloud_points(cloud);
        printf("%" PRId64 " %d %" PRId64 " %s\n", points.count, points.dims, points.axis_stride,
               sheaf_cloud_format(cloud));
        fwrite(points.data, (size_t)points.stride, (size_t)points.count, stdout);
        sheaf_cloud_destroy(cloud);
    }
    return argc < 3 || fclose(stdout);
}

/* usage: bench_read THREADS FILE
 *
 * Times sheaf_cloud_read, and prints one line of JSON. read.py runs it on a file of each format. */
#include "measure.h"
#include "sheaf/io.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { RUNS = 7 };

static double milliseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* getrusage would count the memory of the program that started this one. */
static int64_t peak_bytes(void) {
    char line[200];
    int64_t peak = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            peak = 1024 * strtoll(line + 6, NULL, 10);
    if (status)
        fclose(status);
    return peak;
}

static uint32_t checksum(sheaf_points points) {
    uint32_t sum = 0;
    for (int64_t at = 0; at < points.count * points.stride; at += sizeof sum) {
        uint32_t word = 0;
        memcpy(&word, (const char *)points.data + at, sizeof word);
        sum += word;
    }
    return sum;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: bench_read THREADS FILE\n", stderr);
        return 2;
    }
    sheaf_cloud_options options = SHEAF_CLOUD(.threads = strtol(argv[1], NULL, 10));
    double wall[RUNS], busy[RUNS];
    int64_t before = peak_bytes();
    for (int run = 0; run < RUNS; run++) {
        sheaf_cloud *cloud = NULL;
        sheaf_error error;
        wall[run] = milliseconds(CLOCK_MONOTONIC);
        busy[run] = milliseconds(CLOCK_PROCESS_CPUTIME_ID);
        if (sheaf_cloud_read(argv[2], &options, &cloud, &error)) {
            fprintf(stderr, "%s\n", error.message);
            return 1;
        }
        wall[run] = milliseconds(CLOCK_MONOTONIC) - wall[run];
        busy[run] = milliseconds(CLOCK_PROCESS_CPUTIME_ID) - busy[run];
        sheaf_points points = sheaf_cloud_points(cloud);
        if (run == 0)
            printf("{\"points\": %" PRId64 ", \"checksum\": %" PRIu32 ", \"extra_bytes\": %" PRId64,
                   points.count, checksum(points),
                   peak_bytes() - before - points.count * points.stride);
        sheaf_cloud_destroy(cloud);
    }
    printf(", \"wall_ms\": %g, \"cpu_ms\": %g}\n", median(wall, RUNS), median(busy, RUNS));
    return 0;
}

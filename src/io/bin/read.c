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

/* The step is a prime above every period, so that a sample meets all columns alike. */
enum { MOST_PERIOD = 16, MOST_SAMPLED = 4096, WIDE_STEP = 17 };

/* Values from the buffer. asinh keeps a few large ones from outweighing the rest. */
typedef struct sample {
    size_t count, step;
    float values[MOST_SAMPLED];
} sample;

static void take_sample(const sheaf_input *in, sample *s) {
    size_t held = sheaf_input_buffered(in) / sizeof(float);
    s->step = held > 4 * MOST_SAMPLED ? WIDE_STEP : 1;
    s->count = held / s->step < MOST_SAMPLED ? held / s->step : MOST_SAMPLED;
    for (size_t i = 0; i < s->count; i++)
        s->values[i] =
            asinhf((float)sheaf_load(in->next + i * s->step * sizeof(float), SHEAF_F32, false));
}

/* The sum of squares that is left once each of `period` columns is taken about its own mean. */
static double spread_within_columns(const sample *s, size_t period) {
    double spread = 0;
    for (size_t first = 0; first < period; first++) {
        double count = 0, sum = 0, squares = 0;
        for (size_t i = first; i < s->count; i += period) {
            if (!isfinite(s->values[i]))
                continue;
            double value = s->values[i];
            count++;
            sum += value;
            squares += value * value;
        }
        spread += count ? squares - sum * sum / count : 0;
    }
    return spread + 1e-9; /* Rounding must not tell constant columns apart. */
}

/* Values of one column are more alike than those of several, so the true stride leaves the least
 * spread. Gives another stride that fits clearly better, or zero. */
static int find_better_stride(const sheaf_input *in, int stride) {
    /* The gain in units of one value's variance. Chance gives about one for each column. */
    const double beyond_chance = 60;
    sample s;
    take_sample(in, &s);
    double best = spread_within_columns(&s, stride);
    int better = 0;
    for (int period = SHEAF_AXES; period <= MOST_PERIOD && 2 * (size_t)period <= s.count;
         period++) {
        if (in->size % (period * sizeof(float)))
            continue;
        /* A multiple always fits a little better, and lasers that fire in turn add to that. */
        double most = period % (better ? better : stride) ? 0.95 * best : 0.5 * best;
        double spread = spread_within_columns(&s, period);
        if (spread < most &&
            (best - spread) * (double)(s.count - period) > beyond_chance * spread) {
            best = spread;
            better = period;
        }
    }
    return better;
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
    int better = cloud->options.stride ? 0 : find_better_stride(in, stride);
    if (better)
        return SHEAF_MALFORMED(in,
                               "%s has %d values a point, but these repeat their pattern every %d: "
                               "give the values in a point as --stride",
                               name, stride, better);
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

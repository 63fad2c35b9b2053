#include "io/las/laz_records.h"

#include <string.h>

/* LASzip 3's laszip_point, on a little-endian machine, where its bit fields run from the lowest. */
typedef struct laszip_point {
    uint8_t legacy[20]; /* The record of point format 0. */
    uint8_t scan_angle[2];
    uint8_t type_channel_flags; /* 2, 2 and 4 bits. */
    uint8_t classification, returns, padding[7];
    double time;
    uint16_t colour[3], infrared;
    uint8_t wave_packet[29];
    int32_t extra_size;
    const uint8_t *extra;
} laszip_point;

enum { AT_RETURNS = 14, AT_USER_DATA = 17, AT_SOURCE = 18, DIRECTION_AND_EDGE = 0xC0 };
enum { FIRST_WIDE_FORMAT = 6 };

/* What each point format has after its core. */
enum { TIME = 1, COLOUR = 2, INFRARED = 4, WAVE = 8 };
static const int PARTS[] = {0,
                            TIME,
                            COLOUR,
                            TIME | COLOUR,
                            TIME | WAVE,
                            TIME | COLOUR | WAVE,
                            TIME,
                            TIME | COLOUR,
                            TIME | COLOUR | INFRARED,
                            TIME | WAVE,
                            TIME | COLOUR | INFRARED | WAVE};

static sheaf_status refuse(const sheaf_laz_reader *laz) {
    char *message = NULL;
    laz->laszip.get_error(laz->handle, &message);
    return SHEAF_MALFORMED(laz->in, "cannot be decompressed to be copied (LASzip: %s)",
                           message ? message : "it gives no cause");
}

sheaf_status sheaf_laz_open(sheaf_laz_reader *laz, const sheaf_input *in, uint64_t mislabelled) {
    laz->in = in;
    SHEAF_TRY(sheaf_laszip_load(in, &laz->laszip));
    SHEAF_TRY(sheaf_laszip_file_open(&laz->file, in, mislabelled));
    int compressed = 0;
    if (laz->laszip.create(&laz->handle) ||
        laz->laszip.open_reader(laz->handle, laz->file.path, &compressed) ||
        laz->laszip.get_point_pointer(laz->handle, &laz->point))
        return refuse(laz);
    return SHEAF_OK;
}

static uint8_t *put_wide_core(uint8_t *at, const laszip_point *p) {
    at = mempcpy(at, p->legacy, AT_RETURNS);
    *at++ = p->returns;
    *at++ = (uint8_t)(p->type_channel_flags >> 4 | (p->type_channel_flags & 0x0C) << 2 |
                      (p->legacy[AT_RETURNS] & DIRECTION_AND_EDGE));
    *at++ = p->classification;
    *at++ = p->legacy[AT_USER_DATA];
    at = mempcpy(at, p->scan_angle, sizeof p->scan_angle);
    return mempcpy(at, p->legacy + AT_SOURCE, 2);
}

sheaf_status sheaf_laz_read(sheaf_laz_reader *laz, int format, uint8_t *record, size_t size) {
    if (laz->laszip.read_point(laz->handle))
        return refuse(laz);
    const laszip_point *p = laz->point;
    uint8_t *at = format < FIRST_WIDE_FORMAT ? mempcpy(record, p->legacy, sizeof p->legacy)
                                             : put_wide_core(record, p);
    if (PARTS[format] & TIME)
        at = mempcpy(at, &p->time, sizeof p->time);
    if (PARTS[format] & COLOUR)
        at = mempcpy(at, p->colour, sizeof p->colour);
    if (PARTS[format] & INFRARED)
        at = mempcpy(at, &p->infrared, sizeof p->infrared);
    if (PARTS[format] & WAVE)
        at = mempcpy(at, p->wave_packet, sizeof p->wave_packet);
    if (p->extra_size != record + size - at)
        return SHEAF_MALFORMED(laz->in, "LASzip's record does not describe point format %d",
                               format);
    if (p->extra_size)
        memcpy(at, p->extra, (size_t)p->extra_size);
    return SHEAF_OK;
}

void sheaf_laz_close(sheaf_laz_reader *laz) {
    if (laz->handle) {
        laz->laszip.close_reader(laz->handle);
        laz->laszip.destroy(laz->handle);
    }
    sheaf_laszip_file_close(&laz->file);
}

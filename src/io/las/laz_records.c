#include "io/las/laz_records.h"

#include "io/las/layout.h"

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
    sheaf_laszip_enter();
    bool failed = laz->laszip.create(&laz->handle) ||
                  laz->laszip.open_reader(laz->handle, laz->file.path, &compressed) ||
                  laz->laszip.get_point_pointer(laz->handle, &laz->point);
    sheaf_laszip_leave();
    return failed ? refuse(laz) : SHEAF_OK;
}

static uint8_t *put_wide_core(uint8_t *at, const sheaf_laszip_point *p) {
    at = mempcpy(at, p->legacy, AT_RETURNS);
    *at++ = p->returns;
    *at++ = (uint8_t)(p->type_channel_flags >> 4 | (p->type_channel_flags & 0x0C) << 2 |
                      (p->legacy[AT_RETURNS] & DIRECTION_AND_EDGE));
    *at++ = p->classification;
    *at++ = p->legacy[AT_USER_DATA];
    at = mempcpy(at, p->scan_angle, sizeof p->scan_angle);
    return mempcpy(at, p->legacy + AT_NARROW_SOURCE, 2);
}

sheaf_status sheaf_laz_read(sheaf_laz_reader *laz, int format, uint8_t *record, size_t size) {
    sheaf_laszip_enter();
    bool failed = laz->laszip.read_point(laz->handle);
    sheaf_laszip_leave();
    if (failed)
        return refuse(laz);
    const sheaf_laszip_point *p = laz->point;
    int parts = sheaf_las_parts(format);
    uint8_t *at = format < FIRST_WIDE_FORMAT ? mempcpy(record, p->legacy, sizeof p->legacy)
                                             : put_wide_core(record, p);
    if (parts & HAS_TIME)
        at = mempcpy(at, &p->time, sizeof p->time);
    if (parts & HAS_COLOUR)
        at = mempcpy(at, p->colour, sizeof p->colour);
    if (parts & HAS_INFRARED)
        at = mempcpy(at, &p->infrared, sizeof p->infrared);
    if (parts & HAS_WAVE)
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

/* Compressing records with LASzip. */
#include "io/las/layout.h"
#include "io/las/laz_records.h"
#include "io/records.h"

#include <sys/mman.h>
#include <unistd.h>

/* LASzip gives no cause for a write that fails, and may not notice it. If its file can still grow,
 * none did. Returns the size before this test, or -1. */
static off_t size_if_whole(const sheaf_laz_writer *laz) {
    off_t size = lseek(laz->fd, 0, SEEK_END);
    return size >= 0 && write(laz->fd, "", 1) == 1 ? size : -1;
}

static sheaf_status refuse(const sheaf_laz_writer *laz) {
    if (size_if_whole(laz) < 0)
        return sheaf_input_failure(&laz->in, "hold the compressed points");
    char *message = NULL;
    laz->laszip.get_error(laz->handle, &message);
    return SHEAF_REFUSE(&laz->in, SHEAF_ERROR_IO, "cannot be compressed (LASzip: %s)",
                        message && *message ? message : "it gives no cause");
}

sheaf_status sheaf_laz_begin(sheaf_laz_writer *laz, int format, size_t size, sheaf_error *error) {
    const sheaf_laszip *laszip = &laz->laszip;
    laz->in = (sheaf_input){.path = "the output", .error = error};
    SHEAF_TRY(sheaf_laszip_load(&laz->in, &laz->laszip));
    laz->fd = memfd_create("laz", MFD_CLOEXEC);
    laz->has_file = laz->fd >= 0;
    if (!laz->has_file)
        return sheaf_input_failure(&laz->in, "make a file for LASzip");
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", laz->fd);
    sheaf_laszip_enter();
    bool failed = laszip->create(&laz->handle) ||
                  laszip->request_native_extension(laz->handle, 1) ||
                  laszip->set_point_type_and_size(laz->handle, (uint8_t)format, (uint16_t)size) ||
                  laszip->open_writer(laz->handle, path, 1);
    sheaf_laszip_leave();
    if (failed)
        return refuse(laz);
    laz->writing = true;
    return laszip->get_point_pointer(laz->handle, &laz->point) ? refuse(laz) : SHEAF_OK;
}

/* LASzip wants the older fields to agree with the wider ones. */
static const uint8_t *take_wide_core(const uint8_t *record, sheaf_laszip_point *p) {
    enum { NARROW_CLASSES = 32 };
    uint8_t flags = record[AT_FLAGS], class = record[AT_WIDE_CLASS];
    memcpy(p->legacy, record, AT_RETURNS);
    p->returns = record[AT_RETURNS];
    p->legacy[AT_RETURNS] = flags & DIRECTION_AND_EDGE;
    p->legacy[AT_FLAGS] = (uint8_t)(flags << 5 | (class < NARROW_CLASSES ? class : 0));
    p->type_channel_flags = (uint8_t)(flags << 4 | (flags >> 2 & 0x0C) | 1);
    p->classification = class;
    p->legacy[AT_USER_DATA] = record[AT_USER_DATA];
    memcpy(p->scan_angle, record + AT_USER_DATA + 1, sizeof p->scan_angle);
    memcpy(p->legacy + AT_NARROW_SOURCE, record + AT_WIDE_SOURCE, 2);
    return record + AT_WIDE_SOURCE + 2;
}

static const uint8_t *take(const uint8_t *from, void *to, size_t size) {
    memcpy(to, from, size);
    return from + size;
}

sheaf_status sheaf_laz_write(sheaf_laz_writer *laz, int format, const uint8_t *record) {
    sheaf_laszip_point *p = laz->point;
    int parts = sheaf_las_parts(format);
    const uint8_t *at = format < FIRST_WIDE_FORMAT ? take(record, p->legacy, sizeof p->legacy)
                                                   : take_wide_core(record, p);
    if (parts & HAS_TIME)
        at = take(at, &p->time, sizeof p->time);
    if (parts & HAS_COLOUR)
        at = take(at, p->colour, sizeof p->colour);
    if (parts & HAS_INFRARED)
        at = take(at, &p->infrared, sizeof p->infrared);
    if (parts & HAS_WAVE)
        at = take(at, p->wave_packet, sizeof p->wave_packet);
    if (p->extra_size)
        take(at, p->extra, (size_t)p->extra_size);
    sheaf_laszip_enter();
    bool failed = laz->laszip.write_point(laz->handle);
    sheaf_laszip_leave();
    return failed ? refuse(laz) : SHEAF_OK;
}

sheaf_status sheaf_laz_finish(sheaf_laz_writer *laz) {
    laz->writing = false;
    if (laz->laszip.close_writer(laz->handle))
        return refuse(laz);
    off_t size = size_if_whole(laz);
    void *map = size < 0 ? MAP_FAILED : mmap(NULL, (size_t)size, PROT_READ, MAP_SHARED, laz->fd, 0);
    if (map == MAP_FAILED)
        return sheaf_input_failure(&laz->in, "hold the compressed points");
    const uint8_t *file = laz->map = map;
    laz->map_size = (size_t)size;
    const uint8_t *record = file + sheaf_load_bits(file + AT_HEADER_SIZE, 2, false);
    uint64_t start = sheaf_load_bits(file + AT_POINTS_START, 4, false);
    laz->coding = record + RECORD_HEADER;
    laz->coding_size = sheaf_load_bits(record + AT_LENGTH, 2, false);
    laz->points = file + start;
    laz->points_size = laz->map_size - start;
    laz->table = sheaf_load_bits(laz->points, sizeof laz->table, false) - start;
    return SHEAF_OK;
}

void sheaf_laz_discard(sheaf_laz_writer *laz) {
    if (laz->writing)
        laz->laszip.close_writer(laz->handle);
    if (laz->handle)
        laz->laszip.destroy(laz->handle);
    if (laz->map)
        munmap(laz->map, laz->map_size);
    if (laz->has_file)
        close(laz->fd);
}

/* A hit travels from the walk to its row as one int32, its *tag*.
 *
 * A tag is the point, as the caller's index or as its position, plus the number of points times the
 * number of its image. That number holds the image's shift modulo a *period* for each cell vector.
 * The shift is found again in one of two ways:
 *
 * - With indices, the periods are long enough to tell apart all the shifts that a search can meet.
 * - With positions, they only tell apart the images of one point in one row, and the vector between
 *   the two points says the rest. These tags fit wherever a row's length does, and at a radius
 *   under half the cell's height they are bare positions. */
#ifndef SHEAF_SEARCH_WALK_TAGS_H
#define SHEAF_SEARCH_WALK_TAGS_H

#include "search/walk/images.h"

typedef struct sheaf_tags {
    bool positions;
    int32_t points;
    int32_t periods[3]; /* All 1 where images are not recorded. */
} sheaf_tags;

/* What an image adds to the tags of its points. */
SHEAF_SHARED int32_t sheaf_tag_offset(const sheaf_tags *tags, int32_t image) {
    int32_t cells[3], number = 0;
    sheaf_image_cells(image, cells);
    for (int a = 0; a < 3; a++) {
        int32_t period = tags->periods[a], digit = cells[a] % period;
        number = number * period + (digit < 0 ? digit + period : digit);
    }
    return number * tags->points;
}

SHEAF_SHARED int32_t sheaf_tag_point(const sheaf_tags *tags, int32_t tag) {
    return tag < tags->points ? tag : tag % tags->points;
}

/* The tag's image of a point that is this many cells `beyond` the query. With indices, give zeros.
 */
SHEAF_SHARED int32_t sheaf_tag_image(const sheaf_tags *tags, int32_t tag, const double beyond[3]) {
    int32_t cells[3], number = tag / tags->points;
    for (int a = 2; a >= 0; a--) {
        int32_t period = tags->periods[a], digit = number % period;
        cells[a] = digit - period * (int32_t)rint((beyond[a] + digit) / period);
        number /= period;
    }
    return sheaf_image_of(cells);
}

#endif

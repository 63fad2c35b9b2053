/* What a visitor is given. */
#ifndef SHEAF_VISITOR_HIT_H
#define SHEAF_VISITOR_HIT_H

#include "../kernel/base.h"

#include <math.h>

/* An entry of a row. Numbers are zero on the axes that the points lack. */
typedef struct sheaf_hit {
    int32_t query, point; /* The caller's indices. */
    double distance;
    double vector[3]; /* From the query to the point. NaN unless the search asks for `vectors`. */
    int32_t shift[3]; /* Zero unless the search asks for `shifts`. */
} sheaf_hit;

#endif

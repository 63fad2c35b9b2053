#include "number.h"

#include "decimal.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

number_text exact(double value) {
    number_text number = {"nan"}; /* Whatever its sign. */
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG && !isnan(value); digits++) {
        *decimal_real(number.text, value, digits) = '\0';
        if (digits < DBL_DECIMAL_DIG && strtod(number.text, NULL) == value)
            break;
    }
    return number;
}

double rounded(double value, int digits) {
    number_text number;
    snprintf(number.text, sizeof number.text, "%.*g", digits, value);
    return strtod(number.text, NULL);
}

number_text in_bytes(double bytes) {
    static const char *const UNITS[] = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;
    for (; bytes >= 1000 && unit + 1 < sizeof UNITS / sizeof *UNITS; unit++)
        bytes /= 1000;
    number_text number;
    snprintf(number.text, sizeof number.text, "%.*f %s", unit > 0, bytes, UNITS[unit]);
    return number;
}

/* Numbers as decimal text: the same characters as printf gives, in a fraction of its time. They are
 * most of the work of writing CSV, and C's library has no faster call. Each function returns the
 * end of the text, which it does not terminate. */
#ifndef SHEAF_CLI_DECIMAL_H
#define SHEAF_CLI_DECIMAL_H

#include <stdint.h>

/* The bytes that either may write to, which may be past the end that it returns. */
enum { DECIMAL_ROOM = 32 };

char *decimal_whole(char *to, int64_t value);

/* As "%.*g", for 1 to 17 digits. */
char *decimal_real(char *to, double value, int digits);

#endif

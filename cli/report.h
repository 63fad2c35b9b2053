/* What a run tells its user: one JSON object, or a few lines. A run describes itself in both ways,
 * and the one that was asked for is kept until the result is in place. */
#ifndef SHEAF_CLI_REPORT_H
#define SHEAF_CLI_REPORT_H

#include "fail.h"
#include "number.h"

#include <stdbool.h>
#include <stdint.h>

outcome report_begin(bool json);
outcome report_end(void);
outcome report_print(void);

/* An object or a list, by its bracket. The key of an item of a list is NULL. */
void json_open(const char *key, char bracket);
void json_close(char bracket);

void json_truth(const char *key, bool value);
void json_whole(const char *key, int64_t value);
void json_real(const char *key, double value);
void json_seconds(const char *key, double value);
void json_text(const char *key, const char *text);
void json_wholes(const char *key, const int64_t *values, int64_t count);
void json_reals(const char *key, const double *values, int64_t count);

__attribute__((format(printf, 1, 2))) void summary(const char *format, ...);
void summary_name(const char *name);

#endif

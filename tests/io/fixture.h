/* Composing a file in memory, saving it, and checking what the library makes of it. */
#ifndef SHEAF_TESTS_IO_FIXTURE_H
#define SHEAF_TESTS_IO_FIXTURE_H

#include <sheaf/io.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* The group's set-up and tear-down: tests run, and save their files, in a scratch folder. */
int enter_scratch(void **state);
int leave_scratch(void **state);

/* There is one file under composition. These start it afresh, and append to it. */
void begin(void);
__attribute__((format(printf, 1, 2))) void put_text(const char *format, ...);
void put_bytes(int byte, size_t count);

/* Starts afresh with a text whose every line feed becomes `line_end`. */
void compose(const char *text, const char *line_end);

/* Options for the checks, until the next file is begun. */
void read_with(sheaf_cloud_options options);

/* `type` is spelled as in NumPy: a byte order, i, u or f, and a size, such as ">i2" or "<f8". */
void put_number(const char *type, double value);
void put_bits(const char *type, uint64_t bits);

/* Overwrites bytes that are already there. */
void patch_number(size_t offset, const char *type, double value);

size_t composed_size(void);

/* Saves the first `size` bytes. The checks below save the whole file themselves. */
void save(const char *name, size_t size);

/* The file gives exactly these coordinates. NaN matches NaN. */
void expect_points(const char *name, sheaf_type type, int dims, size_t count, const double *values);

/* Its format has this name. */
void expect_format(const char *name, const char *format);

/* The file is refused, with one line that holds its name and `cause`. */
void expect_refusal(const char *name, sheaf_status status, const char *cause);

/* The same for whatever is at the path already. */
void expect_path_refusal(const char *path, sheaf_status status, const char *cause);

/* Cut at any byte short of `whole`, the file is refused. */
void expect_every_cut_refused(const char *name, size_t whole);

#endif

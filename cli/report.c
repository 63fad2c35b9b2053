#include "report.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

static struct {
    FILE *stream;
    char *text;
    size_t size;
    bool json, has_fields;
} report;

outcome report_begin(bool json) {
    report.json = json;
    report.stream = open_memstream(&report.text, &report.size);
    if (!report.stream)
        return FAIL("out of memory for the report");
    if (json)
        putc('{', report.stream);
    return DONE;
}

outcome report_end(void) {
    if (report.json)
        fputs("}\n", report.stream);
    bool failed = ferror(report.stream);
    return fclose(report.stream) || failed ? FAIL("out of memory for the report") : DONE;
}

outcome report_print(void) {
    fputs(report.text, stdout);
    free(report.text);
    return flush_stdout();
}

/* Gives false if the report is the summary. */
static bool put_key(const char *key) {
    if (report.json && report.has_fields)
        fputs(", ", report.stream);
    if (report.json && key)
        fprintf(report.stream, "\"%s\": ", key);
    report.has_fields = true;
    return report.json;
}

void json_open(const char *key, char bracket) {
    if (put_key(key))
        putc(bracket, report.stream);
    report.has_fields = false;
}

void json_close(char bracket) {
    if (report.json)
        putc(bracket, report.stream);
    report.has_fields = true;
}

void json_truth(const char *key, bool value) {
    if (put_key(key))
        fputs(value ? "true" : "false", report.stream);
}

void json_whole(const char *key, int64_t value) {
    if (put_key(key))
        fprintf(report.stream, "%" PRId64, value);
}

/* JSON has only finite numbers, so the others are strings. */
void json_real(const char *key, double value) {
    if (put_key(key))
        fprintf(report.stream, isfinite(value) ? "%s" : "\"%s\"", exact(value).text);
}

void json_seconds(const char *key, double value) {
    if (put_key(key))
        fprintf(report.stream, "%.6f", value);
}

void json_text(const char *key, const char *text) {
    if (!put_key(key))
        return;
    putc('"', report.stream);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
            fprintf(report.stream, "\\u%04x", *c);
        else
            putc(*c, report.stream);
    }
    putc('"', report.stream);
}

void json_wholes(const char *key, const int64_t *values, int64_t count) {
    json_open(key, '[');
    for (int64_t i = 0; i < count; i++)
        json_whole(NULL, values[i]);
    json_close(']');
}

void json_reals(const char *key, const double *values, int64_t count) {
    json_open(key, '[');
    for (int64_t i = 0; i < count; i++)
        json_real(NULL, values[i]);
    json_close(']');
}

void summary(const char *format, ...) {
    if (report.json)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(report.stream, format, arguments);
    va_end(arguments);
}

void summary_name(const char *name) {
    if (!report.json)
        put_on_one_line(name, report.stream);
}

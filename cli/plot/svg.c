#include "plot/svg.h"

#include <iconv.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <wchar.h>

/* Okabe and Ito's, which stay apart for the colour-blind. */
static const char *const COLOURS[] = {"#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7"};

static const char *colour_code(int colour) {
    return COLOURS[(size_t)colour % (sizeof COLOURS / sizeof *COLOURS)];
}

static void put_text(FILE *svg, const char *text) {
    wchar_t wide[PATH_MAX];
    char *from = (char *)text, *to = (char *)wide;
    size_t left = strlen(text), room = sizeof wide;
    iconv_t decoder = iconv_open("WCHAR_T//IGNORE", "UTF-8");
    iconv(decoder, &from, &left, &to, &room);
    iconv_close(decoder);
    for (const wchar_t *c = wide; c < (wchar_t *)to; c++) {
        if (*c < ' ' || *c == 0xFFFE || *c == 0xFFFF || *c > 0x10FFFF)
            continue;
        bool plain = *c <= '~' && !wcschr(L"<>&", *c);
        fprintf(svg, plain ? "%c" : "&#%d;", (int)*c);
    }
}

void svg_text(FILE *svg, double x, double y, const char *anchor, const char *format, ...) {
    char text[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(svg, "<text x='%.1f' y='%.1f' dy='.35em' text-anchor='%s'>", x, y, anchor);
    put_text(svg, text);
    fputs("</text>\n", svg);
}

void svg_box(FILE *svg, double left, double top, double width, double height, int colour) {
    fprintf(svg, "<rect x='%.2f' y='%.2f' width='%.2f' height='%.2f' fill='%s'/>\n", left, top,
            width, height, colour_code(colour));
}

static void put_rule(FILE *svg, double x, double y, char direction, double end, const char *style) {
    fprintf(svg, "<path d='M%.1f %.1f%c%.1f' %s/>\n", x, y, direction, end, style);
}

double chart_x(const chart *c, double value) {
    return c->left + scale_place(&c->x, value) * (CHART_WIDTH - c->left - c->right);
}

double chart_y(const chart *c, double value) {
    return CHART_TOP + (1 - scale_place(&c->y, value)) * c->height;
}

void chart_begin(const chart *c, const char *title, const char *subject) {
    enum { BOTTOM = 84 };
    int height = CHART_TOP + c->height + BOTTOM;
    fprintf(c->svg,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
            "font-family='sans-serif' font-size='13' fill='#222'>\n"
            "<rect width='100%%' height='100%%' fill='#fff'/>\n"
            "<g font-size='17' font-weight='bold'>\n",
            CHART_WIDTH, height, CHART_WIDTH, height);
    svg_text(c->svg, 20, 24, "start", "%s", basename(title));
    fputs("</g>\n", c->svg);
    svg_text(c->svg, 20, 48, "start", "%s", subject);
}

void chart_end(const chart *c) {
    fputs("</svg>\n", c->svg);
}

void chart_axes(const chart *c, const char *x_name, const char *y_name) {
    static const char GRID[] = "stroke='#ddd'";
    double ticks[MOST_TICKS], bottom = CHART_TOP + c->height, right = CHART_WIDTH - c->right;
    for (int i = 0, count = scale_ticks(&c->x, ticks); i < count; i++) {
        put_rule(c->svg, chart_x(c, ticks[i]), CHART_TOP, 'V', bottom + 4, GRID);
        svg_text(c->svg, chart_x(c, ticks[i]), bottom + 16, "middle", "%s",
                 tick_text(ticks[i]).text);
    }
    put_rule(c->svg, c->left, bottom, 'H', right, "stroke='#888'");
    svg_text(c->svg, (c->left + right) / 2, bottom + 38, "middle", "%s", x_name);
    if (!y_name)
        return;
    for (int i = 0, count = scale_ticks(&c->y, ticks); i < count; i++) {
        put_rule(c->svg, c->left - 4, chart_y(c, ticks[i]), 'H', right, GRID);
        svg_text(c->svg, c->left - 8, chart_y(c, ticks[i]), "end", "%s", tick_text(ticks[i]).text);
    }
    fputs("<g transform='rotate(-90)'>\n", c->svg);
    svg_text(c->svg, -(CHART_TOP + bottom) / 2, 18, "middle", "%s", y_name);
    fputs("</g>\n", c->svg);
}

/* Beside a chart that has a y axis, and under one that has not. */
void chart_key(const chart *c, int colour, const char *name) {
    bool beside = c->y.least < c->y.most;
    double x = beside ? CHART_WIDTH - c->right + 20 : c->left + colour * 100;
    double y = CHART_TOP + (beside ? 10 + colour * 24 : c->height + 64);
    svg_box(c->svg, x, y - 6, 12, 12, colour);
    svg_text(c->svg, x + 18, y, "start", "%s", name);
}

void chart_line(const chart *c, const double *x, const double *y, int count, int colour) {
    fprintf(c->svg, "<polyline fill='none' stroke-width='2' stroke='%s' points='",
            colour_code(colour));
    for (int i = 0; i < count; i++)
        fprintf(c->svg, "%.1f,%.1f ", chart_x(c, x[i]), chart_y(c, y[i]));
    fputs("'/>\n", c->svg);
    for (int i = 0; i < count; i++)
        svg_box(c->svg, chart_x(c, x[i]) - 3, chart_y(c, y[i]) - 3, 6, 6, colour);
}

void chart_mark(const chart *c, double x, const char *name) {
    put_rule(c->svg, chart_x(c, x), CHART_TOP, 'V', CHART_TOP + c->height,
             "stroke='#222' stroke-dasharray='4'");
    svg_text(c->svg, chart_x(c, x), CHART_TOP - 8, "middle", "%s", name);
}

#include "plot/canvas.h"

#include <limits.h>
#include <math.h>
#include <string.h>

/* Strokes with spaces between them. Each is a run of corners, and a corner is two digits: x from 0
 * to 4, then y from 0 to 9, with the baseline at 2. */
static const char *const GLYPHS[UCHAR_MAX + 1] = {['a'] = "17374642 45150403123243",
                                                  ['b'] = "0902 0617374643321203",
                                                  ['c'] = "4637170603123243",
                                                  ['d'] = "4942 4637170603123243",
                                                  ['e'] = "05454637170603123242",
                                                  ['f'] = "12182939 0737",
                                                  ['g'] = "47413010 4637170603123243",
                                                  ['h'] = "0902 0617374642",
                                                  ['i'] = "172722 1232 2929",
                                                  ['j'] = "2737312010 3939",
                                                  ['k'] = "0902 3704 1542",
                                                  ['l'] = "1929233242",
                                                  ['m'] = "0207 06172622 26374642",
                                                  ['n'] = "0207 0617374642",
                                                  ['o'] = "120306173746433212",
                                                  ['p'] = "0700 0617374643321203",
                                                  ['q'] = "4740 4637170603123243",
                                                  ['r'] = "1217 16273746",
                                                  ['s'] = "46371706153443321203",
                                                  ['t'] = "1913223242 0737",
                                                  ['u'] = "0703123243 4742",
                                                  ['v'] = "072247",
                                                  ['w'] = "0712253247",
                                                  ['x'] = "0742 0247",
                                                  ['y'] = "0722 47221000",
                                                  ['z'] = "07470242",
                                                  ['0'] = "120308193948433212",
                                                  ['1'] = "182922 1232",
                                                  ['2'] = "08193948460242",
                                                  ['3'] = "08193948473626 364543321203",
                                                  ['4'] = "32390444",
                                                  ['5'] = "490906364543321203",
                                                  ['6'] = "3919080312324345361605",
                                                  ['7'] = "094912",
                                                  ['8'] = "16070819394847361605031232434536",
                                                  ['9'] = "1232434839190806153546",
                                                  ['.'] = "2222",
                                                  [','] = "2211",
                                                  [':'] = "2222 2626",
                                                  ['-'] = "1535",
                                                  ['+'] = "0545 2327",
                                                  ['M'] = "0209254942",
                                                  ['G'] = "483919080312324345 4525",
                                                  ['T'] = "0949 2922"};

enum { GLYPH_STEP = 2, GLYPH_ADVANCE = 13 }; /* Pixels. */

colour blend(colour from, colour to, double share) {
    for (int i = 0; i < 3; i++)
        from.rgb[i] = (uint8_t)lround(from.rgb[i] + (to.rgb[i] - from.rgb[i]) * share);
    return from;
}

static void paint(canvas *c, int x, int y, colour ink, double cover) {
    if (x >= 0 && x < CANVAS_WIDTH && y >= 0 && y < CANVAS_HEIGHT)
        c->pixels[y][x] = blend(c->pixels[y][x], ink, cover);
}

void canvas_box(canvas *c, int left, int top, int width, int height, colour fill) {
    for (int y = top; y < top + height; y++)
        for (int x = left; x < left + width; x++)
            paint(c, x, y, fill, 1);
}

void canvas_stroke(canvas *c, const double from[2], const double to[2], colour ink) {
    const double reach = 1.3, dx = to[0] - from[0], dy = to[1] - from[1];
    for (int y = (int)(fmin(from[1], to[1]) - reach); y <= fmax(from[1], to[1]) + reach; y++)
        for (int x = (int)(fmin(from[0], to[0]) - reach); x <= fmax(from[0], to[0]) + reach; x++) {
            double along = ((x - from[0]) * dx + (y - from[1]) * dy) / fmax(dx * dx + dy * dy, 1);
            along = fmin(fmax(along, 0), 1);
            double gap = hypot(x - from[0] - along * dx, y - from[1] - along * dy);
            paint(c, x, y, ink, fmin(fmax(reach - gap, 0), 1));
        }
}

static void draw_glyph(canvas *c, int x, int y, colour ink, const char *glyph) {
    for (; glyph && strlen(glyph) >= 4; glyph += glyph[4] == ' ' ? 5 : 2) {
        double ends[2][2];
        for (size_t i = 0; i < 2; i++) {
            ends[i][0] = x + GLYPH_STEP * (glyph[2 * i] - '0');
            ends[i][1] = y - GLYPH_STEP * (glyph[2 * i + 1] - '5');
        }
        canvas_stroke(c, ends[0], ends[1], ink);
    }
}

int canvas_text(canvas *c, int x, int y, colour ink, const char *text) {
    for (; *text; text++, x += GLYPH_ADVANCE)
        draw_glyph(c, x, y, ink, GLYPHS[(unsigned char)*text]);
    return x;
}

int text_width(const char *text) {
    return (int)strlen(text) * GLYPH_ADVANCE;
}

/* In the caller's order, each point that is still there is kept, and removes those that are too
 * near. */
#ifndef SHEAF_SAMPLE_SPACING_LOOPS_H
#define SHEAF_SAMPLE_SPACING_LOOPS_H

#include "sample/around_loops.h"

SHEAF_STEP uint32_t lanes_near(const sheaf_spacer *s, const around *a, int level, int64_t node) {
    uint32_t near = 0;
    SHEAF_UNROLL
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES)
        near |= lanes_less(squares_to(a, level, node, lane), sheaf_doubles_all(s->square)) << lane;
    return near & lanes_in_cloud(a, level, node);
}

SHEAF_LOOP void remove_near(const sheaf_spacer *s, const around *a, int level, int64_t node) {
    for (uint32_t boxes = lanes_near(s, a, level, node); boxes; boxes &= boxes - 1) {
        int64_t child = node * SHEAF_WIDTH + __builtin_ctz(boxes);
        if (level > 0) {
            remove_near(s, a, level - 1, child);
            continue;
        }
        for (uint32_t near = lanes_near(s, a, -1, child); near; near &= near - 1)
            s->positions[a->tree.ids[child * SHEAF_WIDTH + __builtin_ctz(near)]] = SHEAF_GONE;
    }
}

SHEAF_LOOP void space_cloud(void *data, int64_t c, int thread) {
    enum { POINTS_BETWEEN_STOPS = 1 << 14 };
    const sheaf_spacer *s = data;
    around a = {.tree = s->tree,
                .begin = s->starts ? s->starts[c] : 0,
                .end = s->starts ? s->starts[c + 1] : (int32_t)s->tree.points};
    for (int64_t i = s->offsets[c]; i < s->offsets[c + 1]; i++)
        s->positions[i] = SHEAF_GONE;
    for (int32_t position = a.begin; position < a.end; position++)
        s->positions[a.tree.ids[position]] = position;
    for (int64_t i = s->offsets[c]; i < s->offsets[c + 1]; i++) {
        if (i % POINTS_BETWEEN_STOPS == 0 && sheaf_is_stopping(s->ctx, thread))
            return;
        int32_t position = s->positions[i];
        if (position == SHEAF_GONE)
            continue;
        move_to(&a, position);
        remove_near(s, &a, a.tree.levels.count - 1, 0);
        s->positions[i] = position;
    }
}

#endif

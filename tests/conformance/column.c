#include "column.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const type_facts facts[] = {[SHEAF_FLOAT32] = {"float32", 4, SHEAF_FLOAT64, -FLT_MAX, FLT_MAX},
                            [SHEAF_FLOAT64] = {"float64", 8, SHEAF_FLOAT64, -DBL_MAX, DBL_MAX},
                            [SHEAF_INT8] = {"int8", 1, SHEAF_INT64, INT8_MIN, INT8_MAX},
                            [SHEAF_UINT8] = {"uint8", 1, SHEAF_UINT64, 0, UINT8_MAX},
                            [SHEAF_INT16] = {"int16", 2, SHEAF_INT64, INT16_MIN, INT16_MAX},
                            [SHEAF_UINT16] = {"uint16", 2, SHEAF_UINT64, 0, UINT16_MAX},
                            [SHEAF_INT32] = {"int32", 4, SHEAF_INT64, INT32_MIN, INT32_MAX},
                            [SHEAF_UINT32] = {"uint32", 4, SHEAF_UINT64, 0, UINT32_MAX},
                            [SHEAF_INT64] = {"int64", 8, SHEAF_INT64, INT64_MIN, INT64_MAX},
                            [SHEAF_UINT64] = {"uint64", 8, SHEAF_UINT64, 0, UINT64_MAX}};

exact value_at(sheaf_type type, const void *data, int64_t i) {
    switch (type) {
    case SHEAF_FLOAT32:
        return ((const float *)data)[i];
    case SHEAF_FLOAT64:
        return ((const double *)data)[i];
    case SHEAF_INT8:
        return ((const int8_t *)data)[i];
    case SHEAF_UINT8:
        return ((const uint8_t *)data)[i];
    case SHEAF_INT16:
        return ((const int16_t *)data)[i];
    case SHEAF_UINT16:
        return ((const uint16_t *)data)[i];
    case SHEAF_INT32:
        return ((const int32_t *)data)[i];
    case SHEAF_UINT32:
        return ((const uint32_t *)data)[i];
    case SHEAF_INT64:
        return ((const int64_t *)data)[i];
    default:
        return ((const uint64_t *)data)[i];
    }
}

exact value_of(sheaf_number number) {
    return number.type == SHEAF_FLOAT64 ? (exact)number.f
           : number.type == SHEAF_INT64 ? (exact)number.i
                                        : (exact)number.u;
}

uint64_t bits_of(exact whole) {
    return whole < 0 ? (uint64_t)(int64_t)whole : (uint64_t)whole;
}

exact wrapped(sheaf_type type, uint64_t bits) {
    int unused = 64 - 8 * (int)facts[type].size;
    bits <<= unused;
    return facts[type].wide == SHEAF_INT64 ? (exact)((int64_t)bits >> unused)
                                           : (exact)(bits >> unused);
}

static void set_bits(const column *c, int64_t i, uint64_t bits) {
    size_t size = facts[c->type].size;
    memcpy((char *)c->values + (size_t)i * size, &bits, size); /* Little-endian, as CUDA is. */
}

void column_set(const column *c, int64_t i, exact value) {
    if (c->type == SHEAF_FLOAT32)
        ((float *)c->values)[i] = (float)value;
    else if (c->type == SHEAF_FLOAT64)
        ((double *)c->values)[i] = (double)value;
    else
        set_bits(c, i, bits_of(value));
}

static exact draw_edge(sheaf_type type) {
    const exact least = facts[type].least, most = facts[type].most;
    const exact tiny = type == SHEAF_FLOAT32 ? FLT_TRUE_MIN : DBL_TRUE_MIN;
    const exact whole[] = {least, least + 1, -1, 0, 1, most - 1, most, 0x1p53L + 1, 0x1p63L, 255};
    const exact real[] = {least, most,   -INFINITY, INFINITY, NAN,     -NAN,
                          0,     -0.0,   0.1,       tiny,     -tiny,   1,
                          -1,    0x1p24, 0x1p53,    0x1p63,   -0x1p63, 0x1p64};
    return is_real(type) ? real[draw(COUNT_OF(real))] : whole[draw(COUNT_OF(whole))];
}

static column column_of_zeros(sheaf_type type, int64_t count) {
    return (column){.type = type, .count = count, .values = allocate(count, facts[type].size)};
}

column column_create(sheaf_type type, flavour taste, int64_t count) {
    column c = column_of_zeros(type, count);
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = rng_bits(&test_random);
        if (taste == FEW)
            column_set(&c, i, (int)(bits % 7) - (facts[type].least < 0 ? 3 : 0));
        else if (taste == EDGES)
            column_set(&c, i, draw_edge(type));
        else if (taste == MODERATE && is_real(type))
            column_set(&c, i, ldexp(rng_signed(&test_random), (int)(bits % 60) - 30));
        else
            set_bits(&c, i, bits);
    }
    return c;
}

column column_of(sheaf_type type, const exact *values, int64_t count) {
    column c = column_of_zeros(type, count);
    for (int64_t i = 0; i < count; i++)
        column_set(&c, i, values[i]);
    return c;
}

void column_place(column *c, space where, int64_t spare) {
    size_t size = facts[c->type].size, bytes = (size_t)c->count * size;
    size_t skew = draw(3) ? size * (size_t)draw(32) : 0, all = skew + bytes + (size_t)spare * size;
    char *image = memset(allocate((int64_t)all, 1), 0x7e, all);
    memcpy(image + skew, c->values, bytes);
    c->where = where;
    c->block = space_clone(where, image, all);
    c->view = (sheaf_array){c->block + skew, c->count + spare, c->type,
                            where.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_DEFAULT, NULL};
    free(image);
}

void column_place_first(column *c, space where) {
    bool counted = where.device && draw(4) == 0;
    int64_t spare = counted && draw(4) ? 1 + draw(5000) : 0;
    int64_t number = !c->count ? -1 : spare ? c->count : c->count + 9;
    column_place(c, where, spare);
    if (counted)
        c->view.device_count = space_clone(where, &number, sizeof number);
}

void column_free(column *c) {
    space_free(c->where, (void *)c->view.device_count);
    space_free(c->where, c->block);
    free(c->values);
}

void test_sites(scale least, const char *name, void (*test)(const site *)) {
    static const int rounds[] = {[SMALL] = 2, [NORMAL] = 8, [FULL] = 12};
    if (!test_begin(least, "%s", name))
        return;
    FOR_EACH_TARGET (model) {
        if (model->builder != SHEAF_BUILDER_KD)
            continue;
        target on = target_on_threads(model, 1 + (int)draw(4));
        test(&(site){&on, target_space(&on, true), rounds[run.scale] / (on.primary ? 1 : 2)});
        if (on.gpu)
            test(&(site){&on, target_space(&on, false), 1});
        sheaf_context_destroy(on.ctx);
    }
}

int64_t draw_count(void) {
    int64_t tile = (int64_t)256 << draw(5), several = draw(run.scale == SMALL ? 12000 : 150000);
    const int64_t counts[] = {0, 1, 33, tile, tile + 1, draw(100), draw(3000), several};
    return counts[draw(COUNT_OF(counts))];
}

void column_situation(const site *at, const column *c, const char *format, ...) {
    char call[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call, sizeof call, format, arguments);
    va_end(arguments);
    situation("%s: %" PRId64 " %s in a %s array of %" PRId64 "%s, %d bytes in: %s", at->on->name,
              c->count, facts[c->type].name, at->where.device ? "device" : "host", c->view.count,
              c->view.device_count ? " with a device_count" : "",
              (int)((const char *)c->view.data - c->block), call);
}

#include "array/keys.h"

#include <float.h>
#include <math.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold every int64, uint64 and float64");

/* Counts keys, of which there may be 2^64. */
__extension__ typedef unsigned __int128 place;

typedef struct key_order {
    sheaf_type type;
    int shift; /* From a value's bits to the top of a word. */
    sheaf_keying keying;
    place begin, end; /* The keys of the numbers, not shifted. */
} key_order;

static const uint64_t TOP = (uint64_t)1 << 63;

static key_order order_of(sheaf_type type) {
    int width = 8 * (int)sheaf_type_size(type);
    key_order order = {type, 64 - width, {0}, 0, (place)1 << width};
    if (sheaf_type_is_real(type) || sheaf_type_is_signed(type))
        order.keying.flip = TOP;
    if (sheaf_type_is_real(type)) {
        order.keying.negative_flip = UINT64_MAX << order.shift ^ TOP;
        /* Each sign has a NaN for every fraction but zero. */
        order.begin = ((place)1 << ((type == SHEAF_FLOAT32 ? FLT_MANT_DIG : DBL_MANT_DIG) - 1)) - 1;
        order.end -= order.begin;
    }
    return order;
}

long double sheaf_number_exactly(sheaf_number number) {
    return number.type == SHEAF_FLOAT64  ? (long double)number.f
           : number.type == SHEAF_UINT64 ? (long double)number.u
                                         : (long double)number.i;
}

static long double value_of(const key_order *order, place key) {
    uint64_t bits = (uint64_t)key << order->shift ^ order->keying.flip;
    bits ^= bits & TOP ? order->keying.negative_flip : 0;
    if (order->type == SHEAF_FLOAT32) {
        float value;
        memcpy(&value, &(uint32_t){(uint32_t)(bits >> 32)}, sizeof value);
        return value;
    }
    sheaf_number number = {sheaf_type_widened(order->type), {.u = bits}};
    if (number.type == SHEAF_INT64)
        number.i >>= order->shift;
    else
        number.u >>= order->shift;
    return sheaf_number_exactly(number);
}

/* The first key whose value is at least the limit. */
static place first_not_below(const key_order *order, long double limit) {
    place begin = order->begin, end = order->end;
    while (begin < end) {
        place middle = (begin + end) / 2;
        if (value_of(order, middle) >= limit)
            end = middle;
        else
            begin = middle + 1;
    }
    return begin;
}

static sheaf_keying keep_range(const key_order *order, place begin, place end) {
    sheaf_keying keying = order->keying;
    keying.empty = begin >= end;
    keying.low = (uint64_t)begin << order->shift;
    keying.span = (uint64_t)(end - 1 - begin) << order->shift;
    return keying;
}

sheaf_keying sheaf_keying_compare(sheaf_type type, sheaf_comparison keep, sheaf_number than) {
    key_order order = order_of(type);
    long double limit = sheaf_number_exactly(than);
    place equal = first_not_below(&order, limit), above = equal;
    while (above < order.end && value_of(&order, above) == limit) /* Twice for a zero. */
        above++;
    const place ranges[][2] = {
        [SHEAF_NOT_EQUAL] = {above, equal + ((place)1 << (64 - order.shift))},
        [SHEAF_EQUAL] = {equal, above},
        [SHEAF_LESS] = {order.begin, equal},
        [SHEAF_LESS_EQUAL] = {order.begin, above},
        [SHEAF_GREATER] = {above, order.end},
        [SHEAF_GREATER_EQUAL] = {equal, order.end}};
    bool none = isnan(limit) && keep != SHEAF_NOT_EQUAL;
    return keep_range(&order, ranges[keep][0], none ? 0 : ranges[keep][1]);
}

sheaf_keying sheaf_keying_order(sheaf_type type, bool greatest) {
    key_order order = order_of(type);
    /* The numbers' keys are symmetric, so turning all keys round leaves their range as it is. */
    if (greatest)
        order.keying.flip ^= UINT64_MAX << order.shift;
    return keep_range(&order, order.begin, order.end + sheaf_type_is_real(type));
}

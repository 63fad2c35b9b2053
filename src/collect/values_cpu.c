#include "collect/values.h"

int sheaf_values_read(const void *data, sheaf_type type, int64_t first, int64_t end,
                      sheaf_values *restrict to) {
    int count = (int)sheaf_least(end - first, SHEAF_VALUES);
#define READ(name, T, member)                                                                      \
    for (int k = 0; type == (name) && k < count; k++)                                              \
        to->member[k] = ((const T *)data)[first + k]; // NOLINT: int8_t is a number
    SHEAF_EACH_TYPE(READ)
    return count;
}

/* Several running sums, so that each addition need not wait for the last. */
static double sum_reals(const double *values, int count) {
    enum { LANES = 8 };
    double sums[LANES] = {0}, sum = 0;
    int k = 0;
    for (; k + LANES <= count; k += LANES)
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += values[k + lane];
    for (; k < count; k++)
        sum += values[k];
    for (int lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return sum;
}

static uint64_t sum_integers(const void *data, sheaf_type type, int64_t begin, int64_t end) {
    uint64_t sum = 0;
#define ADD(name, T, member)                                                                       \
    for (int64_t i = begin; type == (name) && !sheaf_type_is_real(name) && i < end; i++)           \
        sum += sheaf_value_at(data, name, i).u;
    SHEAF_EACH_TYPE(ADD)
    return sum;
}

sheaf_number sheaf_values_sum(const void *data, sheaf_type type, int64_t begin, int64_t end) {
    sheaf_number sum = {.type = sheaf_type_widened(type)};
    if (!sheaf_type_is_real(type)) {
        sum.u = sum_integers(data, type, begin, end);
        return sum;
    }
    sheaf_values batch;
    for (int64_t first = begin; first < end; first += SHEAF_VALUES)
        sum.f += sum_reals(batch.f, sheaf_values_read(data, type, first, end, &batch));
    return sum;
}

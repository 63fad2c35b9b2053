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

void sheaf_values_write(void *data, sheaf_type type, int64_t first, int count,
                        const sheaf_values *restrict from) {
#define WRITE(name, T, member)                                                                     \
    for (int k = 0; type == (name) && k < count; k++)                                              \
        ((T *)data)[first + k] = (T)from->member[k];
    SHEAF_EACH_TYPE(WRITE)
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

sheaf_number sheaf_values_sum(const void *data, sheaf_type type, int64_t begin, int64_t end) {
    sheaf_number sum = {.type = sheaf_type_widened(type)};
    sheaf_values batch;
    for (int64_t first = begin; first < end; first += SHEAF_VALUES) {
        int count = sheaf_values_read(data, type, first, end, &batch);
        if (sheaf_type_is_real(type))
            sum.f += sum_reals(batch.f, count);
        else
            for (int k = 0; k < count; k++)
                /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): every type is read. */
                sum.u += batch.u[k];
    }
    return sum;
}

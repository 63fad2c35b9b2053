/* The forms of sheaf/kernel.h for CPU threads, compiled as C11. */
#include <sheaf/kernel.h>

#include <pthread.h>
#include <sched.h>
#include <stdio.h>

enum { THREADS = 4, ROUNDS = 20000, ALL = THREADS * ROUNDS };

static int failures;

#define CHECK(condition) check(condition, #condition, __func__, __LINE__)

static void check(bool holds, const char *text, const char *test, int line) {
    if (!holds) {
        printf("FAILED  %s, line %d: %s\n", test, line, text);
        failures++;
    }
}

typedef struct worker {
    pthread_t thread;
    void (*body)(int first);
    int first;
} worker;

static void *work(void *argument) {
    const worker *self = argument;
    self->body(self->first);
    return NULL;
}

/* Thread t has the numbers from t * ROUNDS on. */
static void on_threads(void (*body)(int first)) {
    worker workers[THREADS];
    for (int t = 0; t < THREADS; t++) {
        workers[t] = (worker){.body = body, .first = t * ROUNDS};
        if (pthread_create(&workers[t].thread, NULL, work, &workers[t]))
            abort();
    }
    for (int t = 0; t < THREADS; t++)
        pthread_join(workers[t].thread, NULL);
}

static struct {
    int32_t least, swapped;
    uint32_t greatest, updated;
    int64_t sum, exchanged, exchanged_sum;
    unsigned long long wide;
    float count;
    double real_sum, real_least;
} cells;

static uint32_t count_up_to(uint32_t old, uint32_t limit) {
    return old < limit ? old + 1 : old;
}

static void use_every_atomic(int first) {
    for (int i = first; i < first + ROUNDS; i++) {
        sheaf_atomic_min(&cells.least, -i);
        sheaf_grid_max(&cells.greatest, 0x80000000U + i);
        sheaf_grid_sum(&cells.sum, -i);
        sheaf_atomic_add(&cells.wide, 1ULL << 32, SHEAF_ACQUIRE | SHEAF_RELEASE);
        sheaf_atomic_add(&cells.count, 1, SHEAF_IN_BLOCK);
        sheaf_atomic_add(&cells.real_sum, i);
        sheaf_grid_min(&cells.real_least, i % 2 ? NAN : -(double)i);
        sheaf_atomic_update(&cells.updated, count_up_to, ALL / 2);
        sheaf_atomic_add(&cells.exchanged_sum, sheaf_atomic_exchange(&cells.exchanged, i));
        int32_t seen = sheaf_atomic_load(&cells.swapped);
        while (!sheaf_atomic_compare_swap(&cells.swapped, &seen, seen + 2)) {
        }
    }
}

static void atomics_lose_no_update(void) {
    const int64_t sum = (int64_t)ALL * (ALL - 1) / 2;
    cells.real_least = NAN;
    on_threads(use_every_atomic);
    CHECK(cells.least == 1 - ALL && cells.greatest == 0x80000000U + ALL - 1);
    CHECK(cells.sum == -sum && cells.wide == (unsigned long long)ALL << 32);
    CHECK(cells.count == ALL && cells.real_sum == (double)sum && cells.real_least == 2 - ALL);
    CHECK(cells.updated == ALL / 2 && cells.swapped == 2 * ALL);
    CHECK(cells.exchanged_sum + cells.exchanged == sum);
}

static void float_min_and_max_order_zeros_and_end_on_nan(void) {
    float value = 0.0F;
    CHECK(sheaf_atomic_min(&value, -0.0F) == 0 && signbit(value));
    CHECK(sheaf_atomic_max(&value, 0.0F) == 0 && !signbit(value));
    sheaf_atomic_store(&value, -1);
    CHECK(sheaf_atomic_min(&value, -0.0F) == -1 && sheaf_atomic_max(&value, NAN) == -1);
    CHECK(sheaf_atomic_add(&value, NAN) == -1 && isnan(sheaf_atomic_add(&value, 1)));
    CHECK(isnan(sheaf_atomic_max(&value, -5)) && value == -5);
}

static int turn, notes[THREADS + 1];

static void relay(int first) {
    const int mine = first / ROUNDS;
    while (sheaf_atomic_load(&turn, SHEAF_ACQUIRE) != mine)
        sched_yield();
    notes[mine + 1] = notes[mine] + 1;
    sheaf_atomic_store(&turn, mine + 1, SHEAF_RELEASE);
}

static void release_and_acquire_publish_data(void) {
    on_threads(relay);
    CHECK(notes[THREADS] == THREADS);
}

static void a_thread_is_a_block_of_one(void) {
    int64_t total = 0;
    CHECK(sheaf_thread() == 0 && sheaf_thread_count() == 1);
    CHECK(sheaf_block_sum(3) == 3 && sheaf_block_min(4.5) == 4.5 && sheaf_block_max(5U) == 5);
    CHECK(sheaf_block_scan(7, &total) == 0 && total == 7);
}

static float values[ALL];
static uint64_t at_least = SHEAF_NO_INDEX, at_greatest = SHEAF_NO_INDEX;

static void offer_indices(int first) {
    sheaf_grid_argmin(&at_least, values, SHEAF_NO_INDEX);
    for (int i = first + ROUNDS - 1; i >= first; i--) {
        sheaf_grid_argmin(&at_least, values, i);
        sheaf_grid_argmax(&at_greatest, values, i);
    }
}

static void arg_min_and_arg_max_give_the_lowest_index_among_equals(void) {
    for (int i = 0; i < ALL; i++)
        values[i] = i % 100 ? (float)(i % 100) : NAN;
    on_threads(offer_indices);
    CHECK(at_least == 1 && at_greatest == 99);
}

static sheaf_bag bag;

/* A quarter of the numbers by each form. */
static void append_numbers(int first) {
    int *records = bag.records;
    SHEAF_STAGE(int, 37) stage;
    sheaf_stage_begin(&stage, bag.append, records);
    for (int i = first; i < first + ROUNDS; i += 4) {
        uint64_t slot;
        if (sheaf_reserve(bag.append, 1, &slot))
            records[slot] = i;
        if (sheaf_reserve_warp(bag.append, 1, &slot))
            records[slot] = i + 1;
        if (sheaf_reserve_block(bag.append, 1, &slot))
            records[slot] = i + 2;
        sheaf_stage_push(&stage, i + 3);
    }
    sheaf_stage_flush(&stage);
}

static bool stored_are_distinct(void) {
    static bool seen[ALL];
    memset(seen, 0, sizeof seen);
    for (uint64_t i = 0; i < bag.stored; i++) {
        const int number = ((const int *)bag.records)[i];
        if (number < 0 || number >= ALL || seen[number])
            return false;
        seen[number] = true;
    }
    return true;
}

static void an_overflow_is_counted_and_a_second_run_stores_all(void) {
    if (sheaf_bag_create(&bag, sizeof(int), 1000, NULL))
        abort();
    on_threads(append_numbers);
    CHECK(sheaf_bag_read(&bag, NULL) == SHEAF_ERROR_CAPACITY);
    CHECK(bag.stored == 1000 && bag.needed == ALL && stored_are_distinct());
    CHECK(sheaf_bag_grow(&bag, UINT64_MAX, NULL) == SHEAF_ERROR_MEMORY && bag.stored == 1000);
    CHECK(sheaf_bag_retry(&bag, NULL));
    on_threads(append_numbers);
    CHECK(!sheaf_bag_retry(&bag, NULL) && bag.status == SHEAF_OK);
    CHECK(bag.stored == ALL && stored_are_distinct());
    sheaf_bag_destroy(&bag);
}

static void a_request_that_runs_over_the_end_stores_nothing(void) {
    sheaf_tally tally = {0};
    const sheaf_append append = {&tally, 4};
    uint64_t start;
    CHECK(sheaf_reserve(append, 2, &start) && !sheaf_reserve(append, 3, &start));
    CHECK(sheaf_stored(tally, 4) == 2 && tally.needed == 5);
    for (int i = 0; i < 3; i++)
        CHECK(!sheaf_reserve(append, 1U << 31, &start));
    CHECK(sheaf_stored(tally, 4) == 2 && tally.needed == 5 + 6442450944);
}

enum { BINS = 10, SLOTS = 6 };
static uint64_t bins[BINS + 1];

static void fill_bins(int first) {
    uint32_t slots[SLOTS];
    const sheaf_bins edges = sheaf_bins_over(-5, 45, BINS);
    sheaf_histogram h = sheaf_histogram_begin(slots, SLOTS, bins, BINS);
    for (int i = first; i < first + ROUNDS; i++) {
        sheaf_histogram_add(&h, sheaf_bin(edges, i % 100 - 20));
        sheaf_histogram_weigh(&h, sheaf_bin_real(i % 100, 0, 50, BINS), 1U << 30);
    }
    sheaf_histogram_merge(&h);
}

static void a_histogram_with_few_slots_and_large_weights_is_exact(void) {
    on_threads(fill_bins);
    for (int bin = 0; bin < BINS; bin++)
        CHECK(bins[bin] == ALL / 20 * ((1ULL << 30) + 1));
    CHECK(bins[BINS] == 0);
}

int main(void) {
    atomics_lose_no_update();
    float_min_and_max_order_zeros_and_end_on_nan();
    release_and_acquire_publish_data();
    a_thread_is_a_block_of_one();
    arg_min_and_arg_max_give_the_lowest_index_among_equals();
    an_overflow_is_counted_and_a_second_run_stores_all();
    a_request_that_runs_over_the_end_stores_nothing();
    a_histogram_with_few_slots_and_large_weights_is_exact();
    printf("%d checks failed\n", failures);
    return failures != 0;
}

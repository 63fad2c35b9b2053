/* Fails each allocation of each job in turn: that one alone, and then all from it on. */
#include "../support/device.h"
#include "failing.h"
#include "stress.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LIVE = 256, POINTS = 600, MEAN_ROW = 12, THREADS = 3, COPIED = 1 << 20 };

/* Only the thread that calls the library allocates. */
static _Thread_local struct {
    bool watching, lasting;
    bool lends; /* Whether device memory comes from the program's allocator. */
    int64_t count, failing;
    int live_count;
    void *live[MOST_LIVE];
} heap;

bool allocation_fails(void) {
    heap.count++;
    return heap.failing && (heap.lasting ? heap.count >= heap.failing : heap.count == heap.failing);
}

static void *noted(void *block) {
    if (heap.watching && heap.live_count == MOST_LIVE)
        die("over %d blocks are held at once", MOST_LIVE);
    if (heap.watching && block)
        heap.live[heap.live_count++] = block;
    return block;
}

static void forget(const void *block) {
    for (int i = 0; i < heap.live_count; i++)
        if (heap.live[i] == block)
            heap.live[i--] = heap.live[--heap.live_count];
}

void *failing_malloc(size_t bytes) {
    return allocation_fails() ? NULL : noted(malloc(bytes));
}

void *failing_calloc(size_t count, size_t size) {
    return allocation_fails() ? NULL : noted(calloc(count, size));
}

int failing_posix_memalign(void **block, size_t alignment, size_t bytes) {
    int error = allocation_fails() ? ENOMEM : posix_memalign(block, alignment, bytes);
    noted(error ? NULL : *block);
    return error;
}

void failing_free(void *block) {
    forget(block);
    free(block);
}

int failing_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                           void *(*work)(void *), void *data) {
    return allocation_fails() ? EAGAIN : pthread_create(thread, attributes, work, data);
}

static const space ON_DEVICE = {true, NULL};

static void *lend(void *data, size_t bytes, void **handle) {
    (void)data, (void)handle;
    return allocation_fails() ? NULL : noted(space_allocate(ON_DEVICE, bytes));
}

static void take_back(void *data, void *block, size_t bytes, void *handle) {
    (void)data, (void)bytes, (void)handle;
    forget(block);
    stream_wait(ON_DEVICE.stream);
    space_free(ON_DEVICE, block);
}

/* A scene, or with none a copy that is large enough for threads to share. */
static sheaf_status attempt(const scene *s, sheaf_context *ctx, digest *found) {
    if (s)
        return scene_run(s, ctx, s->seed, found);
    uint64_t *numbers = allocate(COPIED, sizeof *numbers);
    const size_t bytes = COPIED * sizeof *numbers;
    for (uint64_t i = 0; i < COPIED; i++)
        numbers[i] = i;
    void *device;
    sheaf_status status = sheaf_memory_allocate(ctx, bytes, numbers, &device);
    memset(numbers, 0, bytes);
    if (status == SHEAF_OK) {
        status = sheaf_memory_copy(ctx, numbers, device, bytes);
        sheaf_memory_free(ctx, device);
    }
    *found = (digest){COPIED, 0};
    for (uint64_t i = 0; i < COPIED; i++)
        found->hash += numbers[i] != i;
    free(numbers);
    return status;
}

static void require(bool holds, const scene *s, const char *fault) {
    if (!holds)
        die("%s, scene %" PRIu64 ", failing allocation %" PRId64 "%s%s: %s",
            s ? job_names[s->job] : "copy", s ? s->seed : 0, heap.failing,
            heap.lasting ? " and the rest" : "", heap.lends ? ", with the program's allocator" : "",
            fault);
}

static void require_refusal(const scene *s, sheaf_status status, const char *message) {
    require(status == SHEAF_ERROR_MEMORY && strstr(message, "memory"), s, message);
}

/* A call may do without what only saves time, so success with the right result passes too. Returns
 * whether the allocation that was to fail was reached. */
static bool try_failing(const settings *given, const scene *s, digest right, int64_t *refusals) {
    sheaf_context *ctx;
    sheaf_error error;
    heap.count = 0;
    sheaf_context_options options = SHEAF_CONTEXT(.device = given->device, .threads = THREADS);
    if (heap.lends)
        options.allocator = (sheaf_allocator){lend, take_back, NULL};
    sheaf_status status = sheaf_context_create(&options, &ctx, &error);
    digest found;
    if (status)
        require_refusal(s, status, error.message);
    else if ((status = attempt(s, ctx, &found)))
        require_refusal(s, status, sheaf_last_error(ctx));
    else
        require(digests_equal(found, right), s, "the result is wrong");
    *refusals += status != SHEAF_OK;

    int64_t failing = heap.failing;
    bool reached = heap.count >= failing;
    heap.failing = 0;
    bool recovers = !ctx || (!attempt(s, ctx, &found) && digests_equal(found, right));
    heap.failing = failing;
    require(recovers, s, "the next result is wrong");
    require(!ctx ||
                (!sheaf_context_trim(ctx) && !sheaf_context_usage(ctx, SHEAF_MEMORY_HOST).held &&
                 !sheaf_context_usage(ctx, SHEAF_MEMORY_DEVICE).held),
            s, "the pool has lost a block");
    sheaf_context_destroy(ctx);
    require(!heap.live_count, s, "memory has leaked");
    return reached;
}

/* Returns how many allocations failed. */
static int64_t fail_in_turn(const settings *given, const scene *s, digest right,
                            int64_t *refusals) {
    int64_t failures = 0, before = *refusals;
    heap.watching = true;
    heap.lends = given->device == SHEAF_DEVICE_GPU && s && s->seed % 2;
    for (int lasting = 0; lasting < 2; lasting++)
        for (heap.lasting = lasting, heap.failing = 1; try_failing(given, s, right, refusals);
             heap.failing++)
            failures++;
    require(*refusals > before + 2, s, "too few calls were refused");
    heap.watching = false;
    heap.failing = 0;
    return failures;
}

void fail_each_allocation(const settings *given) {
    sheaf_context *cpu = context_from(SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU));
    int64_t failures = 0, refusals = 0;
    for (int64_t number = 0; number < given->scenes; number++) {
        scene *s = scene_draw(number % JOBS, given->seed + (uint64_t)number, POINTS, MEAN_ROW);
        failures += fail_in_turn(given, s, scene_digest(s, cpu, 0), &refusals);
        scene_free(s);
    }
    if (given->device == SHEAF_DEVICE_GPU)
        failures += fail_in_turn(given, NULL, (digest){COPIED, 0}, &refusals);
    sheaf_context_destroy(cpu);
    printf("allocations: %" PRId64 " failed in %" PRId64 " scenes, and %" PRId64
           " calls were refused\n",
           failures, given->scenes, refusals);
}

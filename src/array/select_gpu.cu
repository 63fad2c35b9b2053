/* The GPU forms of selecting and expanding. They need only the one-pass kernel, and expanding that
 * for segments. */
#include "array/array.h"
#include "core/launch.cuh"
#include "sheaf/producer.h"

/* An item costs so little that tiles are as large as the stage allows. */
template <class Tested, class Record, sheaf_selected SELECTED>
struct selection : sheaf_detail::kind<sheaf_selection, Record> {
    static constexpr bool SIZED = true, FILTER = true, EAGER = true;
    static constexpr unsigned SHORT = 1;
    static constexpr unsigned STAGE_BYTES = 4096;
    static constexpr int ROUNDS = sizeof(Record) <= 4 ? 32 : 16;
    static constexpr int GROUP = sizeof(Record) + sizeof(Tested) <= 8 ? 16 : 8;

    SHEAF_INLINE int64_t count(int64_t i, const sheaf_selection *in) {
        return sheaf_keeps(&in->keying, ((const Tested *)in->tested)[i], sizeof(Tested));
    }

    SHEAF_INLINE Record make(int64_t i, int64_t, const sheaf_selection *in) {
        if (SELECTED == SHEAF_INDICES)
            return (Record)i;
        return ((const Record *)(SELECTED == SHEAF_TESTED ? in->tested : in->values))[i];
    }
};

SHEAF_INLINE int64_t count_of(int64_t i, const sheaf_expansion *in) {
    return sheaf_value_at(in->counts, in->counts_type, i).i;
}

SHEAF_INLINE int64_t index_of(int64_t i, int64_t, const sheaf_expansion *) {
    return i;
}

template <class T>
SHEAF_INLINE T repeat(int64_t i, int64_t, const sheaf_expansion *in) {
    return ((const T *)in->values)[i];
}

template <class T, auto Make = repeat<T>>
using expansion = sheaf_detail::sized<sheaf_expansion, T, count_of, Make>;

/* For 32-bit counts where most values are wanted. Read as unsigned, a negative count is still out
 * of range. */
template <class T>
struct dense_expansion : sheaf_detail::kind<sheaf_expansion, T, sizeof(T) <= 4 ? 8 : 4> {
    static constexpr bool SIZED = true, EAGER = true;

    SHEAF_INLINE int64_t count(int64_t i, const sheaf_expansion *in) {
        return ((const uint32_t *)in->counts)[i];
    }

    SHEAF_INLINE T make(int64_t i, int64_t j, const sheaf_expansion *in) {
        return repeat<T>(i, j, in);
    }
};

template <class P>
static __global__ void __launch_bounds__(SHEAF_TILE_THREADS_, SHEAF_PRODUCER_BLOCKS)
    collect_tiles(const __grid_constant__ sheaf_job_ job,
                  const __grid_constant__ typename P::data data) {
    sheaf_detail::one_pass<P>(job, data);
}

/* The engine knows of only one input to prefetch, which is the counts. */
template <class T>
static __global__ void __launch_bounds__(SHEAF_TILE_THREADS_, SHEAF_PRODUCER_BLOCKS)
    expand_dense_tiles(const __grid_constant__ sheaf_job_ job,
                       const __grid_constant__ sheaf_expansion data) {
    sheaf_detail::prefetch_ahead((const T *)data.values + job.first, sizeof(T), job.items,
                                 job.device_items, job.tile_items, job.ahead);
    sheaf_detail::one_pass<dense_expansion<T>>(job, data);
}

template <class P>
static __global__ void __launch_bounds__(SHEAF_TILE_THREADS_)
    expand_segments(const __grid_constant__ sheaf_job_ job,
                    const __grid_constant__ sheaf_expansion data) {
    sheaf_detail::fill_segment<P>(job, data);
}

template <class P, auto Tiles>
static int launch_expansion(const sheaf_producer *self, int kernel, const sheaf_job_ *job,
                            const void *data, unsigned blocks, void *stream) {
    return sheaf_detail::launch<sheaf_expansion, Tiles, expand_segments<P>>(
        self, kernel == SHEAF_SEGMENTS_, job, data, blocks, stream);
}

/* With a record for each sector of the values, all are read anyway. */
template <class T>
static int launch_repeats(const sheaf_producer *self, int kernel, const sheaf_job_ *job,
                          const void *data, unsigned blocks, void *stream) {
    constexpr int64_t SECTOR = 32;
    bool dense = sheaf_type_size(((const sheaf_expansion *)data)->counts_type) == 4 &&
                 job->capacity >= job->items / (SECTOR / (int64_t)sizeof(T));
    auto launch = dense ? launch_expansion<expansion<T>, expand_dense_tiles<T>>
                        : launch_expansion<expansion<T>, collect_tiles<expansion<T>>>;
    return launch(self, kernel, job, data, blocks, stream);
}

template <class... P>
static void use_one_of(int which, sheaf_producer *producer) {
    const decltype(producer->on_gpu) launchers[] = {
        sheaf_detail::launch<sheaf_selection, collect_tiles<P>>...};
    const uint32_t rounds[] = {P::ROUNDS...};
    producer->on_gpu = launchers[which];
    producer->form.rounds = rounds[which];
}

template <class... T>
static void use_selection(sheaf_selected selected, int size_place, sheaf_producer *producer) {
    if (selected == SHEAF_TESTED)
        use_one_of<selection<T, T, SHEAF_TESTED>...>(size_place, producer);
    else if (selected == SHEAF_INDICES)
        use_one_of<selection<T, int64_t, SHEAF_INDICES>...>(size_place, producer);
    else
        use_one_of<selection<uint8_t, T, SHEAF_MASKED>...>(size_place, producer);
}

void sheaf_selection_on_gpu(const sheaf_selection *selection, sheaf_producer *producer) {
    use_selection<uint8_t, uint16_t, uint32_t, uint64_t>(selection->selected, selection->size_place,
                                                         producer);
}

void sheaf_expansion_on_gpu(const sheaf_expansion *given, sheaf_producer *producer) {
    using numbering = expansion<int64_t, index_of>;
    const decltype(producer->on_gpu) launchers[] = {
        launch_repeats<uint8_t>, launch_repeats<uint16_t>, launch_repeats<uint32_t>,
        launch_repeats<uint64_t>, launch_expansion<numbering, collect_tiles<numbering>>};
    producer->on_gpu = launchers[given->size_place];
    producer->form.rounds = SHEAF_ROUNDS_(producer->form.record_bytes);
    producer->form.is_sized = true;
}

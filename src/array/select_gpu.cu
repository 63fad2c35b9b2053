/* The GPU forms of selecting and expanding. They need only the one-pass kernel. */
#include "array/array.h"
#include "core/launch.cuh"
#include "sheaf/producer.h"

/* An item costs so little that tiles are as large as the stage allows. */
template <class Tested, class Record, sheaf_selected SELECTED>
struct selection : sheaf_detail::kind<sheaf_selection, Record> {
    static constexpr bool SIZED = true, FILTER = true;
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

template <class T>
SHEAF_INLINE T repeat(int64_t i, int64_t, const sheaf_expansion *in) {
    return ((const T *)in->values)[i];
}

template <class T, auto Make = repeat<T>>
using expansion = sheaf_detail::sized<sheaf_expansion, T, sheaf_expansion_count, Make>;

template <class P>
static __global__ void __launch_bounds__(SHEAF_TILE_THREADS_, SHEAF_PRODUCER_BLOCKS)
    collect_tiles(const __grid_constant__ sheaf_job_ job,
                  const __grid_constant__ typename P::data data) {
    sheaf_detail::one_pass<P>(job, data);
}

template <class... P>
static void use_one_of(int which, sheaf_producer *producer) {
    const decltype(producer->on_gpu) launchers[] = {
        sheaf_detail::launch<typename P::data, collect_tiles<P>>...};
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

void sheaf_selection_on_gpu(sheaf_selected selected, int size_place, sheaf_producer *producer) {
    use_selection<uint8_t, uint16_t, uint32_t, uint64_t>(selected, size_place, producer);
}

void sheaf_expansion_on_gpu(int size_place, sheaf_producer *producer) {
    use_one_of<expansion<uint8_t>, expansion<uint16_t>, expansion<uint32_t>, expansion<uint64_t>,
               expansion<int64_t, sheaf_expansion_index>>(size_place, producer);
}

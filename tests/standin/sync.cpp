/* Barriers and warp operations. As on a GPU, neither waits for a thread that has ended. */
#include "scheduler.h"
#include "shared_memory.h"

namespace standin {
namespace {

/* One warp operation in this many lets other warps run, which costs more than staying. */
constexpr unsigned WARP_CHANGE_ODDS = 8;
/* The most turns that a lane waits in __activemask for others to join it. */
constexpr unsigned MAX_PATIENCE = 128;
constexpr uint64_t GARBAGE_WORD = 0x0101010101010101U * GARBAGE;

template <class Visit>
void for_each_lane(unsigned lanes, Visit visit) {
    for (; lanes; lanes &= lanes - 1)
        visit(__builtin_ctz(lanes));
}

bool open_barrier_if_full(block &owner) {
    if (owner.arrived == 0 || owner.arrived != (int)owner.alive)
        return false;
    owner.outcome = {owner.yes, owner.arrived};
    owner.arrived = owner.yes = 0;
    for (warp &lanes : owner.warps)
        wake(owner, lanes, lanes.alive);
    return true;
}

uint64_t combine(warp_op op, uint64_t a, uint64_t b) {
    switch (op) {
    case warp_op::add:
        return a + b;
    case warp_op::min:
        return min((int64_t)a, (int64_t)b);
    case warp_op::max:
        return max((int64_t)a, (int64_t)b);
    case warp_op::bit_and:
        return a & b;
    case warp_op::bit_xor:
        return a ^ b;
    default:
        return a | b;
    }
}

void answer(request *requests, unsigned group) {
    const request &first = requests[__builtin_ctz(group)];
    if (first.op == warp_op::shuffle) {
        for_each_lane(group, [=](int i) {
            const unsigned source = requests[i].source;
            requests[i].result = group >> source & 1 ? requests[source].value : GARBAGE_WORD;
        });
    } else if (first.op == warp_op::match) {
        for_each_lane(group, [=](int i) {
            uint64_t equal = 0;
            for_each_lane(group, [&](int j) {
                equal |= uint64_t(requests[j].value == requests[i].value) << j;
            });
            requests[i].result = equal;
        });
    } else {
        uint64_t all = first.value;
        for_each_lane(group & (group - 1),
                      [&](int i) { all = combine(first.op, all, requests[i].value); });
        for_each_lane(group, [=](int i) { requests[i].result = all; });
    }
}

/* Completes the operation that `lane` waits in, if all that it names have asked for the same. */
bool complete_if_met(block &owner, warp &lanes, unsigned lane) {
    const request &mine = lanes.requests[lane];
    const unsigned group = mine.mask & lanes.alive;
    if (group & ~lanes.meeting)
        return false;
    bool agreed = true;
    for_each_lane(group, [&](int i) {
        agreed &= lanes.requests[i].op == mine.op && lanes.requests[i].mask == mine.mask;
    });
    if (!agreed)
        return false;
    answer(lanes.requests, group);
    lanes.meeting &= ~group;
    wake(owner, lanes, group);
    return true;
}

} // namespace

votes block_barrier(bool vote, site where) {
    block &owner = *running->in_block;
    if (owner.arrived++ == 0)
        owner.barrier = where;
    else if (where.line != owner.barrier.line || std::strcmp(where.file, owner.barrier.file) != 0)
        fail([&] {
            return "divergent barrier: threads of one block are at " + describe(owner.barrier) +
                   " and at " + describe(where);
        });
    owner.yes += vote;
    if (open_barrier_if_full(owner))
        yield();
    else
        wait(where, false);
    return owner.outcome;
}

uint64_t warp_meet(warp_op op, unsigned mask, uint64_t value, unsigned source, site where) {
    const thread &self = *running;
    warp &lanes = *self.in_warp;
    if (!(mask >> self.lane & 1))
        fail([&] {
            return "wrong mask: lane " + std::to_string(self.lane) + " is not in its own mask at " +
                   describe(where);
        });
    request &mine = lanes.requests[self.lane];
    mine = {op, mask, source, op == warp_op::ballot ? value << self.lane : value, 0};
    lanes.meeting |= 1U << self.lane;
    if (!complete_if_met(*self.in_block, lanes, self.lane))
        wait(where, true);
    else if (random_below(WARP_CHANGE_ODDS) == 0)
        poll();
    else
        yield_in_warp();
    return mine.result;
}

/* Lanes linger here for a random time. The first to lose patience takes along all that are at the
 * same place in the machine code. */
unsigned active_lanes() {
    warp &lanes = *running->in_warp;
    const unsigned self = 1U << running->lane;
    request &mine = lanes.requests[running->lane];
    mine.value = (uintptr_t)__builtin_return_address(0);
    lanes.gathering |= self;
    for (unsigned turns = random_below(MAX_PATIENCE) >> random_below(4);
         turns && lanes.gathering & self && lanes.ready & ~lanes.gathering; turns--)
        yield_in_warp();
    if (lanes.gathering & self) {
        unsigned group = 0;
        for_each_lane(lanes.gathering, [&](int i) {
            group |= unsigned(lanes.requests[i].value == mine.value) << i;
        });
        for_each_lane(group, [&](int i) { lanes.requests[i].result = group; });
        lanes.gathering &= ~group;
    }
    return (unsigned)mine.result;
}

void release_waiters(thread &ended) {
    warp &lanes = *ended.in_warp;
    for_each_lane(lanes.meeting, [&](int i) {
        if (lanes.meeting >> i & 1)
            complete_if_met(*ended.in_block, lanes, i);
    });
    open_barrier_if_full(*ended.in_block);
}

} // namespace standin

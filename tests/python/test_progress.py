"""sheaf.progress. Each search would take minutes, and is stopped by its callback."""

import sys

import numpy as np
import pytest

import sheaf

POINTS = np.random.default_rng(1).random((300_000, 24), "f4")


class Enough(Exception):
    pass


def long_search():
    with pytest.raises(Enough):
        sheaf.radius_counts(POINTS, 1.2, threads=2)


def test_a_callback_sees_the_pass_advance_and_can_stop_it():
    seen = []

    def note(done, total):
        seen.append((done, total))
        if len(seen) > 1 and seen[-2][1] == total and seen[-2][0] < done:
            raise Enough

    with pytest.raises(Enough), sheaf.progress(note):
        sheaf.radius_counts(POINTS, 1.2, threads=2)
    assert all(0 <= done <= total for done, total in seen)
    assert sheaf.radius_counts([0, 1], 1).tolist() == [2, 2]


def test_a_bar_is_moved_and_ends_full():
    class Bar:
        n, total, updates = 0, None, 0

        def update(self, steps):
            self.n += steps
            self.updates += 1
            if self.updates == 2:
                raise Enough

    bar = Bar()
    with sheaf.progress(bar):
        long_search()
        assert bar.n < bar.total
    assert bar.n == bar.total


def test_the_outer_block_takes_over_again_and_none_is_held_afterwards():
    def stop(done, total):
        if done < total:
            raise Enough

    inner, references = [], sys.getrefcount(stop)
    with sheaf.progress(stop):
        with sheaf.progress(lambda *step: inner.append(step)):
            pass
        long_search()
    assert not inner and sys.getrefcount(stop) == references


def test_something_else_is_refused():
    with pytest.raises(TypeError, match="tqdm"), sheaf.progress(3):
        pass

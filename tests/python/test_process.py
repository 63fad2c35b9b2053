"""Threads, signals, forks and memory."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from brute import listed, run_python, within

import sheaf

# Each would take hours, so the test ends only if the GIL is released and the signal is heeded.
ENDLESS = {
    "count": "tree.radius_counts(0.6, half=True)",
    "pairs": "tree.pair_counts(np.linspace(0, 1, 4000))",
    "chunks": "next(tree.radius_chunks(0.6, half=True))",
    "collect": "sheaf.collect(SOURCE, 2**38, 'i8', {'x': 0.5})",
}


@pytest.mark.parametrize("work", ENDLESS)
def test_ctrl_c_stops_a_long_call(work):
    code = f"""
        import os, signal, threading
        SOURCE = '''SHEAF_PURE void produce(int64_t i, const Data *in, Emitter *out) {{
            sheaf_emit_if(out, sin(i * in->x) + cos(i) > 2, i);
        }}'''
        signal.signal(signal.SIGINT, signal.default_int_handler)
        tree = sheaf.Tree(np.random.default_rng(0).random((3_000_000, 3), "f4"), threads=2)
        sheaf.collect(SOURCE, 1, "i8", {{"x": 0.5}})
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {ENDLESS[work]}
        except KeyboardInterrupt:
            print(tree.radius_counts(2, [0, 0, 0]))
    """
    assert run_python(code) == "[3000000]\n"


def test_threads_share_a_tree(rng):
    points = rng.random((400, 3))
    tree = sheaf.Tree(points)
    radii = rng.random(40) / 4
    with ThreadPoolExecutor(8) as pool:
        found = pool.map(lambda r: listed(tree.radius(r, sort="index")), radii)
    assert list(found) == [within(points, r) for r in radii]


def test_a_forked_child_searches_with_the_parents_tree():
    code = """
        import os, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        tree = sheaf.Tree(np.random.default_rng(0).random((50_000, 3)), threads=4)
        rows = tree.radius(0.03)
        if not os.fork():
            print(np.array_equal(tree.radius(0.03).indices, rows.indices))
        else:
            print(os.wait()[1])
    """
    assert run_python(code) == "True\n0\n"


def test_a_forked_child_cannot_go_on_with_its_parents_iterator():
    code = """
        import os, signal, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        tree = sheaf.Tree(np.zeros(1000))
        chunks, untouched = (tree.radius_chunks(1, budget=100_000) for _ in range(2))
        first, _ = next(chunks), next(untouched)
        if not os.fork():
            signal.alarm(30)
            try:
                next(chunks)
            except RuntimeError as error:
                print("forked" in str(error))
            untouched.close()
            print(sum(len(rows.indices) for rows in tree.radius_chunks(1, budget=100_000)))
        else:
            print(os.wait()[1], len(first.indices) + sum(len(rows.indices) for rows in chunks))
    """
    assert run_python(code) == "True\n1000000\n0 1000000\n"


ONE_THREAD = {
    "threads": "sheaf.radius(x, 0.03, threads=1).edge_index()",
    "chunks": "next(sheaf.radius_chunks(x, 0.03, threads=1)).edge_index()",
    "padded": "sheaf.radius(x, 0.03, threads=1, edges=True).padded(99)",
    "environment": "os.environ['OMP_NUM_THREADS'] = '1'; sheaf.radius(x, 0.03).edge_index()",
    "workers": "os.environ['OMP_NUM_THREADS'] = '1'; sheaf.KDTree(x).query(x, workers=-1)",
}


@pytest.mark.parametrize("case", ONE_THREAD)
def test_a_limit_of_one_thread_starts_no_other(case):
    code = f"""
        import os, time
        def threads():
            return len(os.listdir("/proc/self/task"))
        x, before = np.random.default_rng(0).random((200_000, 3)), threads()
        {ONE_THREAD[case]}
        for _ in range(100):  # A thread that has been joined may still be listed.
            time.sleep(0.01 if threads() > before else 0)
        print(threads() - before)
    """
    assert run_python(code) == "0\n"


def test_an_unfinished_iterator_holds_the_tree_until_it_is_closed(rng):
    points = rng.random((500, 3))
    tree, threads = sheaf.Tree(points), threading.active_count()
    chunks = tree.radius_chunks(1, budget=10_000)
    first = next(chunks).indices.copy()
    assert listed(tree.radius(0.1, sort="index")) == within(points, 0.1)
    with pytest.raises(RuntimeError, match="being searched"):
        tree.refit(points)
    chunks.close()
    tree.refit(points)
    assert threading.active_count() == threads
    assert (next(tree.radius_chunks(1, budget=10_000)).indices == first).all()


def test_an_iterator_raises_the_librarys_error():
    with pytest.raises(ValueError, match="radius is -1"):
        next(sheaf.radius_chunks([0], -1))


def test_a_program_ends_with_an_iterator_unfinished():
    code = """
        chunks = sheaf.radius_chunks(np.zeros(3000), 1, budget=100_000)
        print(next(chunks).totals.needed)
    """
    assert run_python(code) == "9000000\n"


def test_a_program_ends_while_daemon_threads_search():
    code = """
        import collections, itertools, sys, threading, time
        class Lingering:
            def __del__(self, sleep=time.sleep):
                sleep(0.15)  # While the interpreter ends, long enough for a look at signals.
        sys.modules["lingering"] = Lingering()
        tree = sheaf.Tree(np.random.default_rng(0).random((50_000, 3)), threads=1)
        for edges in [0.001], np.linspace(0, 1, 4000):  # Short calls, and long ones.
            calls = map(tree.pair_counts, itertools.repeat(edges))
            threading.Thread(target=collections.deque, args=(calls, 0), daemon=True).start()
        time.sleep(0.02)
    """
    assert run_python(code) == ""


@pytest.mark.parametrize("points", [10, 3000])
def test_a_program_ends_while_daemon_threads_iterate(points):
    code = f"""
        import itertools, sys, threading, time
        class Lingering:
            def __del__(self, sleep=time.sleep):
                sleep(0.05)
        sys.modules["lingering"] = Lingering()
        def iterate():
            for cloud in itertools.repeat(np.zeros({points})):
                chunks = sheaf.radius_chunks(cloud, 1, budget=100_000)
                assert sum(len(rows.indices) for rows in chunks) == len(cloud) ** 2
        for _ in range(8):
            threading.Thread(target=iterate, daemon=True).start()
        time.sleep(0.05)
    """
    assert run_python(code) == ""


def test_dropped_results_go_back_to_the_system():
    code = """
        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * 4096 >> 20
        before = resident()
        rows = sheaf.radius(np.zeros(10_000), 1)
        print(resident() - before > 380)
        offsets = rows.offsets  # It must not keep the indices.
        del rows
        for _ in range(3000):
            sheaf.radius(np.zeros(100), 1, distances=True)
        print(resident() - before < 20)
    """
    assert run_python(code) == "True\nTrue\n"


def test_importing_sheaf_loads_nothing_that_is_slow_to_load():
    code = """
import sys, numpy
before = set(sys.modules)
import sheaf
slow = "subprocess tempfile zipfile pathlib logging scipy sklearn torch cupy ase PIL laszip"
assert not (loaded := (set(sys.modules) - before) & set(slow.split())), loaded
"""
    subprocess.run([sys.executable, "-B", "-c", code], check=True)

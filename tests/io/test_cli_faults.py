"""A rerun into a folder or a file, with an error or a signal at each system call that changes the disk.

strace injects the faults into the run that it starts. The test skips where that is not possible.
"""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import time

from support import SKIPPED, CliTest, main, save_cloud, sheaf_command, snapshot

RENAMES = "?renameat,?renameat2"
# LeakSanitizer cannot work in a process that is being traced.
ENVIRONMENT = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}


def visible(files):
    return {name: data for name, data in files.items() if not name.startswith(".")}


class Folder(CliTest):
    """The new rows have counts.npy too, which alone would look like a finished result."""

    output, last = "out", "offsets.npy"
    earlier = "-r 0.2 --distances"
    rerun = "-r 0.3 --sort index --cap 4"

    def arguments(self, flags, cloud="cloud.npy"):
        return [cloud, *flags.split(), "-o", self.output]

    def setUp(self):
        super().setUp()
        self.out = self.dir / "out"
        self.out.mkdir()
        (self.out / "notes.txt").write_text("mine")
        self.succeed(*self.arguments(self.rerun))
        self.new = snapshot(self.out)
        self.succeed(*self.arguments(self.earlier))
        self.old = snapshot(self.out)

    def traced(self, calls, fault, follow):
        """Puts the earlier result back, and gives the command that reruns with the fault."""
        shutil.rmtree(self.out)
        self.out.mkdir()
        for name, data in self.old.items():
            (self.out / name).write_bytes(data)
        flags = ["-o", "trace", "-e", f"trace={calls}", "-e", f"inject={calls}:{fault}"]
        rerun = sheaf_command("radius", *self.arguments(self.rerun))
        return ["strace", *flags, *["-f"] * follow, *rerun]

    def each_run(self, calls, fault, follow=False):
        """Yields a run with the fault at the first of the calls, then at the second, and so on."""
        for when in itertools.count(1):
            command = self.traced(calls, f"{fault}:when={when}", follow)
            run = self.run_program(command, env=ENVIRONMENT)
            trace = (self.dir / "trace").read_text()
            if not any(sign in trace for sign in ("INJECTED", "SIGKILL", "SIGINT", "SIGTERM")):
                self.assertGreater(when, 1, f"the run makes no call of {calls}")
                return
            yield run

    def assert_next_run_finds(self, *results):
        self.assert_refused(
            self.radius(*self.arguments(self.rerun, "missing.npy")), 1, "missing.npy"
        )
        self.assertTrue(snapshot(self.out) in results)

    def test_a_full_disk_leaves_the_earlier_result(self):
        for calls in ("mkdirat", "write", "pwrite64", "fsync", RENAMES):
            for run in self.each_run(calls, "error=ENOSPC", follow=True):
                # Calls are counted in each process, so the way back may meet the fault too.
                if run.returncode:
                    self.assertIn("No space left", run.stderr)
                    if calls != RENAMES:
                        self.assertEqual(snapshot(self.out), self.old)
                self.assert_next_run_finds(self.old if run.returncode else self.new)

    def test_a_signal_either_stops_the_run_without_trace_or_lets_it_finish(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            for calls in ("mkdirat", "write", "pwrite64", "fsync", "unlinkat", "wait4"):
                for run in self.each_run(calls, f"signal={number.name}"):
                    self.assertIn(run.returncode, (0, -number))
                    self.assertEqual(snapshot(self.out), self.old if run.returncode else self.new)

    def test_sigkill_leaves_one_whole_result(self):
        for calls in ("mkdirat", "write", "pwrite64", "fsync", "unlinkat", "wait4"):
            for _ in self.each_run(calls, "signal=SIGKILL"):
                left = visible(snapshot(self.out))
                self.assertTrue(left in (self.old, self.new))
                self.assert_next_run_finds(left)

    def test_a_swap_cut_off_at_any_step_mixes_nothing_and_is_undone_by_the_next_run(
        self,
    ):
        for _ in self.each_run(RENAMES, "signal=SIGKILL", follow=True):
            self.assert_whole_or_unfinished()
            self.assert_next_run_finds(self.old)

    def assert_whole_or_unfinished(self):
        left = visible(snapshot(self.out))
        self.assertTrue(any(left.items() <= run.items() for run in (self.old, self.new)))
        self.assertTrue(self.last not in left or left in (self.old, self.new))

    def test_sigkill_to_the_whole_group_does_not_cut_the_swap_off(self):
        strace, *rest = self.traced(RENAMES, "delay_enter=100000", follow=True)
        # With -DD strace stays out of the group, and the process started here is sheaf itself.
        options = {"cwd": self.dir, "env": ENVIRONMENT, "stdout": subprocess.PIPE}
        with subprocess.Popen([strace, "-DD", *rest], start_new_session=True, **options) as run:
            while (self.out / self.last).exists() and run.poll() is None:
                time.sleep(0.005)
            os.killpg(run.pid, signal.SIGKILL)
            run.communicate()
        self.assertEqual(visible(snapshot(self.out)), self.new)


class File(Folder):
    output, last = "out/result.csv", "result.csv"
    # Signals are handled by the same code, and these two take longest.
    test_a_signal_either_stops_the_run_without_trace_or_lets_it_finish = None
    test_sigkill_to_the_whole_group_does_not_cut_the_swap_off = None


class Direct(CliTest):
    def rerun(self, *faults):
        """Gives the calls that were made, and the files."""
        strace = ["strace", "-o", "trace", "-e", "trace=fcntl,pwrite64", *faults]
        radius = sheaf_command("radius", "p.npy", "-r=inf", "--distances", "-o=out")
        run = self.run_program(strace + radius, env=ENVIRONMENT)
        self.assertEqual(run.returncode, 0, run.stderr)
        return (self.dir / "trace").read_text(), snapshot(self.dir / "out")

    def test_a_file_system_may_refuse_direct_writes(self):
        save_cloud(self.dir / "p.npy", [[i] for i in range(2200)], dims=1)
        trace, whole = self.rerun()
        before = trace[: trace.index("O_DIRECT")]
        for call, when in (
            ("fcntl", before.count("fcntl")),
            ("pwrite64", before.count("pwrite") + 1),
        ):
            trace, files = self.rerun("-e", f"inject={call}:error=EINVAL:when={when}")
            self.assertIn("INJECTED", trace)
            self.assertTrue(files == whole)


def can_inject():
    probe = ["strace", "-e", "inject=fsync:error=EIO", "true"]
    return shutil.which("strace") and not subprocess.call(probe, stderr=subprocess.DEVNULL)


if __name__ == "__main__":
    if not can_inject():
        print("skipped: needs strace, and the right to trace a child")
        sys.exit(SKIPPED)
    main()

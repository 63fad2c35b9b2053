"""A GPU that is full, or that the build cannot use. The program is built for the CUDA stand-in."""

import json
import os

from support import CliTest, load_array, main, program

# Enough for auto to start a context, and too little for either search.
ENVIRONMENT = {**os.environ, "SHEAF_STANDIN_MEMORY": str(130 << 20)}


class FullGpu(CliTest):
    def search(self, points, command, *flags, **machine):
        """On one thread, so that auto finds the work worth a GPU."""
        (self.dir / "line.txt").write_text("".join(f"{x}\n" for x in range(points)))
        line = [program(1), command, "line.txt", "--threads=1", "--json", *flags]
        return self.run_program(line, env=ENVIRONMENT | machine)

    def moved(self, run):
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        report = json.loads(run.stdout)
        self.assertEqual((report["device"], report["no_gpu"]), ("cpu", "it ran out of memory"))
        return report

    def test_auto_moves_to_the_cpu_when_the_rows_do_not_fit(self):
        self.assertEqual(self.moved(self.search(10_000, "radius", "-r=inf"))["pairs"], 10**8)

    def test_auto_moves_to_the_cpu_when_the_tree_does_not_fit(self):
        points = 4_000_000
        self.moved(self.search(points, "cluster", "-r=0.5", "-o=out"))
        self.assertTrue(load_array(self.dir / "out/labels.npy")[1] == list(range(points)))

    def test_a_gpu_that_was_asked_for_fails(self):
        self.assert_refused(self.search(10_000, "radius", "-r=inf", "--device=gpu"), 1, "memory")

    def test_auto_says_why_it_passed_over_a_gpu_and_so_does_the_refusal(self):
        for machine, words in (
            ({"SHEAF_STANDIN_DRIVER": "12040"}, ("only CUDA 12.4", "CUDA 13", "driver 580")),
            ({"SHEAF_STANDIN_NO_CODE": "1"}, ("host stand-in", "CUDAARCHS=")),
        ):
            report = json.loads(self.search(10_000, "radius", "-r=inf", **machine).stdout)
            self.assertEqual(report["device"], "cpu")
            run = self.search(10, "radius", "-r=1", "--device=gpu", **machine)
            self.assert_refused(run, 1, report["no_gpu"], *words)

    def test_auto_has_nothing_to_say_on_a_machine_with_no_driver(self):
        run = self.search(10_000, "radius", "-r=inf", SHEAF_STANDIN_DRIVER="0")
        self.assertNotIn("no_gpu", json.loads(run.stdout))
        run = self.search(10, "radius", "-r=1", "--device=gpu", SHEAF_STANDIN_DRIVER="0")
        self.assert_refused(run, 1, "no NVIDIA driver", "driver 580")


if __name__ == "__main__":
    main()

"""A GPU that runs out of memory. The program is the command built for the CUDA stand-in."""

import json
import os

from support import CliTest, load_array, main, program

# Enough for auto to start a context, and too little for either search.
ENVIRONMENT = {**os.environ, "SHEAF_STANDIN_MEMORY": str(130 << 20)}


class FullGpu(CliTest):
    def search(self, points, command, *flags):
        """On one thread, so that auto finds the work worth a GPU."""
        (self.dir / "line.txt").write_text("".join(f"{x}\n" for x in range(points)))
        line = [program(1), command, "line.txt", "--threads=1", "--json", *flags]
        return self.run_program(line, env=ENVIRONMENT)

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


if __name__ == "__main__":
    main()

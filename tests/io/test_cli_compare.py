"""sheaf compare, sheaf devices and --device auto.

Arguments: the binary, and cpu to hide every GPU or gpu to need one.
"""

import json
import math
import os
import subprocess
import sys
from xml.etree import ElementTree

from support import SKIPPED, CliTest, main, program, random_points, save_cloud

HAS_GPU = sys.argv[2] == "gpu"
STRATEGIES = ["append", "reserve", "two-pass", "speculative", "single-pass"]


class Devices(CliTest):
    def sheaf(self, *arguments):
        return self.run_program([program(1), *arguments])

    def compare(self, *arguments):
        return self.succeed("cloud.npy", "--threads=2", *arguments, command="compare")

    def pairs_within(self, radius):
        return sum(math.dist(p, q) <= radius for p in self.points for q in self.points)

    def chart_texts(self):
        return list(ElementTree.parse(self.dir / "t.svg").getroot().itertext())

    def test_devices_lists_each_gpu_or_says_why_there_is_none(self):
        report = self.succeed(command="devices")
        self.assertEqual(report["cpu"]["threads"], len(os.sched_getaffinity(0)))
        self.assertEqual(bool(report["gpus"]), HAS_GPU)
        said = report["gpus"][0]["name"] if HAS_GPU else report["no_gpu"]
        self.assertIn(said, self.sheaf("devices").stdout)
        self.assert_refused(self.sheaf("devices", "cloud.npy"), 2, "unexpected")

    def test_every_way_is_timed_and_drawn(self):
        report = self.compare("-r", "0.2", "--plot", "t.svg")
        self.assertEqual(report["pairs"], self.pairs_within(0.2))
        rows = report["rows"]
        self.assertEqual(
            [(row["device"], row["tree"], row["threads"]) for row in rows[:3]],
            [("cpu", "kd", 1), ("cpu", "kd", 2), ("cpu", "curve", 2)],
        )
        self.assertEqual([row["strategy"] for row in rows[3:8]], STRATEGIES * HAS_GPU)
        self.assertEqual([row["tree"] for row in rows[8:]], ["curve"] * HAS_GPU)
        for row in rows:
            parts = [row[f"{part}_seconds"] for part in ("build", "search", "transfer")]
            self.assertAlmostEqual(sum(parts), row["seconds"], 5)
            on_device = row["seconds"] / (row["seconds"] - row["transfer_seconds"])
            self.assertAlmostEqual(row["speedup_on_device"] / row["speedup"] / on_device, 1, 1)
            self.assertGreater(row["memory_bytes"], 4 * report["pairs"])
            self.assertIn(row["name"], self.chart_texts())

    def test_boxes_are_compared_too(self):
        (self.dir / "b.csv").write_text("0,0,0,1,1,1\n0,-inf,0,0.5,inf,1\n2,2,2,3,3,3\n")
        inside = 200 + sum(x <= 0.5 for x, _, _ in self.points)
        self.assertEqual(self.compare("--boxes", "b.csv")["pairs"], inside)
        both = self.sheaf("compare", "cloud.npy", "--boxes", "b.csv", "-r", "1")
        self.assert_refused(both, 2, "--boxes", "-r")

    def test_an_empty_cloud_has_empty_rows(self):
        save_cloud(self.dir / "cloud.npy", [])
        for flags in [], ["--sweep"]:
            self.assertEqual(self.compare("-r", "1", *flags)["pairs"], 0)

    def test_a_sweep_takes_pieces_as_dense_as_the_whole(self):
        line = [[i * 7 % 500] for i in range(500)]
        save_cloud(self.dir / "cloud.npy", [*line, *[[math.nan]] * 900], dims=1)
        report = self.compare("-r", "1", "--sweep", "--plot", "t.svg")
        self.assertEqual([size["points"] for size in report["sweep"]], [100, 300, 1400])
        for size in report["sweep"][:2]:
            self.assertAlmostEqual(size["pairs"] / size["points"], 3, delta=0.2)
        self.assertEqual(len(report["rows"]), 5 if HAS_GPU else 3)
        self.assertIn(report["rows"][-1]["name"], self.chart_texts())
        said = self.sheaf("compare", "cloud.npy", "-r", "1", "--sweep").stdout
        self.assertIn("With CUDA to start" if HAS_GPU else "no usable GPU", said)

    def test_the_device_flag_leaves_the_gpu_out_or_requires_it(self):
        self.assertEqual(len(self.compare("-r", "0", "--device=cpu")["rows"]), 3)
        run = self.sheaf("compare", "cloud.npy", "-r", "0", "--device=gpu")
        if HAS_GPU:
            self.assertIn("answers are identical", run.stdout)
        else:
            self.assert_refused(run, 1, "--device gpu", "no usable GPU")

    def test_auto_starts_the_gpu_only_for_work_that_repays_it(self):
        save_cloud(self.dir / "cloud.npy", random_points(12000, seed=2))

        def chosen(line):
            command, *flags = line.split()
            return self.succeed("cloud.npy", *flags, command=command)["device"]

        large = "gpu" if HAS_GPU else "cpu"
        self.assertEqual(chosen("paircount --edges=9 --threads=1"), large)
        self.assertEqual(chosen("paircount --edges=9 --threads=16"), "cpu")
        self.assertEqual(chosen("paircount --edges=0.01 --threads=1"), "cpu")
        for whole_nodes in "radius --count", "radius --cap=4", "cluster":
            self.assertEqual(chosen(f"{whole_nodes} -r=9 --threads=1"), "cpu")


if __name__ == "__main__":
    if HAS_GPU:
        found = json.loads(subprocess.check_output([program(1), "devices", "--json"]))
        if not found["gpus"] or not found["gpus"][0]["usable"]:
            print("skipped: no usable GPU")
            sys.exit(SKIPPED)
    else:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    main()

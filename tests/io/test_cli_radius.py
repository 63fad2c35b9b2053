"""The answers, reports and refusals of `sheaf radius`."""

import itertools
import math
import os

from support import CliTest, load_array, main, program, random_points, save_cloud


def brute_force(points, queries, radius, skip_self=False):
    """For each query, its (distance, index) pairs in order of index."""
    rows = []
    for i, query in enumerate(queries):
        rows.append([])
        for j, point in enumerate(points):
            total = 0.0
            for a, b in zip(query, point):
                total += (a - b) * (a - b)
            finite = all(map(math.isfinite, query + point))
            if finite and total <= radius * radius and not (skip_self and i == j):
                rows[-1].append((math.sqrt(total), j))
    return rows


class Answers(CliTest):
    def assert_saved(self, report, rows, distances=False):
        lengths = [len(row) for row in rows]
        entries = [entry for row in rows for entry in row]
        expected = {
            "offsets.npy": ("<i8", [0, *itertools.accumulate(lengths)]),
            "indices.npy": ("<i4", [index for _, index in entries]),
        }
        if distances:
            expected["distances.npy"] = ("<f8", [distance for distance, _ in entries])
        saved = {path.name: load_array(path) for path in (self.dir / "out").iterdir()}
        self.assertTrue(saved == expected)
        self.assertEqual(report["pairs"], len(entries))
        self.assertEqual(report["max_row"], max(lengths, default=0))

    def test_rows_sorted_by_index_match_brute_force_with_either_tree(self):
        rows = brute_force(self.points, self.points, 0.2)
        for tree in ("kd", "curve"):
            flags = f"-r 0.2 --sort index --tree {tree} --threads 3 -o out"
            report = self.succeed("cloud.npy", *flags.split())
            self.assert_saved(report, rows)
            self.assertEqual((report["tree"], report["threads"]), (tree, 3))

    def test_every_strategy_gives_the_same_rows_and_is_reported(self):
        rows = brute_force(self.points, self.points, 0.2)
        strategies = ["append", "reserve", "two-pass", "speculative", "single-pass"]
        for asked in ["auto", *strategies]:
            flags = f"-r 0.2 --sort index --strategy {asked} --threads 3 -o out"
            report = self.succeed("cloud.npy", *flags.split())
            self.assert_saved(report, rows)
            streamed = "two-pass" if asked == "two-pass" else "speculative"
            self.assertEqual(report["strategy"], streamed)
            in_memory = self.succeed("cloud.npy", "-r", "0.2", "--strategy", asked)
            allowed = strategies if asked == "auto" else [asked]
            self.assertIn(in_memory["strategy"], allowed)
            self.assertEqual(in_memory["pairs"], report["pairs"])

    def test_rows_sorted_by_distance_come_with_exact_distances_and_no_self(self):
        flags = "-r=0.2 --sort=distance --distances --no-self -o=out"
        rows = brute_force(self.points, self.points, 0.2, skip_self=True)
        report = self.succeed(*flags.split(), "cloud.npy")
        self.assert_saved(report, [sorted(row) for row in rows], distances=True)

    def test_counts_are_int64_and_come_alone(self):
        counts = [len(row) for row in brute_force(self.points, self.points, 0.2)]
        report = self.succeed("cloud.npy", "-r", "0.2", "--count", "-o", "out")
        self.assertEqual(os.listdir(self.dir / "out"), ["counts.npy"])
        self.assertEqual(load_array(self.dir / "out/counts.npy"), ("<i8", counts))
        self.assertEqual((report["pairs"], report["max_row"]), (sum(counts), max(counts)))

    def test_points_and_queries_that_are_not_finite_keep_their_rows_and_are_counted(
        self,
    ):
        points = [[math.nan, 0], *random_points(50, 2, dims=2), [0, math.inf]]
        queries = [*random_points(9, 3, dims=2), [-math.inf, 0]]
        save_cloud(self.dir / "p.npy", points, dims=2)
        save_cloud(self.dir / "q.npy", queries, dims=2)
        report = self.succeed("p.npy", "--queries", "q.npy", "-r", ".3", "--sort=index", "-o=out")
        self.assert_saved(report, brute_force(points, queries, 0.3))
        counted = [report[key] for key in ("points", "finite", "queries", "finite_queries")]
        self.assertEqual(counted, [52, 50, 10, 9])
        self.assertEqual(report["dims"], 2)
        self.assertIn("52 in 2-D (2 not finite", self.radius("p.npy", "-r", "1").stdout)

    def test_no_points_or_no_queries_give_empty_arrays(self):
        save_cloud(self.dir / "none.npy", [])
        cases = {
            "none.npy": 0,
            "cloud.npy --queries=none.npy": 0,
            "none.npy --queries=cloud.npy": 200,
        }
        for files, rows in cases.items():
            report = self.succeed(*files.split(), "-r", "1", "--distances", "-o", "out")
            self.assert_saved(report, [[]] * rows, distances=True)

    def test_a_total_past_32_bits_is_reported(self):
        save_cloud(self.dir / "same.npy", [[1, 2, 3]] * 65567)
        self.assertEqual(self.succeed("same.npy", "-r", "0", "--count")["pairs"], 4299031489)


class Reports(CliTest):
    def test_json_gives_the_radius_back_exactly(self):
        radii = {
            "0.1": 0.1,
            "0.30000000000000004": 0.1 + 0.2,
            "+1E-3": 0.001,
            "-0": 0,
            "inf": "inf",
        }
        for text, value in radii.items():
            self.assertEqual(self.succeed("cloud.npy", "-r", text)["radius"], value)

    def test_json_names_the_device_and_adds_up_the_time(self):
        report = self.succeed("cloud.npy", "-r", "inf")
        self.assertEqual((report["device"], report["pairs"]), ("cpu", 200 * 200))
        self.assertIn("thread", report["device_name"])
        parts = report["build_seconds"] + report["search_seconds"]
        self.assertAlmostEqual(report["seconds"], parts, delta=2e-6)
        self.assertEqual(os.listdir(self.dir), ["cloud.npy"])

    def test_the_summary_gives_the_totals(self):
        self.assertIn("40000 within 2 (200.0 a row", self.radius("cloud.npy", "-r", "2").stdout)

    def test_a_name_after_two_dashes_is_a_file(self):
        os.rename(self.dir / "cloud.npy", self.dir / "--help.npy")
        self.assertEqual(self.succeed("-r", "0", "--", "--help.npy")["pairs"], 200)


class Refusals(CliTest):
    def test_a_bad_radius_names_the_flag_and_the_cause(self):
        causes = {
            "comma": ["0,5", "1,000.5"],
            "not a number": ["0.5m", "nan", "abc", " 1", "1 ", "0x10", "1e", "."],
            "negative": ["-1", "-inf", "-1e-9"],
            "range": ["1e999", "1e-999"],
            "needs a value": ["", "--json", "-o"],
        }
        for cause, texts in causes.items():
            for text in texts:
                self.assert_refused(self.radius("cloud.npy", "-r", text), 2, "-r:", cause)

    def test_bad_flags_are_named_before_anything_is_read_or_made(self):
        cases = {
            "--threads 0": "--threads: '0'",
            "--threads 1.5": "--threads: '1.5'",
            "--threads -2": "--threads: '-2'",
            "--threads 4294967297": "from 1 to 1024",
            "--tree oct": "--tree: 'oct' is not one of kd|curve",
            "--strategy fast": "--strategy: 'fast' is not one of auto|append|",
            "--sort": "--sort: needs a value",
            "--device gpu": "--device: given twice",
            "-r 2": "-r: given twice",
            "--count=yes": "--count: takes no value",
            "--dist": "--dist: unknown flag",
            "other.npy": "other.npy: unexpected argument",
            "--count --distances": "--count: cannot go with --distances",
            "--sort index --count": "--count: cannot go with --sort",
            "--no-self --queries q.npy": "--no-self: cannot go with --queries",
        }
        for flags, message in cases.items():
            run = self.radius("missing.npy", "-r", "1", "-o", "out", *flags.split())
            self.assert_refused(run, 2, message)
        self.assertEqual(os.listdir(self.dir), ["cloud.npy"])

    def test_what_is_missing_is_named(self):
        self.assert_refused(self.run_program([program(1)]), 2, "no command")
        self.assert_refused(self.run_program([program(1), "raduis"]), 2, "raduis: unknown command")
        self.assert_refused(self.radius("-r", "1"), 2, "CLOUD is missing")
        self.assert_refused(self.radius("cloud.npy"), 2, "-r:", "missing")

    def test_a_newline_in_any_argument_leaves_the_message_one_line(self):
        self.assert_refused(self.radius("a\nb.npy", "-r", "1"), 1, "a?b.npy", "No such file")
        self.assert_refused(self.radius("cloud.npy", "-r", "1\n2"), 2, "-r:")
        self.assert_refused(self.radius("cloud.npy", "-r", "1", "-o", "cloud.npy/a\nb"), 1, "-o")

    def test_bad_queries_name_their_file(self):
        save_cloud(self.dir / "flat.npy", [[0, 0]], dims=2)
        for name, cause in {
            "flat.npy": "2 dimensions",
            "gone.ply": "No such file",
        }.items():
            run = self.radius("cloud.npy", "-r", "1", "--queries", name)
            self.assert_refused(run, 1, f"--queries {name}", cause)

    def test_a_list_too_big_for_memory_gives_its_size_and_points_to_count(self):
        (self.dir / "origin.bin").write_bytes(bytes(16 * 2_000_000))
        run = self.radius("origin.bin", "-r", "1")
        self.assert_refused(run, 1, "-r 1", "--count")
        self.assertRegex(run.stderr, r"\d{10} bytes")

    def test_with_no_gpu_auto_takes_the_cpu_and_gpu_says_why_not(self):
        command = [program(1), "radius", "cloud.npy", "-r", "1", "--json"]
        hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
        self.assertIn('"device": "cpu"', self.run_program(command, env=hidden).stdout)
        run = self.run_program([*command, "--device", "gpu"], env=hidden)
        self.assert_refused(run, 1, "--device gpu", "no usable GPU")


if __name__ == "__main__":
    main()

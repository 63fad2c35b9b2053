"""usage: test_cli.py SHEAF SHEAF-MPI EXAMPLE MPIEXEC

sheaf-mpi against sheaf. Launches are slow, so each checks all that it can."""

import json
import math
import re
import struct
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "io"))
from support import CliTest, main, parse_array, program, random_points, save_cloud, snapshot

LAUNCH = [str(Path(__file__).absolute().with_name("launch.sh")), sys.argv[4]]
ADDED = {"ranks", "partition_seconds", "exchange_seconds", "wait_seconds"}
ADDED |= {"imbalance", "memory_bytes"}


def answers(report):
    """Less what describes the run."""
    run = ADDED | {"threads", "device_name", "columns"}
    return {k: v for k, v in report.items() if k not in run and not k.endswith("seconds")}


class SpreadTest(CliTest):
    def launch(self, ranks, *command):
        """Leaves out the launcher's own warnings, which it may give as it stops ranks."""
        run = self.run_program([*LAUNCH, str(ranks), *command])
        run.stderr = re.sub(r"(?m)^\[.*\n", "", run.stderr)
        return run

    def spread(self, ranks, *arguments):
        return self.launch(ranks, program(2), *arguments)

    def assert_same(self, ranks, command, flags, clouds=("cloud.npy", "cloud.npy"), output=""):
        """Runs both programs, and compares their reports and their files. Gives the report."""
        flags = flags.split()
        one, many = (self.dir / f"{name}-{command}{output}" for name in ("one", "many"))
        wanted = self.succeed(clouds[0], *flags, "-o", one, command=command)
        run = self.spread(ranks, command, *clouds[1].split(), *flags, "--json", "-o", many)
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        got = json.loads(run.stdout)
        self.assertEqual(answers(got), answers(wanted))
        self.assertEqual((set(got) - set(wanted), got["ranks"]), (ADDED, ranks))
        if output:
            self.assertEqual(many.read_bytes(), one.read_bytes())
            return got
        self.assertEqual(sorted(snapshot(many)), sorted(snapshot(one)))
        for name, data in snapshot(one).items():
            dtype, *rest = parse_array(data)
            dtype = "<i8" if name in ("indices.npy", "labels.npy") else dtype
            self.assertEqual(parse_array((many / name).read_bytes()), (dtype, *rest), name)
        return got

    def assert_fails(self, run, status, *words):
        self.assertEqual((run.returncode, run.stdout), (status, ""), run.stderr)
        self.assertRegex(run.stderr, r"\Asheaf-mpi: [^\n]+\n\Z")
        for word in words:
            self.assertIn(word, run.stderr)

    def test_rows_are_those_of_one_machine_on_any_number_of_ranks(self):
        self.points[7][1] = math.nan
        save_cloud(self.dir / "cloud.npy", self.points)
        save_cloud(self.dir / "probes.npy", random_points(3, seed=2))
        save_cloud(self.dir / "radii.npy", [[0.1], [0.5], [0.3]], dims=1)
        cell = "--cell 0.8,0,0,0.3,0.9,0,0,0,1 --periodic xy"
        for ranks, flags in {
            1: "-r 0.2 --sort index --no-self",
            2: f"-r 0.3 --sort distance --distances --vectors --half {cell}",
            3: "-r 0.2 --count",
            5: "--queries probes.npy --radii radii.npy --cap 9",
        }.items():
            with self.subTest(flags):
                self.assertGreater(self.assert_same(ranks, "radius", flags)["pairs"], 9)
        self.assert_same(3, "radius", "-r 0.2 --sort index --distances", output=".csv")

    def test_pair_rules_are_those_of_one_machine(self):
        save_cloud(self.dir / "radii.npy", [[i % 5 / 32] for i in range(200)], dims=1)
        flags = "--radii radii.npy --sum-radii --strict --sort index --distances --dtype float32"
        self.assertGreater(self.assert_same(2, "radius", f"{flags} --cell 1,1,1")["pairs"], 400)
        # No rank reads every type.
        save_cloud(self.dir / "types.npy", [[i // 80] for i in range(200)], dims=1)
        table = "0,0,0.1\n0,1,0.2\n1,1,0\n1,2,0.15\n2,2,0.3\n"
        (self.dir / "table.csv").write_text(table)
        flags = "--types types.npy --table table.csv --sort index"
        run = self.spread(3, "radius", "cloud.npy", *flags.split())
        self.assert_fails(run, 1, "has no row for types 0 and 2")
        (self.dir / "table.csv").write_text(f"{table}2,0,0.25\n")
        self.assertGreater(self.assert_same(3, "radius", flags)["pairs"], 400)

    def test_the_nearest_are_those_of_one_machine(self):
        save_cloud(self.dir / "cloud.npy", [[round(x * 8) / 8 for x in p] for p in self.points])
        save_cloud(self.dir / "probes.npy", random_points(30, seed=2))
        flags = "-k 7 --no-self --distances --vectors --cell 1,1,1"
        self.assertEqual(self.assert_same(5, "knn", flags)["pairs"], 1400)
        self.assert_same(2, "knn", "-k 2 --queries probes.npy --max-distance 0.12", output=".csv")

    def test_clusters_of_a_las_file(self):
        self.succeed("cloud.npy", "-r", "0", "--count", "-o", "cloud.las")
        clouds = ("cloud.las", "cloud.las")
        report = self.assert_same(3, "cluster", "-r 0.13 --min-points 4", clouds)
        self.assertTrue(report["clusters"] > 1 and report["noise"] > 0)
        self.assert_same(2, "cluster", "-r 0.1 --cell 1,1,1", clouds, output=".csv")
        self.assert_same(2, "cluster", "-r 0.1 --cell 1,1,1", output=".ply")

    def test_pair_counts_with_a_chart(self):
        save_cloud(self.dir / "weights.npy", [[i % 7] for i in range(200)], dims=1)
        flags = "-r 0.5 --bins 5 --weights weights.npy --strict --half --no-self --plot bins.svg"
        self.assert_same(3, "paircount", flags)
        self.assertIn("weighted pairs", (self.dir / "bins.svg").read_text())

    def test_tiles_of_any_format_in_a_list_as_windows_saves_it(self):
        folder = self.dir / "tiles"
        folder.mkdir()
        self.points[:50] = [[round(x * 64) / 64 for x in point] for point in self.points[:50]]
        save_cloud(self.dir / "cloud.npy", self.points)
        sweep = b"".join(struct.pack("<4f", *point, 0) for point in self.points[:50])
        (folder / "a.bin").write_bytes(sweep)
        lines = (f"{x!r} {y!r} {z!r}\n" for x, y, z in self.points[50:60])
        (folder / "b 2.xyz").write_text("".join(lines))
        save_cloud(folder / "c.npy", self.points[60:])
        names = f'\ufeffa.bin\r\n\r\n# west\r\n  b 2.xyz \t\r\n"{folder}/c.npy"'
        (folder / "list.txt").write_bytes(names.encode())
        clouds = ("cloud.npy", "--tiles tiles/list.txt")
        self.assert_same(2, "radius", "-r 0.2 --sort index", clouds)
        self.assert_same(5, "radius", "-r 0.2 --count", clouds, output=".ply")

    def test_a_failure_on_one_rank_leaves_the_earlier_result(self):
        self.succeed("cloud.npy", "-r", "0.1", "-o", "out")
        save_cloud(self.dir / "flat.npy", [[0, 0]], dims=2)
        (self.dir / "missing.txt").write_text("cloud.npy\nlost.npy\n")
        (self.dir / "mixed.txt").write_text("cloud.npy\nflat.npy\n")
        (self.dir / "elsewhere").mkdir()
        save_cloud(self.dir / "elsewhere/cloud.npy", self.points[:150])
        before = snapshot(self.dir)
        flags = ["-r", "0.3", "-o", "out"]
        run = self.spread(2, "radius", "--tiles", "missing.txt", *flags)
        self.assert_fails(run, 1, "rank 1: ", "lost.npy: cannot open")
        run = self.spread(2, "cluster", "--tiles", "mixed.txt", "-r", "1", "-o", "new/out")
        self.assert_fails(run, 1, "flat.npy has points in 2 dimensions")
        # The second rank does not see the folder, as on a machine with a disk of its own.
        command = [program(2), "radius", self.dir / "cloud.npy", *flags]
        run = self.launch(1, *command, ":", "-n", "1", "-wdir", self.dir / "elsewhere", *command)
        self.assert_fails(run, 1, "rank 1: ", "every rank must share")
        command = [program(2), "radius", "cloud.npy", "-r", "0.3", "-o", self.dir / "out"]
        run = self.launch(1, *command, ":", "-n", "1", "-wdir", self.dir / "elsewhere", *command)
        self.assert_fails(run, 1, "cloud.npy: has 150 points on one rank and 200 on another")
        self.assertEqual(snapshot(self.dir), before)

    def test_what_is_left_out_is_refused_by_name(self):
        (self.dir / "cloud.xyz").write_text("0 0 0\n")
        (self.dir / "twice.txt").write_text("cloud.npy\n./link.npy\n")
        (self.dir / "link.npy").symlink_to("cloud.npy")
        for arguments, status, words in [
            ("normals cloud.npy -k 3", 2, "normals: is a command of sheaf, but not of sheaf-mpi"),
            ("radius cloud.npy -r 1 --memory=1G", 2, "--memory=1G: is not a flag of sheaf-mpi"),
            ("cluster cloud.npy -r 1 -o a.las", 2, "cannot write a .las file in slices"),
            ("radius --tiles twice.txt --radii a.npy", 2, "--radii: cannot go with --tiles"),
            ("radius --tiles twice.txt -r 1", 1, "/cloud.npy twice"),
            ("radius cloud.xyz -r 1", 1, "text cannot be read in parts"),
            ("cluster cloud.xyz -r 1", 1, "name it in a list for --tiles"),
            ("radius cloud.npy -r 1 -o a.ply", 2, "name a folder, or a .csv file"),
            ("cluster cloud.npy -r 1 -o a.pcd", 2, "NPY arrays, or a .csv or .ply file"),
        ]:
            with self.subTest(arguments):
                self.assert_fails(self.spread(2, *arguments.split()), status, words)

    def test_frames_are_refused_also_where_one_rank_reads_them_all(self):
        (self.dir / "a.xyz").write_text("1\n\nH 0 0 0\n" * 2)
        (self.dir / "list.txt").write_text("a.xyz\n")
        self.assert_fails(self.spread(1, "radius", "a.xyz", "-r=1"), 1, "has 2 frames")
        run = self.spread(2, "radius", "--tiles", "list.txt", "-r=1")
        self.assert_fails(run, 1, "has several frames")

    def test_options_of_rows_that_ranks_lack_are_refused(self):
        for command, flag in [
            ("radius", "--edges"),
            ("knn", "--padded=9"),
            ("paircount", "--norm=1"),
            ("cluster", "--weights=w"),
        ]:
            with self.subTest(command=command, flag=flag):
                run = self.spread(2, command, "cloud.npy", flag, "-o", "out")
                self.assert_fails(run, 2, flag, "a distributed search cannot go with it")
        self.assertFalse((self.dir / "out").exists())

    def test_help_is_printed_once(self):
        run = self.spread(2, "radius", "--help")
        self.assertEqual((run.returncode, run.stdout.count("Usage: sheaf-mpi radius")), (0, 1))
        self.assertIn("--tiles", run.stdout)
        self.assertNotIn("--batches", run.stdout)

    def test_the_example(self):
        run = self.launch(2, program(3))
        wanted = [f"{i} is next to {(i + step) % 6}" for i in range(6) for step in (1, -1)]
        self.assertEqual((run.returncode, sorted(run.stdout.splitlines())), (0, sorted(wanted)))


if __name__ == "__main__":
    main()

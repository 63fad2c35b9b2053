"""cluster, normals and paircount: their flags, arrays and reports."""

import itertools
import math
import os
import shutil
import struct

from support import CliTest, load_array, main, save_cloud, snapshot
from test_cli_formats import read_csv, read_ply
from test_cli_las import parse_las

LINE = [[0], [0.5], [1], [5], [math.nan], [9], [9.5]]


class Answers(CliTest):
    def answer(self, line, output="out"):
        command, *flags = line.split()
        return self.succeed(*flags, "-o", output, command=command)

    def saved(self, name, item=()):
        return load_array(self.dir / "out" / f"{name}.npy", item)[1]

    def assert_near(self, found, expected):
        self.assertEqual(len(found), len(expected))
        for a, b in zip(found, expected):
            self.assertAlmostEqual(a, b, places=9)

    def test_clusters(self):
        save_cloud(self.dir / "p.npy", LINE, dims=1)
        (self.dir / "b.txt").write_text("0\n2\n7\n")
        (self.dir / "w.txt").write_text("1\n0\n1\n3\n9\n1.5\n1.5\n")
        cases = {
            "": [0, 0, 0, 1, -1, 2, 2],
            "--min-points 3": [0, 0, 0, -1, -1, -1, -1],
            "--min-size 2": [0, 0, 0, -1, -1, 1, 1],
            "--min-size 2 --max-size 2": [-1, -1, -1, -1, -1, 0, 0],
            "--min-points 3 --weights w.txt": [-1, -1, -1, 0, -1, 1, 1],
            "--cell 10": [0, 0, 0, 1, -1, 0, 0],
            "--batches b.txt": [0, 0, 1, 2, -1, 3, 3],
        }
        for flags, labels in cases.items():
            report = self.answer(f"cluster p.npy -r 0.5 {flags}")
            self.assertEqual(load_array(self.dir / "out/labels.npy"), ("<i4", labels))
            largest = max(map(labels.count, range(max(labels) + 1)))
            found = [report[key] for key in ("clusters", "largest", "noise", "finite")]
            self.assertEqual(found, [max(labels) + 1, largest, labels.count(-1), 6])
        self.assertIn("clusters 3 within 0.5", self.sheaf("cluster", "p.npy", "-r=.5").stdout)

    def test_core_points_sizes_and_centres(self):
        save_cloud(self.dir / "p.npy", [[9.5, 1], [0, 1], [0.5, 1], [5, 5], [1, 1]], dims=2)
        line = "cluster p.npy -r 0.5 --cell 10,10 --min-points 3 --core"
        self.answer(f"{line} --centres")
        self.assertEqual(self.saved("is_core"), [0, 1, 1, 0, 0])
        self.assertEqual(self.saved("cluster_sizes"), [4])
        self.assertEqual(self.saved("cluster_centres", (2,)), [0.25, 1])
        self.answer(f"{line} --centres --min-size 5")
        self.assertEqual(self.saved("cluster_sizes"), [])
        self.answer(line, "out.csv")
        lines = (self.dir / "out.csv").read_text().split()
        self.assertEqual(lines[:3], ["x,y,label,is_core", "9.5,1,0,0", "0,1,0,1"])

    def test_clusters_and_pairs_by_other_norms(self):
        save_cloud(self.dir / "p.npy", [[0, 0], [1, 1], [2.25, 1], [3.25, 1.75]], dims=2)
        for norm, labels in ("1", [0, 1, 1, 2]), ("2", [0, 1, 1, 1]), ("inf", [0, 0, 0, 0]):
            self.answer(f"cluster p.npy -r 1.25 --norm {norm}")
            self.assertEqual(self.saved("labels"), labels)
            report = self.answer(
                f"paircount p.npy --edges 1.25 --half --no-self --norm {norm}", "b"
            )
            self.assertEqual(report["pairs"], 3 - max(labels))

    def test_normals_with_all_their_arrays(self):
        wall = [[7, y, z] for y in (-1, 1) for z in (-2, 2)]
        save_cloud(self.dir / "p.npy", [*wall, [99, 0, 0]])
        for viewpoint, facing in (("8,0,0", 1), ("-8,0,0", -1)):
            report = self.answer(
                f"normals p.npy -r 5 --viewpoint {viewpoint} --centroids --covariances"
            )
            self.assert_near(self.saved("normals", (3,))[:12], [facing, 0, 0] * 4)
        self.assertTrue(math.isnan(self.saved("normals", (3,))[12]))
        self.assertEqual((report["normals"], report["pairs"]), (4, 17))
        self.assertEqual(self.saved("counts"), [4, 4, 4, 4, 1])
        self.assert_near(self.saved("eigenvalues", (3,))[:3], [0, 1, 4])
        self.assert_near(self.saved("centroids", (3,))[:3], [0, 1, 2])
        self.assert_near(self.saved("covariances", (3, 3))[:9], [0, 0, 0, 0, 1, 0, 0, 0, 4])
        self.answer("normals p.npy -r 5 --no-self")
        self.assertEqual(self.saved("counts"), [3, 3, 3, 3, 0])
        self.answer("normals p.npy -r inf --queries cloud.npy")
        self.assertEqual(self.saved("counts"), [5] * 200)

    def test_normals_of_the_nearest(self):
        wall = [[7, y, z] for y in (-1, 1) for z in (-2, 2)]
        save_cloud(self.dir / "p.npy", [*wall, [99, 0, 0]])
        report = self.answer("normals p.npy -k 3 --viewpoint 8,0,0")
        self.assert_near(self.saved("normals", (3,))[:12], [1, 0, 0] * 4)
        self.assertEqual((report["k"], report["normals"], report["pairs"]), (3, 5, 15))
        self.assertNotIn("radius", report)
        trees = report["tree"], self.answer("normals p.npy -r 5")["tree"]
        self.assertEqual(trees, ("kd", "curve"))
        for radius, counts in (5, [3, 3, 3, 3, 1]), (2, [2, 2, 2, 2, 1]), (0, [1] * 5):
            self.answer(f"normals p.npy -k 3 -r {radius}")
            self.assertEqual(self.saved("counts"), counts)
        self.assertIn("-k K", self.sheaf("normals", "p.npy").stderr)

    def test_duplicates_across_a_cells_face_have_no_spread(self):
        cell = f"--cell=10,0,0,{10 * math.cos(math.pi / 2)},10,0,0,0,10"
        save_cloud(self.dir / "query.npy", [[5, 9.99, 5]])
        for copies in range(3, 9):
            save_cloud(self.dir / "in.npy", [[5, 0.01, 5]] * copies)
            flags = ["--queries=query.npy", "-r=0.1", cell, "-o=out"]
            self.succeed("in.npy", *flags, command="normals")
            for value in load_array(self.dir / "out/eigenvalues.npy", (3,))[1]:
                self.assertTrue(0 <= value < 1e-30, value)
            normal = load_array(self.dir / "out/normals.npy", (3,))[1]
            self.assertTrue(all(map(math.isnan, normal)), normal)

    def test_each_number_of_a_point_is_a_field_of_a_file(self):
        for output in ("out", "out.csv", "out.ply", "out.las"):
            self.answer("normals cloud.npy -r 0.5 --centroids --covariances", output)
        expected = {axis: [p[a] for p in self.points] for a, axis in enumerate("xyz")}
        vectors = [
            ("normals", "n", "xyz"),
            ("eigenvalues", "eigenvalue_", "012"),
            ("centroids", "centroid_", "xyz"),
        ]
        for name, prefix, axes in vectors:
            for a, axis in enumerate(axes):
                expected[prefix + axis] = self.saved(name, (3,))[a::3]
        for axes, at in {"xx": 0, "xy": 1, "xz": 2, "yy": 4, "yz": 5, "zz": 8}.items():
            expected[f"covariance_{axes}"] = self.saved("covariances", (3, 3))[at::9]
        expected["count"] = self.saved("counts")
        self.assertTrue(read_csv(self.dir / "out.csv") == expected)
        self.assertTrue(read_ply(self.dir / "out.ply")[1] == expected)
        points = parse_las((self.dir / "out.las").read_bytes()).points
        fields = [struct.unpack("<30x15dq", point) for point in points]
        self.assertTrue(fields == [row[3:] for row in zip(*expected.values())])

    def test_each_way_to_give_bins(self):
        save_cloud(self.dir / "p.npy", LINE, dims=1)
        cases = {
            "-r 1.5 --bins 3": ([0.5, 1, 1.5], [12, 2, 0]),
            "-r 100 --bins 3 --log-from 0.1 --half --no-self": (
                [0.1, 1, 10, 100],
                [0, 4, 11, 0],
            ),
            "-r 0.3 --bins 3": ([0.1, 0.2, 0.3], [6, 0, 0]),
            "--edges 0,0.5,inf": ([0, 0.5, "inf"], [6, 6, 24]),
            "--edges 0.5 --cell 10 --no-self": ([0.5], [8]),
        }
        for flags, (edges, counts) in cases.items():
            report = self.answer(f"paircount p.npy {flags}")
            self.assertEqual(
                (report["edges"], report["counts"], report["pairs"]),
                (edges, counts, sum(counts)),
            )
            self.assertEqual(
                (self.saved("edges"), self.saved("counts")),
                (list(map(float, edges)), counts),
            )
        self.assertRegex(self.sheaf("paircount", "p.npy", "--edges=.5,1").stdout, r"0.5 +1 +2\n")

    def test_weights(self):
        for name, text in {
            "p": "0\n1\n",
            "w": "2\n3\n",
            "q": "0\n",
            "v": "-10\n",
        }.items():
            (self.dir / f"{name}.txt").write_text(text)
        line = "paircount p.txt --edges 0.1,1 --weights w.txt"
        self.assertEqual(self.answer(line)["sums"], [13, 12])
        self.assertEqual(self.saved("sums"), [13, 12])
        self.answer(f"{line} --queries q.txt --query-weights v.txt", "out.csv")
        self.assertEqual((self.dir / "out.csv").read_text(), "edge,count,sum\n0.1,1,-20\n1,1,-30\n")
        (self.dir / "w.txt").write_text("2\nnan\n")
        self.assert_refused(self.sheaf(*line.split()), 1, "--weights w.txt", "number 2")

    def test_results_of_several_commands_share_a_folder_and_each_replaces_its_own(self):
        runs = [
            ("cluster -r 0.1", "labels"),
            ("radius -r 0.1 --distances", "labels distances indices offsets"),
            ("normals -r 0.1 --centroids", "labels distances indices offsets N centroids"),
            ("radius -r 0.2", "labels indices offsets N centroids"),
            ("normals -r 0.1", "labels indices offsets N"),
        ]
        for line, arrays in runs:
            self.answer(f"{line} cloud.npy")
            names = arrays.replace("N", "counts eigenvalues normals").split()
            self.assertEqual(set(os.listdir(self.dir / "out")), {f"{n}.npy" for n in names})

    def assert_kept(self, first, second):
        shutil.rmtree(self.dir / "out", ignore_errors=True)
        self.answer(f"{first} cloud.npy")
        before = snapshot(self.dir)
        run = self.sheaf(*second.split(), "missing.npy", "-o=out")
        self.assert_refused(run, 1, "-o out", "another command's result")
        self.assertEqual(snapshot(self.dir), before)

    def test_a_run_that_would_replace_another_result_is_refused_before_any_work(self):
        lines = ["radius -r 0.1 --cap 2", "normals -r 0.1", "paircount -r 0.1 --bins 2"]
        for first, second in itertools.permutations(lines, 2):
            self.assert_kept(first, second)
        self.assert_kept("radius -r 0.1 --count", "normals -r 0.1")
        self.assert_kept("radius -r 0.1 --count", "knn -k 1")

    def test_rows_are_not_replaced_by_those_of_another_command(self):
        try:
            os.setxattr(self.dir / "cloud.npy", "user.test", b"1")
        except OSError:
            self.skipTest("the file system has no extended attributes")
        self.assert_kept("radius -r 0.1", "knn -k 1")
        self.assert_kept("knn -k 1", "radius -r 0.1 --count")

    def test_no_points_give_empty_answers(self):
        save_cloud(self.dir / "none.npy", [])
        self.assertEqual(self.answer("cluster none.npy -r 1")["clusters"], 0)
        self.assertEqual(self.answer("normals none.npy -r 1")["normals"], 0)
        self.assertEqual(self.saved("labels") + self.saved("normals", (3,)), [])
        self.assertEqual(self.answer("paircount none.npy --edges 1", "bins")["counts"], [0])

    def test_bad_flags_are_named(self):
        cases = {
            "cluster -r 1 --norm 0": "--norm: '0'",
            "cluster -r 1 --min-size 3 --max-size 2": "--max-size: '2'",
            "cluster -r 1 --centres -o out.csv": "--centres: needs",
            "cluster -r 1 --min-points 0": "--min-points: '0'",
            "paircount -r 1": "--bins: the number of bins is missing",
            "paircount -r inf --bins 2": "cannot be cut",
            "paircount -r 1 --bins 4096 --log-from 0.1": "from 1 to 4095",
            "paircount -r 1 --bins 2 --log-from 0": "between 0 and the radius",
            "paircount --edges 1,3,2": "2 follows 3",
            "paircount --edges -1,2": "negative",
            "paircount --edges 1 -r 1": "--edges: cannot go with -r",
            "paircount --edges 1 -o out.ply": "values for points",
        }
        for line, message in cases.items():
            self.assert_refused(self.sheaf(*line.split(), "missing.npy"), 2, message)
        run = self.sheaf("normals", "cloud.npy", "-r=1", "--viewpoint=1,2")
        self.assert_refused(run, 1, "--viewpoint 1,2", "3 numbers")


if __name__ == "__main__":
    main()

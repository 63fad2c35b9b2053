"""What can be asked of a row: float32, edges, a strict test, pair rules, and padding."""

import array
import csv
import itertools
import os
import zipfile

from support import CliTest, load_array, main, parse_array, save_cloud, snapshot

GRID = list(itertools.product(range(5), range(4), range(3)))  # Many pairs are exactly at a radius.
RADII = [i % 5 / 2 for i in range(len(GRID))]
TYPES = [(1, 8, 40)[i % 7 % 3] for i in range(len(GRID))]
TABLE = {(1, 1): 1, (1, 8): 2, (1, 40): 0, (8, 8): 0.5, (8, 40): 3, (40, 40): 1.5}
SEARCHES = {"radius": "-r 0.3", "knn": "-k 7", "box": "--boxes boxes.csv"}


def square(i, j):
    return sum((a - b) ** 2 for a, b in zip(GRID[i], GRID[j]))


class RowOptions(CliTest):
    def setUp(self):
        super().setUp()
        save_cloud(self.dir / "grid.npy", GRID)
        self.write("radii.txt", RADII)
        self.write("types.txt", TYPES)
        self.write("table.csv", (f"{a},{b},{r}" for (a, b), r in TABLE.items()))
        self.write("boxes.csv", ["5,5,5,6,6,6", "0,0,0,1,1,1", "0,0,0,1,0.5,0.5", "5,5,5,6,6,6"])

    def write(self, name, lines):
        (self.dir / name).write_text("".join(f"{line}\n" for line in lines))

    def search(self, flags, output="out", command="radius"):
        return self.succeed(*flags.split(), "-o", output, command=command)

    def rows(self):
        offsets, indices = (
            load_array(self.dir / f"out/{n}.npy")[1] for n in ("offsets", "indices")
        )
        return [indices[begin:end] for begin, end in itertools.pairwise(offsets)]

    def saved(self, name):
        return parse_array((self.dir / f"out/{name}.npy").read_bytes())

    def lines(self):
        with open(self.dir / "out.csv", newline="") as file:
            return list(csv.reader(file))

    def archived(self, flags, name, command="radius"):
        run = self.sheaf(command, *flags.split(), "-o", "out.npz")
        if "without libzip" in run.stderr:
            self.skipTest("needs libzip")
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        with zipfile.ZipFile(self.dir / "out.npz") as archive:
            return parse_array(archive.read(f"{name}.npy"))

    def test_each_rule_at_its_boundary(self):
        rules = {
            "-r 2": lambda i, j: 2,
            "--radii radii.txt --symmetric": lambda i, j: max(RADII[i], RADII[j]),
            "--radii radii.txt --sum-radii": lambda i, j: RADII[i] + RADII[j],
            "--table table.csv --types types.txt": lambda i, j: TABLE[
                tuple(sorted((TYPES[i], TYPES[j])))
            ],
        }
        for rule, strict, half in itertools.product(rules, ("", "--strict"), ("", "--half")):
            with self.subTest(rule=rule, strict=strict, half=half):
                self.search(f"grid.npy {rule} {strict} {half} --sort index")
                wanted = [[] for _ in GRID]
                for i, j in itertools.product(range(len(GRID)), repeat=2):
                    gap = square(i, j) - rules[rule](i, j) ** 2
                    if (gap < 0 if strict else gap <= 0) and (j >= i or not half):
                        wanted[i].append(j)
                self.assertEqual(self.rows(), wanted)

    def test_a_table_as_people_save_it(self):
        flags = "grid.npy --types types.txt --sort index --table"
        self.search(f"{flags} table.csv")
        wanted = self.rows()
        pairs = [(*pair, r) for pair, r in TABLE.items()]
        both_ways = [*pairs, *((b, a, r) for a, b, r in pairs), (2, 99, 5), (2, 8, 5)]
        save_cloud(self.dir / "table.npy", both_ways)
        self.write("named.csv", ["Type A;Type B;Cutoff", *(f"{a};{b};{r}" for a, b, r in pairs)])
        self.write("spaced.txt", ["# bonds", "", *(f"{b}  {a}  {r}" for a, b, r in pairs)])
        for name in "table.npy", "named.csv", "spaced.txt":
            self.search(f"{flags} {name}")
            self.assertEqual(self.rows(), wanted, name)

    def test_bad_tables_and_types(self):
        flags = ["grid.npy", "--table", "table.csv", "--types", "types.txt", "-o", "out"]
        for lines, words in [
            (["1,1,1", "1,8,2"], "no row for types 1 and 40"),
            (["1,8,2", "8,1,3"], "types 8 and 1 have two radii"),
            (["1,1,1", "1,8,-2"], "row 2"),
            (["1,1,1", "1,8,"], "row 2"),
            (["1,1.5,1"], "row 1"),
            (["1,1024,1"], "row 1"),
            (["1,2", "2,1"], "two types and their radius"),
        ]:
            self.write("table.csv", lines)
            self.assert_refused(self.radius(*flags), 1, "--table table.csv", words)
        self.write("table.csv", ["1,1,1"])
        for last in [0.5], [-1], [1024], ["nan"], []:
            self.write("types.txt", TYPES[:-1] + last)
            words = "number 60" if last else "has 59 numbers"
            self.assert_refused(self.radius(*flags), 1, "--types types.txt", words)
        self.assertFalse((self.dir / "out").exists())

    def test_strict_bins_include_their_lower_edge(self):
        report = self.succeed("grid.npy", "--edges=1,2,3", "--strict", command="paircount")
        squares = [square(i, j) for i in range(len(GRID)) for j in range(len(GRID))]
        wanted = [sum(a * a <= s < (a + 1) ** 2 for s in squares) for a in range(3)]
        self.assertEqual(report["counts"], wanted)

    def test_float32_is_float64_rounded_once(self):
        for command in "radius", "knn":
            flags = f"cloud.npy {SEARCHES[command]} --distances --vectors --sort index --memory 20K"
            self.search(flags, f"wide-{command}", command)
            flags += " --dtype float32"
            self.search(flags, command, command)
            wanted = {}
            for name in "distances.npy", "vectors.npy":
                _, shape, wide = parse_array((self.dir / f"wide-{command}" / name).read_bytes())
                wanted[name] = "<f4", shape, array.array("f", wide).tolist()
                self.assertEqual(
                    parse_array((self.dir / command / name).read_bytes()), wanted[name]
                )
            self.search(flags, "out.csv", command)
            printed = array.array("f", (float(x) for line in self.lines()[1:] for x in line[3:]))
            self.assertEqual(printed.tolist(), wanted["vectors.npy"][2])
            with self.subTest("npz"):
                self.assertEqual(self.archived(flags, "data", command), wanted["distances.npy"])

    def test_a_plot_of_float32_distances(self):
        flags = ["cloud.npy", "-k", "3", "--distances", "--dtype", "float32", "--plot", "k.png"]
        run = self.sheaf("knn", *flags)
        if "without libpng" in run.stderr:
            self.skipTest("needs libpng")
        self.assertEqual((run.returncode, (self.dir / "k.png").read_bytes()[1:4]), (0, b"PNG"))

    def check_edges_and_padding(self, command, memory):
        flags = f"cloud.npy {SEARCHES[command]} --sort index --memory {memory}"
        self.search(f"{flags} --edges --padded 200", command=command)
        rows = self.rows()
        pairs = [(i, j) for i, row in enumerate(rows) for j in row]
        edges = "<i8", (2, len(pairs)), [pair[line] for line in (0, 1) for pair in pairs]
        padded = [row + [-1] * (200 - len(row)) for row in rows]
        matrix = "<i4", (len(rows), 200), [j for row in padded for j in row]
        self.assertEqual((self.saved("edge_index"), self.saved("padded")), (edges, matrix))

        self.search(f"{flags} --edges", "out.csv", command)
        self.assertEqual(self.lines(), [["query", "point"], *([str(i), str(j)] for i, j in pairs)])
        self.search(f"{flags} --padded 200", "out.csv", command)
        header, *lines = self.lines()
        self.assertEqual(header, ["query", *(f"point_{k}" for k in range(200))])
        self.assertEqual(lines, [[*map(str, (i, *row))] for i, row in enumerate(padded)])
        self.assertEqual(self.archived(f"{flags} --edges", "edge_index", command), edges)
        self.assertEqual(self.archived(f"{flags} --padded 200", "padded", command), matrix)

    def test_edges_and_padding_in_each_format_whole_and_with_rows_cut(self):
        for command, memory in itertools.product(SEARCHES, ("1M", "1K")):
            for name in snapshot(self.dir / "out"):
                (self.dir / "out" / name).unlink()
            with self.subTest(command=command, memory=memory):
                self.check_edges_and_padding(command, memory)

    def test_no_entries(self):
        self.search("cloud.npy -r 0 --strict --edges --padded 1")
        self.assertEqual(self.saved("edge_index"), ("<i8", (2, 0), []))
        self.assertEqual(self.saved("padded"), ("<i4", (200, 1), [-1] * 200))

    def test_a_row_past_the_width_is_refused_unless_it_is_capped(self):
        self.search("grid.npy -r 1 --padded 7")
        before = snapshot(self.dir)
        run = self.radius("grid.npy", "-r", "1", "--padded", "6", "-o", "out")
        self.assert_refused(run, 1, "--padded 6", "has 7 entries")
        self.assertEqual(snapshot(self.dir), before)
        self.search("grid.npy -r 1 --padded 2 --cap 2", "out.csv")
        self.assertEqual(
            self.lines()[:2], [["query", "count", "point_0", "point_1"], ["0", "4", "0", "1"]]
        )
        self.search("grid.npy -k 3 --padded 3", "nearest", "knn")

    def test_a_rerun_removes_its_own_edges_but_not_the_users(self):
        self.search("grid.npy -r 1 --edges")
        try:
            os.getxattr(self.dir / "out/edge_index.npy", "user.sheaf.command")
        except OSError:
            self.skipTest("needs a file system with extended attributes")
        save_cloud(self.dir / "out/padded.npy", GRID)
        self.search("grid.npy -r 2")
        self.assertEqual(
            sorted(snapshot(self.dir / "out")), ["indices.npy", "offsets.npy", "padded.npy"]
        )

    def test_flags_that_do_not_go_together(self):
        for flags, status, words in [
            ("-r 1 --sum-radii", 2, "needs --radii"),
            ("--radii radii.txt --sum-radii --symmetric", 2, "cannot go with --symmetric"),
            ("--radii radii.txt --sum-radii --queries grid.npy", 2, "cannot go with --queries"),
            ("--table table.csv", 2, "needs --types"),
            ("-r 1 --types types.txt", 2, "needs --table"),
            ("-r 1 --table table.csv --types types.txt", 2, "cannot go with -r"),
            ("-r 1 --dtype float32", 2, "needs --distances"),
            ("-r 1 --distances --dtype half", 2, "float32|float64"),
            ("-r 1 --count --edges", 2, "cannot go with --edges"),
            ("-r 1 --count --padded 9 -o out", 2, "cannot go with --padded"),
            ("-r 1 --padded 9", 2, "needs -o"),
            ("-r 1 --padded 0 -o out", 2, "--padded: '0'"),
            ("-r 1 --padded 9 --distances -o out.csv", 1, "name a folder"),
        ]:
            self.assert_refused(self.radius("grid.npy", *flags.split()), status, words)


if __name__ == "__main__":
    main()

"""That each flag of a search reaches the library, and each file of numbers is checked."""

import itertools
import math
import shutil

from support import CliTest, load_array, main, random_points, save_cloud

SHEARED = [[1, 0, 0], [0.25, 0.75, 0], [-0.125, 0.5, 1.5]]


def squared(vector):
    return sum(x * x for x in vector)


def images(points, cell, axes):
    """For each point, every (squared distance, index, shift, vector) up to 3 cells away."""
    dims = len(cell)
    spans = [range(-3, 4) if axis in axes else [0] for axis in "xyz"[:dims]]
    moves = {
        shift: [sum(n * side[a] for n, side in zip(shift, cell)) for a in range(dims)]
        for shift in itertools.product(*spans)
    }
    rows = [[] for _ in points]
    for (row, query), (j, point) in itertools.product(zip(rows, points), enumerate(points)):
        for shift, move in moves.items():
            vector = [p - q + m for p, q, m in zip(point, query, move)]
            row.append((squared(vector), j, shift, vector))
    return rows


class Search(CliTest):
    def setUp(self):
        super().setUp()
        self.points = random_points(40, seed=2)
        save_cloud(self.dir / "cloud.npy", self.points)

    def write(self, name, lines):
        (self.dir / name).write_text("".join(f"{line}\n" for line in lines))

    def saved(self, name, item=()):
        return load_array(self.dir / "out" / f"{name}.npy", item)[1]

    def rows(self, line, **options):
        command, *flags = line.split()
        shutil.rmtree(self.dir / "out", ignore_errors=True)
        self.report = self.succeed(*flags, "-o=out", command=command, **options)
        offsets, indices = self.saved("offsets"), self.saved("indices")
        self.assertEqual(self.report["pairs"], len(indices))
        return [indices[offsets[i] : end] for i, end in enumerate(offsets[1:])]

    def where(self, joined):
        count = len(self.points)
        return [[j for j in range(count) if joined(i, j)] for i in range(count)]

    def apart(self, i, j):
        return math.dist(self.points[i], self.points[j])

    def nearest(self, rows, count):
        return [sorted(row, key=lambda j: self.apart(i, j))[:count] for i, row in enumerate(rows)]


class Radius(Search):
    def test_half_lists_and_radii(self):
        radii = [i % 5 / 8 for i in range(40)]
        self.write("r.txt", radii)
        self.write("named.csv", ["mass,radius", *(f"7,{r}" for r in radii)])
        cases = {
            "-r 0.4 --half": lambda i, j: i <= j and self.apart(i, j) <= 0.4,
            "--radii r.txt": lambda i, j: self.apart(i, j) <= radii[i],
            "--radii named.csv --radii-columns radius --symmetric --half --no-self": (
                lambda i, j: i < j and self.apart(i, j) <= max(radii[i], radii[j])
            ),
        }
        for flags, joined in cases.items():
            rows = self.rows(f"radius cloud.npy --sort index {flags}")
            self.assertEqual(rows, self.where(joined))

    def test_a_cap_keeps_the_nearest_and_the_true_counts_under_any_budget(self):
        whole = self.where(lambda i, j: self.apart(i, j) <= 0.45)
        for memory in ("1G", "0.5KiB", "100"):
            flags = f"-r 0.45 --cap 9 --sort distance --distances --memory {memory}"
            rows = self.rows(f"radius cloud.npy {flags}")
            self.assertEqual(rows, self.nearest(whole, 9))
            self.assertEqual(self.saved("counts"), [len(row) for row in whole])

    def test_a_budget_without_an_output_still_gives_the_totals(self):
        self.assertEqual(self.succeed("cloud.npy", "-r=inf", "--memory=1kB")["pairs"], 1600)

    def test_batches_keep_clouds_apart(self):
        self.write("b.txt", [0, 15, 15, 40])
        self.write("qb.txt", [0, 1, 2, 3])
        save_cloud(self.dir / "q.npy", self.points[:3])
        self.write("boxes.txt", ["0 0 0 1 1 1"] * 3)
        flags = "cloud.npy --batches b.txt --sort index"
        rows = self.rows(f"radius {flags} -r inf")
        self.assertEqual(rows, self.where(lambda i, j: (i < 15) == (j < 15)))
        self.assertEqual(self.report["batches"], 3)
        for line in (
            "radius -r inf --queries q.npy",
            "knn -k 99 --queries q.npy",
            "box --boxes boxes.txt",
        ):
            rows = self.rows(f"{line} {flags} --query-batches qb.txt")
            self.assertEqual(rows, [list(range(15)), [], list(range(15, 40))])


class Cells(Search):
    def assert_images(self, line, rows, dims):
        self.assertEqual(self.rows(line), [[entry[1] for entry in row] for row in rows])
        for name, column in (("shifts", 2), ("vectors", 3)):
            expected = [x for row in rows for entry in row for x in entry[column]]
            self.assertEqual(self.saved(name, (dims,)), expected)

    def test_each_way_to_give_a_cell(self):
        box = [[1, 0, 0], [0, 1.25, 0], [0, 0, 0.75]]
        nine = ",".join(str(x) for side in SHEARED for x in side)
        cases = [
            ("1,1.25,0.75", box, "xyz"),
            ("1,1.25,0.75 --periodic ZX", box, "xz"),
            ("1,1.25,0.75 --periodic none", box, "none"),
            (f"{nine} --periodic y,z", SHEARED, "yz"),
            ("1,0,0.25,0.75", [[1, 0], [0.25, 0.75]], "xy"),
            ("0.75", [[0.75]], "x"),
        ]
        for flags, cell, axes in cases:
            dims = len(cell)
            # Eighths make every sum exact, in whatever order it is taken.
            points = [[round(x * 8) / 8 for x in p[:dims]] for p in self.points[:4]]
            save_cloud(self.dir / "p.npy", points, dims)
            rows = [sorted(row) for row in images(points, cell, axes)]
            within = [[entry for entry in row if entry[0] <= 1] for row in rows]
            common = f"p.npy --vectors --sort distance --cell {flags}"
            self.assert_images(f"radius {common} -r 1", within, dims)
            self.assertEqual(self.report["periodic"], axes)
            once = [sorted({e[1]: e for e in reversed(row)}.values()) for row in rows]
            self.assert_images(f"radius {common} -r 9 --nearest-image", once, dims)
            self.assert_images(f"knn {common} -k 3", [row[:3] for row in rows], dims)

    def test_a_cell_that_does_not_suit_the_cloud_is_refused(self):
        save_cloud(self.dir / "flat.npy", [[0, 0]], dims=2)
        causes = {
            "cloud.npy --cell 1,5": "3 lengths or 9 numbers, not 2",
            "cloud.npy --cell 1,-1,1": "negative",
            "cloud.npy --cell 1,0,1": "cell",
            "flat.npy --cell 1,1 --periodic xyz": "flat.npy is 2-D",
        }
        for flags, cause in causes.items():
            self.assert_refused(self.radius(*flags.split(), "-r", "1"), 1, cause)


class Nearest(Search):
    def test_rows_are_nearest_first_and_short_past_the_greatest_distance(self):
        for flags, reach in (
            ("", 9),
            ("--max-distance 0.3", 0.3),
            ("--max-distance 0", 0),
        ):
            whole = self.where(lambda i, j, reach=reach: self.apart(i, j) <= reach)
            rows = self.rows(f"knn cloud.npy -k 4 {flags}")
            self.assertEqual(rows, self.nearest(whole, 4))

    def test_no_self_with_distances(self):
        rows = self.rows("knn cloud.npy -k 1 --no-self --distances")
        self.assertEqual(rows, self.nearest(self.where(lambda i, j: i != j), 1))
        for i, distance in enumerate(self.saved("distances")):
            self.assertAlmostEqual(distance, self.apart(i, rows[i][0]), places=14)
        self.assertEqual(self.report["k"], 1)


class Boxes(Search):
    def test_boxes_from_standard_input_are_listed_or_counted(self):
        corner = ",".join(map(repr, self.points[7]))
        text = f"-inf,0.5,-inf,0.5,inf,inf\n{corner},{corner}\n1,1,1,0,0,0\n0,0,0,1,,1\n"
        left = [i for i, (x, y, _) in enumerate(self.points) if x <= 0.5 <= y]
        rows = self.rows("box cloud.npy --boxes - --sort index", input=text)
        self.assertEqual(rows, [left, [7], [], []])
        self.assertEqual((self.report["queries"], self.report["finite_queries"]), (4, 3))
        self.succeed("cloud.npy", "--boxes=-", "--count", "-o=out", command="box", input=text)
        self.assertEqual(self.saved("counts"), [len(left), 1, 0, 0])

    def test_no_boxes_give_no_rows(self):
        save_cloud(self.dir / "none.npy", [], dims=6)
        self.assertEqual(self.rows("box cloud.npy --boxes none.npy"), [])


class Files(Search):
    def test_the_flags_for_reading_apply_to_their_own_file(self):
        text = "1 2 3\n7;0,5;9\n7;1,5;9\n"
        self.write("q.txt", ["0.25 99"])
        flags = "--skip 1 --separator semicolon --decimal , --columns 2"
        line = f"radius - -r 1 {flags} --queries q.txt --queries-columns 1 --distances"
        self.assertEqual(self.rows(line, input=text), [[0]])
        self.assertEqual(self.saved("distances"), [0.25])
        (self.dir / "six.bin").write_bytes(bytes(48))
        self.assertEqual(self.succeed("six.bin", "-r=0", "--stride=6")["points"], 2)

    def test_a_bad_table_is_named_with_its_fault(self):
        cases = [
            ("--radii", [1, 2], "has 2 numbers, but cloud.npy has 40"),
            ("--radii", [1] * 39 + [-2], "number 40 (counting from 1) is -2"),
            ("--radii", ["nan"] * 40, "a radius is from 0 to inf"),
            ("--radii", ["1 2"] * 40, "1 column"),
            ("--radii-columns 3 --radii", ["1 2"] * 40, "is --radii-columns"),
            ("-r 1 --batches", [15, 25], "start at 0 and end at 40"),
            ("-r 1 --batches", [0, 30, 20, 40], "number 3"),
            ("-r 1 --batches", [0, 1.5, 40], "whole numbers"),
        ]
        for flags, lines, cause in cases:
            self.write("t.txt", lines)
            run = self.radius("cloud.npy", *flags.split(), "t.txt")
            self.assert_refused(run, 1, f"{flags.split()[-1]} t.txt", cause)

    def test_bad_flags_are_named_before_anything_is_read(self):
        cases = {
            "radius -r 1 --radii f": "--radii: cannot go with -r",
            "radius -r 1 --symmetric": "--symmetric: needs --radii",
            "radius --radii f --half": "--half: with --radii, needs --symmetric",
            "radius -r 1 --half --queries f": "--half: cannot go with --queries",
            "radius -r 1 --count --cap 2": "--count: cannot go with --cap",
            "radius -r 1 --cap 0": "--cap: '0'",
            "radius -r 1 --cell 1,1,1 --periodic xw": "--periodic: 'xw'",
            "radius -r 1 --cell 1,,1": "one comma between",
            "radius -r 1 --cell 1x1x1": "not a number",
            "radius -r 1 --cell 1,inf,1": "not finite",
            "radius -r 1 --cell 1,2,3,4,5,6,7,8,9,0": "more than 9",
            "radius -r 1 --memory 1Q": "--memory: '1Q'",
            "radius -r 1 --memory 0": "--memory: '0'",
            "radius -r 1 --queries-skip 1": "--queries-skip: needs --queries",
            "radius --radii - --queries -": "standard input is already",
            "knn": "-k: the number of neighbours is missing",
            "knn -k 99999999999999999999": "not a whole number",
            "box --boxes f --sort distance": "no distances",
        }
        for line, message in cases.items():
            self.assert_refused(self.sheaf(*line.split(), "missing.npy"), 2, message)


if __name__ == "__main__":
    main()

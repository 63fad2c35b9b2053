"""CSV and PLY files hold exactly what the folder of the same run does."""

import csv
import math
import struct

from support import CliTest, load_array, main, save_cloud

PLY_TYPES = {"float": "f", "double": "d", "int": "i"}


def read_csv(path):
    with open(path, newline="", encoding="ascii") as file:
        names, *lines = csv.reader(file)
    assert all(len(line) == len(names) for line in lines)
    return {name: [float(line[i]) for line in lines] for i, name in enumerate(names)}


def read_ply(path):
    """Gives each property's type, and its values."""
    header, body = path.read_bytes().split(b"end_header\n", 1)
    magic, form, element, *properties = (line.split() for line in header.decode().splitlines())
    assert (magic, form) == (["ply"], ["format", "binary_little_endian", "1.0"])
    types = {name: kind for _, kind, name in properties}
    records = list(struct.iter_unpack("<" + "".join(PLY_TYPES[t] for t in types.values()), body))
    assert element == ["element", "vertex", str(len(records))]
    return types, {name: [r[i] for r in records] for i, name in enumerate(types)}


class Formats(CliTest):
    def save(self, line, *paths):
        command, *flags = line.split()
        for path in ("out", *paths):
            self.succeed(*flags, "-o", path, command=command)

    def array(self, name, item=()):
        return load_array(self.dir / "out" / f"{name}.npy", item)[1]

    def columns(self, name, prefix, axes="xyz"):
        values = self.array(name, (len(axes),))
        return {prefix + axis: values[a :: len(axes)] for a, axis in enumerate(axes)}

    def assert_columns(self, found, expected):
        """In order, and with NaN equal to NaN."""
        found, expected = (
            [(name, [repr(float(x)) for x in values]) for name, values in table.items()]
            for table in (found, expected)
        )
        self.assertEqual(found, expected)

    def test_rows_are_a_line_for_each_entry_even_if_cut_into_chunks(self):
        flags = "--cell 1,1,1 --cap 3 --no-self --distances --vectors --sort index --memory 200"
        self.save(f"radius cloud.npy -r 0.15 {flags}", "out.csv")
        offsets, counts = self.array("offsets"), self.array("counts")
        queries = [i for i in range(200) for _ in range(offsets[i], offsets[i + 1])]
        self.assertTrue(0 in counts and max(counts) > 3)
        expected = {
            "query": queries,
            "point": self.array("indices"),
            "distance": self.array("distances"),
            **self.columns("shifts", "shift_"),
            **self.columns("vectors", "vector_"),
            "count": [counts[i] for i in queries],
        }
        self.assert_columns(read_csv(self.dir / "out.csv"), expected)

    def test_values_for_queries_stand_beside_the_queries(self):
        save_cloud(self.dir / "p.npy", [[637012.24, 0]] * 3, dims=2)
        save_cloud(self.dir / "q.npy", [[637012.24, 0.1], [-math.nan, math.inf]], dims=2)
        self.save("radius p.npy --queries q.npy -r 1 --count", "out.csv", "out.ply")
        self.assertEqual(
            (self.dir / "out.csv").read_text(),
            "x,y,count\n637012.24,0.1,3\nnan,inf,0\n",
        )
        types, values = read_ply(self.dir / "out.ply")
        self.assertEqual(list(types.values()), ["double"] * 3 + ["int"])
        expected = {
            "x": [637012.24, math.nan],
            "y": [0.1, math.inf],
            "z": [0, 0],
            "count": [3, 0],
        }
        self.assert_columns(values, expected)

    def test_float32_points_stay_float32(self):
        (self.dir / "p.bin").write_bytes(struct.pack("<4f", 0.5, 1.5, 2.5, 9))
        self.save("radius p.bin -r 1 --count", "out.ply")
        types, values = read_ply(self.dir / "out.ply")
        self.assertEqual(types["x"], "float")
        self.assertEqual(values, {"x": [0.5], "y": [1.5], "z": [2.5], "count": [1]})

    def test_no_points_give_a_header_alone(self):
        save_cloud(self.dir / "none.npy", [])
        self.save("radius none.npy -r 1", "out.csv")
        self.assertEqual((self.dir / "out.csv").read_text(), "query,point\n")
        self.save("radius none.npy -r 1 --count", "out.ply")
        self.assertEqual(read_ply(self.dir / "out.ply")[1]["count"], [])

    def test_counts_of_boxes_have_no_place(self):
        (self.dir / "boxes.txt").write_text("0 0 0 1 1 1\n2 2 2 3 3 3\n")
        self.save("box cloud.npy --boxes boxes.txt --count", "out.csv")
        self.assertEqual((self.dir / "out.csv").read_text(), "count\n200\n0\n")
        run = self.sheaf("box", "cloud.npy", "--boxes=boxes.txt", "--count", "-o=out.ply")
        self.assert_refused(run, 2, "values for points")


if __name__ == "__main__":
    main()

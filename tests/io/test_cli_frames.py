"""A file of several frames gives what its frames give one by one."""

import csv
import random

from support import CliTest, load_array, main, parse_array, save_cloud

# A crystal, a molecule, an empty frame, a sheared slab whose open vector is zero, and a crystal.
CELLS = [
    [2, 0, 0, 0, 2, 0, 0, 0, 2],
    [0] * 9,
    [0] * 9,
    [2, 0, 0, 1, 1.5, 0, 0, 0, 0],
    [3, 0, 0, 0.5, 2, 0, 0, 1, 2.5],
]
PBC = ["T T T", None, None, "T T F", "T T T"]
SIZES = [12, 9, 0, 14, 40]
OFFSETS = [0, 12, 21, 21, 35, 75]
FRAME_OF = [frame for frame, size in enumerate(SIZES) for _ in range(size)]
FILLED = [0, 1, 3, 4]


def frame_text(atoms, cell=None, pbc=None):
    comment = f'Lattice="{" ".join(map(str, cell))}" pbc="{pbc}"' if pbc else ""
    return f"{len(atoms)}\n{comment}\n" + "".join(f"Si {x} {y} {z}\n" for x, y, z in atoms)


class Frames(CliTest):
    def setUp(self):
        super().setUp()
        self.atoms = self.save_frames("all", seed=1)
        self.save_frames("other", seed=2)

    def save_frames(self, stem, seed):
        draw = random.Random(seed).uniform
        frames = [[[draw(-1, 2) for _ in range(3)] for _ in range(size)] for size in SIZES]
        texts = list(map(frame_text, frames, CELLS, PBC))
        (self.dir / f"{stem}.xyz").write_text("".join(texts))
        for frame, text in enumerate(texts):
            (self.dir / f"{stem}{frame}.xyz").write_text(text)
        return [atom for atoms in frames for atom in atoms]

    def arrays(self, frame, command, *flags):
        """For one frame, or for "" the whole file. A {} in a flag stands for that too."""
        flags = [flag.format(frame) for flag in flags]
        folder = self.dir / f"{command}{frame}"
        self.succeed(f"all{frame}.xyz", *flags, f"-o={folder}", command=command)
        return {path.stem: parse_array(path.read_bytes())[2] for path in folder.glob("*.npy")}

    def assert_as_apart(self, command, *flags, indices=(), values=()):
        whole = self.arrays("", command, *flags)
        parts = {frame: self.arrays(frame, command, *flags) for frame in FILLED}
        for name in indices:
            joined = [i + OFFSETS[f] for f, part in parts.items() for i in part[name]]
            self.assertEqual(whole[name], joined, (command, flags, name))
        for name in values:
            self.assertEqual(whole[name], [x for part in parts.values() for x in part[name]])
        return whole, parts

    def table(self, command, *flags):
        self.succeed("all.xyz", *flags, "-o=t.csv", command=command)
        return list(csv.DictReader((self.dir / "t.csv").read_text().splitlines()))

    def test_rows(self):
        for flags in [], ["--queries=other{}.xyz"], ["--periodic=none"], ["--cell=4,4,4"]:
            for search in ["radius", "-r=2.1"], ["knn", "-k=5"]:
                flags = [*flags, "--sort=distance", "--vectors"]
                self.assert_as_apart(*search, *flags, indices=["indices"], values=["vectors"])

    def test_shifts_are_zero_for_a_molecule_among_crystals(self):
        whole, parts = self.assert_as_apart("radius", "-r=2.1", "--sort=distance")
        parts[1]["shifts"] = [0, 0, 0] * len(parts[1]["indices"])
        self.assertEqual(whole["shifts"], [x for part in parts.values() for x in part["shifts"]])

    def test_answers(self):
        self.assert_as_apart("normals", "-r=1.5", values=["counts"])
        self.assert_as_apart("outliers", "-k=3", "--std=1", indices=["kept"])
        self.assert_as_apart("thin", "--spacing=1", "--periodic=none", indices=["kept"])
        self.assert_as_apart("thin", "--voxel=1", "--periodic=none", indices=["kept"])
        self.assert_as_apart(
            "distance", "--to=other{}.xyz", indices=["nearest"], values=["cloud_distances"]
        )
        self.assert_as_apart("cluster", "-r=0.6", "--centres", values=["cluster_sizes"])
        whole, parts = self.assert_as_apart("paircount", "-r=3", "--bins=4")
        sums = [sum(part["counts"][i] for part in parts.values()) for i in range(4)]
        self.assertEqual(whole["counts"], sums)
        pairs = self.succeed("all.xyz", "-r=3", command="compare")["pairs"]
        self.assertEqual(pairs, sum(sums))

    def test_periodic_replaces_pbc_but_leaves_molecules_open(self):
        count = ["-r=2", "--count"]
        whole = self.arrays("", "radius", *count, "--periodic=x")["counts"]
        self.assertEqual(whole[:12], self.arrays(0, "radius", *count, "--periodic=x")["counts"])
        self.assertEqual(whole[12:21], self.arrays(1, "radius", *count)["counts"])

    def test_a_table_says_which_frame_each_line_is_of(self):
        self.assertEqual([int(x["frame"]) for x in self.table("normals", "-r=1")], FRAME_OF)
        for flags in ["-r=1"], ["-r=1", "--memory=1K"], ["-r=1", "--padded=99", "--periodic=none"]:
            for line in self.table("radius", *flags):
                self.assertEqual(int(line["frame"]), FRAME_OF[int(line["query"])])
        kept = self.table("thin", "--spacing=99", "--periodic=none")
        self.assertEqual([int(line["frame"]) for line in kept], FILLED)
        self.assertNotIn("frame", self.table("paircount", "-r=1", "--bins=2")[0])

    def test_a_file_of_points_keeps_the_frames_and_says_that_it_lacks_the_cells(self):
        for name in "a.ply", "a.las":
            report = self.succeed("all.xyz", "-r=1", "-o", name, command="cluster")
            self.assertIs(report["cells_saved"], False)
            self.succeed(name, "--to", name, "--carry=frame", "-o=out", command="distance")
            self.assertEqual(load_array(self.dir / "out/carried.npy")[1], FRAME_OF)
        self.assertIn("without the Lattice", self.sheaf("outliers", "all0.xyz", "-o=a.ply").stdout)

    def test_info_lists_the_frames_and_keeps_them_apart(self):
        report = self.succeed("all.xyz", command="info")
        self.assertEqual((report["frames"], report["frame_offsets"]), (5, OFFSETS))
        self.assertEqual((report["periodic"], report["periodic_clouds"]), ("xyz", 3))
        pairs = self.succeed("all.xyz", f"-r={report['radius']}")["pairs"]
        self.assertAlmostEqual(report["neighbours"], pairs / 75)
        (self.dir / "dimers.xyz").write_text(frame_text([[0, 0, 0], [0, 0, 1]]) * 40)
        report = self.succeed("dimers.xyz", command="info")
        self.assertEqual((report["duplicates"], report["neighbours"]), (0, 2))
        self.assertLess(report["radius"], 5)

    def test_cells_may_be_given_for_a_batch_of_any_file(self):
        save_cloud(self.dir / "all.npy", self.atoms)
        save_cloud(self.dir / "cells.npy", [cell[i : i + 3] for cell in CELLS for i in (0, 3, 6)])
        (self.dir / "offsets.txt").write_text("\n".join(map(str, OFFSETS)))
        (self.dir / "lengths.txt").write_text("4 4 4\n" * 5)
        (self.dir / "short.txt").write_text("4 4 4\n" * 4)
        batch = ["all.npy", "-r=2", "--batches=offsets.txt"]
        for cells, same in ("cells.npy", []), ("lengths.txt", ["--cell=4,4,4"]):
            pairs = self.succeed("all.xyz", "-r=2", *same)["pairs"]
            self.assertEqual(self.succeed(*batch, "--cells", cells)["pairs"], pairs)
        self.assert_refused(self.radius(*batch, "--cells=short.txt"), 1, "4 rows", "5 clouds")

    def test_a_bad_cell_is_refused_with_its_frame(self):
        good = frame_text([[0, 0, 0]], CELLS[0], "T T T")
        cases = [
            (frame_text([[0, 0, 0]], CELLS[3], "T T T"), "singular"),
            (frame_text([[0, 0, 0]], [1, 0, 0, 2, 0, 0, 0, 0, 1], "T T T"), "singular"),
            (frame_text([[0, 0, 0]], [0.001] * 3, "T T T"), "heights"),
            ('1\nProperties=species:S:1:pos:R:3 pbc="T T T"\nH 0 0 0\n', "no Lattice"),
        ]
        for bad, cause in cases:
            (self.dir / "bad.xyz").write_text(good * 2 + bad + good)
            for command in "radius", "compare":
                self.assert_refused(self.sheaf(command, "bad.xyz", "-r=1"), 1, "frame 2 ", cause)

    def test_what_would_mix_the_frames_is_refused(self):
        (self.dir / "list.txt").write_text("all.xyz\n")
        (self.dir / "halves.txt").write_text("0\n21\n75\n")
        (self.dir / "box.txt").write_text("0 0 0 1 1 1\n")
        (self.dir / "two.xyz").write_text(frame_text([[0, 0, 0]]) * 2)
        cases = [
            ("radius all.xyz -r=1 --queries=all0.xyz", "--query-batches"),
            ("radius all.xyz -r=1 --queries=two.xyz", "has 2 frames, but all.xyz has 5"),
            ("radius all.xyz -r=1 --batches=halves.txt", "--periodic none"),
            ("radius list.txt -r=1 --tiles --periodic=none", "several frames"),
            ("distance all0.xyz --to=all.xyz", "has 5 frames, but all0.xyz has 1"),
            ("box all.xyz --boxes=box.txt", "--query-batches"),
            ("thin all.xyz --voxel=1", "--periodic none"),
            ("thin all.xyz --count=10 --periodic=none", "frame 1 (counting from 0) has only 9"),
            ("compare all.xyz -r=1 --sweep", "5 frames"),
        ]
        for words, cause in cases:
            self.assert_refused(self.sheaf(*words.split()), 1, cause)
        for words, cause in [
            (
                "radius all.xyz -r=1 --batches=halves.txt --queries=all0.xyz",
                "needs --query-batches",
            ),
            ("distance all.xyz --batches=halves.txt --to=all0.xyz", "needs --to-batches"),
            ("distance all0.xyz --to=all.xyz --to-batches=halves.txt", "needs --batches"),
        ]:
            self.assert_refused(self.sheaf(*words.split()), 2, cause)
        report = self.succeed("all.xyz", "-r=inf", "--batches=halves.txt", "--periodic=none")
        self.assertEqual(report["pairs"], 21**2 + 54**2)
        self.assertEqual(self.succeed("all1.xyz", "-r=inf", "--queries=all.xyz")["pairs"], 9 * 75)


if __name__ == "__main__":
    main()

"""thin, outliers and distance, and the flags that choose points: tiles, classes and columns."""

import math
import resource
import statistics
import struct

from support import CliTest, load_array, main, random_points, save_cloud, snapshot
from test_cli_las import (
    CRS,
    INT64,
    POINT_SIZES,
    THREE_FLOATS,
    UNDOCUMENTED,
    descriptor,
    extra_bytes,
    make_las,
    parse_las,
)


def survey(points, classes=(2,), minor=2, form=0, **parts):
    """A LAS of five points, in steps of 0.01. Their other bytes are random."""
    data = bytearray(make_las(minor, form, **parts))
    (start,) = struct.unpack_from("<I", data, 96)
    for i, point in enumerate(points):
        at = start + i * POINT_SIZES[form]
        struct.pack_into("<3i", data, at, *point)
        data[at + 15 + (form >= 6)] = classes[i % len(classes)]
    return bytes(data)


LINE = [(0, 0, 0), (1, 0, 0), (300, 200, 0), (301, 200, 0), (900, -500, 7)]


class Filters(CliTest):
    def kept(self, command, *flags):
        report = self.succeed("cloud.npy", *flags, "-o=out", command=command)
        dtype, kept = load_array(self.dir / "out/kept.npy")
        self.assertEqual((dtype, report["kept"]), ("<i4", len(kept)))
        self.assertEqual(report["removed"], 200 - len(kept))
        return kept

    def test_each_rule_of_thinning(self):
        cells, spaced, farthest = {}, [], [7]
        for i, p in enumerate(self.points):
            cells.setdefault(tuple(math.floor(x / 0.3) for x in p), i)
            spaced += [i] * all(math.dist(p, self.points[j]) >= 0.2 for j in spaced)
        while len(farthest) < 9:
            gaps = [min(math.dist(p, self.points[j]) for j in farthest) for p in self.points]
            farthest.append(gaps.index(max(gaps)))
        self.assertEqual(self.kept("thin", "--voxel=0.3"), list(cells.values()))
        self.assertEqual(self.kept("thin", "--spacing=0.2"), spaced)
        self.assertEqual(self.kept("thin", "--count=9", "--start=7"), farthest)
        (self.dir / "cuts.txt").write_text("0\n50\n200\n")
        self.assertEqual(self.kept("thin", "--voxel=9", "--batches=cuts.txt"), [0, 50])

    def test_each_rule_of_outliers(self):
        rows = [sorted(math.dist(p, q) for q in self.points) for p in self.points]
        for k, std, flags in (8, 2, []), (3, 1, ["-k=3", "--std=1"]):
            means = [statistics.fmean(row[1 : k + 1]) for row in rows]
            limit = statistics.fmean(means) + std * statistics.stdev(means)
            expected = [i for i, mean in enumerate(means) if mean <= limit]
            self.assertEqual(self.kept("outliers", *flags), expected)
        expected = [i for i, row in enumerate(rows) if row[2] <= 0.15]
        self.assertEqual(self.kept("outliers", "-r=0.15", "--min-points=3"), expected)

    def test_distances_in_both_directions(self):
        other = random_points(50, seed=2)
        save_cloud(self.dir / "other.npy", other)
        report = self.succeed("cloud.npy", "--to=other.npy", "-o=out", command="distance")
        for way, a, b in ("backward", other, self.points), ("forward", self.points, other):
            least = [min((math.dist(p, q), j) for j, q in enumerate(b)) for p in a]
            gaps = [gap for gap, _ in least]
            self.assertAlmostEqual(report[way]["mean"], statistics.fmean(gaps))
            self.assertAlmostEqual(report[way]["rms"], math.hypot(*gaps) / math.sqrt(len(a)))
            self.assertAlmostEqual(report[way]["greatest"], max(gaps))
        self.assertEqual(load_array(self.dir / "out/nearest.npy")[1], [j for _, j in least])
        self.assertLess(math.dist(load_array(self.dir / "out/cloud_distances.npy")[1], gaps), 1e-12)

    def test_features_of_a_wall(self):
        save_cloud(self.dir / "cloud.npy", [[x, 0, z] for x in (0, 1) for z in (0, 2)])
        self.succeed("cloud.npy", "-k=4", "--features", "-o=out", command="normals")
        expected = {"linearity": 0.5, "planarity": 0.5, "scattering": 0, "verticality": 0.8**0.5}
        for name, value in expected.items():
            self.assertAlmostEqual(load_array(self.dir / f"out/{name}.npy")[1][0], value)

    def test_a_table_gets_only_the_points_that_are_kept(self):
        save_cloud(self.dir / "cloud.npy", [[math.nan, 0], [0, 0], [0.5, 0], [7, 1]], dims=2)
        report = self.succeed("cloud.npy", "--voxel=1", "-o=a.csv", command="thin")
        self.assertEqual((report["finite"], report["kept"]), (3, 2))
        self.assertEqual((self.dir / "a.csv").read_text(), "x,y\n0,0\n7,1\n")
        flags = "-r=1", "--min-points=2", "--drop-noise", "-o=a.csv"
        self.succeed("cloud.npy", *flags, command="cluster")
        self.assertEqual((self.dir / "a.csv").read_text(), "x,y,label\n0,0,0\n0.5,0,0\n")

    def test_bad_rules_are_refused(self):
        cases = {
            "thin": (2, "rule is missing"),
            "thin --voxel=0": (2, "--voxel"),
            "thin --spacing=-1": (2, "--spacing"),
            "thin --spacing=nan": (2, "--spacing"),
            "thin --voxel=1 --count=1": (2, "cannot go with"),
            "thin --voxel=1 --start=1": (2, "--count"),
            "thin --count=201": (1, "only 200"),
            "thin --voxel=1e-30": (1, "64 bits"),
            "thin --voxel=1 --classes=2": (1, "--classes"),
            "thin --voxel=1 --classes=256": (2, "--classes"),
            "outliers --std=0": (2, "--std"),
            "outliers -r=1": (2, "--min-points"),
            "outliers -r=0 --min-points=2": (2, "-r"),
            "outliers -k=2 -r=1 --min-points=2": (2, "cannot go with"),
            "distance": (2, "--to"),
            "distance --to=cloud.npy --carry=red": (1, "LAS, LAZ and PLY"),
            "cluster -r=1 --drop-noise": (2, "--drop-noise"),
        }
        for line, (status, cause) in cases.items():
            self.assert_refused(self.sheaf(*line.split(), "cloud.npy", "-o=out"), status, cause)
            self.assertFalse((self.dir / "out").exists())


class Surveys(CliTest):
    def save(self, name, data):
        (self.dir / name).write_bytes(data)
        return parse_las(data)

    def made(self, command, *flags):
        self.succeed(*flags, "-o=out.las", command=command)
        return parse_las((self.dir / "out.las").read_bytes())

    def test_a_subset_has_its_own_counts_and_bounds_and_no_index(self):
        copc = {"records": [(b"copc", 1, bytes(160)), CRS], "extended": [(b"copc", 1000, b"x")]}
        for minor, form, parts in (2, 3, {"records": [CRS]}), (4, 7, copc):
            old = self.save("in.las", survey(LINE, (2, 2, 2, 2, 6), minor, form, **parts))
            new = self.made("thin", "in.las", "--voxel=1", "--classes=2,3")
            self.assertEqual((new.records, new.extended), ([CRS], []))
            self.assertEqual(new.points, [old.points[0], old.points[2]])
            bounds = struct.unpack_from("<6d", new.header, 179)
            self.assertEqual(bounds, (500003, 500000, 4000002, 4000000, 0, 0))
            returns = struct.unpack_from(
                *(("<5I", new.header, 111), ("<15Q", new.header, 255))[form > 5]
            )
            numbers = [point[14] & (15 if form > 5 else 7) for point in new.points]
            self.assertEqual(list(returns), [numbers.count(n + 1) for n in range(len(returns))])

    def test_no_point_at_all_is_a_file_too(self):
        self.save("in.las", survey(LINE))
        self.assertEqual(self.made("outliers", "in.las", "--classes=9").points, [])
        said = self.sheaf("thin", "in.las", "--voxel=1", "--classes=9").stdout
        self.assertIn("no point is of --classes 9", said)

    def test_bounds_are_shown_without_the_rounding_of_the_offset(self):
        data = bytearray(survey([(-100722, 0, 0)] * 5))
        struct.pack_into("<d", data, 155, 1000)
        self.save("in.las", bytes(data))
        self.assertIn(" -7.22 to -7.22\n", self.sheaf("info", "in.las").stdout)

    def test_only_the_kept_points_must_fit_las(self):
        save_cloud(self.dir / "cloud.npy", [*self.points, [-3.4e38, 0, 0]])
        run = self.sheaf("thin", "cloud.npy", "--spacing=0.1", "-o=out.las")
        self.assert_refused(run, 1, "cloud.npy", "point 200 ")
        self.assertFalse((self.dir / "out.las").exists())
        for line in "outliers", "cluster -r=2 --min-size=2 --drop-noise":
            self.assertEqual(len(self.made(*line.split(), "cloud.npy").points), 200)

    def test_columns_search_a_map_and_keep_the_heights(self):
        old = self.save("in.las", survey([(0, 0, 9000 * i) for i in range(5)]))
        new = self.made("cluster", "in.las", "-r=1", "--columns=x,y")
        self.assertEqual(new.points, [point + bytes(4) for point in old.points])
        self.assert_refused(self.radius("in.las", "-r=1", "--columns=x,red"), 1, "x, y and z")

    def test_clusters_cross_the_edges_of_tiles(self):
        west = self.save("west.las", survey([(100 * i, 0, 0) for i in range(5)]))
        east = bytearray(survey([(100 * i, 0, 0) for i in range(5)]))
        struct.pack_into("<d", east, 155, 500005)
        self.save("east.las", east)
        (self.dir / "tiles.txt").write_text("west.las\neast.las\n")
        new = self.made("cluster", "tiles.txt", "--tiles", "-r=1")
        expected = [struct.pack("<i", 100 * i) + west.points[i % 5][4:] for i in range(10)]
        self.assertEqual(new.points, [point + bytes(4) for point in expected])

        struct.pack_into("<d", east, 155, 500005.005)
        for data, cause in (east, "round"), (survey(LINE, form=1), "other attributes"):
            self.save("east.las", data)
            run = self.sheaf("cluster", "tiles.txt", "--tiles", "-r=1", "-o=out.las")
            self.assert_refused(run, 1, "east.las", cause)

    def test_tiles_join_only_if_their_bytes_mean_the_same(self):
        def tile(*descriptors, standard_time=False):
            data = bytearray(make_las(4, 6, 24, [extra_bytes(*descriptors)]))
            data[6] = standard_time
            return data

        def triple(name, z_scale=1, greatest=0):
            data = bytearray(descriptor(name, THREE_FLOATS, 0b1100))
            struct.pack_into("<6d", data, 88, *[greatest] * 3, 1, 1, z_scale)
            return data

        own, up = descriptor(b"own", INT64), triple(b"up")
        spare = descriptor(b"spare", UNDOCUMENTED, 4)
        self.save("west.las", tile(own, up, spare))
        self.save("east.las", tile(own, triple(b"up", greatest=9), spare))
        (self.dir / "tiles.txt").write_text("west.las\neast.las\n")
        self.assertEqual(len(self.made("cluster", "tiles.txt", "--tiles", "-r=1").points), 10)
        for data, cause in (
            (tile(up, own, spare), "extra bytes"),
            (tile(own, up), "extra bytes"),
            (tile(own, triple(b"down"), spare), "extra bytes"),
            (tile(own, triple(b"up", z_scale=2), spare), "extra bytes"),
            (tile(own, up, descriptor(b"spare", UNDOCUMENTED, 2)), "extra bytes"),
            (tile(own, up, spare, standard_time=True), "GPS times"),
        ):
            self.save("east.las", data)
            run = self.sheaf("cluster", "tiles.txt", "--tiles", "-r=1", "-o=out.las")
            self.assert_refused(run, 1, "east.las", cause)

    def test_a_carried_class_takes_the_place_of_the_own(self):
        self.save("in.las", survey(LINE, [0xA1]))
        self.save("to.las", survey(LINE[::-1], (3, 4, 5, 6, 7), 4, 6))
        new = self.made("distance", "in.las", "--to=to.las", "--carry=Classification")
        self.assertEqual([point[15] for point in new.points], [0xA7, 0xA6, 0xA5, 0xA4, 0xA3])
        self.assertEqual({len(point) for point in new.points}, {20 + 8 + 4})
        new = self.made("distance", "cloud.npy", "--to=to.las", "--carry=classification")
        self.assertEqual({point[16] for point in new.points}, {3})
        new = self.made("distance", "in.las", "--to=to.las", "--carry=z")
        self.assertEqual(struct.unpack("<32xd", new.points[4]), (0.007,))

        self.save("to.las", survey(LINE, [64], 4, 6))
        before = snapshot(self.dir)
        for name, cause in ("classification", "cannot hold"), ("colour", "only x, y, z, intensity"):
            run = self.sheaf("distance", "in.las", "--to=to.las", f"--carry={name}", "-o=out.las")
            self.assert_refused(run, 1, cause)
        self.assertEqual(snapshot(self.dir), before)

    def test_a_failed_write_leaves_the_old_file(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

        for name in "old.las", "old.laz", "old.ply":
            (self.dir / name).write_text("old")
            before = snapshot(self.dir)
            run = self.sheaf("outliers", "cloud.npy", "-o", name, preexec_fn=limit)
            self.assert_refused(run, 1, "File too large")
            self.assertEqual(snapshot(self.dir), before)


if __name__ == "__main__":
    main()

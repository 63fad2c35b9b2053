"""Each step of a scan beside PDAL's, on the real tiles. The second argument is their folder."""

import json
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "io"))
from support import SKIPPED, CliTest, has_laszip, main, program

try:
    import numpy as np
except ImportError:
    print("skipped: needs numpy")
    sys.exit(SKIPPED)

TILES = "sample_c.las", "stateplane_pf6.las", "lambert93_pf8.laz"
FEATURES = "Linearity", "Planarity", "Scattering", "Verticality"
NOISE = 7


class BesidePdal(CliTest):
    def pdal(self, *arguments, **options):
        run = self.run_program(["pdal", *arguments], **options)
        self.assertEqual(run.returncode, 0, run.stderr)
        return run.stdout

    def table(self, source, *stages):
        """Every attribute, as PDAL has it after the stages."""
        writer = {"type": "writers.text", "filename": "table.csv", "precision": 12}
        reader = {"filename": str(source), "type": "readers." + str(source)[-3:].replace("z", "s")}
        if reader["type"] == "readers.las":
            reader["use_eb_vlr"] = "true"
        self.pdal("pipeline", "--stdin", input=json.dumps([reader, *stages, writer]))
        with open(self.dir / "table.csv") as lines:
            names = next(lines).strip().replace('"', "").split(",")
            return np.loadtxt(lines, [(name, "f8") for name in names], delimiter=",", ndmin=1)

    def ours(self, command, source, *flags):
        self.succeed(source, *flags, "-o=out.laz", command=command)
        return self.table("out.laz")

    def assert_same(self, ours, theirs):
        self.assertEqual(len(ours), len(theirs))
        for name in theirs.dtype.names:
            self.assertTrue(np.array_equal(ours[name], theirs[name]), name)

    def each_tile(self):
        return [Path(program(2), name) for name in TILES]

    def test_spacing_and_what_the_file_keeps(self):
        for tile in self.each_tile():
            theirs = self.table(tile, {"type": "filters.sample", "radius": 0.7531})
            self.assert_same(self.ours("thin", tile, "--spacing=0.7531"), theirs)
            old, new = (json.loads(self.pdal("info", "--metadata", f)) for f in (tile, "out.laz"))
            self.assertEqual(new["metadata"]["srs"], old["metadata"]["srs"])

    def test_voxels_on_the_grid_that_pdal_centres_on_the_first_point(self):
        for tile in self.each_tile():
            theirs = self.table(
                tile, {"type": "filters.voxeldownsize", "cell": 0.7531, "mode": "first"}
            )
            every = self.table(tile)
            points = np.c_[every["X"], every["Y"], every["Z"]]
            np.save(self.dir / "moved.npy", points - (points[0] - 0.7531 / 2))
            self.succeed("moved.npy", "--voxel=0.7531", "-o=out", command="thin")
            self.assert_same(every[np.load(self.dir / "out/kept.npy")], theirs)

    def test_farthest_points(self):
        for tile in self.each_tile():
            theirs = self.table(tile, {"type": "filters.fps", "count": 50})
            self.succeed(tile, "--count=50", "-o=out", command="thin")
            self.assert_same(self.table(tile)[np.load(self.dir / "out/kept.npy")], theirs)

    def test_outliers(self):
        rules = {
            "-k=8 --std=2": {"method": "statistical", "mean_k": 8, "multiplier": 2},
            "-r=0.7531 --min-points=4": {"method": "radius", "radius": 0.7531, "min_k": 3},
        }
        for tile in self.each_tile():
            for flags, rule in rules.items():
                unmarked = {"type": "filters.assign", "value": "Classification = 0"}
                marked = self.table(tile, unmarked, {"type": "filters.outlier", **rule})
                theirs = self.table(tile)[marked["Classification"] != NOISE]
                self.assert_same(self.ours("outliers", tile, *flags.split()), theirs)

    def test_distances_and_the_classes_that_they_carry(self):
        for tile in self.each_tile():
            self.succeed(tile, "--voxel=2", "-o=few.laz", command="thin")
            report = self.succeed(tile, "--to=few.laz", command="distance")
            hausdorff = json.loads(self.pdal("hausdorff", tile, "few.laz"))
            self.assertAlmostEqual(report["forward"]["greatest"], hausdorff["hausdorff"], 6)
            self.assertAlmostEqual(report["forward"]["mean"], hausdorff["modified_hausdorff"], 6)
            vote = {"type": "filters.neighborclassifier", "k": 1, "candidate": "few.laz"}
            theirs = self.table(tile, vote)["Classification"]
            ours = self.ours("distance", tile, "--to=few.laz", "--carry=classification")
            self.assertGreater((ours["Classification"] == theirs).mean(), 0.999)  # But for ties.
            self.assertAlmostEqual(ours["distance"].mean(), report["forward"]["mean"])

    def test_features(self):
        for tile in self.each_tile():
            stage = {"type": "filters.covariancefeatures", "radius": 1.531, "min_k": 8}
            theirs = self.table(tile, stage)
            self.succeed(tile, "-r=1.531", "--features", "-o=out", command="normals")
            enough = np.load(self.dir / "out/counts.npy") > 8
            for name in FEATURES:
                errors = abs(np.load(self.dir / f"out/{name.lower()}.npy") - theirs[name])
                self.assertLess(errors[enough].max(), 1e-4, name)

    def test_a_copc_becomes_plain_laz(self):
        self.pdal("translate", self.each_tile()[1], "in.copc.laz")
        theirs = self.table("in.copc.laz", {"type": "filters.sample", "radius": 0.7531})
        self.assert_same(self.ours("thin", "in.copc.laz", "--spacing=0.7531"), theirs)
        self.assertFalse(json.loads(self.pdal("info", "--metadata", "out.laz"))["metadata"]["copc"])

    def test_ply_has_the_colour_and_intensity(self):
        tile = self.each_tile()[0]
        self.succeed(tile, "-k=8", "-o=out.ply", command="normals")
        ours, theirs = self.table("out.ply"), self.table(tile)
        self.assert_same(ours, theirs[["X", "Y", "Z", "Intensity"]])
        self.assertTrue(np.array_equal(ours["Red"], theirs["Red"] // 256))


if __name__ == "__main__":
    has_tiles = all(Path(program(2), name).exists() for name in TILES)
    if not (shutil.which("pdal") and has_tiles and has_laszip()):
        print("skipped: needs pdal on the path, LASzip and the real clouds")
        sys.exit(SKIPPED)
    main()

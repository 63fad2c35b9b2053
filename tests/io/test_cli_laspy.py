"""laspy and plyfile write a source, and read back what sheaf keeps of it."""

import sys

from support import SKIPPED, CliTest, has_laszip, main

try:
    import laspy
    import numpy as np
    from plyfile import PlyData, PlyElement
except ImportError as error:
    print(f"skipped: needs {error.name}")
    sys.exit(SKIPPED)

COUNT = 300


class Attributes(CliTest):
    def thin(self, source, output, *flags):
        """Gives the indices that the output must hold."""
        self.succeed(source, "--spacing=20", *flags, "-o=folder", command="thin")
        self.succeed(source, "--spacing=20", *flags, "-o", output, command="thin")
        kept = np.load(self.dir / "folder/kept.npy")
        self.assertTrue(1 < len(kept) < COUNT)
        return kept

    def survey(self, name, form):
        random = np.random.default_rng(form)
        las = laspy.create(point_format=form)
        las.add_extra_dim(laspy.ExtraBytesParams("width", "i2", scales=[0.5], offsets=[10]))
        las.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr('PROJCS["somewhere"]'))
        kind = las.point_format.dtype()
        records = np.frombuffer(bytearray(random.bytes(COUNT * kind.itemsize)), kind)
        las.points = laspy.PackedPointRecord(records, las.point_format)
        las.X, las.Y, las.Z = random.integers(10000, size=(3, COUNT))
        las.write(self.dir / name)
        return laspy.read(self.dir / name)

    def mesh(self, name, **options):
        random = np.random.default_rng(1)
        fields = [("red", "u1"), ("green", "u1"), ("blue", "u1"), ("intensity", "f4")]
        rows = np.zeros(COUNT, [("nx", "f8"), *((a, "f4") for a in "xyz"), *fields, ("ids", "O")])
        for field in rows.dtype.names[:-1]:
            rows[field] = random.integers(200, size=COUNT)
        rows["intensity"] /= 256
        rows["ids"] = [np.arange(i % 3) for i in range(COUNT)]
        before = PlyElement.describe(np.ones(2, [("focus", "f4")]), "camera")
        elements = [before, PlyElement.describe(rows, "vertex")]
        PlyData(elements, comments=["EPSG:2154"], **options).write(self.dir / name)
        return rows

    def test_every_point_format_goes_from_laz_to_laz(self):
        for form in range(11):
            old = self.survey("in.laz", form)
            kept = self.thin("in.laz", "out.laz")
            new = laspy.read(self.dir / "out.laz")
            self.assertTrue(new.header.are_points_compressed)
            self.assertEqual(new.points.array.tobytes(), old.points.array[kept].tobytes(), form)
            self.assertEqual(list(new.width), list(old.width[kept]))
            self.assertEqual(new.vlrs[0].string, 'PROJCS["somewhere"]')
            self.assertEqual(list(new.header.mins), list(new.xyz.min(0)))
            self.assertEqual(list(new.header.maxs), list(new.xyz.max(0)))

    def test_classes_and_extra_bytes_are_read_from_laz(self):
        for form in 1, 6:
            old = self.survey("in.laz", form)
            wanted = np.asarray(old.classification) < 20
            flags = "--classes=" + ",".join(map(str, range(20))), "--to=in.laz", "--carry=width"
            self.succeed("in.laz", *flags, "-o=out.csv", command="distance")
            table = np.loadtxt(self.dir / "out.csv", delimiter=",", skiprows=1)
            self.assertEqual(list(table[:, -2]), list(np.flatnonzero(wanted)))
            self.assertEqual(list(table[:, -1]), list(old.width[wanted]))

    def test_a_ply_keeps_its_properties_and_comments(self):
        for options in {"text": True}, {"byte_order": "<"}:
            old = self.mesh("in.ply", **options)
            old = old[self.thin("in.ply", "out.ply")]
            new = PlyData.read(self.dir / "out.ply")
            self.assertEqual(new.comments, ["EPSG:2154"])
            for field in old.dtype.names:
                self.assertEqual(new["vertex"][field].dtype, old[field].dtype)
                self.assertTrue(all(map(np.array_equal, new["vertex"][field], old[field])))

    def test_new_normals_take_the_names_that_viewers_know(self):
        old = self.mesh("in.ply")
        self.succeed("in.ply", "-k=5", "-o=out.ply", command="normals")
        new = PlyData.read(self.dir / "out.ply")["vertex"]
        self.assertEqual(list(new["nx_2"]), list(old["nx"]))
        self.assertTrue(np.allclose(new["nx"] ** 2 + new["ny"] ** 2 + new["nz"] ** 2, 1))

    def test_colour_and_intensity_cross_between_kinds(self):
        old = self.mesh("in.ply")
        old = old[self.thin("in.ply", "out.laz")]
        new = laspy.read(self.dir / "out.laz")
        self.assertEqual(list(new.green), list(old["green"].astype(int) * 257))
        self.assertEqual(list(new.intensity), list(np.floor(old["intensity"] * 65535.0 + 0.5)))

        old = self.survey("in.laz", 3)
        kept = self.thin("in.laz", "out.ply", "--columns=y,x")
        new = PlyData.read(self.dir / "out.ply")["vertex"]
        self.assertEqual(list(new["blue"]), list(old.blue[kept] >> 8))
        self.assertEqual(list(new["intensity"]), list(old.intensity[kept]))
        self.assertTrue(np.array_equal(np.c_[new["x"], new["y"], new["z"]], old.xyz[kept]))


if __name__ == "__main__":
    if not has_laszip():
        print("skipped: needs LASzip")
        sys.exit(SKIPPED)
    main()

"""Files that other libraries write must give the points that those libraries read back.

    peers.py DUMP_CLOUD laspy|plyfile|open3d SHEAF

Exits with 77 if the library is missing, or LASzip for laspy.
"""

import importlib
import io
import itertools
import os
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from support import SKIPPED, program

NEEDS = {"laspy": ("laspy", "lazrs"), "plyfile": ("plyfile",), "open3d": ("open3d",)}
UNAVAILABLE, FORMAT = 5, 8

try:
    import numpy as np

    peer, *helpers = map(importlib.import_module, NEEDS[sys.argv[2]])
except ImportError as missing:
    print(f"skipped: {missing}")
    sys.exit(SKIPPED)


def read(paths, threads=0, **environment):
    """Gives each file's points, or the status and message of its refusal."""
    command = [program(1), str(threads), *paths]
    run = subprocess.run(
        command, capture_output=True, check=True, env={**os.environ, **environment}
    )
    assert not run.stderr, run.stderr
    output = io.BytesIO(run.stdout)
    for _ in paths:
        words = output.readline().decode().split(maxsplit=2)
        if words[0] == "refused":
            yield int(words[1]), words[2]
            continue
        count, dims, size = int(words[0]), int(words[1]), int(words[2].split()[0])
        values = np.frombuffer(output.read(count * dims * size), f"f{size}")
        yield values.reshape(count, dims)


class PeerTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.dir = Path(scratch.name)
        self.random = np.random.default_rng(1)

    def assert_same(self, expected, threads=0):
        self.assertTrue(expected)
        for path, points in zip(expected, read(list(expected), threads)):
            self.assertIsInstance(points, np.ndarray, points)
            np.testing.assert_array_equal(points, expected[path], path.name)


class Laspy(PeerTest):
    def cloud(self, version, point_format, count, extra=False):
        header = peer.LasHeader(version=version, point_format=point_format)
        header.scales, header.offsets = [0.001, 0.01, 0.00025], [5e5, 4.9e6, -7.3]
        if extra:
            header.add_extra_dim(peer.ExtraBytesParams("more", "3f8"))
            header.vlrs.append(peer.VLR("someone", 1, record_data=b"\xff" * 99))
        las = peer.LasData(header)
        for name in ("X", "Y", "Z", "intensity"):
            las[name] = self.random.integers(0, 3000, count)
        las.X -= 2**31 - 1
        if point_format >= 6:
            las.scanner_channel = self.random.integers(0, 4, count)
        if extra and version == "1.4":
            las.evlrs = peer.vlrs.vlrlist.VLRList([peer.VLR("someone", 2, "", b"x" * 99)])
        return las

    def save(self, las, name):
        las.write(self.dir / name)
        return {self.dir / name: peer.read(self.dir / name).xyz}

    def test_every_version_and_point_format(self):
        expected = {}
        for version, formats in {"1.1": 2, "1.2": 4, "1.3": 6, "1.4": 11}.items():
            for case in itertools.product(range(formats), (0, 1, 300), (False, True)):
                for extension in ("las", "laz"):
                    name = f"{version}-{'-'.join(map(str, case))}.{extension}"
                    expected |= self.save(self.cloud(version, *case), name)
        self.assert_same(expected)

    def test_the_command_copies_compressed_points_of_every_format(self):
        for point_format in range(11):
            las = self.cloud("1.4" if point_format > 5 else "1.3", point_format, 300)
            if "wavepacket_size" in las.point_format.dimension_names:
                las.wavepacket_size = self.random.integers(0, 99, 300)
                las.wavepacket_offset = self.random.integers(0, 9999, 300)
            (path,) = self.save(las, "a.laz")
            flags = ["-r=1", "--count", "--device=cpu", "-o", self.dir / "b.las"]
            subprocess.run(
                [program(3), "radius", path, *flags],
                stdout=subprocess.DEVNULL,
                check=True,
                env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"},  # LASzip's own.
            )
            source, copy = peer.read(path), peer.read(self.dir / "b.las")
            for name in las.point_format.dimension_names:
                np.testing.assert_array_equal(copy[name], source[name], f"{point_format} {name}")

    def test_the_marker_of_points_that_are_not_finite_survives_compression(self):
        np.save(self.dir / "a.npy", [[0, 0, 0], [np.nan, 0, 0], [1, 2, 3]])
        command = [program(3), "cluster", "a.npy", "-r=1", "--device=cpu", "-o=a.las"]
        subprocess.run(command, cwd=self.dir, stdout=subprocess.DEVNULL, check=True)
        (points,) = read(self.save(peer.read(self.dir / "a.las"), "a.laz"))
        self.assertEqual(np.isnan(points).all(axis=1).tolist(), [False, True, False])

    def save_in_varying_chunks(self, las, name, ends):
        """As COPC files are."""
        (lazrs,) = helpers
        path = self.dir / name
        las.write(path)
        data = bytearray(path.read_bytes())
        start = struct.unpack_from("<I", data, 96)[0]
        record = lazrs.LazVlr.new_for_compression(las.point_format.id, 0, True)
        data[start - len(record.record_data()) :] = record.record_data()
        with open(path, "wb") as file:
            file.write(data)
            compressor = lazrs.LasZipCompressor(file, record)
            for number, chunk in enumerate(np.split(las.points.array, ends)):
                if number:
                    compressor.finish_current_chunk()
                compressor.compress_many(chunk.tobytes())
            compressor.done()
        return {path: las.xyz}

    def test_chunks_give_the_same_points_on_any_number_of_threads(self):
        expected = {}
        for version, point_format in (("1.2", 1), ("1.4", 7)):
            for count in (100_000, 100_001):
                las = self.cloud(version, point_format, count)
                expected |= self.save(las, f"{version}-{count}.laz")
            las = self.cloud(version, point_format, 5000)
            ends = [1, 40, 2500, 2501, 4000]
            expected |= self.save_in_varying_chunks(las, f"{version}.laz", ends)
        for threads in (1, 2, 7):
            self.assert_same(expected, threads)

    def test_parts_start_and_end_anywhere_in_a_chunk(self):
        las = self.cloud("1.4", 6, 5000, extra=True)
        expected = self.save(las, "a.las") | self.save(self.cloud("1.2", 1, 2), "few.laz")
        expected |= self.save(self.cloud("1.2", 1, 160_001), "a.laz")
        expected |= self.save_in_varying_chunks(self.cloud("1.4", 7, 5000), "b.laz", [1, 40, 2500])
        for part in range(3):
            parts = {path: np.array_split(points, 3)[part] for path, points in expected.items()}
            self.assert_same(parts, f"4,{part},3")

    def test_files_written_on_one_thread_and_appended_to(self):
        expected = {}
        for case in itertools.product((0, 6), (50_000, 7), ("las", "laz")):
            las = self.cloud("1.4", *case[:2], extra=True)
            path = self.dir / "{}-{}.{}".format(*case)
            las.write(str(path), laz_backend=peer.LazBackend.Lazrs)
            with peer.open(path, mode="a") as appender:
                appender.append_points(las.points)
            expected[path] = peer.read(path).xyz
        self.assert_same(expected)

    def test_a_stream_that_put_its_table_offset_last(self):
        ((path, points),) = self.save(self.cloud("1.2", 0, 60_000), "a.laz").items()
        data = path.read_bytes()
        start = struct.unpack_from("<I", data, 96)[0]
        offset = data[start : start + 8]
        path.write_bytes(data[:start] + b"\xff" * 8 + data[start + 8 :] + offset)
        self.assert_same({path: points})

    def test_cut_corrupt_and_overstated_files_are_refused(self):
        (path,) = self.save(self.cloud("1.2", 1, 60_000), "a.laz")
        data = path.read_bytes()
        start = struct.unpack_from("<I", data, 96)[0]
        table = struct.unpack_from("<Q", data, start)[0]

        def patched(at, layout, value):
            changed = bytearray(data)
            struct.pack_into(layout, changed, at, value)
            return changed

        cases = [
            (data[: start - 9], "truncated"),
            (data[: start + 4], "truncated"),
            (data[: len(data) // 2], "truncated"),
            (data[: table + 7], "truncated"),
            (patched(107, "<I", 2**31 - 1), "promises 2147483647 points"),
            (patched(107, "<I", 100_001), "does not bear out"),
            (patched(107, "<I", 99_999), "corrupt or truncated"),
            (patched(107, "<I", 0), "does not bear out"),
            (patched(100, "<I", 2**32 - 1), "run into the points"),
            (patched(105, "<H", 99), "record describes 28"),
            (patched(start, "<Q", start), "did not finish"),
            (patched(table + 4, "<I", 2**32 - 2), "promises 4294967294 chunks"),
            (patched(start + 5000, "<Q", 0), "corrupt"),
        ]
        for (content, cause), threads in itertools.product(cases, (1, 2)):
            path.write_bytes(content)
            ((status, message),) = read([path], threads)
            self.assertEqual(status, FORMAT, message)
            self.assertIn(cause, message)

    def test_without_laszip_the_message_says_what_to_install(self):
        (path,) = self.save(self.cloud("1.2", 0, 1), "a.laz")
        ((status, message),) = read([path], SHEAF_LASZIP=str(self.dir / "missing.so"))
        self.assertEqual(status, UNAVAILABLE)
        self.assertIn("install conda-forge's laszip", message)


class Plyfile(PeerTest):
    def elements(self, kind, listed):
        fields = [("red", "u1"), ("z", kind), ("x", kind), ("w", "f8"), ("y", kind)]
        vertices = np.zeros(50, fields + [("near", "O")] * listed)
        for axis in "xyz":
            if kind[0] == "f":
                vertices[axis] = self.random.normal(size=50) * 10.0 ** np.arange(-25, 25)
                vertices[axis][:3] = np.nan, -np.inf, 0
            else:
                limits = np.iinfo(kind)
                vertices[axis] = self.random.integers(limits.min, limits.max, 50)
        if listed:
            vertices["near"] = [np.arange(i % 4) for i in range(50)]
        faces = np.array([([0, 1, 2],)] * 3, [("vertex_indices", "i4", (3,))])
        describe = peer.PlyElement.describe
        return [describe(vertices, "vertex", comments=["a b"]), describe(faces, "face")]

    def test_every_type_encoding_and_order_of_elements(self):
        expected = {}
        kinds = ("i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8")
        for case in itertools.product(kinds, "t<>", (1, -1), (False, True)):
            kind, encoding, order, listed = case
            path = self.dir / f"{'-'.join(map(str, case))}.ply"
            peer.PlyData(
                self.elements(kind, listed)[::order],
                text=encoding == "t",
                byte_order=encoding.replace("t", "="),
                obj_info=["made in a test"],
            ).write(path)
            vertices = peer.PlyData.read(path)["vertex"]
            expected[path] = np.column_stack([vertices[axis] for axis in "xyz"])
        self.assert_same(expected)


class Open3d(PeerTest):
    def variants(self):
        points = self.random.normal(size=(20_000, 3)) * 50 + [5e5, 0, 0]
        extras = self.random.random(points.shape)
        for extension, options, rich in itertools.product(
            ("ply", "pcd", "xyz", "xyzn", "xyzrgb", "pts"),
            ({}, {"write_ascii": True}, {"compressed": True}),
            (False, True),
        ):
            legacy = peer.geometry.PointCloud(peer.utility.Vector3dVector(points))
            if rich or extension in ("xyzn", "xyzrgb"):
                legacy.normals = legacy.colors = peer.utility.Vector3dVector(extras)
            yield extension, options, peer.io, legacy
            for kind in (peer.core.float32, peer.core.float64):
                if kind == peer.core.float64 and extension.startswith("xyz"):
                    continue  # Open3D cannot write it.
                tensor = peer.t.geometry.PointCloud.from_legacy(legacy, kind)
                yield extension, options, peer.t.io, tensor

    def test_every_format_and_encoding_of_both_interfaces(self):
        expected = {}
        for number, (extension, options, module, cloud) in enumerate(self.variants()):
            path = self.dir / f"{number}.{extension}"
            self.assertTrue(module.write_point_cloud(str(path), cloud, **options))
            # The older reader does not round text to the type that the header declares.
            reader = peer.t.io if extension in ("ply", "pcd") else peer.io
            back = reader.read_point_cloud(str(path))
            points = back.points if reader is peer.io else back.point.positions.numpy()
            self.assertEqual(len(points), 20_000)
            expected[path] = np.array(points)
        self.assert_same(expected)

    def test_meshes(self):
        expected = {}
        mesh = peer.geometry.TriangleMesh.create_sphere().compute_vertex_normals()
        for text in (False, True):
            path = self.dir / f"{text}.ply"
            peer.io.write_triangle_mesh(str(path), mesh, write_ascii=text)
            expected[path] = np.array(peer.io.read_triangle_mesh(str(path)).vertices)
        self.assert_same(expected)


def why_laz_cannot_be_read():
    with tempfile.TemporaryDirectory() as folder:
        peer.create().write(f"{folder}/a.laz")
        (result,) = read([f"{folder}/a.laz"])
    return result[1] if isinstance(result, tuple) and result[0] == UNAVAILABLE else None


if __name__ == "__main__":
    if sys.argv[2] == "laspy" and (reason := why_laz_cannot_be_read()):
        print(f"skipped: {reason}")
        sys.exit(SKIPPED)
    unittest.main(argv=[sys.argv[0], sys.argv[2].capitalize()], verbosity=2, warnings="ignore")

"""An .npz holds the folder's arrays, under the names that scipy.sparse.load_npz reads."""

import os
import resource
import subprocess
import sys
import tempfile
import zipfile

from support import (
    SKIPPED,
    CliTest,
    main,
    parse_array,
    save_cloud,
    sheaf_command,
    snapshot,
)


class Archive(CliTest):
    def both(self, line):
        """Gives the files of the archive, and those of a folder."""
        for path in ("out.npz", "out"):
            self.report = self.succeed(*line.split(), "-o", path)
        with zipfile.ZipFile(self.dir / "out.npz") as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        return members, snapshot(self.dir / "out")

    def test_rows_are_a_csr_matrix_of_their_distances(self):
        save_cloud(self.dir / "q.npy", self.points[:7])
        members, files = self.both(
            "cloud.npy --queries q.npy -r 0.3 --distances --cell 1,1,1 --cap 20 --memory 1K"
        )
        self.assertEqual(parse_array(members.pop("shape.npy")), ("<i8", (2,), [7, 200]))
        self.assertRegex(members.pop("format.npy"), rb"'\|S3'.*'shape': \(\), } +\ncsr\Z")
        _, shape, offsets = parse_array(files.pop("offsets.npy"))
        self.assertEqual(parse_array(members.pop("indptr.npy")), ("<i4", shape, offsets))
        files["data.npy"] = files.pop("distances.npy")
        self.assertTrue(members == files)

    def test_a_row_with_two_images_of_a_point_is_refused(self):
        save_cloud(self.dir / "two.npy", [[0, 0, 0], [0.5, 0, 0]])
        line = "two.npy -r 0.6 --cell 1,1,1 --distances -o out.npz"
        for memory in ("1M", "40"):
            run = self.radius(*line.split(), "--memory", memory)
            self.assert_refused(run, 1, "row 0", "point 1", "--nearest-image")
            self.assertFalse((self.dir / "out.npz").exists())
        self.assertEqual(self.succeed(*line.split(), "--nearest-image")["pairs"], 4)

    def test_without_distances_every_entry_is_true(self):
        save_cloud(self.dir / "many.npy", [[0, 0, 0]] * 300)
        save_cloud(self.dir / "none.npy", [])
        for cloud, pairs in (("many.npy", 90000), ("none.npy", 0)):
            members, _ = self.both(f"{cloud} -r 1")
            self.assertTrue(parse_array(members["data.npy"]) == ("|b1", (pairs,), [1] * pairs))

    def test_other_results_are_their_arrays_and_repeat_exactly(self):
        members, files = self.both("cloud.npy -r 0.3 --count")
        self.assertEqual(members, files)
        with zipfile.ZipFile(self.dir / "out.npz") as archive:
            self.assertEqual(archive.getinfo("counts.npy").date_time[0], 1980)
        self.assertEqual(sorted(os.listdir(self.dir)), ["cloud.npy", "out", "out.npz"])

    def test_a_failed_write_at_any_stage_leaves_the_earlier_file(self):
        self.both("cloud.npy -r inf")
        before = snapshot(self.dir)
        size = len(before["out.npz"])
        # In a scratch file, in a member, and in the archive's directory.
        for most in (4096, size - 20000, size - 1):
            run = self.radius(
                "cloud.npy",
                "-r=inf",
                "-o=out.npz",
                preexec_fn=lambda n=most: resource.setrlimit(resource.RLIMIT_FSIZE, (n, n)),
            )
            self.assert_refused(run, 1, "out.npz", "File too large")
            self.assertEqual(snapshot(self.dir), before)


def has_libzip():
    with tempfile.TemporaryDirectory() as folder:
        command = sheaf_command("radius", "missing.npy", "-r=1", "-o=out.npz")
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return "without libzip" not in run.stderr


if __name__ == "__main__":
    if not has_libzip():
        print("skipped: needs a build with libzip")
        sys.exit(SKIPPED)
    main()

"""What -o does to its folder or file, in runs that succeed and in runs that fail."""

import array
import fcntl
import os
import resource

from support import CliTest, main, save_cloud, snapshot

SEARCH = ["cloud.npy", "-r", "0.3"]
LIST = ["indices.npy", "offsets.npy"]


def limit_file_size():
    """Room for the offsets, but not for the indices."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))


class Folder(CliTest):
    def names(self, folder):
        return sorted(os.listdir(self.dir / folder))

    def test_a_folder_may_be_named_in_any_way(self):
        for real in ("existing", "linked"):
            (self.dir / real).mkdir()
        (self.dir / "link").symlink_to("linked")
        for name in (
            "new",
            "slash/",
            "a/b//c",
            "existing",
            "link",
            str(self.dir / 'a "b" é'),
        ):
            self.succeed(*SEARCH, "-o", name)
            self.assertEqual(self.names(name), LIST)
        self.assertTrue((self.dir / "link").is_symlink())

    def test_a_rerun_leaves_only_its_own_arrays_and_every_other_file(self):
        for name in ("notes.txt", "labels.npy", "normals.npy", "edges.npy"):
            (self.dir / name).write_text("mine")
        others = snapshot(self.dir)
        runs = [
            (["--distances"], ["distances.npy", *LIST]),
            (["--cell=1,1,1", "--vectors"], ["shifts.npy", "vectors.npy", *LIST]),
            (["--cap=2"], ["counts.npy", *LIST]),
            ([], LIST),
            (["--count"], ["counts.npy"]),
        ]
        for flags, arrays in runs * 2:
            self.succeed(*SEARCH, "-o", ".", *flags)
            after = snapshot(self.dir)
            self.assertEqual(sorted(after), sorted([*others, *arrays]))
            self.assertEqual({name: after[name] for name in others}, others)

    def test_a_link_in_an_arrays_place_is_replaced_and_not_written_through(self):
        (self.dir / "kept").write_text("mine")
        os.symlink("kept", self.dir / "offsets.npy")
        os.link(self.dir / "kept", self.dir / "indices.npy")
        self.succeed(*SEARCH, "-o", ".")
        self.assertEqual((self.dir / "kept").read_text(), "mine")

    def test_an_input_with_an_arrays_name_is_never_replaced(self):
        (self.dir / "distances.npy").write_bytes((self.dir / "cloud.npy").read_bytes())
        before = snapshot(self.dir)
        for files in (["./distances.npy"], ["cloud.npy", "--queries", "distances.npy"]):
            self.assert_refused(self.radius(*files, "-r", "1", "-o", "."), 1, "is the input")
        self.assertEqual(snapshot(self.dir), before)

    def test_an_unusable_folder_is_reported_before_the_cloud_is_read(self):
        (self.dir / "taken/indices.npy").mkdir(parents=True)
        (self.dir / "dangling").symlink_to("nowhere")
        before = snapshot(self.dir)
        causes = {
            "cloud.npy": "Not a directory",
            "cloud.npy/out": "Not a directory",
            "dangling": "No such file",
            "taken": "indices.npy is a directory",
            "new/" + "n" * 300: "too long",
            "n/" * 3000: "too long",
        }
        for folder, cause in causes.items():
            self.assert_refused(self.radius("missing.npy", "-r", "1", "-o", folder), 1, "-o", cause)
        self.assertEqual(snapshot(self.dir), before)

    def test_a_folder_that_another_run_holds_is_refused(self):
        held = os.open(self.dir, os.O_RDONLY)
        self.addCleanup(os.close, held)
        fcntl.flock(held, fcntl.LOCK_EX)
        self.assert_refused(self.radius(*SEARCH, "-o", "."), 1, "another run")


class File(CliTest):
    def test_a_file_is_made_with_its_folders_and_replaced_by_a_rerun(self):
        for radius, lines in (("inf", 40001), ("0", 201)):
            self.succeed("cloud.npy", "-r", radius, "-o", "a/b/Pairs.CSV")
            self.assertEqual(os.listdir(self.dir / "a/b"), ["Pairs.CSV"])
            self.assertEqual((self.dir / "a/b/Pairs.CSV").read_text().count("\n"), lines)

    def test_a_slash_makes_any_name_a_folder(self):
        self.succeed(*SEARCH, "-o", "out.csv/")
        self.assertEqual(sorted(os.listdir(self.dir / "out.csv")), LIST)
        self.assert_refused(self.radius(*SEARCH, "-o", "out.csv"), 1, "is a directory")

    def test_no_input_is_replaced_under_any_name(self):
        (self.dir / "in.csv").write_text("1\n" * 200)
        (self.dir / "link.csv").symlink_to("in.csv")
        before = snapshot(self.dir)
        for inputs in (
            "in.csv -r 1",
            "link.csv -r 1",
            "- -r 1",
            "cloud.npy --radii in.csv",
        ):
            with open(self.dir / "in.csv", encoding="ascii") as text:
                run = self.radius(*inputs.split(), "-o", "./in.csv", stdin=text)
            self.assert_refused(run, 1, "is the input")
        self.assertEqual(snapshot(self.dir), before)

    def test_a_name_that_promises_another_format_is_refused(self):
        causes = {
            "out.pcd": "does not write .pcd",
            "out.laz": "values for points",
            "out.NPY": "does not write .npy",
            "-": "standard output",
            "/dev/stdout": "standard output",
            "out.ply": "values for points",
            "out.las": "values for points",
        }
        for name, cause in causes.items():
            self.assert_refused(self.radius(*SEARCH, "-o", name), 2, cause)
        self.assertEqual(os.listdir(self.dir), ["cloud.npy"])

    def test_only_a_run_to_the_same_file_is_in_the_way(self):
        (self.dir / ".sheaf-work-a.csv").mkdir()
        held = os.open(self.dir / ".sheaf-work-a.csv", os.O_RDONLY)
        self.addCleanup(os.close, held)
        fcntl.flock(held, fcntl.LOCK_EX)
        self.assert_refused(self.radius(*SEARCH, "-o", "a.csv"), 1, "another run")
        self.succeed(*SEARCH, "-o", "b.csv")
        self.assertTrue((self.dir / ".sheaf-work-a.csv").exists())

    def test_a_failed_write_leaves_the_earlier_file(self):
        for name in ("out.csv", "out.ply", "out.las"):
            (self.dir / name).write_text("earlier")
            before = snapshot(self.dir)
            run = self.radius(*SEARCH, "--count", "-o", name, preexec_fn=limit_file_size)
            self.assert_refused(run, 1, name, "File too large")
            self.assertEqual(snapshot(self.dir), before)


class Failure(CliTest):
    def assert_changes_nothing(
        self, arguments, cause, files=("earlier.csv", "new/a.csv"), **options
    ):
        self.succeed("cloud.npy", "-r", "0.1", "--distances", "-o", "earlier")
        (self.dir / "earlier.csv").write_text("earlier")
        (self.dir / "empty").mkdir(exist_ok=True)
        before = snapshot(self.dir)
        for folder in ("earlier", "empty", "new/deeper", "new/../empty/deeper", *files):
            self.assert_refused(self.radius(*arguments, "-o", folder, **options), 1, cause)
            self.assertEqual(snapshot(self.dir), before)

    def test_a_bad_cloud_changes_nothing(self):
        self.assert_changes_nothing(["missing.npy", "-r", "1"], "missing.npy")

    def test_a_limit_on_file_size_changes_nothing(self):
        cause = "indices.npy: File too large"
        self.assert_changes_nothing(SEARCH, cause, files=(), preexec_fn=limit_file_size)

    def test_rows_too_large_for_the_disk_are_refused_with_their_size(self):
        (self.dir / "origin.bin").write_bytes(bytes(16 * 1_000_000))
        disk = os.statvfs(self.dir)
        if disk.f_bavail * disk.f_frsize > 28e12:
            self.skipTest("the disk has room for them")
        # The limit ends the run quickly if it is not refused.
        run = self.radius(
            "origin.bin",
            "-r",
            "1",
            "--vectors",
            "-o",
            "new/out",
            preexec_fn=limit_file_size,
        )
        self.assert_refused(run, 1, "-r 1", "entries need", "free", "--count")
        self.assertFalse((self.dir / "new").exists())

    def test_a_report_that_cannot_be_written_changes_nothing(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.assert_changes_nothing(SEARCH, "standard output", stdout=writer)
        self.assert_changes_nothing([*SEARCH, "--json"], "standard output", stdout=writer)
        self.assert_changes_nothing(SEARCH, "standard output", preexec_fn=lambda: os.close(1))


class Large(CliTest):
    """Files of many blocks, whose ends go straight to the disk."""

    def test_a_large_result_is_whole_or_leaves_the_earlier_one(self):
        points, queries = 1000, 3100
        save_cloud(self.dir / "p.npy", [[i] for i in range(points)], dims=1)
        save_cloud(self.dir / "q.npy", [[0]] * queries, dims=1)
        flags = ["p.npy", "--queries=q.npy", "-r=inf", "--sort=index", "--edges", "-o=out"]
        self.succeed(*flags)
        before = snapshot(self.dir / "out")
        firsts = b"".join(array.array("q", [i]).tobytes() * points for i in range(queries))
        seconds = array.array("q", range(points)).tobytes() * queries
        indices = array.array("i", range(points)).tobytes() * queries
        self.assertTrue(before["indices.npy"][128:] == indices)
        self.assertTrue(before["edge_index.npy"][128:] == firsts + seconds)
        for most in 5 << 20, (38 << 20) + 1, len(before["edge_index.npy"]) - 1:
            run = self.radius(
                *flags, preexec_fn=lambda n=most: resource.setrlimit(resource.RLIMIT_FSIZE, (n, n))
            )
            self.assert_refused(run, 1, "File too large")
            self.assertTrue(snapshot(self.dir / "out") == before)


if __name__ == "__main__":
    main()

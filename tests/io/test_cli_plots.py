"""--plot: what the pictures and charts show, and where they go."""

import math
import os
import resource
import shutil
import struct
import subprocess
import sys
import zlib
from collections import Counter
from xml.etree import ElementTree

from support import SKIPPED, CliTest, main, program, save_cloud, snapshot

VIEW_HEIGHT = 770
GREY = (104, 108, 116)
LEAST, MOST = (72, 56, 168), (255, 240, 110)
LARGEST, SECOND = (52, 120, 210), (245, 145, 30)


def predict(kind, left, up, corner):
    if kind < 4:
        return (0, left, up, (left + up) // 2)[kind]
    return min((left, up, corner), key=lambda near: abs(left + up - corner - near))


def read_png(path):
    """Gives the rows of RGB bytes."""
    data, at, packed = path.read_bytes(), 8, b""
    assert data[:8] == b"\x89PNG\r\n\x1a\n" and data[24:26] == b"\x08\x02"
    while at < len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        packed += data[at + 8 : at + 8 + length] if kind == b"IDAT" else b""
        at += length + 12
    raw, size = zlib.decompress(packed), 3 * struct.unpack_from(">I", data, 16)[0]
    rows = [bytes(size + 3)]
    for at in range(0, len(raw), size + 1):
        above, row = rows[-1], bytearray(3) + raw[at + 1 : at + 1 + size]
        if raw[at] == 2 and not any(row):
            rows.append(above)
            continue
        for i in range(3, size + 3):
            row[i] = (row[i] + predict(raw[at], row[i - 3], above[i], above[i - 3])) % 256
        rows.append(row)
    return [row[3:] for row in rows[1:]]


def colours(rows, start=0, end=None):
    return Counter(p for row in rows for p in zip(*[iter(row[3 * start :][:end])] * 3))


class Pictures(CliTest):
    """Five points that are close together on the left, three on the right, and one in between."""

    def setUp(self):
        super().setUp()
        xs = [0, 0.01, 0.02, 0.03, 0.04, 5, 9.98, 9.99, 10]
        save_cloud(self.dir / "cloud.npy", [[x, 0] for x in xs], dims=2)

    def drawn(self, command, *arguments):
        """The colour of the left, middle and right of the cloud, each of which the legend has."""
        self.succeed("cloud.npy", *arguments, "--plot", "p.PNG", command=command)
        rows = read_png(self.dir / "p.PNG")
        middle = rows[VIEW_HEIGHT // 2 - 1 : VIEW_HEIGHT // 2 + 1]
        thirds = [colours(middle, start, 3 * 460) for start in (0, 470, 940)]
        seen = [third.most_common(2)[1][0] for third in thirds]
        legend = colours(rows[VIEW_HEIGHT:])
        for colour in seen:
            self.assertLess(min(math.dist(colour, key) for key in legend), 3)
        return seen

    def test_counts_are_the_same_picture_however_they_were_found(self):
        self.assertEqual(self.drawn("radius", "-r", "1")[:2], [MOST, LEAST])
        picture = (self.dir / "p.PNG").read_bytes()
        for flags in ["--count"], ["--cap=1"], ["--memory=32"], ["-o", "rows"]:
            self.succeed("cloud.npy", "-r", "1", *flags, "--plot", "p.PNG")
            self.assertTrue((self.dir / "p.PNG").read_bytes() == picture, flags)

    def test_the_nearest_are_coloured_by_their_reach(self):
        self.assertEqual(self.drawn("knn", "-k", "2", "-o", "rows"), [LEAST, MOST, LEAST])
        self.assertEqual(sorted(snapshot(self.dir / "rows")), ["indices.npy", "offsets.npy"])

    def test_boxes_colour_the_points_in_them(self):
        (self.dir / "b.csv").write_text("-1,-1,6,1\n4,-1,6,1\n")
        self.assertEqual(self.drawn("box", "--boxes", "b.csv"), [LEAST, MOST, GREY])
        run = self.sheaf("box", "cloud.npy", "--boxes=b.csv", "--count", "--plot=p.png")
        self.assert_refused(run, 2, "--plot", "--count")

    def test_clusters_are_coloured_by_size(self):
        seen = self.drawn("cluster", "-r", "1", "--min-points", "2")
        self.assertEqual(seen, [LARGEST, GREY, SECOND])

    def test_what_a_filter_picks_out_has_the_colour(self):
        red, green = (255, 70, 60), (130, 230, 110)
        self.assertEqual(self.drawn("outliers", "-k", "2"), [GREY, red, GREY])
        self.assertEqual(self.drawn("thin", "--count=1", "--start=5"), [GREY, green, GREY])

    def test_normals_are_coloured_by_direction(self):
        along_y = (70, 255, 70)
        self.assertEqual(self.drawn("normals", "-r", "1"), [along_y, GREY, along_y])

    def test_a_stray_point_does_not_shrink_the_rest(self):
        save_cloud(self.dir / "cloud.npy", [*self.points, [1e300, 0, 0]])
        self.succeed("cloud.npy", "-r", "9", "--plot", "p.png")
        self.assertGreater(colours(read_png(self.dir / "p.png")[:VIEW_HEIGHT])[MOST], 200 * 20)

    def test_clouds_with_no_extent_or_too_much(self):
        clouds = [], [[math.nan] * 3], [[1, 2, 3]], [[1.7e308] * 3, [-1.7e308] * 3]
        for points in (*clouds, [[0, 0, 0], [5e-324, 0, 0]]):
            save_cloud(self.dir / "cloud.npy", points)
            self.succeed("cloud.npy", "-k", "2", "--plot", "p.png", command="knn")
            self.assertEqual((self.dir / "p.png").read_bytes()[-8:-4], b"IEND")


class Charts(CliTest):
    def chart(self, *arguments, cloud="cloud.npy"):
        report = self.succeed(cloud, *arguments, "--plot=c.svg", command="paircount")
        self.assertNotRegex((self.dir / "c.svg").read_text(), "'-?(nan|inf)")
        return report, ElementTree.parse(self.dir / "c.svg").getroot()

    def test_each_bin_is_as_high_as_its_count(self):
        report, svg = self.chart("-r", "1", "--bins", "8")
        heights = [float(bar.get("height")) for bar in svg.findall("{*}rect[@x]")]
        self.assertEqual(len(heights), 8)
        for height, count in zip(heights, report["counts"]):
            self.assertAlmostEqual(height / max(heights), count / max(report["counts"]), 3)

    def test_odd_bins_and_weights_stay_on_the_chart(self):
        (self.dir / "w.txt").write_text("1e150\n-1e150\n" * 100)
        for flags in (
            "--edges=inf",
            "--edges=0 --no-self",
            "--edges=0,1,inf --weights=w.txt",
            "-r=1e300 --bins=9 --log-from=1e-300",
            "-r=1 --bins=4095 --log-from=0.999",
        ):
            _, svg = self.chart(*flags.split())
            for bar in svg.findall("{*}rect[@x]"):
                self.assertTrue(0 < float(bar.get("x")) < float(svg.get("width")))
                self.assertTrue(0 < float(bar.get("y")) < float(svg.get("height")))

    def test_a_files_name_stays_text(self):
        name = "<b>&'é\"]]>%s"
        cloud = os.fsdecode(name.encode() + b"\xff\x01\xef\xbf\xbe.npy")
        shutil.copy(self.dir / "cloud.npy", self.dir / cloud)
        self.assertIn(name + ".npy", self.chart("--edges=1", cloud=cloud)[1].itertext())


class Places(CliTest):
    def plot(self, path, *arguments, **options):
        return self.sheaf(
            "paircount", "cloud.npy", "--edges=1", "--plot", path, *arguments, **options
        )

    def test_a_place_that_will_not_do_is_refused_and_nothing_is_left(self):
        (self.dir / "folder.svg").mkdir()
        (self.dir / "link.svg").symlink_to("cloud.npy")
        before = snapshot(self.dir)
        self.assert_refused(self.plot("c.png"), 2, "--plot c.png", ".svg")
        self.assert_refused(self.plot("c.svg", "-o", "c.png"), 2, "-o c.png", "--plot")
        self.assert_refused(self.plot("no/c.svg", "-o", "out"), 1, "No such file")
        self.assert_refused(self.plot("folder.svg"), 1, "not a regular file")
        self.assert_refused(self.plot("link.svg"), 1, "the input cloud.npy")
        self.assertEqual(snapshot(self.dir), before)

    def test_a_failed_write_keeps_the_earlier_plot_and_result(self):
        self.assertEqual(self.plot("out/c.svg", "-o", "out").returncode, 0)
        before = snapshot(self.dir)

        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

        run = self.plot("out/c.svg", "-o", "out", "--half", preexec_fn=limit)
        self.assert_refused(run, 1, "--plot", "File too large")
        self.assertEqual(snapshot(self.dir), before)


if __name__ == "__main__":
    probe = [program(1), "radius", "missing.npy", "-r=1", "--plot=p.png"]
    if b"without libpng" in subprocess.run(probe, capture_output=True, check=False).stderr:
        print("skipped: built without libpng")
        sys.exit(SKIPPED)
    main()

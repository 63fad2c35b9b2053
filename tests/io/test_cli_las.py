"""LAS files that sheaf writes, taken apart by the tables of the LAS 1.4 specification."""

import math
import random
import struct
from types import SimpleNamespace

from support import CliTest, main, save_cloud

POINT_SIZES = [20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67]
HEADER_SIZES = [227, 227, 227, 235, 375]
UNDOCUMENTED, INT64, THREE_FLOATS = 0, 8, 29
CRS = (b"LASF_Projection", 2112, b'PROJCS["somewhere"]\0')
WAVEFORMS = (b"LASF_Spec", 65535, bytes(range(256)) * 300)


def descriptor(name, kind, options=0):
    return struct.pack("<2xBB32s156x", kind, options, name)


def extra_bytes(*descriptors):
    return (b"LASF_Spec", 4, b"".join(descriptors))


def pack_records(records, length):
    return b"".join(
        struct.pack(f"<2x16sH{length}32x", user, number, len(data)) + data
        for user, number, data in records
    )


def unpack_records(data, at, count, length):
    layout, records = struct.Struct(f"<2x16sH{length}32x"), []
    for _ in range(count):
        user, number, size = layout.unpack_from(data, at)
        at += layout.size + size
        records.append((user.rstrip(b"\0"), number, data[at - size : at]))
    return records, at


def make_las(minor, form, spare=0, records=(), extended=(), padding=b""):
    """Five points of random bytes. Waveforms, if there are any, are the last extended record."""
    size, generator = POINT_SIZES[form] + spare, random.Random(form)
    before = pack_records(records, "H") + padding
    points, after = generator.randbytes(5 * size), pack_records(extended, "Q")
    start = HEADER_SIZES[minor] + len(before)
    end = start + len(points)
    header = bytearray(375)
    struct.pack_into(
        "<4sHH16sBB",
        header,
        0,
        b"LASF",
        7,
        2 * (WAVEFORMS in extended),
        b"guid",
        1,
        minor,
    )
    struct.pack_into(
        "<HIIBHI",
        header,
        94,
        HEADER_SIZES[minor],
        start,
        len(records),
        form,
        size,
        5 * (form < 6),
    )
    struct.pack_into("<6d", header, 131, 0.01, 0.01, 0.001, 5e5, 4e6, 0)
    waveforms = end + len(pack_records(extended[:-1], "Q")) if WAVEFORMS in extended else 0
    struct.pack_into("<QQIQ", header, 227, waveforms, end * bool(extended), len(extended), 5)
    return bytes(header[: HEADER_SIZES[minor]]) + before + points + after


def parse_las(data):
    header_size, start, records, form, size, count = struct.unpack_from("<HIIBHI", data, 94)
    las = SimpleNamespace(header=data[:header_size], form=form, extended=[], waveforms=None)
    las.records, at = unpack_records(data, header_size, records, "H")
    las.padding = data[at:start]
    if data[25] >= 4:
        first, extended, count = struct.unpack_from("<QIQ", data, 235)
        las.extended, _ = unpack_records(data, first, extended, "Q")
    if data[6] & 2:
        (las.waveforms,), _ = unpack_records(data, struct.unpack_from("<Q", data, 227)[0], 1, "Q")
    las.points = [data[at : at + size] for at in range(start, start + count * size, size)]
    return las


class Source(CliTest):
    def extend(self, source, *flags):
        """Gives the output, having checked all that must stay as it was."""
        (self.dir / "in.las").write_bytes(source)
        self.succeed(*(flags or ["in.las"]), "-r=inf", "--count", "-o=out.las")
        old, new = parse_las(source), parse_las((self.dir / "out.las").read_bytes())
        for span in (slice(0, 58), slice(90, 96), slice(107, 227), slice(247, None)):
            self.assertEqual(new.header[span], old.header[span])
        self.assertEqual(
            (new.form, new.padding, new.waveforms),
            (old.form, old.padding, old.waveforms),
        )
        count = struct.pack("<q", 200 if flags else 5)
        self.assertEqual(new.points, [point + count for point in old.points])
        return new

    def test_every_version_and_point_format_keeps_its_bytes_and_coordinate_system(self):
        for form, minor in enumerate([0, 1, 2, 2, 3, 3, 4, 4, 4, 4, 4]):
            new = self.extend(
                make_las(minor, form, records=[CRS], padding=b"\xdd\xcc" * (minor == 0))
            )
            self.assertEqual(new.records, [CRS, extra_bytes(descriptor(b"count", INT64))])

    def test_extended_records_and_waveforms_move_with_their_offsets(self):
        self.assertEqual(self.extend(make_las(3, 4, extended=[WAVEFORMS])).waveforms, WAVEFORMS)
        own = descriptor(b"own", INT64)
        new = self.extend(make_las(4, 9, 8, extended=[CRS, extra_bytes(own), WAVEFORMS]))
        self.assertEqual(new.extended, [CRS, WAVEFORMS])
        self.assertEqual(new.records, [extra_bytes(own, descriptor(b"count", INT64))])

    def test_earlier_extra_bytes_stay_described_and_keep_their_names(self):
        own = descriptor(b"Count", THREE_FLOATS)
        new = self.extend(make_las(4, 6, 12 + 8, records=[extra_bytes(own), CRS]))
        added = [
            descriptor(b"undocumented", UNDOCUMENTED, 7),
            descriptor(b"undocumented_2", UNDOCUMENTED, 1),
            descriptor(b"count_2", INT64),
        ]
        self.assertEqual(new.records, [CRS, extra_bytes(own, *added)])

    def test_a_record_that_describes_more_bytes_than_there_are_is_void(self):
        new = self.extend(make_las(2, 0, 3, records=[extra_bytes(descriptor(b"own", INT64))]))
        added = [
            descriptor(b"undocumented", UNDOCUMENTED, 3),
            descriptor(b"count", INT64),
        ]
        self.assertEqual(new.records, [extra_bytes(*added)])

    def test_with_queries_it_is_they_that_are_copied(self):
        self.extend(make_las(2, 1), "cloud.npy", "--queries=in.las")

    def test_a_source_that_cannot_be_copied_whole_is_refused(self):
        sources = {
            "truncated": make_las(4, 6, extended=[CRS])[:-3],
            "no room": make_las(
                2, 0, 65510, [extra_bytes(descriptor(b"", UNDOCUMENTED, 255) * 256)]
            ),
        }
        for cause, source in sources.items():
            (self.dir / "in.las").write_bytes(source)
            self.assert_refused(
                self.radius("in.las", "-r=1", "--count", "-o=out.las"),
                1,
                "in.las",
                cause,
            )
            self.assertFalse((self.dir / "out.las").exists())


class OtherSources(CliTest):
    def write(self, points):
        save_cloud(self.dir / "p.npy", points)
        return self.radius("p.npy", "-r=0", "--count", "-o=out.las")

    def finite(self, name):
        return self.succeed(name, "-r=0", "--count", "-o=copy.las")["finite"]

    def test_coordinates_get_the_finest_step_and_lost_points_are_withheld(self):
        points = [[637012.24, -1e6, 5], [math.nan, 0, 0], [638982.5551234, 2e6, 5]]
        self.assertEqual(self.write(points).returncode, 0)
        las = parse_las((self.dir / "out.las").read_bytes())
        self.assertEqual((las.header[24:26], las.form, las.header[6]), (b"\1\4", 6, 16))
        self.assertEqual(las.records[1:], [extra_bytes(descriptor(b"count", INT64))])
        records = [struct.unpack("<3i3xB14xq", point) for point in las.points]
        self.assertEqual([record[3:] for record in records], [(0, 1), (4, 0), (0, 1)])
        self.assertEqual(las.records[0], (b"sheaf", 1, las.header[131:179] + las.points[1][:12]))
        numbers = struct.unpack_from("<12d", las.header, 131)
        self.assertEqual(numbers[:3], (1e-6, 1e-3, 1e-3))
        for axis, (scale, shift) in enumerate(zip(numbers[:3], numbers[3:])):
            stored = [record[axis] * scale + shift for record in records]
            self.assertEqual(numbers[6 + 2 * axis :][:2], (max(stored), min(stored)))
            for i in (0, 2):
                self.assertAlmostEqual(stored[i], points[i][axis], delta=scale / 2)

    def test_a_point_that_is_not_finite_comes_back_as_one_but_a_withheld_point_is_read(self):
        self.write([[0, 0, 0], [math.inf, 0, 0], [1, 1, 1]])
        self.assertEqual(self.finite("out.las"), 2)
        (self.dir / "copy.las").rename(self.dir / "again.las")
        self.assertEqual(self.finite("again.las"), 2)
        data = (self.dir / "out.las").read_bytes()
        (self.dir / "other.las").write_bytes(data.replace(b"\0\0sheaf\0", b"\0\0other\0"))
        self.assertEqual(self.finite("other.las"), 3)

    def test_a_stray_point_that_would_coarsen_the_step_is_named(self):
        survey = [[5e5 + 100 * x, 4e6 + 100 * y, z] for x, y, z in self.points]
        grains = [[1e-6 * value for value in point] for point in self.points]
        for points, stray in ((survey, -3.4e38), (survey, 1e8), (grains, -9999)):
            run = self.write([*points[:7], [points[0][0], stray, 0], *points[7:]])
            self.assert_refused(run, 1, "p.npy", "point 7 ", f"y = {stray:.9g}")
            self.assertFalse((self.dir / "out.las").exists())


if __name__ == "__main__":
    main()

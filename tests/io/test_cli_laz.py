"""A real LAZ source keeps every byte of its points. The second argument is the data's folder."""

import hashlib
import sys
from pathlib import Path

from support import SKIPPED, CliTest, has_laszip, main, program
from test_cli_las import parse_las

# A point's bytes, and the start of the SHA-256 of all points as laspy decodes them with lazrs.
RECORDS = {
    "autzen_trim.laz": (34, "f4eb6d80bf1fa507"),
    "lambert93_pf8.laz": (41, "da661009d733479c"),
}


class Compressed(CliTest):
    def test_points_and_coordinate_system_are_kept_and_the_compression_is_not(self):
        for name, (size, digest) in RECORDS.items():
            source = Path(program(2), name)
            run = self.sheaf("cluster", source, "-r=inf", "-o=out.las")
            self.assertEqual((run.returncode, run.stderr), (0, ""))
            las = parse_las((self.dir / "out.las").read_bytes())
            records = b"".join(point[:size] for point in las.points)
            self.assertEqual(hashlib.sha256(records).hexdigest()[:16], digest)
            self.assertEqual({point[size:] for point in las.points}, {bytes(4)})
            users = [user for user, _, _ in las.records]
            self.assertIn(b"LASF_Projection", users)
            self.assertNotIn(b"laszip encoded", users)
            self.assertLess(las.form, 11)


if __name__ == "__main__":
    if not all(Path(program(2), name).exists() for name in RECORDS) or not has_laszip():
        print("skipped: needs the real clouds and LASzip")
        sys.exit(SKIPPED)
    main()

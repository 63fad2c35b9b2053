"""sheaf info."""

import itertools
import math

from support import CliTest, main, random_points, save_cloud


class Info(CliTest):
    def info(self, points, dims=3):
        save_cloud(self.dir / "in.npy", points, dims)
        return self.succeed("in.npy", command="info")

    def mean_row(self, report):
        counted = self.succeed("in.npy", "-r", str(report["radius"]), "--count")
        return counted["pairs"] / counted["finite"]

    def test_bounds_and_duplicates_are_those_of_the_finite_points(self):
        points = [[1, 2, 3], [0, -5, 9], [1, 2, 3], [-0.0, -5, 9], [1, 2, 3], [4, 0, 0]]
        report = self.info([[math.nan, 99, 0], *points, [math.nan, 99, 0]])
        self.assertEqual((report["points"], report["finite"]), (8, 6))
        self.assertEqual((report["min"], report["max"]), ([0, -5, 0], [4, 2, 9]))
        self.assertEqual((report["duplicates"], report["type"]), (3, "float64"))
        self.assertIn("NPY", report["format"])
        self.assertEqual(self.mean_row(report), 6)

    def test_the_radius_gives_about_30_neighbours(self):
        cube = random_points(2000, seed=2)
        clouds = {
            "more than are sampled": (random_points(20000, seed=3), 3),
            "line": (random_points(2000, seed=4, dims=1), 1),
            "plane": (random_points(2000, seed=5, dims=2), 2),
            "outlier": ([*cube, [1e300, 0, 0], [-1e308, 1e308, 0]], 3),
            "tiny": ([[x * 1e-100 for x in p] for p in cube], 3),
            "survey": ([[x + 5e6 for x in p] for p in cube], 3),
            "uneven": ([[x**8 for x in p] for p in cube], 3),
            "mostly not finite": ([*[[math.inf, 0, 0]] * 20000, *cube], 3),
            "grid": (list(itertools.product(range(14), repeat=3)), 3),
        }
        for name, cloud in clouds.items():
            with self.subTest(name):
                report = self.info(*cloud)
                self.assertAlmostEqual(self.mean_row(report), 30, delta=3)
                self.assertAlmostEqual(self.mean_row(report), report["neighbours"], 0)

    def test_a_heap_of_duplicates_does_not_hide_the_rest(self):
        cube = random_points(2000, seed=2)
        heaped = self.info([*[[9, 9, 9]] * 150, *cube, *[[9, 9, 9]] * 150])
        self.assertAlmostEqual(heaped["radius"], self.info(cube)["radius"], 2)

    def test_coincident_points_need_no_radius(self):
        report = self.info([[1, 2, 3]] * 100)
        self.assertEqual((report["duplicates"], report["radius"]), (99, 0))
        self.assertEqual(self.info([[1, 2, 3]])["radius"], 0)

    def test_with_no_finite_point_there_are_no_bounds(self):
        for points in [], [[math.nan] * 3]:
            report = self.info(points)
            self.assertEqual((report["points"], report["finite"]), (len(points), 0))
            self.assertFalse({"min", "max", "radius"} & report.keys())

    def test_the_summary_gives_the_radius_as_a_flag(self):
        radius = self.succeed("cloud.npy", command="info")["radius"]
        self.assertIn(f"-r {radius} ", self.sheaf("info", "cloud.npy").stdout)


if __name__ == "__main__":
    main()

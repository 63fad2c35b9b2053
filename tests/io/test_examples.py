"""The programs in examples/. Arguments: the sheaf, example_radius and scene binaries."""

from support import CliTest, main, program


class Examples(CliTest):
    def scene(self, name, *seed):
        self.assertEqual(self.run_program([program(3), name, *seed]).returncode, 0)
        return (self.dir / name).read_bytes()

    def test_the_radius_example_prints_each_points_neighbours(self):
        run = self.run_program([program(2)])
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        self.assertEqual(run.stdout, "0: 0 1\n1: 1 2 0\n2: 2 1\n3: 3\n")

    def test_the_scene_is_a_million_finite_points_of_uneven_density(self):
        self.scene("street.ply")
        report = self.succeed("street.ply", "-r", "0.1", "--count")
        self.assertAlmostEqual(report["points"], 1e6, delta=1e5)
        self.assertEqual(report["finite"], report["points"])
        self.assertGreater(report["max_row"], 3 * report["pairs"] / report["points"])

    def test_the_scene_depends_on_its_seed_alone(self):
        self.assertTrue(self.scene("a.ply") == self.scene("b.ply", "1") != self.scene("c.ply", "2"))

    def test_the_scene_refuses_a_name_that_sheaf_would_not_read_as_ply(self):
        self.assertEqual(self.run_program([program(3), "street.npy"]).returncode, 2)


if __name__ == "__main__":
    main()

"""What the command takes from a file beside its points, and the flags that settle a file."""

from support import CliTest, load_array, main


class Cells(CliTest):
    def pairs(self, comment, *flags, command="radius"):
        (self.dir / "a.xyz").write_text(f"1\n{comment}\nAr 0.5 0.5 0.5\n")
        report = self.succeed("a.xyz", "-r=1.1", *flags, command=command)
        return report["pairs"], report.get("periodic")

    def test_a_search_is_in_the_cell_of_the_file_unless_flags_say_otherwise(self):
        cube = 'Lattice="1 0 0 0 1 0 0 0 1"'
        slab = f'{cube} pbc="T T F"'
        self.assertEqual(self.pairs(cube, "-o=out"), (7, "xyz"))
        self.assertEqual(len(load_array(self.dir / "out/shifts.npy", (3,))[1]), 21)
        self.assertEqual(self.pairs(slab), (5, "xy"))
        self.assertEqual(self.pairs(slab, "--periodic=z"), (3, "z"))
        self.assertEqual(self.pairs(slab, "--periodic=none"), (1, "none"))
        self.assertEqual(self.pairs(slab, "--cell=1,9,9"), (3, "xyz"))
        self.assertEqual(self.pairs(cube, "--nearest-image"), (1, "xyz"))
        self.assertEqual(self.pairs(cube, command="normals"), (7, "xyz"))
        self.assertEqual(self.pairs(cube, command="compare"), (7, "xyz"))

    def test_periodic_axes_with_no_lattice_are_refused(self):
        (self.dir / "a.xyz").write_text("1\nProperties=species:S:1:pos:R:3 pbc=T\nAr 0 0 0\n")
        self.assert_refused(self.radius("a.xyz", "-r=1"), 1, "--cell", "--periodic none")
        self.assertEqual(self.succeed("a.xyz", "-r=1", "--periodic=none")["pairs"], 1)
        for flag in ("--periodic=xy", "--nearest-image"):
            self.assert_refused(self.radius("cloud.npy", "-r=1", flag), 2, "needs --cell")


class Columns(CliTest):
    def test_the_report_says_which_columns_were_read(self):
        (self.dir / "a.csv").write_text("id,Z,north,east\n1,2,3,4\n")
        report = self.succeed("a.csv", "-r=1", "--queries=cloud.npy")
        self.assertEqual((report["columns"], report["query_columns"]), ([4, 3, 2], [1, 2, 3]))
        self.assertIn("columns  4 (east), 3 (north), 2 (Z)\n", self.radius("a.csv", "-r=1").stdout)

    def test_the_flag_that_a_refusal_names_settles_it(self):
        cases = [
            ("zip,latitude,longitude\n9,1,2\n", "--degrees", 1),
            ("x,y\n0,0\n,\n1,0\n", "--empty-rows keep", 3),
            ("x,y\n0,0\n,\n1,0\n", "--empty-rows skip", 2),
            ("0,1\n2,3\n", "--no-header", 2),
        ]
        for text, flag, points in cases:
            (self.dir / "a.csv").write_text(text)
            self.assert_refused(self.radius("a.csv", "-r=1"), 1, "a.csv", flag)
            self.assertEqual(self.succeed("a.csv", "-r=1", *flag.split())["points"], points)


if __name__ == "__main__":
    main()

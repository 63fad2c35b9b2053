/* Chemistry's XYZ and extended XYZ. */
#include "fixture.h"

#define ATOMS "Na 0.5 1.5 2.5\nCl 3.5 4.5 5.5\n"
#define LATTICE "Lattice=\"5 0 0 1 6 0 0 0 7\""

static void the_second_line_is_a_comment_whatever_it_holds(void **state) {
    (void)state;
    const char *files[] = {
        "2\nsodium\nNa 0.5 1.5 2.5\nNa 3.5 4.5 5.5",
        "2\n\n" ATOMS,
        "\n 2 \n\"a quote\n" ATOMS "\n\n",
        "2\n1 2 3 4\nNA 0.5 1.5 2.5 -1\nNA 3.5 4.5 5.5 -1\n",
        "2\nx y z in angstrom, lattice = 5.43\n" ATOMS,
        "2\n\nsodium 0.5 1.5 2.5\nchlorine 3.5 4.5 5.5\n",
        "2\nsalt\n11 0.5 1.5 2.5\n17 3.5 4.5 5.5\n",
        "2\nProperties=id:I:1:species:S:1:pos:R:3\n1 Si 0.5 1.5 2.5\n2 Si 3.5 4.5 5.5\n",
        "2\nnote=\"a \\\" Properties=b:R:1\" properties = \"forces:R:3:pos:R:3:Z:I:1\"\n"
        "9 9 9 0.5 1.5 2.5 14\n9 9 9 3.5 4.5 5.5 14\n"};
    const char *line_ends[] = {"\n", "\r\n", "\r", "\r\r\n"};
    for (size_t i = 0; i < LENGTH(files) * LENGTH(line_ends); i++) {
        compose(files[i / LENGTH(line_ends)], line_ends[i % LENGTH(line_ends)]);
        expect_points("a.xyz", SHEAF_FLOAT64, 3, 2, (double[]){0.5, 1.5, 2.5, 3.5, 4.5, 5.5});
    }
    expect_format("a.extxyz", "extended XYZ of atoms");
}

static void the_cell_is_the_lattice_and_repeats_as_pbc_says(void **state) {
    (void)state;
    const struct {
        const char *comment;
        uint32_t periodic;
        double shear;
    } cases[] = {{LATTICE, 7, 1},
                 {"pbc=\"T F True\" energy=-1 " LATTICE, 5, 1},
                 {"Lattice = [[5, 0, 0], [1, 6, 0], [0, 0, 7]] pbc=[F, T, F]", 2, 1},
                 {"lattice={5 6 7} pbc=F", 0, 0}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        begin();
        put_text("2\n%s\n" ATOMS, cases[i].comment);
        save("a.xyz", composed_size());
        sheaf_cloud *cloud = NULL;
        assert_int_equal(sheaf_cloud_read("a.xyz", NULL, &cloud, NULL), SHEAF_OK);
        sheaf_cloud_details details = sheaf_cloud_describe(cloud);
        const double cell[3][3] = {{5, 0, 0}, {cases[i].shear, 6, 0}, {0, 0, 7}};
        assert_true(details.has_cell);
        assert_int_equal(details.periodic, cases[i].periodic);
        assert_memory_equal(details.cell, cell, sizeof cell);
        sheaf_cloud_destroy(cloud);
    }
}

static void each_frame_has_its_own_atoms_columns_and_cell(void **state) {
    (void)state;
    const char *file = "2\n" LATTICE " pbc=\"T F T\"\n" ATOMS "0\n\n"
                       "\n1\n7\nO 1 2 3 -0.5\n" /* A gap, and a comment that is like a count. */
                       "\xEF\xBB\xBF"
                       "1\nProperties=Z:I:1:q:R:1:pos:R:3 Lattice={1 2 3}\n8 -1 4 5 6\n"
                       "1\n# \"step 4\nH 7 8 9\nVEC1 2 1 0\n"
                       "2\n" ATOMS; /* Its empty comment was lost. */
    const int64_t offsets[] = {0, 2, 2, 3, 4, 5, 7};
    const double cells[6][9] = {
        {5, 0, 0, 1, 6, 0, 0, 0, 7}, [3] = {1, 0, 0, 0, 2, 0, 0, 0, 3}, {2, 1}};
    const uint8_t axes[6][3] = {{1, 0, 1}, [3] = {1, 1, 1}, {1}};
    const char *line_ends[] = {"\n", "\r\n", "\r", "\r\r\n"};
    for (size_t i = 0; i < LENGTH(line_ends); i++) {
        compose(file, line_ends[i]);
        read_with(SHEAF_CLOUD(.frames = true));
        expect_points("a.xyz", SHEAF_FLOAT64, 3, 7,
                      (double[]){0.5, 1.5, 2.5, 3.5, 4.5, 5.5, 1,   2,   3,   4,  5,
                                 6,   7,   8,   9,   0.5, 1.5, 2.5, 3.5, 4.5, 5.5});
        sheaf_cloud *cloud = NULL;
        assert_int_equal(sheaf_cloud_read("a.xyz", &SHEAF_CLOUD(.frames = true), &cloud, NULL),
                         SHEAF_OK);
        sheaf_frames frames = sheaf_cloud_frames(cloud);
        assert_int_equal(frames.count, 6);
        assert_memory_equal(frames.offsets, offsets, sizeof offsets);
        assert_memory_equal(frames.cells, cells, sizeof cells);
        assert_memory_equal(frames.periodic_axes, axes, sizeof axes);
        sheaf_cloud_destroy(cloud);
    }
}

static void frames_of_numbered_atoms_are_not_taken_for_scans(void **state) {
    (void)state;
    const char *comments[] = {"Atoms. Timestep: 0", "", "-40.5", "1"};
    for (size_t i = 0; i < 2 * LENGTH(comments); i++) {
        double x = i % 2 ? 0.5 : 2;
        begin();
        for (int frame = 0; frame < 2; frame++)
            put_text("2\n%s\n6 0 0 0\n8 %g 0 1\n", comments[i / 2], x);
        expect_refusal("a.xyz", SHEAF_ERROR_FORMAT, "line 5: '2' starts a second frame");
        read_with(SHEAF_CLOUD(.frames = true));
        expect_points("a.xyz", SHEAF_FLOAT64, 3, 4, (double[]){0, 0, 0, x, 0, 1, 0, 0, 0, x, 0, 1});
    }
    compose("1\n1 2 3 9\n1\n4 5 6 9\n", "\n\n");
    expect_points("a.pts", SHEAF_FLOAT64, 3, 2, (double[]){1, 2, 3, 4, 5, 6});
}

static void a_bad_frame_is_refused_with_its_line_and_number(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"3\n\n" ATOMS,
         "line 5: the count promises 3 atoms, but there are 2: the file is truncated"},
        {"3\n\n" ATOMS "2\n\n" ATOMS, "line 5: the count promises 3 atoms, but there are 2"},
        {"1\n\n" ATOMS "2\n\n" ATOMS, "too long"},
        {"2", "truncated"},
        {"2\nLattice=\"5 0 nan\"\n" ATOMS, "line 6: Lattice="},
        {"2\n" LATTICE " pbc=\"T T\"\n" ATOMS, "line 6: pbc="},
        {"2\n\nNa 1 2 3\nCl 4", "line 8: 'Cl 4' does not have the 4 columns"},
        {"2\n" LATTICE "\n" ATOMS "VEC1 1 0 0\n", "line 9: 'VEC1 1 0 0' is not a new vector"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        begin();
        put_text("2\n\n" ATOMS "%s", cases[i][0]);
        read_with(SHEAF_CLOUD(.frames = true));
        expect_refusal("a.xyz", SHEAF_ERROR_FORMAT, cases[i][1]);
        expect_refusal("a.xyz", SHEAF_ERROR_FORMAT, "in frame 1 (counting from 0)");
    }
}

static void frames_are_held_to_the_limits(void **state) {
    (void)state;
    compose("2\n\n" ATOMS "2\n", "\n");
    put_bytes('a', 300000);
    put_text("\n" ATOMS);
    read_with(SHEAF_CLOUD(.frames = true));
    expect_refusal("a.xyz", SHEAF_ERROR_LIMIT, "the comment below line 5 is longer");

    compose("2\n\n" ATOMS, "\n");
    for (int i = 0; i < 2000; i++)
        put_text("0\n\n");
    read_with(SHEAF_CLOUD(.frames = true, .host_limit = 100000));
    expect_refusal("a.xyz", SHEAF_ERROR_MEMORY, "out of memory");
}

static void what_breaks_the_definition_is_refused_with_its_line(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"2\n\n" ATOMS "2\n\n" ATOMS, "line 5: '2' starts a second frame"},
        {"2\n" ATOMS "2\n" ATOMS, "line 4: '2' starts a second frame"},
        {"3\n\n" ATOMS, "truncated"},
        {"1\n\n" ATOMS, "too long"},
        {"2\n\nNa 1 2 3\nCl 4 5\n", "line 4: 'Cl 4 5' does not have the 4 columns"},
        {"2\nProperties=species:S:1:pos:R:3:q:R:1\n" ATOMS, "does not have the 5 columns"},
        {"2\nProperties=species:S:1:forces:R:3\n" ATOMS, "line 2: Properties="},
        {"2\nLattice=\"5 0 0 5\"\n" ATOMS, "line 2: Lattice="},
        {"2\n" LATTICE " pbc=\"T T\"\n" ATOMS, "line 2: pbc="},
        {"Salt\n2\n" LATTICE "\n" ATOMS, "line 4"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        compose(cases[i][0], "\n");
        expect_refusal("a.xyz", SHEAF_ERROR_FORMAT, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_second_line_is_a_comment_whatever_it_holds),
        cmocka_unit_test(the_cell_is_the_lattice_and_repeats_as_pbc_says),
        cmocka_unit_test(each_frame_has_its_own_atoms_columns_and_cell),
        cmocka_unit_test(frames_of_numbered_atoms_are_not_taken_for_scans),
        cmocka_unit_test(a_bad_frame_is_refused_with_its_line_and_number),
        cmocka_unit_test(frames_are_held_to_the_limits),
        cmocka_unit_test(what_breaks_the_definition_is_refused_with_its_line),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch) != 0;
}

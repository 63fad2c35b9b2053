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
        cmocka_unit_test(what_breaks_the_definition_is_refused_with_its_line),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch) != 0;
}

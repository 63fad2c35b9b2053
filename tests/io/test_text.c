/* Delimited text as people, programs and spreadsheets save it. */
#include "fixture.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define ROWS "1.5,2,3\n4,5,-6.25\n"

static const double POINTS[] = {1.5, 2, 3, 4, 5, -6.25};
static const char *const LINE_ENDS[] = {"\n", "\r\n", "\r", "\r\r\n"};

static void expect_all_give_the_points(const char *const *files, size_t count) {
    for (size_t f = 0; f < count; f++) {
        for (size_t e = 0; e < LENGTH(LINE_ENDS); e++) {
            compose(files[f], LINE_ENDS[e]);
            expect_points("a.csv", SHEAF_FLOAT64, 3, 2, POINTS);
        }
    }
}

static void any_separator_and_decimal_mark_is_recognised(void **state) {
    (void)state;
    const char *files[] = {ROWS,
                           "1.5,2,3\n4,5,-6.25",
                           "1.5 2 3\n4 5 -6.25\n\x1A",
                           "  1.5   2  3  \n\t4 \t5\t-6.25\n",
                           "1.5\t\t2\t\t3\n4\t5\t\t-6.25\n",
                           "1.5\t2\t3\t\n4\t5\t-6.25\t\n",
                           "1.5 , 2 ,3\n4, 5, -6.25\n",
                           "1.5|2|3\n4|5|-6.25\n",
                           "1.5;2;3;\n4;5;-6.25;\n",
                           "1,5;2;3\n4;5;-6,25\n",
                           "1,5 ; 2,0 ; 3,0\n4,0 ; 5,0 ; -6,25\n",
                           "1,5 2,0 3,0\n4,0 5,0 -6,25\n",
                           "1,500\t2\t3\n4\t5\t-6,25\n",
                           "\"1,5\",2,3\n4,5,\"-6,25\"\n",
                           "\xEF\xBB\xBF\"1.5\", \"2\",\" 3 \"\n\"4\",\"5\",\"-6.25\"\n",
                           ",,1.5,2,3\n,,4,5,-6.25\n",
                           "0.15D+01 +2. 3E0\n4 .5e1 \u22126.25\n"};
    expect_all_give_the_points(files, LENGTH(files));
}

static void titles_counts_comments_and_empty_rows_are_passed_over(void **state) {
    (void)state;
    const char *files[] = {
        "\n\n1.5,2,3\n \n\n4,5,-6.25\n,,\n\n",
        "name,x,y,z\n,,,\noak,1.5,2,3\n,,,\nelm,4,5,-6.25\n",
        "Scan of the yard, 3 May\n\nx,y,z\n" ROWS,
        "Yard,,\n,,\nx,y,z\nm,m,m\n" ROWS,
        "sep=,\nOrigin: 1 2 3\nx,y,z\n---,---,---\n" ROWS,
        "Scan 3 of the yard\n1.5 2 3\n4 5 -6.25\n",
        "The x y z of a yard\n" ROWS,
        "Point cloud data\n1.5 2 3\n4 5 -6.25\n",
        "Point cloud of yard\n1.5 2 3 9\n4 5 -6.25 9\n",
        "\"A title, with one quote\n" ROWS,
        "# 1,2,3\n% a \"b\n1.5,2,3 # note, 4\n// c\"\n#7,8,9\n4,5,-6.25\n",
        "# x and y are in metres\n1.5 2 3 # note\n4 5 -6.25\n",
        "2\n1.5 2 3 -900 1 2 3\n4 5 -6.25 -800 1 2 3\n",
        "1\n1.5 2 3\n1\n4 5 -6.25\n",
        "2\nwater, step 1\nO 1.5 2 3\nH 4 5 -6.25\n",
        "2\n0 1\nO 1.5 2 3\nH 4 5 -6.25\n",
        "2\nstep 1 2 3\nO 1.5 2 3\nH 4 5 -6.25\n",
        "2\nLattice=\"5 0 0 0 5 0 0 0 5\" pbc=\"T T T\"\nSi 1.5 2 3\nO 4 5 -6.25\n",
        "2\nO 1.5 2 3\nH 4 5 -6.25\n",
        "2\natom z y x\nO 3 2 1.5\nH -6.25 5 4\n",
        "//X Y Z Scalar field\n1.5 2 3 9\n4 5 -6.25 9\n",
        "id x y z note\n7 1.5 2 3\n8 4 5 -6.25\n",
        "# columns: x y z time\n1.5 2 3 9\n4 5 -6.25 9\n",
        "px py pz vx vy vz\n1.5 2 3 7 8 9\n4 5 -6.25 7 8 9\n",
        "//X,Y,Z\n2\n" ROWS,
        "x,y,z\n1.5,2,3\nx,y,z\n4,5,-6.25\n",
        "a,b,c\n" ROWS,
        "V1,V2,V3\n" ROWS,
        "Column 1;Column 2;Column 3;colour\n1,5;2;3;9\n4;5;-6,25;9\n",
        "# written by a scanner\n1.5 2 3 9\n4 5 -6.25 9\n",
        "id,a,b,c\n7,1.5,2,3\n9,4,5,-6.25\n",
        ",0,1,2\n0,1.5,2,3\n1,4,5,-6.25\n"};
    expect_all_give_the_points(files, LENGTH(files));
}

static void names_labels_and_scans_as_other_programs_write_them_are_read(void **state) {
    (void)state;
    const char *files[] = {
        "# columns: time x y z\n0.5 1.5 2 3\n0.6 4 5 -6.25\n",
        "t px py pz\n0.5 1.5 2 3\n0.6 4 5 -6.25\n",
        "\"x\" \"y\" \"z\"\n\"1\" 1.5 2 3\n\"2\" 4 5 -6.25\n",
        "\"name\" \"x\" \"y\" \"z\"\n\"1\" \"oak\" 1.5 2 3\n\"2\" \"elm\" 4 5 -6.25\n",
        "\"V1\",\"V2\",\"V3\"\n\"1\",1.5,2,3\n\"2\",4,5,-6.25\n",
        ",0,1,2\noak,1.5,2,3\nelm,4,5,-6.25\n",
        "Na 1.5 2 3\nNa 4 5 -6.25\n",
        "1\n1.5 2 3\n1\n4 5 -6.25 -800 1 2 3\n",
        "1\n1.5 2 3 -900 1 2 3\n1\n4 5 -6.25 -800\n"};
    expect_all_give_the_points(files, LENGTH(files));
}

static void coordinates_are_found_by_name_in_any_case_and_place(void **state) {
    (void)state;
    const char *headers[] = {"z,n,y,x",
                             "Z,Height,Y,X",
                             "//Z,I,Y,X",
                             "# z id y x",
                             "z id y x",
                             "\"Z (m)\", \"No.\" ,Y [m],x_m",
                             "Elevation,Point,Northing,EASTING",
                             "pos_z,nz,Y Coord,Position X",
                             "H,Nr,N,E",
                             "Points:2,id,Points:1,Points:0"};
    for (size_t i = 0; i < LENGTH(headers); i++) {
        compose(headers[i], "");
        put_text("\n3,8,2,1.5\n-6.25,9,5,4\n");
        expect_points("a.txt", SHEAF_FLOAT64, 3, 2, POINTS);
    }
    compose("Z (m) Y (m) X (m)\n3 2 1.5\n-6.25 5 4\n", "\n");
    expect_points("a.txt", SHEAF_FLOAT64, 3, 2, POINTS);
}

static void other_columns_may_hold_any_text(void **state) {
    (void)state;
    const char *files[] = {"name,x,y,z\n\"oak, \"\"old\"\"\",1.5,2,3\n\"two\nlines\",4,5,-6.25\n",
                           "x,y,z,note\n1.5,2,3,see 1 2 3 4; 5\n4,5,-6.25\n",
                           "1.5,2,3,hello, world\n4,5,-6.25,bye\n",
                           "1.5,2,3,bye\n4,5,-6.25,hello, world\n",
                           "1.5 2 3\n4 5 -6.25 a tree, 12 m\n",
                           "old oak\t1.5\t2\t3\t5\" nail\n\"big\" elm\t4\t5\t-6.25\t\"open\n",
                           "id;x;y;z\n#1;1,5;2;3\n# a comment\nH\xF6he;4;5;-6,25\n",
                           "2024-01-05 12:00,1.5,2,3\n2024-01-05 12:01,4,5,-6.25\n",
                           "1.5,2,3,x,y\n4,5,-6.25,x,y\n"};
    expect_all_give_the_points(files, LENGTH(files));
}

static void an_empty_or_missing_coordinate_keeps_its_point(void **state) {
    (void)state;
    const char *files[] = {"1,,3\n,5,6\n7,8,\n0,0,0\n", "1\t\t3\n\t5\t6\n7\t8\t\n0\t0\t0\n",
                           "x;y;z\n1;NA;3\n#N/A;5;6\n7;8;\"\"\n0;0;0\n",
                           "1\t\t3\t7 elms\n\t5\t6\t7 elms\n7\t8\t\t7 elms\n0\t0\t0\t7 elms\n",
                           "1 nan 3\n-nan(ind) 5 6\n7 8 NULL\n0 0 0\n"};
    for (size_t i = 0; i < LENGTH(files); i++) {
        compose(files[i], "\n");
        expect_points("a.tsv", SHEAF_FLOAT64, 3, 4,
                      (double[]){1, NAN, 3, NAN, 5, 6, 7, 8, NAN, 0, 0, 0});
    }
    compose("id,x,y,z\nA,,,\n", "\n");
    expect_points("a.csv", SHEAF_FLOAT64, 3, 1, (double[]){NAN, NAN, NAN});
}

static void fewer_columns_give_fewer_dimensions(void **state) {
    (void)state;
    const char *planes[] = {"1.5,2\n3,4\n", "1,5;2\n3;4\n", "1.5 2 oak\n3 4 elm\n",
                            "y,x,intensity\n2,1.5,9\n4,3,9\n", "x,y,count\n1.5,2,9\n3,4,9\n"};
    for (size_t i = 0; i < LENGTH(planes); i++) {
        compose(planes[i], "\n");
        expect_points("a.pts", SHEAF_FLOAT64, 2, 2, POINTS);
    }
    compose("1.5\n2\n3\n", "\n");
    expect_points("a.asc", SHEAF_FLOAT64, 1, 3, POINTS);
    compose("X\n1,5\n2,0\n", "\n");
    expect_points("a.csv", SHEAF_FLOAT64, 1, 2, POINTS);
    compose("x,y,z\n", "\n");
    expect_points("A.XYZ", SHEAF_FLOAT64, 3, 0, NULL);
    expect_format("a.xyz", "text, separated by commas");
}

static void what_is_ambiguous_names_its_line_and_the_flag_that_settles_it(void **state) {
    (void)state;
    const struct {
        const char *text, *line, *flag;
        sheaf_cloud_options options;
        double first[3];
    } cases[] = {
        {"\n1,500;2;3\n", "line 2", "--decimal", SHEAF_CLOUD(.decimal = '.'), {1500, 2, 3}},
        {"\n1,500;2;3\n", "line 2", "--decimal", SHEAF_CLOUD(.decimal = ','), {1.5, 2, 3}},
        {"1.500;2,5;3\n", "line 1", "--decimal", SHEAF_CLOUD(.decimal = ','), {1500, 2.5, 3}},
        {"1 2 3 a,4,5,6\n", "line 1", "--separator", SHEAF_CLOUD(.separator = ' '), {1, 2, 3}},
        {"t,a,b,c\n9,1,2,3\n", "line 1", "--columns", SHEAF_CLOUD(.columns = "A, b,4"), {1, 2, 3}},
        {"x,y,depth\n1,2,3\n",
         "line 1",
         "--columns",
         SHEAF_CLOUD(.columns = "x,y,depth"),
         {1, 2, 3}},
        {"x,y,z,X\n1,2,3,4\n", "line 1", "--columns", SHEAF_CLOUD(.columns = "4,2,3"), {4, 2, 3}},
        {"1 .5 .5 .5\n2 .1 .1 .1\n",
         "line 1",
         "--columns",
         SHEAF_CLOUD(.columns = "2,3,4"),
         {.5, .5, .5}},
        {"1 m 2 m 3 m\n", "line 1", "--columns", SHEAF_CLOUD(.columns = "1,3,5"), {1, 2, 3}},
        {"x y z\na 1 2 3\n", "line 2", "--columns", SHEAF_CLOUD(.columns = "2,3,4"), {1, 2, 3}},
        {"0,1,2\n7,8,9\n", "line 1", "--skip 1", SHEAF_CLOUD(.skip = 1), {7, 8, 9}},
        {"0 1 2\n7 8 9\n", "line 1", "--no-header", SHEAF_CLOUD(.no_header = true), {0, 1, 2}},
        {"Yard\n0,1,2,n\n7,8,9,a\n", "line 2", "--skip 2", SHEAF_CLOUD(.skip = 2), {7, 8, 9}},
        {"n,0,1,2\na,7,8,9\n", "line 1", "--skip 1", SHEAF_CLOUD(.skip = 1), {7, 8, 9}},
        {"zip,latitude,longitude,alt\n9,2,1,3\n",
         "'longitude' is in degrees",
         "--degrees",
         SHEAF_CLOUD(.degrees = true),
         {1, 2, 3}},
        {"x (deg),y (deg),z\n1,2,3\n",
         "in degrees",
         "--degrees",
         SHEAF_CLOUD(.degrees = true),
         {1, 2, 3}},
        {"Yard survey Monday\n1 2 3\n", "line 1", "--skip 1", SHEAF_CLOUD(.skip = 1), {1, 2, 3}},
        {"0,1,2\n.5,.5,.5\n", "line 1", "--skip 1", SHEAF_CLOUD(.skip = 1), {.5, .5, .5}},
        {"1,,\n1,2,3\n", "line 1", "--skip 1", SHEAF_CLOUD(.skip = 1), {1, 2, 3}},
        {"2024\n1 2 3\n", "line 1", "--skip", SHEAF_CLOUD(.skip = 1), {1, 2, 3}},
        {"7,8,9\nx,y,z\n1,2,3\n", "line 1", "--skip 1", SHEAF_CLOUD(.skip = 1), {1, 2, 3}},
        {"7;8;9\n1,2,3\n4,5,6\n", "line 1", "--skip 1", SHEAF_CLOUD(.skip = 1), {1, 2, 3}}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        compose(cases[i].text, "\r\n");
        expect_refusal("a.csv", SHEAF_ERROR_FORMAT, cases[i].line);
        expect_refusal("a.csv", SHEAF_ERROR_FORMAT, cases[i].flag);
        sheaf_cloud *cloud = NULL;
        sheaf_error error;
        if (sheaf_cloud_read("a.csv", &cases[i].options, &cloud, &error))
            fail_msg("%s", error.message);
        assert_memory_equal(sheaf_cloud_points(cloud).data, cases[i].first, sizeof cases[i].first);
        sheaf_cloud_destroy(cloud);
    }
}

static void other_numbers_are_never_taken_for_the_coordinates(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"901,1.5,2.5,3,IP\n7,4.5,5.5,6,EP\n", "2,3,4"},
        {"8 1.5 2.5 3.0\n1 4.5 5.5 6.0\n", "2,3,4"},
        {"0.0e+00 1.5 2.5 3.0\n1.0e+00 4.5 5.5 6.0\n2.0e+00 7.5 8.5 9.0\n", "2,3,4"},
        {"GPS Time X Y Z Intensity\n0.5 1.5 2.5 3 9\n", "2,3,4"},
        {"# in turn: time x y z\n0.5 1.5 2.5 3\n", "2,3,4"},
        {"# stamp tx ty tz qx qy qz qw\n0.5 1.5 2.5 3 0 0 0 1\n", "2,3,4"},
        {"t qx qy qz\n0.5 1.5 2.5 3\n", "2,3,4"},
        {"Area,population,zip\n1.5,2.5,3\n", "1,2,3"},
        {"area population zip\n1.5 2.5 3\n", "1,2,3"},
        {"# area population zip\n1.5 2.5 3\n", "1,2,3"},
        {"Area;Population;Zip\n# by county\n1,5;2,5;3\n", "1,2,3"},
        {"zip code total area\n1.5 2.5 3\n", "1,2,3"},
        {"area population zip\n1.5 2.5 3 4\n", "1,2,3"},
        {"Area,2020,zip\n1.5,2.5,3\n", "1,2,3"},
        {"nx,ny,nz\n1.5,2.5,3\n", "1,2,3"},
        {"pop2019,pop2020,pop2021\n1.5,2.5,3\n", "1,2,3"},
        {"V1,V2,cluster\n1.5,2.5,3\n", "1,2,3"},
        {"1 1 1.5 2.5 3\n2 1 3.5 4.5 5.5\n3 2 6.5 7.5 8.5\n", "3,4,5"},
        {"1.0 1.0 1.5 2.5 3\n2.0 1.0 3.5 4.5 5.5\n", "3,4,5"},
        {"x: 1.5 y: 2.5 z: 3\nx: 3.5 y: 4.5 z: 5.5\n", "2,4,6"},
        {"X,Y,Intensity,Z_NAVD88\n1.5,2.5,9,3\n", "1,2,4"},
        {"Water depth,x,y\n3,1.5,2.5\n", "2,3,1"},
        {"1.5 2.5 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17\n", "1,2,3"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        compose(cases[i][0], "\n");
        expect_refusal("a.txt", SHEAF_ERROR_FORMAT, "line 1");
        expect_refusal("a.txt", SHEAF_ERROR_FORMAT, "--columns");
        sheaf_cloud *cloud = NULL;
        sheaf_error error;
        if (sheaf_cloud_read("a.txt", &SHEAF_CLOUD(.columns = cases[i][1]), &cloud, &error))
            fail_msg("%s", error.message);
        const double first[] = {1.5, 2.5, 3};
        assert_memory_equal(sheaf_cloud_points(cloud).data, first, sizeof first);
        sheaf_cloud_destroy(cloud);
    }
    compose("oak (12),1,2,3\nash (old),4,5,6\n", "\n");
    expect_points("a.txt", SHEAF_FLOAT64, 3, 2, (double[]){1, 2, 3, 4, 5, 6});
    compose("v 1 2 3\nv 4 5 6\n", "\n");
    expect_points("a.txt", SHEAF_FLOAT64, 3, 2, (double[]){1, 2, 3, 4, 5, 6});
    compose("1 -2 -3 0.5\n2 -5 -6 0.5\n", "\n");
    expect_points("a.txt", SHEAF_FLOAT64, 3, 2, (double[]){1, -2, -3, 2, -5, -6});
    compose("0.0 0.5 0.5\n1.0 0.5 0.5\n2.0 0.5 0.5\n", "\n");
    expect_points("a.txt", SHEAF_FLOAT64, 3, 3, (double[]){0, .5, .5, 1, .5, .5, 2, .5, .5});
}

static void a_flaw_is_refused_with_its_line_and_never_read_around(void **state) {
    (void)state;
    const char *cases[][2] = {
        {ROWS "7,8\n", "line 3: '7,8', split at commas, ends before column 3"},
        {ROWS "7,8,9m\n", "line 3: column 3 is '9m', which is not a number"},
        {"1,2.O,3\n" ROWS, "line 1: column 2 is '2.O'"},
        {"x,y,z\n?,?,?\n" ROWS, "line 2: column 1 is '?'"},
        {"(1, 2, 3, 4, 5)\n", "does not show which columns"},
        {"1,1.5,2.5\n2,3.5,4.5\n3,5.5,6.5\n", "does not show which columns"},
        {"Scan of 12 03 2024\n1 2 3\n4 5 6\n", "--skip for a title"},
        {"3\n0 1\nO 1 2 3\nH 4 5 6\n", "line 1: the count promises 3 atoms"},
        {"1,2,3m\n4,5,6m\n", "does not show which columns"},
        {ROWS "1,234.5,2,3\n", "line 3: '1,234.5,2,3', split at commas, does not have the 3"},
        {"x,y,z,n\n1,2,3,a\n4,500,5,6,a\n", "line 3"},
        {"time a b c\n0.5 1 2 3\n", "line 1: 'time a b c' does not show"},
        {"x,y,z\n1,5,2,5,3,5\n", "line 2"},
        {"1 2 3 9\n1 2 3 9\n4 6 9\n", "line 3"},
        {"a 1 2 3\nb 1 2 3\nc 7 1 2 3\n", "line 3"},
        {"n,x,y,z\n\"a\nb\",1,2,3\nc,1,2,0x3\n", "line 4: column 4"},
        {"x,y,z,n\n1,2,3,\"\n4,5,6,\"\n", "line 2: a quote is still open at '4,5,6,\"'"},
        {ROWS "Total,7,-3.25\n", "line 3: column 1 is 'Total'"},
        {"n,x,y,z\na,1,2,3\nTotal:,1,2,3\n", "line 3: 'Total:,1,2,3' may sum up the rows"},
        {ROWS "#DIV/0!,8,9\n", "line 3: column 1 is '#DIV/0!'"},
        {"3\n" ROWS, "line 1: the count promises 3 rows in all, but there are 2"},
        {"ncols 4\nnrows 1\ncellsize 5\n1 2 3 4\n", "a raster"},
        {"OFF\n2 0 0\n1 2 3\n4 5 6\n", "an OFF mesh"},
        {"o Cube\nv 1 2 3\nv 4 5 6\nvn 0 1 0\n", "line 4: 'vn 0 1 0' is part of an OBJ mesh"},
        {"v 1 2 3\nv 4 5 6\nv 7 8 8\nf 1 2 3\n", "line 4: 'f 1 2 3' is part of an OBJ mesh"},
        {"WKT,a,b\n\"POINT Z (1 -2 3)\",4,5\n", "line 2: '\"POINT Z (1 -2 3)\",4,5' does not show"},
        {"a;b;c;at\n4;5;6;MULTIPOINT ((1.5 2e3))\n", "does not show which columns"},
        {"at,a\n\"[1.5, 2.5]\",4\n", "does not show which columns"},
        {"x,y,z\n,,\n,,\n", "none gives a point"},
        {"# only a comment\n\n", "has no rows"},
        {"one\ntwo\n", "line 1: 'one' and the lines near it have no numbers"},
        {"x,1.5,2.5,3.5,4.5\ny,1,2,3,4\nz,5,6,7,8\n",
         "line 2: 'y,1,2,3,4' below a row x looks transposed"},
        {"x= 0.5 y= 1.5\nx= 2.5 y= 3.5\n", "does not show which columns"},
        {"ply\nformat ascii 1.0\n", "content is a PLY file"},
        {"\xFF\xFEx", "UTF-16"}};
    for (size_t i = 0; i < 3 * LENGTH(cases); i++) {
        compose(cases[i / 3][0], LINE_ENDS[i % 3]);
        expect_refusal("a.csv", SHEAF_ERROR_FORMAT, cases[i / 3][1]);
    }
    compose("x,y,z\n" ROWS, "\n");
    read_with(SHEAF_CLOUD(.columns = "x,y,w"));
    expect_refusal("a.csv", SHEAF_ERROR_ARGUMENT, "no header has all the names");
    read_with(SHEAF_CLOUD(.skip = 4));
    expect_refusal("a.csv", SHEAF_ERROR_ARGUMENT, "passes over the whole file");
}

static void a_column_that_rises_through_twenty_rows_could_be_a_time(void **state) {
    (void)state;
    double values[3 * 20];
    begin();
    for (int i = 0; i < 20; i++) {
        if (i == 19)
            expect_points("a.txt", SHEAF_FLOAT64, 3, 19, values);
        memcpy(values + 3 * i, (double[]){0.25 * i, 1.5, 2.5}, sizeof(double[3]));
        put_text("%g 1.5 2.5 3.5\n", 0.25 * i);
    }
    expect_refusal("a.txt", SHEAF_ERROR_FORMAT, "--columns");
}

static void a_row_of_empty_cells_among_numbers_is_kept_or_skipped_only_when_asked(void **state) {
    (void)state;
    const char *files[] = {"x,y,z\n0,0,0\n,,\n1,0,0\n", "0\t0\t0\n0\t0\t0\n\t\t\n1\t0\t0\n",
                           "\nx;y;z\n;;\n0;0;0\n"};
    for (size_t i = 0; i < LENGTH(files); i++) {
        compose(files[i], "\n");
        expect_refusal("a.csv", SHEAF_ERROR_FORMAT, "line 3: a row of empty cells");
        expect_refusal("a.csv", SHEAF_ERROR_FORMAT, "--empty-rows");
    }
    compose(files[0], "\r\n");
    read_with(SHEAF_CLOUD(.empty_rows = SHEAF_EMPTY_ROWS_KEEP));
    expect_points("a.csv", SHEAF_FLOAT64, 3, 3, (double[]){0, 0, 0, NAN, NAN, NAN, 1, 0, 0});
    read_with(SHEAF_CLOUD(.empty_rows = SHEAF_EMPTY_ROWS_SKIP));
    expect_points("a.csv", SHEAF_FLOAT64, 3, 2, (double[]){0, 0, 0, 1, 0, 0});
    compose("x\n1\n\"\"\n2\n", "\n");
    expect_refusal("a.csv", SHEAF_ERROR_FORMAT, "--empty-rows");
}

static void choosing_columns_settles_neither_degrees_nor_a_header_of_numbers(void **state) {
    (void)state;
    const char *cases[][3] = {{"pickup_lon,pickup_lat\n1,2\n", "1,2", "--degrees"},
                              {"Lng,Lat\n1,2\n", "lng,lat", "--degrees"},
                              {"0,1,2,3\n7,.5,.5,.5\n", "2,3,4", "--no-header"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        compose(cases[i][0], "\n");
        read_with(SHEAF_CLOUD(.columns = cases[i][1]));
        expect_refusal("a.csv", SHEAF_ERROR_FORMAT, cases[i][2]);
    }
}

enum { MANY = 40000 };

/* Several buffers of rows, whose lengths vary so that a buffer ends at any place in one. */
static const double *compose_many(void) {
    static double values[3 * MANY];
    begin();
    put_text("x,note,y,z\r\n");
    for (int i = 0; i < 3 * MANY; i += 3) {
        for (int axis = 0; axis < 3; axis++)
            values[i + axis] = 5e6 + (i + axis) * 0.125;
        put_text("%.3f,\"%*s\r\n\",%.3f,%.3f\r\n", values[i], i % 17, "", values[i + 1],
                 values[i + 2]);
    }
    return values;
}

static void a_long_file_is_read_whole_and_its_lines_are_counted(void **state) {
    (void)state;
    expect_points("a.csv", SHEAF_FLOAT64, 3, MANY, compose_many());
    read_with(SHEAF_CLOUD(.host_limit = 24 * MANY - 1));
    expect_refusal("a.csv", SHEAF_ERROR_MEMORY, "need more than 959976 bytes");
    read_with(SHEAF_CLOUD(.host_limit = 24 * MANY));
    put_text("1,,2,three\r\n");
    expect_refusal("a.csv", SHEAF_ERROR_FORMAT, "line 80002: column 4");
}

static void what_the_survey_did_not_see_is_still_checked(void **state) {
    (void)state;
    const char *cases[][2] = {{"1,2,\n", "1,2,3\n"}, {",2,3\n", "1,2,3\n"}, {"1,2,3\n", "1;2;3\n"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        begin();
        for (int row = 0; row < 2000; row++)
            put_text("%s", cases[i][0]);
        put_text("%s", cases[i][1]);
        expect_refusal("a.csv", SHEAF_ERROR_FORMAT, "line 2001");
    }
}

static void standard_input_is_read_from_a_pipe(void **state) {
    (void)state;
    const double *values = compose_many();
    save("a.csv", composed_size());
    FILE *writer = popen("cat a.csv", "r"); /* NOLINT(cert-env33-c): the command is fixed. */
    assert_int_equal(dup2(fileno(writer), STDIN_FILENO), STDIN_FILENO);
    sheaf_cloud *cloud = NULL;
    sheaf_error error;
    assert_int_equal(sheaf_cloud_read("-", NULL, &cloud, &error), SHEAF_OK);
    assert_int_equal(sheaf_cloud_points(cloud).count, MANY);
    assert_memory_equal(sheaf_cloud_points(cloud).data, values, sizeof(double[3 * MANY]));
    sheaf_cloud_destroy(cloud);

    assert_int_equal(sheaf_cloud_read("-", NULL, &cloud, &error), SHEAF_ERROR_FORMAT);
    assert_string_equal(error.message, "standard input: the file is empty");
    assert_int_equal(pclose(writer), 0);
}

static void the_limits_are_named(void **state) {
    (void)state;
    static const struct {
        const char *start, *repeated;
        int times;
        const char *cause;
    } CASES[] = {{ROWS "1,2,3,", "a", 70000, "line 3 is longer than the limit of 65536"},
                 {"", "1", 600000, "line 1 is longer than the limit of 65536"},
                 {"1", ",1", 4096, "line 1 has more columns than the limit of 4096"}};
    for (size_t i = 0; i < LENGTH(CASES); i++) {
        compose(CASES[i].start, "\n");
        for (int k = 0; k < CASES[i].times; k++)
            put_text("%s", CASES[i].repeated);
        expect_refusal("a.csv", SHEAF_ERROR_LIMIT, CASES[i].cause);
    }
    begin();
    for (int k = 0; k < 30000; k++)
        put_text("# a long preface\n");
    put_text(ROWS);
    expect_refusal("a.csv", SHEAF_ERROR_FORMAT, "a long title with --skip");
    read_with(SHEAF_CLOUD(.skip = 30000));
    expect_points("a.csv", SHEAF_FLOAT64, 3, 2, POINTS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_separator_and_decimal_mark_is_recognised),
        cmocka_unit_test(titles_counts_comments_and_empty_rows_are_passed_over),
        cmocka_unit_test(names_labels_and_scans_as_other_programs_write_them_are_read),
        cmocka_unit_test(coordinates_are_found_by_name_in_any_case_and_place),
        cmocka_unit_test(other_columns_may_hold_any_text),
        cmocka_unit_test(an_empty_or_missing_coordinate_keeps_its_point),
        cmocka_unit_test(fewer_columns_give_fewer_dimensions),
        cmocka_unit_test(what_is_ambiguous_names_its_line_and_the_flag_that_settles_it),
        cmocka_unit_test(other_numbers_are_never_taken_for_the_coordinates),
        cmocka_unit_test(a_flaw_is_refused_with_its_line_and_never_read_around),
        cmocka_unit_test(a_column_that_rises_through_twenty_rows_could_be_a_time),
        cmocka_unit_test(a_row_of_empty_cells_among_numbers_is_kept_or_skipped_only_when_asked),
        cmocka_unit_test(choosing_columns_settles_neither_degrees_nor_a_header_of_numbers),
        cmocka_unit_test(a_long_file_is_read_whole_and_its_lines_are_counted),
        cmocka_unit_test(what_the_survey_did_not_see_is_still_checked),
        cmocka_unit_test(standard_input_is_read_from_a_pipe),
        cmocka_unit_test(the_limits_are_named),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch) != 0;
}

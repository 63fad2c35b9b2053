#include "fixture.h"

#include <math.h>

#define TEXT "ply\nformat ascii 1.0\n"
#define XYZ "property float x\nproperty float y\nproperty float z\n"
#define TWO_POINTS "element vertex 2\n" XYZ
#define FACE "element face 1\nproperty list uchar int vertex_indices\n"
#define END "end_header\n"
#define ROWS "1.5 2 3\n4 5 -6.25\n"

static const double POINTS[] = {1.5, 2, 3, 4, 5, -6.25};

/* '<' and '>' are the binary byte orders, and 't' is text. */
static const char ENCODINGS[] = "<>t";

static void begin_header(char encoding) {
    begin();
    put_text("ply\nformat %s 1.0\n", encoding == 't'   ? "ascii"
                                     : encoding == '<' ? "binary_little_endian"
                                                       : "binary_big_endian");
}

static void put_value(char encoding, const char *type, double value) {
    if (encoding == 't')
        put_text("%.17g ", value);
    else
        put_number((char[]){encoding, type[0], type[1], '\0'}, value);
}

static void end_row(char encoding) {
    put_bytes('\n', encoding == 't');
}

static void every_type_is_read_in_every_encoding(void **state) {
    (void)state;
    static const struct {
        const char *names[2], *type;
        double value;
        sheaf_type read_as;
    } TYPES[] = {{{"char", "int8"}, "i1", -128, SHEAF_FLOAT32},
                 {{"uchar", "uint8"}, "u1", 255, SHEAF_FLOAT32},
                 {{"short", "int16"}, "i2", -32768, SHEAF_FLOAT32},
                 {{"ushort", "uint16"}, "u2", 65535, SHEAF_FLOAT32},
                 {{"int", "int32"}, "i4", -2147483647, SHEAF_FLOAT64},
                 {{"uint", "uint32"}, "u4", 4294967295, SHEAF_FLOAT64},
                 {{"int64", "INT64"}, "i8", -1e15, SHEAF_FLOAT64},
                 {{"uint64", "UINT64"}, "u8", 1e15, SHEAF_FLOAT64},
                 {{"float", "float32"}, "f4", 0.1f, SHEAF_FLOAT32},
                 {{"double", "float64"}, "f8", 0.1, SHEAF_FLOAT64}};
    for (const char *e = ENCODINGS; *e; e++) {
        for (size_t t = 0; t < LENGTH(TYPES); t++) {
            begin_header(*e);
            put_text("element vertex 1\nproperty %s z\nproperty uchar red\nproperty float x\n"
                     "property %s y\n" END,
                     TYPES[t].names[0], TYPES[t].names[1]);
            put_value(*e, TYPES[t].type, TYPES[t].value);
            put_value(*e, "u1", 200);
            put_value(*e, "f4", 0.5);
            put_value(*e, TYPES[t].type, 7);
            expect_points("a.ply", TYPES[t].read_as, 3, 1, (double[]){0.5, 7, TYPES[t].value});
        }
    }
}

static void put_list(char encoding, const char *length_type, int length) {
    put_value(encoding, length_type, length);
    for (int i = 0; i < length; i++)
        put_value(encoding, "i4", 9);
}

/* The vertices come after other elements, one of which has an x too, and have a list among them. */
static void compose_mesh(char e, int vertices, int strip, double *values) {
    begin_header(e);
    put_text("element strip 1\nproperty list int int corners\nelement nothing 5\n"
             "element camera 1\nproperty double x\nelement vertex %d\nproperty float x\n"
             "property list ushort int faces\nproperty float y\nproperty float z\n" FACE END,
             vertices);
    put_list(e, "i4", strip);
    end_row(e);
    put_value(e, "f8", 99);
    end_row(e);
    for (int i = 0; i < 3 * vertices; i++) {
        put_value(e, "f4", values[i] = i * 0.25);
        if (i % 3 == 0)
            put_list(e, "u2", i % 4);
        if (i % 3 == 2)
            end_row(e);
    }
    put_list(e, "u1", 3);
}

static void elements_and_lists_may_come_in_any_order_and_size(void **state) {
    (void)state;
    enum { VERTICES = 20000 };
    static double values[3 * VERTICES];
    for (const char *e = ENCODINGS; *e; e++) {
        compose_mesh(*e, VERTICES, 200000, values);
        expect_points("a.ply", SHEAF_FLOAT32, 3, VERTICES, values);
    }
}

static void a_file_cut_anywhere_is_refused(void **state) {
    (void)state;
    double values[9];
    for (const char *e = ENCODINGS; *e; e++) {
        compose_mesh(*e, 3, 2, values);
        /* Text is whole without its last space. */
        expect_every_cut_refused("a.ply", composed_size() - (*e == 't'));
    }
}

static void text_reads_the_same_however_it_was_saved(void **state) {
    (void)state;
    const char *line_ends[] = {"\n", "\r\n", "\r", "\r\r\n", " \t\n", "\n\n"};
    const char *files[] = {
        TEXT TWO_POINTS END ROWS,
        TEXT TWO_POINTS END "1.5 2 3\n4 5 -6.25",
        TEXT TWO_POINTS END ROWS "\n  \n\x1A",
        "\xEF\xBB\xBF" TEXT TWO_POINTS END ROWS,
        "\n" TEXT "comment end_header \xE9\nobj_info 1\ncomment\n" TWO_POINTS END ROWS,
        "PLY\nFormat ASCII 1.0\nElement Vertex 2\nPROPERTY Float X\n\tproperty\tfloat\tY\n"
        "property  float  Z\nEND_HEADER\n" ROWS,
        TEXT TWO_POINTS END "  +15e-1\t2.\t3E0\n4.000   .5e1 -6.25\n",
        TEXT TWO_POINTS END "1,500 2 3\n4,0 5 -6,25\n",
        TEXT "# note\n" TWO_POINTS END "# note\n1.5 2 3 # note\ncomment note\n4 5 -6.25\n",
        TEXT TWO_POINTS "element face 0\nproperty list uchar int vertex_indices\n" END ROWS,
        TEXT TWO_POINTS FACE END ROWS "3 0 1 1\n"};
    for (size_t f = 0; f < LENGTH(files); f++) {
        for (size_t e = 0; e < LENGTH(line_ends); e++) {
            compose(files[f], line_ends[e]);
            expect_points("a.ply", SHEAF_FLOAT32, 3, 2, POINTS);
        }
    }
}

static void binary_rows_may_start_with_a_line_feed_after_any_line_end(void **state) {
    (void)state;
    const char *line_ends[] = {"\n", "\r\n", "\r", " \n"};
    for (size_t e = 0; e < LENGTH(line_ends); e++) {
        compose("ply\nformat binary_big_endian 1.0\nelement vertex 1\nproperty uchar x\n"
                "property uchar y\n" END,
                line_ends[e]);
        put_text("\n\r");
        expect_points("a.ply", SHEAF_FLOAT32, 2, 1, (double[]){10, 13});
    }
}

static void text_is_rounded_once_to_its_declared_type(void **state) {
    (void)state;
    /* The third is just above the middle of two float32s, and exactly on it in float64. */
    compose(TEXT "element vertex 2\nproperty float x\nproperty double y\nproperty float z\n" END
                 "0.1 0.1 1.00000005960464477539062500001\nnan -inf 1e39\n",
            "\n");
    expect_points("a.ply", SHEAF_FLOAT64, 3, 2,
                  (double[]){0.1f, 0.1, 1 + 0x1p-23, NAN, -INFINITY, INFINITY});
}

static void no_vertices_are_an_empty_cloud(void **state) {
    (void)state;
    for (const char *e = ENCODINGS; *e; e++) {
        begin_header(*e);
        put_text("element vertex 0\n" XYZ "end_header");
        expect_points("a.ply", SHEAF_FLOAT32, 3, 0, NULL);
    }
}

static void malformed_text_is_refused_with_its_line_and_cause(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"\xFF\xFEp", "UTF-16"},
        {"A scan of the yard\n" TEXT, "first line is not 'ply'"},
        {"ply\n" TWO_POINTS END ROWS, "no format line"},
        {"ply\nformat binary 1.0\n", "line 2: format 'binary'"},
        {"ply\nformat ascii 2.0\n", "line 2: version '2.0'"},
        {TEXT "element\xC2\xA0vertex 2\n", "line 3: 'element\\xC2\\xA0vertex'"},
        {TEXT XYZ, "line 3: a property comes before any element"},
        {TEXT "element vertex -2\n", "line 3: '-2' is not a count"},
        {TEXT "element vertex\n", "line 3: the element's count is missing"},
        {TEXT "element vertex 2\nproperty real x\n", "line 4: 'real' is not a PLY type"},
        {TEXT "element vertex 2\nproperty list uchar int x\n", "x is a list"},
        {TEXT TWO_POINTS "property float X\n", "line 7: coordinate x is declared twice"},
        {TEXT TWO_POINTS TWO_POINTS, "line 7: a second element"},
        {TEXT TWO_POINTS ROWS, "line 7: '1.5' is not a PLY keyword"},
        {TEXT FACE END "0\n", "no element named vertex"},
        {TEXT "element vertex 1\nproperty float x\n" END "1\n", "no property y"},
        {TEXT "element vertex 2000000000\n" XYZ END ROWS, "promises 2000000000 vertex rows"},
        {TEXT TWO_POINTS END "1.5 2.0\n4 5 6 7\n", "line 8: fewer values"},
        {TEXT TWO_POINTS END "1 2 3\n4 5 6 7\n", "line 9: more values"},
        {TEXT TWO_POINTS END "1 2 3\n4 5m 6\n", "line 9: y is '5m', which is not a number"},
        {TEXT TWO_POINTS END "1, 2, 3\n4, 5, 6\n", "line 8: x is '1,'"},
        {TEXT TWO_POINTS END "1;2;3\n4;5;6\n", "separates values with spaces"},
        {TEXT TWO_POINTS END "1 2 3\n4,500 5 6\n", "line 9: a comma could mark decimals or"},
        {TEXT TWO_POINTS END "1.5 2 3\n4,5 5 6\n", "line 9 has a comma in a number and line 8"},
        {TEXT TWO_POINTS END ROWS "7 8 9\n", "line 10: '7' follows the last row"},
        {TEXT TWO_POINTS FACE END ROWS "7 8 9\n3 0 1 2\n", "follows the last row"},
        {TEXT TWO_POINTS "property list uchar int n\n" END "1 2 3 0.5\n4 5 6 0\n",
         "'0.5' is not the length of a list"},
        {TEXT TWO_POINTS FACE END ROWS, "ends inside"},
        {TEXT "element vertex 1\nproperty int x\nproperty int y\n" END "1 2.5\n", "cannot hold"}};
    for (size_t i = 0; i < 2 * LENGTH(cases); i++) {
        compose(cases[i / 2][0], i % 2 ? "\r\n" : "\n");
        expect_refusal("a.ply", SHEAF_ERROR_FORMAT, cases[i / 2][1]);
    }
}

static void only_padding_may_follow_binary_rows(void **state) {
    (void)state;
    begin_header('<');
    put_text(TWO_POINTS END);
    for (size_t i = 0; i < LENGTH(POINTS); i++)
        put_number("<f4", POINTS[i]);
    put_text("\r\n");
    put_bytes(0, 10);
    expect_points("a.ply", SHEAF_FLOAT32, 3, 2, POINTS);
    put_number("<f4", 7);
    expect_refusal("a.ply", SHEAF_ERROR_FORMAT, "16 bytes follow the rows");
}

static void a_negative_list_length_is_refused(void **state) {
    (void)state;
    begin_header('>');
    put_text("element vertex 0\n" XYZ "element face 1\nproperty list int int corners\n" END);
    put_number(">i4", -1);
    expect_refusal("a.ply", SHEAF_ERROR_FORMAT, "has length -1");
}

static void the_limits_are_named(void **state) {
    (void)state;
    static const struct {
        const char *start, *repeated;
        int times;
        const char *cause;
    } CASES[] = {{TEXT, "element e 0\n", 65, "limit of 64"},
                 {TEXT TWO_POINTS, "property int p\n", 4094, "limit of 4096"},
                 {TEXT "comment", " long", 220000, "limit of 1048576 bytes"},
                 {TEXT TWO_POINTS END, "1", 1101, "limit of 1100 bytes"}};
    for (size_t i = 0; i < LENGTH(CASES); i++) {
        compose(CASES[i].start, "\n");
        for (int k = 0; k < CASES[i].times; k++)
            put_text("%s", CASES[i].repeated);
        expect_refusal("a.ply", SHEAF_ERROR_LIMIT, CASES[i].cause);
    }
}

static void odd_rows_of_faces_do_not_hide_the_points(void **state) {
    (void)state;
    const char *faces[] = {"3 0 1 1 255 0 0\n", "4 0 1 1\n", "3.0 0.0 1.0 1.0\n", "3\n0 1 1\n"};
    for (size_t i = 0; i < LENGTH(faces); i++) {
        compose(TEXT TWO_POINTS FACE END "1 2 3\n4 5 6\n", "\n");
        put_text("%s", faces[i]);
        expect_points("a.ply", SHEAF_FLOAT32, 3, 2, (double[]){1, 2, 3, 4, 5, 6});
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(odd_rows_of_faces_do_not_hide_the_points),
        cmocka_unit_test(every_type_is_read_in_every_encoding),
        cmocka_unit_test(elements_and_lists_may_come_in_any_order_and_size),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
        cmocka_unit_test(text_reads_the_same_however_it_was_saved),
        cmocka_unit_test(binary_rows_may_start_with_a_line_feed_after_any_line_end),
        cmocka_unit_test(text_is_rounded_once_to_its_declared_type),
        cmocka_unit_test(no_vertices_are_an_empty_cloud),
        cmocka_unit_test(malformed_text_is_refused_with_its_line_and_cause),
        cmocka_unit_test(only_padding_may_follow_binary_rows),
        cmocka_unit_test(a_negative_list_length_is_refused),
        cmocka_unit_test(the_limits_are_named),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch) != 0;
}

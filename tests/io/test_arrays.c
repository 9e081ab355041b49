/* .npy files and conversions. The command's tests hold both to NumPy itself. */
#include <stdio.h>
#include <string.h>

#include "folder.h"

TestSuite(arrays, .init = enter_empty_folder, .fini = remove_folder);

static kt_message error;

static kt_array *load(const char *header, const void *data, size_t bytes) {
    FILE *file = fopen("a.npy", "wb");
    fprintf(file, "\x93NUMPY%c%c%c%c%s", 1, 0, (int)strlen(header), 0, header);
    fwrite(data, 1, bytes, file);
    fclose(file);
    return kt_npy_load("a.npy", &error);
}

Test(arrays, big_endian_columns_become_rows) {
    kt_array *array = load("{\"shape\": (2L, 3L), 'descr': '>i2', 'fortran_order': True}\n",
                           "\0\1\0\4\0\2\0\5\0\3\1\0", 12);
    cr_assert(array, "%s", error.text);
    cr_expect_arr_eq(kt_array_buffer(array)->data, ((int16_t[]){1, 2, 3, 4, 5, 256}), 12);
    kt_array_release(array);
}

Test(arrays, a_bad_file_has_its_cause) {
#define HEADER(descr, shape) "{'descr': " descr ", 'fortran_order': False, 'shape': " shape "}"
    static const char *const cases[][2] = {
        {HEADER("'<f4'", "(2,)"), "ends before its data"},
        {HEADER("'<f4'", "(999999999999, 999999999999)"), "its shape is too large"},
        {HEADER("'<f4'", "(0, 999999999999, 999999999999)"), "its shape is too large"},
        {HEADER("'<f2'", "(1,)"), "more data than its shape"},
        {HEADER("'<c8'", "(1,)"), "not bools, integers or floats"},
        {HEADER("[('a', '<f4')]", "(1,)"), "not bools, integers or floats"},
        {HEADER("'<f4'", "(-1,)"), "malformed"},
        {HEADER("'<f4'", "(1 1)"), "malformed"},
        {HEADER("'<f4'", "(1,1,1,1,1,1,1,1,1,1,1,1,1)"), "rank is above 12"},
        {"{'descr': '<f4', 'shape': (1,)}", "malformed"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        cr_expect_null(load(cases[i][0], "abcd", 4));
        expect_text(error.text, cases[i][1]);
    }
    write_whole("a.npz", "PK\3\4 and so on", 14);
    cr_expect_null(kt_npy_load("a.npz", &error));
    expect_text(error.text, "the archive is damaged");
}

Test(arrays, every_cut_of_a_saved_file_is_refused) {
    const kt_buffer value = {KT_F64, 2, (int64_t[]){2, 1}, (double[]){1.5, -2}};
    cr_assert_eq(kt_npy_save("a.npy", &value, NULL), KT_OK);
    contents whole = read_whole("a.npy");
    cr_expect_eq(whole.size, 128 + 16);
    for (size_t size = 0; size <= whole.size; size++) {
        write_whole("a.npy", whole.data, size);
        kt_array *array = kt_npy_load("a.npy", NULL);
        cr_expect_eq(array != NULL, size == whole.size);
        if (array) cr_expect_arr_eq(kt_array_buffer(array)->data, value.data, 16);
        kt_array_release(array);
    }
    cr_expect_eq(kt_npy_save("b.npy", &(kt_buffer){KT_BF16, .data = &error}, &error),
                 KT_ERROR_ARGUMENT);
    expect_text(error.text, "no bfloat16");
}

static bool converts(kt_dtype from, void *element, kt_dtype to, double expected) {
    kt_array *array = kt_array_convert(&(kt_buffer){from, .data = element}, to, &error);
    if (array) cr_expect_eq(test_element(array, 0), expected);
    bool is_made = array != NULL;
    kt_array_release(array);
    return is_made;
}

Test(arrays, conversions_round_floats_and_lose_nothing_else) {
    cr_expect(converts(KT_F64, (double[]){0.1}, KT_F32, 0.1F));
    cr_expect(converts(KT_F64, (double[]){-INFINITY}, KT_F16, -INFINITY));
    cr_expect(converts(KT_F64, (double[]){-3}, KT_I8, -3));
    cr_expect(converts(KT_I64, (int64_t[]){1}, KT_BOOL, 1));
    cr_expect_not(converts(KT_F64, (double[]){1e39}, KT_F32, 0));
    cr_expect_not(converts(KT_F64, (double[]){NAN}, KT_I32, 0));
    cr_expect_not(converts(KT_F64, (double[]){0x1p63}, KT_I64, 0));
    cr_expect_not(converts(KT_I64, (int64_t[]){-1}, KT_U64, 0));
    cr_expect_not(converts(KT_I64, (int64_t[]){2}, KT_BOOL, 0));
    cr_expect_not(converts(KT_F32, (float[]){2.5F}, KT_I32, 0));
    expect_text(error.text, "element 0 is 2.5, which int32 cannot hold");

    const kt_buffer empty = {KT_U8, 2, (int64_t[]){0, 1LL << 60}, NULL};
    cr_expect_null(kt_array_convert(&empty, KT_F64, &error));
    expect_text(error.text, "the shape is too large for float64");
}

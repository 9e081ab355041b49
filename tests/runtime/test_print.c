#include "runtime/abi.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <math.h>

TestSuite(print, .init = cr_redirect_stdout);

static int32_t counting[] = {0, 1, 2, 3, 4, 5, 6, 7, 8};

Test(print, summarizes_long_axes) {
    kt_buffer row = {KT_I32, 1, (int64_t[]){9}, counting};
    kt_rt_print("x", &row, 3);
    kt_rt_print("", &row, -1);
    kt_rt_print(NULL, &row, 5);
    kt_rt_print(NULL, &row, 0);
    cr_expect_stdout_eq_str("x [0 1 2 ... 6 7 8]\n"
                            "[0 1 2 3 4 5 6 7 8]\n"
                            "[0 1 2 3 4 5 6 7 8]\n"
                            "[...]\n");
}

Test(print, nests_axes) {
    kt_rt_print(NULL, &(kt_buffer){KT_I32, 2, (int64_t[]){3, 3}, counting}, 1);
    kt_rt_print(NULL, &(kt_buffer){KT_I32, 3, (int64_t[]){2, 2, 1}, counting}, 3);
    kt_rt_print(NULL, &(kt_buffer){KT_I32, 1, (int64_t[]){0}, NULL}, 3);
    cr_expect_stdout_eq_str("[[0 ... 2]\n ...\n [6 ... 8]]\n"
                            "[[[0]\n  [1]]\n\n [[2]\n  [3]]]\n"
                            "[]\n");
}

Test(print, keeps_every_digit_that_matters) {
    float reals[] = {0.1F, 1.0F / 3, 100, -INFINITY, NAN};
    kt_rt_print(NULL, &(kt_buffer){KT_F32, 1, (int64_t[]){5}, reals}, 3);
    kt_rt_print(NULL, &(kt_buffer){KT_F64, 0, NULL, &(double){0.1 + 0.2}}, 3);
    kt_rt_print(NULL, &(kt_buffer){KT_F16, 0, NULL, &(uint16_t){0x3e00}}, 3);
    kt_rt_print(NULL, &(kt_buffer){KT_U64, 0, NULL, &(uint64_t){UINT64_MAX}}, 3);
    cr_expect_stdout_eq_str("[0.1 0.33333334 100 -inf nan]\n0.30000000000000004\n1.5\n"
                            "18446744073709551615\n");
}

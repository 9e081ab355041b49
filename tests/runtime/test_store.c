#include "runtime/abi.h"

#include <criterion/criterion.h>
#include <stdio.h>

Test(array, copies_and_aligns) {
    int64_t shape[] = {3, 1};
    int16_t data[] = {4, 5, 6};
    kt_array *array = kt_array_new(KT_I16, 2, shape, data);
    shape[0] = data[0] = 0;
    kt_array_release(kt_array_retain(array));

    const kt_buffer *buffer = kt_array_buffer(array);
    cr_expect_eq(kt_buffer_bytes(buffer), 6);
    cr_expect_eq((uintptr_t)buffer->data % KT_RT_ALIGNMENT, 0);
    cr_expect_arr_eq(buffer->data, ((int16_t[]){4, 5, 6}), 6);
    kt_array_release(array);
}

Test(array, may_be_a_scalar_or_empty) {
    kt_array *scalar = kt_array_new(KT_F64, 0, NULL, NULL);
    kt_array *empty = kt_array_new(KT_F64, 2, (int64_t[]){5, 0}, NULL);
    cr_expect_eq(*(double *)kt_array_buffer(scalar)->data, 0);
    cr_expect_not_null(empty);
    cr_expect_eq(kt_buffer_bytes(kt_array_buffer(empty)), 0);
    kt_array_release(scalar);
    kt_array_release(empty);
}

Test(array, refuses_bad_types) {
    cr_expect_null(kt_array_new(KT_DEFAULT_DTYPE, 0, NULL, NULL));
    cr_expect_null(kt_array_new(KT_F32, -1, NULL, NULL));
    cr_expect_null(kt_array_new(KT_F32, 1, NULL, NULL));
    cr_expect_null(kt_array_new(KT_F32, KT_MAX_RANK + 1, (int64_t[KT_MAX_RANK + 1]){0}, NULL));
    cr_expect_null(kt_array_new(KT_F32, 1, (int64_t[]){-2}, NULL));
    cr_expect_null(kt_array_new(KT_F32, 2, (int64_t[]){1LL << 32, 1LL << 32}, NULL));
}

static kt_status add_number(kt_store *store, const char *name, int32_t number) {
    kt_array *value = kt_array_new(KT_I32, 0, NULL, &number);
    kt_status status = kt_store_add(store, name, value);
    kt_array_release(value);
    return status;
}

static int32_t number_of(const kt_store *store, const char *name) {
    return *(int32_t *)kt_array_buffer(kt_store_find(store, name))->data;
}

Test(store, adds_finds_and_sets) {
    kt_store *store = kt_store_new();
    cr_expect_null(kt_store_find(store, "a"));
    cr_expect_eq(add_number(store, "a", 1), KT_OK);
    cr_expect_eq(add_number(store, "a", 2), KT_ERROR_ARGUMENT);
    cr_expect_eq(kt_store_set(store, "a", &(int64_t){3}, 8), KT_ERROR_ARGUMENT);
    cr_expect_eq(kt_store_set(store, "a", NULL, 4), KT_ERROR_ARGUMENT);
    cr_expect_eq(kt_store_set(store, "b", &(int32_t){4}, 4), KT_ERROR_ARGUMENT);
    cr_expect_eq(number_of(store, "a"), 1);
    cr_expect_eq(kt_store_set(store, "a", &(int32_t){5}, 4), KT_OK);
    cr_expect_eq(number_of(store, "a"), 5);
    cr_expect_null(kt_store_name(store, 1));
    kt_store_release(store);
}

Test(store, takes_null) {
    cr_expect_eq(kt_store_add(NULL, NULL, NULL), KT_ERROR_ARGUMENT);
    cr_expect_eq(kt_store_set(NULL, NULL, NULL, 0), KT_ERROR_ARGUMENT);
    cr_expect_null(kt_store_find(NULL, NULL));
    cr_expect_null(kt_store_name(NULL, 0));
    cr_expect_eq(kt_store_count(NULL), 0);
    kt_store_release(kt_store_retain(NULL));
}

Test(store, keeps_the_order_of_many_variables) {
    enum { COUNT = 100000 };
    kt_store *store = kt_store_new();
    for (int i = 0; i < COUNT; i++) {
        char name[32];
        snprintf(name, sizeof name, "layer_%d/kernel", i);
        add_number(store, name, i);
    }
    cr_assert_eq(kt_store_count(store), COUNT);
    int misplaced = 0;
    for (int i = 0; i < COUNT; i++)
        misplaced += number_of(store, kt_store_name(store, i)) != i;
    cr_expect_eq(misplaced, 0);
    kt_store_release(store);
}

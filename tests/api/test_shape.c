/* Shapes, padding and products. */
#include "ir/graph.h"
#include "tests/api/fixture.h"

GRAPH_SUITE(shape);

Test(shape, open_sizes_carry_through) {
    kt_dim n = kt_dim_named(g, "n", 8), twice = kt_dim_multiply(g, n, 2);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(n, 2, 3));
    expect_type(kt_reshape(x, KT_SHAPE(-1, 3)), KT_F32, KT_SHAPE(twice, 3));
    expect_type(kt_reshape(x, KT_SHAPE(n, -1)), KT_F32, KT_SHAPE(n, 6));
    expect_type(kt_batch_flatten(x), KT_F32, KT_SHAPE(n, 6));
    expect_type(kt_tile(x, KT_INTS(2, 1, 2)), KT_F32, KT_SHAPE(twice, 2, 6));
    expect_type(kt_repeat_elements(x, n, 1), KT_F32, KT_SHAPE(n, twice, 3));
    kt_tensor *joined = kt_concatenate(KT_LIST(x, x), KT_AXIS(0));
    expect_type(kt_split(joined, 2, NULL).items[1], KT_F32, KT_SHAPE(n, 2, 3));
    expect_type(kt_matmul(x, counting(KT_SHAPE(1, 3, 5))), KT_F32, KT_SHAPE(n, 2, 5));
}

Test(shape, splitting) {
    kt_tensor *x = counting(KT_SHAPE(2, 4));
    kt_list halves = kt_split(x, 2, KT_AXIS(-1));
    kt_list parts = kt_split_sizes(x, KT_INTS(1, -1, 1), KT_AXIS(1));
    kt_list columns = kt_unstack(x, KT_AXIS(1));
    cr_assert(halves.count == 2 && parts.count == 3 && columns.count == 4);
    expect_values(halves.items[1], VALUES(2, 3, 6, 7));
    expect_values(parts.items[1], VALUES(1, 2, 5, 6));
    expect_same(columns.items[3], floats(3, 7), 0);
    expect_same(kt_stack(columns, KT_AXIS(-1)), x, 0);
}

Test(shape, negative_axes_permute) {
    kt_tensor *x = counting(KT_SHAPE(2, 3));
    expect_values(kt_permute_dimensions(x, KT_AXES(-1, 0)), VALUES(0, 3, 1, 4, 2, 5));
    expect_values(kt_broadcast_to(floats(1, 2), KT_SHAPE(2, 2)), VALUES(1, 2, 1, 2));
}

static kt_tensor *padded(kt_tensor *x, kt_pad_mode mode) {
    return kt_pad(x, KT_INTS(2), KT_INTS(5), KT_PAD(.mode = mode));
}

Test(shape, padding_modes) {
    kt_tensor *x = floats(1, 2, 3);
    expect_values(kt_pad(x, KT_INTS(1), KT_INTS(0), KT_PAD(.value = number(9))),
                  VALUES(9, 1, 2, 3));
    expect_values(padded(x, KT_PAD_DEFAULT), VALUES(0, 0, 1, 2, 3, 0, 0, 0, 0, 0));
    expect_values(padded(x, KT_PAD_EDGE), VALUES(1, 1, 1, 2, 3, 3, 3, 3, 3, 3));
    expect_values(padded(x, KT_PAD_REFLECT), VALUES(3, 2, 1, 2, 3, 2, 1, 2, 3, 2));
    expect_values(padded(x, KT_PAD_SYMMETRIC), VALUES(2, 1, 1, 2, 3, 3, 2, 1, 1, 2));
    expect_values(padded(x, KT_PAD_WRAP), VALUES(2, 3, 1, 2, 3, 1, 2, 3, 1, 2));
    expect_values(padded(floats(4), KT_PAD_REFLECT), VALUES(4, 4, 4, 4, 4, 4, 4, 4));
}

Test(shape, products_read_their_operands_in_place) {
    kt_tensor *x = counting(KT_SHAPE(2, 3, 4)), *y = counting(KT_SHAPE(2, 4, 3));
    kt_tensor *products[] = {kt_dot(x, y), kt_matmul(x, y), kt_einsum("bij,bji->jb", x, y),
                             kt_batch_dot(x, y, KT_BATCH_DOT(.axes = KT_AXES(1, 2)))};
    for (size_t i = 0; i < COUNT_OF(products); i++)
        cr_expect(products[i]->op == OP_dot && ir_input(products[i], 0) == x &&
                  ir_input(products[i], 1) == y);
}

Test(shape, matmul_takes_vectors_and_broadcasts) {
    kt_tensor *v = floats(1, 10), *m = counting(KT_SHAPE(2, 2)),
              *stack = counting(KT_SHAPE(2, 2, 2));
    expect_same(kt_matmul(v, v), number(101), 0);
    expect_same(kt_matmul(m, v), floats(10, 32), 0);
    expect_same(kt_matmul(v, m), floats(20, 31), 0);
    expect_values(kt_matmul(stack, v), VALUES(10, 32, 54, 76));
    expect_values(kt_matmul(v, stack), VALUES(20, 31, 64, 75));

    kt_tensor *x = counting(KT_SHAPE(2, 1, 3, 4)), *y = counting(KT_SHAPE(5, 4, 2));
    kt_tensor *terms = kt_multiply(kt_expand_dims(x, NULL), kt_expand_dims(y, KT_AXIS(1)));
    expect_same(kt_matmul(x, y), kt_sum(terms, KT_REDUCE(.axis = KT_AXES(-2))), 0);
}

Test(shape, einsum) {
    kt_tensor *m = counting(KT_SHAPE(2, 2)), *v = floats(1, 10);
    expect_values(kt_einsum("ij,jk", m, m), VALUES(2, 3, 6, 11));
    expect_values(kt_einsum("kj,ji", m, m), VALUES(2, 6, 3, 11));
    expect_values(kt_einsum("i, j -> j i", v, floats(1, 2)), VALUES(1, 10, 2, 20));
    expect_values(kt_einsum("ij,i->", m, v), VALUES(51));
    expect_values(kt_einsum("i...,i", m, v), VALUES(20, 31));
    expect_values(kt_einsum("i,i->", floats(2), v), VALUES(22));
    expect_values(kt_einsum(",i->i", number(2), v), VALUES(2, 20));
}

/* One case for each diagnostic of the settings, variables, maths, shapes and indexing. */
#include "tests/api/fixture.h"

GRAPH_SUITE(diagnostics);

static kt_tensor *f32(kt_ints shape) {
    return kt_placeholder(g, NULL, KT_F32, shape);
}

static kt_tensor *i32(kt_ints shape) {
    return kt_placeholder(g, NULL, KT_I32, shape);
}

#define F32(...) f32(KT_SHAPE(__VA_ARGS__))
#define I32(...) i32(KT_SHAPE(__VA_ARGS__))
#define REFUSES(call, message) ((void)(call), expect_error(g, message))

Test(diagnostics, name_the_op_the_scope_and_the_shapes) {
    kt_push_name_scope(g, "dense");
    kt_tensor *y = kt_dot(F32(kt_dim_named(g, "batch", 8), 3), F32(4, 5));
    kt_exp(kt_reshape(y, KT_SHAPE(-1, -1)));
    cr_expect_str_eq(kt_graph_error(g), "dot in 'dense': the inner sizes differ: 3 and 4 "
                                        "(operands: f32[batch,3], f32[4,5])");
    cr_expect_eq(kt_ndim(y), -1);
    kt_graph_clear_error(g);
    REFUSES(kt_exp(y), "exp in 'dense': tensor 1 is the result of a failed op");
}

Test(diagnostics, operands) {
    REFUSES(kt_add(F32(2), NULL), "add: tensor 2 is NULL (operands: f32[2])");
    REFUSES(kt_add(F32(2), kt_exp(kt_log(NULL))), "tensor 2 comes from log, which was given NULL");
    REFUSES(kt_add(F32(2), kt_concatenate(KT_NO_TENSORS, NULL)), "comes from concatenate");
    kt_graph *other = kt_graph_new();
    kt_tensor *foreign = kt_placeholder(other, "x", KT_F32, KT_SHAPE(3));
    REFUSES(kt_add(F32(3), foreign), "add: tensor 2, f32[3], belongs to another graph");
    REFUSES(kt_clip(F32(3), NULL, foreign), "f32[3], belongs to another graph");
    REFUSES(F32(kt_dim_named(other, "n", 0)), "a size is of another graph");
    REFUSES(F32(kt_dim_named(g, "n", 0) + 1), "came from C arithmetic on a named size");
    kt_graph_free(other);
    REFUSES(kt_sum(F32(2), &(kt_reduce_options){0}), "sum: the options have no size");
}

Test(diagnostics, unfed_placeholders) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(2, 3));
    const char *message = "placeholder 'x' f32[2,3] is needed but not fed";
    REFUSES(kt_eval(kt_exp(x)), message);
    REFUSES(kt_variable_from("v", x, NULL), message);
    REFUSES(kt_function(g, "f", KT_NO_TENSORS, KT_LIST(x), NULL), message);
}

Test(diagnostics, settings) {
    REFUSES(kt_set_floatx(g, KT_I32), "set_floatx: i32 is not a float type");
    REFUSES(kt_set_epsilon(g, NAN), "epsilon must be finite and not negative");
    REFUSES(kt_set_image_data_format(g, KT_DEFAULT_FORMAT), "channels_last or channels_first");
    REFUSES(kt_set_learning_phase(g, 2), "the phase must be 0 or 1, not 2");
    cr_expect(kt_floatx(g) == KT_F32 && kt_epsilon(g) == 1e-7 && !kt_learning_phase(g));
    REFUSES(kt_in_train_phase(F32(2), F32(3), NULL), "in_train_phase: the sizes differ: 2 and 3");
    REFUSES(kt_result_type(g, KT_INTS(KT_F32, 99)), "result_type: 99 is not a dtype");
    REFUSES(kt_standardize_dtype(g, "complex64"), "'complex64' is not a dtype");
    REFUSES(kt_standardize_shape(g, KT_SHAPE(2, -1)), "a size must be at least 0, not -1");
    REFUSES(kt_standardize_data_format(g, "nhwc"), "not 'nhwc'");
}

Test(diagnostics, scopes) {
    REFUSES(kt_push_name_scope(g, ""), "push_name_scope: the name is empty");
    REFUSES(kt_pop_name_scope(g), "no name scope is open");
    REFUSES(kt_push_device_scope(g, "gpu:0"), "there is no device 'gpu:0'; the only one is 'cpu'");
    REFUSES(kt_pop_device_scope(g), "no device scope is open");
    REFUSES(kt_push_autocast_scope(g, KT_I8), "i8 is not a float type");
    REFUSES(kt_pop_autocast_scope(g), "no autocast scope is open");
    kt_tensor *v = kt_zeros(g, "v", KT_F32, KT_SHAPE(2));
    REFUSES(kt_push_stateless_scope(g, KT_LIST(v), KT_NO_TENSORS), "1 variables but 0 values");
    REFUSES(kt_push_stateless_scope(g, KT_LIST(F32(2)), KT_LIST(v)), "f32[2] is not a variable");
    REFUSES(kt_push_stateless_scope(g, KT_LIST(v), KT_LIST(F32(3))), "but the value is f32[3]");
    REFUSES(kt_pop_stateless_scope(g), "no stateless scope is open");
}

Test(diagnostics, sources) {
    REFUSES(F32(2, -1), "placeholder: a size must be at least 0, not -1");
    REFUSES(F32(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1), "rank 13 is above the limit of 12");
    REFUSES(F32(1LL << 40, 1LL << 40), "a size is too large");
    REFUSES(kt_placeholder(g, "x", (kt_dtype)99, KT_SCALAR), "99 is not a dtype");
    REFUSES(kt_constant(g, KT_F32, KT_SHAPE(2), NULL), "constant: the data is NULL");
    REFUSES(kt_scalar_like(I32(2), 0.5), "scalar_like: i32 cannot hold 0.5 (operands: i32[2])");
    REFUSES(kt_full(g, KT_U8, KT_SHAPE(2), 256), "full: u8 cannot hold 256");
    REFUSES(kt_arange(g, 5, KT_ARANGE(.stop = KT_SOME(2))), "steps of 1 do not lead from 5 to 2");
    REFUSES(kt_arange(g, 5, KT_ARANGE(.step = KT_SOME(0))), "steps of 0 do not lead from 0 to 5");
    REFUSES(kt_count_params(F32(kt_dim_named(g, "n", 0), 2)), "the count, 2*n, is open");
    REFUSES(kt_print_tensor(F32(2), KT_PRINT(.summarize = KT_SOME(-2))), "a count or -1, not -2");
    REFUSES(kt_assert(F32(2), F32(2), "no"), "assert: the condition must be bool");
}

Test(diagnostics, variables) {
    REFUSES(kt_zeros(g, "huge", KT_F32, KT_SHAPE(1LL << 55)), "zeros: out of memory");
    kt_tensor *v = kt_zeros(g, "v", KT_F32, KT_SHAPE(2));
    float data[3] = {0};
    REFUSES(kt_zeros(g, "w", KT_F32, KT_SHAPE(kt_dim_named(g, "n", 4))),
            "cannot have the open size n");
    REFUSES(kt_update(F32(2), v), "update: f32[2] is not a variable");
    REFUSES(kt_update(v, I32(2)), "variable 'v' is f32[2], but the value is i32[2]");
    REFUSES(kt_update_add(v, F32(3, 2)), "variable 'v' is f32[2], but the value is f32[3,2]");
    REFUSES(kt_moving_average_update(kt_zeros(g, "n", KT_I32, KT_SHAPE(2)), I32(2), 0.5),
            "must hold floats");
    REFUSES(kt_set_trainable(F32(2), true), "is not a variable");
    REFUSES(kt_set_value(v, data, sizeof data), "set_value: the value takes 8 bytes, not 12");
    REFUSES(kt_get_value(v, NULL, 8), "get_value: the data is NULL");
    REFUSES(kt_eval(kt_add(kt_update(v, v), kt_update_add(v, v))), "'v' is updated twice");

    kt_graph *other = kt_graph_new_with_store(kt_graph_store(g));
    kt_zeros(other, "v", KT_F32, KT_SHAPE(3));
    expect_error(other, "zeros: the store has 'v' as f32[2], not f32[3]");
    kt_graph_free(other);
}

Test(diagnostics, maths) {
    REFUSES(kt_add(F32(2), I32(2)),
            "add: the dtypes differ: f32 and i32 (operands: f32[2], i32[2])");
    REFUSES(kt_multiply(F32(2, 3), F32(2)),
            "multiply: sizes that do not broadcast differ: 3 and 2");
    REFUSES(kt_exp(I32(2)), "exp is not defined on i32");
    REFUSES(kt_where(F32(2), F32(2), F32(2)), "where: the condition must be bool");
    REFUSES(kt_clip(F32(2), F32(3, 2), NULL), "clip: cannot broadcast to the lower rank");
    REFUSES(kt_sum(F32(2), KT_REDUCE(.axis = KT_AXES(1))), "sum: there is no axis 1 at rank 1");
    REFUSES(kt_sum(F32(2), KT_REDUCE(.axis = KT_AXES(0, -1))), "axis 0 is named twice");
    REFUSES(kt_sum(kt_isnan(F32(2)), NULL), "is not defined on bool");
    REFUSES(kt_std(I32(2), NULL), "std: integers must be cast first");
    REFUSES(kt_logsumexp(I32(2), NULL), "the operand must hold floats");
    REFUSES(kt_cumsum(F32(2), KT_AXIS(0.5)), "there is no axis 0.5");
    REFUSES(kt_argmax(F32(2, 0), NULL), "argmax: ");
}

Test(diagnostics, shapes) {
    REFUSES(kt_reshape(F32(2, 3), KT_SHAPE(4, -1)), "reshape: the element counts");
    REFUSES(kt_reshape(F32(2, 3), KT_SHAPE(-1, -1)), "only one size may be -1");
    REFUSES(kt_reshape(F32(0, 3), KT_SHAPE(0, -1)), "beside a size of 0");
    REFUSES(kt_batch_flatten(number(1)), "a scalar has no batch axis");
    REFUSES(kt_squeeze(F32(2, 3), 1), "the squeezed size and 1 differ: 3 and 1");
    REFUSES(kt_permute_dimensions(F32(2, 3), KT_AXES(0)), "the order has 1 axes, not 2");
    REFUSES(kt_reverse(F32(2), (kt_ints){.count = 1}), "the list of axes is NULL");
    REFUSES(kt_concatenate(KT_LIST(F32(2, 3), F32(4, 3)), NULL), "the sizes differ: 2 and 4");
    REFUSES(kt_stack(KT_LIST(F32(2, 3), F32(2)), NULL), "stack: the ranks differ: 2 and 1");
    REFUSES(kt_split(F32(5), 2, NULL), "the size and its equal parts' sum differ: 5 and 4");
    REFUSES(kt_split(F32(5), 0, NULL), "the count must be positive");
    REFUSES(kt_split_sizes(F32(5), KT_INTS(1, 2), NULL), "its parts' sum differ: 5 and 3");
    REFUSES(kt_unstack(F32(kt_dim_named(g, "n", 4)), NULL), "the size n is open");
    REFUSES(kt_unstack(F32(1 << 30), NULL), "parts are above the limit");
    REFUSES(kt_repeat(F32(2), 2), "repeat: the rank must be 2, not 1");
    REFUSES(kt_tile(F32(2, 3), KT_INTS(2)), "needs a count for each of the 2 axes, not 1");
}

Test(diagnostics, padding) {
    kt_ints one = KT_INTS(1);
    REFUSES(kt_pad(F32(2, 3), one, one, NULL), "needs two counts for each of the 2 axes");
    REFUSES(kt_pad(F32(2), KT_INTS(-1), one, NULL), "the padding must be at least 0, not -1");
    REFUSES(kt_pad(F32(2), one, one, KT_PAD(.mode = (kt_pad_mode)9)), "9 is not a padding mode");
    REFUSES(kt_pad(F32(2), one, one, KT_PAD(.value = number(1), .mode = KT_PAD_WRAP)),
            "only constant padding takes a value");
    REFUSES(kt_temporal_padding(F32(2, 3), NULL), "the rank must be 3, not 2");
    REFUSES(kt_temporal_padding(F32(2, 3, 4), KT_ZERO_PADDING(.padding = one)),
            "needs 2 counts, not 1");
    REFUSES(
        kt_spatial_2d_padding(F32(1, 1, 1, 1), KT_ZERO_PADDING(.data_format = (kt_data_format)9)),
        "9 is not a data format");
}

Test(diagnostics, products) {
    kt_tensor *m = F32(2, 2);
    REFUSES(kt_dot(m, F32(2)), "ranks 2 and 1 are too low");
    REFUSES(kt_batch_dot(m, F32(3, 2), NULL), "the batch sizes differ: 2 and 3");
    REFUSES(kt_batch_dot(m, F32(2), NULL), "both ranks must be at least 2");
    REFUSES(kt_batch_dot(m, m, KT_BATCH_DOT(.axes = KT_AXES(0))),
            "the batch axis cannot be summed");
    REFUSES(kt_batch_dot(m, m, KT_BATCH_DOT(.axes = KT_EMPTY)), "needs one axis or two, not 0");
    REFUSES(kt_matmul(m, number(1)), "a scalar is no matrix or vector");
    REFUSES(kt_matmul(F32(2, 2, 1), m), "matmul: the inner sizes differ: 1 and 2");
    REFUSES(kt_einsum(NULL, m, m), "the equation is NULL");
    REFUSES(kt_einsum("ij->j", m, m), "needs as many terms as operands, which is 2");
    REFUSES(kt_einsum("ij,j1", m, m), "with letters and '...' in its terms");
    REFUSES(kt_einsum("ij,jkl", m, m), "term 2 of 'ij,jkl' does not fit rank 2");
    REFUSES(kt_einsum("ij,ij->ii", m, m), "the result repeats 'i'");
    REFUSES(kt_einsum("ij,jk->z", m, m), "no operand has the result's 'z'");
    REFUSES(kt_einsum("......,jk", m, m), "with letters and '...' in its terms");
}

Test(diagnostics, indexing) {
    kt_tensor *x = F32(2, 3), *start = i32(KT_SCALAR);
    REFUSES(kt_slice(x, KT_INTS(0), KT_INTS(1)), "needs a start and a size for each of the 2 axes");
    REFUSES(kt_slice(x, KT_INTS(0, 2), KT_INTS(1, 2)), "the size being sliced must be at least 4");
    REFUSES(kt_strided_slice(x, KT_SUBSCRIPTS(KT_AT(2))), "index 2 is outside axis 0, of size 2");
    REFUSES(kt_strided_slice(x, KT_SUBSCRIPTS(KT_AT(-3))), "index -3 is outside axis 0");
    REFUSES(kt_strided_slice(x, KT_SUBSCRIPTS(KT_WHOLE, KT_WHOLE, KT_WHOLE)),
            "too many for rank 2");
    REFUSES(kt_strided_slice(x, KT_SUBSCRIPTS(KT_ELLIPSIS, KT_ELLIPSIS)), "only one ellipsis");
    REFUSES(kt_strided_slice(x, KT_SUBSCRIPTS(KT_EVERY(INT64_MIN))), "is too large");
    REFUSES(kt_strided_slice(x, KT_SUBSCRIPTS({(kt_subscript_kind)9})), "not a kind of subscript");
    REFUSES(kt_dynamic_slice(x, KT_LIST(start, I32(1)), KT_SHAPE(1, 1)),
            "start 1 is i32[1], not an integer scalar");
    REFUSES(kt_dynamic_update_slice(x, KT_LIST(start, start), F32(3, 3)),
            "must be at least 3, not 2");
    REFUSES(kt_dynamic_update_slice(x, KT_LIST(start, start), I32(2, 3)), "must have the dtype");
    REFUSES(kt_gather(x, F32(2)), "gather: the indices must be integers");
    REFUSES(kt_gather(F32(0), I32(2)), "the size being indexed must be at least 1");
    REFUSES(kt_take_along_axis(x, I32(2), 0), "the ranks differ: 2 and 1");
    REFUSES(kt_gather_nd(x, I32(3)), "must be a plain number up to 2");
    REFUSES(kt_scatter_add(x, I32(4), F32(4, 2), NULL), "scatter_add: sizes that do not broadcast");
    REFUSES(kt_top_k(x, 4), "top_k: the last size must be at least 4, not 3");
    REFUSES(kt_in_top_k(x, I32(2, 1), 1), "needs one target for each row");
    REFUSES(kt_in_top_k(x, I32(2), -1), "k must not be negative");
}

/* A program that checks for errors only at the end goes on to use the lists of failed calls. */
#include "ir/graph.h"
#include "tests/api/fixture.h"

GRAPH_SUITE(failed_lists);

static void expect_indexable(kt_list list) {
    cr_expect_eq(list.count, 0);
    cr_assert_not_null(list.items);
    cr_expect_eq(kt_ndim(kt_tanh(list.items[0])), -1);
    cr_expect_eq(kt_ndim(kt_tanh(list.items[99999])), -1);
}

Test(failed_lists, can_be_indexed) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(4, 3)), *bad = kt_dot(x, x);
    kt_list lists[] = {
        kt_split(bad, 2, NULL),
        kt_split(NULL, 2, NULL),
        kt_split_sizes(x, KT_INTS(1, 3), NULL),
        kt_unstack(x, NULL),
        kt_cond(bad, NULL, NULL, NULL),
        kt_scan(g, NULL, NULL, KT_LIST(x), KT_NO_TENSORS, NULL),
        kt_while_loop(NULL, NULL, NULL, KT_LIST(NULL), NULL),
        kt_multi_rnn(NULL, NULL, KT_LIST(x), KT_LIST(x), NULL).states,
        kt_ctc_decode(bad, x, NULL).paths,
        kt_apply_op(g, "op", KT_LIST(x), KT_EMPTY),
        kt_host_call(g, NULL, KT_LIST(x), NULL, 0, NULL),
        kt_gradients(NULL, KT_LIST(NULL)),
        kt_adam(bad, NULL),
        kt_trainable_variables(g),
        kt_pop_stateless_scope(g).values,
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        expect_indexable(lists[i]);
    expect_error(g, "dot: the inner sizes differ");
}

Test(failed_lists, fail_the_call_that_takes_them) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(4));
    kt_list parts = kt_split(x, 3, NULL);
    expect_indexable(parts);
    expect_error(g, "split: ");
    kt_add(x, parts.items[1]);
    expect_error(g, "add: tensor 2 is the result of a failed op");
    kt_function(g, "f", KT_LIST(x), parts, NULL);
    expect_error(g, "function: a list comes from a call that failed");
}

Test(failed_lists, an_optimizer_with_nothing_to_update_is_an_error) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(4));
    kt_tensor *w = kt_ones(g, "w", KT_F32, KT_SHAPE(4));
    kt_tensor *no_gradient = kt_gradients(w, KT_LIST(x)).items[0];
    kt_list steps[] = {kt_adam(kt_mean(no_gradient, NULL), NULL), kt_sgd(NULL, NULL),
                       kt_rmsprop_apply(KT_NO_TENSORS, KT_NO_TENSORS, NULL)};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        kt_function(g, "train", KT_LIST(x), KT_NO_TENSORS, KT_FUNCTION(.updates = steps[i]));
        expect_error(g, "was given NULL for a tensor");
    }
    kt_adamw(kt_sum(x, NULL), NULL);
    expect_error(g, "adamw: no trainable variable has a gradient");
    kt_sgd_apply(KT_LIST(no_gradient), KT_LIST(w), NULL);
    expect_error(g, "sgd_apply: no trainable variable has a gradient");
    kt_sgd_apply(KT_LIST(x), KT_NO_TENSORS, NULL);
    expect_error(g, "sgd_apply: there are 1 gradients for 0 variables");
}

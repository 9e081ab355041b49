#include "tests/api/fixture.h"

#include <stdio.h>

kt_graph *g;

void open_graph(void) {
    g = kt_graph_new();
}

void close_graph(void) {
    cr_expect_null(kt_graph_error(g), "%s", kt_graph_error(g));
    kt_graph_free(g);
}

kt_tensor *number(double value) {
    return kt_scalar(g, KT_F32, value);
}

kt_tensor *vector_of(kt_dtype dtype, test_values values) {
    return test_constant(g, dtype, KT_SHAPE((kt_dim)values.count), values);
}

kt_tensor *counting(kt_ints shape) {
    int64_t count = kt_count_params(kt_full(g, KT_F32, shape, 0));
    return kt_reshape(kt_arange(g, (double)count, KT_ARANGE(.dtype = KT_F32)), shape);
}

kt_tensor *run_with(kt_tensor *y, kt_tensor *x, kt_tensor *fed) {
    char name[32];
    snprintf(name, sizeof name, "f%d", (int)kt_get_uid(g, "run_with"));
    kt_function(g, name, KT_LIST(x), KT_LIST(y), NULL);
    kt_array *input = kt_eval(fed), *output = NULL;
    if (input) kt_run(g, name, kt_array_buffer(input), 1, &output, 1, NULL);
    cr_assert_not_null(output, "%s", kt_graph_error(g));

    const kt_buffer *value = kt_array_buffer(output);
    kt_tensor *result =
        kt_constant(g, value->dtype, (kt_ints){value->rank, value->shape}, value->data);
    kt_array_release(input);
    kt_array_release(output);
    return result;
}

/* Kinds of fault that tensor compilers are prone to, each with its right answer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/ops/data.h"

static kt_graph *g;

static void open_graph(void) {
    g = kt_graph_new();
    setenv("KERATIN_EVAL", "jit", 1);
}

static void close_graph(void) {
    cr_expect_null(kt_graph_error(g), "%s", kt_graph_error(g));
    kt_graph_free(g);
}

TestSuite(pitfalls, .init = open_graph, .fini = close_graph);

static kt_module *compile(int threads) {
    kt_module *module = kt_jit(g, KT_COMPILE(.open = KT_OPEN(.threads = threads)));
    cr_assert_not_null(module, "%s", kt_graph_error(g));
    return module;
}

static void call(kt_module *module, const char *function, const void *input, void *output) {
    if (kt_call(module, function, NULL, &input, &output) != KT_OK)
        cr_assert_fail("%s", kt_module_error(module));
}

/* Variables */

static kt_tensor *counting_variable(const char *name, int64_t count, int64_t first) {
    float *values = NEW_ARRAY(&g->memory, float, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(first + i);
    return kt_variable(g, name, KT_F32, KT_SHAPE(count), values, NULL);
}

static void expect_progression(const char *name, int64_t first, int64_t step) {
    const kt_buffer *value = kt_array_buffer(kt_store_find(g->store, name));
    int64_t wrong = 0;
    for (int64_t i = 0; i < value->shape[0]; i++)
        wrong += ((const float *)value->data)[i] != (float)(first + i * step);
    cr_expect_eq(wrong, 0, "%d elements of '%s' are wrong", (int)wrong, name);
}

/* With 0 threads it runs in the interpreter. */
static void check_updates(int64_t count, int threads) {
    kt_graph_free(g);
    g = kt_graph_new();
    kt_tensor *v = counting_variable("v", count, 1), *a = counting_variable("a", count, 0);
    kt_tensor *b = counting_variable("b", count, 7);
    kt_list updates = KT_LIST(kt_update(v, kt_add(v, kt_prim_reverse(v, KT_AXES(0)))),
                              kt_update(a, b), kt_update(b, a));
    kt_function(g, "step", KT_NO_TENSORS, KT_NO_TENSORS, KT_FUNCTION(.updates = updates));
    if (threads) {
        kt_module *module = compile(threads);
        call(module, "step", NULL, NULL);
        kt_module_free(module);
    } else {
        cr_assert_eq(kt_run(g, "step", NULL, 0, NULL, 0, NULL), KT_OK);
    }
    expect_progression("v", count + 1, 0);
    expect_progression("a", 7, 1);
    expect_progression("b", 0, 1);
}

Test(pitfalls, an_update_never_reads_what_it_wrote) {
    setenv("KERATIN_EVAL", "interpreter", 1);
    for (int threads = 0; threads <= 2; threads++) {
        check_updates(4, threads);
        check_updates(1000003, threads);
    }
}

/* Numbers. KERATIN_EVAL=jit feeds each constant at run time. */

static void expect_everywhere(kt_tensor *x, double value) {
    test_values actual = test_eval(x);
    size_t wrong = 0;
    FOR_EACH (element, actual)
        wrong += !test_is_close(*element / (isnormal(value) ? value : 1),
                                isnormal(value) ? 1 : value, 1e-5);
    cr_expect(actual.count && !wrong, "%zu elements of %s are not %g; the first is %.9g", wrong,
              TYPE_TEXT(x), value, actual.items[0]);
}

static kt_tensor *stored(const char *name, kt_ints shape, double even, double odd) {
    size_t count = dim_product(&g->dims, shape.items, shape.count);
    kt_array *array = kt_array_new(KT_F32, (int32_t)shape.count, shape.items, NULL);
    float *values = kt_array_buffer(array)->data;
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(i % 2 ? odd : even);
    kt_store_add(g->store, name, array);
    kt_array_release(array);
    return ir_variable(g, ir_type_of(g, KT_F32, shape), name);
}

Test(pitfalls, nan_and_infinity_survive) {
    kt_ints shape = KT_SHAPE(37);
    kt_tensor *zero = stored("zero", shape, 0, 0), *nan = stored("nan", shape, NAN, NAN);
    expect_everywhere(kt_divide(zero, zero), NAN);
    expect_everywhere(kt_exp(stored("hundred", shape, 100, 100)), INFINITY);
    expect_everywhere(kt_add(kt_scalar_like(nan, 1), kt_multiply(zero, nan)), NAN);
    expect_values(kt_softmax(stored("logits", KT_SHAPE(2), 0, -INFINITY), NULL), VALUES(1, 0));

    /* The same with constants that the simplifier can see. */
    kt_tensor *sum = kt_add(kt_scalar_like(nan, 1), kt_multiply(kt_scalar_like(nan, 0), nan));
    kt_function(g, "f", KT_NO_TENSORS, KT_LIST(sum), NULL);
    kt_module *module = compile(1);
    float results[37];
    call(module, "f", NULL, results);
    cr_expect(isnan(results[0]) && isnan(results[36]));
    kt_module_free(module);
}

Test(pitfalls, long_sums_do_not_drift) {
    enum { COUNT = 1 << 25 };
    kt_tensor *tenths = stored("tenths", KT_SHAPE(2 * (int64_t)COUNT), 0.1, 0.1);
    kt_tensor *rows = ir_reshape(tenths, KT_SHAPE(2, COUNT));
    kt_tensor *columns = ir_reshape(tenths, KT_SHAPE(COUNT, 2));
    expect_everywhere(kt_mean(tenths, NULL), 0.1);
    expect_everywhere(kt_mean(rows, KT_REDUCE(.axis = KT_AXES(1))), 0.1);
    expect_everywhere(kt_mean(columns, KT_REDUCE(.axis = KT_AXES(0))), 0.1);
    kt_tensor *wide = ir_reshape(tenths, KT_SHAPE(COUNT / 32, 64));
    expect_everywhere(kt_mean(wide, KT_REDUCE(.axis = KT_AXES(0))), 0.1);
}

Test(pitfalls, a_variance_survives_a_large_mean) {
    expect_everywhere(kt_var(stored("few", KT_SHAPE(38), 99999, 100001), NULL), 1);
    expect_everywhere(kt_var(stored("many", KT_SHAPE(1000002), 99999, 100001), NULL), 1);
}

/* Buffers */

static bool doubles_correctly(kt_module *module, const char *function, int64_t length, size_t gap) {
    bool at_end = gap == 64;
    guarded x = guarded_new(length * sizeof(float), at_end, gap);
    guarded y = guarded_new(length * sizeof(float), at_end, 64 - gap);
    for (int64_t i = 0; i < length; i++)
        ((float *)x.data)[i] = (float)i + 0.5F;
    bool right = kt_call(module, function, &length, KT_INPUTS(x.data), KT_OUTPUTS(y.data)) == KT_OK;
    for (int64_t i = 0; i < length; i++)
        right &= ((float *)y.data)[i] == (float)(2 * i + 1);
    right &= guarded_free(&x);
    return guarded_free(&y) && right;
}

Test(pitfalls, buffers_need_no_alignment_or_padding) {
    enum { LONGEST = 67 };
    const char *names[LONGEST + 1];
    for (int length = 0; length <= LONGEST; length++) {
        kt_dim size = length ? length : kt_dim_named(g, "n", LONGEST);
        kt_tensor *x = ir_parameter(g, (ir_type){KT_F32, 1, {size}}, "x");
        names[length] = length ? text_format(&g->memory, "pinned_%d", length) : "open";
        kt_function(g, names[length], KT_LIST(x), KT_LIST(kt_multiply(kt_scalar_like(x, 2), x)),
                    NULL);
    }
    kt_module *module = compile(1);
    for (int length = 1; length <= LONGEST; length++)
        for (size_t gap = 0; gap <= 64; gap += sizeof(float))
            if (!doubles_correctly(module, names[length], length, gap) ||
                !doubles_correctly(module, "open", length, gap))
                cr_assert_fail("wrong at length %d and offset %zu", length, gap);
    kt_module_free(module);
}

/* Code size */

typedef struct {
    size_t kernels, object_bytes;
} code_size;

/* Measures the graph, and starts a new one. */
static code_size measure(void) {
    code_size size = {0};
    kt_module *module = compile(1);
    for (kt_kernel_profile line; kt_module_profile(module, size.kernels, &line);)
        size.kernels++;
    kt_module_free(module);

    char folder[] = "measured-XXXXXX";
    cr_assert_not_null(mkdtemp(folder));
    kt_status status = kt_emit_object(g, text_format(&g->memory, "%s/net", folder), NULL);
    const char *object = text_format(&g->memory, "%s/net.o", folder);
    struct stat file = {0};
    stat(object, &file);
    size.object_bytes = file.st_size;
    remove(object);
    remove(text_format(&g->memory, "%s/net.h", folder));
    rmdir(folder);
    cr_assert(status == KT_OK && size.kernels && size.object_bytes, "%s", kt_graph_error(g));
    kt_graph_free(g);
    g = kt_graph_new();
    return size;
}

enum { BATCH = 4, UNITS = 16 };

static void lstm_step(void *weights, kt_tensor *x, kt_list states, kt_results *results) {
    kt_tensor *z = kt_dot(ir_concatenate(KT_LIST(x, states.items[0]), 1), weights), *gates[4];
    for (int i = 0; i < 4; i++)
        gates[i] = ir_unary(i < 3 ? OP_logistic : OP_tanh, ir_slice_axis(z, 1, i * UNITS, UNITS));
    kt_tensor *cell =
        kt_add(kt_multiply(gates[0], states.items[1]), kt_multiply(gates[1], gates[3]));
    kt_tensor *h = kt_multiply(gates[2], kt_prim_tanh(cell));
    kt_yield(results, KT_LIST(h, h, cell));
}

static code_size lstm_training_size(int64_t steps) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(BATCH, steps, UNITS));
    kt_tensor *w = kt_zeros(g, "w", KT_F32, KT_SHAPE(2 * UNITS, 4 * UNITS));
    kt_tensor *zeros = kt_full(g, KT_F32, KT_SHAPE(BATCH, UNITS), 0);
    kt_tensor *loss =
        kt_mean(kt_rnn(lstm_step, w, x, KT_LIST(zeros, zeros), NULL).last_output, NULL);
    kt_function(g, "train", KT_LIST(x), KT_LIST(loss), KT_FUNCTION(.updates = kt_sgd(loss, NULL)));
    return measure();
}

Test(pitfalls, code_does_not_grow_with_the_steps_of_a_loop) {
    code_size few = lstm_training_size(10), many = lstm_training_size(1000);
    cr_expect_leq(many.kernels, few.kernels + few.kernels / 4, "%zu kernels against %zu",
                  many.kernels, few.kernels);
    cr_expect_leq(many.object_bytes, few.object_bytes * 3 / 2, "%zu bytes against %zu",
                  many.object_bytes, few.object_bytes);
}

static kt_tensor *averaged(kt_tensor *x, int rounds) {
    for (int i = 0; i < rounds; i++)
        x = kt_divide(kt_add(x, kt_prim_reverse(x, KT_AXES(0))), kt_scalar_like(x, 2));
    return x;
}

static code_size averaging_size(int rounds) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(1000));
    kt_function(g, "average", KT_LIST(x), KT_LIST(averaged(x, rounds)), NULL);
    return measure();
}

Test(pitfalls, code_grows_no_faster_than_a_chain_of_shared_values) {
    code_size ten = averaging_size(10), forty = averaging_size(40);
    cr_expect_leq(forty.kernels, 40);
    cr_expect_leq(forty.object_bytes, 4 * ten.object_bytes, "%zu bytes against %zu",
                  forty.object_bytes, ten.object_bytes);
    expect_everywhere(averaged(counting_variable("v", 1000, 1), 40), 500.5);
}

/* Open sizes */

/* A tile's last rows run in pieces, and a long epilogue takes the rows of each piece in turn. */
Test(pitfalls, every_count_of_rows_gets_its_own_epilogue) {
    enum { MOST_ROWS = 21, TERMS = 400, COLUMNS = 48, EPILOGUE_OPS = 30 };
    static float x[MOST_ROWS][TERMS], y[MOST_ROWS][COLUMNS];
    for (int i = 0; i < MOST_ROWS * TERMS; i++)
        x[i / TERMS][i % TERMS] = floorf((float)i / TERMS) / TERMS;
    kt_dim rows = kt_dim_named(g, "rows", MOST_ROWS);
    kt_tensor *input = kt_placeholder(g, "x", KT_F32, KT_SHAPE(rows, TERMS));
    kt_tensor *sums = kt_matmul(input, kt_ones(g, "w", KT_F32, KT_SHAPE(TERMS, COLUMNS)));
    for (int i = 0; i < EPILOGUE_OPS; i++)
        sums = kt_abs(kt_add(sums, kt_scalar_like(sums, 1)));
    kt_function(g, "f", KT_LIST(input), KT_LIST(sums), NULL);
    kt_module *module = compile(1);
    for (int64_t count = 1; count <= MOST_ROWS; count++) {
        memset(y, 0, sizeof y);
        cr_assert_eq(kt_call(module, "f", KT_SIZES(count), KT_INPUTS(x), KT_OUTPUTS(y)), KT_OK);
        for (int i = 0; i < count * COLUMNS; i++) {
            int row = i / COLUMNS;
            cr_assert(test_is_close(y[row][i % COLUMNS], row + EPILOGUE_OPS, 1e-5),
                      "row %d of %d is wrong", row, (int)count);
        }
    }
    kt_module_free(module);
}

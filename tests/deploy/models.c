#include "models.h"

kt_graph *affine_graph(double scale, double offset) {
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SCALAR);
    kt_tensor *w = kt_variable_from("scale", kt_scalar(g, KT_F32, scale), NULL);
    kt_tensor *y = kt_add(kt_multiply(x, w), kt_scalar(g, KT_F32, offset));
    kt_function(g, "apply", KT_LIST(x), KT_LIST(y), NULL);
    return g;
}

kt_graph *dense_graph(void) {
    kt_graph *g = kt_graph_new();
    kt_tensor *x =
        kt_placeholder(g, "x", KT_F32, KT_SHAPE(kt_dim_named(g, "rows", MAX_ROWS), FEATURES));
    kt_tensor *y =
        kt_nn_dense("second", kt_tanh(kt_nn_dense("first", x, 512, NULL)), OUTPUTS, NULL);
    kt_tensor *loss = kt_mean(kt_square(y), NULL);
    kt_function(g, "predict", KT_LIST(x), KT_LIST(y), NULL);
    kt_function(g, "train", KT_LIST(x), KT_LIST(loss), KT_FUNCTION(.updates = kt_sgd(loss, NULL)));
    return g;
}

static void declare_classifier(kt_graph *g, kt_dim batch) {
    kt_tensor *images = kt_placeholder(g, "images", KT_F32, KT_SHAPE(batch, 10, 10, 3));
    kt_tensor *labels = kt_placeholder(g, "labels", KT_I32, KT_SHAPE(batch));
    kt_tensor *x = kt_relu(kt_nn_conv("conv", images, 20, KT_INTS(3), NULL), NULL);
    x = kt_pool2d(x, KT_INTS(2, 2), KT_POOL(.strides = KT_INTS(2, 2)));
    kt_tensor *logits =
        kt_nn_dense("logits", kt_nn_dropout(kt_batch_flatten(x), 0.25, NULL), 7, NULL);
    kt_tensor *loss =
        kt_mean(kt_sparse_categorical_crossentropy(labels, logits, KT_FROM_LOGITS), NULL);
    kt_function(g, "train", KT_LIST(images, labels), KT_LIST(loss),
                KT_FUNCTION(.updates = kt_adam(loss, NULL), .training = true));
    kt_function(g, "predict", KT_LIST(images),
                KT_LIST(kt_softmax(logits, NULL), kt_argmax(logits, NULL)), NULL);
}

static void declare_stream(kt_graph *g) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(1, kt_dim_named(g, "frames", 32), 2));
    kt_tensor *hidden = kt_placeholder(g, "hidden", KT_F32, KT_SHAPE(1, 5));
    kt_tensor *memory = kt_placeholder(g, "memory", KT_F32, KT_SHAPE(1, 5));
    kt_rnn_result run = kt_nn_lstm("lstm", x, 5, KT_NN_RNN(.states = KT_LIST(hidden, memory)));
    if (kt_graph_error(g)) return;
    kt_function(g, "stream", KT_LIST(x, hidden, memory),
                KT_LIST(run.outputs, run.states.items[0], run.states.items[1]),
                KT_FUNCTION(.states = 2));
}

/* These are what LLVM is apt to lower to calls of a compiler's support library. */
static void declare_maths(kt_graph *g, kt_dim batch, const char *name, kt_dtype dtype) {
    kt_tensor *x = kt_placeholder(g, name, dtype, KT_SHAPE(batch, 3));
    kt_tensor *wide = kt_multiply(x, kt_scalar_like(x, 16));
    kt_function(g, name, KT_LIST(x),
                KT_LIST(kt_add(kt_exp(x), kt_pow(x, kt_sin(x))),
                        kt_mod(kt_round(wide), kt_scalar_like(x, 3)),
                        kt_cast(kt_cast(wide, KT_U64), KT_F16), kt_sort(x, NULL)),
                NULL);
}

kt_graph *varied_graph(void) {
    kt_graph *g = kt_graph_new();
    kt_dim batch = kt_dim_named(g, "batch", 32);
    declare_classifier(g, batch);
    declare_stream(g);
    declare_maths(g, batch, "f16", KT_F16);
    declare_maths(g, batch, "bf16", KT_BF16);
    declare_maths(g, batch, "f64", KT_F64);
    return g;
}

kt_graph *narrowing_graph(void) {
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(17));
    kt_tensor *n = kt_placeholder(g, "n", KT_I64, KT_SHAPE(17));
    kt_tensor *longer = kt_placeholder(g, "longer", KT_F32, KT_SHAPE(18));
    kt_function(g, "narrow", KT_LIST(x, n, longer),
                KT_LIST(kt_cast(x, KT_F16), kt_cast(x, KT_BF16), kt_cast(x, KT_U8),
                        kt_cast(n, KT_I32), kt_cast(n, KT_I16), kt_cast(n, KT_I8),
                        kt_cast(longer, KT_F16)),
                NULL);
    return g;
}

kt_graph *bytes_graph(void) {
    static int8_t weights[256][64];
    for (int i = 0; i < 256 * 64; i++)
        weights[i / 64][i % 64] = (int8_t)(i * 37 % 251 - 125);
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_U8, KT_SHAPE(24, 256));
    kt_tensor *w = kt_prim_constant(g, KT_I8, KT_SHAPE(256, 64), weights);
    kt_function(g, "apply", KT_LIST(x), KT_LIST(kt_matmul(kt_cast(x, KT_I32), kt_cast(w, KT_I32))),
                NULL);
    return g;
}

kt_graph *open_image_graph(void) {
    kt_graph *g = kt_graph_new();
    kt_dim rows = kt_dim_named(g, "rows", 56), columns = kt_dim_named(g, "columns", 56);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(1, rows, columns, 64));
    kt_tensor *y =
        kt_conv2d(x, kt_ones(g, "w", KT_F32, KT_SHAPE(3, 3, 64, 64)), KT_CONV(.padding = KT_SAME));
    kt_function(g, "apply", KT_LIST(x), KT_LIST(y), NULL);
    return g;
}

kt_graph *awkward_graph(void) {
    static const char *const names[] = {"int",         "class",    "model",
                                        "state",       "a.b",      "a/b",
                                        "a_b",         "A_B",      "a_b_2",
                                        "*/ x /*",     "größe",    "日本語",
                                        "9lives",      "__x",      "size_t",
                                        "errno",       "linux",    "output",
                                        "line\nbreak", "tail\\",   "tri?\?/",
                                        "%s%n",        "kt_store", "new",
                                        "int_input",   "awkward",  "awkward_sum_state",
                                        "\"quoted\"",  "NULL",     "hidden state",
                                        "hidden-state"};
    enum { COUNT = sizeof names / sizeof *names };
    kt_graph *g = kt_graph_new();
    kt_dim size = kt_dim_named(g, "long", 3);
    kt_tensor *inputs[COUNT], *sum = kt_scalar(g, KT_F32, 0);
    for (size_t i = 0; i < COUNT; i++) {
        inputs[i] = kt_placeholder(g, names[i], KT_F32, KT_SHAPE(size));
        sum = kt_add(sum, inputs[i]);
    }
    kt_function(g, "sum", (kt_list){COUNT, inputs}, KT_LIST(sum, sum, inputs[0], inputs[1]),
                KT_FUNCTION(.states = 2));
    kt_function(g, "SUM", (kt_list){COUNT, inputs}, KT_LIST(sum), NULL);
    kt_tensor *total = kt_ones(g, "*/ \"größe\"?\?/\n1", KT_F32, KT_SCALAR);
    total = kt_add(total, kt_ones(g, "*/learning_rate", KT_F32, KT_SCALAR));
    static const char *const accessors[] = {"get_variable", "set_f32", "set_learning_rate",
                                            "variables",    "reset",   "evaluate"};
    for (size_t i = 0; i < sizeof accessors / sizeof *accessors; i++)
        kt_function(g, accessors[i], KT_NO_TENSORS, KT_LIST(total), NULL);
    kt_function(g, "int", KT_NO_TENSORS, KT_LIST(kt_scalar(g, KT_BOOL, 1)), NULL);
    return g;
}

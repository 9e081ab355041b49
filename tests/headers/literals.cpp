// The macros in C++: what they give is still there when a later statement reads it.
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

extern "C" {
#include <keratin/keratin.h>
}

#define EXPECT(condition) \
    ((condition) ? (void)0 : (std::printf("line %d: %s\n", __LINE__, #condition), std::exit(1)))

static bool holds(kt_ints list, std::vector<int64_t> expected) {
    return std::vector<int64_t>(list.items, list.items + list.count) == expected;
}

static bool has_shape(kt_tensor *x, std::vector<int64_t> expected) {
    return holds(kt_tensor_shape(x), expected);
}

static kt_ints square(size_t side) {
    return KT_SHAPE(side, side);
}

static void store_lists(kt_graph *g, kt_tensor *x) {
    kt_reduce_options options{};
    options.size = sizeof options;
    options.axis = KT_AXES(1);
    kt_list pair = KT_LIST(x, kt_exp(x)), nothing = KT_LIST(nullptr);
    int64_t row = 1;
    kt_subscripts subscripts = KT_SUBSCRIPTS(KT_FROM(row++), KT_AT(size_t{0}));
    std::vector<kt_ints> shapes;
    for (size_t side = 0; side < 1000; side++)
        shapes.push_back(square(side));

    EXPECT(has_shape(kt_sum(x, &options), {4}));
    EXPECT(has_shape(kt_stack(pair, nullptr), {2, 4, 3}));
    EXPECT(nothing.count == 1 && !nothing.items[0]);
    EXPECT(has_shape(kt_strided_slice(x, subscripts), {3}) && row == 2);
    for (int64_t side = 0; side < 1000; side++)
        EXPECT(holds(shapes[side], {side, side}));
    EXPECT(KT_EMPTY.items && !KT_EMPTY.count && !KT_INTS().items);
    EXPECT(holds(KT_INTS(std::integral_constant<int, 2>(), KT_F32, ), {2, KT_F32}));
    EXPECT(!kt_graph_error(g));
}

static void share_equal_literals(kt_tensor *x) {
    EXPECT(KT_LIST(x, x).items == KT_LIST(x, x).items);
    std::vector<const int64_t *> found[2];
    auto fill = [&](int which) {
        for (size_t side = 1000; side < 3000; side++)
            found[which].push_back(square(side).items);
    };
    std::thread other(fill, 1);
    fill(0);
    other.join();
    EXPECT(found[0] == found[1]);
}

static void call_a_module() {
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(kt_dim_named(g, "n", 8)));
    kt_function(g, "f", KT_LIST(x), KT_LIST(kt_sum(x, nullptr)), nullptr);
    kt_module *module = kt_jit(g, nullptr);
    float values[] = {1, 2, 4}, sum = 0;
    size_t count = 3;
    EXPECT(!kt_call(module, "f", KT_SIZES(count), KT_INPUTS(values), KT_OUTPUTS(&sum)) && sum == 7);

    const int64_t *sizes = KT_SIZES(count - 1);
    auto inputs = KT_INPUTS(values + 1);
    void *outputs[] = {&sum};
    EXPECT(!kt_call(module, "f", sizes, inputs, outputs) && sum == 6);
    decltype(&kt_call) plain = kt_call;
    EXPECT(!plain(module, "f", KT_SIZES(1), inputs, KT_OUTPUTS(&sum)) && sum == 2);
    EXPECT(kt_call(module, "f", NULL, inputs, nullptr) == KT_ERROR_ARGUMENT);
    kt_module_free(module);
    kt_graph_free(g);
}

#if __cplusplus >= 202002L
// Whichever argument comes first, the inner call must leave the outer one's options alone.
static kt_tensor *sum_axes_from(kt_tensor *x, int axis) {
    if (axis == kt_ndim(x)) return x;
    return kt_sum(sum_axes_from(x, axis + 1), KT_REDUCE(.axis = KT_AXES(axis), .keepdims = true));
}

static void use_options(kt_tensor *x) {
    int64_t batch = 5;
    const kt_reduce_options *rows = KT_REDUCE(.axis = KT_AXES(1), .keepdims = true);
    const kt_compile_options *compile = KT_COMPILE(
        KT_PINS({"batch", batch}, {"time", 2}), KT_MAXIMA({"n", 9}), .open = KT_OPEN(.threads = 3));
    const kt_onnx_options *onnx = KT_ONNX(KT_ONNX_INPUTS({"x", x, nullptr}), KT_ONNX_STATES({"h", "next_h"}));

    EXPECT(onnx->state_count == 1 && onnx->states[0].output[0] == 'n');
    EXPECT(has_shape(kt_sum(x, rows), {4, 1}));
    EXPECT(has_shape(kt_sum(x, KT_REDUCE()), {}));
    EXPECT(has_shape(sum_axes_from(x, 0), {1, 1}));
    EXPECT(has_shape(kt_concatenate(KT_LIST(x, x), KT_AXIS(0)), {8, 3}));
    EXPECT(compile->pin_count == 2 && compile->pins[0].value == 5 && compile->maximum_count == 1);
    EXPECT(compile->open->threads == 3 && compile->open->size == sizeof(kt_open_options));
    EXPECT(onnx->input_count == 1 && onnx->inputs[0].tensor == x);
}
#endif

int main() {
    kt_graph *g = kt_graph_new();
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(4, 3));
    store_lists(g, x);
    share_equal_literals(x);
    call_a_module();
#if __cplusplus >= 202002L
    use_options(x);
#endif
    kt_graph_free(g);
}

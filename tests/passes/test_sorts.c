/* Compiled sorts and selections: their results, their memory, and how they share their work. */
#include <stdlib.h>
#include <string.h>

#include "ir/build.h"
#include "ir/function.h"
#include "ir/interpreter.h"
#include "tests/fuzz/random.h"
#include "tests/support/expect.h"

static kt_graph *g;
static kt_module *module;
static int64_t parallel_loops, most_tasks;

static void open_graph(void) {
    g = kt_graph_new();
}

static void close_graph(void) {
    kt_module_free(module);
    kt_graph_free(g);
    module = NULL;
}

static void start_again(void) {
    close_graph();
    open_graph();
}

TestSuite(sorts, .init = open_graph, .fini = close_graph);

/* Backward, since the order of the tasks must not matter. */
static void count_tasks(void *user, kt_task *task, void *context, int64_t count) {
    (void)user;
    parallel_loops++;
    most_tasks = MAX(most_tasks, count);
    for (int64_t i = count; i--;)
        task(context, i, i + 1, i % 2);
}

static void compile(kt_tensor *x, kt_tensor *y) {
    kt_function(g, "f", KT_LIST(x), KT_LIST(y), NULL);
    module = kt_jit(g, KT_COMPILE(.open = KT_OPEN(.threads = 2, .parallel_for = count_tasks)));
    cr_assert_not_null(module, "%s", kt_graph_error(g));
}

typedef enum { ANY_BITS, FEW_VALUES, RISING, FALLING, PATTERN_COUNT } pattern;

static void fill(void *data, kt_dtype dtype, int64_t count, pattern kind) {
    static const double few[] = {0, -0.0, 1, -1, 2, INFINITY, -INFINITY, NAN, -NAN};
    rng r = {count};
    size_t size = kt_dtype_size(dtype);
    for (int64_t i = 0; i < count; i++) {
        double number = kind == FEW_VALUES ? few[below(&r, COUNT_OF(few))]
                                           : (double)(kind == RISING ? i : count - i) / 2;
        if (kind == ANY_BITS && dtype != KT_BOOL)
            memcpy((char *)data + i * size, &(uint64_t){random_bits(&r)}, size);
        else
            scalar_store(dtype, data, i, scalar_from_double(dtype, number));
    }
}

/* The interpreter sorts whole lines, with the C library. Open sizes are "rows" and then "n". */
static void expect_as_interpreted(const kt_pin *pins, size_t pin_count, pattern kind) {
    kt_graph *pinned = kt_graph_new_with_store(kt_graph_store(g));
    ir_function f = ir_specialize(pinned, ir_find_function(g, "f"), pins, pin_count);
    cr_assert_not_null(f.body, "%s", kt_graph_error(pinned));
    const ir_type *x = &f.body->parameters.items[0]->type, *y = &f.body->results.items[0]->type;
    int64_t count = ir_element_count(pinned, x), sizes[2];
    size_t bytes = ir_element_count(pinned, y) * kt_dtype_size(y->dtype);
    void *input = calloc(count + 1, sizeof(int64_t));
    void *expected = calloc(bytes + 1, 1), *actual = calloc(bytes + 1, 1);
    fill(input, x->dtype, count, kind);
    for (size_t i = 0; i < pin_count; i++)
        sizes[i] = pins[i].value;
    parallel_loops = most_tasks = 0;
    cr_assert_eq(ir_interpret(&f, KT_INPUTS(input), KT_OUTPUTS(expected)), KT_OK);
    cr_assert_eq(kt_call(module, "f", sizes, KT_INPUTS(input), KT_OUTPUTS(actual)), KT_OK);
    cr_expect(!memcmp(expected, actual, bytes), "%s of pattern %d",
              TYPE_TEXT(f.body->parameters.items[0]), kind);
    free(input);
    free(expected);
    free(actual);
    kt_graph_free(pinned);
}

static void expect_with_sizes(int64_t rows, int64_t n, pattern kind) {
    expect_as_interpreted((const kt_pin[]){{"rows", rows}, {"n", n}}, 2, kind);
}

static kt_tensor *open_lines(kt_dtype dtype, int axis) {
    kt_dim rows = kt_dim_named(g, "rows", 700), n = kt_dim_named(g, "n", 30000);
    return kt_placeholder(g, "x", dtype, axis ? KT_SHAPE(rows, n) : KT_SHAPE(n, rows));
}

Test(sorts, are_stable_in_every_dtype_at_every_length) {
    static const int64_t shapes[][2] = {{0, 5},   {3, 0},   {2, 1},    {3, 16},   {3, 17},
                                        {2, 129}, {3, 700}, {700, 25}, {1, 24601}};
    for (kt_dtype dtype = KT_BOOL; dtype <= KT_F64; dtype++) {
        int axis = dtype % 3 != 0;
        kt_tensor *x = open_lines(dtype, axis);
        compile(x, kt_prim_argsort(x, axis, dtype % 2));
        for (size_t i = 0; i < COUNT_OF(shapes); i++)
            for (pattern kind = ANY_BITS; kind < PATTERN_COUNT; kind++)
                expect_with_sizes(shapes[i][0], shapes[i][1], kind);
        start_again();
    }
}

Test(sorts, share_lines_or_the_pieces_of_a_long_one) {
    kt_tensor *x = open_lines(KT_I16, 1);
    compile(x, kt_argsort(x, NULL));
    expect_with_sizes(10, 100, ANY_BITS);
    cr_expect_eq(parallel_loops, 0);
    expect_with_sizes(700, 50, ANY_BITS);
    cr_expect(parallel_loops == 1 && most_tasks == 4);

    /* Reading, the survey and writing; and for each digit that varies, counting and dealing. */
    expect_with_sizes(1, 30000, ANY_BITS);
    cr_expect(parallel_loops == 3 + 2 * 2 && most_tasks == 3);
    expect_with_sizes(1, 30000, RISING);
    cr_expect_eq(parallel_loops, 3);
}

Test(sorts, select_what_a_whole_sort_would) {
    static const int64_t counts[] = {1, 5, 300, 4500};
    for (size_t i = 0; i < 2 * COUNT_OF(counts); i++) {
        int64_t k = counts[i / 2];
        kt_tensor *x = open_lines(i % 2 ? KT_F32 : i % 4 ? KT_U8 : KT_F64, 1);
        compile(x, kt_top_k(x, k).indices);
        for (pattern kind = ANY_BITS; kind < PATTERN_COUNT; kind++) {
            expect_with_sizes(2, k, kind);
            expect_with_sizes(3, 4 * k + 9, kind);
            expect_with_sizes(1, 30000, kind);
        }
        start_again();
    }
}

enum { VOCABULARY = 50000, SMALL_BYTES = 16 << 10 };

static kt_tensor *top_values(kt_tensor *x) {
    return kt_top_k(x, 5).values;
}

static kt_tensor *start_of_sorted(kt_tensor *x) {
    return ir_slice_axis(kt_sort(x, NULL), 1, 0, 5);
}

static kt_tensor *start_of_cast_positions(kt_tensor *x) {
    return ir_slice_axis(ir_cast(kt_argsort(x, NULL), KT_I32), 1, 2, 5);
}

static kt_tensor *two_slices(kt_tensor *x) {
    kt_tensor *order = kt_argsort(x, NULL);
    return ir_binary(OP_sub, ir_slice(order, KT_INTS(0, 3), KT_SHAPE(2, 4), KT_INTS(1, 3)),
                     ir_slice_axis(order, 1, 0, 4));
}

Test(sorts, select_in_memory_that_does_not_grow_with_the_line) {
    kt_tensor *(*const forms[])(kt_tensor *) = {top_values, start_of_sorted,
                                                start_of_cast_positions, two_slices};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        kt_tensor *x = kt_placeholder(g, "x", KT_I32, KT_SHAPE(2, VOCABULARY));
        compile(x, forms[i](x));
        expect_as_interpreted(NULL, 0, ANY_BITS);
        cr_expect_lt(kt_module_memory(module), SMALL_BYTES, "form %zu", i);
        start_again();
    }
}

Test(sorts, select_an_open_number) {
    kt_dim k = kt_dim_named(g, "k", 40);
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(3, 999, 2));
    compile(x, ir_slice_axis(kt_prim_argsort(x, 1, true), 1, 0, k));
    for (int64_t value = 0; value <= 40; value += 10)
        expect_as_interpreted(&(kt_pin){"k", value}, 1, FEW_VALUES);
}

Test(sorts, sort_everything_if_anything_else_reads_the_order) {
    kt_tensor *x = kt_placeholder(g, "x", KT_F32, KT_SHAPE(500)), *order = kt_argsort(x, NULL);
    compile(x, ir_concatenate(KT_LIST(ir_slice_axis(order, 0, 0, 3), order), 0));
    expect_as_interpreted(NULL, 0, ANY_BITS);
}

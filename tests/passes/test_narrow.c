/* Narrow weights stay narrow, and products of bytes are exact at the ends of their range. */
#include <stdlib.h>
#include <string.h>

#include "driver/pipeline.h"
#include "ir/build.h"
#include "ir/function.h"
#include "tests/support/expect.h"

enum { TERMS = 512, COLUMNS = 1024, GROUP = 32, GROUPS = TERMS / GROUP };
enum { WIDE_BYTES = TERMS * COLUMNS * sizeof(float) };

static kt_graph *g, *compiled;
static arena memory;

static void open_graph(void) {
    g = kt_graph_new();
    compiled = kt_graph_new_with_store(kt_graph_store(g));
}

static void close_graph(void) {
    kt_graph_free(compiled);
    kt_graph_free(g);
    arena_free(&memory);
}

TestSuite(narrow, .init = open_graph, .fini = close_graph);

static const program *schedule_for(const target *cpu, kt_list inputs, kt_list outputs) {
    kt_function(g, "f", inputs, outputs, NULL);
    cr_assert_null(kt_graph_error(g), "%s", kt_graph_error(g));
    ir_function function = ir_specialize(compiled, ir_find_function(g, "f"), NULL, 0);
    const program *p = run_passes(&memory, function, cpu);
    cr_assert_not_null(p, "%s", kt_graph_error(compiled));
    return p;
}

static const program *schedule(kt_list inputs, kt_list outputs) {
    return schedule_for(target_find("native"), inputs, outputs);
}

static const kernel *first_product(const block *steps) {
    FOR_EACH (s, *steps) {
        const kernel *k = (*s)->kernel ? (*s)->kernel : first_product(&(*s)->blocks[0]);
        if (k && k->is_contraction) return k;
    }
    return NULL;
}

static void expect_no_wide_copy(const program *p) {
    cr_expect_lt(p->derived_bytes, WIDE_BYTES / 16);
    cr_expect_lt(p->workspace_bytes + p->scratch_bytes, WIDE_BYTES / 4);
}

static kt_tensor *weights(const char *name, kt_dtype dtype, kt_ints shape) {
    return kt_variable(g, name, dtype, shape, NULL, NULL);
}

static kt_tensor *dequantized(kt_tensor *codes, double zero_point, kt_tensor *scale) {
    kt_tensor *steps = ir_binary(OP_sub, ir_cast(codes, KT_I32), ir_number(g, KT_I32, zero_point));
    return ir_binary(OP_mul, ir_cast(steps, KT_F32), scale);
}

/* [COLUMNS, GROUPS, GROUP] */
static kt_tensor *nibbles(void) {
    kt_tensor *bytes = weights("w", KT_U8, KT_SHAPE(COLUMNS, GROUPS, GROUP / 2, 1));
    kt_tensor *half = ir_iota(g, (ir_type){KT_U8, 1, {2}}, 0);
    bytes = ir_binary(OP_shift_right, bytes, ir_binary(OP_mul, half, ir_number(g, KT_U8, 4)));
    return ir_reshape(ir_binary(OP_bit_and, bytes, ir_number(g, KT_U8, 15)),
                      KT_SHAPE(COLUMNS, GROUPS, GROUP));
}

static kt_tensor *grouped_table(void) {
    kt_tensor *scales = weights("scales", KT_F32, KT_SHAPE(COLUMNS, GROUPS, 1));
    return ir_reshape(dequantized(nibbles(), 8, scales), KT_SHAPE(COLUMNS, TERMS));
}

Test(narrow, a_product_of_dequantized_operands_multiplies_bytes) {
    kt_tensor *x = kt_placeholder(g, "x", KT_I8, KT_SHAPE(20, TERMS));
    kt_tensor *w = dequantized(weights("w", KT_I8, KT_SHAPE(TERMS, COLUMNS)), 0,
                               weights("scales", KT_F32, KT_SHAPE(COLUMNS)));
    kt_tensor *y = kt_matmul(dequantized(x, 3, ir_number(g, KT_F32, 0.1)), w);
    const program *p = schedule(KT_LIST(x), KT_LIST(y));
    cr_expect_eq(kernel_lane_terms(first_product(&p->body)), BYTES_IN_A_LANE);
    expect_no_wide_copy(p);
}

/* The pooling leaves the last row and column unread, so the convolution and its input are cut. */
Test(narrow, a_cropped_convolution_still_multiplies_bytes) {
    kt_tensor *x = kt_placeholder(g, "x", KT_U8, KT_SHAPE(1, 13, 13, 32));
    kt_tensor *w = dequantized(weights("w", KT_I8, KT_SHAPE(3, 3, 32, 64)), 0,
                               weights("scales", KT_F32, KT_SHAPE(64)));
    kt_tensor *y = kt_conv2d(dequantized(x, 3, ir_number(g, KT_F32, 0.1)), w, NULL);
    y = kt_pool2d(y, KT_INTS(2, 2), KT_POOL(.strides = KT_INTS(2, 2)));
    const program *p = schedule(KT_LIST(x), KT_LIST(y));
    cr_expect_eq(kernel_lane_terms(first_product(&p->body)), BYTES_IN_A_LANE);
}

static void project(void *weight, kt_tensor *index, kt_list carries, kt_list elements,
                    kt_results *results) {
    (void)index;
    kt_yield(results,
             KT_LIST(kt_tanh(kt_add(carries.items[0], kt_matmul(elements.items[0], weight)))));
}

/* As a recurrent layer takes the weights of one direction. */
Test(narrow, a_sequence_meets_a_slice_of_weights_as_bytes_before_its_scan) {
    kt_tensor *x = kt_placeholder(g, "x", KT_U8, KT_SHAPE(50, 1, TERMS));
    kt_tensor *both = dequantized(weights("w", KT_I8, KT_SHAPE(2, TERMS, 64)), 0,
                                  weights("scales", KT_F32, KT_SHAPE(2, 1, 64)));
    kt_tensor *w = ir_reshape(ir_slice_axis(both, 0, 1, 1), KT_SHAPE(TERMS, 64));
    kt_tensor *first = kt_placeholder(g, "first", KT_F32, KT_SHAPE(1, 64));
    kt_list last = kt_scan(g, project, w, KT_LIST(first),
                           KT_LIST(dequantized(x, 3, ir_number(g, KT_F32, 0.1))), NULL);
    const program *p = schedule(KT_LIST(x, first), last);
    cr_expect_eq(kernel_lane_terms(first_product(&p->body)), BYTES_IN_A_LANE);
}

Test(narrow, the_sums_of_groups_are_not_stored) {
    kt_tensor *x = kt_placeholder(g, "x", KT_I8, KT_SHAPE(20, GROUPS, GROUP));
    kt_tensor *steps = ir_binary(OP_sub, ir_cast(nibbles(), KT_I32), ir_number(g, KT_I32, 8));
    kt_tensor *sums = ir_dot(ir_cast(x, KT_I32), KT_INTS(0, 2, 3), steps, KT_INTS(1, 2, 3), 3);
    kt_tensor *scaled = ir_binary(OP_mul, ir_cast(sums, KT_F32),
                                  weights("scales", KT_F32, KT_SHAPE(COLUMNS, GROUPS)));
    const program *p = schedule(KT_LIST(x), KT_LIST(ir_reduce(OP_add, scaled, KT_INTS(2))));
    const loop *terms = &LAST(first_product(&p->body)->loops);
    cr_expect(terms->is_in_lane && terms->is_in_subtotal);
    expect_no_wide_copy(p);
}

/* Flipping their top bit would cost instructions, and make pairs of products overflow. */
Test(narrow, four_bits_stay_small_where_both_factors_are_signed) {
    const target *neon =
        platform_targets(platform_find("aarch64-linux", NULL), "neon", SHORT_TEXT(8)).items;
    kt_tensor *x = kt_placeholder(g, "x", KT_I8, KT_SHAPE(1, GROUPS, GROUP));
    kt_tensor *sums = ir_dot(ir_cast(x, KT_I32), KT_INTS(0, 2, 3), ir_cast(nibbles(), KT_I32),
                             KT_INTS(1, 2, 3), 3);
    const kernel *k = first_product(&schedule_for(neon, KT_LIST(x), KT_LIST(sums))->body);
    cr_expect_eq(kernel_value(k, kernel_product(k))->constant.i, 128 * 15);
}

static void expect_narrow_both_ways(kt_tensor *table, int64_t rows) {
    kt_tensor *x = kt_placeholder(g, "x", table->type.dtype, KT_SHAPE(rows, TERMS));
    kt_tensor *y = kt_tanh(kt_matmul(x, kt_transpose(table)));
    kt_tensor *slope = kt_gradients(kt_sum(y, NULL), KT_LIST(x)).items[0];
    expect_no_wide_copy(schedule(KT_LIST(x), KT_LIST(slope)));
}

Test(narrow, four_bits_stay_narrow_for_one_row) {
    expect_narrow_both_ways(grouped_table(), 1);
}

Test(narrow, four_bits_stay_narrow_for_many_rows) {
    expect_narrow_both_ways(grouped_table(), 24);
}

Test(narrow, halves_stay_narrow_for_one_row) {
    expect_narrow_both_ways(weights("w", KT_F16, KT_SHAPE(COLUMNS, TERMS)), 1);
}

Test(narrow, halves_stay_narrow_for_many_rows) {
    expect_narrow_both_ways(weights("w", KT_BF16, KT_SHAPE(COLUMNS, TERMS)), 24);
}

Test(narrow, a_gather_decodes_only_its_rows) {
    kt_tensor *ids = kt_placeholder(g, "ids", KT_I32, KT_SHAPE(2, 3)), *table = grouped_table();
    kt_tensor *logits = kt_matmul(ir_gather(table, ids, 0), kt_transpose(table));
    expect_no_wide_copy(schedule(KT_LIST(ids), KT_LIST(logits)));
}

/* Two products of 255 and -65 already leave the range of 16 bits. */
Test(narrow, the_largest_products_add_up_exactly) {
    static const int extremes[] = {-128, -65, -64, 64, 65, 127};
    for (size_t i = 0; i < COUNT_OF(extremes); i++) {
        kt_graph *own = kt_graph_new();
        int8_t same[TERMS * 16];
        memset(same, extremes[i], sizeof same);
        kt_tensor *x = kt_placeholder(own, "x", KT_U8, KT_SHAPE(1, TERMS));
        kt_tensor *w = kt_prim_constant(own, KT_I8, KT_SHAPE(TERMS, 16), same);
        kt_function(own, "f", KT_LIST(x),
                    KT_LIST(kt_matmul(ir_cast(x, KT_I32), ir_cast(w, KT_I32))), NULL);
        kt_module *module = kt_jit(own, NULL);
        cr_assert_not_null(module, "%s", kt_graph_error(own));

        uint8_t full[TERMS];
        memset(full, UINT8_MAX, sizeof full);
        int32_t sums[16];
        cr_assert_eq(kt_call(module, "f", NULL, KT_INPUTS(full), KT_OUTPUTS(sums)), KT_OK);
        for (size_t column = 0; column < COUNT_OF(sums); column++)
            cr_expect_eq(sums[column], TERMS * UINT8_MAX * extremes[i]);
        kt_module_free(module);
        kt_graph_free(own);
    }
}

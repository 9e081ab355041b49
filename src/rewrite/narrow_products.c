/* Gives products of narrow operands the forms that kernels are fast at.
 *
 * Bytes multiply as they are stored, and their scales and zero points apply to the sum:
 *
 *     a = mul (sub (cast p), z), s            t = dot (cast p), (cast q)           in i32
 *     b = mul (cast q), r             =>      u = sub t, (mul z, (reduce add (cast q)))
 *     y = dot a, b                            y = mul (cast u), (mul s, r)
 *
 * If only one operand is bytes, just its scale moves. A product of f16 or bf16 becomes the one in
 * f32 that it has always meant, so that each operand can be widened where that is cheapest. */
#include "ir/build.h"
#include "ir/rewrite.h"
#include "rewrite/passes.h"
#include "rewrite/quantized_operand.h"

/* How many products of two differences of bytes each type can add up exactly. */
enum {
    MOST_TERMS_IN_F32 = (1 << 24) / (UINT8_MAX * UINT8_MAX),
    MOST_TERMS_IN_I32 = INT32_MAX / (UINT8_MAX * UINT8_MAX),
};

/* The axes of a product */

static bool is_summed(const kt_tensor *dot, size_t side, int axis) {
    return ir_dot_labels(dot, side).items[axis] >= dot->type.rank;
}

static kt_dim term_count(const kt_tensor *dot) {
    const ir_type *left = &ir_input(dot, 0)->type;
    kt_dim count = 1;
    for (int axis = 0; axis < left->rank; axis++)
        if (is_summed(dot, 0, axis)) count = dim_mul(&dot->graph->dims, count, left->dims[axis]);
    return count;
}

/* Whether some operand ends in an axis of whole groups of terms, as one lane takes them. */
static bool has_terms_for_lanes(const kt_tensor *dot) {
    for (size_t side = 0; side < 2; side++) {
        const ir_type *x = &ir_input(dot, side)->type;
        int last = x->rank - 1;
        while (last > 0 && x->dims[last] == 1)
            last--;
        if (last >= 0 && is_summed(dot, side, last) &&
            dim_is_multiple(&dot->graph->dims, x->dims[last], BYTES_IN_A_LANE))
            return true;
    }
    return false;
}

static bool is_same_for_all_terms(const kt_tensor *dot, size_t side, const kt_tensor *parameter) {
    for (int axis = 0; parameter && axis < parameter->type.rank; axis++)
        if (is_summed(dot, side, axis) && parameter->type.dims[axis] != 1) return false;
    return true;
}

/* Takes a tensor with an operand's axes, the summed ones of size 1, to the result's axes. */
static kt_tensor *along_result(const kt_tensor *dot, size_t side, kt_tensor *x) {
    int64_t order[KT_MAX_RANK];
    kt_dim shape[KT_MAX_RANK];
    size_t count = 0;
    for (int label = 0; label < dot->type.rank; label++) {
        int axis = ir_dot_axis(dot, side, label);
        shape[label] = axis < 0 ? 1 : x->type.dims[axis];
        if (axis >= 0) order[count++] = axis;
    }
    for (int axis = 0; axis < x->type.rank; axis++)
        if (is_summed(dot, side, axis)) order[count++] = axis;
    return ir_reshape(ir_transpose(x, (kt_ints){count, order}), (kt_ints){dot->type.rank, shape});
}

static kt_tensor *sum_of_terms(const kt_tensor *dot, size_t side, kt_tensor *x) {
    int64_t summed[KT_MAX_RANK];
    kt_ints axes = {0, summed};
    for (int axis = 0; axis < x->type.rank; axis++)
        if (is_summed(dot, side, axis)) summed[axes.count++] = axis;
    return along_result(dot, side, ir_keep_axes(ir_reduce(OP_add, x, axes), axes));
}

static kt_tensor *dot_like(const kt_tensor *dot, kt_tensor *a, kt_tensor *b) {
    return ir_dot(a, dot->dot.left, b, dot->dot.right, dot->type.rank);
}

/* Forms */

static quantized_operand operand_of(const kt_tensor *dot, size_t side, kt_dtype dtype) {
    quantized_operand q = read_quantized(ir_input(dot, side), dtype);
    bool fits =
        is_same_for_all_terms(dot, side, q.scale) && is_same_for_all_terms(dot, side, q.zero_point);
    return fits ? q : (quantized_operand){0};
}

static kt_tensor *scaled(const kt_tensor *dot, kt_tensor *sums, const quantized_operand q[2]) {
    kt_tensor *scale = NULL;
    for (size_t side = 0; side < 2; side++) {
        if (!q[side].scale) continue;
        kt_tensor *own = along_result(dot, side, q[side].scale);
        scale = scale ? ir_binary(OP_mul, scale, own) : own;
    }
    sums = ir_cast(sums, dot->type.dtype);
    return scale ? ir_binary(OP_mul, sums, scale) : sums;
}

/* The sum of (a - y)(b - z) is that of ab, less y times that of b, less z times that of a - y. */
static kt_tensor *integer_sums(const kt_tensor *dot, const quantized_operand q[2]) {
    kt_tensor *a = ir_cast(q[0].codes, KT_I32), *b = ir_cast(q[1].codes, KT_I32);
    kt_tensor *y = q[0].zero_point ? along_result(dot, 0, q[0].zero_point) : NULL;
    kt_tensor *sums = dot_like(dot, a, b);
    if (y) sums = ir_binary(OP_sub, sums, ir_binary(OP_mul, y, sum_of_terms(dot, 1, b)));
    if (!q[1].zero_point) return sums;

    kt_tensor *of_a = sum_of_terms(dot, 0, a), *z = along_result(dot, 1, q[1].zero_point);
    kt_tensor *terms = ir_size(dot->graph, KT_I32, term_count(dot));
    if (y) of_a = ir_binary(OP_sub, of_a, ir_binary(OP_mul, y, terms));
    return ir_binary(OP_sub, sums, ir_binary(OP_mul, z, of_a));
}

/* The target's instructions fix the signedness. Where one operand has to change, the left one does,
 * which is usually the activation. */
static kt_tensor *multiply_bytes(const kt_tensor *dot, const target *cpu, kt_dtype left,
                                 kt_dtype right) {
    if (cpu->signs != SIGNED_BY_UNSIGNED) right = KT_I8;
    if (cpu->signs != EITHER_BY_SIGNED)
        left = cpu->signs == SIGNED_BY_UNSIGNED && right == KT_I8 ? KT_U8 : KT_I8;
    const quantized_operand q[] = {operand_of(dot, 0, left), operand_of(dot, 1, right)};
    return q[0].codes && q[1].codes ? scaled(dot, integer_sums(dot, q), q) : NULL;
}

static kt_tensor *narrow_product(const kt_tensor *dot, const target *cpu) {
    if (dtype_is_half(dot->type.dtype)) {
        kt_tensor *wide = dot_like(dot, widen_beneath_views(ir_input(dot, 0)),
                                   widen_beneath_views(ir_input(dot, 1)));
        kt_tensor *better = wide->is_poison ? NULL : narrow_product(wide, cpu);
        return ir_cast(better ? better : wide, dot->type.dtype);
    }
    bool is_float = dot->type.dtype == KT_F32;
    if (!is_float && dot->type.dtype != KT_I32) return NULL;

    const quantized_operand q[] = {operand_of(dot, 0, KT_F32), operand_of(dot, 1, KT_F32)};
    bool are_bytes = q[0].codes && q[1].codes;
    int64_t terms = dim_highest(&dot->graph->dims, term_count(dot));
    if (are_bytes && has_terms_for_lanes(dot) && (!is_float || terms <= MOST_TERMS_IN_I32)) {
        kt_tensor *product = multiply_bytes(dot, cpu, q[0].stored_dtype, q[1].stored_dtype);
        if (product) return product;
    }
    /* A depthwise convolution has few terms, and f32 multiplies them faster than i32 does. */
    if (is_float ? !q[0].codes && !q[1].codes : !are_bytes || terms > MOST_TERMS_IN_F32)
        return NULL;
    kt_tensor *sums = dot_like(dot, q[0].codes ? q[0].codes : ir_input(dot, 0),
                               q[1].codes ? q[1].codes : ir_input(dot, 1));
    return scaled(dot, sums, q);
}

/* Requantizing */

typedef struct {
    const target *cpu;
    map products; /* the new nodes that are sums times a scale */
} narrowing;

/* (sums * scale + bias) / step becomes sums * (scale / step) + bias / step, with no division for
 * each element. */
static kt_tensor *divide_beforehand(const narrowing *n, const kt_tensor *division) {
    kt_tensor *product = ir_input(division, 0), *step = ir_input(division, 1), *bias = NULL;
    if (product->op == OP_add) bias = ir_input(product, 1), product = ir_input(product, 0);
    if (!map_get_at(&n->products, product) || step->op != OP_broadcast ||
        (bias && bias->op != OP_broadcast))
        return NULL;
    kt_tensor *scale = ir_binary(OP_div, ir_input(product, 1), step);
    product = ir_binary(OP_mul, ir_input(product, 0), scale);
    return bias ? ir_binary(OP_add, product, ir_binary(OP_div, bias, step)) : product;
}

static kt_tensor *rewrite_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    narrowing *n = r->context;
    kt_tensor *kept = ir_rewrite_keep(r, old, draft), *better = NULL;
    if (kept->op == OP_div) better = divide_beforehand(n, kept);
    if (kept->op == OP_dot && dim_highest(&r->g->dims, term_count(kept)) > 1) {
        better = narrow_product(kept, n->cpu);
        if (better && better->op == OP_mul && ir_input(better, 1)->op == OP_broadcast)
            map_put_at(r->scratch, &n->products, better, better);
    }
    return better ? better : kept;
}

const ir_region *narrow_products(arena *scratch, const ir_function *function, const target *cpu) {
    ir_rewriter r = {scratch, function->graph, rewrite_node, .context = &(narrowing){cpu}};
    return ir_rewrite_body(&r, function->body);
}

/* Rotary positions. */
#include <math.h>

#include "frontend/formula.h"
#include "keratin/attention.h"

enum { DEPTH = 3, RANK };

typedef struct {
    kt_tensor *cos, *sin;
} rotation;

static rotation from_base(kt_tensor *positions, kt_dim pairs, double base) {
    kt_graph *g = positions->graph;
    if (!(base > 0 && isfinite(base))) ir_fail(g, "the rotary base must be positive, not %g", base);
    kt_dtype dtype = positions->type.dtype;
    kt_tensor *share =
        divide(ir_iota(g, (ir_type){dtype, 1, {pairs}}, 0), ir_size(g, dtype, pairs));
    kt_tensor *rates = ir_binary(OP_pow, ir_number(g, dtype, base), ir_unary(OP_neg, share));
    kt_tensor *angles = multiply(formula_append_axes(positions, 1), rates);
    return (rotation){ir_unary(OP_cos, angles), ir_unary(OP_sin, angles)};
}

/* The positions may be NULL. */
static kt_tensor *from_table(kt_tensor *table, kt_tensor *positions, kt_dim pairs, kt_dtype dtype) {
    ir_require_equal(table->graph, table->type.dims[MAX(table->type.rank - 1, 0)], pairs,
                     "the last size of cos or sin, and the number of pairs,");
    if (positions && formula_require_rank(table, 2, "a table of cos or sin")) {
        if (!dtype_is_integer(positions->type.dtype))
            return ir_fail(table->graph, "positions in a table must be integers");
        positions =
            formula_checked_index(positions, table->type.dims[0], "a position is out of range");
        table = ir_gather(table, positions, 0);
    }
    return ir_cast(formula_float(table), dtype);
}

/* Each part of the result broadcasts to [batch, steps, pairs]. */
static rotation rotation_of(const kt_tensor *x, kt_dim steps, kt_dim pairs,
                            const kt_rotary_options *given) {
    kt_graph *g = x->graph;
    kt_dtype dtype = x->type.dtype;
    kt_tensor *positions = api_optional(g, given->positions);
    kt_tensor *cos = api_optional(g, given->cos), *sin = api_optional(g, given->sin);
    if (cos && sin && !is_given(given->base))
        return (rotation){from_table(cos, positions, pairs, dtype),
                          from_table(sin, positions, pairs, dtype)};
    if (cos || sin) ir_fail(g, "cos and sin go together, and take the place of the base");
    if (!positions) positions = ir_iota(g, (ir_type){position_dtype(g, steps), 1, {steps}}, 0);
    return from_base(ir_cast(positions, dtype), pairs, value_or(given->base, 10000));
}

kt_tensor *kt_rotary_embedding(kt_tensor *x, const kt_rotary_options *options) {
    API_OP(x);
    API_OPTIONS(kt_rotary_options, given, options);
    if (!formula_require_rank(x, RANK, "the input")) return &g->poison;
    const kt_dim *size = x->type.dims;
    kt_dim steps = size[given.heads_first ? 2 : 1];
    if (given.rotary_depth < 0 || given.rotary_depth >= DIM_LIMIT)
        return ir_fail(g, "the rotary depth must be from 0 to the depth");
    kt_dim turned = given.rotary_depth ? given.rotary_depth : size[DEPTH];
    ir_require_at_least(g, size[DEPTH], turned, "the depth, of which a part is rotary,");
    ir_require_equal(g, dim_mod(&g->dims, turned, 2), 0, "the rotary depth modulo 2, and zero,");
    kt_dim pairs = dim_div(&g->dims, turned, 2);

    /* One axis of 2 tells the members of a pair apart. The angles have 1 there, and for the heads.
     */
    int member = given.interleaved ? DEPTH + 1 : DEPTH;
    kt_dim paired[] = {size[0], size[1], size[2], pairs, pairs};
    paired[member] = 2;
    kt_tensor *wide = formula_float(x);
    kt_tensor *both =
        ir_reshape(ir_slice_axis(wide, DEPTH, 0, turned), (kt_ints){RANK + 1, paired});
    kt_tensor *a = ir_slice_axis(both, member, 0, 1), *b = ir_slice_axis(both, member, 1, 1);
    rotation by = rotation_of(wide, steps, pairs, &given);
    kt_ints each_step = KT_SHAPE(size[0], steps, pairs);
    kt_ints shared = KT_AXES(given.heads_first ? 1 : 2, member);
    kt_tensor *cos = ir_keep_axes(ir_broadcast(by.cos, each_step), shared);
    kt_tensor *sin = ir_keep_axes(ir_broadcast(by.sin, each_step), shared);

    kt_tensor *first = subtract(multiply(a, cos), multiply(b, sin));
    kt_tensor *second = add(multiply(a, sin), multiply(b, cos));
    kt_tensor *y = ir_reshape(ir_concatenate(KT_LIST(first, second), member),
                              KT_SHAPE(size[0], size[1], size[2], turned));
    if (turned != size[DEPTH]) {
        kt_dim rest = dim_sub(&g->dims, size[DEPTH], turned);
        y = ir_concatenate(KT_LIST(y, ir_slice_axis(wide, DEPTH, turned, rest)), DEPTH);
    }
    return ir_cast(y, x->type.dtype);
}

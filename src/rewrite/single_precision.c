/* An optimizer works out its step size in f64, from its learning rate and its count of steps. Where
 * f64 is software, that one number would bring in all of its routines. So it is computed in f32,
 * while the variables keep their dtypes.
 *
 *     t = cast steps : f64                    t = cast steps : f32
 *     b = sub 1, (pow 0.9, t)         =>      b = neg (expm1 (mul t, log(0.9)))
 *     s = cast (div rate, b) : f32            s = div (cast rate), b
 *
 * No other f64 is touched: not a tensor's, not an input's, and none in a function that only
 * predicts.
 */
#include <math.h>
#include <string.h>

#include "ir/build.h"
#include "ir/function.h"
#include "ir/rewrite.h"
#include "rewrite/passes.h"

enum { DEEPEST = 1024 };

typedef struct {
    arena *memory;
    map written; /* the names of the variables that the function assigns */
    map singles; /* for each node that was tried: its f32 form, or itself if it has none */
} narrowing;

static kt_tensor *single_of(narrowing *n, kt_tensor *x, int depth);

static double constant_value(const kt_tensor *x) {
    scalar value;
    return ir_is_uniform(x, &value) ? scalar_to_double(x->type.dtype, value) : NAN;
}

static bool is_step_count(const kt_tensor *x) {
    if (x->op == OP_add && !isnan(constant_value(ir_input(x, 1)))) x = ir_input(x, 0);
    return x->op == OP_variable;
}

/* 1 - beta^t would cancel most of the digits of an f32. NULL if x is not of that form. */
static kt_tensor *bias_correction(narrowing *n, const kt_tensor *x, int depth) {
    if (x->op != OP_sub || constant_value(ir_input(x, 0)) != 1 || ir_input(x, 1)->op != OP_pow)
        return NULL;
    double beta = constant_value(ir_input(ir_input(x, 1), 0));
    kt_tensor *t = beta > 0 ? single_of(n, ir_input(ir_input(x, 1), 1), depth) : NULL;
    if (!t) return NULL;
    return ir_unary(OP_neg, ir_unary(OP_expm1, ir_binary(OP_mul, t, ir_number_like(t, log(beta)))));
}

static kt_tensor *build_single(narrowing *n, kt_tensor *x, int depth) {
    if (x->op == OP_constant) {
        double value = constant_value(x);
        return value == 0 || isnormal((float)value) ? ir_number(x->graph, KT_F32, value) : NULL;
    }
    if (x->op == OP_variable)
        return map_get(&n->written, x->text, strlen(x->text)) ? NULL : ir_cast(x, KT_F32);
    if (!ir_has_trait(x, IR_ELEMENTWISE) || x->op == OP_bitcast) return NULL;
    if (x->op == OP_cast) {
        kt_tensor *from = ir_input(x, 0);
        if (from->type.dtype == KT_BOOL) from = single_of(n, from, depth);
        bool fits = from && (kt_dtype_size(from->type.dtype) <= 2 || from->type.dtype == KT_F32 ||
                             is_step_count(from));
        return fits ? ir_cast(from, KT_F32) : NULL;
    }
    kt_tensor *correction = bias_correction(n, x, depth), *operands[3];
    if (correction) return correction;
    for (size_t i = 0; i < x->inputs.count; i++)
        if (!(operands[i] = single_of(n, ir_input(x, i), depth))) return NULL;
    kt_tensor draft = {.op = x->op, .type = x->type, .inputs = {x->inputs.count, operands}};
    if (x->type.dtype == KT_F64) draft.type.dtype = KT_F32;
    return ir_add(x->graph, draft);
}

/* Of a scalar that is an f64, or a condition on some. NULL if it has to stay as it is. */
static kt_tensor *single_of(narrowing *n, kt_tensor *x, int depth) {
    if (depth == DEEPEST || (x->type.dtype != KT_F64 && x->type.dtype != KT_BOOL)) return NULL;
    if (x->type.dtype == KT_BOOL && x->inputs.count < 2) return NULL;
    if (!map_get_at(&n->singles, x)) {
        kt_tensor *single = build_single(n, x, depth + 1);
        map_put_at(n->memory, &n->singles, x, single ? single : x);
    }
    kt_tensor *known = map_get_at(&n->singles, x);
    return known == x ? NULL : known;
}

static kt_tensor *rewrite_node(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    narrowing *n = r->context;
    if (old->op != OP_cast || old->type.rank || old->type.dtype != KT_F32)
        return ir_rewrite_keep(r, old, draft);
    n->singles = (map){0}; /* what another region made is out of reach */
    kt_tensor *operand = draft.inputs.items[0];
    kt_tensor *single = operand->type.dtype == KT_F64 ? single_of(n, operand, 0) : NULL;
    return single ? single : ir_rewrite_keep(r, old, draft);
}

const ir_region *narrow_step_sizes(arena *scratch, const ir_function *function, const target *cpu) {
    if (!cpu->lacks_f64) return function->body;
    narrowing n = {scratch};
    ir_note_assigned(scratch, function, &n.written);
    if (!n.written.count) return function->body;
    ir_rewriter r = {scratch, function->graph, rewrite_node, .context = &n};
    return ir_rewrite_body(&r, function->body);
}

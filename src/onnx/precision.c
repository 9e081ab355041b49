/* Arithmetic on f16 goes on in f32 from one op to the next, as in ONNX Runtime.
 *
 * Models are checked against that, and a formula that they spell out relies on it: in f16 the
 * square of 300 is infinite, and log(1 + 1e-4) is 0. Any other op reads the rounded value. */
#include "onnx/ops/rules.h"

/* A product with weights stays in f16, or they would be widened too. */
static bool is_arithmetic(const node *n) {
    const op *it = n->op;
    if (node_is(n, "MatMul")) {
        const value *a = n->inputs[0], *b = n->inputs[1];
        return a->source && b->source && (a->unrounded || b->unrounded);
    }
    if (node_is(n, "Where")) return n->inputs[1]->unrounded || n->inputs[2]->unrounded;
    if (it->unary || it->binary || it->reduction) return it->fold != FOLD_NEVER;
    return it->rule == import_activation || it->rule == import_pow ||
           it->rule == import_reciprocal || it->rule == import_softmax;
}

static bool is_f16(const value *v) {
    return v && v->tensor && kt_tensor_dtype(v->tensor) == KT_F16;
}

void onnx_keep_precision(const node *n) {
    importer *im = n->im;
    value *result = n->outputs[0];
    if (!is_f16(result)) return;
    if (node_is(n, "Cast") || node_is(n, "CastLike")) result->unrounded = n->inputs[0]->unrounded;
    if (!is_arithmetic(n)) return;
    node twin = *n;
    twin.inputs = arena_copy(&im->memory, n->inputs, n->input_count, sizeof(value *));
    for (size_t i = 0; i < n->input_count; i++) {
        const value *v = n->inputs[i];
        if (!is_f16(v)) continue;
        kt_tensor *wide = v->unrounded ? v->unrounded : onnx_widen(v->tensor);
        twin.inputs[i] = value_new(im, wide, v->constancy);
    }
    node_apply(&twin);
    result->unrounded = twin.outputs[0]->tensor;
    result->tensor = kt_prim_cast(result->unrounded, KT_F16);
}

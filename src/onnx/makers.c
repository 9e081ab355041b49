/* Looking back from a value to the node that made it. */
#include "onnx/table.h"

bool value_is_made_by(const value *v, const char *const *op_names) {
    for (; v->maker && *op_names; op_names++)
        if (node_is(v->maker, *op_names)) return true;
    return false;
}

value *value_operand(const value *v, size_t index) {
    return v->maker && node_has(v->maker, index) ? v->maker->inputs[index] : NULL;
}

bool value_is_moved(const value *v) {
    const value *x = value_operand(v, 0);
    if (!x || !kt_is_float_dtype(kt_tensor_dtype(v->tensor))) return false;
    bool moves = v->maker->op->fold == FOLD_MOVE && v->maker->op->most_inputs != MANY;
    return moves || v->tensor == x->tensor || MADE_BY(v, "Cast", "CastLike");
}

/* Exporters also store a formula's numbers as initializers of one element. */
const double *value_number(importer *im, const value *v) {
    while (value_is_moved(v) && value_count(v) != 1)
        v = value_operand(v, 0);
    return value_count(v) == 1 ? value_numbers(im, v, STORED) : NULL;
}

bool value_equals(importer *im, const value *v, double number) {
    const double *known = value_number(im, v);
    return known && *known == number;
}

const value *value_inverted(importer *im, const value *v) {
    const value *x = value_operand(v, 0), *y = value_operand(v, 1);
    if (MADE_BY(v, "Div") && value_equals(im, x, 1)) return y;
    return MADE_BY(v, "Reciprocal") || (MADE_BY(v, "Pow") && value_equals(im, y, -1)) ? x : NULL;
}

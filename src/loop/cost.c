#include "loop/cost.h"

int op_cost(const target *cpu, ir_op op) {
    switch (op) {
    case OP_div:
    case OP_sqrt: return cpu->costs->divide;
    case OP_exp:
    case OP_expm1:
    case OP_log:
    case OP_log1p:
    case OP_logistic:
    case OP_tanh:
    case OP_erf:
    case OP_sin:
    case OP_cos: return cpu->costs->transcendental;
    case OP_pow:
    case OP_rem:
    case OP_philox: return cpu->costs->composite;
    default: return 1;
    }
}

double kernel_work(const target *cpu, const kernel *k) {
    double outer =
        (double)dim_highest(k->dims, kernel_points(k, false)) * sizeof(float) / cpu->vector_bytes;
    double inner = outer * (double)dim_highest(k->dims, kernel_points(k, true));
    inner /= kernel_lane_terms(k);
    double work =
        cpu->costs->store * outer * (double)k->stores.count + (k->is_contraction ? inner : 0);
    const bool *is_inner = kernel_inner_values(k);
    for (size_t id = 1; id < k->values.count; id++)
        if (k->values.items[id].kind >= VALUE_LOAD && !(is_inner[id] && k->is_contraction))
            work += op_cost(cpu, k->values.items[id].op) * (is_inner[id] ? inner : outer);
    return work;
}

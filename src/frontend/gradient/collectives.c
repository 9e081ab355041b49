/* Gradients of collectives. The whole loss is the sum of the ranks' losses, so a result that all
 * ranks share has the sum of their cotangents. */
#include "frontend/gradient/rules.h"
#include "ir/collective.h"
#include "runtime/abi.h"

/* How many of a gather's rows come from lower ranks. */
static kt_tensor *rows_before(const kt_tensor *gather) {
    kt_graph *g = gather->graph;
    kt_tensor *own = plus(ir_rank(g), 1); /* 0 marks the padding */
    kt_tensor *marks = ir_broadcast(own, KT_SHAPE(ir_input(gather, 0)->type.dims[0]));
    marks = ir_result(
        ir_collective(g, "gather", KT_LIST(marks), ir_single(gather->collective.value)), 0);
    kt_tensor *is_lower = ir_binary(OP_bit_and, truth(marks), ir_binary(OP_less, marks, own));
    return ir_reduce(OP_add, ir_cast(is_lower, KT_I64), KT_AXES(0));
}

static kt_tensor *own_rows(const kt_tensor *gather, kt_tensor *all) {
    kt_graph *g = gather->graph;
    ir_type type = all->type;
    type.dtype = KT_I64;
    kt_tensor *rows = ir_iota(g, (ir_type){KT_I64, 1, {type.dims[0]}}, 0);
    kt_tensor *moved = ir_gather(all, add(rows, rows_before(gather)), 0);
    kt_tensor *own_count = ir_size(g, KT_I64, ir_single(gather->collective.value));
    return only_where(ir_binary(OP_less, ir_iota(g, type, 0), own_count), moved);
}

static kt_tensor *on_root_alone(const kt_tensor *broadcast, kt_tensor *x) {
    kt_tensor *rank = ir_rank(x->graph);
    return only_where(
        equals(rank, ir_size(x->graph, KT_I64, ir_single(broadcast->collective.value))), x);
}

void gradient_collective(sweep *s, kt_tensor *y, kt_tensor *dy) {
    (void)dy;
    tensor_vector operands = {0}, cotangents = {0};
    for (size_t i = 0; i < y->operand_count; i++) {
        kt_tensor *sum = sweep_sum(s, (ir_value){y, i});
        if (!sum || !is_on_path(s->paths, value_of(ir_input(y, i)))) continue;
        PUSH(s->scratch, operands, ir_input(y, i));
        PUSH(s->scratch, cotangents, sum);
    }
    kt_list totals = ir_sum_over_ranks(s->g, AS_LIST(cotangents));
    int kind = ir_collective_kind(y);
    for (size_t i = 0; i < totals.count && operands.items; i++) {
        kt_tensor *total = totals.items[i];
        GIVE(s, operands.items[i],
             kind == KT_RT_GATHER      ? own_rows(y, total)
             : kind == KT_RT_BROADCAST ? on_root_alone(y, total)
                                       : total);
    }
}

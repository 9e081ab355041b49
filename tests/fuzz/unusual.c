/* Random ops that are no plain arithmetic: phases, effects, calls and collectives. */
#include "ir/data_sizes.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/generator.h"
#include "tests/fuzz/runner.h"

#define CUSTOM_OP "fuzz_reverse_elements"

static kt_tensor *any_of(generator *gen, kt_list results) {
    return results.count ? results.items[below(gen->r, (int64_t)results.count)] : NULL;
}

static kt_tensor *step_by_phase(generator *gen, kt_tensor *x) {
    return ir_by_phase(x, tensor_of_type(gen, x->type));
}

/* It passes in some calls and fails in others. */
static kt_tensor *step_check(generator *gen, kt_tensor *x) {
    kt_tensor *tested = tensor_of_type(gen, (ir_type){KT_I32});
    return ir_check(x, ir_binary(OP_less, tested, ir_number_like(tested, 6)), "too large");
}

static kt_tensor *step_print(generator *gen, kt_tensor *x) {
    return ir_print(x, "x", between(gen->r, 1, 2));
}

/* Pads each size that depends on data to its bound. */
static kt_tensor *padded_to_bounds(kt_tensor *x) {
    kt_graph *g = x->graph;
    kt_dim before[KT_MAX_RANK] = {0}, after[KT_MAX_RANK] = {0};
    for (int axis = 0; axis < x->type.rank; axis++) {
        kt_dim size = x->type.dims[axis];
        if (ir_last_data_size(g, size))
            after[axis] = dim_sub(&g->dims, dim_highest(&g->dims, size), size);
    }
    return ir_pad(x, ir_number_like(x, 1), (kt_ints){x->type.rank, before},
                  (kt_ints){x->type.rank, after}, KT_EMPTY);
}

/* Takes a few steps from as much of an axis as the data say. A count past the axis fails the call.
 */
kt_tensor *step_measure(generator *gen, kt_tensor *x) {
    enum { MOST_MEASURES = 8 }; /* its steps may measure again, and that has to end */
    if (!x->type.rank || gen->g->data_sizes.count >= MOST_MEASURES) return NULL;
    int axis = (int)below(gen->r, x->type.rank);
    kt_dim length = x->type.dims[axis];
    kt_tensor *count = ir_cast(tensor_of_type(gen, (ir_type){KT_U8}), KT_I64);
    if (chance(gen->r, 90))
        count =
            ir_binary(OP_rem, count, ir_size(gen->g, KT_I64, dim_add(&gen->g->dims, length, 1)));
    kt_tensor *part = ir_slice_axis(x, axis, 0, ir_measure(count, length));
    size_t outer = gen->pool.count;
    if (ir_failed(gen->g) || !PUSH(&gen->g->memory, gen->pool, part)) return NULL;
    add_steps(gen, (int)between(gen->r, 1, 5));
    kt_tensor *last = LAST(gen->pool);
    gen->pool.count = outer;
    return padded_to_bounds(last);
}

static void declare_same_type(const kt_shape_call *call, kt_op_outputs *outputs) {
    const ir_type *type = &call->inputs.items[0]->type;
    kt_declare_output(outputs, type->dtype, shape_of(type));
}

void fuzz_register_ops(kt_graph *g) {
    kt_register_op(g, CUSTOM_OP, declare_same_type, fuzz_reverse_elements,
                   KT_OP(.not_differentiable = true));
}

static kt_tensor *step_call(generator *gen, kt_tensor *x) {
    return any_of(gen, kt_apply_op(gen->g, CUSTOM_OP, KT_LIST(x), KT_EMPTY));
}

static void scale_by_input(const kt_gradient_call *call, kt_tensor **gradients) {
    gradients[0] = ir_binary(OP_mul, call->cotangents.items[0], call->inputs.items[0]);
}

static kt_tensor *step_custom_gradient(generator *gen, kt_tensor *x) {
    kt_tensor *y = successor(gen, x);
    return any_of(gen, kt_custom_gradient(KT_LIST(y), KT_LIST(x), scale_by_input, NULL));
}

/* There is one rank, so these try the packing of messages and the order of steps. */
static kt_tensor *step_collective(generator *gen, kt_tensor *x) {
    switch (below(gen->r, 4)) {
    case 0: return kt_broadcast(x, 0);
    case 1: return kt_allgather(x, dim_highest(&gen->g->dims, x->type.dims[0]) + 2).values;
    case 2: return ir_binary(OP_max, x, ir_cast(kt_communicator_size(gen->g), x->type.dtype));
    default: return any_of(gen, kt_allreduce_list(KT_LIST(x, any_tensor(gen)), NULL));
    }
}

kt_tensor *step_unusual(generator *gen, kt_tensor *x) {
    static kt_tensor *(*const steps[])(generator *, kt_tensor *) = {
        step_by_phase, step_check, step_print, step_call, step_custom_gradient, step_collective};
    return steps[below(gen->r, COUNT_OF(steps))](gen, x);
}

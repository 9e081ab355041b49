/* On a microcontroller, runs the kernels of `prepare` that read only constants while compiling.
 * What they make, such as packed weights, then lies in flash and takes no RAM.
 *
 *     prepare
 *         panels = pack w
 *     function                        =>      function
 *         y = dot x, panels                       y = dot x, panels       with panels a constant
 */
#include "ir/interpreter_rules.h"
#include "schedule/passes.h"

/* In elements: more than any flash holds. [none] */
enum { MOST_PRECOMPUTED = 1 << 26 };

typedef struct {
    const kernel *k;
    kt_dim symbols[2 * MAX_LOOPS], positions[2 * MAX_LOOPS]; /* each loop's `symbol` and `inner` */
    uint64_t *cells; /* each value, as memory would hold it */
    scalar *totals;  /* of the reductions, by value */
} evaluation;

static kt_dim position_of(void *context, const dim_expr *symbol) {
    const evaluation *e = context;
    for (size_t i = 0; i < 2 * e->k->loops.count; i++)
        if (e->symbols[i] == symbol->self) return e->positions[i];
    return 0;
}

static int64_t index_at(evaluation *e, kt_dim index, value_id shift) {
    index = dim_map(e->k->dims, e->k->dims, index, position_of, e);
    if (shift) index += scalar_load(kernel_value(e->k, shift)->dtype, &e->cells[shift], 0).i;
    return index;
}

static void evaluate_load(evaluation *e, const value *v, uint64_t *cell) {
    value_id guard = v->operands[LOAD_GUARD];
    int64_t index = index_at(e, v->index, v->operands[LOAD_SHIFT]);
    size_t width = kt_dtype_size(v->dtype);
    if ((!guard || e->cells[guard]) && index >= 0 && index < v->buffer->count)
        memcpy(cell, (const char *)v->buffer->source->data + index * width, width);
}

static void evaluate_op(const evaluation *e, const value *v, uint64_t *cell) {
    kt_tensor operands[3], *inputs[3];
    const void *data[3];
    size_t count = (size_t)ir_ops[v->op].operands;
    for (size_t i = 0; i < count; i++) {
        inputs[i] = &operands[i];
        operands[i].type = (ir_type){kernel_value(e->k, v->operands[i])->dtype};
        data[i] = &e->cells[v->operands[i]];
    }
    kt_tensor node = {
        .op = v->op, .type = {v->dtype}, .inputs = {count, inputs}, .operand_count = count};
    interpret_elementwise(&(ir_step){&node, data, cell});
}

/* Those values that belong to another depth of the nest come out as rubbish, which nothing reads.
 */
static void evaluate_values(evaluation *e, bool accumulates) {
    for (size_t id = 1; id < e->k->values.count; id++) {
        const value *v = &e->k->values.items[id];
        uint64_t *cell = &e->cells[id];
        *cell = 0;
        switch (v->kind) {
        case VALUE_CONSTANT: scalar_store(v->dtype, cell, 0, v->constant); break;
        case VALUE_INDEX:
            scalar_store(v->dtype, cell, 0, (scalar){.i = index_at(e, v->index, NO_VALUE)});
            break;
        case VALUE_IN_RANGE:
            *cell = (uint64_t)index_at(e, v->index, NO_VALUE) <
                    (uint64_t)index_at(e, v->limit, NO_VALUE);
            break;
        case VALUE_LOAD: evaluate_load(e, v, cell); break;
        case VALUE_OP: evaluate_op(e, v, cell); break;
        default:
            if (accumulates)
                e->totals[id] =
                    interpreter_combine(v->op, v->dtype, e->totals[id],
                                        scalar_load(v->dtype, &e->cells[v->operands[0]], 0));
            scalar_store(v->dtype, cell, 0, e->totals[id]);
        }
    }
}

static void evaluate_point(evaluation *e);

static void evaluate_loops(evaluation *e, size_t depth, bool reduces) {
    const kernel *k = e->k;
    if (depth == (reduces ? k->loops.count : kernel_parallel_loops(k))) {
        if (reduces)
            evaluate_values(e, true);
        else
            evaluate_point(e);
        return;
    }
    const loop *l = &k->loops.items[depth];
    e->symbols[2 * depth] = l->symbol;
    e->symbols[2 * depth + 1] = l->inner;
    for (int64_t i = 0, extent = index_at(e, l->extent, NO_VALUE); i < extent; i++) {
        e->positions[2 * depth] = i / l->tile;
        e->positions[2 * depth + 1] = i % l->tile;
        evaluate_loops(e, depth + 1, reduces);
    }
}

static void evaluate_point(evaluation *e) {
    const kernel *k = e->k;
    bool has_totals = false;
    FOR_EACH (v, k->values) {
        if (v->kind != VALUE_REDUCE) continue;
        e->totals[v - k->values.items] = ir_neutral(v->op, v->dtype);
        has_totals = true;
    }
    if (has_totals) evaluate_loops(e, kernel_parallel_loops(k), true);
    evaluate_values(e, false);
    FOR_EACH (s, k->stores) {
        size_t width = kt_dtype_size(s->buffer->dtype);
        char *data = (char *)s->buffer->source->data;
        memcpy(data + index_at(e, s->index, s->shift) * width, &e->cells[s->value], width);
    }
}

static bool can_precompute(const kernel *k) {
    if (!k || k->is_serial || k->seed) return false;
    FOR_EACH (v, k->values)
        if (v->kind == VALUE_SUBTOTAL || (v->buffer && v->buffer->home != HOME_CONSTANT))
            return false;
    FOR_EACH (s, k->stores)
        if (s->buffer->storage || s->buffer->home != HOME_WORKSPACE ||
            !dim_is_constant(s->buffer->count) || s->buffer->count > MOST_PRECOMPUTED)
            return false;
    return true;
}

static void precompute(program *p, const kernel *k) {
    FOR_EACH (s, k->stores) {
        buffer *b = s->buffer;
        kt_tensor *constant = NEW(p->memory, kt_tensor);
        *constant = (kt_tensor){.op = OP_constant,
                                .graph = p->function.graph,
                                .type = {b->dtype, 1, {b->count}},
                                .data = arena_alloc(p->memory, b->count, kt_dtype_size(b->dtype))};
        b->source = constant;
        b->home = HOME_CONSTANT;
    }
    evaluation e = {k, .cells = NEW_ARRAY(p->memory, uint64_t, k->values.count),
                    .totals = NEW_ARRAY(p->memory, scalar, k->values.count)};
    evaluate_loops(&e, 0, false);
}

void precompute_constants(program *p) {
    if (!p->target->is_microcontroller) return;
    block kept = {0};
    FOR_EACH (s, p->prepare) {
        if (can_precompute((*s)->kernel))
            precompute(p, (*s)->kernel);
        else
            PUSH(p->memory, kept, *s);
    }
    p->prepare = kept;
}

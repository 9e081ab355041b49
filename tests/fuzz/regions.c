/* Random branches and loops. */
#include "frontend/scan.h"
#include "tests/fuzz/generator.h"

enum { MOST_DEPTH = 2, MOST_VALUES = 3, MOST_STEPS = 40 };

/* Builds a region's ops, and gives a result like each of `models`. The pool goes back to `outer`
 * tensors. */
static kt_list random_body(generator *gen, size_t outer, kt_list models) {
    kt_tensor **results = NEW_ARRAY(&gen->g->memory, kt_tensor *, models.count + 1);
    gen->depth++;
    add_steps(gen, between(gen->r, 0, MIN(gen->most_steps / 2, 5)));
    gen->depth--;
    for (size_t i = 0; i < models.count; i++) {
        kt_tensor *model = models.items[i];
        results[i] = chance(gen->r, 35) ? successor(gen, model) : tensor_of_type(gen, model->type);
        if (chance(gen->r, 35))
            results[i] = ir_binary(model->type.dtype == KT_BOOL ? OP_bit_xor : OP_add, results[i],
                                   chance(gen->r, 70) ? model : tensor_of_type(gen, model->type));
    }
    results[models.count] = any_tensor(gen);
    gen->pool.count = outer;
    return (kt_list){models.count, results};
}

/* One more result of a body, of any type. */
static kt_tensor *spare_result(kt_list results) {
    return results.items[results.count];
}

static kt_list some_values(generator *gen, kt_tensor *first) {
    tensor_vector values = {0};
    PUSH(&gen->g->memory, values, first);
    while (values.count < MOST_VALUES && chance(gen->r, 45)) {
        kt_tensor *x = chance(gen->r, 50) ? any_tensor(gen) : tensor_of_type(gen, first->type);
        PUSH(&gen->g->memory, values, x);
    }
    return AS_LIST(values);
}

static kt_tensor *offer_results(generator *gen, kt_tensor *tuple) {
    kt_list results = tuple_results(tuple);
    FOR_EACH (x, results)
        if (most_elements_of(*x) <= gen->most_elements) PUSH(&gen->g->memory, gen->pool, *x);
    return results.count ? results.items[below(gen->r, (int64_t)results.count)] : NULL;
}

kt_tensor *step_cond(generator *gen, kt_tensor *x) {
    if (gen->depth == MOST_DEPTH) return NULL;
    kt_tensor *condition = tensor_of_type(gen, (ir_type){KT_BOOL});
    kt_list models = some_values(gen, x);
    const ir_region *branches[2];
    for (int i = 0; i < 2; i++) {
        uint32_t first_id = gen->g->node_count;
        kt_list results = random_body(gen, gen->pool.count, models);
        branches[i] = ir_close_region(gen->g, first_id, KT_NO_TENSORS, results, KT_NO_TENSORS);
    }
    return offer_results(gen, ir_cond(condition, branches[0], branches[1]));
}

/* A product that no carry takes part in. */
static void add_projection(generator *gen, kt_tensor *element) {
    tensor_vector pool = gen->pool;
    if (ir_failed(gen->g)) return;
    gen->pool = (tensor_vector){0};
    kt_tensor *y = step_dot(gen, element);
    gen->pool = pool;
    if (y && !ir_failed(gen->g) && most_elements_of(y) <= gen->most_elements)
        PUSH(&gen->g->memory, gen->pool, y);
    kt_graph_clear_error(gen->g);
}

/* Sums over all axes but the last of each. */
static kt_tensor *gram_product(generator *gen, kt_tensor *x) {
    int64_t left[KT_MAX_RANK], right[KT_MAX_RANK];
    int rank = x->type.rank;
    for (int axis = 0; axis < rank; axis++) {
        left[axis] = axis + 1 < rank ? 2 + axis : 0;
        right[axis] = axis + 1 < rank ? 2 + axis : 1;
    }
    kt_tensor *other = successor(gen, x);
    return ir_dot(x, (kt_ints){rank, left}, other, (kt_ints){rank, right}, rank ? 2 : 0);
}

/* A carry that only adds up a product or a sum, as a weight's gradient does. */
static void add_total(generator *gen, scan_builder *scan) {
    size_t pool = gen->pool.count;
    kt_list values = joined(gen->g, AS_LIST(scan->elements), AS_LIST(scan->next));
    if (!values.count || ir_failed(gen->g)) return;
    FOR_EACH (value, values)
        PUSH(&gen->g->memory, gen->pool, *value);
    kt_tensor *x = values.items[below(gen->r, (int64_t)values.count)];
    int kind = below(gen->r, 4);
    kt_tensor *term = (kind == 0 ? step_dot : kind == 1 ? step_reduce : gram_product)(gen, x);
    gen->pool.count = pool;
    if (term && term->type.dtype != KT_BOOL && most_elements_of(term) <= gen->most_elements &&
        !ir_failed(gen->g))
        scan_add_next(scan,
                      ir_binary(OP_add, scan_add_carry(scan, new_input(gen, term->type)), term));
    kt_graph_clear_error(gen->g);
}

kt_tensor *step_scan(generator *gen, kt_tensor *x) {
    bool walks_x = x->type.rank && chance(gen->r, 60);
    kt_dim length = walks_x ? x->type.dims[0] : any_size(gen);
    int64_t steps = dim_highest(&gen->g->dims, length);
    if (gen->depth == MOST_DEPTH || steps > MOST_STEPS >> 2 * gen->depth) return NULL;

    ir_type element = {x->type.dtype}, stack = {x->type.dtype, 1, {length}};
    for (int axis = walks_x; axis < x->type.rank; axis++)
        stack.dims[stack.rank++] = element.dims[element.rank++] = x->type.dims[axis];
    kt_list initial = some_values(gen, walks_x ? tensor_of_type(gen, element) : x);
    kt_list sequences = some_values(gen, walks_x ? x : tensor_of_type(gen, stack));
    if (chance(gen->r, 10)) initial.count = 0;

    size_t outer = gen->pool.count;
    scan_builder scan = scan_begin(gen->g);
    PUSH(&gen->g->memory, gen->pool, scan.index);
    FOR_EACH (sequence, sequences) {
        if (!(*sequence)->type.rank || (*sequence)->type.dims[0] != length) continue;
        kt_tensor *item = scan_add_sequence(&scan, *sequence);
        PUSH(&gen->g->memory, gen->pool, item);
    }
    FOR_EACH (first, initial) {
        kt_tensor *carry = scan_add_carry(&scan, *first);
        PUSH(&gen->g->memory, gen->pool, carry);
    }
    if (scan.elements.count && chance(gen->r, 30)) add_projection(gen, scan.elements.items[0]);
    kt_list next = random_body(gen, outer, AS_LIST(scan.carries));
    FOR_EACH (value, next) {
        scan_add_next(&scan, *value);
        if (chance(gen->r, 30)) scan_add_output(&scan, *value);
    }
    if (chance(gen->r, 60)) scan_add_output(&scan, spare_result(next));
    while (chance(gen->r, 40))
        add_total(gen, &scan);
    return offer_results(gen, scan_end(&scan, length, chance(gen->r, 30)));
}

static kt_list parameters_like(generator *gen, kt_list values) {
    kt_tensor **parameters = NEW_ARRAY(&gen->g->memory, kt_tensor *, values.count);
    for (size_t i = 0; i < values.count; i++)
        parameters[i] = ir_parameter(gen->g, values.items[i]->type, NULL);
    return (kt_list){values.count, parameters};
}

/* Its first carry counts up to a limit from the data. */
kt_tensor *step_loop(generator *gen, kt_tensor *x) {
    kt_graph *g = gen->g;
    if (gen->depth == MOST_DEPTH) return NULL;
    kt_tensor *limit = tensor_of_type(gen, (ir_type){KT_I32});
    limit = ir_binary(OP_bit_and, limit, ir_number_like(limit, 3));
    kt_list initial = joined(g, KT_LIST(ir_number_like(limit, 0)), some_values(gen, x));
    if (ir_failed(g)) return NULL;

    uint32_t first_id = g->node_count;
    kt_list carries = parameters_like(gen, initial);
    kt_tensor *goes_on = ir_binary(OP_less, carries.items[0], limit);
    const ir_region *test = ir_close_region(g, first_id, carries, KT_LIST(goes_on), KT_NO_TENSORS);

    first_id = g->node_count;
    carries = parameters_like(gen, initial);
    size_t outer = gen->pool.count;
    FOR_EACH (carry, carries)
        PUSH(&g->memory, gen->pool, *carry);
    kt_tensor *count = ir_binary(OP_add, carries.items[0], ir_number_like(limit, 1));
    kt_list next = random_body(gen, outer, (kt_list){carries.count - 1, carries.items + 1});
    next = joined(g, KT_LIST(count), next);
    const ir_region *body = ir_close_region(g, first_id, carries, next, KT_NO_TENSORS);
    return offer_results(gen, ir_loop(initial, test, body));
}

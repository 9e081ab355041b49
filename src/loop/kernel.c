#include "loop/kernel.h"

#include <assert.h>
#include <string.h>

static_assert(sizeof(value) == 6 * sizeof(int32_t) + 4 * sizeof(int64_t), "a value has padding");

kernel *kernel_new(arena *memory, dim_pool *dims, const kt_tensor *node) {
    kernel *k = NEW(memory, kernel);
    *k = (kernel){memory, dims, .node = node, .vector_loop = -1, .lanes = 1};
    PUSH(memory, k->values, (value){0}); /* the place of NO_VALUE */
    return k;
}

kernel *kernel_like(const kernel *like) {
    kernel *k = kernel_new(like->memory, like->dims, like->node);
    k->is_contraction = like->is_contraction;
    k->is_serial = like->is_serial;
    k->seed = like->seed;
    k->awaits = like->awaits;
    return k;
}

kt_dim kernel_add_loop(kernel *k, kt_dim extent, bool reduces) {
    kt_dim symbol = dim_new_index(k->dims, extent);
    if (symbol) PUSH(k->memory, k->loops, (loop){symbol, extent, reduces, .tile = 1});
    return symbol;
}

void kernel_add_parallel_loop(kernel *k, const loop *like) {
    PUSH(k->memory, k->loops, (loop){like->symbol, like->extent, .tile = 1});
}

void kernel_replace_loop(kernel *k, size_t number, kt_dim symbol, kt_dim extent) {
    loop *l = &k->loops.items[number];
    l->symbol = symbol;
    l->extent = extent;
    l->whole_extent = 0;
    if (!symbol) memmove(l, l + 1, (--k->loops.count - number) * sizeof *l);
}

static bool is_flag(const kernel *k, value_id id, bool flag) {
    const value *v = kernel_value(k, id);
    return id && v->kind == VALUE_CONSTANT && v->dtype == KT_BOOL && v->constant.u == flag;
}

static value_id flag_constant(kernel *k, bool flag) {
    return kernel_constant(k, KT_BOOL, (scalar){.u = flag});
}

static value_id decide_range(kernel *k, const value *v) {
    dim_pool *dims = k->dims;
    if (dim_highest(dims, v->index) < 0 || dim_proves_at_most(dims, v->limit, v->index))
        return flag_constant(k, false);
    if (dim_proves_at_most(dims, 0, v->index) &&
        dim_proves_at_most(dims, v->index, dim_sub(dims, v->limit, 1)))
        return flag_constant(k, true);
    return NO_VALUE;
}

static bool is_zero_unless(const kernel *k, value_id id, value_id guard) {
    const value *v = kernel_value(k, id);
    while (v->kind == VALUE_OP && v->op == OP_cast)
        v = kernel_value(k, v->operands[0]);
    return v->kind == VALUE_LOAD && v->operands[LOAD_GUARD] == guard;
}

static value_id simplify_op(kernel *k, const value *v) {
    value_id a = v->operands[0], b = v->operands[1];
    if (v->op == OP_cast && kernel_value(k, a)->dtype == v->dtype) return a;
    if (v->op == OP_select && is_flag(k, a, true)) return b;
    if (v->op == OP_select && is_flag(k, a, false)) return v->operands[2];
    if (v->op == OP_select && is_zero_unless(k, b, a) &&
        v->operands[2] == kernel_constant(k, v->dtype, (scalar){0}))
        return b;
    if (v->op == OP_bit_and && (is_flag(k, a, true) || is_flag(k, b, false))) return b;
    if (v->op == OP_bit_and && (is_flag(k, b, true) || is_flag(k, a, false))) return a;
    return NO_VALUE;
}

value_id kernel_add(kernel *k, value v) {
    value_id simpler = NO_VALUE;
    if (v.kind == VALUE_IN_RANGE) simpler = decide_range(k, &v);
    if (v.kind == VALUE_OP) simpler = simplify_op(k, &v);
    if (v.kind == VALUE_LOAD) {
        if (is_flag(k, v.operands[LOAD_GUARD], false))
            simpler = kernel_constant(k, v.dtype, (scalar){0});
        if (is_flag(k, v.operands[LOAD_GUARD], true)) v.operands[LOAD_GUARD] = NO_VALUE;
    }
    if (simpler) return simpler;

    v.index = dim_recombine(k->dims, v.index);
    const value_id *known = map_get(&k->interned, &v, sizeof v);
    if (known) return *known;
    value_id id = (value_id)k->values.count;
    PUSH(k->memory, k->values, v);
    map_put(k->memory, &k->interned, &v, sizeof v, arena_copy(k->memory, &id, 1, sizeof id));
    return id;
}

value_id kernel_constant(kernel *k, kt_dtype dtype, scalar constant) {
    return kernel_add(k, (value){VALUE_CONSTANT, dtype, .constant = constant});
}

value_id kernel_op(kernel *k, ir_op op, kt_dtype dtype, value_id a, value_id b, value_id c) {
    return kernel_add(k, (value){VALUE_OP, dtype, op, {a, b, c}});
}

value_id kernel_load(kernel *k, buffer *from, kt_dim index) {
    return kernel_add(k, (value){VALUE_LOAD, from->dtype, .index = index, .buffer = from});
}

value_id kernel_reduce(kernel *k, ir_op combiner, value_id operand) {
    return kernel_add(k,
                      (value){VALUE_REDUCE, kernel_value(k, operand)->dtype, combiner, {operand}});
}

void kernel_store(kernel *k, buffer *to, kt_dim index, value_id stored) {
    PUSH(k->memory, k->stores, (store){to, dim_recombine(k->dims, index), stored, NO_VALUE});
}

void substitution_add(substitution *s, kt_dim symbol, kt_dim replacement) {
    s->symbols[s->count] = symbol;
    s->values[s->count++] = replacement;
}

kt_dim substitute(dim_pool *dims, const substitution *s, kt_dim dim) {
    if (!s) return dim;
    return dim_recombine(dims, dim_substitute(dims, dim, s->count, s->symbols, s->values));
}

static value_id stored_value(kernel *k, const value *load) {
    FOR_EACH (s, k->stores) {
        if (s->buffer != load->buffer || s->index != load->index) continue;
        if (!load->operands[LOAD_GUARD]) return s->value;
        value_id zero = kernel_constant(k, load->dtype, (scalar){0});
        return kernel_op(k, OP_select, load->dtype, load->operands[LOAD_GUARD], s->value, zero);
    }
    return NO_VALUE;
}

/* Copies the needed values that have no copy yet, with all that they need. */
static void copy_values(kernel *into, const kernel *from, const substitution *s, bool *needed,
                        value_id *copies) {
    into->awaits = later_token(into->awaits, from->awaits);
    size_t count = from->values.count;
    for (size_t id = count - 1; id > 0; id--)
        for (int i = 0; i < 3 && needed[id] && !copies[id]; i++)
            needed[from->values.items[id].operands[i]] = true;

    for (size_t id = 1; id < count; id++) {
        if (!needed[id] || copies[id]) continue;
        value v = from->values.items[id];
        for (int i = 0; i < 3; i++)
            v.operands[i] = copies[v.operands[i]];
        v.index = substitute(into->dims, s, v.index);
        if (v.kind == VALUE_LOAD) copies[id] = stored_value(into, &v);
        if (!copies[id]) copies[id] = kernel_add(into, v);
    }
}

value_id kernel_copy_value(kernel *into, const kernel *from, value_id id, const substitution *s) {
    value_id *copies = NEW_ARRAY(into->memory, value_id, from->values.count);
    bool *needed = NEW_ARRAY(into->memory, bool, from->values.count);
    needed[id] = true;
    copy_values(into, from, s, needed, copies);
    return copies[id];
}

void kernel_copy_body(kernel *into, const kernel *from, const substitution *s, value_id *given) {
    value_id *copies = given ? given : NEW_ARRAY(into->memory, value_id, from->values.count);
    bool *needed = NEW_ARRAY(into->memory, bool, from->values.count);
    FOR_EACH (old, from->stores)
        needed[old->value] = needed[old->shift] = true;
    copy_values(into, from, s, needed, copies);
    FOR_EACH (old, from->stores) {
        kt_dim index = substitute(into->dims, s, old->index);
        PUSH(into->memory, into->stores,
             (store){old->buffer, index, copies[old->value], copies[old->shift]});
    }
}

void kernel_take_body(kernel *k, const kernel *body) {
    k->values = body->values;
    k->stores = body->stores;
    k->interned = body->interned;
}

void kernel_rewrite(kernel *k, const substitution *s) {
    kernel *body = kernel_like(k);
    kernel_copy_body(body, k, s, NULL);
    kernel_take_body(k, body);
}

dim_list kernel_indices(const kernel *k) {
    dim_list indices = {0};
    FOR_EACH (v, k->values)
        if (!dim_is_constant(v->index)) PUSH(k->memory, indices, v->index);
    FOR_EACH (s, k->stores)
        PUSH(k->memory, indices, s->index);
    return indices;
}

typedef struct {
    const kernel *k;
    dim_list *found;
} symbol_search;

static void note_if_free(void *context, const dim_expr *symbol) {
    const symbol_search *search = context;
    FOR_EACH (l, search->k->loops)
        if (l->symbol == symbol->self || l->inner == symbol->self) return;
    FOR_EACH (known, *search->found)
        if (*known == symbol->self) return;
    PUSH(search->k->memory, *search->found, symbol->self);
}

static void gather_free_symbols(const kernel *k, kt_dim dim, dim_list *found) {
    dim_visit_symbols(k->dims, dim, note_if_free, &(symbol_search){k, found});
}

dim_list kernel_free_symbols(const kernel *k) {
    dim_list found = {0};
    FOR_EACH (l, k->loops)
        gather_free_symbols(k, l->extent, &found);
    FOR_EACH (v, k->values) {
        gather_free_symbols(k, v->index, &found);
        gather_free_symbols(k, v->limit, &found);
    }
    FOR_EACH (s, k->stores)
        gather_free_symbols(k, s->index, &found);
    return found;
}

loop_set *kernel_dependences(const kernel *k) {
    loop_set *loops = NEW_ARRAY(k->memory, loop_set, k->values.count);
    loop_set parallel = first_loops(kernel_parallel_loops(k)), outside_subtotals = 0;
    for (size_t i = 0; i < k->loops.count; i++)
        outside_subtotals |= k->loops.items[i].is_in_subtotal ? 0 : only_loop(i);
    for (size_t id = 1; id < k->values.count; id++) {
        const value *v = &k->values.items[id];
        for (size_t i = 0; i < k->loops.count; i++)
            if (dim_mentions(k->dims, v->index, k->loops.items[i].symbol) ||
                dim_mentions(k->dims, v->index, k->loops.items[i].inner))
                loops[id] |= only_loop(i);
        for (int i = 0; i < 3; i++)
            loops[id] |= loops[v->operands[i]];
        if (v->kind == VALUE_REDUCE) loops[id] = parallel;
        if (v->kind == VALUE_SUBTOTAL) loops[id] = outside_subtotals;
    }
    return loops;
}

bool *kernel_inner_values(const kernel *k) {
    bool *inner = NEW_ARRAY(k->memory, bool, k->values.count);
    for (size_t id = k->values.count - 1; id > 0; id--) {
        const value *v = &k->values.items[id];
        inner[id] |= k->is_serial || v->kind == VALUE_REDUCE;
        for (int i = 0; i < 3; i++)
            inner[v->operands[i]] |= inner[id];
    }
    return inner;
}

size_t kernel_parallel_loops(const kernel *k) {
    size_t count = 0;
    FOR_EACH (l, k->loops)
        count += !l->reduces;
    return count;
}

value_id kernel_product(const kernel *k) {
    FOR_EACH (v, k->values)
        if (v->kind >= VALUE_SUBTOTAL) return v->operands[0];
    return NO_VALUE;
}

kt_dim kernel_points(const kernel *k, bool reduces) {
    kt_dim points = 1;
    FOR_EACH (l, k->loops)
        if (l->reduces == reduces) points = dim_mul(k->dims, points, l->extent);
    return points;
}

double kernel_points_of(const kernel *k, loop_set loops) {
    double points = 1;
    for (size_t i = 0; i < k->loops.count; i++)
        if (has_loop(loops, i))
            points *= (double)MAX(dim_highest(k->dims, k->loops.items[i].extent), 1);
    return points;
}

kt_dim kernel_flat_index(const kernel *k) {
    kt_dim index = 0;
    FOR_EACH (l, k->loops)
        if (!l->reduces) index = dim_mul_add(k->dims, index, l->extent, l->symbol);
    return index;
}

kt_dim stride_in_panels(dim_pool *dims, kt_dim index, kt_dim symbol) {
    kt_dim panel = dim_new_index(dims, ceil_div(dim_highest(dims, symbol) + 1, KT_RT_PANEL)),
           lane = dim_new_index(dims, KT_RT_PANEL);
    kt_dim column = dim_mul_add(dims, panel, KT_RT_PANEL, lane), stride;
    index = substitute(dims, &(substitution){1, {symbol}, {column}}, index);
    return dim_stride(dims, index, lane, &stride) ? stride : 0;
}

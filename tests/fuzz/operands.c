/* Random types, and tensors that have them. */
#include "ir/data_sizes.h"
#include "tests/fuzz/generator.h"

int64_t most_elements_of(const kt_tensor *x) {
    return dim_highest(&x->graph->dims, ir_element_count(x->graph, &x->type));
}

kt_dtype any_dtype(generator *gen) {
    return chance(gen->r, 75) ? gen->dtype : (kt_dtype)between(gen->r, KT_BOOL, KT_F64);
}

kt_dim any_size(generator *gen) {
    return chance(gen->r, 85) ? gen->sizes[below(gen->r, COUNT_OF(gen->sizes))]
                              : between(gen->r, 1, 5);
}

ir_type any_type(generator *gen) {
    ir_type type = {any_dtype(gen)};
    int64_t room = gen->most_elements;
    for (int rank = ONE_OF(gen->r, 0, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5); rank; rank--) {
        bool is_batch = gen->has_batch && !type.rank && chance(gen->r, 90);
        kt_dim size = is_batch ? gen->sizes[0] : any_size(gen);
        int64_t most = MAX(dim_highest(&gen->g->dims, size), 1);
        if (most > room) continue;
        room /= most;
        type.dims[type.rank++] = size;
    }
    return type;
}

static const char *new_name(generator *gen, char initial) {
    return text_format(&gen->g->memory, "%c%zu", initial, gen->sources.count);
}

static kt_tensor *keep_source(generator *gen, kt_tensor *x) {
    if (!x->is_poison) PUSH(&gen->g->memory, gen->sources, x);
    return x;
}

/* A size that depends on data is cut from its bound. */
kt_tensor *new_input(generator *gen, ir_type type) {
    ir_type fed = type;
    for (int axis = 0; axis < type.rank; axis++)
        if (ir_last_data_size(gen->g, type.dims[axis]))
            fed.dims[axis] = dim_highest(&gen->g->dims, type.dims[axis]);
    kt_tensor *x = keep_source(gen, ir_parameter(gen->g, fed, new_name(gen, 'x')));
    return ir_slice(x, (kt_ints){type.rank, (kt_dim[KT_MAX_RANK]){0}}, shape_of(&type), KT_EMPTY);
}

kt_tensor *new_variable(generator *gen, ir_type type) {
    return keep_source(
        gen, kt_variable(gen->g, new_name(gen, 'w'), type.dtype, shape_of(&type), NULL, NULL));
}

static kt_tensor *new_constant(generator *gen, ir_type type) {
    int64_t count = ir_element_count(gen->g, &type);
    void *data = arena_alloc(&gen->g->memory, count + 1, kt_dtype_size(type.dtype));
    for (int64_t i = 0; i < count; i++)
        scalar_store(type.dtype, data, i, scalar_from_double(type.dtype, between(gen->r, -2, 4)));
    return ir_constant(gen->g, type, data);
}

static kt_tensor *new_source(generator *gen, ir_type type) {
    kt_dim count = ir_element_count(gen->g, &type);
    bool is_fixed = true;
    for (int axis = 0; axis < type.rank; axis++)
        is_fixed &= dim_is_constant(type.dims[axis]);
    if (ir_failed(gen->g) || dim_highest(&gen->g->dims, count) > 8 * gen->most_elements)
        return ir_fail(gen->g, "too large");
    int kind = below(gen->r, 100);
    if (kind < 30 && is_fixed) return new_variable(gen, type);
    if (kind < 40 && is_fixed) return new_constant(gen, type);
    if (kind >= 97) return ir_full(gen->g, type, between(gen->r, -1, 2));
    if (kind >= 93 && type.rank) return ir_iota(gen->g, type, below(gen->r, type.rank));
    if (kind >= 90 && !type.rank) return ir_size(gen->g, type.dtype, any_size(gen));
    return new_input(gen, type);
}

kt_tensor *any_tensor(generator *gen) {
    int count = (int)gen->pool.count;
    if (!count || chance(gen->r, 4)) return new_source(gen, any_type(gen));
    return gen->pool.items[count - 1 - below(gen->r, chance(gen->r, 65) ? MIN(count, 2) : count)];
}

/* `x` as it is, broadcast or reshaped; NULL if none of those gives the shape. */
static kt_tensor *fitted(kt_tensor *x, const ir_type *type, bool may_stretch) {
    bool stretches = may_stretch && x->type.rank <= type->rank;
    for (int back = 1; stretches && back <= x->type.rank; back++) {
        kt_dim size = x->type.dims[x->type.rank - back];
        stretches = size == 1 || size == type->dims[type->rank - back];
    }
    if (stretches) return ir_broadcast(x, shape_of(type));
    bool is_as_large = ir_element_count(x->graph, &x->type) == ir_element_count(x->graph, type);
    return is_as_large ? ir_reshape(x, shape_of(type)) : NULL;
}

static kt_tensor *view_of_type(generator *gen, ir_type type) {
    ir_type under = type;
    int axis = below(gen->r, type.rank), other = below(gen->r, type.rank);
    int64_t order[KT_MAX_RANK], extra = between(gen->r, 1, 3);
    switch (type.rank ? below(gen->r, 12) : -1) {
    case 0:
    case 1:
        for (int i = 0; i < type.rank; i++)
            order[i] = i == axis ? other : i == other ? axis : i;
        under.dims[axis] = type.dims[other];
        under.dims[other] = type.dims[axis];
        return ir_transpose(tensor_of_type(gen, under), (kt_ints){type.rank, order});
    case 2:
    case 3:
        under.dims[axis] = under.dims[other] = 1;
        return ir_broadcast(tensor_of_type(gen, under), shape_of(&type));
    case 4:
        under.dims[axis] = dim_add(&gen->g->dims, type.dims[axis], extra);
        kt_tensor *whole = tensor_of_type(gen, under);
        return ir_slice_axis(whole, axis, below(gen->r, extra + 1), type.dims[axis]);
    case 5: return ir_reverse(tensor_of_type(gen, type), KT_AXES(axis));
    default: return new_source(gen, type);
    }
}

kt_tensor *tensor_of_type(generator *gen, ir_type type) {
    if (ir_failed(gen->g)) return &gen->g->poison;
    for (int tries = gen->pool.count && chance(gen->r, 70) ? 6 : 0; tries; tries--) {
        kt_tensor *x = any_tensor(gen);
        x = x->is_poison ? x : fitted(x, &type, chance(gen->r, 50));
        if (x) return ir_cast(x, type.dtype);
    }
    return view_of_type(gen, type);
}

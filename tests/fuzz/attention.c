/* Transformers: over whole sequences, and a step at a time over caches of keys and values. */
#include <math.h>

#include "tests/fuzz/model.h"

typedef struct {
    model *m;
    int heads, depth;
    bool is_causal;

    /* A decoder's. Its steps go to the rows `places` of each cache. */
    int capacity;
    kt_tensor *places;
} attention;

/* From [batch, steps, heads, depth] to [batch, heads, steps, depth], and back. */
static kt_tensor *swap_heads(kt_tensor *x) {
    return ir_transpose(x, KT_AXES(0, 2, 1, 3));
}

static kt_tensor *into_heads(const attention *a, kt_tensor *x) {
    return ir_reshape(x, KT_SHAPE(x->type.dims[0], x->type.dims[1], a->heads, a->depth));
}

/* [queries, keys]: whether the query may see the key. */
static kt_tensor *causal_mask(const attention *a, kt_dim queries, kt_dim keys) {
    kt_graph *g = a->m->gen->g;
    ir_type type = {KT_I32, 2, {queries, keys}};
    kt_tensor *last = a->places ? ir_reshape(a->places, KT_SHAPE(queries, 1)) : ir_iota(g, type, 0);
    return ir_binary(OP_less_equal, ir_iota(g, type, 1), last);
}

static kt_tensor *masked(const attention *a, kt_tensor *scores, kt_tensor *mask) {
    if (!mask) return scores;
    if (chance(a->m->gen->r, 50)) return ir_select(mask, scores, ir_number_like(scores, -INFINITY));
    return plus(scores, ir_select(mask, ir_number_like(scores, 0), ir_number_like(scores, -1e9)));
}

/* In one of the three ways that models spell it. All are [batch, steps, heads, depth]. */
static kt_tensor *attend(const attention *a, kt_tensor *q, kt_tensor *k, kt_tensor *v) {
    kt_tensor *mask = a->is_causal ? causal_mask(a, q->type.dims[1], k->type.dims[1]) : NULL;
    double scale = 1 / sqrt(a->depth);
    int spelling = below(a->m->gen->r, 3);
    if (spelling == 0)
        return kt_dot_product_attention(
            q, k, v, a->places ? KT_ATTENTION(.mask = mask) : KT_ATTENTION(.is_causal = !!mask));
    if (spelling == 1) {
        kt_tensor *scores = kt_einsum("bqhc,bkhc->bhqk", scaled(q, scale), k);
        return kt_einsum("bhqk,bkhc->bqhc", kt_softmax(masked(a, scores, mask), NULL), v);
    }
    const char *product = "bhij,bhjk->bhik";
    kt_tensor *scores = kt_einsum(product, swap_heads(q), ir_transpose(k, KT_AXES(0, 2, 3, 1)));
    kt_tensor *shares = kt_softmax(masked(a, scaled(scores, scale), mask), NULL);
    return swap_heads(kt_einsum(product, shares, swap_heads(v)));
}

/* Caches */

/* Writes the steps `x` into a new cache, and returns all of it in the layout of `x`. */
static kt_tensor *through_cache(const attention *a, kt_tensor *x) {
    model *m = a->m;
    kt_dim batch = x->type.dims[0], width = (kt_dim)a->heads * a->depth;
    kt_ints by_steps = KT_SHAPE(batch, a->capacity, a->heads, a->depth);
    ir_op combiner = chance(m->gen->r, 85) ? OP_identity : OP_add;
    kt_tensor *cache, *next, *whole;
    switch (below(m->gen->r, 3)) {
    case 0:
        cache = new_memory(m, by_steps);
        whole = next = ir_scatter(combiner, cache, a->places, x, 1);
        break;
    case 1:
        cache = new_memory(m, KT_SHAPE(batch, a->heads, a->capacity, a->depth));
        next = ir_scatter(combiner, cache, a->places, swap_heads(x), 2);
        whole = swap_heads(next);
        break;
    default:
        cache = new_memory(m, KT_SHAPE(batch, a->capacity, width));
        whole = ir_scatter(combiner, ir_reshape(cache, by_steps), a->places, x, 1);
        next = ir_reshape(whole, shape_of(&cache->type));
    }
    remember(m, cache, next);
    /* A reader of the old cache that has to wait for the new one. */
    if (chance(m->gen->r, 10)) return plus(whole, ir_reshape(cache, by_steps));
    return whole;
}

/* Consecutive rows, which near the end are clamped onto the last; or any, with repeats. */
static kt_tensor *choose_places(const attention *a, kt_dim steps) {
    generator *gen = a->m->gen;
    ir_type type = {KT_I32, 1, {steps}};
    int stride = a->capacity / 9 + 1;
    if (chance(gen->r, 25)) return scaled(ir_unary(OP_abs, new_input(gen, type)), stride);
    bool is_counted = chance(gen->r, 50);
    kt_tensor *start = (is_counted ? new_variable : new_input)(gen, (ir_type){KT_I32});
    if (is_counted) remember(a->m, start, plus(start, ir_number_like(start, 1)));
    return plus(scaled(ir_unary(OP_abs, start), stride), ir_iota(gen->g, type, 0));
}

/* Blocks */

static kt_tensor *self_attention(const attention *a, kt_tensor *x) {
    model *m = a->m;
    kt_dim width = (kt_dim)a->heads * a->depth;
    kt_tensor *all = chance(m->gen->r, 35) ? linear(m, x, 3 * width) : NULL, *parts[3];
    for (int i = 0; i < 3; i++) {
        parts[i] =
            into_heads(a, all ? ir_slice_axis(all, 2, i * width, width) : linear(m, x, width));
        if (i && a->places) parts[i] = through_cache(a, parts[i]);
    }
    kt_tensor *y = attend(a, parts[0], parts[1], parts[2]);
    y = ir_reshape(y, KT_SHAPE(x->type.dims[0], x->type.dims[1], width));
    return biased(m, linear(m, y, channels_of(x)));
}

static kt_tensor *feed_forward(model *m, kt_tensor *x) {
    kt_dim width = width_between(m, (int)channels_of(x), 2 * (int)channels_of(x));
    kt_tensor *y = activation(m, biased(m, linear(m, x, width)));
    if (chance(m->gen->r, 30)) y = ir_binary(OP_mul, y, linear(m, x, width));
    return linear(m, y, channels_of(x));
}

static kt_tensor *blocks(attention *a, kt_tensor *x) {
    model *m = a->m;
    a->heads = between(m->gen->r, 1, 6);
    a->depth = width_between(m, 5, 40);
    for (int count = between(m->gen->r, 1, 3); count; count--) {
        x = plus(x, self_attention(a, chance(m->gen->r, 70) ? layer_norm(m, x) : x));
        if (a->places && chance(m->gen->r, 10)) x = checked(m, x);
        if (chance(m->gen->r, 70)) x = plus(x, feed_forward(m, layer_norm(m, x)));
        x = interlude(m, x);
    }
    return x;
}

kt_tensor *transformer(model *m) {
    rng *r = m->gen->r;
    bool is_long = chance(r, 40);
    kt_dim batch = maybe_open(m, "batch", between(r, 1, is_long ? 2 : 8), 25);
    kt_dim steps =
        maybe_open(m, "time", width_between(m, is_long ? 100 : 10, is_long ? 400 : 80), 45);
    kt_tensor *x = features(m, KT_SHAPE(batch, steps, width_between(m, 24, is_long ? 110 : 220)));
    return blocks(&(attention){m, .is_causal = chance(r, 60)}, x);
}

kt_tensor *decoder(model *m) {
    rng *r = m->gen->r;
    kt_dim batch = maybe_open(m, "batch", ONE_OF(r, 1, 1, 2, 3, 8), 15);
    kt_dim steps = chance(r, 40) ? 1 : maybe_open(m, "time", between(r, 2, 40), 60);
    attention a = {m, .is_causal = true, .capacity = width_between(m, 40, 400)};
    a.places = choose_places(&a, steps);
    return blocks(&a, features(m, KT_SHAPE(batch, steps, width_between(m, 60, 330))));
}

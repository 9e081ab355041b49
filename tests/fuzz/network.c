/* Random networks, large enough for threads, packing and split sums. A layer that does not fit its
 * input fails the graph or returns NULL, and is forgotten. */
#include "tests/fuzz/generator.h"

/* For one layer. The interpreter's time sets this. */
static int64_t most_products(const generator *gen) {
    return 16 * gen->most_elements;
}

static int any_width(generator *gen) {
    return chance(gen->r, 60) ? ONE_OF(gen->r, 4, 8, 16, 16, 32, 32, 48, 64, 96, 128)
                              : between(gen->r, 1, 70);
}

/* A width for a layer that does `products` for each unit of it. */
static int affordable_width(generator *gen, int64_t products) {
    int width = any_width(gen);
    while (width > 1 && width * products > most_products(gen))
        width /= 2;
    return width;
}

kt_tensor *weights(generator *gen, kt_ints shape) {
    return new_variable(gen, ir_type_of(gen->g, gen->dtype, shape));
}

kt_tensor *project(generator *gen, kt_tensor *x, kt_dim width) {
    return kt_dot(x, weights(gen, KT_SHAPE(channels_of(x), width)));
}

static kt_tensor *activate(generator *gen, kt_tensor *x) {
    if (x->is_poison) return x;
    if (chance(gen->r, 70)) x = ir_binary(OP_add, x, weights(gen, KT_SHAPE(channels_of(x))));
    while (chance(gen->r, 15)) {
        ir_op op = ONE_OF(gen->r, OP_mul, OP_mul, OP_sub);
        x = ir_binary(op, x,
                      weights(gen, chance(gen->r, 80) ? KT_SHAPE(channels_of(x)) : KT_SCALAR));
    }
    switch (below(gen->r, 10)) {
    case 0: return kt_tanh(x);
    case 1: return kt_sigmoid(x);
    case 2: return kt_gelu(x, NULL);
    case 3:
    case 4: return x;
    default: return kt_relu(x, NULL);
    }
}

static kt_tensor *dense(generator *gen, kt_tensor *x) {
    return activate(gen, project(gen, x, affordable_width(gen, most_elements_of(x))));
}

static kt_tensor *wide_dense(generator *gen, kt_tensor *x) {
    int width = ONE_OF(gen->r, 128, 192, 256, 300, 384, 512);
    if (most_elements_of(x) * width > 2 * most_products(gen)) return NULL;
    if (chance(gen->r, 60)) return activate(gen, project(gen, x, width));
    return kt_einsum("bi,oi->bo", x, weights(gen, KT_SHAPE(width, channels_of(x))));
}

static kt_tensor *flatten(generator *gen, kt_tensor *x) {
    kt_dim rest = dim_product(&gen->g->dims, x->type.dims + 1, x->type.rank - 1);
    if (chance(gen->r, 30)) return ir_reduce(ONE_OF(gen->r, OP_add, OP_max), x, KT_AXES(1));
    return dense(gen, ir_reshape(x, KT_SHAPE(x->type.dims[0], rest)));
}

/* Convolution and pooling */

typedef struct {
    size_t rank;
    int64_t window[2], stride[2], dilation[2], padding[4], taps;
} geometry;

static geometry any_geometry(generator *gen, const kt_tensor *x) {
    geometry s = {x->type.rank == 4 ? 2 : 1, .taps = 1};
    rng same = *gen->r;
    bool is_square = chance(gen->r, 70), is_padded = chance(gen->r, 60);
    for (size_t i = 0; i < s.rank; i++) {
        rng *r = is_square ? &(rng){same.state + 1} : gen->r;
        s.taps *= s.window[i] = ONE_OF(r, 1, 2, 2, 3, 3, 3, 3, 4, 5);
        s.stride[i] = ONE_OF(r, 1, 1, 1, 1, 2, 2, 3);
        s.dilation[i] = ONE_OF(r, 1, 1, 1, 1, 1, 2);
        int64_t reach = (s.window[i] - 1) * s.dilation[i];
        s.padding[2 * i] = !is_padded ? 0 : chance(r, 75) ? reach / 2 : below(r, reach + 2);
        s.padding[2 * i + 1] = is_padded ? MAX(reach - s.padding[2 * i], 0) : 0;
    }
    return s;
}

#define GEOMETRY(s)                                                               \
    .strides = {(s).rank, (s).stride}, .dilation_rate = {(s).rank, (s).dilation}, \
    .explicit_padding = {2 * (s).rank, (s).padding}

static kt_tensor *filter(generator *gen, const geometry *s, kt_dim from, kt_dim to) {
    return weights(gen, s->rank == 2 ? KT_SHAPE(s->window[0], s->window[1], from, to)
                                     : KT_SHAPE(s->window[0], from, to));
}

static kt_tensor *convolution(generator *gen, kt_tensor *x) {
    geometry s = any_geometry(gen, x);
    kt_dim channels = channels_of(x), groups = ONE_OF(gen->r, 1, 1, 1, 1, 1, 2, 4, 0);
    if (!groups) groups = channels;
    if (groups <= 0 || channels % groups) return NULL;
    int width = affordable_width(gen, most_elements_of(x) * s.taps / groups);
    kt_tensor *kernel = filter(gen, &s, channels / groups, round_up(width, groups));
    return activate(gen, (s.rank == 2 ? kt_conv2d : kt_conv1d)(x, kernel, KT_CONV(GEOMETRY(s))));
}

static kt_tensor *transposed_convolution(generator *gen, kt_tensor *x) {
    geometry s = any_geometry(gen, x);
    ir_type type = x->type;
    for (size_t i = 0; i < s.rank; i++) {
        int64_t span = (s.window[i] - 1) * s.dilation[i] + 1 + below(gen->r, s.stride[i]);
        type.dims[1 + i] =
            dim_mul_add(&gen->g->dims, type.dims[1 + i], s.stride[i],
                        span - s.stride[i] - s.padding[2 * i] - s.padding[2 * i + 1]);
    }
    int width = affordable_width(gen, 4 * most_elements_of(x) * s.taps);
    type.dims[type.rank - 1] = width;
    return (s.rank == 2 ? kt_conv2d_transpose : kt_conv1d_transpose)(
        x, filter(gen, &s, width, channels_of(x)), shape_of(&type), KT_CONV(GEOMETRY(s)));
}

static kt_tensor *pooling(generator *gen, kt_tensor *x) {
    geometry s = any_geometry(gen, x);
    if (chance(gen->r, 50)) s = (geometry){s.rank, {2, 2}, {2, 2}, {1, 1}, .taps = 1};
    if (most_elements_of(x) * s.taps > most_products(gen) / 4) return NULL;
    for (size_t i = 0; i < 2 * s.rank; i++)
        s.padding[i] = s.dilation[i / 2] == 1 ? MIN(s.padding[i], s.window[i / 2] - 1) : 0;
    kt_pool_mode mode = chance(gen->r, 65) ? KT_POOL_MAX : KT_POOL_AVG;
    return (s.rank == 2 ? kt_pool2d : kt_pool1d)(x, (kt_ints){s.rank, s.window},
                                                 KT_POOL(GEOMETRY(s), .pool_mode = mode));
}

/* Layers that keep the shape */

static kt_tensor *normalization(generator *gen, kt_tensor *x) {
    kt_tensor *scale = weights(gen, KT_SHAPE(channels_of(x)));
    kt_tensor *shift = weights(gen, KT_SHAPE(channels_of(x)));
    if (chance(gen->r, 40)) return kt_layer_normalization(x, scale, shift, NULL);
    kt_tensor *mean = weights(gen, KT_SHAPE(channels_of(x)));
    if (chance(gen->r, 40))
        return kt_batch_normalization(x, mean, ir_unary(OP_exp, scale), shift, scale, NULL);
    kt_ints axes = {x->type.rank - 1, (const int64_t[]){0, 1, 2}};
    kt_normalize_batch_result y = kt_normalize_batch_in_training(x, scale, shift, axes, NULL);
    kt_tensor *update = kt_moving_average_update(mean, y.mean, 0.75);
    if (!ir_failed(gen->g)) PUSH(&gen->g->memory, gen->updates, update);
    return y.output;
}

static kt_tensor *dropout(generator *gen, kt_tensor *x) {
    return chance(gen->r, 70) ? kt_dropout(x, 0.5, NULL) : kt_softmax(x, NULL);
}

static kt_tensor *shortcut(generator *gen, kt_tensor *x) {
    FOR_EACH (earlier, gen->pool) {
        ir_type type = (*earlier)->type;
        if (*earlier == x || type.rank != x->type.rank || chance(gen->r, 30)) continue;
        if (ir_type_equal(&type, &x->type)) return ir_binary(OP_add, x, *earlier);
        type.dims[type.rank - 1] = channels_of(x);
        if (ir_type_equal(&type, &x->type))
            return ir_concatenate(KT_LIST(*earlier, x), type.rank - 1);
    }
    if (most_elements_of(x) * channels_of(x) > most_products(gen)) return NULL;
    return ir_binary(OP_add, x, activate(gen, project(gen, x, channels_of(x))));
}

/* Any primitives at all, which may mix the rows of the batch. */
static kt_tensor *stray_ops(generator *gen, kt_tensor *x) {
    if (chance(gen->r, 50)) return successor(gen, x);
    add_steps(gen, between(gen->r, 1, 2));
    kt_tensor *y = ir_cast(LAST(gen->pool), gen->dtype);
    bool is_batch = y->type.rank >= 2 && y->type.rank <= 4 && dim_is_constant(channels_of(y));
    return is_batch ? y : ir_binary(OP_add, x, tensor_of_type(gen, x->type));
}

/* Sequences */

static kt_tensor *attention(generator *gen, kt_tensor *x) {
    int heads = between(gen->r, 1, 3), width = affordable_width(gen, 8 * most_elements_of(x));
    kt_tensor *parts[3];
    for (int i = 0; i < 3; i++)
        parts[i] = ir_reshape(project(gen, x, (kt_dim)heads * width),
                              KT_SHAPE(x->type.dims[0], x->type.dims[1], heads, width));
    kt_tensor *scores = kt_einsum("bqhc,bkhc->bhqk", parts[0], parts[1]);
    if (most_elements_of(scores) * width > most_products(gen)) return NULL;
    kt_tensor *y = kt_einsum("bhqk,bkhc->bqhc", kt_softmax(scores, NULL), parts[2]);
    return ir_reshape(y, KT_SHAPE(x->type.dims[0], x->type.dims[1], (kt_dim)heads * width));
}

static kt_tensor *gate(const cell *c, kt_tensor *all, int number) {
    return ir_slice_axis(all, 1, number * c->units, c->units);
}

void cell_step(void *user, kt_tensor *input, kt_list states, kt_results *results) {
    const cell *c = user;
    kt_tensor *h = states.items[0], *memory = states.items[states.count - 1];
    kt_tensor *from_input = project(c->gen, input, c->gates * c->units);
    kt_tensor *from_state = project(c->gen, h, c->gates * c->units);
    kt_tensor *z = ir_binary(OP_add, from_input, from_state);
    if (c->gates == 1) {
        memory = h = activate(c->gen, z);
    } else if (c->gates == 3) {
        kt_tensor *kept = ir_binary(OP_mul, kt_sigmoid(gate(c, z, 1)), gate(c, from_state, 2));
        kt_tensor *fresh = kt_tanh(ir_binary(OP_add, gate(c, from_input, 2), kept));
        kt_tensor *change = ir_binary(OP_sub, h, fresh);
        memory = h = ir_binary(OP_add, fresh, ir_binary(OP_mul, kt_sigmoid(gate(c, z, 0)), change));
    } else {
        z = ir_binary(OP_add, z, weights(c->gen, KT_SHAPE(4 * c->units)));
        memory = ir_binary(OP_add, ir_binary(OP_mul, kt_sigmoid(gate(c, z, 1)), memory),
                           ir_binary(OP_mul, kt_sigmoid(gate(c, z, 0)), kt_tanh(gate(c, z, 2))));
        h = ir_binary(OP_mul, kt_sigmoid(gate(c, z, 3)), kt_tanh(memory));
    }
    kt_yield(results, (kt_list){1 + states.count, KT_LIST(h, h, memory).items});
}

static kt_tensor *recurrence(generator *gen, kt_tensor *x) {
    cell c = {gen, ONE_OF(gen->r, 1, 1, 3, 4, 4)};
    int64_t rows = most_elements_of(x) / MAX(channels_of(x), 1);
    c.units = affordable_width(gen, rows * (channels_of(x) + 32) * c.gates);
    ir_type state = {gen->dtype, 2, {x->type.dims[0], c.units}};
    kt_tensor *first = chance(gen->r, 70) ? ir_full(gen->g, state, 0) : new_input(gen, state);
    kt_rnn_options options = {sizeof options, .go_backwards = chance(gen->r, 25)};
    if (chance(gen->r, 25))
        options.mask = new_input(gen, (ir_type){KT_BOOL, 2, {x->type.dims[0], x->type.dims[1]}});
    kt_list states = {c.gates == 4 ? 2 : 1, KT_LIST(first, first).items};
    kt_rnn_result y = kt_rnn(cell_step, &c, x, states, &options);
    return chance(gen->r, 50) ? y.outputs : y.last_output;
}

/* The whole */

static kt_tensor *first_layer(generator *gen, int rank) {
    rng *r = gen->r;
    kt_dim batch =
        chance(r, 50) ? ONE_OF(r, 8, 16, 32, 32, 64, 128) : between(r, 1, chance(r, 50) ? 15 : 100);
    ir_type type = {gen->dtype, rank, {batch}};
    int64_t room = gen->most_elements / batch / ONE_OF(r, 2, 4, 8, 16);
    for (int axis = 1; axis < rank - 1; axis++) {
        type.dims[axis] = between(r, 2, room > 500 ? 20 : 9);
        room /= type.dims[axis];
    }
    int width = rank == 2 ? any_width(gen) * between(r, 1, 8) : any_width(gen);
    if (rank == 4 && chance(r, 40)) width = ONE_OF(r, 1, 3);
    type.dims[rank - 1] = MAX(MIN(width, room), 1);

    if (chance(r, 30)) type.dims[0] = kt_dim_named(gen->g, "batch", batch);
    if (rank > 2 && chance(r, 12)) type.dims[1] = kt_dim_named(gen->g, "time", type.dims[1]);
    if (rank == 4 || chance(r, 70)) return new_input(gen, type);
    kt_tensor *table = weights(gen, KT_SHAPE(between(r, 3, 200), type.dims[rank - 1]));
    type.dtype = KT_I32;
    type.rank--;
    return ir_gather(table, new_input(gen, type), 0);
}

static kt_tensor *loss_of(generator *gen, kt_tensor *y) {
    switch (below(gen->r, 4)) {
    case 0: return ir_binary(OP_mul, y, y);
    case 1: return ir_binary(OP_mul, kt_log_softmax(y, NULL), new_input(gen, y->type));
    default: return ir_binary(OP_mul, y, new_input(gen, y->type));
    }
}

kt_tensor *add_network(generator *gen) {
    /* By the rank of their input. */
    static kt_tensor *(*const layers[][12])(generator *, kt_tensor *) = {
        {dense, dense, dense, wide_dense, wide_dense, wide_dense, normalization, normalization,
         dropout, shortcut, stray_ops, stray_ops},
        {recurrence, recurrence, recurrence, recurrence, attention, convolution, pooling, dense,
         flatten, normalization, shortcut, stray_ops},
        {convolution, convolution, convolution, convolution, transposed_convolution, pooling,
         pooling, flatten, normalization, dropout, shortcut, stray_ops},
    };
    kt_tensor *x = first_layer(gen, between(gen->r, 2, 4));
    PUSH(&gen->g->memory, gen->pool, x);
    for (int count = between(gen->r, 1, gen->most_steps), tries = 40; count && tries; tries--) {
        size_t pool = gen->pool.count, updates = gen->updates.count;
        kt_tensor *y = layers[x->type.rank - 2][below(gen->r, COUNT_OF(layers[0]))](gen, x);
        if (!y || ir_failed(gen->g) || !most_elements_of(y) ||
            most_elements_of(y) > gen->most_elements) {
            kt_graph_clear_error(gen->g);
            gen->pool.count = pool;
            gen->updates.count = updates;
            continue;
        }
        PUSH(&gen->g->memory, gen->pool, x = y);
        if (!--count || chance(gen->r, 10)) PUSH(&gen->g->memory, gen->outputs, x);
    }
    return loss_of(gen, x);
}

void add_wide_convolution(generator *gen) {
    rng *r = gen->r;
    geometry s = {2, {3, 3}, {1, 1}, {1, 1}};
    for (size_t i = 0; i < COUNT_OF(s.padding); i++)
        s.padding[i] = ONE_OF(r, 0, 1, 1, 2);
    kt_dim height = between(r, 9, 17), width = between(r, 9, 17);
    kt_dim batch = ceil_div(500, height * width), channels = between(r, 44, 66);
    if (chance(r, 30)) batch = kt_dim_named(gen->g, "batch", batch);
    kt_tensor *x = new_input(gen, (ir_type){gen->dtype, 4, {batch, height, width, channels}});
    x = kt_conv2d(x, filter(gen, &s, channels, between(r, 44, 66)), KT_CONV(GEOMETRY(s)));
    PUSH(&gen->g->memory, gen->outputs, activate(gen, x));
}

/* One layer, with tiles as a real model's */

static kt_dim often_open(generator *gen, const char *name, int most, int percent) {
    return chance(gen->r, percent) ? kt_dim_named(gen->g, name, most) : most;
}

static kt_tensor *tiled_product(generator *gen, kt_dim width) {
    rng *r = gen->r;
    kt_dim terms = often_open(gen, "terms", ONE_OF(r, 3, 24, 67, 128, 400), 15);
    kt_dim batch = often_open(gen, "batch", ONE_OF(r, 1, 1, 2, 3), 30);
    ir_type rows = {gen->dtype, 3, {batch, often_open(gen, "rows", between(r, 5, 40), 80), terms}};
    if (dim_is_constant(terms) && chance(r, 70)) return project(gen, new_input(gen, rows), width);
    ir_type columns = {gen->dtype, 3, {batch, often_open(gen, "columns", (int)width, 60), terms}};
    return kt_einsum("bik,bjk->bij", new_input(gen, rows), new_input(gen, columns));
}

/* A dilation of 5 leaves most taps in the padding. */
static kt_tensor *tiled_convolution(generator *gen, kt_dim width) {
    rng *r = gen->r;
    int64_t dilation = ONE_OF(r, 1, 1, 2, 5), open = dilation == 5 ? 10 : 60;
    int64_t stride = ONE_OF(r, 1, 1, 2);
    geometry s = {2, {3, 3}, {stride, stride}, {dilation, dilation}};
    for (size_t i = 0; i < COUNT_OF(s.padding); i++)
        s.padding[i] = dilation;
    bool is_depthwise = chance(r, 25);
    kt_dim channels = is_depthwise ? width : ONE_OF(r, 3, 16, 40, 64);
    ir_type image = {gen->dtype,
                     4,
                     {between(r, 1, 2), often_open(gen, "rows", between(r, 2, 6), (int)open),
                      often_open(gen, "columns", between(r, 4, 16), (int)open), channels}};
    return kt_conv2d(new_input(gen, image), filter(gen, &s, is_depthwise ? 1 : channels, width),
                     KT_CONV(GEOMETRY(s)));
}

void add_tiled_layer(generator *gen) {
    rng *r = gen->r;
    kt_dim width = ONE_OF(r, 10, 16, 24, 32, 48, 64, 70, 80, 96, 144);
    kt_tensor *x = (chance(r, 60) ? tiled_product : tiled_convolution)(gen, width);
    for (int count = between(r, 1, 6); count; count--) {
        if (chance(r, 30)) x = ir_binary(OP_add, x, new_input(gen, x->type));
        if (chance(r, 20)) x = kt_dropout(x, 0.25, NULL);
        x = dim_is_constant(channels_of(x)) ? activate(gen, x) : kt_gelu(x, NULL);
        if (count == 1 || chance(r, 15)) PUSH(&gen->g->memory, gen->outputs, x);
    }
}

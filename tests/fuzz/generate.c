/* From a seed to a function: primitives or a network, then gradients and updates. */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/model.h"

/* Compiling takes most of the time, so most graphs are small. Only large tensors get threads,
 * packing and split sums, and only long graphs have much to fuse. */
typedef struct {
    const char *name;
    int per_mille;
    enum { PRIMITIVES, LAYERS, WIDE_CONVOLUTION, NARROW_PRODUCT, TILED_LAYER, MODEL } contents;
    int64_t most_elements;
    int most_steps;
    size_t most_nodes;
    int percent_derived; /* scales the chances of gradients and of updates */
    architecture *layers;
    int percent_inference;
} graph_kind;

static const graph_kind kinds[FUZZ_KIND_COUNT] = {
    {"short", 865, PRIMITIVES, 1 << 9, 3, 10, 50},
    {"long", 40, PRIMITIVES, 1 << 11, 16, 70, 100},
    {"large", 25, PRIMITIVES, 1 << 17, 6, 40, 70},
    {"network", 15, LAYERS, 1 << 14, 3, 150, 100},
    {"large-network", 4, LAYERS, 1 << 18, 5, 400, 100},
    {"convolution", 1, WIDE_CONVOLUTION, 1 << 16, 1, 400, 100},
    {"quantized", 30, NARROW_PRODUCT, 1 << 16, 1, 400, 100},
    {"layer", 20, TILED_LAYER, 1 << 16, 1, 400, 100},
    {"perceptron", 200, MODEL, .layers = perceptron, .percent_inference = 25},
    {"convnet", 180, MODEL, .layers = convolutional_network, .percent_inference = 30},
    {"recurrent", 120, MODEL, .layers = recurrent_network, .percent_inference = 40},
    {"transformer", 300, MODEL, .layers = transformer, .percent_inference = 35},
    {"decoder", 200, MODEL, .layers = decoder, .percent_inference = 85},
};

/* These keep a model to about a second. Work is in the interpreter's products. */
enum { LEAST_MODEL_OPS = 20, MOST_MODEL_OPS = 260 };
enum { MOST_MODEL_WORK = 100000000, WORK_OF_AN_ELEMENT = 8 };

bool fuzz_kind_is_model(size_t kind) {
    return kinds[kind].contents == MODEL;
}

size_t fuzz_kind(uint64_t seed) {
    size_t kind = 0;
    while (seed >= FUZZ_FIRST_MODEL && !fuzz_kind_is_model(kind))
        kind++;
    for (int draw = below(&(rng){seed}, 1000); draw >= kinds[kind].per_mille; kind++)
        draw -= kinds[kind].per_mille;
    return kind;
}

const char *fuzz_kind_name(size_t kind) {
    return kinds[kind].name;
}

static void find_placeholders(arena *memory, map *seen, tensor_vector *found, kt_list nodes) {
    FOR_EACH (node, nodes) {
        if (map_get_at(seen, *node)) continue;
        map_put_at(memory, seen, *node, *node);
        if ((*node)->op == OP_parameter && (*node)->text) PUSH(memory, *found, *node);
        find_placeholders(memory, seen, found, (*node)->inputs);
        find_placeholders(memory, seen, found, (*node)->measures);
    }
}

ir_function fuzz_function(kt_graph *g, kt_list outputs, kt_list updates, kt_list states,
                          bool training) {
    arena memory = {0};
    tensor_vector inputs = {0};
    map seen = {0};
    FOR_EACH (state, states)
        map_put_at(&memory, &seen, *state, *state);
    find_placeholders(&memory, &seen, &inputs, joined(g, outputs, updates));
    FOR_EACH (state, states)
        PUSH(&memory, inputs, *state);
    ir_function function = ir_make_function(g, "f", AS_LIST(inputs), outputs, updates, training);
    ir_declare_states(&function, (int64_t)states.count);
    arena_free(&memory);
    return function;
}

static void choose_sizes(generator *gen, bool is_large) {
    rng *r = gen->r;
    for (size_t i = 0; i < COUNT_OF(gen->sizes); i++) {
        if (is_large && i < 3)
            gen->sizes[i] = i ? ONE_OF(r, 16, 24, 33, 64, 100, 128, 257) : between(r, 8, 1200);
        else if (chance(r, 60))
            gen->sizes[i] = between(r, chance(r, 15) ? 0 : 1, 8);
        else
            gen->sizes[i] = ONE_OF(r, 9, 12, 15, 16, 17, 24, 31, 32, 33, 49, 64, 67);
    }
    gen->has_batch = is_large && chance(r, 60);
    if (is_large && chance(r, 15)) gen->sizes[0] = between(r, 4000, 40000);
    if (chance(r, 30)) gen->sizes[0] = kt_dim_named(gen->g, "n", MAX(gen->sizes[0], 1));
    if (chance(r, 12)) gen->sizes[1] = kt_dim_named(gen->g, "m", MAX(gen->sizes[1], 1));
}

static bool is_read(const generator *gen, const kt_tensor *x) {
    FOR_EACH (user, gen->pool)
        FOR_EACH (input, (*user)->inputs)
            if (*input == x) return true;
    return false;
}

static void add_primitives(generator *gen) {
    add_steps(gen, between(gen->r, 1 + gen->most_steps / 4, gen->most_steps));
    FOR_EACH (x, gen->pool)
        if (chance(gen->r, is_read(gen, *x) ? 8 : 70) || x == &LAST(gen->pool))
            PUSH(&gen->g->memory, gen->outputs, *x);
}

/* Some paths have no gradient, such as those through a loop without a bound. */
static void add_gradients(generator *gen, kt_list losses) {
    arena *memory = &gen->g->memory;
    tensor_vector outputs = {0}, cotangents = {0}, wrt = {0};
    FOR_EACH (source, gen->sources)
        if (dtype_is_float((*source)->type.dtype) && chance(gen->r, 80)) PUSH(memory, wrt, *source);
    FOR_EACH (y, losses) {
        if (!dtype_is_float((*y)->type.dtype)) continue;
        kt_tensor *cotangent = chance(gen->r, 60) ? new_input(gen, (*y)->type) : NULL;
        PUSH(memory, outputs, *y);
        PUSH(memory, cotangents, cotangent);
    }
    if (!outputs.count || !wrt.count) return;
    kt_list gradients = kt_vjp(AS_LIST(outputs), AS_LIST(cotangents), AS_LIST(wrt));
    FOR_EACH (gradient, gradients)
        if (*gradient && !ir_failed(gen->g)) PUSH(memory, gen->outputs, *gradient);
    kt_graph_clear_error(gen->g);
}

static bool is_updated(const generator *gen, const kt_tensor *variable) {
    FOR_EACH (update, gen->updates)
        if ((*update)->text && !strcmp((*update)->text, variable->text)) return true;
    return false;
}

/* Outputs join the pool, so a variable may take its gradient, another variable or a view of itself.
 */
static void add_updates(generator *gen) {
    kt_list sources = ir_keep_list(gen->g, AS_LIST(gen->sources));
    kt_list offered = joined(gen->g, AS_LIST(gen->outputs), sources);
    FOR_EACH (x, offered)
        PUSH(&gen->g->memory, gen->pool, *x);
    FOR_EACH (variable, sources) {
        if ((*variable)->op != OP_variable || is_updated(gen, *variable) || chance(gen->r, 25))
            continue;
        size_t pool = gen->pool.count;
        PUSH(&gen->g->memory, gen->pool, *variable);
        add_steps(gen, below(gen->r, 3));
        kt_tensor *value =
            chance(gen->r, 50) ? successor(gen, *variable) : tensor_of_type(gen, (*variable)->type);
        if (chance(gen->r, 40))
            value = ir_binary(value->type.dtype == KT_BOOL ? OP_max : OP_sub, *variable, value);
        value = ir_assign(value, (*variable)->text);
        if (!ir_failed(gen->g)) PUSH(&gen->g->memory, gen->updates, value);
        kt_graph_clear_error(gen->g);
        gen->pool.count = pool;
    }
}

static void add_optimizer(generator *gen, kt_tensor *loss) {
    kt_optimizer_options options = {sizeof options, .learning_rate = KT_SOME(0.125)};
    if (chance(gen->r, 15)) options.global_clipnorm = 1;
    int kind = below(gen->r, 6);
    if (kind == 2) options.momentum = 0.5;
    kt_list updates = (kind < 3 ? kt_sgd : kind == 3 ? kt_rmsprop : kt_adam)(loss, &options);
    FOR_EACH (update, updates)
        PUSH(&gen->g->memory, gen->updates, *update);
    kt_graph_clear_error(gen->g);
}

static void generate_network(generator *gen) {
    kt_tensor *loss = add_network(gen);
    int use = below(gen->r, 10);
    if (use < 4) {
        add_gradients(gen, KT_LIST(loss));
        if (chance(gen->r, 25)) add_updates(gen);
    } else if (use < 7) {
        add_optimizer(gen, loss);
        if (chance(gen->r, 60)) gen->outputs.count = 0;
        PUSH(&gen->g->memory, gen->outputs, kt_sum(loss, NULL));
    }
}

static void generate_product(generator *gen, void (*add)(generator *)) {
    add(gen);
    if (chance(gen->r, 35)) add_gradients(gen, ir_keep_list(gen->g, AS_LIST(gen->outputs)));
}

static void generate_primitives(generator *gen, int percent_derived) {
    add_primitives(gen);
    for (int percent = 40 * percent_derived / 100; chance(gen->r, percent); percent /= 4)
        add_gradients(gen, ir_keep_list(gen->g, AS_LIST(gen->outputs)));
    if (chance(gen->r, 45 * percent_derived / 100)) add_updates(gen);
}

static ir_function generate(kt_graph *g, const graph_kind *kind, uint64_t seed) {
    rng *r = &(rng){seed};
    generator gen = {g, r, KT_F32, .most_elements = kind->most_elements,
                     .most_steps = kind->most_steps};
    bool is_network = kind->contents != PRIMITIVES;
    fuzz_register_ops(g);
    if (chance(r, is_network ? 10 : 45))
        gen.dtype = between(r, is_network ? KT_F16 : KT_BOOL, KT_F64);
    choose_sizes(&gen, !is_network && kind->most_elements > 1 << 16);
    if (kind->contents == WIDE_CONVOLUTION)
        add_wide_convolution(&gen);
    else if (kind->contents == NARROW_PRODUCT)
        generate_product(&gen, add_narrow_product);
    else if (kind->contents == TILED_LAYER)
        generate_product(&gen, add_tiled_layer);
    else if (is_network)
        generate_network(&gen);
    else
        generate_primitives(&gen, kind->percent_derived);
    return fuzz_function(g, AS_LIST(gen.outputs), AS_LIST(gen.updates), KT_NO_TENSORS,
                         chance(r, 70));
}

size_t fuzz_node_count(const ir_region *region) {
    size_t count = region->nodes.count;
    FOR_EACH (node, region->nodes)
        for (int i = 0; i < 2 && (*node)->regions[i]; i++)
            count += fuzz_node_count((*node)->regions[i]);
    return count;
}

static bool has_too_many_nodes(const graph_kind *kind, uint64_t seed) {
    ir_function draft = generate(kt_graph_new(), kind, seed);
    bool has_too_many = draft.body && fuzz_node_count(draft.body) > kind->most_nodes;
    kt_graph_free(draft.graph);
    return has_too_many;
}

/* Models */

typedef struct {
    int ops; /* that compute something from tensors */
    double work;
} cost;

static double products_of(const kt_tensor *dot) {
    const ir_type *left = &ir_input(dot, 0)->type;
    double products = (double)most_elements_of(dot);
    for (int axis = 0; axis < left->rank; axis++)
        if (dot->dot.left.items[axis] >= dot->type.rank)
            products *= (double)dim_highest(&dot->graph->dims, left->dims[axis]);
    return products;
}

static void add_cost(cost *total, const ir_region *region, double repeats) {
    FOR_EACH (item, region->nodes) {
        const kt_tensor *node = *item;
        if (!node->inputs.count) continue;
        total->ops += !ir_has_trait(node, IR_VIEW) && node->type.rank;
        total->work += repeats * WORK_OF_AN_ELEMENT * (double)most_elements_of(node);
        if (node->op == OP_dot) total->work += repeats * products_of(node);
        if (node->op == OP_scan)
            add_cost(total, node->regions[0],
                     repeats *
                         (double)dim_highest(&node->graph->dims, ir_single(node->scan.length)));
    }
}

static ir_function draw_model(kt_graph *g, const graph_kind *kind, model_use use, uint64_t seed) {
    generator gen = {g, &(rng){seed}};
    gen.dtype = chance(gen.r, 8) ? KT_F64 : KT_F32;
    add_model(&gen, kind->layers, use);
    return fuzz_function(g, joined(g, AS_LIST(gen.outputs), AS_LIST(gen.next_states)),
                         AS_LIST(gen.updates), AS_LIST(gen.states), true);
}

static bool is_usable_model(const graph_kind *kind, model_use use, uint64_t seed) {
    kt_graph *g = kt_graph_new();
    ir_function draft = draw_model(g, kind, use, seed);
    cost total = {0};
    if (!ir_failed(g)) add_cost(&total, draft.body, 1);
    kt_graph_free(g);
    return total.ops >= LEAST_MODEL_OPS && total.ops <= MOST_MODEL_OPS &&
           total.work <= MOST_MODEL_WORK;
}

/* The use is drawn once, or the cheap ones would crowd out training. */
static ir_function generate_model(kt_graph *g, const graph_kind *kind, rng *r) {
    model_use use = chance(r, kind->percent_inference) ? USE_INFERENCE
                                                       : between(r, USE_GRADIENTS, USE_FINE_TUNING);
    uint64_t seed;
    do
        seed = random_bits(r);
    while (!is_usable_model(kind, use, seed));
    return draw_model(g, kind, use, seed);
}

ir_function fuzz_generate(kt_graph *g, uint64_t seed) {
    const graph_kind *kind = &kinds[fuzz_kind(seed)];
    rng r = rng_named(seed, "graph");
    if (kind->contents == MODEL) return generate_model(g, kind, &r);
    do
        seed = random_bits(&r);
    while (has_too_many_nodes(kind, seed));
    return generate(g, kind, seed);
}

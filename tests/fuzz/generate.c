/* From a seed to a function: primitives or a network, then gradients and updates. */
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/generator.h"

static void find_placeholders(arena *memory, map *seen, tensor_vector *found, kt_list nodes) {
    FOR_EACH (node, nodes) {
        if (map_get_at(seen, *node)) continue;
        map_put_at(memory, seen, *node, *node);
        if ((*node)->op == OP_parameter && (*node)->text) PUSH(memory, *found, *node);
        find_placeholders(memory, seen, found, (*node)->inputs);
    }
}

ir_function fuzz_function(kt_graph *g, kt_list outputs, kt_list updates, bool training) {
    arena memory = {0};
    tensor_vector inputs = {0};
    find_placeholders(&memory, &(map){0}, &inputs, joined(g, outputs, updates));
    ir_function function = ir_make_function(g, "f", AS_LIST(inputs), outputs, updates, training);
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
    add_steps(gen, between(gen->r, 2, chance(gen->r, 70) ? 10 : 25));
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

static void generate_primitives(generator *gen) {
    add_primitives(gen);
    for (int percent = 40; chance(gen->r, percent); percent /= 4)
        add_gradients(gen, ir_keep_list(gen->g, AS_LIST(gen->outputs)));
    if (chance(gen->r, 45)) add_updates(gen);
}

ir_function fuzz_generate(kt_graph *g, uint64_t seed) {
    rng *r = &(rng){random_bits(&(rng){seed})};
    generator gen = {g, r, KT_F32};
    bool is_network = chance(r, 30), is_large = is_network || chance(r, 25);
    gen.most_elements = is_network ? 1 << 18 : is_large ? 1 << 17 : 1 << 13;
    if (chance(r, is_network ? 10 : 35))
        gen.dtype = between(r, is_network ? KT_F16 : KT_BOOL, KT_F64);
    choose_sizes(&gen, is_large && !is_network);
    (is_network ? generate_network : generate_primitives)(&gen);
    return fuzz_function(g, AS_LIST(gen.outputs), AS_LIST(gen.updates), chance(r, 70));
}

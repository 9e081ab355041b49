#include "driver/execute.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "driver/compile.h"
#include "driver/payoff.h"
#include "ir/build.h"
#include "ir/data_sizes.h"
#include "ir/interpreter.h"
#include "ir/rewrite.h"

typedef enum { MODE_AUTOMATIC, MODE_INTERPRETER, MODE_JIT } eval_mode;

/* A function with its sizes pinned. */
typedef struct plan {
    struct plan *older;
    const char *key;
    ir_function function; /* in a graph of its own, which holds the key too */
    VECTOR(const void *) inputs;
    size_t fed_count; /* the caller's inputs; any after them were constants */
    bool is_compiled; /* for good, since the two ways differ in their last bits */
    kt_module *module;
} plan;

static void free_plans(plan *p) {
    while (p) {
        plan *older = p->older;
        kt_module_free(p->module);
        kt_graph_free(p->function.graph);
        p = older;
    }
}

/* The cache. A plan leaves it while running, because a host function may run others. */

enum { MOST_PLANS = 256, MOST_READY_PLANS = 64, MOST_WORKSPACE_BYTES = 1 << 30 };

struct run_cache {
    plan *newest;
};

static void free_cache(void *cache) {
    free_plans(((struct run_cache *)cache)->newest);
}

static struct run_cache *cache_of(kt_graph *g) {
    if (g->run_cache) return g->run_cache;
    struct run_cache *cache = NEW(&g->memory, struct run_cache);
    if (cache && PUSH(&g->memory, g->cleanups, (struct ir_cleanup){free_cache, cache}))
        g->run_cache = cache;
    return g->run_cache;
}

static plan *take_plan(struct run_cache *cache, const char *key) {
    for (plan **link = &cache->newest; *link; link = &(*link)->older) {
        plan *p = *link;
        if (strcmp(p->key, key) != 0) continue;
        *link = p->older;
        p->older = NULL;
        return p;
    }
    return NULL;
}

/* Older plans give up their workspace, which is quick to get back, long before their code. */
static void keep_plan(struct run_cache *cache, plan *p) {
    p->older = cache->newest;
    cache->newest = p;
    size_t count = 1, workspace = 0;
    for (; p->older; p = p->older, count++) {
        kt_module *module = p->older->module;
        workspace += kt_module_memory(module);
        bool is_idle = module && (count >= MOST_READY_PLANS || workspace > MOST_WORKSPACE_BYTES);
        if (count == MOST_PLANS || (is_idle && kt_module_trim(module) != KT_OK)) break;
    }
    free_plans(p->older);
    p->older = NULL;
}

/* Tensors never change and last as long as their graph, so their ids identify a function. */
static const char *key_of(arena *scratch, const execution *request, eval_mode mode) {
    const ir_function *function = request->function;
    const kt_list lists[] = {function->body->parameters, function->body->results,
                             function->updates};
    text key = {scratch};
    text_printf(&key, "%d %g %d %d %p", mode, request->expected_calls, request->fast_math,
                function->training, (void *)function->graph->communicator);
    text_printf(&key, " %" PRId64, request->data_max);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        text_printf(&key, ";");
        FOR_EACH (node, lists[i])
            text_printf(&key, " %" PRIu32, (*node)->id);
    }
    for (size_t i = 0; i < request->pin_count; i++)
        text_printf(&key, " %s=%" PRId64, request->pins[i].name, request->pins[i].value);
    return text_string(&key);
}

/* Choosing a way */

static bool read_mode(kt_graph *g, eval_mode *mode) {
    const char *name = getenv("KERATIN_EVAL");
    if (!name || !*name)
        *mode = MODE_AUTOMATIC;
    else if (!strcmp(name, "interpreter"))
        *mode = MODE_INTERPRETER;
    else if (!strcmp(name, "jit"))
        *mode = MODE_JIT;
    else
        ir_fail(g, "KERATIN_EVAL must be 'interpreter' or 'jit', not '%s'", name);
    return !ir_failed(g);
}

/* Turning constants into inputs, so that folding cannot stand in for compiled code */

typedef struct {
    plan *plan;
    VECTOR(kt_tensor *) parameters;
} lifting;

static kt_tensor *lift_constant(ir_rewriter *r, const kt_tensor *old, kt_tensor draft) {
    if (old->op != OP_constant) return ir_rewrite_keep(r, old, draft);
    lifting *l = r->context;
    const char *name = text_format(r->scratch, "constant_%zu", l->parameters.count);
    kt_tensor *parameter = ir_parameter(r->g, old->type, name);
    PUSH(r->scratch, l->parameters, parameter);
    PUSH(&r->g->memory, l->plan->inputs, old->data);
    return parameter;
}

static void lift_constants(arena *scratch, void *context) {
    lifting l = {context};
    ir_function *function = &l.plan->function;
    FOR_EACH (parameter, function->body->parameters)
        PUSH(scratch, l.parameters, *parameter);
    ir_rewriter r = {scratch, function->graph, lift_constant, .context = &l};
    kt_list results = ir_rewrite_inline(&r, function->body, function->body->parameters);
    function->body = ir_rewrite_end(&r, (ir_region_mark){0},
                                    (kt_list){l.parameters.count, l.parameters.items}, results);
}

/* Compiling specializes again, and keeps only the effects that the results or updates need. */
static void declare_effects(ir_function *function) {
    VECTOR(kt_tensor *) effects = {0};
    FOR_EACH (node, function->body->nodes)
        if ((*node)->has_effects) PUSH(&function->graph->memory, effects, *node);
    function->updates = (kt_list){effects.count, effects.items};
}

/* Plans */

/* Fills in a plan in the empty graph `own`, which has any error. */
static void prepare(plan *p, kt_graph *own, const execution *request, eval_mode mode) {
    p->function =
        ir_specialize_for(own, request->function,
                          KT_COMPILE(.pins = request->pins, .pin_count = request->pin_count,
                                     .data_max = request->data_max));
    p->function.name = "run";
    if (own->named_sizes.count)
        ir_fail(own, "size '%s' has no value", DIM_TEXT(&own->dims, own->named_sizes.items[0]));
    ir_require_data_bounds(&p->function);
    if (ir_failed(own)) return;

    p->fed_count = p->function.body->parameters.count;
    for (size_t i = 0; i < p->fed_count; i++)
        PUSH(&own->memory, p->inputs, NULL);
    if (mode == MODE_JIT && !arena_run(lift_constants, p)) ir_out_of_memory(own);
    if (ir_failed(own)) return;
    declare_effects(&p->function);

    /* Ranks that chose differently, by the sizes of their shards, would round differently. */
    bool is_shared = p->function.replicated.names && own->communicator;
    if (mode == MODE_AUTOMATIC)
        p->is_compiled = is_shared || pays_to_compile(&p->function, request->expected_calls);
    else
        p->is_compiled = mode == MODE_JIT;
}

/* NULL after an error. */
static plan *new_plan(const execution *request, eval_mode mode, const char *key) {
    kt_graph *g = request->function->graph, *own = kt_graph_new_with_store(g->store);
    plan *p = own ? NEW(&own->memory, plan) : NULL;
    if (p) {
        p->key = arena_string(&own->memory, key);
        prepare(p, own, request, mode);
    }
    if (p && !ir_failed(own)) return p;
    ir_fail(g, "%s", own ? kt_graph_error(own) : "out of memory");
    kt_graph_free(own);
    return NULL;
}

static kt_status run_plan(const execution *request, plan *p, void *const *outputs) {
    kt_graph *g = request->function->graph;
    if (p->is_compiled && !p->module) {
        p->module = driver_jit(g, &p->function, 1, KT_COMPILE(.fast_math = request->fast_math));
        if (!p->module) return KT_ERROR_GRAPH;
    }
    *request->has_begun = true;
    kt_status status = p->module
                           ? kt_call(p->module, p->function.name, NULL, p->inputs.items, outputs)
                           : ir_interpret(&p->function, p->inputs.items, outputs);
    if (status == KT_OK) return KT_OK;
    ir_fail(g, "%s", p->module ? kt_module_error(p->module) : kt_graph_error(p->function.graph));
    kt_graph_clear_error(p->function.graph);
    return status;
}

static kt_array *room_for(const kt_tensor *y) {
    ir_type type = y->type;
    for (int axis = 0; axis < type.rank; axis++)
        type.dims[axis] = MAX(dim_highest(&y->graph->dims, type.dims[axis]), 0);
    return kt_array_new(type.dtype, type.rank, type.dims, NULL);
}

/* Replaces an output that depends on data by an array of its real shape. */
static kt_status cut_to_size(const plan *p, size_t index, kt_array **output) {
    const kt_tensor *y = p->function.body->results.items[index];
    if (!ir_output_is_measured(&p->function, index)) return KT_OK;
    ir_type type = p->module ? y->type : ir_measured_type(y);
    const int64_t *shape =
        p->module ? kt_output_shape(p->module, p->function.name, index).items : type.dims;
    kt_array *room = *output;
    *output = kt_array_new(type.dtype, type.rank, shape, kt_array_buffer(room)->data);
    kt_array_release(room);
    return *output ? KT_OK : KT_ERROR_MEMORY;
}

static kt_status run_into_arrays(plan *p, const execution *request, void **data) {
    kt_graph *g = request->function->graph;
    kt_list results = p->function.body->results;
    kt_status status = KT_OK;
    for (size_t i = 0; i < results.count; i++) {
        request->outputs[i] = room_for(results.items[i]);
        if (request->outputs[i]) {
            data[i] = kt_array_buffer(request->outputs[i])->data;
        } else {
            ir_out_of_memory(g);
            status = KT_ERROR_MEMORY;
        }
    }
    for (size_t i = 0; i < p->fed_count; i++)
        p->inputs.items[i] = request->inputs[i];
    if (status == KT_OK) status = run_plan(request, p, data);
    for (size_t i = 0; i < results.count && status == KT_OK; i++)
        if ((status = cut_to_size(p, i, &request->outputs[i])) != KT_OK) ir_out_of_memory(g);
    for (size_t i = 0; i < results.count && status != KT_OK; i++) {
        kt_array_release(request->outputs[i]);
        request->outputs[i] = NULL;
    }
    return status;
}

kt_status driver_execute(arena *scratch, const execution *request) {
    kt_graph *g = request->function->graph;
    eval_mode mode = MODE_AUTOMATIC;
    if (!read_mode(g, &mode)) return KT_ERROR_ARGUMENT;
    struct run_cache *cache = cache_of(g);
    if (!cache) return KT_ERROR_MEMORY;

    /* The scratch arena may jump out, so it is done with before a plan is in hand. */
    const char *key = key_of(scratch, request, mode);
    void **data = NEW_ARRAY(scratch, void *, request->function->body->results.count);
    plan *p = take_plan(cache, key);
    if (!p) p = new_plan(request, mode, key);
    if (!p) return request->pin_count ? KT_ERROR_SIZE : KT_ERROR_GRAPH;
    kt_status status = run_into_arrays(p, request, data);
    keep_plan(cache, p);
    return status;
}

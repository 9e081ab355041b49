/* The public collectives. */
#include "keratin/distributed.h"

#include "frontend/distributed.h"
#include "frontend/formula.h"
#include "frontend/lists.h"
#include "ir/collective.h"
#include "runtime/for_compiler.h"

kt_status kt_set_communicator(kt_graph *graph, const kt_communicator *communicator) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return KT_ERROR_GRAPH;
    kt_communicator table;
    const char *refusal = kt_rt_read_communicator(&table, communicator);
    if (refusal) {
        ir_fail(g, "%s", refusal);
        return KT_ERROR_ARGUMENT;
    }
    table.size = sizeof table;
    g->communicator = communicator ? arena_copy(&g->memory, &table, 1, sizeof table) : NULL;
    return api_status(g);
}

kt_tensor *kt_communicator_rank(kt_graph *graph) {
    API_SOURCE(graph);
    return ir_rank(g);
}

kt_tensor *kt_communicator_size(kt_graph *graph) {
    API_SOURCE(graph);
    return ir_rank_count(g);
}

kt_list kt_allreduce_list(kt_list tensors, const kt_allreduce_options *options) {
    API_BEGIN(NULL, tensors);
    if (call.poison) return poison_list(g, tensors.count);
    API_OPTIONS(kt_allreduce_options, given, options);
    kt_list read = api_read_list(g, tensors);
    tensor_vector terms = {0}, results = {0};
    FOR_EACH (x, read) {
        if ((*x)->type.dtype == KT_BOOL) ir_fail(g, "cannot add bools");
        kt_tensor *term = given.mean ? formula_float(*x) : *x;
        PUSH(&g->memory, terms, term);
    }
    kt_list sums = ir_sum_over_ranks(g, AS_LIST(terms));
    kt_tensor *count = given.mean ? ir_rank_count(g) : NULL;
    for (size_t i = 0; i < sums.count; i++) {
        kt_tensor *y = sums.items[i];
        if (count) y = divide(y, ir_cast(count, y->type.dtype));
        y = ir_cast(y, read.items[i]->type.dtype);
        PUSH(&g->memory, results, y);
    }
    return ir_failed(g) ? poison_list(g, tensors.count) : AS_LIST(results);
}

kt_tensor *kt_allreduce(kt_tensor *x, const kt_allreduce_options *options) {
    API_OP(x);
    kt_list sum = kt_allreduce_list(KT_LIST(x), options);
    return sum.count ? sum.items[0] : &g->poison;
}

static kt_allgather_result gather_rows(kt_tensor *x, kt_dim maximum) {
    kt_graph *g = x->graph;
    kt_dim rows = x->type.dims[0];
    ir_require_at_least(g, maximum, rows, "the maximum");
    kt_dim before[KT_MAX_RANK] = {0}, after[KT_MAX_RANK] = {dim_sub(&g->dims, maximum, rows)};
    kt_tensor *padded = ir_pad(x, ir_number_like(x, 0), (kt_ints){x->type.rank, before},
                               (kt_ints){x->type.rank, after}, KT_EMPTY);
    kt_tensor *count = ir_result(ir_collective(g, "sum", KT_LIST(ir_size(g, KT_I64, rows)), 0), 0);
    kt_tensor *fits = ir_binary(OP_less_equal, count, ir_size(g, KT_I64, maximum));
    padded = ir_check(padded, fits, "the ranks have more rows together than the maximum");
    return (kt_allgather_result){ir_result(ir_collective(g, "gather", KT_LIST(padded), rows), 0),
                                 ir_unless_failed(count)};
}

kt_allgather_result kt_allgather(kt_tensor *x, kt_dim maximum) {
    API_BEGIN(NULL, KT_LIST(x));
    if (call.poison) return (kt_allgather_result){call.poison, call.poison};
    API_READ(x);
    if (!x->type.rank) ir_fail(g, "a scalar has no rows");
    if (ir_failed(g) || !ir_check_sizes(g, KT_INTS(maximum)))
        return (kt_allgather_result){&g->poison, &g->poison};
    return gather_rows(x, maximum);
}

kt_tensor *kt_broadcast(kt_tensor *x, int64_t root) {
    API_OP(x);
    return ir_broadcast_from(x, root);
}

kt_list kt_average_gradients(kt_list gradients, kt_tensor *shard_size) {
    API_BEGIN(first_graph(gradients, KT_LIST(shard_size)), gradients);
    if (call.poison || !api_check(g, KT_LIST(shard_size))) return poison_list(g, gradients.count);
    API_READ(shard_size);
    formula_require_rank(shard_size, 0, "the shard size");
    kt_list read = api_read_list(g, gradients);
    FOR_EACH (gradient, read)
        formula_float(*gradient);
    kt_tensor *weight = ir_unary(OP_stop_gradient, ir_cast(shard_size, KT_F64));
    kt_list means = ir_mean_over_shards(ir_collective(g, "shards", KT_LIST(weight), 0), read);
    return ir_failed(g) ? poison_list(g, gradients.count) : means;
}

/* Finding the batch */

typedef struct {
    kt_list from;
    const kt_tensor *best;
} batch_search;

static bool is_likelier_batch(const kt_tensor *x, const kt_tensor *best) {
    if (x->op != OP_parameter || !x->text || !x->type.rank) return false;
    if (!best) return true;
    bool is_open = !dim_is_constant(x->type.dims[0]);
    return is_open == !dim_is_constant(best->type.dims[0]) ? x->id < best->id : is_open;
}

static void find_batch(arena *scratch, void *context) {
    batch_search *search = context;
    map seen = {0};
    tensor_vector work = {0};
    FOR_EACH (x, search->from)
        PUSH(scratch, work, *x);
    while (work.count) {
        kt_tensor *node = POP(work);
        if (map_get_at(&seen, node)) continue;
        map_put_at(scratch, &seen, node, node);
        if (is_likelier_batch(node, search->best)) search->best = node;
        FOR_EACH (input, node->inputs)
            PUSH(scratch, work, *input);
        FOR_EACH (measure, node->measures)
            PUSH(scratch, work, *measure);
    }
}

kt_tensor *distributed_shard_size(kt_graph *g, kt_list tensors) {
    batch_search search = {tensors};
    if (!arena_run(find_batch, &search)) return ir_out_of_memory(g);
    return ir_size(g, KT_I64, search.best ? search.best->type.dims[0] : 1);
}

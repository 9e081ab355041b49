/* Making and checking collectives. */
#include "ir/collective.h"

#include <string.h>

#include "runtime/abi.h"

/* Large enough that a message's latency is lost in it, and it bounds the transport's own buffers.
 */
enum { BUCKET_BYTES = 32 << 20 };

kt_tensor *ir_collective(kt_graph *g, const char *kind, kt_list operands, kt_dim value) {
    return ir_add(g, (kt_tensor){.op = OP_collective,
                                 .inputs = operands,
                                 .attributes = {KT_INTS(value)},
                                 .text = kind});
}

int ir_collective_kind(const kt_tensor *node) {
    static const struct {
        const char *name;
        int number;
    } kinds[] = {
        {"sum", KT_RT_SUM},     {"broadcast", KT_RT_BROADCAST},   {"gather", KT_RT_GATHER},
        {"rank", KT_RT_RANK},   {"rank_count", KT_RT_RANK_COUNT}, {"shards", KT_RT_SUM},
        {"agree", KT_RT_AGREE},
    };
    for (size_t i = 0; node->text && i < COUNT_OF(kinds); i++)
        if (strcmp(node->text, kinds[i].name) == 0) return kinds[i].number;
    return -1;
}

kt_dim ir_collective_value(const kt_tensor *node) {
    if (ir_collective_kind(node) != KT_RT_GATHER) return ir_single(node->collective.value);
    ir_type own = node->results.items[0];
    own.dims[0] = ir_single(node->collective.value);
    return ir_element_count(node->graph, &own);
}

static bool takes_scalar(const kt_tensor *node, kt_dtype dtype) {
    return node->operand_count == 1 && ir_type_equal(&ir_input(node, 0)->type, &(ir_type){dtype});
}

static bool operands_fit(const kt_tensor *node, int kind) {
    if (kind == KT_RT_AGREE || !node->operand_count)
        return kind == KT_RT_AGREE && !node->operand_count;
    const ir_type *first = &ir_input(node, 0)->type;
    FOR_EACH (operand, node->inputs)
        if ((*operand)->type.dtype != first->dtype) return false;
    if (strcmp(node->text, "shards") == 0) return takes_scalar(node, KT_F64);
    switch (kind) {
    case KT_RT_SUM: return first->dtype == KT_I64 || first->dtype >= KT_F32;
    case KT_RT_BROADCAST: return true;
    case KT_RT_GATHER: return node->operand_count == 1 && first->rank > 0;
    default: return takes_scalar(node, KT_I64);
    }
}

void ir_check_collective(kt_graph *g, const kt_tensor *node) {
    int kind = ir_collective_kind(node);
    kt_dim value = ir_single(node->collective.value);
    if (kind < 0) {
        ir_fail(g, "there is no collective '%s'", node->text ? node->text : "");
    } else if (!operands_fit(node, kind)) {
        ir_fail(g, "the collective '%s' cannot take these operands", node->text);
    } else if (kind == KT_RT_GATHER) {
        ir_require_at_least(g, value, 0, "the number of rows");
        ir_require_at_least(g, ir_input(node, 0)->type.dims[0], value, "the maximum of rows");
    } else if (value < 0 || value > INT32_MAX) {
        ir_fail(g, "the root must be a rank");
    }
}

static kt_tensor *ask(kt_graph *g, const char *kind) {
    return ir_result(ir_collective(g, kind, KT_LIST(ir_number(g, KT_I64, 0)), 0), 0);
}

kt_tensor *ir_rank(kt_graph *g) {
    return ask(g, "rank");
}

kt_tensor *ir_rank_count(kt_graph *g) {
    return ask(g, "rank_count");
}

kt_tensor *ir_broadcast_from(kt_tensor *x, kt_dim root) {
    return ir_result(ir_collective(x->graph, "broadcast", KT_LIST(x), root), 0);
}

/* Sums */

static kt_dtype travels_as(const kt_tensor *x) {
    kt_dtype dtype = x->type.dtype;
    return dtype == KT_F64 ? KT_F64 : dtype_is_float(dtype) ? KT_F32 : KT_I64;
}

/* Fills in `sums` for one bucket: the tensor `first`, and the later ones like it that fit. */
static void sum_bucket(kt_graph *g, kt_list tensors, size_t first, kt_tensor **sums) {
    kt_dtype dtype = travels_as(tensors.items[first]);
    int64_t room = BUCKET_BYTES / (int64_t)kt_dtype_size(dtype);
    VECTOR(kt_tensor *) operands = {0};
    size_t end = first;
    for (; end < tensors.count; end++) {
        kt_tensor *x = tensors.items[end];
        if (travels_as(x) != dtype) continue;
        room -= dim_highest(&g->dims, ir_element_count(g, &x->type));
        if (room < 0 && end > first) break;
        kt_tensor *operand = ir_cast(x, dtype);
        PUSH(&g->memory, operands, operand);
    }
    kt_tensor *bucket = ir_collective(g, "sum", (kt_list){operands.count, operands.items}, 0);
    for (size_t i = first, result = 0; i < end; i++)
        if (travels_as(tensors.items[i]) == dtype) sums[i] = ir_result(bucket, result++);
}

/* Each sum has the dtype of its counterpart in `like`. */
static kt_list sum_as(kt_graph *g, kt_list tensors, kt_list like) {
    kt_tensor **sums = NEW_ARRAY(&g->memory, kt_tensor *, tensors.count);
    for (size_t i = 0; sums && i < tensors.count && !ir_failed(g); i++) {
        if (!sums[i]) sum_bucket(g, tensors, i, sums);
        sums[i] = ir_cast(sums[i], like.items[i]->type.dtype);
    }
    return ir_failed(g) ? KT_NO_TENSORS : (kt_list){tensors.count, sums};
}

kt_list ir_sum_over_ranks(kt_graph *g, kt_list tensors) {
    return sum_as(g, tensors, tensors);
}

/* This rank's part of the whole. If no rank has any weight, rank 0 speaks for all. */
static kt_tensor *own_share(kt_tensor *shards) {
    kt_graph *g = shards->graph;
    kt_tensor *total = ir_result(shards, 0);
    kt_tensor *share = ir_binary(OP_div, ir_input(shards, 0), total);
    kt_tensor *rank = ir_rank(g);
    kt_tensor *is_first = ir_cast(ir_binary(OP_equal, rank, ir_number_like(rank, 0)), KT_F64);
    return ir_select(ir_cast(total, KT_BOOL), share, is_first);
}

kt_list ir_mean_over_shards(kt_tensor *shards, kt_list tensors) {
    kt_graph *g = shards->graph;
    kt_tensor **terms = NEW_ARRAY(&g->memory, kt_tensor *, tensors.count);
    if (!terms || ir_failed(g)) return KT_NO_TENSORS;
    kt_tensor *share = own_share(shards), *counts = ir_cast(share, KT_BOOL);
    for (size_t i = 0; i < tensors.count; i++) {
        kt_tensor *x = ir_cast(tensors.items[i], travels_as(tensors.items[i]));
        kt_tensor *weighted = ir_binary(OP_mul, x, ir_cast(share, x->type.dtype));
        /* A mean over an empty shard is NaN, which a weight of zero would let through. */
        terms[i] = ir_select(counts, weighted, ir_number_like(x, 0));
    }
    return sum_as(g, (kt_list){tensors.count, terms}, tensors);
}

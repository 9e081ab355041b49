/* A tensor that is read once is inlined, and one that is read more often is stored, unless it costs
 * next to nothing to compute again. Storing too much is safe: fusion undoes it where it can.
 *
 *     a = exp x           stored: it has two readers, and is dear
 *     b = neg a           inlined into y: it has one
 *     y = add a, b        stored: it is a result
 */
#include "lower/inlining.h"

#include "ir/build.h"
#include "loop/cost.h"
#include "lower/narrow.h"

enum {
    MOST_REPEATED_COST = 4,   /* of an element that each reader computes again [train-resnet8] */
    MOST_INLINED_COST = 400,  /* bounds the size of a kernel [none] */
    MOST_DEPTH = 64,          /* bounds the recursion in lowering */
    RESHAPE_DEPTH = 12,       /* each one nests the divisions in an index deeper */
    MOST_TESTED_PARTS = 8,    /* by each element of an inlined concatenation [none] */
    MOST_UNROLLED_TERMS = 9,  /* a window of 3x3 [train-convnet] */
    MOST_UNROLLED_COST = 200, /* of those terms together [none] */
    MOST_UNROLLED_LANES = 3,  /* a longer last axis is better summed by vectors [none] */
    MOST_PATTERN_COST = 24,   /* a causal mask with a window and padding takes about 10 [none] */
    LEAST_PATTERN_ELEMENTS = 1 << 16, /* [none] */
};

/* Of a node together with all that it would inline. */
typedef struct {
    int uses; /* counted through views; those within one expression count once */
    const kt_tensor
        *expression;   /* the last op of the elementwise expression that all users are in */
    bool is_reread;    /* some user reads each element many times, or needs it in memory */
    bool needs_memory; /* that user is a product, a gather or the like, and not just a broadcast */
    bool is_sliced;    /* a slice reads it */
    bool is_view;      /* it is a pad that its reader looks through; see guarded_pad */
    int64_t cost;      /* of one element */
    int depth;         /* of the expression */
    int wide_loads;    /* loads of whole tensors, as opposed to broadcasts of small ones */
    bool is_epilogue;  /* storing it would spare the buffer of a reduction */
} usage;

typedef struct {
    const target *cpu;
    const narrow_role *roles;
    usage *usages;
    placement *placements;
} analysis;

int64_t fold_taps(const kt_tensor *fold, size_t axis) {
    int64_t window = fold->fold.window.items[axis], stride = fold->fold.stride.items[axis];
    return fold->fold.dilation.items[axis] == 1 ? ceil_div(window, stride) : window;
}

bool has_equal_parts(const kt_tensor *node) {
    FOR_EACH (part, node->inputs)
        if (!ir_type_equal(&(*part)->type, &ir_input(node, 0)->type)) return false;
    return true;
}

bool is_stored_by_parts(const kt_tensor *node) {
    return node->op == OP_concatenate &&
           (node->inputs.count > MOST_TESTED_PARTS || has_equal_parts(node));
}

static bool expands(const kt_tensor *view) {
    if (view->op == OP_broadcast)
        return ir_element_count(view->graph, &view->type) !=
               ir_element_count(view->graph, &ir_input(view, 0)->type);
    for (size_t axis = 0; view->op == OP_windows && axis < view->windows.window.count; axis++)
        if (fold_taps(view, axis) > 1) return true;
    return false;
}

static bool sums_products(const kt_tensor *node) {
    for (size_t axis = 0; node->op == OP_dot && axis < node->dot.left.count; axis++)
        if (node->dot.left.items[axis] >= node->type.rank &&
            ir_input(node, 0)->type.dims[axis] != 1)
            return true;
    return false;
}

/* A depthwise convolution does so little with each element that a padded copy would cost as much
 * again, so it reads the padding through guards. Returns that pad, or NULL. */
static const kt_tensor *guarded_pad(const kt_tensor *dot, size_t side) {
    const kt_tensor *x = ir_input(dot, side);
    if (x->op != OP_windows || ir_input(x, 0)->op != OP_pad) return NULL;
    int64_t last = dot->type.rank - 1, channel = ir_dot_labels(dot, side).items[x->type.rank - 1];
    return channel == last && ir_dot_axis(dot, !side, last) >= 0 ? ir_input(x, 0) : NULL;
}

static bool rereads(const kt_tensor *user, size_t operand) {
    switch (user->op) {
    case OP_dot:
    case OP_gather:
    case OP_argsort:
    case OP_custom_call: return true;
    case OP_pad:
    case OP_scatter: return operand == 1;
    case OP_concatenate: return !is_stored_by_parts(user);
    case OP_scan: return operand >= (size_t)ir_single(user->scan.carries);
    default: return operand >= user->operand_count;
    }
}

static bool repeats_operand(const kt_tensor *node, size_t operand) {
    for (size_t i = 0; i < operand && ir_has_trait(node, IR_ELEMENTWISE); i++)
        if (ir_input(node, i) == ir_input(node, operand)) return true;
    return false;
}

static bool is_view(const analysis *a, const kt_tensor *node) {
    return ir_has_trait(node, IR_VIEW | IR_EFFECT) || a->usages[node->id].is_view ||
           a->roles[node->id] == WIDENS;
}

/* Lowering computes a value once for one element, however many ops of the expression read it. */
static void add_use(analysis *a, const kt_tensor *user, usage *input) {
    const usage *own = &a->usages[user->id];
    const kt_tensor *expression = own->uses == 1 && own->expression ? own->expression : user;
    if (!ir_has_trait(user, IR_ELEMENTWISE)) expression = NULL;
    if (!input->uses) input->expression = expression;
    input->uses += !input->uses || !expression || expression != input->expression;
}

static void count_uses(analysis *a, const ir_region *region) {
    FOR_EACH (result, region->results)
        a->usages[(*result)->id].uses++;
    for (size_t at = region->nodes.count; at--;) {
        const kt_tensor *node = region->nodes.items[at];
        const usage *own = &a->usages[node->id];
        for (size_t i = 0; i < node->inputs.count; i++) {
            usage *input = &a->usages[ir_input(node, i)->id];
            const kt_tensor *pad = node->op == OP_dot ? guarded_pad(node, i) : NULL;
            if (pad) a->usages[pad->id].is_view = true;
            input->is_sliced |= node->op == OP_slice;
            if (i == 0 && is_view(a, node)) {
                input->uses += own->uses + (ir_has_trait(node, IR_EFFECT) && node->op != OP_check);
                input->uses = MIN(input->uses, 2);
                input->is_reread |= own->is_reread || expands(node);
                input->needs_memory |= own->needs_memory;
            } else {
                add_use(a, node, input);
                input->is_reread |= rereads(node, i);
                input->needs_memory |= rereads(node, i) && i < node->operand_count;
            }
        }
        for (int i = 0; i < 2 && node->regions[i]; i++)
            count_uses(a, node->regions[i]);
    }
}

/* How many elements of its operand one element of a reduce or a fold combines. */
static int64_t term_count(const kt_tensor *node) {
    double terms = 1;
    for (size_t axis = 0; node->op == OP_fold && axis < node->fold.window.count; axis++)
        terms *= (double)fold_taps(node, axis);
    for (size_t i = 0; node->op == OP_reduce && i < node->reduce.axes.count; i++) {
        const ir_type *x = &ir_input(node, 0)->type;
        int64_t axis = node->reduce.axes.items[i];
        /* A loop can use vectors along the last axis, and an expression cannot. */
        bool needs_loop = !dim_is_constant(x->dims[axis]) ||
                          (axis == x->rank - 1 && x->dims[axis] > MOST_UNROLLED_LANES);
        terms *= needs_loop ? INT32_MAX : (double)x->dims[axis];
    }
    return (int64_t)MIN(terms, INT32_MAX);
}

static bool regroups(const kt_tensor *reshape) {
    int sizes = 0;
    for (int axis = 0; axis < reshape->type.rank; axis++)
        sizes += reshape->type.dims[axis] != 1;
    for (int axis = 0; axis < ir_input(reshape, 0)->type.rank; axis++)
        sizes -= ir_input(reshape, 0)->type.dims[axis] != 1;
    return sizes != 0;
}

static void measure(analysis *a, const kt_tensor *node) {
    usage *own = &a->usages[node->id];
    for (size_t i = 0; i < node->operand_count; i++) {
        const usage *input = &a->usages[ir_input(node, i)->id];
        if (repeats_operand(node, i) || (i && ir_has_trait(node, IR_EFFECT))) continue;
        own->cost += input->cost;
        own->depth = MAX(own->depth, input->depth);
        own->wide_loads += expands(node) ? 0 : input->wide_loads;
        own->is_epilogue |= input->is_epilogue && !expands(node);
    }
    own->depth += node->op == OP_reshape && regroups(node) ? RESHAPE_DEPTH : 1;
    if (node->operand_count && !is_view(a, node)) own->cost += op_cost(a->cpu, node->op);
}

/* A large matrix that comes from coordinates and vectors alone, such as a causal mask. Stored, it
 * would take memory by the square of its side. */
static bool is_pattern(const usage *own, const kt_tensor *node) {
    int64_t count = ir_most_elements(node);
    return !own->wide_loads && !own->needs_memory && own->cost <= MOST_PATTERN_COST &&
           count >= LEAST_PATTERN_ELEMENTS;
}

/* Inlined, such a view would divide its reader's index, and so break up the reader's vectors. */
static bool repeats_elements(const kt_tensor *node) {
    return node->op == OP_reshape && regroups(node) && ir_input(node, 0)->op == OP_broadcast &&
           expands(ir_input(node, 0));
}

/* Stored, the result of such a cast takes less room than the sums that it is made of. */
static bool narrows(const kt_tensor *node) {
    return node->op == OP_cast && node->type.dtype != KT_BOOL &&
           kt_dtype_size(node->type.dtype) < kt_dtype_size(ir_input(node, 0)->type.dtype);
}

static placement place(const usage *own, narrow_role role, const kt_tensor *node) {
    if (role != NOT_NARROW && own->depth <= MOST_DEPTH) return role == NARROWS ? STORED : INLINED;
    if (node->op == OP_reduce || node->op == OP_fold) {
        int64_t terms = term_count(node);
        if (terms > 1 || node->op == OP_reduce) {
            bool is_short = terms <= MOST_UNROLLED_TERMS && terms * own->cost <= MOST_UNROLLED_COST;
            if (!is_short || !terms) return STORED;
            /* Fusion would not join the reader of a slice to it, as it does any other. */
            bool is_cropped =
                node->op == OP_fold && own->is_sliced && own->uses == 1 && !own->is_reread;
            return is_cropped && own->depth < MOST_DEPTH ? UNROLLED_AND_INLINED : UNROLLED;
        }
    }
    if (sums_products(node) || node->op == OP_cumulative || node->op == OP_scatter ||
        node->op == OP_argsort || is_stored_by_parts(node))
        return STORED;
    if (own->depth > MOST_DEPTH || own->cost > MOST_INLINED_COST) return STORED;
    if (repeats_elements(node) && own->is_reread && !own->needs_memory) return STORED;
    if (!own->cost || ir_has_trait(node, IR_VIEW | IR_EFFECT)) return INLINED;
    if (is_pattern(own, node)) return INLINED;
    if (own->is_reread || (own->is_epilogue && narrows(node))) return STORED;
    bool is_cheap = own->cost <= MOST_REPEATED_COST && own->wide_loads <= 1 && !own->is_epilogue;
    return own->uses <= 1 || is_cheap ? INLINED : STORED;
}

static void choose(analysis *a, const ir_region *region) {
    FOR_EACH (parameter, region->parameters)
        a->usages[(*parameter)->id].wide_loads = 1;
    FOR_EACH (item, region->nodes) {
        const kt_tensor *node = *item;
        usage *own = &a->usages[node->id];
        for (int i = 0; i < 2 && node->regions[i]; i++)
            choose(a, node->regions[i]);
        if (ir_has_trait(node, IR_TUPLE)) continue;

        bool is_in_memory = node->op == OP_result || node->op == OP_variable;
        if (!is_in_memory) measure(a, node);
        placement chosen = a->placements[node->id] = place(own, a->roles[node->id], node);
        if (chosen == UNROLLED_AND_INLINED) own->cost *= term_count(node);
        if (!is_in_memory && is_inlined(chosen)) continue;
        bool is_reduction = sums_products(node) || node->op == OP_reduce || node->op == OP_fold;
        *own = (usage){own->uses, .wide_loads = 1, .is_epilogue = is_reduction && own->uses == 1};
    }
}

placement *choose_placements(arena *scratch, const target *cpu, const ir_function *function) {
    size_t count = function->graph->node_count;
    analysis a = {cpu, find_narrow_roles(scratch, cpu, function), NEW_ARRAY(scratch, usage, count),
                  NEW_ARRAY(scratch, placement, count)};
    count_uses(&a, function->body);
    choose(&a, function->body);
    return a.placements;
}

/* Every row walks every tree at once, a level at a time and without a branch.
 *
 * The two children of a node lie in neighbouring slots, and a leaf leads to itself:
 *
 *     slot = first_child[slot] + (key[row, column[slot]] > threshold[slot])
 *
 * Keys are integers in the order of the features' floats, so one comparison serves every test. A
 * feature has a column with NaN below all numbers, or one with NaN above them, or both. A test for
 * equality or membership has a column of its results. */
#include <stdlib.h>

#include "onnx/ops/forest.h"

enum {
    MOST_LEAF_WEIGHTS = 1 << 28,
    TREES_IN_STEP = 16, /* trees walk in groups of a multiple of this, which fills vectors */
};

typedef struct {
    int64_t feature;
    reals members;
    bool holds_for_nan;
} membership;

typedef struct {
    size_t node, depth;
} root;

typedef struct {
    const node *n;
    arena *memory;
    const forest *trees;
    kt_tensor *x;
    int64_t feature_count;
    kt_dtype key_dtype;
    int64_t greatest_key;

    root *roots;          /* deepest first */
    size_t *first_child;  /* a slot, by node */
    VECTOR(size_t) slots; /* nodes, with the roots first */

    int64_t nan_columns[2]; /* where the columns with NaN below and above begin, or -1 */
    int64_t column_count;
    VECTOR(membership) sets; /* their columns come last */
    map set_columns;
} layout;

/* Slots */

static const tree_node *node_at(const layout *l, size_t index) {
    return &l->trees->nodes.items[index];
}

static bool compares(const tree_node *at) {
    return at->test < EQUAL;
}

/* Whether the test holds for the keys above the threshold. */
static bool holds_above(const tree_node *at) {
    return at->test != AT_MOST && at->test != BELOW && at->test != UNEQUAL;
}

/* Each node comes after all its parents, so the trees' upper levels lie together. */
static size_t *parents_first(const layout *l) {
    size_t count = l->trees->nodes.count, placed = 0;
    size_t *order = NEW_ARRAY(l->memory, size_t, count);
    size_t *parents = NEW_ARRAY(l->memory, size_t, count);
    FOR_EACH (at, l->trees->nodes) {
        if (at->test == LEAF) continue;
        parents[at->if_true]++;
        parents[at->if_false]++;
    }
    for (size_t i = 0; i < count; i++)
        if (!parents[i]) order[placed++] = i;
    for (size_t i = 0; i < placed; i++) {
        const tree_node *at = node_at(l, order[i]);
        if (at->test == LEAF) continue;
        if (!--parents[at->if_true]) order[placed++] = at->if_true;
        if (!--parents[at->if_false]) order[placed++] = at->if_false;
    }
    REQUIRE(l->n, placed == count, "a tree has a cycle");
    return order;
}

static int deepest_first(const void *left, const void *right) {
    const root *a = left, *b = right;
    if (a->depth != b->depth) return a->depth > b->depth ? -1 : 1;
    return (a->node > b->node) - (a->node < b->node);
}

static void assign_slots(layout *l) {
    size_t count = l->trees->nodes.count, tree_count = l->trees->roots.count;
    size_t *order = parents_first(l), *depths = NEW_ARRAY(l->memory, size_t, count);
    for (size_t i = count; i--;) {
        const tree_node *at = node_at(l, order[i]);
        if (at->test != LEAF) depths[order[i]] = 1 + MAX(depths[at->if_true], depths[at->if_false]);
    }
    l->roots = NEW_ARRAY(l->memory, root, tree_count);
    for (size_t i = 0; i < tree_count; i++)
        l->roots[i] = (root){l->trees->roots.items[i], depths[l->trees->roots.items[i]]};
    qsort(l->roots, tree_count, sizeof(root), deepest_first);
    for (size_t i = 0; i < tree_count; i++)
        PUSH(l->memory, l->slots, l->roots[i].node);

    l->first_child = NEW_ARRAY(l->memory, size_t, count);
    for (size_t i = 0; i < count; i++) {
        const tree_node *at = node_at(l, order[i]);
        if (at->test == LEAF) continue;
        l->first_child[order[i]] = l->slots.count;
        PUSH(l->memory, l->slots, holds_above(at) ? at->if_false : at->if_true);
        PUSH(l->memory, l->slots, holds_above(at) ? at->if_true : at->if_false);
    }
}

/* Keys */

/* A float's bits are a sign and a magnitude. */
static int64_t key_of(const layout *l, double number) {
    double wide = fabs(number);
    float narrow = (float)wide;
    int64_t wide_bits;
    int32_t narrow_bits;
    memcpy(&wide_bits, &wide, sizeof wide);
    memcpy(&narrow_bits, &narrow, sizeof narrow);
    int64_t magnitude = l->key_dtype == KT_I64 ? wide_bits : narrow_bits;
    return number < 0 ? -magnitude : magnitude;
}

static int64_t threshold_of(const layout *l, const tree_node *at) {
    if (!compares(at)) return at->test == LEAF ? l->greatest_key : 0;
    double number = at->values.items[0];
    if (isnan(number)) return holds_above(at) ? l->greatest_key - 1 : -l->greatest_key;
    double rounded = l->key_dtype == KT_I64 ? number : (float)number;
    bool is_strict = at->test == AT_MOST || at->test == ABOVE;
    return key_of(l, rounded) - (is_strict ? rounded > number : rounded >= number);
}

static kt_tensor *feature_keys(const layout *l, bool has_nan_above) {
    kt_tensor *magnitude = kt_prim_bitcast(kt_abs(l->x), l->key_dtype);
    kt_tensor *is_negative =
        kt_less(kt_prim_bitcast(l->x, l->key_dtype), kt_scalar_like(magnitude, 0));
    int64_t extreme = has_nan_above ? l->greatest_key : -l->greatest_key;
    kt_tensor *of_nan =
        cast_like(kt_prim_constant(l->n->g, KT_I64, KT_SCALAR, &extreme), magnitude);
    return kt_where(kt_isnan(l->x), of_nan,
                    kt_where(is_negative, kt_negative(magnitude), magnitude));
}

static kt_tensor *membership_keys(const layout *l) {
    size_t count = l->sets.count, widest = 1;
    FOR_EACH (set, l->sets)
        widest = MAX(widest, set->members.count);
    double *members = NEW_ARRAY(l->memory, double, widest *count);
    int64_t *features = NEW_ARRAY(l->memory, int64_t, count);
    bool *holds_for_nan = NEW_ARRAY(l->memory, bool, count);
    for (size_t i = 0; i < count; i++) {
        const membership *set = &l->sets.items[i];
        features[i] = set->feature;
        holds_for_nan[i] = set->holds_for_nan;
        for (size_t k = 0; k < widest; k++)
            members[k * count + i] = k < set->members.count ? set->members.items[k] : NAN;
    }
    kt_tensor *x = kt_prim_gather(l->x, ml_integer_vector(l->n, (kt_ints){count, features}), 1);
    kt_tensor *table = ml_vector(l->n, (reals){widest * count, members}, kt_tensor_dtype(x));
    kt_tensor *hits = kt_equal(kt_expand_dims(x, KT_AXIS(1)),
                               kt_prim_reshape(table, KT_SHAPE((kt_dim)widest, (kt_dim)count)));
    kt_tensor *by_nan = kt_logical_and(
        kt_isnan(x), kt_prim_constant(l->n->g, KT_BOOL, KT_SHAPE((kt_dim)count), holds_for_nan));
    return kt_prim_cast(kt_logical_or(kt_any(hits, KT_REDUCE(.axis = KT_AXES(1))), by_nan),
                        l->key_dtype);
}

/* [rows, columns] */
static kt_tensor *all_keys(const layout *l) {
    kt_tensor *parts[3];
    size_t count = 0;
    for (int is_above = 0; is_above < 2; is_above++)
        if (l->nan_columns[is_above] >= 0) parts[count++] = feature_keys(l, is_above);
    if (l->sets.count) parts[count++] = membership_keys(l);
    return kt_prim_concatenate((kt_list){count, parts}, 1);
}

static bool sends_nan_above(const tree_node *at) {
    return at->holds_for_nan == holds_above(at);
}

static void assign_feature_columns(layout *l) {
    bool is_needed[2] = {false};
    FOR_EACH (at, l->trees->nodes) {
        REQUIRE(l->n, at->test == LEAF || (at->feature >= 0 && at->feature < l->feature_count),
                "a tree tests feature %" PRId64 ", but the input has %" PRId64, at->feature,
                l->feature_count);
        if (compares(at)) is_needed[sends_nan_above(at)] = true;
    }
    is_needed[false] |= !is_needed[true];
    for (int is_above = 0; is_above < 2; is_above++) {
        l->nan_columns[is_above] = is_needed[is_above] ? l->column_count : -1;
        if (is_needed[is_above]) l->column_count += l->feature_count;
    }
}

/* Equal tests for membership share a column. */
static int64_t column_of(layout *l, const tree_node *at) {
    if (at->test == LEAF) return 0;
    if (compares(at)) return l->nan_columns[sends_nan_above(at)] + at->feature;
    membership set = {at->feature, at->values, at->holds_for_nan && at->test != UNEQUAL};
    text name = {l->memory};
    text_printf(&name, "%" PRId64 " %d", set.feature, set.holds_for_nan);
    FOR_EACH (member, set.members)
        text_printf(&name, " %a", *member);
    int64_t *column = map_get(&l->set_columns, name.chars, name.length);
    if (column) return *column;
    PUSH(l->memory, l->sets, set);
    column = arena_copy(l->memory, &l->column_count, 1, sizeof *column);
    map_put(l->memory, &l->set_columns, name.chars, name.length, column);
    return l->column_count++;
}

/* Walking */

typedef struct {
    kt_tensor *thresholds;
    kt_tensor *links; /* a first child, above the bits of a column */
    int column_bits;
    kt_tensor *keys; /* flat */
    kt_dim column_count;
} tables;

static kt_tensor *slot_table(const layout *l, const int64_t *numbers, kt_dtype dtype) {
    if (dtype == KT_I64) return ml_integer_vector(l->n, (kt_ints){l->slots.count, numbers});
    int32_t *narrow = NEW_ARRAY(l->memory, int32_t, l->slots.count);
    for (size_t i = 0; i < l->slots.count; i++)
        narrow[i] = (int32_t)numbers[i];
    return kt_prim_constant(l->n->g, KT_I32, KT_SHAPE((kt_dim)l->slots.count), narrow);
}

static tables make_tables(layout *l) {
    size_t count = l->slots.count;
    int64_t *thresholds = NEW_ARRAY(l->memory, int64_t, count);
    int64_t *links = NEW_ARRAY(l->memory, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        thresholds[i] = threshold_of(l, node_at(l, l->slots.items[i]));
        links[i] = column_of(l, node_at(l, l->slots.items[i]));
    }
    int bits = 0;
    while ((int64_t)1 << bits < l->column_count)
        bits++;
    for (size_t i = 0; i < count; i++) {
        size_t at = l->slots.items[i];
        links[i] |= (int64_t)(node_at(l, at)->test == LEAF ? i : l->first_child[at]) << bits;
    }
    bool is_narrow = ldexp((double)count, bits) <= INT32_MAX;
    return (tables){slot_table(l, thresholds, l->key_dtype),
                    slot_table(l, links, is_narrow ? KT_I32 : KT_I64), bits,
                    kt_flatten(all_keys(l)), l->column_count};
}

/* `slots` are [rows, trees], or [trees] while all rows are at the roots. */
static kt_tensor *descend(const tables *t, kt_tensor *slots) {
    kt_graph *g = kt_tensor_graph(slots);
    kt_tensor *links = kt_prim_gather(t->links, slots, 0);
    kt_tensor *columns = kt_bitwise_and(links, kt_scalar_like(links, ldexp(1, t->column_bits) - 1));
    kt_dim key_count = size_of(t->keys, 0), rows = kt_dim_divide(g, key_count, t->column_count);
    kt_dtype wide = kt_dim_maximum(g, key_count, INT32_MAX) == INT32_MAX ? KT_I32 : KT_I64;
    kt_tensor *starts = times(onnx_positions(g, wide, rows, 0, 2), (double)t->column_count);
    kt_tensor *keys = kt_prim_gather(t->keys, kt_add(starts, kt_prim_cast(columns, wide)), 0);
    kt_tensor *is_above = kt_greater(keys, kt_prim_gather(t->thresholds, slots, 0));
    kt_tensor *children = kt_right_shift(links, kt_scalar_like(links, t->column_bits));
    return kt_add(children, cast_like(is_above, children));
}

static void descend_in_scan(void *t, kt_tensor *index, kt_list carries, kt_list elements,
                            kt_results *results) {
    (void)index, (void)elements;
    kt_yield(results, KT_LIST(descend(t, carries.items[0])));
}

/* A group walks as far as its deepest tree, so a new one begins where trees are much shallower. */
static size_t end_of_group(const layout *l, size_t begin) {
    size_t count = l->trees->roots.count, end = begin + TREES_IN_STEP;
    while (end < count && 4 * l->roots[end].depth >= 3 * l->roots[begin].depth)
        end += TREES_IN_STEP;
    return MIN(end, count);
}

/* The slots of the leaves that the rows reach, as [rows, trees]. */
static kt_tensor *walk(const layout *l, tables *t) {
    kt_graph *g = l->n->g;
    VECTOR(kt_tensor *) groups = {0};
    for (size_t begin = 0, end; begin < l->trees->roots.count; begin = end) {
        end = end_of_group(l, begin);
        kt_tensor *roots =
            kt_prim_iota(g, kt_tensor_dtype(t->links), KT_SHAPE((kt_dim)(end - begin)), 0);
        kt_tensor *slots = descend(t, plus(roots, (double)begin));
        kt_dim rest = (kt_dim)l->roots[begin].depth - 1;
        if (rest > 0) {
            kt_list last = kt_scan(g, descend_in_scan, t, KT_LIST(slots), KT_NO_TENSORS,
                                   KT_SCAN(.length = rest));
            onnx_check(l->n->im);
            slots = last.items[0];
        }
        PUSH(l->memory, groups, slots);
    }
    return kt_prim_concatenate((kt_list){groups.count, groups.items}, 1);
}

/* Votes */

enum { NO_TARGET = -1, SEVERAL_TARGETS = -2 };

static int64_t joined_targets(int64_t a, int64_t b) {
    return a == NO_TARGET || a == b ? b : b == NO_TARGET ? a : SEVERAL_TARGETS;
}

/* Boosting grows each tree for one class. Returns [trees, targets] with a 1 at that, or NULL. */
static kt_tensor *targets_of_trees(const layout *l) {
    size_t count = l->trees->nodes.count, *order = parents_first(l);
    int64_t *targets = NEW_ARRAY(l->memory, int64_t, count);
    for (size_t i = 0; i < count; i++)
        targets[i] = NO_TARGET;
    FOR_EACH (vote, l->trees->votes)
        targets[vote->leaf] = joined_targets(targets[vote->leaf], vote->target);
    while (count--) {
        const tree_node *at = node_at(l, order[count]);
        if (at->test != LEAF)
            targets[order[count]] = joined_targets(targets[at->if_true], targets[at->if_false]);
    }
    int64_t *by_tree = NEW_ARRAY(l->memory, int64_t, l->trees->roots.count);
    for (size_t i = 0; i < l->trees->roots.count; i++)
        if ((by_tree[i] = targets[l->roots[i].node]) == SEVERAL_TARGETS) return NULL;
    kt_tensor *own =
        onnx_along(ml_integer_vector(l->n, (kt_ints){l->trees->roots.count, by_tree}), 0, 2);
    return kt_prim_cast(
        kt_equal(own, onnx_positions(l->n->g, KT_I64, l->trees->target_count, 1, 2)), KT_F64);
}

static double no_vote(kt_combiner combiner) {
    return combiner == KT_COMBINE_ADD ? 0 : combiner == KT_COMBINE_MIN ? INFINITY : -INFINITY;
}

/* [slots, width], where a width of 1 takes the votes for any target. */
static kt_tensor *leaf_weights(const layout *l, size_t width) {
    kt_combiner combiner = l->trees->combiner;
    size_t count = l->trees->nodes.count * width;
    REQUIRE(l->n, MAX(count, l->slots.count * width) <= MOST_LEAF_WEIGHTS,
            "its nodes times its targets are above the limit of %d", MOST_LEAF_WEIGHTS);
    double *by_node = NEW_ARRAY(l->memory, double, count);
    for (size_t i = 0; i < count; i++)
        by_node[i] = no_vote(combiner);
    FOR_EACH (vote, l->trees->votes) {
        double *own = &by_node[vote->leaf * width + vote->target % width];
        *own = combiner == KT_COMBINE_ADD   ? *own + vote->weight
               : combiner == KT_COMBINE_MIN ? fmin(*own, vote->weight)
                                            : fmax(*own, vote->weight);
    }
    double *by_slot = NEW_ARRAY(l->memory, double, width * l->slots.count);
    for (size_t i = 0; i < l->slots.count; i++)
        memcpy(by_slot + i * width, by_node + l->slots.items[i] * width, width * sizeof(double));
    kt_tensor *flat =
        ml_vector(l->n, (reals){l->slots.count * width, by_slot}, kt_tensor_dtype(l->x));
    return kt_prim_reshape(flat, KT_SHAPE((kt_dim)l->slots.count, (kt_dim)width));
}

/* Sums are in f64, so that a tied vote is a tie in whatever order they run. */
static kt_tensor *combined_votes(const layout *l, kt_tensor *leaves) {
    kt_combiner combiner = l->trees->combiner;
    size_t width = (size_t)l->trees->target_count;
    kt_tensor *targets = combiner == KT_COMBINE_ADD && width > 1 ? targets_of_trees(l) : NULL;
    kt_tensor *votes =
        kt_prim_cast(kt_prim_gather(leaf_weights(l, targets ? 1 : width), leaves, 0), KT_F64);
    if (targets) return kt_matmul(kt_squeeze(votes, 2), targets);
    kt_tensor *y = kt_prim_reduce(votes, KT_AXES(1), combiner);
    return kt_where(kt_equal(y, kt_scalar_like(y, no_vote(combiner))), kt_scalar_like(y, 0), y);
}

kt_tensor *forest_votes(const node *n, const forest *trees, kt_tensor *x) {
    bool is_wide = kt_tensor_dtype(x) == KT_F64;
    layout l = {n,
                &n->im->memory,
                trees,
                x,
                size_of(x, 1),
                is_wide ? KT_I64 : KT_I32,
                is_wide ? INT64_MAX : INT32_MAX};
    REQUIRE(n, kt_dim_is_constant(l.feature_count) && l.feature_count,
            "the number of features must be plain and positive; pin an open one");
    REQUIRE(n, trees->roots.count, "it has no tree");
    REQUIRE(n, trees->target_count > 0, "it has no target");
    FOR_EACH (vote, trees->votes)
        REQUIRE(n, vote->target >= 0 && vote->target < trees->target_count,
                "a leaf votes for target %" PRId64 ", but there are %" PRId64, vote->target,
                trees->target_count);
    assign_slots(&l);
    assign_feature_columns(&l);
    tables t = make_tables(&l);
    return combined_votes(&l, walk(&l, &t));
}

/* Reading the tree ensembles. forest.c walks them. */
#include "onnx/ops/forest.h"

static void require_length(const node *n, const char *name, size_t length, size_t count) {
    REQUIRE(n, length == count, "attribute '%s' has %zu entries, but needs %zu", name, length,
            count);
}

static const int64_t *read_integers(node *n, const char *name, size_t count) {
    kt_ints list = ml_integers(n, name);
    require_length(n, name, list.count, count);
    return list.items;
}

static const double *of_length(const node *n, const char *name, reals list, size_t count) {
    require_length(n, name, list.count, count);
    return list.items;
}

/* Adds a node for each feature id, with what both forms of the op write alike. */
static void read_branches(node *n, forest *trees, const double *thresholds, size_t count) {
    const char *nan_name = "nodes_missing_value_tracks_true";
    const int64_t *features = read_integers(n, "nodes_featureids", count);
    const int64_t *nans = ml_integers(n, nan_name).count ? read_integers(n, nan_name, count) : NULL;
    for (size_t i = 0; i < count; i++)
        PUSH(&n->im->memory, trees->nodes,
             (tree_node){LEAF, features[i], {1, &thresholds[i]}, nans && nans[i]});
}

static kt_tensor *features_of(const node *n) {
    return ml_rows(n, kt_tensor_dtype(node_input(n, 0)) == KT_F64 ? KT_F64 : KT_F32);
}

typedef enum { AVERAGE, SUM, LEAST, GREATEST } aggregation;

static kt_tensor *aggregated(const node *n, forest *trees, aggregation way) {
    trees->combiner = way == LEAST      ? KT_COMBINE_MIN
                      : way == GREATEST ? KT_COMBINE_MAX
                                        : KT_COMBINE_ADD;
    kt_tensor *y = forest_votes(n, trees, features_of(n));
    return way == AVERAGE ? kt_prim_div(y, size_like(y, (kt_dim)trees->roots.count)) : y;
}

/* TreeEnsembleRegressor and TreeEnsembleClassifier, whose nodes go by a tree's id and their own */

static tree_test test_named(const node *n, ProtobufCBinaryData name) {
    static const char *const names[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",   "BRANCH_GT",
                                        "BRANCH_EQ",  "BRANCH_NEQ", [LEAF] = "LEAF"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i] && strlen(names[i]) == name.len && !memcmp(names[i], name.data, name.len))
            return (tree_test)i;
    onnx_refuse(n->im, "mode '%s' is not supported", onnx_text_of(n->im, name));
}

typedef struct {
    forest trees;
    map by_ids;
} named_forest;

static size_t place_of(const node *n, const named_forest *all, int64_t tree, int64_t id) {
    const tree_node *found = map_get(&all->by_ids, (int64_t[]){tree, id}, 2 * sizeof id);
    REQUIRE(n, found, "tree %" PRId64 " has no node %" PRId64, tree, id);
    return (size_t)(found - all->trees.nodes.items);
}

/* A tree's first node is its root. */
static void read_named_nodes(node *n, named_forest *all) {
    arena *memory = &n->im->memory;
    reals thresholds = ml_reals(n, "nodes_values");
    size_t count = thresholds.count;
    read_branches(n, &all->trees, thresholds.items, count);
    ml_reals(n, "nodes_hitrates"); /* a hint for walks that branch */
    const int64_t *tree_ids = read_integers(n, "nodes_treeids", count);
    const int64_t *ids = read_integers(n, "nodes_nodeids", count);
    map seen_trees = {0};
    for (size_t i = 0; i < count; i++) {
        const int64_t key[] = {tree_ids[i], ids[i]};
        REQUIRE(n, !map_get(&all->by_ids, key, sizeof key),
                "tree %" PRId64 " has node %" PRId64 " twice", tree_ids[i], ids[i]);
        map_put(memory, &all->by_ids, key, sizeof key, &all->trees.nodes.items[i]);
        if (map_get(&seen_trees, key, sizeof *key)) continue;
        map_put(memory, &seen_trees, key, sizeof *key, all);
        PUSH(memory, all->trees.roots, i);
    }

    const attribute_proto *modes = node_attribute(n, "nodes_modes", ATTRIBUTE_TYPE(STRINGS));
    REQUIRE(n, modes, "attribute 'nodes_modes' is missing");
    require_length(n, "nodes_modes", modes->n_strings, count);
    const int64_t *if_true = read_integers(n, "nodes_truenodeids", count);
    const int64_t *if_false = read_integers(n, "nodes_falsenodeids", count);
    for (size_t i = 0; i < count; i++) {
        tree_node *at = &all->trees.nodes.items[i];
        at->test = test_named(n, modes->strings[i]);
        if (at->test == LEAF) continue;
        at->if_true = place_of(n, all, tree_ids[i], if_true[i]);
        at->if_false = place_of(n, all, tree_ids[i], if_false[i]);
    }
}

/* `voter` begins the names of the votes' attributes. */
static forest read_named_forest(node *n, const char *voter, int64_t target_count) {
    arena *memory = &n->im->memory;
    named_forest all = {{.target_count = target_count}};
    read_named_nodes(n, &all);
    reals weights = ml_reals(n, text_format(memory, "%s_weights", voter));
    size_t count = weights.count;
    const int64_t *tree_ids = read_integers(n, text_format(memory, "%s_treeids", voter), count);
    const int64_t *ids = read_integers(n, text_format(memory, "%s_nodeids", voter), count);
    const int64_t *targets = read_integers(n, text_format(memory, "%s_ids", voter), count);
    for (size_t i = 0; i < count; i++) {
        tree_vote vote = {place_of(n, &all, tree_ids[i], ids[i]), targets[i], weights.items[i]};
        PUSH(memory, all.trees.votes, vote);
    }
    return all.trees;
}

static kt_tensor *with_base_values(node *n, kt_tensor *votes) {
    reals base = ml_reals(n, "base_values");
    return kt_prim_cast(base.count ? kt_add(votes, ml_vector(n, base, KT_F64)) : votes, KT_F32);
}

kt_tensor *import_tree_regressor(node *n) {
    static const aggregation ways[] = {SUM, AVERAGE, LEAST, GREATEST};
    int way = node_choice(n, "aggregate_function", CHOICES("SUM", "AVERAGE", "MIN", "MAX"));
    forest trees = read_named_forest(n, "target", node_required_int(n, "n_targets"));
    kt_tensor *y = with_base_values(n, aggregated(n, &trees, ways[way]));
    return ml_transformed(y, ml_read_transform(n));
}

/* Of two classes, the trees may vote for just one, whatever its id, and then mean the second.
 * Such votes are probabilities if none is negative and no transform follows. */
kt_tensor *import_tree_classifier(node *n) {
    kt_tensor *labels = ml_labels(n, "classlabels_int64s");
    forest trees = read_named_forest(n, "class", size_of(labels, 0));
    post_transform transform = ml_read_transform(n);
    bool has_one_score = trees.target_count == 2 && ml_reals(n, "base_values").count < 2;
    bool is_probability = transform == AS_THEY_ARE;
    FOR_EACH (vote, trees.votes) {
        has_one_score &= vote->target == trees.votes.items[0].target;
        is_probability &= vote->weight >= 0;
    }
    if (has_one_score) {
        trees.target_count = 1;
        FOR_EACH (vote, trees.votes)
            vote->target = 0;
    }
    kt_tensor *scores = with_base_values(n, aggregated(n, &trees, SUM));
    if (has_one_score) scores = ml_both_classes(scores, is_probability);
    node_set(n, 1, ml_transformed(scores, transform));
    return ml_best_label(labels, scores);
}

/* TreeEnsemble, whose branches and leaves go by their places in two lists */

static size_t checked_place(const node *n, int64_t place, size_t count) {
    REQUIRE(n, place >= 0 && (size_t)place < count, "there is no node or leaf %" PRId64, place);
    return (size_t)place;
}

/* The leaves follow the branches. */
static size_t *read_children(node *n, const char *ids_name, const char *flags_name, size_t count,
                             size_t leaf_count) {
    const int64_t *ids = read_integers(n, ids_name, count);
    const int64_t *is_leaf = read_integers(n, flags_name, count);
    size_t *places = NEW_ARRAY(&n->im->memory, size_t, count);
    for (size_t i = 0; i < count; i++)
        places[i] = is_leaf[i] ? count + checked_place(n, ids[i], leaf_count)
                               : checked_place(n, ids[i], count);
    return places;
}

/* A NaN ends each set. */
static reals take_set(const node *n, reals *sets) {
    REQUIRE(n, sets->count, "attribute 'membership_values' has too few sets");
    reals set = {0, sets->items};
    while (set.count < sets->count && !isnan(set.items[set.count]))
        set.count++;
    size_t taken = MIN(set.count + 1, sets->count);
    *sets = (reals){sets->count - taken, sets->items + taken};
    return set;
}

static forest read_listed_forest(node *n) {
    arena *memory = &n->im->memory;
    forest trees = {.target_count = node_required_int(n, "n_targets")};
    reals splits = ml_tensor(n, "nodes_splits"), weights = ml_tensor(n, "leaf_weights");
    reals sets = ml_tensor(n, "membership_values");
    size_t count = splits.count;
    read_branches(n, &trees, splits.items, count);
    node_attribute(n, "nodes_hitrates", ATTRIBUTE_TYPE(TENSOR));
    const double *modes = of_length(n, "nodes_modes", ml_tensor(n, "nodes_modes"), count);
    size_t *if_true =
        read_children(n, "nodes_truenodeids", "nodes_trueleafs", count, weights.count);
    size_t *if_false =
        read_children(n, "nodes_falsenodeids", "nodes_falseleafs", count, weights.count);
    for (size_t i = 0; i < count; i++) {
        tree_node *at = &trees.nodes.items[i];
        REQUIRE(n, modes[i] >= 0 && modes[i] <= MEMBER, "mode %g is not supported", modes[i]);
        at->test = (tree_test)modes[i];
        at->if_true = if_true[i];
        at->if_false = if_false[i];
        if (at->test == MEMBER) at->values = take_set(n, &sets);
    }
    const int64_t *targets = read_integers(n, "leaf_targetids", weights.count);
    for (size_t i = 0; i < weights.count; i++) {
        PUSH(memory, trees.nodes, (tree_node){LEAF});
        PUSH(memory, trees.votes, (tree_vote){count + i, targets[i], weights.items[i]});
    }
    kt_ints roots = ml_integers(n, "tree_roots");
    FOR_EACH (root, roots) {
        size_t place = checked_place(n, *root, count);
        PUSH(memory, trees.roots, place);
    }
    return trees;
}

kt_tensor *import_tree_ensemble(node *n) {
    int64_t way = node_int(n, "aggregate_function", SUM);
    int64_t transform = node_int(n, "post_transform", AS_THEY_ARE);
    REQUIRE(n, way >= AVERAGE && way <= GREATEST, "aggregate_function must be from 0 to 3");
    REQUIRE(n, transform >= AS_THEY_ARE && transform <= PROBIT,
            "post_transform must be from 0 to 4");
    forest trees = read_listed_forest(n);
    kt_tensor *y = cast_like(aggregated(n, &trees, (aggregation)way), features_of(n));
    return cast_like(ml_transformed(y, (post_transform)transform), node_input(n, 0));
}

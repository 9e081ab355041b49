/* Choosing the weights to train, and taking them out of Constant nodes. */
#include <fnmatch.h>
#include <string.h>

#include "onnx/tuning/edits.h"

static const char *without_prefix(const char *pattern) {
    static const char prefix[] = "layer:";
    return strncmp(pattern, prefix, strlen(prefix)) == 0 ? pattern + strlen(prefix) : pattern;
}

bool pattern_selects(const char *pattern, const node_proto *node, const slot *home) {
    pattern = without_prefix(pattern);
    return (node && *node->name && fnmatch(pattern, node->name, 0) == 0) ||
           (home && fnmatch(pattern, home->name, 0) == 0);
}

void choose(tuning *t, const char *name) {
    map_put_at(&t->e.im->memory, &t->is_chosen, edit_slot(&t->e, name), t);
}

bool is_chosen(tuning *t, const slot *home) {
    return t->trains_all || map_get_at(&t->is_chosen, home);
}

/* Constant nodes */

static void make_initializer(editor *e, weight w) {
    if (w.home->initializer) return;
    edit_drop_node(e, w.home->maker);
    w.tensor->name = (char *)w.home->name;
    edit_add_tensor(e, w.tensor);
}

static bool has_weight_at(editor *e, const node_proto *node, size_t index) {
    static const struct {
        const char *op;
        size_t first, last;
    } layers[] = {
        {"BatchNormalization", 1, 4},
        {"Conv", 1, 2},
        {"ConvTranspose", 1, 2},
        {"Gemm", 0, 2},
        {"GroupNormalization", 1, 2},
        {"GRU", 1, 3},
        {"InstanceNormalization", 1, 2},
        {"LayerNormalization", 1, 2},
        {"LSTM", 1, 3},
        {"MatMul", 0, 1},
        {"PRelu", 1, 1},
        {"RMSNormalization", 1, 1},
        {"RNN", 1, 3},
    };
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        if (proto_is(e->im, node, layers[i].op))
            return index >= layers[i].first && index <= layers[i].last;
    return false;
}

static bool is_bias(editor *e, const node_proto *node, size_t index) {
    if (!proto_is(e->im, node, "Add") || node->n_input != 2) return false;
    const node_proto *other = edit_slot(e, node->input[!index])->maker;
    return has_weight_at(e, other, 1) && weight_of(e, other, 1).tensor;
}

/* Beside initializers, Constant nodes mostly hold masks, tables and a formula's numbers. */
static bool may_train(editor *e, const node_proto *node, size_t index, weight w) {
    return can_be_variable(w.tensor) &&
           (w.home->initializer || has_weight_at(e, node, index) || is_bias(e, node, index));
}

static bool has_variables(const graph_proto *graph) {
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (can_be_variable(graph->initializer[i])) return true;
    return false;
}

static bool has_one_element(const tensor_proto *tensor) {
    for (size_t axis = 0; axis < tensor->n_dims; axis++)
        if (tensor->dims[axis] != 1) return false;
    return true;
}

/* Some exporters write no initializer at all. */
static void take_all_constants(editor *e) {
    for (size_t i = 0; i < e->graph->n_node; i++) {
        const node_proto *node = e->graph->node[i];
        for (size_t k = 0; k < node->n_input; k++) {
            weight w = weight_of(e, node, k);
            if (may_train(e, node, k, w) ||
                (can_be_variable(w.tensor) && !has_one_element(w.tensor)))
                make_initializer(e, w);
        }
    }
}

/* Patterns */

/* A batch norm that learns needs its statistics as variables too. */
static bool selects(editor *e, const char *pattern, const node_proto *node, size_t index) {
    bool is_statistic = index >= 3 && proto_is(e->im, node, "BatchNormalization");
    return pattern_selects(pattern, node, weight_of(e, node, is_statistic ? 1 : index).home);
}

/* A pattern that names variables means just those, so that its checkpoints stay the same. */
static void choose_by(tuning *t, const char *pattern) {
    editor *e = &t->e;
    bool has_matched = false;
    for (size_t i = 0; i < e->graph->n_initializer; i++) {
        const slot *home = edit_slot(e, e->graph->initializer[i]->name);
        if (!can_be_variable(home->initializer) || !pattern_selects(pattern, NULL, home)) continue;
        choose(t, home->name);
        has_matched = true;
    }
    if (has_matched && without_prefix(pattern) == pattern) return;
    for (size_t i = 0; i < e->graph->n_node; i++) {
        const node_proto *node = e->graph->node[i];
        for (size_t k = 0; k < node->n_input; k++) {
            weight w = weight_of(e, node, k);
            if (!may_train(e, node, k, w) || !selects(e, pattern, node, k)) continue;
            make_initializer(e, w);
            choose(t, w.home->name);
            has_matched = true;
        }
    }
    if (!has_matched)
        onnx_refuse(e->im, "no trainable variable matches '%s', by its name or by its node's",
                    pattern);
}

void choose_variables(tuning *t) {
    if (!has_variables(t->e.graph)) take_all_constants(&t->e);
    t->trains_all = !t->options.trainable_count;
    for (size_t i = 0; i < t->options.trainable_count; i++)
        choose_by(t, t->options.trainable[i]);
}

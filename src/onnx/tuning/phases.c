/* A model that was exported for training drops out and measures its batches in every call. A tuned
 * one does so in the training phase alone, and is saved without either. */
#include "onnx/node.h"
#include "onnx/tuning/edits.h"

/* Before opset 14, it says so by having more outputs. */
static bool measures_batches(editor *e, const node_proto *proto) {
    return proto_is(e->im, proto, "BatchNormalization") && proto->n_input == 5 && proto->n_output &&
           (proto->n_output > 1 || proto_int(proto, "training_mode", 0));
}

/* Whoever reads a statistic gets the stored one. */
static void stop_measuring(editor *e, node_proto *proto) {
    attribute_proto *mode = proto_attribute(proto, "training_mode");
    if (mode) mode->i = 0;
    for (size_t i = 1; i < proto->n_output; i++) {
        slot *output = edit_slot(e, proto->output[i]);
        if (*output->name && output->readers)
            edit_add_node(e, proto, "Identity", proto->input[i % 2 ? 3 : 4], NULL, output->name);
        else
            output->is_stale = true;
    }
    proto->n_output = 1;
}

void find_phased_nodes(tuning *t) {
    editor *e = &t->e;
    for (size_t i = 0; i < e->graph->n_node; i++) {
        node_proto *proto = e->graph->node[i];
        bool is_dropout = proto_is(e->im, proto, "Dropout") && weight_of(e, proto, 2).tensor;
        if (!is_dropout && !measures_batches(e, proto)) continue;
        if (is_dropout && t->trained)
            edit_cut_inputs(e, proto, 2);
        else if (!is_dropout && (t->trained || !is_chosen(t, weight_of(e, proto, 1).home)))
            stop_measuring(e, proto);
        else
            map_put_at(&e->im->memory, &t->is_phased, proto, proto);
    }
}

bool node_is_phased(const node *n) {
    return n->im->tuning && map_get_at(&n->im->tuning->is_phased, n->proto);
}

static statistic *moved_statistic(const node *n, size_t index) {
    return node_is_phased(n)
               ? map_get_at(&n->im->tuning->statistics_by_variable, node_input(n, index))
               : NULL;
}

kt_tensor *node_statistic(const node *n, size_t index) {
    const statistic *moved = moved_statistic(n, index);
    return moved ? moved->next : node_input(n, index);
}

void node_move_statistic(const node *n, size_t index, kt_tensor *next) {
    kt_tensor *variable = node_input(n, index);
    if (!kt_is_variable(variable)) return;
    statistic *moved = moved_statistic(n, index);
    if (!moved) {
        moved = NEW(&n->im->memory, statistic);
        map_put_at(&n->im->memory, &n->im->tuning->statistics_by_variable, variable, moved);
        PUSH(&n->im->memory, n->im->tuning->statistics, moved);
    }
    *moved = (statistic){variable, next};
}

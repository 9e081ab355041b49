/* Finding the initializers that are scales or zero points. They belong to their integers, so they
 * become constants, which no training moves. */
#include "onnx/table.h"

static void mark(importer *im, map *names, const char *name) {
    map_put(&im->memory, names, name, strlen(name), im);
}

static bool is_marked(const map *names, const char *name) {
    return map_get(names, name, strlen(name));
}

/* Dynamic quantization multiplies the weights' scales by the input's in a plain Mul. */
static void visit(importer *im, const graph_proto *graph, map *dynamic_scales) {
    for (size_t i = 0; i < graph->n_node; i++) {
        const node_proto *proto = graph->node[i];
        if (same_text(proto->op_type, "DynamicQuantizeLinear") && proto->n_output > 1)
            mark(im, dynamic_scales, proto->output[1]);
    }
    for (size_t i = 0; i < graph->n_node; i++) {
        const node_proto *proto = graph->node[i];
        const op *it = onnx_find_op(onnx_op_name(im, proto));
        bool is_product = same_text(proto->op_type, "Mul") && proto->n_input == 2;
        for (size_t k = 0; it && k < proto->n_input; k++)
            if (it->scales >> MIN(k, 31) & 1 ||
                (is_product && is_marked(dynamic_scales, proto->input[!k])))
                mark(im, &im->scales, proto->input[k]);
        for (size_t a = 0; a < proto->n_attribute; a++)
            if (proto->attribute[a]->g) visit(im, proto->attribute[a]->g, dynamic_scales);
    }
}

void onnx_find_scales(importer *im) {
    visit(im, im->model->graph, &(map){0});
}

bool onnx_is_scale(const importer *im, const char *name) {
    return is_marked(&im->scales, name);
}

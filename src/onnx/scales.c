/* Finding the initializers that are scales or zero points. They belong to their integers, so they
 * become constants, which no training moves. */
#include "onnx/table.h"

/* Dynamic quantization multiplies the weights' scales by the input's in a plain Mul. */
static void visit(importer *im, const graph_proto *graph, map *dynamic_scales) {
    for (size_t i = 0; i < graph->n_node; i++) {
        const node_proto *proto = graph->node[i];
        if (same_text(proto->op_type, "DynamicQuantizeLinear") && proto->n_output > 1)
            map_put_named(&im->memory, dynamic_scales, proto->output[1], im);
    }
    for (size_t i = 0; i < graph->n_node; i++) {
        const node_proto *proto = graph->node[i];
        const op *it = onnx_find_op(onnx_op_name(im, proto));
        bool is_product = same_text(proto->op_type, "Mul") && proto->n_input == 2;
        for (size_t k = 0; it && k < proto->n_input; k++)
            if (it->scales >> MIN(k, 31) & 1 ||
                (is_product && map_get_named(dynamic_scales, proto->input[!k])))
                map_put_named(&im->memory, &im->scales, proto->input[k], im);
        for (size_t a = 0; a < proto->n_attribute; a++)
            if (proto->attribute[a]->g) visit(im, proto->attribute[a]->g, dynamic_scales);
    }
}

void onnx_find_scales(importer *im) {
    visit(im, im->model->graph, &(map){0});
}

bool onnx_is_scale(const importer *im, const char *name) {
    return map_get_named(&im->scales, name);
}

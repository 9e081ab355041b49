#include "frontend/nn/layer.h"

#include "frontend/lists.h"
#include "frontend/settings.h"

layer layer_open(kt_tensor **x, const char *name, bool is_shared) {
    kt_graph *g = (*x)->graph;
    layer self = {g, g->scope, (*x)->type.dtype};
    (is_shared ? kt_push_shared_scope : kt_push_name_scope)(g, name);
    if (!dtype_is_float(self.dtype)) {
        self.dtype = kt_floatx(g);
    } else if (kt_autocast_dtype(g)) {
        self.dtype = kt_floatx(g);
        *x = ir_cast(*x, kt_autocast_dtype(g));
    }
    return self;
}

void layer_close(layer *self) {
    if (self->g->scope != self->outer_scope) kt_pop_name_scope(self->g);
}

int64_t layer_count(kt_graph *g, kt_dim size, const char *what) {
    if (size >= 1 && size <= INT32_MAX) return size;
    if (ir_check_sizes(g, KT_INTS(size)))
        ir_fail(g, "%s must be a plain number from 1 to 2^31 - 1, not %s", what,
                DIM_TEXT(&g->dims, size));
    return 1;
}

int64_t layer_features(const kt_tensor *x, int axis) {
    axis = api_axis(x->graph, axis, x->type.rank);
    return layer_count(x->graph, x->type.dims[axis], "the number of input features");
}

kt_tensor *layer_along(kt_tensor *vector, const kt_tensor *x, int axis) {
    return formula_append_axes(api_read(vector), x->type.rank - 1 - axis);
}

kt_tensor *layer_add_bias(const layer *self, kt_tensor *x, int axis) {
    axis = api_axis(self->g, axis, x->type.rank);
    kt_tensor *bias = kt_zeros(self->g, "bias", self->dtype, KT_SHAPE(x->type.dims[axis]));
    return add(x, layer_along(bias, x, axis));
}

int layer_channel_axis(const kt_tensor *x, kt_data_format format) {
    bool is_first = settings_data_format(x->graph, format) == KT_CHANNELS_FIRST;
    return api_axis(x->graph, is_first ? 1 : -1, x->type.rank);
}

kt_nn_result layer_result(kt_tensor *output, kt_list states) {
    kt_graph *g = output->graph;
    if (!g) return (kt_nn_result){output, failed_list()};
    states = ir_keep_list(g, states);
    return (kt_nn_result){ir_unless_failed(output), ir_failed(g) ? failed_list() : states};
}

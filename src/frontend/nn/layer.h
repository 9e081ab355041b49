/* What the layers share: their scope, and the making of their variables. */
#ifndef FRONTEND_NN_LAYER_H
#define FRONTEND_NN_LAYER_H

#include "frontend/formula.h"
#include "keratin/nn.h"

typedef struct layer {
    kt_graph *g;
    const char *outer_scope;
    kt_dtype dtype; /* of its variables */
} layer;

/* Declares `self`, and opens the layer's scope until the function returns. In an autocast scope it
 * converts `x`, which holds floats, as the variables will be. */
#define LAYER_BEGIN(x, name, usual_name, shared)               \
    __attribute__((cleanup(layer_close), unused)) layer self = \
        layer_open(&(x), (name) ? (name) : (usual_name), (shared) != 0)

layer layer_open(kt_tensor **x, const char *name, bool is_shared);
void layer_close(layer *self);

/* Each fails, and gives 1, unless the size is a plain, positive number that variables can have. */
int64_t layer_count(kt_graph *g, kt_dim size, const char *what);
int64_t layer_features(const kt_tensor *x, int axis);

/* How many inputs reach one output, and how many outputs one input reaches. */
typedef struct fans {
    double in, out;
} fans;

kt_tensor *layer_weights(const layer *self, const char *name, kt_ints shape, fans fan,
                         kt_initializer initializer);

/* Adds a new variable "bias" along an axis. */
kt_tensor *layer_add_bias(const layer *self, kt_tensor *x, int axis);

/* Shapes a vector to broadcast along an axis of x. */
kt_tensor *layer_along(kt_tensor *vector, const kt_tensor *x, int axis);

int layer_channel_axis(const kt_tensor *x, kt_data_format format);

/* Copies the list. After an error all of the result is poison. */
kt_nn_result layer_result(kt_tensor *output, kt_list states);

#endif

/* The first values of weights. */
#include <math.h>

#include "frontend/nn/layer.h"
#include "frontend/ops/random_source.h"
#include "frontend/settings.h"
#include "keratin/linalg.h"

/* Of a standard normal distribution that is cut off at 2. */
static const double truncated_deviation = 0.87962566103423978;

/* Orthonormal rows, from normal ones: L^-1 x, where L L^T = x x^T. That squares the condition
 * number, which f64 and a second round make up for. */
static kt_tensor *orthonormal_rows(random_source from, kt_dim rows, kt_dim columns) {
    kt_tensor *x = random_standard_normal(from, KT_SHAPE(rows, columns), KT_F64);
    for (int round = 0; round < 2; round++) {
        kt_tensor *factor = kt_cholesky(kt_einsum("ik,jk->ij", x, x));
        x = kt_solve_triangular(factor, x, KT_TRIANGULAR(.lower = true));
    }
    return x;
}

static kt_tensor *orthogonal(kt_graph *g, kt_ints shape, kt_optional seed) {
    if (shape.count < 2) return ir_fail(g, "an orthogonal variable needs rank 2 or more");
    ir_type leading = ir_type_of(g, KT_F64, (kt_ints){shape.count - 1, shape.items});
    kt_dim rows = ir_element_count(g, &leading), columns = shape.items[shape.count - 1];
    random_source from = random_initial_source(g, seed);
    kt_tensor *wide = orthonormal_rows(from, MIN(rows, columns), MAX(rows, columns));
    return ir_reshape(rows <= columns ? wide : kt_transpose(wide), shape);
}

static kt_tensor *initialized(kt_graph *g, const char *name, kt_ints shape, fans fan,
                              kt_initializer initializer, const kt_random_variable_options *given) {
    kt_dtype dtype = settings_dtype(g, given->dtype);
    if (!dtype_is_float(dtype)) return ir_fail(g, "needs floats, not %s", dtype_short_name(dtype));
    double inverse_variance;
    switch (initializer) {
    case KT_ZEROS:
    case KT_ONES:
        return kt_variable_from(name, kt_full(g, dtype, shape, initializer == KT_ONES),
                                given->variable);
    case KT_ORTHOGONAL:
        return kt_variable_from(name, ir_cast(orthogonal(g, shape, given->seed), dtype),
                                given->variable);
    case KT_DEFAULT_INITIALIZER:
    case KT_LECUN_UNIFORM:
    case KT_LECUN_NORMAL: inverse_variance = fan.in; break;
    case KT_GLOROT_UNIFORM:
    case KT_GLOROT_NORMAL: inverse_variance = (fan.in + fan.out) / 2; break;
    case KT_HE_UNIFORM:
    case KT_HE_NORMAL: inverse_variance = fan.in / 2; break;
    default: return ir_fail(g, "%d is not an initializer", initializer);
    }
    if (initializer == KT_LECUN_NORMAL || initializer == KT_GLOROT_NORMAL ||
        initializer == KT_HE_NORMAL)
        return kt_truncated_normal_variable(
            g, name, shape, 0, sqrt(1 / inverse_variance) / truncated_deviation, given);
    double limit = sqrt(3 / inverse_variance);
    return kt_random_uniform_variable(g, name, shape, -limit, limit, given);
}

kt_tensor *layer_weights(const layer *self, const char *name, kt_ints shape, fans fan,
                         kt_initializer initializer) {
    return initialized(self->g, name, shape, fan, initializer,
                       KT_RANDOM_VARIABLE(.dtype = self->dtype));
}

kt_tensor *kt_nn_weights(kt_graph *graph, const char *name, kt_ints shape,
                         kt_initializer initializer, const kt_random_variable_options *options) {
    API_SOURCE(graph);
    API_OPTIONS(kt_random_variable_options, given, options);
    if (!api_check_ints(g, shape, "the shape")) return &g->poison;
    fans fan = {1, 1};
    for (size_t axis = 0; axis < shape.count; axis++) {
        double size = (double)layer_count(g, shape.items[axis], "a size");
        if (axis + 1 != shape.count || shape.count == 1) fan.in *= size;
        if (axis + 2 != shape.count) fan.out *= size;
    }
    given.size = sizeof given;
    return initialized(g, name, shape, fan, initializer, &given);
}

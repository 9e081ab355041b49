/* A graph's settings, the learning phase, and masks. */
#include "frontend/settings.h"

#include <inttypes.h>
#include <math.h>
#include <strings.h>

#include "frontend/api.h"
#include "frontend/state.h"

typedef struct settings {
    kt_dtype floatx;
    kt_data_format data_format;
    double epsilon;
    bool training;
} settings;

static const settings defaults = {KT_F32, KT_CHANNELS_LAST, 1e-7, false};

static const settings *current(const kt_graph *g) {
    return g && g->frontend && g->frontend->settings ? g->frontend->settings : &defaults;
}

/* NULL if the graph has failed, so that a refused setting changes nothing. */
static settings *changeable(kt_graph *g) {
    frontend *state = api_status(g) == KT_OK ? frontend_of(g) : NULL;
    if (!state) return NULL;
    if (!state->settings) state->settings = arena_copy(&g->memory, &defaults, 1, sizeof defaults);
    return state->settings;
}

const char *kt_backend(void) {
    return "keratin";
}

kt_dtype kt_floatx(const kt_graph *graph) {
    return current(graph)->floatx;
}

kt_status kt_set_floatx(kt_graph *graph, kt_dtype dtype) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (g && !dtype_is_float(dtype)) ir_fail(g, "%s is not a float type", dtype_short_name(dtype));
    settings *own = changeable(g);
    if (own) own->floatx = dtype;
    return api_status(g);
}

double kt_epsilon(const kt_graph *graph) {
    return current(graph)->epsilon;
}

kt_status kt_set_epsilon(kt_graph *graph, double epsilon) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (g && !(isfinite(epsilon) && epsilon >= 0))
        ir_fail(g, "epsilon must be finite and not negative, not %g", epsilon);
    settings *own = changeable(g);
    if (own) own->epsilon = epsilon;
    return api_status(g);
}

kt_data_format kt_image_data_format(const kt_graph *graph) {
    return current(graph)->data_format;
}

kt_status kt_set_image_data_format(kt_graph *graph, kt_data_format data_format) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (g && data_format != KT_CHANNELS_LAST && data_format != KT_CHANNELS_FIRST)
        ir_fail(g, "the format must be channels_last or channels_first");
    settings *own = changeable(g);
    if (own) own->data_format = data_format;
    return api_status(g);
}

kt_dtype settings_dtype(kt_graph *g, kt_dtype dtype) {
    if (dtype_is_valid(dtype)) return dtype;
    if (dtype != KT_DEFAULT_DTYPE) ir_fail(g, "%d is not a dtype", dtype);
    return kt_floatx(g);
}

kt_data_format settings_data_format(kt_graph *g, kt_data_format data_format) {
    if (data_format == KT_CHANNELS_LAST || data_format == KT_CHANNELS_FIRST) return data_format;
    if (data_format != KT_DEFAULT_FORMAT) ir_fail(g, "%d is not a data format", data_format);
    return kt_image_data_format(g);
}

kt_data_format kt_standardize_data_format(kt_graph *graph, const char *name) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return KT_DEFAULT_FORMAT;
    if (!name) return kt_image_data_format(g);
    if (strcasecmp(name, "channels_last") == 0) return KT_CHANNELS_LAST;
    if (strcasecmp(name, "channels_first") == 0) return KT_CHANNELS_FIRST;
    ir_fail(g, "the format must be channels_last or channels_first, not '%s'", name);
    return KT_DEFAULT_FORMAT;
}

kt_ints kt_standardize_shape(kt_graph *graph, kt_ints shape) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison || !api_check_ints(g, shape, "the shape")) return (kt_ints){0};
    FOR_EACH (size, shape)
        ir_require_at_least(g, *size, 0, "a size");
    shape.items = arena_copy(&g->memory, shape.items, shape.count, sizeof(kt_dim));
    return ir_failed(g) ? (kt_ints){0} : shape;
}

/* The learning phase */

bool kt_learning_phase(const kt_graph *graph) {
    return current(graph)->training;
}

kt_status kt_set_learning_phase(kt_graph *graph, int64_t value) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (g && value != 0 && value != 1) ir_fail(g, "the phase must be 0 or 1, not %" PRId64, value);
    settings *own = changeable(g);
    if (own) own->training = value;
    return api_status(g);
}

kt_tensor *kt_learning_phase_tensor(kt_graph *graph) {
    API_SOURCE(graph);
    kt_tensor *training = ir_number(g, KT_BOOL, true);
    return ir_by_phase(training, ir_number(g, KT_BOOL, false));
}

static kt_tensor *by_phase(kt_tensor *training, kt_tensor *inference,
                           const kt_phase_options *options) {
    kt_graph *g = training->graph;
    API_OPTIONS(kt_phase_options, given, options);
    if (is_given(given.training)) return given.training.value != 0 ? training : inference;
    return ir_by_phase(training, inference);
}

kt_tensor *kt_in_train_phase(kt_tensor *x, kt_tensor *alt, const kt_phase_options *options) {
    API_OP(x, alt);
    return by_phase(x, alt, options);
}

kt_tensor *kt_in_test_phase(kt_tensor *x, kt_tensor *alt, const kt_phase_options *options) {
    API_OP(x, alt);
    return by_phase(alt, x, options);
}

/* Masks */

kt_status kt_set_keras_mask(kt_tensor *x, kt_tensor *mask) {
    API_BEGIN(NULL, mask ? KT_LIST(x, mask) : KT_LIST(x));
    tensor_notes *notes = call.poison ? NULL : notes_of(x);
    if (notes) notes->mask = mask;
    return api_status(g);
}

kt_tensor *kt_get_keras_mask(const kt_tensor *x) {
    return x && x->notes ? x->notes->mask : NULL;
}

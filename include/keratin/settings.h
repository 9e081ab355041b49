/* Settings, dtype rules, scopes and masks. All of them belong to a graph; nothing is global.
 *
 * Each kind of scope nests. A push that is refused opens nothing, and a pop works even after an
 * error. */
#ifndef KERATIN_SETTINGS_H
#define KERATIN_SETTINGS_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

typedef enum kt_data_format {
    KT_DEFAULT_FORMAT, /* the graph's image_data_format */
    KT_CHANNELS_LAST,
    KT_CHANNELS_FIRST
} kt_data_format;

/* The name of the backend: "keratin". */
KT_API const char *kt_backend(void);

/* The dtype that KT_DEFAULT_DTYPE stands for; KT_F32 at first. */
KT_API kt_dtype kt_floatx(const kt_graph *graph);

/* Sets floatx to one of the four float types. */
KT_API kt_status kt_set_floatx(kt_graph *graph, kt_dtype dtype);

/* The small number that keeps losses and optimizers away from zero; 1e-7 at first. */
KT_API double kt_epsilon(const kt_graph *graph);

/* Sets epsilon, which must be finite and not negative. */
KT_API kt_status kt_set_epsilon(kt_graph *graph, double epsilon);

/* The format that KT_DEFAULT_FORMAT stands for; KT_CHANNELS_LAST at first. */
KT_API kt_data_format kt_image_data_format(const kt_graph *graph);

/* Sets the format to KT_CHANNELS_LAST or KT_CHANNELS_FIRST. */
KT_API kt_status kt_set_image_data_format(kt_graph *graph, kt_data_format data_format);

/* Whether kt_eval runs in the training phase; false at first. A function has a phase of its own. */
KT_API bool kt_learning_phase(const kt_graph *graph);

/* Sets the phase of kt_eval: 0 to test, or 1 to train. */
KT_API kt_status kt_set_learning_phase(kt_graph *graph, int64_t value);

/* A bool scalar that is true in a function that trains. Gradient: none. */
KT_API kt_tensor *kt_learning_phase_tensor(kt_graph *graph);

typedef struct kt_phase_options {
    size_t size;
    kt_optional training; /* decides now; default: the function that computes the result decides */
} kt_phase_options;
#define KT_PHASE(...) KT_OPTIONS(kt_phase_options, __VA_ARGS__)

/* `x` when training, and otherwise `alt`, of the same type. A function holds only the side that it
 * takes. Gradient: yes. */
KT_API kt_tensor *kt_in_train_phase(kt_tensor *x, kt_tensor *alt, const kt_phase_options *options);

/* `x` when testing, and otherwise `alt`. Gradient: yes. */
KT_API kt_tensor *kt_in_test_phase(kt_tensor *x, kt_tensor *alt, const kt_phase_options *options);

/* For kt_result_type: a Python int or float, which takes its width from the other operands. */
enum { KT_WEAK_INT = -1, KT_WEAK_FLOAT = -2 };

/* The dtype that Keras 3 promotes `dtypes` to, with 64-bit types kept wide. Each is a kt_dtype,
 * KT_WEAK_INT or KT_WEAK_FLOAT, and none at all give floatx. KT_DEFAULT_DTYPE after an error. */
KT_API kt_dtype kt_result_type(kt_graph *graph, kt_ints dtypes);

/* The dtype with a Keras name such as "float32"; floatx for NULL. KT_DEFAULT_DTYPE after an error.
 */
KT_API kt_dtype kt_standardize_dtype(kt_graph *graph, const char *name);

/* Checks that `shape` could be a tensor's, and returns a copy that lives as long as the graph. */
KT_API kt_ints kt_standardize_shape(kt_graph *graph, kt_ints shape);

/* The format named "channels_last" or "channels_first", in any case; the graph's for NULL.
 * KT_DEFAULT_FORMAT after an error. */
KT_API kt_data_format kt_standardize_data_format(kt_graph *graph, const char *name);

/* Whether `dtype` is f16, bf16, f32 or f64. */
KT_API bool kt_is_float_dtype(kt_dtype dtype);

/* Whether `dtype` is a signed or an unsigned integer. Bool is neither. */
KT_API bool kt_is_int_dtype(kt_dtype dtype);

/* Opens a name scope, which shows in names, errors and profiles: "outer/inner/w". A second scope
 * "a" in the same place is named "a_1". */
KT_API kt_status kt_push_name_scope(kt_graph *graph, const char *name);

/* Closes the innermost name scope. */
KT_API kt_status kt_pop_name_scope(kt_graph *graph);

/* The path of the open name scopes, or "". It lives as long as the graph. */
KT_API const char *kt_name_scope(const kt_graph *graph);

/* Counts the calls with this prefix, from 1. NULL is the empty prefix. 0 after an error. */
KT_API int64_t kt_get_uid(kt_graph *graph, const char *prefix);

/* Restarts every count of kt_get_uid. */
KT_API void kt_reset_uids(kt_graph *graph);

/* Opens a device scope. The one device is "cpu", or "cpu:0"; any other is an error. */
KT_API kt_status kt_push_device_scope(kt_graph *graph, const char *device);

/* Closes the innermost device scope. */
KT_API kt_status kt_pop_device_scope(kt_graph *graph);

/* Opens a scope in which ops read each of `variables` as the tensor at its place in `values`, and
 * the others as usual. An update changes what later ops in the scope read, and never the store. A
 * scope does not inherit the mapping of one around it. */
KT_API kt_status kt_push_stateless_scope(kt_graph *graph, kt_list variables, kt_list values);

/* The variables that a stateless scope updated, and the last value of each. */
typedef struct kt_collected_updates {
    kt_list variables;
    kt_list values;
} kt_collected_updates;

/* Closes the innermost stateless scope, and returns the updates made in it. */
KT_API kt_collected_updates kt_pop_stateless_scope(kt_graph *graph);

/* Whether a stateless scope is open. */
KT_API bool kt_in_stateless_scope(const kt_graph *graph);

/* Opens a scope in which ops read float variables as the float type `dtype`; KT_DEFAULT_DTYPE turns
 * that off. Gradients and updates keep the variable's own dtype. */
KT_API kt_status kt_push_autocast_scope(kt_graph *graph, kt_dtype dtype);

/* Closes the innermost autocast scope. */
KT_API kt_status kt_pop_autocast_scope(kt_graph *graph);

/* The dtype that float variables are read as, or KT_DEFAULT_DTYPE if each keeps its own. */
KT_API kt_dtype kt_autocast_dtype(const kt_graph *graph);

/* Attaches a mask to `x`, or removes it if `mask` is NULL. Ops neither read nor pass it on. */
KT_API kt_status kt_set_keras_mask(kt_tensor *x, kt_tensor *mask);

/* The mask attached to `x`, or NULL. */
KT_API kt_tensor *kt_get_keras_mask(const kt_tensor *x);

KT_END_DECLS
#endif

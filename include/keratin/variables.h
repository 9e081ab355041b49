/* Placeholders, constants, variables and their updates, and questions about a tensor.
 *
 * A name is put under the name scope, and gets a suffix ("w_1") if the graph already uses it. A
 * NULL name is generated. `data` is dense and row-major, in the tensor's dtype, and is copied. */
#ifndef KERATIN_VARIABLES_H
#define KERATIN_VARIABLES_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

/* An input of functions. Its sizes may be open. Gradient: none. */
KT_API kt_tensor *kt_placeholder(kt_graph *graph, const char *name, kt_dtype dtype, kt_ints shape);

/* A tensor with fixed elements. Gradient: none. */
KT_API kt_tensor *kt_constant(kt_graph *graph, kt_dtype dtype, kt_ints shape, const void *data);

/* A number as a scalar. An integer or bool dtype must hold it exactly. Gradient: none. */
KT_API kt_tensor *kt_scalar(kt_graph *graph, kt_dtype dtype, double value);

/* A number as a scalar of the dtype that ops read `x` as. Gradient: none. */
KT_API kt_tensor *kt_scalar_like(kt_tensor *x, double value);

/* A tensor, not a variable, with `value` everywhere. Its sizes may be open. Gradient: none. */
KT_API kt_tensor *kt_full(kt_graph *graph, kt_dtype dtype, kt_ints shape, double value);

/* Zeros in the shape of `x`. KT_DEFAULT_DTYPE is the dtype of `x`. Gradient: none. */
KT_API kt_tensor *kt_zeros_like(kt_tensor *x, kt_dtype dtype);

/* Ones in the shape of `x`. KT_DEFAULT_DTYPE is the dtype of `x`. Gradient: none. */
KT_API kt_tensor *kt_ones_like(kt_tensor *x, kt_dtype dtype);

typedef struct kt_arange_options {
    size_t size;
    kt_optional stop; /* default: count from 0 up to `start` */
    kt_optional step; /* default: 1 */
    kt_dtype dtype;   /* default: KT_I32, or floatx if an argument is not whole */
    int32_t reserved;
} kt_arange_options;
#define KT_ARANGE(...) KT_OPTIONS(kt_arange_options, __VA_ARGS__)

/* start, start + step, ... short of stop. Gradient: none. */
KT_API kt_tensor *kt_arange(kt_graph *graph, double start, const kt_arange_options *options);

/* Maps the value that an optimizer proposes for a variable to the one that it gets. */
typedef kt_tensor *kt_constraint(void *user, kt_tensor *value);

typedef struct kt_variable_options {
    size_t size;
    int32_t non_trainable; /* non-zero: optimizers leave it alone */
    int32_t no_autocast;   /* non-zero: it keeps its dtype in an autocast scope */
    kt_constraint *constraint;
    void *constraint_user;
    int64_t is_learning_rate; /* non-zero: an object gets NAME_set_learning_rate for this scalar, as
                                 it does for one whose name ends in "/learning_rate" */
} kt_variable_options;
#define KT_VARIABLE(...) KT_OPTIONS(kt_variable_options, __VA_ARGS__)

/* A variable that starts as `data`, or as zeros if that is NULL. If it is given a name that the
 * store already has, it takes that value instead, which must be of its type. Gradient: none. */
KT_API kt_tensor *kt_variable(kt_graph *graph, const char *name, kt_dtype dtype, kt_ints shape,
                              const void *data, const kt_variable_options *options);

/* A variable that starts as the value that `value` has now. Gradient: none. */
KT_API kt_tensor *kt_variable_from(const char *name, kt_tensor *value,
                                   const kt_variable_options *options);

/* A variable that starts as zeros. Gradient: none. */
KT_API kt_tensor *kt_zeros(kt_graph *graph, const char *name, kt_dtype dtype, kt_ints shape);

/* A variable that starts as ones. Gradient: none. */
KT_API kt_tensor *kt_ones(kt_graph *graph, const char *name, kt_dtype dtype, kt_ints shape);

/* A variable that starts as the identity matrix. Gradient: none. */
KT_API kt_tensor *kt_eye(kt_graph *graph, const char *name, kt_dtype dtype, int64_t size);

/* Whether `x` is a variable. */
KT_API bool kt_is_variable(const kt_tensor *x);

/* Whether `x` is a variable that optimizers may change. */
KT_API bool kt_is_trainable(const kt_tensor *x);

/* Freezes or thaws a variable, for the optimizers that are built later. */
KT_API kt_status kt_set_trainable(kt_tensor *variable, bool trainable);

/* The graph's trainable variables, oldest first. */
KT_API kt_list kt_trainable_variables(kt_graph *graph);

/* The variable named `path`, and those in the scope of that path, oldest first. It is an error if
 * there are none. */
KT_API kt_list kt_variables_under(kt_graph *graph, const char *path);

/* For each variable "w", a new one "name/w" that starts as its present value and is not trainable:
 * for a target network, or an average of the weights. */
KT_API kt_list kt_copy_variables(const char *name, kt_list variables);

/* Copies out a variable's stored value, or evaluates any other tensor. `bytes` must be its size. */
KT_API kt_status kt_get_value(kt_tensor *x, void *data, size_t bytes);

/* Overwrites a variable's stored value now. `bytes` must be its size. */
KT_API kt_status kt_set_value(kt_tensor *variable, const void *data, size_t bytes);

/* Returns `value`, and stores it in the variable at the end of each call that computes the result
 * or lists it among its updates. A stateless scope collects it instead. Gradient: by value. */
KT_API kt_tensor *kt_update(kt_tensor *variable, kt_tensor *value);

/* An update to variable + increment. Gradient: yes. */
KT_API kt_tensor *kt_update_add(kt_tensor *variable, kt_tensor *increment);

/* An update to variable - decrement. Gradient: yes. */
KT_API kt_tensor *kt_update_sub(kt_tensor *variable, kt_tensor *decrement);

/* An update to variable * momentum + value * (1 - momentum). Gradient: yes. */
KT_API kt_tensor *kt_moving_average_update(kt_tensor *variable, kt_tensor *value, double momentum);

/* A kt_moving_average_update of each variable by the value at its place. A momentum of 0 copies
 * the values, and integers are always copied. */
KT_API kt_list kt_moving_average_updates(kt_list variables, kt_list values, double momentum);

/* One list after the other, such as the updates of an optimizer and of an average. */
KT_API kt_list kt_list_join(kt_list first, kt_list second);

/* Whether `x` is a placeholder, or is computed from one. */
KT_API bool kt_is_keras_tensor(kt_tensor *x);

/* The size of one axis, open or not. A negative axis counts from the end. 1 after an error. */
KT_API kt_dim kt_axis_size(kt_tensor *x, int64_t axis);

/* The sizes of `x`, with -1 for each open one. They live as long as the graph. */
KT_API kt_ints kt_int_shape(kt_tensor *x);

/* The same as kt_int_shape. */
KT_API kt_ints kt_get_variable_shape(kt_tensor *x);

/* The rank of `x`; -1 if it is NULL or comes from a failed op. */
KT_API int64_t kt_ndim(const kt_tensor *x);

/* The number of elements. An open size is an error, which gives -1. */
KT_API int64_t kt_count_params(kt_tensor *x);

/* The sizes of `x` as an int32 vector. Gradient: none. */
KT_API kt_tensor *kt_shape(kt_tensor *x);

/* A size, open or not, as a scalar. KT_DEFAULT_DTYPE is KT_I32. Gradient: none. */
KT_API kt_tensor *kt_dim_tensor(kt_graph *graph, kt_dtype dtype, kt_dim size);

/* A new tensor with the value of `x`. Gradient: yes. */
KT_API kt_tensor *kt_identity(kt_tensor *x);

typedef struct kt_print_options {
    size_t size;
    const char *message;
    kt_optional summarize; /* the elements at each end of each axis, or -1 for all; default: 3 */
} kt_print_options;
#define KT_PRINT(...) KT_OPTIONS(kt_print_options, __VA_ARGS__)

/* Returns `x`, and prints it on stdout in each call that computes the result. Gradient: yes. */
KT_API kt_tensor *kt_print_tensor(kt_tensor *x, const kt_print_options *options);

/* Returns `x`. A call that computes the result fails with KT_ERROR_CHECK and `message` unless all
 * of the bool `condition` is true. Gradient: by x. */
KT_API kt_tensor *kt_assert(kt_tensor *x, kt_tensor *condition, const char *message);

/* Returns `x`. A call that computes the result fails on entry, with KT_ERROR_SIZE and `message`, if
 * `size` is above `limit`. The graph fails if that is known sooner. Gradient: by x. */
KT_API kt_tensor *kt_assert_size(kt_tensor *x, kt_dim size, kt_dim limit, const char *message);

KT_END_DECLS
#endif

/* What the rules of ai.onnx.ml share. Their models keep all their numbers in attributes. */
#ifndef ONNX_OPS_ML_H
#define ONNX_OPS_ML_H

#include "onnx/ops/rules.h"

/* A list of any integers; empty if it is left out. They are numbers, and never sizes. */
kt_ints ml_integers(node *n, const char *name);

/* The floats of `name` or of the tensor `name`_as_tensor; empty if there is neither. */
reals ml_reals(node *n, const char *name);

/* The elements of an attribute that is a tensor; empty if it is left out. */
reals ml_tensor(node *n, const char *name);

kt_tensor *ml_vector(const node *n, reals numbers, kt_dtype dtype);
kt_tensor *ml_integer_vector(const node *n, kt_ints numbers);

/* The first input as [rows, features]. A vector is one row. */
kt_tensor *ml_rows(const node *n, kt_dtype dtype);

/* Refuses an attribute that holds strings. */
void ml_refuse_strings(const node *n, const char *name);

/* In the order of their numbers in TreeEnsemble. */
typedef enum { AS_THEY_ARE, SOFTMAX, LOGISTIC, SOFTMAX_ZERO, PROBIT } post_transform;

post_transform ml_read_transform(node *n);

/* Scores are [rows, classes]. */
kt_tensor *ml_transformed(kt_tensor *scores, post_transform transform);

/* The scores of two classes, from a column of the second's: a probability, or else a margin. */
kt_tensor *ml_both_classes(kt_tensor *second, bool is_probability);

/* A classifier's labels, as a vector. */
kt_tensor *ml_labels(node *n, const char *name);

/* For each row, the label of the first greatest score. */
kt_tensor *ml_best_label(kt_tensor *labels, kt_tensor *scores);

#endif

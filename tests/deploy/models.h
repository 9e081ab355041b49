/* The graphs that the tests of deployment compile. */
#ifndef TESTS_DEPLOY_MODELS_H
#define TESTS_DEPLOY_MODELS_H

#include <keratin/keratin.h>

enum { MAX_ROWS = 64, FEATURES = 48, OUTPUTS = 40 };

/* apply(x) -> x * scale + offset, on scalars. */
kt_graph *affine_graph(double scale, double offset);

/* predict(rows, x) -> two dense layers; train(rows, x) -> the loss, with a step of SGD. */
kt_graph *dense_graph(void);

/* Functions that between them use most kinds of kernel and every float type. */
kt_graph *varied_graph(void);

/* Casts to each narrower dtype, of rows that are one element longer than a vector. */
kt_graph *narrowing_graph(void);

/* apply(x) -> the product of unsigned bytes with a matrix of signed ones. */
kt_graph *bytes_graph(void);

/* apply(rows, columns, x) -> a padded 3x3 convolution of an image of any size. */
kt_graph *open_image_graph(void);

/* Functions whose tensors and sizes have names that C cannot take as they are. */
kt_graph *awkward_graph(void);

#endif

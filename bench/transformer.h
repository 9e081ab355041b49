/* The benchmark's transformer. */
#ifndef BENCH_TRANSFORMER_H
#define BENCH_TRANSFORMER_H

#include <keratin/keratin.h>

/* Self-attention and then a GELU network on (batch, tokens, width), each pre-norm and residual. */
kt_tensor *transformer_block(const char *name, kt_tensor *x, int64_t heads, int64_t hidden_units);

#endif

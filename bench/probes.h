/* Workloads that look for cliffs: at odd sizes, and as a model grows. */
#ifndef BENCH_PROBES_H
#define BENCH_PROBES_H

#include "workloads.h"

/* One model at two sizes. The name of the small one says what grows. */
typedef struct {
    workload small, large;
} growth;

/* Each returns NULL past the last. */
KT_API const workload *sweep_at(size_t index);
KT_API const growth *growth_at(size_t index);

#endif

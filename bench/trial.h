/* A workload with its data, ready to compile and to time. Any failure ends the program. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "workloads.h"

typedef struct trial trial;

/* The variables go in `store`, where any that it has keep their values. It may be NULL. */
KT_API trial *trial_new(const workload *w, kt_store *store, bool dropout);

/* A trial of an ONNX model with one output. Its inputs start as zeros. */
KT_API trial *trial_import(const char *path, const kt_pin *pins, size_t pin_count);

KT_API void trial_free(trial *t);

/* One of the first three inputs, which is NULL if the step has fewer. */
KT_API const kt_array *trial_input(const trial *t, size_t index);

/* What the last step returned. */
KT_API const kt_array *trial_output(const trial *t);

/* Each module starts from the graph's initial values, in variables of its own. */
KT_API kt_module *trial_compile(const trial *t, int32_t threads, bool profile, double *seconds);

/* The same for one thread, under a memory budget. */
KT_API kt_module *trial_compile_within(const trial *t, int64_t memory_budget);

/* The mean seconds of `steps` calls. */
KT_API double trial_time(const trial *t, kt_module *module, int64_t steps);

/* How long kt_jit takes on a workload. */
KT_API double trial_compile_seconds(const workload *w);

#endif

/* A workload with its data, ready to compile and to time. Any failure ends the program. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "workloads.h"

typedef struct trial trial;

/* The variables go in `store`, where any that it has keep their values. It may be NULL. */
KT_API trial *trial_new(const workload *w, kt_store *store, bool dropout);

/* A named size of an ONNX model. With a maximum it stays open, and otherwise it is pinned. */
typedef struct {
    const char *name;
    int64_t value, maximum;
} trial_size;

/* The exit status if the importer refuses a model. */
enum { TRIAL_REFUSED = 3 };

/* A trial of an ONNX model, whose inputs start as zeros. A decoder's inputs "past_key_values.*" and
 * outputs "present.*" become a cache, which follows the other inputs and has its maximum size. */
KT_API trial *trial_import(const char *path, const trial_size *sizes, size_t size_count,
                           bool is_decoder);

KT_API void trial_free(trial *t);

/* NULL past the last. */
KT_API const kt_array *trial_input(const trial *t, size_t index);

/* The first output of the last step. */
KT_API const kt_array *trial_output(const trial *t);

/* Sets those two compile options for later modules. `cpu` may be NULL. */
KT_API void trial_choose_code(trial *t, const char *cpu, bool fast_math);

/* Each module starts from the graph's initial values, in variables of its own. */
KT_API kt_module *trial_compile(const trial *t, int32_t threads, bool profile, double *seconds);

/* The same for one thread, under a memory budget. */
KT_API kt_module *trial_compile_within(const trial *t, int64_t memory_budget);

/* The same with a profile, for a host that runs the parallel loops itself. */
KT_API kt_module *trial_compile_hosted(const trial *t, int32_t workers, kt_parallel_for *run_loop,
                                       void *user);

KT_API void trial_step(const trial *t, kt_module *module);

/* The mean seconds of `steps` calls. */
KT_API double trial_time(const trial *t, kt_module *module, int64_t steps);

/* How long kt_jit takes on a workload. */
KT_API double trial_compile_seconds(const workload *w);

#endif

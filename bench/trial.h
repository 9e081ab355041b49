/* A workload with its data, ready to compile and to time. Any failure ends the program. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "workloads.h"

typedef struct {
    const workload *workload;
    kt_graph *graph;
    kt_array *inputs[2];
    kt_array *output;
} trial;

trial trial_new(const workload *w);
void trial_free(trial *t);

/* Each module starts from the graph's initial values, in variables of its own. */
kt_module *trial_compile(const trial *t, int32_t threads, bool profile, double *seconds);

/* The mean seconds of `steps` calls. */
double trial_time(const trial *t, kt_module *module, int64_t steps);

#endif

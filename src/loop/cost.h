/* Rough costs, in vector instructions, for the passes that come before a kernel has its tile. */
#ifndef LOOP_COST_H
#define LOOP_COST_H

#include "loop/kernel.h"
#include "target/target.h"

int op_cost(const target *cpu, ir_op op);

/* Whether the op's latency shows, unless other work fills the wait. */
static inline bool is_long_op(const target *cpu, ir_op op) {
    return op_cost(cpu, op) >= cpu->costs->transcendental;
}

/* The share of the cores' time that so many equal tasks fill. */
static inline double busy_share(const target *cpu, int64_t tasks) {
    return (double)tasks / (double)round_up(tasks, cpu->cores);
}

/* Of the whole kernel, with full vectors. */
double kernel_work(const target *cpu, const kernel *k);

#endif

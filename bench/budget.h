/* What a memory budget costs: a deep transformer's training step, in less and less memory. */
#ifndef BENCH_BUDGET_H
#define BENCH_BUDGET_H

/* Prints the memory, the counted operations and the best time of `rounds`, for each budget. */
void report_budgets(long rounds);

#endif

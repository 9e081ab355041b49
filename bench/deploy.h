/* The timings that matter to a shipped model: open sizes against pinned ones, and denormals. */
#ifndef BENCH_DEPLOY_H
#define BENCH_DEPLOY_H

/* Prints each figure, as the best of `rounds`, beside its goal. */
void report_deployment(long rounds);

#endif

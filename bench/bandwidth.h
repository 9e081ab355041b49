/* How fast memory can be read. */
#ifndef BENCH_BANDWIDTH_H
#define BENCH_BANDWIDTH_H

#include <keratin/base.h>

/* Bytes a second, in the best of some sweeps over far more than a cache holds. 0 on failure. */
KT_API double measure_bandwidth(int32_t threads);

#endif

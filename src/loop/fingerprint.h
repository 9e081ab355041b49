/* Recognizing kernels that differ only in their buffers, so that they compile once. */
#ifndef LOOP_FINGERPRINT_H
#define LOOP_FINGERPRINT_H

#include "loop/kernel.h"

typedef VECTOR(int64_t) kernel_key;

/* Two kernels of a program have equal keys only if the same code serves both, given `buffers` and
 * `symbols` in order. `stand_ins` starts empty, and is kept from one call to the next. */
kernel_key kernel_fingerprint(const kernel *k, buffer_list buffers, dim_list symbols,
                              dim_list *stand_ins);

#endif

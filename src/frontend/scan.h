/* Building a scan piece by piece, in any order. */
#ifndef FRONTEND_SCAN_H
#define FRONTEND_SCAN_H

#include "frontend/lists.h"

/* The nodes made from scan_begin on belong to the body, if it needs them. */
typedef struct scan_builder {
    kt_graph *g;
    uint32_t first_id;
    kt_tensor *index;
    tensor_vector initial, carries, next;
    tensor_vector sequences, elements, outputs;
} scan_builder;

scan_builder scan_begin(kt_graph *g);

/* Each returns the tensor that stands for its argument in the body. */
kt_tensor *scan_add_carry(scan_builder *scan, kt_tensor *initial);
kt_tensor *scan_add_sequence(scan_builder *scan, kt_tensor *sequence);

/* The next values come in the order of the carries. */
void scan_add_next(scan_builder *scan, kt_tensor *value);
void scan_add_output(scan_builder *scan, kt_tensor *value);

/* The scan's tuple: the last carries, then the stacked outputs. */
kt_tensor *scan_end(scan_builder *scan, kt_dim length, bool reverse);

#endif

/* Windows that slide over spatial axes: what convolution, pooling and patches share. */
#ifndef FRONTEND_OPS_SLIDING_H
#define FRONTEND_OPS_SLIDING_H

#include "ir/graph.h"
#include "keratin/layers.h"

enum { MAX_SPATIAL_RANK = 3 };

typedef struct sliding {
    size_t rank;
    kt_dim size[MAX_SPATIAL_RANK]; /* without the padding */
    kt_dim before[MAX_SPATIAL_RANK], after[MAX_SPATIAL_RANK];
    int64_t window[MAX_SPATIAL_RANK], stride[MAX_SPATIAL_RANK], dilation[MAX_SPATIAL_RANK];
} sliding;

/* Checks the options, and works out the padding of the spatial `sizes`. */
sliding sliding_plan(kt_graph *g, kt_ints sizes, kt_ints window, const kt_conv_options *options);

bool sliding_has_padding(const sliding *plan);

/* [batch, spatial..., rest...] becomes [batch, positions..., window..., rest...]. */
kt_tensor *sliding_windows(const sliding *plan, kt_tensor *x, kt_tensor *fill);

/* The adjoint of sliding_windows. */
kt_tensor *sliding_fold(const sliding *plan, kt_tensor *windows);

/* The compositions work with channels last. These two convert at their edges. */
kt_tensor *to_channels_last(kt_tensor *x, kt_data_format from);
kt_tensor *from_channels_last(kt_tensor *x, kt_data_format to);

/* The sizes between the batch and the channels of a tensor with channels last. */
static inline kt_ints spatial_sizes(const kt_tensor *x) {
    return (kt_ints){MAX(x->type.rank - 2, 0), x->type.dims + 1};
}

#endif

/* Interpolation filters: the weight of an element in a value that is read near it. */
#ifndef FRONTEND_OPS_FILTER_H
#define FRONTEND_OPS_FILTER_H

#include "keratin/image.h"

typedef struct filter {
    kt_interpolation kind; /* never the default */
    int radius;            /* the weight is 0 from this distance on; 0 for KT_NEAREST */
    double cubic_coefficient;
} filter;

/* Checks a caller's options. */
filter filter_of(kt_graph *g, kt_interpolation kind, kt_optional cubic_coefficient);

/* `offset` is the element's position less the one that is read. Where the weight has a corner, its
 * gradient is that of moving the read position up. Not for KT_NEAREST. */
kt_tensor *filter_weight(filter f, kt_tensor *offset);

/* The same for the element `tap` places after the one at or before the read position, which is
 * `fraction` of the way to the next. The tap must be from 1 - radius to radius. */
kt_tensor *filter_tap_weight(filter f, int tap, kt_tensor *fraction);

#endif

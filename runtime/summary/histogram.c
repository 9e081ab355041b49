/* Counting a buffer's finite elements into equal buckets. */
#include "runtime/summary/internal.h"

#include <math.h>

#include "runtime/for_compiler.h"

static double element(const kt_buffer *values, int64_t i) {
    const void *data = values->data;
    switch (values->dtype) {
    case KT_I8: return ((const int8_t *)data)[i];
    case KT_I16: return ((const int16_t *)data)[i];
    case KT_I32: return ((const int32_t *)data)[i];
    case KT_I64: return (double)((const int64_t *)data)[i];
    case KT_U16: return ((const uint16_t *)data)[i];
    case KT_U32: return ((const uint32_t *)data)[i];
    case KT_U64: return (double)((const uint64_t *)data)[i];
    case KT_F16: return kt_rt_f16_to_f32(((const uint16_t *)data)[i]);
    case KT_BF16: return kt_rt_bf16_to_f32(((const uint16_t *)data)[i]);
    case KT_F32: return ((const float *)data)[i];
    case KT_F64: return ((const double *)data)[i];
    default: return ((const uint8_t *)data)[i];
    }
}

/* Negative if the buffer is not valid. */
static int64_t element_count(const kt_buffer *values) {
    if (!values || values->dtype < KT_BOOL || values->dtype > KT_F64 || values->rank < 0 ||
        values->rank > KT_MAX_RANK || (values->rank && !values->shape))
        return -1;
    int64_t count = 1;
    for (int32_t axis = 0; axis < values->rank; axis++) {
        int64_t size = values->shape[axis];
        if (size < 0 || (size && count > INT64_MAX / size)) return -1;
        count *= size;
    }
    return count && !values->data ? -1 : count;
}

static void measure(const kt_buffer *values, int64_t count, kt_rt_histogram *h) {
    for (int64_t i = 0; i < count; i++) {
        double x = element(values, i);
        if (!isfinite(x)) continue;
        if (h->count == 0 || x < h->least) h->least = x;
        if (h->count == 0 || x > h->greatest) h->greatest = x;
        h->count++;
        h->sum += x;
        h->sum_of_squares += x * x;
    }
}

bool kt_rt_histogram_of(const kt_buffer *values, kt_rt_histogram *histogram) {
    int64_t count = element_count(values);
    if (count < 0) return false;
    kt_rt_histogram h = {0};
    measure(values, count, &h);

    /* Everything is halved, since the range of two finite numbers can overflow. */
    double half_width = (h.greatest / 2 - h.least / 2) / KT_RT_MAX_BUCKETS;
    size_t last = half_width > 0 ? KT_RT_MAX_BUCKETS - 1 : 0;
    for (size_t i = 0; i < last; i++)
        h.right_edges[i] = 2 * (h.least / 2 + (double)(i + 1) * half_width);
    h.right_edges[last] = h.greatest;
    h.buckets = last + 1;
    for (int64_t i = 0; i < count; i++) {
        double x = element(values, i);
        if (!isfinite(x)) continue;
        size_t bucket = last ? (size_t)((x / 2 - h.least / 2) / half_width) : 0;
        h.counts[bucket < last ? bucket : last]++;
    }
    *histogram = h;
    return true;
}

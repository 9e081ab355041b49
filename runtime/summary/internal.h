/* What the files of libkeratin-summary share. */
#ifndef KERATIN_SUMMARY_INTERNAL_H
#define KERATIN_SUMMARY_INTERNAL_H

#include "keratin/summary.h"

/* histogram.c */
enum { KT_RT_MAX_BUCKETS = 30 };
typedef struct {
    double least, greatest, count, sum, sum_of_squares;
    size_t buckets;
    double right_edges[KT_RT_MAX_BUCKETS], counts[KT_RT_MAX_BUCKETS];
} kt_rt_histogram;

/* False if `values` is not a valid buffer. */
bool kt_rt_histogram_of(const kt_buffer *values, kt_rt_histogram *histogram);

/* event.c. An event as it lies in the file, with its length and checksums. */
typedef struct {
    size_t length;
    uint8_t bytes[KT_MAX_TAG_BYTES + sizeof(kt_rt_histogram) + 128];
} kt_rt_event;

/* Why TensorBoard could not take the tag, or NULL. */
const char *kt_rt_event_tag_fault(const char *tag);

void kt_rt_event_of_version(kt_rt_event *event);
void kt_rt_event_of_scalar(kt_rt_event *event, const char *tag, int64_t step, float value);
void kt_rt_event_of_histogram(kt_rt_event *event, const char *tag, int64_t step,
                              const kt_rt_histogram *histogram);

#endif

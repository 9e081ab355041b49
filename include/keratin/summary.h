/* libkeratin-summary: scalars and histograms for TensorBoard. It needs only libc, so it serves
 * beside an object file as well as beside the compiler. keratin.h does not include this header. */
#ifndef KERATIN_SUMMARY_H
#define KERATIN_SUMMARY_H

#include "keratin/runtime.h"

KT_BEGIN_DECLS

/* An event file. One thread at a time may write to it. */
typedef struct kt_summary kt_summary;

enum { KT_MAX_TAG_BYTES = 1024 };

/* Starts a new event file in `folder`, which is made if it is missing. TensorBoard shows each
 * folder as one run. Returns NULL on failure, with the reason in `error` unless that is NULL. */
KT_API kt_summary *kt_summary_open(const char *folder, kt_message *error);

/* Adds a point, rounded to float32, to the curve named `tag`, which is UTF-8. The point is in the
 * file when this returns, and a failure leaves the file as it was. `error` may be NULL. */
KT_API kt_status kt_summary_scalar(kt_summary *summary, const char *tag, int64_t step, double value,
                                   kt_message *error);

/* The same for a histogram of `values`, which have any dtype and shape: 30 equal buckets from the
 * least to the greatest. NaNs and infinities are not counted. */
KT_API kt_status kt_summary_histogram(kt_summary *summary, const char *tag, int64_t step,
                                      const kt_buffer *values, kt_message *error);

/* Closes the file. NULL is fine. */
KT_API void kt_summary_close(kt_summary *summary);

KT_END_DECLS
#endif

/* Connectionist temporal classification.
 *
 * Predictions are [batch, time, classes]. Unless stated otherwise, they are probabilities,
 * to each of which epsilon is added, and the last class is the blank. Lengths are [batch] or
 * [batch, 1]; they and labels may be floats. A length or a label that is out of range fails the
 * call. */
#ifndef KERATIN_CTC_H
#define KERATIN_CTC_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

/* The negated log probability of each row of `y_true`, as [batch, 1], with each step's
 * probabilities rescaled to sum to 1. A label may not be longer than its input; one that just lacks
 * room for blanks costs infinity, with a gradient of 0. Unlike Keras 2, a label may be empty.
 * Gradient: by y_pred. */
KT_API kt_tensor *kt_ctc_batch_cost(kt_tensor *y_true, kt_tensor *y_pred, kt_tensor *input_length,
                                    kt_tensor *label_length);

typedef struct kt_ctc_loss_options {
    size_t size;
    int64_t mask_index; /* the blank's class, from the end if negative; default: 0 */
} kt_ctc_loss_options;
#define KT_CTC_LOSS(...) KT_OPTIONS(kt_ctc_loss_options, __VA_ARGS__)

/* The same cost as Keras 3 has it: from logits, as [batch], and by default with class 0 as the
 * blank. Any label that does not fit its input costs infinity. Gradient: by output. */
KT_API kt_tensor *kt_ctc_loss(kt_tensor *target, kt_tensor *output, kt_tensor *target_length,
                              kt_tensor *output_length, const kt_ctc_loss_options *options);

typedef struct kt_ctc_decode_options {
    size_t size;
    int64_t beam_search;   /* non-zero: Keras's greedy=False */
    int64_t beam_width;    /* default: 100 */
    int64_t top_paths;     /* of a beam search; default: 1 */
    int64_t keep_repeated; /* non-zero: a beam search gives `a a` for `a _ a`, as greedy does */
    int64_t every_step;  /* non-zero: a greedy search drops the blanks, but gives `a a` for `a a` */
    int64_t from_logits; /* non-zero: `y_pred` holds logits, which a greedy score just sums */
    kt_optional mask_index; /* the blank's class, from the end if negative; default: the last */
} kt_ctc_decode_options;
#define KT_CTC_DECODE(...) KT_OPTIONS(kt_ctc_decode_options, __VA_ARGS__)

typedef struct kt_ctc_decode_result {
    kt_list paths;     /* the best first; each is i64 [batch, time], padded with -1 */
    kt_tensor *scores; /* [batch, paths] */
} kt_ctc_decode_result;

/* The likeliest labels. A greedy score is the negated log probability of one alignment. A beam's is
 * the log probability of the label, after rescaling, or -infinity if there are too few labels.
 * As in Keras 2, a beam search then merges equal neighbours, even across a blank; set keep_repeated
 * for the label that the score belongs to. Gradient: none. */
KT_API kt_ctc_decode_result kt_ctc_decode(kt_tensor *y_pred, kt_tensor *input_length,
                                          const kt_ctc_decode_options *options);

KT_END_DECLS
#endif

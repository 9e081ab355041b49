/* Attention, and rotary positions.
 *
 * Queries, keys and values are [batch, steps, heads, depth], or [batch, heads, steps, depth] with
 * `heads_first`. The batch and the steps may be open. */
#ifndef KERATIN_ATTENTION_H
#define KERATIN_ATTENTION_H

#include "keratin/graph.h"

KT_BEGIN_DECLS

/* Key j stands at position j, and query i at query_offset + i. A query sees the keys that nothing
 * here hides. */
typedef struct kt_attention_options {
    size_t size;
    kt_tensor *bias;   /* added to the scores; broadcasts to [batch, heads, queries, keys] */
    kt_tensor *mask;   /* broadcasts likewise; a zero hides the key, as a bias of -infinity does */
    kt_optional scale; /* of the products; default: 1 / sqrt(depth) */
    int64_t is_causal; /* non-zero: a query sees no key after its position */
    double soft_cap;   /* non-zero: before the bias, a score s becomes cap * tanh(s / cap) */
    kt_optional left_window;  /* a query sees at most this many keys before its position */
    kt_optional right_window; /* and this many after it */
    kt_tensor *query_offset;  /* integers, a scalar or [batch]: the steps already in a cache */
    kt_tensor *key_lengths;   /* likewise: the keys from this position on are hidden */
    int64_t zero_if_no_key;   /* non-zero: a query that sees no key gets zeros, not the mean */
    int64_t heads_first;
    double rotary_base;   /* non-zero: queries and keys first go through kt_rotary_embedding */
    int64_t rotary_depth; /* as in kt_rotary_options */
    int64_t rotary_interleaved; /* likewise */
} kt_attention_options;
#define KT_ATTENTION(...) KT_OPTIONS(kt_attention_options, __VA_ARGS__)

/* Mixes the values by the softmax of the products of a query with the keys. With g times as many
 * query heads, each g neighbours share a head of the keys and values. By default, a query that sees
 * no key gets the mean of the values. Gradient: yes. */
KT_API kt_tensor *kt_dot_product_attention(kt_tensor *query, kt_tensor *key, kt_tensor *value,
                                           const kt_attention_options *options);

/* What attention takes the softmax of, as [batch, heads, queries, keys]. A hidden key has
 * -infinity. Gradient: yes. */
KT_API kt_tensor *kt_attention_scores(kt_tensor *query, kt_tensor *key,
                                      const kt_attention_options *options);

/* What attention mixes the values by, as [batch, heads, queries, keys]. A weight below 2^-63 of
 * the greatest (2^-511 in f64) is 0. Gradient: yes. */
KT_API kt_tensor *kt_attention_weights(kt_tensor *query, kt_tensor *key,
                                       const kt_attention_options *options);

typedef struct kt_rotary_options {
    size_t size;
    kt_tensor *positions; /* [steps] or [batch, steps]; default: 0, 1, 2... */
    kt_optional base;     /* pair i turns by position / base^(i / pairs); default: 10,000 */
    /* In place of a base, the cosines and sines of the angles. With `positions` they are tables of
     * [positions, pairs]. Without, they broadcast to [batch, steps, pairs]. */
    kt_tensor *cos;
    kt_tensor *sin;
    int64_t rotary_depth; /* just this many features turn, the first ones; default: all */
    int64_t interleaved;  /* non-zero: a pair is two neighbours, not one from each half */
    int64_t heads_first;
} kt_rotary_options;
#define KT_ROTARY(...) KT_OPTIONS(kt_rotary_options, __VA_ARGS__)

/* Turns each pair of features by an angle that grows with the position. The product of a query and
 * a key then depends on how far apart they are. Gradient: yes. */
KT_API kt_tensor *kt_rotary_embedding(kt_tensor *x, const kt_rotary_options *options);

KT_END_DECLS
#endif

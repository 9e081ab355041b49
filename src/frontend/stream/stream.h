/* Streaming: rebuilding a computation over whole sequences for one block of time steps.
 *
 *   %1 = pad %x before=[0,8,0]             %ring' = scatter %ring, (position + iota) % size, %x
 *   %2 = windows %1 window=3 dilation=4    %1 = gather %ring', the three taps of each step
 *   %3 = dot %2, %w                        %2 = windows %1 window=3 stride=3
 *                                          %3 = dot %2, %w
 *
 * Each tensor that depends on a sequence becomes a flow. Most ops treat the steps alike, and are
 * only rebuilt for a shorter axis. The others keep what they need of the past in states. */
#ifndef FRONTEND_STREAM_STREAM_H
#define FRONTEND_STREAM_STREAM_H

#include "frontend/formula.h"
#include "frontend/lists.h"

/* A flow has `up` steps for every `down` steps of the sequences. In lowest terms. */
typedef struct {
    int64_t up, down;
} stream_rate;

/* A tensor with a time axis, as one call sees it. Padding on the left makes a tensor's steps known
 * early, so the block holds those from `lead + position` on. Windows use that lead up, and an op
 * that needs more than there is looks ahead. */
typedef struct {
    kt_tensor *block;
    kt_tensor *prefix; /* the first `lead` steps, which no sequence affects; NULL if none */
    int64_t lead;
    int axis;
    kt_dim rows; /* how many sequences a reshape has laid end to end along the axis; usually 1 */
    stream_rate rate;
} flow;

/* The latest steps of a flow. Step t is at t modulo the size. */
typedef struct {
    const kt_tensor *block;
    int axis;
    kt_tensor *steps; /* with this call's block written */
} ring_buffer;

typedef struct {
    kt_graph *g;
    arena *scratch;
    kt_dim block;
    kt_dim length;                /* of the first sequence */
    VECTOR(kt_dim) named_lengths; /* of all the sequences */
    kt_tensor *position;          /* a state: the steps of the sequences before this call */
    tensor_vector states, next_states;
    VECTOR(ring_buffer) rings;
    map flows;       /* by the tensor over whole sequences */
    map uses_length; /* the tensors that are no flows, but depend on a named length */
    map samples;
} streamer;

/* flows.c */

/* NULL if `x` depends on no sequence. */
const flow *stream_flow(const streamer *s, const kt_tensor *x);
void stream_set_flow(streamer *s, const kt_tensor *x, flow f);

/* Fails with "stream in 'SCOPE': OP reason". Returns the poison. */
kt_tensor *stream_refuse(const kt_tensor *node, const char *format, ...) PRINTF_LIKE(2);

/* Notes whether a node that reads no flow depends on a named length. */
void stream_note_length(streamer *s, const kt_tensor *node);
bool stream_region_uses_length(const streamer *s, const ir_region *region);

/* `x`, which is to be the same in every call. Fails if it depends on a sequence or its length. */
kt_tensor *stream_timeless(const streamer *s, const kt_tensor *user, kt_tensor *x);

/* An offset along the time axis as a number. Fails if it grows with the sequences. */
int64_t stream_offset(const streamer *s, const kt_tensor *user, kt_dim offset);

/* Whether two sizes are surely not the same, for long sequences. */
bool stream_sizes_differ(const streamer *s, kt_dim a, kt_dim b);

/* How many steps slices have cut off the end of `x`, which its flow goes on to give. */
int64_t stream_steps_cut(const streamer *s, const kt_tensor *x, const flow *f);

/* axes.c */

enum { AXIS_ABSENT = -1, AXIS_MIXED = -2 };

/* The axis of an operand whose element i is all that element i of the node's `axis` reads.
 * AXIS_ABSENT if each reads the whole operand alike, and AXIS_MIXED if neither holds. */
int stream_source_axis(const kt_tensor *node, size_t operand, int axis);

/* A copy of `node` over other operands, with `size` elements along `axis`. */
kt_tensor *stream_rebuild(const kt_tensor *node, kt_list operands, int axis, kt_dim size);

/* How a slice or windows move along an axis: step i reads start + i * stride + tap * dilation. */
typedef struct {
    int64_t start, stride, taps, dilation;
} stencil;
stencil stream_stencil(const streamer *s, const kt_tensor *node, int axis);

/* The steps that each of `steps` reads, one after the other. */
kt_tensor *stream_taps(stencil reach, kt_tensor *steps);

/* Rebuilds a slice or windows for `count` steps, over the operand's values at their taps. */
kt_tensor *stream_rebuild_on_taps(const kt_tensor *node, kt_tensor *taps, int axis, kt_dim count);

/* Rebuilds a pad without what it adds along `axis`. */
kt_tensor *stream_pad_other_axes(const kt_tensor *pad, kt_tensor *x, int axis);

/* A vector, shaped to broadcast along `axis` of `like`. */
kt_tensor *stream_along(kt_tensor *vector, const kt_tensor *like, int axis);

/* sample.c */

/* The values at `count` steps of a tensor that depends on no sequence, such as a broadcast bias or
 * a function of the step's number. `steps` may be NULL if the tensor is the same at each. */
kt_tensor *stream_sample(streamer *s, kt_tensor *x, int axis, kt_tensor *steps, kt_dim count);

/* Whether `x` is plainly the same all along `axis`. Padding is, and the rules keep a prefix so by
 * computing one step and stretching it. Otherwise it would cost by its length. */
bool stream_is_steady(const kt_tensor *x, int axis);
kt_tensor *stream_stretch(kt_tensor *step, int axis, kt_dim count);

/* history.c */

/* The steps of one call, and of all earlier ones, at this rate. */
kt_dim stream_count(const streamer *s, stream_rate rate);
kt_tensor *stream_position(const streamer *s, stream_rate rate);

/* The numbers from 0 up, and those of the steps in a block of `f`. */
kt_tensor *stream_first_steps(const streamer *s, kt_dim count);
kt_tensor *stream_steps(const streamer *s, const flow *f);

/* A new state, and what it stands for: `initial` until the stream has begun. The states get their
 * next values in the order of their making. */
kt_tensor *stream_carry(streamer *s, kt_tensor *initial, const char *name);
void stream_carry_on(streamer *s, kt_tensor *next);

/* The values of the prefix of `f` at `steps`. */
kt_tensor *stream_read_prefix(streamer *s, const flow *f, kt_tensor *steps);

/* The values of `f` at `steps`, which lie in its block or at most `history` steps before. */
kt_tensor *stream_read(streamer *s, const flow *f, kt_tensor *steps, int64_t history);

/* The same tensor with a smaller lead. */
flow stream_delay(streamer *s, flow f, int64_t lead);

/* rules.c */

/* Gives a node its flow. Input `at` is the first that has one. */
void stream_node(streamer *s, const kt_tensor *node, size_t at);

#endif

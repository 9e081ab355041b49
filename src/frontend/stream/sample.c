/* Tensors that meet a flow along its time axis, but depend on no sequence. They are computed at the
 * steps that are asked for, by sinking a gather down to their broadcasts and iotas. */
#include "frontend/stream/stream.h"

enum { MOST_DEPTH = 256 };

typedef struct {
    kt_tensor *x;
    int64_t axis;
    kt_tensor *steps;
    kt_dim count;
} request;

static kt_tensor *sample(streamer *s, request r, int depth);

static bool is_moved_by_stencil(const kt_tensor *x, int64_t axis) {
    if (x->op != OP_windows) return x->op == OP_slice;
    return axis < ir_single(x->windows.axis) + (int64_t)x->windows.window.count;
}

static bool is_padded_on_the_left(const kt_tensor *x, int64_t axis) {
    return x->op == OP_pad && !x->pad.after.items[axis] && !x->pad.between.items[axis];
}

static kt_tensor *sample_stencil(streamer *s, request r, int depth) {
    kt_tensor *taps = stream_taps(stream_stencil(s, r.x, (int)r.axis), r.steps);
    request source = {ir_input(r.x, 0), r.axis, taps, taps->type.dims[0]};
    return stream_rebuild_on_taps(r.x, sample(s, source, depth), (int)r.axis, r.count);
}

static kt_tensor *sample_pad(streamer *s, request r, int depth) {
    int axis = (int)r.axis;
    kt_tensor *steps = plus(r.steps, (double)-stream_offset(s, r.x, r.x->pad.before.items[axis]));
    kt_tensor *first = ir_number_like(steps, 0), *is_padding = ir_binary(OP_less, steps, first);
    request source = {ir_input(r.x, 0), axis, ir_binary(OP_max, steps, first), r.count};
    kt_tensor *inner = sample(s, source, depth);
    return ir_select(stream_along(is_padding, r.x, axis), stream_timeless(s, r.x, ir_input(r.x, 1)),
                     stream_pad_other_axes(r.x, inner, axis));
}

/* A check of each element judges the steps that are asked for, so that a stream which outruns a
 * table fails. Another verdict is the same in every call. */
static kt_tensor *sample_verdict(streamer *s, request r, kt_tensor *verdict, int depth) {
    if (verdict->op != OP_reduce) return stream_timeless(s, r.x, verdict);
    ir_type judged = ir_input(verdict, 0)->type;
    judged.dtype = r.x->type.dtype;
    if (!ir_type_equal(&judged, &r.x->type)) return stream_timeless(s, r.x, verdict);
    r.x = ir_input(verdict, 0);
    return ir_reduce((ir_op)ir_single(verdict->reduce.combiner), sample(s, r, depth),
                     verdict->reduce.axes);
}

static kt_tensor *sample_operands(streamer *s, request r, int depth) {
    kt_tensor **operands = NEW_ARRAY(s->scratch, kt_tensor *, r.x->operand_count);
    for (size_t i = 0; i < r.x->operand_count; i++) {
        kt_tensor *operand = ir_input(r.x, i);
        int source = stream_source_axis(r.x, i, (int)r.axis);
        if (source != AXIS_ABSENT)
            operands[i] = sample(s, (request){operand, source, r.steps, r.count}, depth);
        else if (r.x->op == OP_check)
            operands[i] = sample_verdict(s, r, operand, depth);
        else
            operands[i] = stream_timeless(s, r.x, operand);
    }
    return stream_rebuild(r.x, (kt_list){r.x->operand_count, operands}, (int)r.axis, r.count);
}

static kt_tensor *compute(streamer *s, request r, int depth) {
    kt_tensor *x = r.x;
    int axis = (int)r.axis;
    ir_type type = x->type;
    type.dims[axis] = r.count;
    kt_ints shape = {type.rank, type.dims};

    scalar value;
    if (ir_is_uniform(x, &value)) return ir_broadcast(ir_scalar(s->g, type.dtype, value), shape);
    if (x->op == OP_iota && ir_single(x->iota.axis) != axis)
        return stream_rebuild(x, KT_NO_TENSORS, axis, r.count);
    if (stream_source_axis(x, 0, axis) != AXIS_MIXED) return sample_operands(s, r, depth);
    if (r.steps && x->op == OP_iota)
        return ir_broadcast(stream_along(ir_cast(r.steps, type.dtype), x, axis), shape);
    if (r.steps && is_moved_by_stencil(x, axis)) return sample_stencil(s, r, depth);
    if (r.steps && is_padded_on_the_left(x, axis)) return sample_pad(s, r, depth);
    return stream_refuse(x, "gives %s, which has values for one length of sequence, and no more",
                         ir_describe(SHORT_TEXT(256), x));
}

static kt_tensor *sample(streamer *s, request r, int depth) {
    if (depth == MOST_DEPTH)
        stream_refuse(r.x, "is under more than %d ops that read no sequence", MOST_DEPTH);
    if (ir_failed(s->g)) return &s->g->poison;
    kt_tensor *values = map_get(&s->samples, &r, sizeof r);
    if (!values) {
        values = compute(s, r, depth + 1);
        map_put(s->scratch, &s->samples, &r, sizeof r, values);
    }
    return values;
}

kt_tensor *stream_sample(streamer *s, kt_tensor *x, int axis, kt_tensor *steps, kt_dim count) {
    return sample(s, (request){x, axis, steps, count}, 0);
}

bool stream_is_steady(const kt_tensor *x, int axis) {
    scalar value;
    return ir_is_uniform(x, &value) ||
           (x->op == OP_broadcast && stream_source_axis(x, 0, axis) == AXIS_ABSENT);
}

kt_tensor *stream_stretch(kt_tensor *step, int axis, kt_dim count) {
    ir_type type = step->type;
    type.dims[axis] = count;
    return ir_broadcast(step, (kt_ints){type.rank, type.dims});
}

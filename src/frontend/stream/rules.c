/* The flow of each op. One rule serves all that treat the steps alike; the others move along time.
 */
#include <inttypes.h>

#include "frontend/stream/stream.h"
#include "ir/rewrite.h"

static bool is_in_step(const flow *a, const flow *b) {
    return a->rate.up == b->rate.up && a->rate.down == b->rate.down && a->rows == b->rows;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static stream_rate scaled(const streamer *s, const kt_tensor *node, stream_rate rate, int64_t up,
                          int64_t down) {
    dim_pool *dims = &s->g->dims;
    up = dim_mul(dims, rate.up, up);
    down = dim_mul(dims, rate.down, down);
    if (ir_failed(s->g)) return rate;
    int64_t common = common_divisor(up, down);
    rate = (stream_rate){up / common, down / common};
    kt_dim rest = dim_mod(dims, s->block, rate.down);
    if (dim_is_constant(rest) ? rest != 0 : dim_highest(dims, s->block) < rate.down)
        stream_refuse(node, "needs a block that is a multiple of %" PRId64 " steps, not %s",
                      rate.down, DIM_TEXT(dims, s->block));
    ir_require_equal(s->g, rest, 0, "the block modulo the strides, and zero,");
    return rate;
}

/* Ops that treat the steps alike */

/* The node at `count` steps along `axis`. `values` has the operands that are flows, at those steps,
 * and NULL for the others. */
static kt_tensor *apply(streamer *s, const kt_tensor *node, kt_tensor **values, int axis,
                        kt_tensor *steps, kt_dim count) {
    for (size_t i = 0; i < node->operand_count; i++) {
        if (values[i]) continue;
        int source = stream_source_axis(node, i, axis);
        values[i] = source == AXIS_ABSENT
                        ? stream_timeless(s, node, ir_input(node, i))
                        : stream_sample(s, ir_input(node, i), source, steps, count);
    }
    return stream_rebuild(node, (kt_list){node->operand_count, values}, axis, count);
}

static kt_tensor *apply_to_prefixes(streamer *s, const kt_tensor *node, int axis, int64_t lead) {
    bool is_steady = true;
    for (size_t i = 0; i < node->operand_count; i++) {
        const flow *f = stream_flow(s, ir_input(node, i));
        int source = stream_source_axis(node, i, axis);
        if (source != AXIS_ABSENT)
            is_steady &= stream_is_steady(f ? f->prefix : ir_input(node, i), source);
    }
    kt_dim count = is_steady ? 1 : lead;
    kt_tensor *steps = stream_first_steps(s, count);
    kt_tensor **values = NEW_ARRAY(s->scratch, kt_tensor *, node->operand_count);
    for (size_t i = 0; i < node->operand_count; i++) {
        const flow *f = stream_flow(s, ir_input(node, i));
        if (f) values[i] = stream_read_prefix(s, f, steps);
    }
    return stream_stretch(apply(s, node, values, axis, steps, count), axis, lead);
}

static void stream_stepwise(streamer *s, const kt_tensor *node, flow result) {
    for (size_t i = 0; i < node->operand_count; i++) {
        const kt_tensor *x = ir_input(node, i);
        const flow *f = stream_flow(s, x);
        if (!f) continue;
        if (stream_source_axis(node, i, result.axis) != f->axis || !is_in_step(f, &result) ||
            stream_sizes_differ(s, x->type.dims[f->axis], node->type.dims[result.axis])) {
            stream_refuse(node, "pairs each time step with other steps");
            return;
        }
        result.lead = MIN(result.lead, f->lead);
    }
    kt_tensor **blocks = NEW_ARRAY(s->scratch, kt_tensor *, node->operand_count);
    for (size_t i = 0; i < node->operand_count; i++) {
        const flow *f = stream_flow(s, ir_input(node, i));
        if (f) blocks[i] = stream_delay(s, *f, result.lead).block;
    }
    kt_tensor *steps = result.rows == 1 ? stream_steps(s, &result) : NULL;
    kt_dim count = dim_mul(&s->g->dims, result.rows, stream_count(s, result.rate));
    result.block = apply(s, node, blocks, result.axis, steps, count);
    result.prefix = result.lead ? apply_to_prefixes(s, node, result.axis, result.lead) : NULL;
    stream_set_flow(s, node, result);
}

/* The reductions with which a check sums up its elements may go a block at a time. */
static kt_tensor *judge_block(streamer *s, const kt_tensor *check, kt_tensor *x) {
    const flow *f = x->op == OP_reduce ? stream_flow(s, ir_input(x, 0)) : NULL;
    if (!f) return stream_timeless(s, check, x);
    return ir_reduce((ir_op)ir_single(x->reduce.combiner), f->block, x->reduce.axes);
}

static void stream_check(streamer *s, const kt_tensor *node, flow f) {
    kt_tensor *operands[3] = {f.block};
    for (size_t i = 1; i < node->operand_count; i++)
        operands[i] = judge_block(s, node, ir_input(node, i));
    f.block = stream_rebuild(node, (kt_list){node->operand_count, operands}, f.axis,
                             f.block->type.dims[f.axis]);
    stream_set_flow(s, node, f);
}

/* Reshapes that join the time axis to others, or split it */

static bool regroup_rows(streamer *s, const kt_tensor *node, flow *f) {
    dim_pool *dims = &s->g->dims;
    const ir_type *x = &ir_input(node, 0)->type;
    kt_dim all_rows = dim_mul(dims, dim_product(dims, x->dims, f->axis), f->rows);
    kt_dim length = dim_div(dims, x->dims[f->axis], f->rows);
    for (int axis = 0; axis < node->type.rank; axis++) {
        kt_dim before = dim_product(dims, node->type.dims, axis);
        if (!dim_is_multiple(dims, all_rows, before)) continue;
        kt_dim rows = dim_div(dims, all_rows, before);
        if (node->type.dims[axis] != dim_mul(dims, rows, length)) continue;
        f->axis = axis;
        f->rows = rows;
        return true;
    }
    return false;
}

/* Time stays the outermost of the axes that change, as in framing and in upsampling. */
static bool regroup_steps(streamer *s, const kt_tensor *node, flow *f) {
    dim_pool *dims = &s->g->dims;
    const ir_type *x = &ir_input(node, 0)->type, *y = &node->type;
    kt_dim before = dim_product(dims, x->dims, f->axis);
    kt_dim old_step = dim_product(dims, x->dims + f->axis + 1, x->rank - f->axis - 1);
    for (int axis = y->rank - 1; axis >= 0 && f->rows == 1; axis--) {
        kt_dim new_step = dim_product(dims, y->dims + axis + 1, y->rank - axis - 1);
        if (dim_product(dims, y->dims, axis) != before || old_step < 1 || new_step < 1) continue;
        f->axis = axis;
        f->rate = scaled(s, node, f->rate, old_step, new_step);
        return true;
    }
    return false;
}

static void stream_reshape(streamer *s, const kt_tensor *node, flow f) {
    f = stream_delay(s, f, 0);
    if (!regroup_rows(s, node, &f) && !regroup_steps(s, node, &f))
        stream_refuse(node, "loses the time axis");
    kt_dim count = dim_mul(&s->g->dims, f.rows, stream_count(s, f.rate));
    f.block = stream_rebuild(node, KT_LIST(f.block), f.axis, count);
    stream_set_flow(s, node, f);
}

/* Padding in time. What is added on the right is never reached, since a stream has no end. */

/* Cutting the end of `x` makes a delay of its lead, which later ops then need not carry along. */
static flow delayed_by_cut(streamer *s, const kt_tensor *x, flow f) {
    return stream_delay(s, f, MAX(f.lead - stream_steps_cut(s, x, &f), 0));
}

/* The flow of operand `at`, for a node that puts something after its end. */
static flow with_open_end(streamer *s, const kt_tensor *node, size_t at, flow f) {
    f = delayed_by_cut(s, ir_input(node, at), f);
    if (stream_steps_cut(s, ir_input(node, at), &f))
        stream_refuse(node, "replaces the last steps of a sequence, which a stream cannot know");
    return f;
}

static void prepend(flow *f, kt_tensor *steps) {
    f->lead += steps->type.dims[f->axis];
    scalar first, second;
    if (!f->prefix) {
        f->prefix = steps;
    } else if (ir_is_uniform(steps, &first) && ir_is_uniform(f->prefix, &second) &&
               first.u == second.u) {
        f->prefix = stream_stretch(ir_slice_axis(steps, f->axis, 0, 1), f->axis, f->lead);
    } else {
        f->prefix = ir_concatenate(KT_LIST(steps, f->prefix), f->axis);
    }
}

static void stream_pad(streamer *s, const kt_tensor *node, flow f) {
    if (node->pad.between.items[f.axis]) stream_refuse(node, "pads between the time steps");
    if (node->pad.after.items[f.axis]) f = with_open_end(s, node, 0, f);
    kt_tensor *fill = stream_timeless(s, node, ir_input(node, 1));
    f.block = stream_pad_other_axes(node, f.block, f.axis);
    if (f.prefix) f.prefix = stream_pad_other_axes(node, f.prefix, f.axis);

    ir_type added = f.block->type;
    added.dims[f.axis] = stream_offset(s, node, node->pad.before.items[f.axis]);
    if (added.dims[f.axis]) prepend(&f, ir_broadcast(fill, (kt_ints){added.rank, added.dims}));
    stream_set_flow(s, node, f);
}

/* Operand `at` is the first flow. */
static void stream_concatenate(streamer *s, const kt_tensor *node, size_t at, flow f) {
    for (size_t i = at + 1; i < node->operand_count; i++) {
        if (stream_flow(s, ir_input(node, i))) stream_refuse(node, "joins sequences end to end");
        f = with_open_end(s, node, at, f);
    }
    while (at-- && !ir_failed(s->g)) {
        kt_tensor *part = stream_timeless(s, node, ir_input(node, at));
        if (stream_offset(s, node, part->type.dims[f.axis])) prepend(&f, part);
    }
    stream_set_flow(s, node, f);
}

/* Slices and windows in time */

static void stream_stencil_op(streamer *s, const kt_tensor *node, flow f) {
    stencil reach = stream_stencil(s, node, f.axis);
    int64_t last_tap = reach.start + (reach.taps - 1) * reach.dilation;
    flow result = f;
    result.lead = floor_div(f.lead - last_tap - 1, reach.stride) + 1;
    if (result.lead < 0)
        stream_refuse(node, "looks %" PRId64 " ahead in time; pad it on the left alone",
                      last_tap - f.lead);
    result.rate = scaled(s, node, f.rate, 1, reach.stride);
    if (ir_failed(s->g)) return;

    kt_tensor *taps = f.block;
    if (reach.taps > 1 || reach.stride > 1)
        taps = stream_read(s, &f, stream_taps(reach, stream_steps(s, &result)),
                           f.lead - reach.start - result.lead * reach.stride);
    result.block = stream_rebuild_on_taps(node, taps, f.axis, stream_count(s, result.rate));
    result.prefix = NULL;
    if (result.lead) {
        kt_dim count = stream_is_steady(f.prefix, f.axis) ? 1 : result.lead;
        taps = stream_read_prefix(s, &f, stream_taps(reach, stream_first_steps(s, count)));
        result.prefix =
            stream_stretch(stream_rebuild_on_taps(node, taps, f.axis, count), f.axis, result.lead);
    }
    stream_set_flow(s, node, delayed_by_cut(s, node, result));
}

/* A transposed convolution. The windows of a few earlier steps reach into this block. */
static void stream_fold(streamer *s, const kt_tensor *node, flow f) {
    dim_pool *dims = &s->g->dims;
    int64_t i = f.axis - ir_single(node->fold.axis);
    if (i >= (int64_t)node->fold.window.count || node->fold.dilation.items[i] > 1) {
        stream_refuse(node, "is dilated in time, or has time as its taps");
        return;
    }
    f = with_open_end(s, node, 0, f);
    int64_t window = node->fold.window.items[i], stride = node->fold.stride.items[i];
    int64_t earlier = (window - 1) / stride;
    f = stream_delay(s, f, 0);
    kt_dim count = dim_add(dims, stream_count(s, f.rate), earlier);
    if (earlier) {
        ir_type zeros = f.block->type;
        zeros.dims[f.axis] = earlier;
        flow padded = f;
        prepend(&padded, ir_full(s->g, zeros, 0));
        kt_tensor *steps = add(stream_first_steps(s, count), stream_position(s, f.rate));
        f.block = stream_read(s, &padded, steps, earlier);
    }
    kt_dim covered = dim_mul_add(dims, count, stride, MAX(window - stride, 0));
    kt_tensor *sums = stream_rebuild(node, KT_LIST(f.block), f.axis, covered);
    f.rate = scaled(s, node, f.rate, stride, 1);
    f.block = ir_slice_axis(sums, f.axis, earlier * stride, stream_count(s, f.rate));
    stream_set_flow(s, node, f);
}

/* Recurrences */

static void stream_cumulative(streamer *s, const kt_tensor *node, flow f) {
    f = stream_delay(s, f, 0);
    ir_op combiner = (ir_op)ir_single(node->cumulative.combiner);
    kt_dim count = stream_count(s, f.rate);
    ir_type one = f.block->type;
    one.dtype = working_dtype(one.dtype);
    one.dims[f.axis] = 1;
    kt_tensor *neutral = ir_scalar(s->g, one.dtype, ir_neutral(combiner, one.dtype));
    kt_tensor *total =
        stream_carry(s, ir_broadcast(neutral, (kt_ints){one.rank, one.dims}), "total");
    kt_tensor *terms = ir_concatenate(KT_LIST(total, ir_cast(f.block, one.dtype)), f.axis);
    kt_tensor *totals = ir_cumulative(combiner, terms, f.axis);
    stream_carry_on(s, ir_slice_axis(totals, f.axis, count, 1));
    f.block = ir_cast(ir_slice_axis(totals, f.axis, 1, count), node->type.dtype);
    stream_set_flow(s, node, f);
}

/* A copy of a scan's body, in which the index counts from the start of the stream. */
static const ir_region *continued(streamer *s, const ir_region *body, kt_tensor *position) {
    ir_rewriter r = {s->scratch, s->g, .drops_unused_effects = true};
    ir_region_mark mark = ir_rewrite_begin(&r);
    tensor_vector parameters = {0}, arguments = {0};
    FOR_EACH (old, body->parameters) {
        kt_tensor *parameter = ir_parameter(s->g, (*old)->type, NULL);
        PUSH(s->scratch, arguments, parameters.count ? parameter : add(parameter, position));
        PUSH(s->scratch, parameters, parameter);
    }
    kt_list results = ir_rewrite_inline(&r, body, AS_LIST(arguments));
    return ir_rewrite_end(&r, mark, AS_LIST(parameters), results);
}

static kt_tensor *scanned_block(streamer *s, const kt_tensor *scan, kt_tensor *x,
                                const flow *like) {
    const flow *f = stream_flow(s, x);
    if (!f) return stream_sample(s, x, 0, stream_steps(s, like), stream_count(s, like->rate));
    if (f->axis || f->rows != 1 || !is_in_step(f, like))
        return stream_refuse(scan, "runs along another axis than time");
    return stream_delay(s, *f, 0).block;
}

/* Its flow has the new scan as its block. */
static void stream_scan(streamer *s, const kt_tensor *node, flow f) {
    if (ir_single(node->scan.reverse)) stream_refuse(node, "runs backward in time");
    size_t carries = ir_single(node->scan.carries);
    f = (flow){.rows = 1, .rate = f.rate};
    FOR_EACH (captured, node->regions[0]->captures)
        stream_timeless(s, node, *captured);
    if (stream_region_uses_length(s, node->regions[0]))
        stream_refuse(node, "depends on the length of the sequence");

    kt_tensor **operands = NEW_ARRAY(s->scratch, kt_tensor *, node->operand_count);
    for (size_t i = carries; i < node->operand_count; i++)
        operands[i] = scanned_block(s, node, ir_input(node, i), &f);
    for (size_t i = 0; i < carries; i++)
        operands[i] = stream_carry(s, stream_timeless(s, node, ir_input(node, i)), "carry");
    const ir_region *body = continued(s, node->regions[0], stream_position(s, f.rate));
    f.block = ir_scan(s->g, stream_count(s, f.rate), carries,
                      (kt_list){node->operand_count, operands}, body, false);
    for (size_t i = 0; i < carries; i++)
        stream_carry_on(s, ir_result(f.block, i));
    stream_set_flow(s, node, f);
}

static void stream_result(streamer *s, const kt_tensor *node, flow f) {
    const kt_tensor *scan = ir_input(node, 0);
    if (ir_single(node->result.index) < ir_single(scan->scan.carries))
        stream_refuse(scan, "gives its value after the last step, which a stream does not have");
    f.block = ir_result(f.block, ir_single(node->result.index));
    stream_set_flow(s, node, f);
}

/* Choosing the rule */

static void stream_along_time(streamer *s, const kt_tensor *node, size_t at, flow f) {
    if (node->op == OP_reshape)
        stream_reshape(s, node, f);
    else if (f.rows != 1)
        stream_refuse(node, "works along an axis in which time is merged with another");
    else if (node->op == OP_pad)
        stream_pad(s, node, f);
    else if (node->op == OP_concatenate)
        stream_concatenate(s, node, at, f);
    else if (node->op == OP_slice || node->op == OP_windows)
        stream_stencil_op(s, node, f);
    else if (node->op == OP_fold)
        stream_fold(s, node, f);
    else if (node->op == OP_cumulative)
        stream_cumulative(s, node, f);
    else if (node->op == OP_reduce || node->op == OP_dot)
        stream_refuse(node, "reduces over time");
    else if (ir_has_trait(node, IR_TUPLE))
        stream_refuse(node, "takes a whole sequence");
    else
        stream_refuse(node, "moves values along the time axis, and may look ahead");
}

/* The axis of the node that is `source` of operand `at`, step for step; -1 if there is none. */
static int result_axis(const kt_tensor *node, size_t at, int source) {
    for (int axis = 0; axis < node->type.rank; axis++)
        if (stream_source_axis(node, at, axis) == source) return axis;
    return -1;
}

void stream_node(streamer *s, const kt_tensor *node, size_t at) {
    flow f = *stream_flow(s, ir_input(node, at));
    int axis = result_axis(node, at, f.axis);
    if (node->op == OP_scan) {
        stream_scan(s, node, f);
    } else if (node->op == OP_result) {
        stream_result(s, node, f);
    } else if (node->op == OP_check) {
        stream_check(s, node, f);
    } else if (axis < 0) {
        stream_along_time(s, node, at, f);
    } else {
        f.axis = axis;
        stream_stepwise(s, node, f);
    }
}

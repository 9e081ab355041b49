/* What a stream keeps of its past: its position, carries and ring buffers. */
#include <string.h>

#include "frontend/names.h"
#include "frontend/stream/stream.h"

kt_dim stream_count(const streamer *s, stream_rate rate) {
    return dim_mul(&s->g->dims, dim_div(&s->g->dims, s->block, rate.down), rate.up);
}

kt_tensor *stream_position(const streamer *s, stream_rate rate) {
    kt_tensor *position = s->position;
    if (rate.down > 1) position = divide(position, ir_number_like(position, (double)rate.down));
    return times(position, (double)rate.up);
}

kt_tensor *stream_first_steps(const streamer *s, kt_dim count) {
    return ir_iota(s->g, (ir_type){KT_I64, 1, {count}}, 0);
}

kt_tensor *stream_steps(const streamer *s, const flow *f) {
    kt_tensor *within = stream_first_steps(s, stream_count(s, f->rate));
    return add(within, plus(stream_position(s, f->rate), (double)f->lead));
}

static kt_tensor *new_state(streamer *s, ir_type type, const char *name) {
    kt_tensor *state = ir_parameter(s->g, type, names_claim(s->g, NAME_PLACEHOLDER, name));
    PUSH(s->scratch, s->states, state);
    return state;
}

/* Whether all its bits are, as those of a state are at the start. */
static bool is_zero(const kt_tensor *x) {
    scalar value;
    return ir_is_uniform(x, &value) && value.u == 0;
}

kt_tensor *stream_carry(streamer *s, kt_tensor *initial, const char *name) {
    kt_tensor *state = new_state(s, initial->type, name);
    return is_zero(initial) ? state : ir_select(is_positive(s->position), state, initial);
}

void stream_carry_on(streamer *s, kt_tensor *next) {
    PUSH(s->scratch, s->next_states, next);
}

/* Each convolution of one tensor lays it out anew, but they can share a ring. */
static bool is_same_layout(const kt_tensor *a, const kt_tensor *b) {
    for (; a != b; a = ir_input(a, 0), b = ir_input(b, 0)) {
        if (a->op != b->op || !ir_type_equal(&a->type, &b->type)) return false;
        if (a->op == OP_reshape) continue;
        if (a->op != OP_transpose || memcmp(a->transpose.order.items, b->transpose.order.items,
                                            a->type.rank * sizeof(int64_t)) != 0)
            return false;
    }
    return true;
}

static kt_tensor *slots_of(kt_tensor *steps, int64_t size) {
    return ir_binary(OP_rem, plus(steps, (double)size), ir_number_like(steps, (double)size));
}

/* It has room for the history beside the largest block, so the block is written before any read. */
static kt_tensor *ring_of(streamer *s, const flow *f, int64_t history) {
    ir_type type = f->block->type;
    int64_t size = history + dim_highest(&s->g->dims, type.dims[f->axis]);
    FOR_EACH (ring, s->rings)
        if (ring->axis == f->axis && ring->steps->type.dims[f->axis] >= size &&
            is_same_layout(ring->block, f->block))
            return ring->steps;

    type.dims[f->axis] = size;
    kt_tensor *slots = slots_of(stream_steps(s, &(flow){.rate = f->rate}), size);
    kt_tensor *ring = ir_scatter(OP_identity, new_state(s, type, "ring"), slots, f->block, f->axis);
    stream_carry_on(s, ring);
    PUSH(s->scratch, s->rings, (ring_buffer){f->block, f->axis, ring});
    return ring;
}

kt_tensor *stream_read_prefix(streamer *s, const flow *f, kt_tensor *steps) {
    if (!stream_is_steady(f->prefix, f->axis)) return ir_gather(f->prefix, steps, f->axis);
    return stream_sample(s, f->prefix, f->axis, NULL, steps->type.dims[0]);
}

kt_tensor *stream_read(streamer *s, const flow *f, kt_tensor *steps, int64_t history) {
    kt_tensor *arrivals = plus(steps, (double)-f->lead);
    if (history <= 0)
        return ir_gather(f->block, subtract(arrivals, stream_position(s, f->rate)), f->axis);

    kt_tensor *ring = ring_of(s, f, history);
    kt_tensor *values = ir_gather(ring, slots_of(arrivals, ring->type.dims[f->axis]), f->axis);
    /* The steps of the prefix fall on slots that have not been written yet. */
    if (is_zero(f->prefix)) return values;
    kt_tensor *is_prefix = ir_binary(OP_less, arrivals, ir_number_like(arrivals, 0));
    return ir_select(stream_along(is_prefix, ring, f->axis), stream_read_prefix(s, f, steps),
                     values);
}

flow stream_delay(streamer *s, flow f, int64_t lead) {
    if (f.lead == lead) return f;
    flow delayed = f;
    delayed.lead = lead;
    delayed.block = stream_read(s, &f, stream_steps(s, &delayed), f.lead - lead);
    delayed.prefix = lead ? stream_read_prefix(s, &f, stream_first_steps(s, lead)) : NULL;
    return delayed;
}

/* What is known of the tensors over whole sequences: their flows, and their use of the length. */
#include "frontend/stream/stream.h"

const flow *stream_flow(const streamer *s, const kt_tensor *x) {
    return map_get_at(&s->flows, x);
}

void stream_set_flow(streamer *s, const kt_tensor *x, flow f) {
    map_put_at(s->scratch, &s->flows, x, arena_copy(s->scratch, &f, 1, sizeof f));
}

kt_tensor *stream_refuse(const kt_tensor *node, const char *format, ...) {
    kt_graph *g = node->graph;
    text *reason = SHORT_TEXT(512);
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(reason, format, arguments);
    va_end(arguments);

    const char *scope = g->scope;
    g->scope = node->scope;
    ir_fail(g, "%s %s", ir_ops[node->op].name, text_string(reason));
    g->scope = scope;
    return &g->poison;
}

static bool mention_length(const streamer *s, kt_ints sizes) {
    FOR_EACH (size, sizes)
        FOR_EACH (length, s->named_lengths)
            if (dim_mentions(&s->g->dims, *size, *length)) return true;
    return false;
}

static bool uses_length_itself(const streamer *s, const kt_tensor *node) {
    bool uses = mention_length(s, ir_shape(node));
    for (int i = 0; i < IR_MAX_ATTRIBUTES; i++)
        uses = uses || mention_length(s, node->attributes[i]);
    for (int i = 0; i < 2 && node->regions[i]; i++)
        uses = uses || stream_region_uses_length(s, node->regions[i]);
    return uses;
}

bool stream_region_uses_length(const streamer *s, const ir_region *region) {
    FOR_EACH (node, region->nodes)
        if (uses_length_itself(s, *node)) return true;
    return false;
}

void stream_note_length(streamer *s, const kt_tensor *node) {
    void *cause = NULL;
    FOR_EACH (input, node->inputs)
        if (!cause) cause = map_get_at(&s->uses_length, *input);
    if (!cause && uses_length_itself(s, node)) cause = (void *)node;
    if (cause) map_put_at(s->scratch, &s->uses_length, node, cause);
}

kt_tensor *stream_timeless(const streamer *s, const kt_tensor *user, kt_tensor *x) {
    if (stream_flow(s, x)) return stream_refuse(user, "takes a whole sequence");
    const kt_tensor *cause = map_get_at(&s->uses_length, x);
    return cause ? stream_refuse(cause, "depends on the length of the sequence") : x;
}

/* A named length may be anything, and slices clamp their bounds to it. A stream is the limit of
 * long sequences, so sizes are judged at a length that no offset reaches. */
static const int64_t long_length = (int64_t)1 << 32;

static kt_dim at_length(const streamer *s, kt_dim size, int64_t length) {
    FOR_EACH (named, s->named_lengths)
        size = dim_substitute(&s->g->dims, size, 1, named, &length);
    return size;
}

int64_t stream_offset(const streamer *s, const kt_tensor *user, kt_dim offset) {
    kt_dim value = at_length(s, offset, long_length);
    if (dim_is_constant(value) && value == at_length(s, offset, 2 * long_length)) return value;
    stream_refuse(user, "moves along time by %s, which is no fixed number of steps",
                  DIM_TEXT(&s->g->dims, offset));
    return 0;
}

bool stream_sizes_differ(const streamer *s, kt_dim a, kt_dim b) {
    kt_dim difference = at_length(s, dim_sub(&s->g->dims, a, b), long_length);
    return difference && dim_is_constant(difference);
}

int64_t stream_steps_cut(const streamer *s, const kt_tensor *x, const flow *f) {
    dim_pool *dims = &s->g->dims;
    kt_dim given = dim_div(dims, at_length(s, s->length, long_length), f->rate.down);
    kt_dim flowing = dim_mul_add(dims, given, f->rate.up, f->lead);
    kt_dim kept = at_length(s, dim_div(dims, x->type.dims[f->axis], f->rows), long_length);
    return MAX(dim_highest(dims, dim_sub(dims, flowing, kept)), 0);
}

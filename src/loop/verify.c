/* Checks on a program that catch a pass's mistake before it becomes a wrong result. */
#include "loop/program.h"

typedef struct {
    program *p;
    const char *stage;
    const step **writers; /* by buffer */
} verifier;

static void reject(const verifier *v, const buffer *b, const char *fault) {
    ir_fail(v->p->function.graph, "internal error after pass '%s': buffer b%zu %s", v->stage, b->id,
            fault);
}

/* Only a sum of constant multiples of whole loops has a range that its bounds give exactly. */
static bool has_exact_bounds(const kernel *k, kt_dim index) {
    FOR_EACH (l, k->loops) {
        kt_dim stride;
        if (l->tile > 1 || !dim_is_constant(l->extent) ||
            !dim_stride(k->dims, index, l->symbol, &stride) || !dim_is_constant(stride))
            return false;
        index = dim_mul_add(k->dims, l->symbol, -stride, index);
    }
    return dim_is_constant(index);
}

static void check_access(const verifier *v, const kernel *k, const buffer *b, kt_dim index) {
    dim_pool *dims = k->dims;
    if ((dim_lowest(dims, index) < 0 || dim_highest(dims, index) >= dim_highest(dims, b->count)) &&
        has_exact_bounds(k, index))
        reject(v, b, "is accessed out of bounds");
}

static void check_read(const verifier *v, const buffer *b) {
    if (!v->writers[b->id] && !b->storage && b->home < HOME_ARGUMENT && b->count != 0)
        reject(v, b, "is read before it is written");
}

static void check_write(const verifier *v, const step *s, const buffer *b) {
    if (v->writers[b->id] && v->writers[b->id] != s) reject(v, b, "is written twice");
    v->writers[b->id] = s;
}

static void check_kernel(const verifier *v, const step *s) {
    if (s->kernel->awaits && !v->writers[s->kernel->awaits->id])
        reject(v, s->kernel->awaits, "is awaited before its size is measured");
    /* The stores come first, since a kernel in a loop may add to what it stored before. */
    FOR_EACH (stored, s->kernel->stores) {
        check_write(v, s, stored->buffer);
        check_access(v, s->kernel, stored->buffer, stored->index);
    }
    FOR_EACH (load, s->kernel->values) {
        if (!load->buffer) continue;
        check_read(v, load->buffer);
        if (!load->operands[LOAD_GUARD]) check_access(v, s->kernel, load->buffer, load->index);
    }
}

static void check_block(const verifier *v, const block *steps) {
    FOR_EACH (item, *steps) {
        const step *s = *item;
        if (s->kernel) check_kernel(v, s);
        FOR_EACH (input, s->inputs)
            check_read(v, *input);
        FOR_EACH (carry, s->carries)
            check_write(v, s, *carry);
        for (int i = 0; i < 2; i++)
            check_block(v, &s->blocks[i]);
        FOR_EACH (output, s->outputs)
            if (s->kind != STEP_CHAIN) check_write(v, s, *output);
    }
}

bool program_verify(program *p, const char *stage) {
    verifier v = {p, stage, NEW_ARRAY(p->memory, const step *, p->buffers.count)};
    check_block(&v, &p->prepare);
    check_block(&v, &p->body);
    return !ir_failed(p->function.graph);
}

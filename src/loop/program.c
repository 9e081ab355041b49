#include "loop/program.h"

buffer *program_buffer(program *p, kt_dtype dtype, kt_dim count) {
    buffer *b = NEW(p->memory, buffer);
    *b = (buffer){p->buffers.count, dtype, count};
    PUSH(p->memory, p->buffers, b);
    return b;
}

int64_t buffer_bytes(const program *p, const buffer *b) {
    int64_t count = MAX(dim_highest(p->dims, b->count), 0);
    return MIN(count, DIM_LIMIT / 8) * (int64_t)kt_dtype_size(b->dtype);
}

buffer *buffer_root(buffer *b) {
    while (b->storage)
        b = b->storage;
    return b;
}

step *kernel_step(program *p, kernel *k) {
    step *s = NEW(p->memory, step);
    *s = (step){STEP_KERNEL, k->node, k};
    return s;
}

kernel *kernel_serving(const program *p, const kernel *k) {
    kernel *part = kernel_new(p->memory, p->dims, k->node);
    part->awaits = k->awaits;
    return part;
}

kernel *copy_kernel(program *p, buffer *to, buffer *from, const kt_tensor *node) {
    kernel *k = kernel_new(p->memory, p->dims, node);
    kt_dim index = kernel_add_loop(k, from->count, false);
    kernel_store(k, to, index, kernel_load(k, from, index));
    return k;
}

static void gather_reads(const program *p, const step *s, buffer_list *reads) {
    FOR_EACH (input, s->inputs)
        PUSH(p->memory, *reads, *input);
    buffer *token = s->kernel ? s->kernel->awaits : s->awaits;
    if (token) PUSH(p->memory, *reads, token);
    if (s->kernel) {
        if (s->kernel->seed) PUSH(p->memory, *reads, s->kernel->seed);
        if (s->kernel->undo) gather_reads(p, &(step){.kernel = s->kernel->undo}, reads);
        FOR_EACH (v, s->kernel->values)
            if (v->buffer) PUSH(p->memory, *reads, v->buffer);
    }
    for (int i = 0; i < 2; i++)
        FOR_EACH (inner, s->blocks[i])
            gather_reads(p, *inner, reads);
}

buffer_list step_reads(const program *p, const step *s) {
    buffer_list reads = {0};
    gather_reads(p, s, &reads);
    return reads;
}

static void gather_writes(const program *p, const step *s, buffer_list *writes) {
    FOR_EACH (output, s->outputs)
        PUSH(p->memory, *writes, *output);
    FOR_EACH (carry, s->carries)
        PUSH(p->memory, *writes, *carry);
    if (s->kernel)
        FOR_EACH (stored, s->kernel->stores)
            PUSH(p->memory, *writes, stored->buffer);
    for (int i = 0; i < 2; i++)
        FOR_EACH (inner, s->blocks[i])
            gather_writes(p, *inner, writes);
}

buffer_list step_writes(const program *p, const step *s) {
    buffer_list writes = {0};
    gather_writes(p, s, &writes);
    return writes;
}

/* Any call may fail, so it too must come before the commit point. */
size_t *program_count_reads(const program *p) {
    size_t *counts = NEW_ARRAY(p->memory, size_t, p->buffers.count);
    buffer_list reads = step_reads(p, &(step){.blocks = {p->prepare, p->body}});
    FOR_EACH (read, reads)
        counts[(*read)->id]++;
    return counts;
}

bool step_has_effects(const step *s) {
    if (s->kind == STEP_CHECK || s->kind == STEP_PRINT || s->kind == STEP_CALL ||
        s->kind == STEP_MEASURE)
        return true;
    for (int i = 0; i < 2; i++)
        FOR_EACH (inner, s->blocks[i])
            if (step_has_effects(*inner)) return true;
    return false;
}

static void visit_block(program *p, block *steps, step *owner, block_visitor *visit) {
    FOR_EACH (s, *steps)
        for (int i = 0; i < 2; i++)
            if ((*s)->blocks[i].count) visit_block(p, &(*s)->blocks[i], *s, visit);
    visit(p, steps, owner);
}

void program_visit_blocks(program *p, block_visitor *visit) {
    visit_block(p, &p->prepare, NULL, visit);
    visit_block(p, &p->body, NULL, visit);
}

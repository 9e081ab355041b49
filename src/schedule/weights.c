/* Gives a large weight one layout for every function and level of a module, so that memory holds it
 * once. The first product that reads it chooses the layout. Every load then goes through that, also
 * a gather's or a product's that takes the weight transposed.
 *
 *     for n < 64: over k < 256                for n < 64: over k < 256
 *         sum x[k] * w[64*k + n]      =>          sum x[k] * w[4096*(n/16) + 16*k + n%16]
 *
 * No kernel packs it. A constant is written to the object in this layout, and the runtime converts
 * a variable when its value changes (runtime/weights.c). */
#include <string.h>

#include "schedule/layout.h"
#include "schedule/passes.h"

/* A smaller weight may be in memory twice, which spares each call a look at its version.
 * [infer-mobilenetv2] */
enum { LEAST_ELEMENTS = 8192 };

typedef struct {
    kt_rt_layout layout;   /* of rank 0 until a product has chosen one */
    int64_t column_stride; /* of that product, in the row-major weight */
    bool stays_plain, is_assigned;
} weight;

typedef struct {
    arena *memory;
    map variables, constants; /* weights, by name and by data */
} module_weights;

/* NULL for any other buffer. */
static weight *weight_of(module_weights *all, const buffer *b) {
    if (!b || !b->source || b->count < LEAST_ELEMENTS) return NULL;
    bool is_variable = b->home == HOME_VARIABLE;
    const int64_t identity[] = {(int64_t)(intptr_t)b->source->data, b->count, b->dtype};
    map *known = is_variable ? &all->variables : &all->constants;
    const void *key = is_variable ? (const void *)b->source->text : identity;
    size_t key_bytes = is_variable ? strlen(b->source->text) : sizeof identity;
    if (!map_get(known, key, key_bytes))
        map_put(all->memory, known, key, key_bytes, NEW(all->memory, weight));
    return map_get(known, key, key_bytes);
}

/* A product along the same columns has to find them in whole panels. Otherwise each keeps a copy of
 * its own, as it would of a small weight. */
static void hear_product(weight *w, const kernel *k, const value *load) {
    const loop *columns = column_loop(k, load);
    kt_dim stride;
    if (!columns || !dim_stride(k->dims, load->index, columns->symbol, &stride)) return;
    if (!w->layout.rank) {
        w->column_stride = stride;
        w->stays_plain |= !layout_for(k, load, &w->layout);
    }
    if (!w->stays_plain && stride == w->column_stride)
        w->stays_plain = stride_in_panels(k->dims, packed_index(k->dims, &w->layout, load->index),
                                          columns->symbol) < column_step(k, load);
}

static void hear_block(module_weights *all, const block *steps, bool is_called) {
    FOR_EACH (s, *steps) {
        FOR_EACH (input, (*s)->inputs)
            if (weight_of(all, *input)) weight_of(all, *input)->stays_plain = true;
        for (int i = 0; i < 2; i++)
            hear_block(all, &(*s)->blocks[i], is_called);
        if (!(*s)->kernel || !is_called) continue;
        FOR_EACH (load, (*s)->kernel->values)
            if (weight_of(all, load->buffer))
                hear_product(weight_of(all, load->buffer), (*s)->kernel, load);
    }
}

/* Returns whether the kernel's columns lie along the panels. */
static bool read_through_layout(kernel *k, size_t id, kernel *into, value_id *copies) {
    value load = k->values.items[id];
    const kt_rt_layout *layout = load.buffer->layout;
    const loop *columns = column_loop(k, &k->values.items[id]);
    for (int i = 0; i < 2; i++)
        load.operands[i] = copies[load.operands[i]];
    if (load.operands[LOAD_SHIFT]) {
        value_id index = kernel_add(into, (value){VALUE_INDEX, KT_I64, .index = load.index});
        value_id offset =
            kernel_op(into, OP_add, KT_I64, index, load.operands[LOAD_SHIFT], NO_VALUE);
        load.operands[LOAD_SHIFT] = packed_offset(into, layout, offset);
        load.index = 0;
    } else {
        load.index = packed_index(k->dims, layout, load.index);
    }
    copies[id] = kernel_add(into, load);
    return columns && stride_in_panels(k->dims, load.index, columns->symbol) > 0;
}

static void rewrite_loads(kernel *k) {
    kernel *body = kernel_like(k);
    value_id *copies = NEW_ARRAY(k->memory, value_id, k->values.count);
    bool is_along_panels = false;
    for (size_t id = 1; id < k->values.count; id++) {
        value v = k->values.items[id];
        if (is_packed_weight(v.buffer)) {
            is_along_panels |= read_through_layout(k, id, body, copies);
            continue;
        }
        for (int i = 0; i < 3; i++)
            v.operands[i] = copies[v.operands[i]];
        copies[id] = kernel_add(body, v);
    }
    kernel_copy_body(body, k, NULL, copies);
    kernel_take_body(k, body);
    kernel_rewrite(k, NULL);
    /* Any other kernel reads best with a loop over the panels and one within them. */
    (is_along_panels ? merge_loops : normalize_kernel)(k);
}

static void rewrite_block(program *p, block *steps, step *owner) {
    (void)owner;
    FOR_EACH (s, *steps) {
        if (!(*s)->kernel) continue;
        buffer_list reads = step_reads(p, *s);
        bool reads_packed = false;
        FOR_EACH (b, reads)
            reads_packed |= is_packed_weight(*b);
        if (reads_packed) rewrite_loads((*s)->kernel);
    }
}

static void apply_layouts(module_weights *all, program *p) {
    static const kt_rt_layout plain;
    FOR_EACH (b, p->buffers) {
        const weight *w = weight_of(all, *b);
        if (!w || w->is_assigned) continue;
        (*b)->layout = w->stays_plain ? &plain : &w->layout;
        if (is_packed_weight(*b)) (*b)->count = w->layout.elements;
    }
    program_visit_blocks(p, rewrite_block);
}

void lay_out_weights(program *const *programs, size_t count) {
    /* There the packed copies become constants, so that no weight is in memory twice. */
    if (programs[0]->target->is_microcontroller) return;
    module_weights all = {programs[0]->memory};
    for (size_t i = 0; i < count; i++) {
        FOR_EACH (b, programs[i]->buffers)
            if ((*b)->is_assigned && weight_of(&all, *b)) weight_of(&all, *b)->is_assigned = true;
        hear_block(&all, &programs[i]->prepare, false);
        hear_block(&all, &programs[i]->body, true);
    }
    for (size_t i = 0; i < count; i++)
        apply_layouts(&all, programs[i]);
}

#include "loop/fingerprint.h"

typedef struct {
    const kernel *k;
    buffer_list buffers;
    dim_list symbols;
    const dim_list *stand_ins;
    kernel_key key;
} printer;

static void add(printer *f, int64_t word) {
    PUSH(f->k->memory, f->key, word);
}

static void add_index(printer *f, kt_dim index) {
    add(f,
        dim_substitute(f->k->dims, index, f->symbols.count, f->symbols.items, f->stand_ins->items));
}

static void add_buffer(printer *f, const buffer *b) {
    FOR_EACH (known, f->buffers)
        if (*known == b) add(f, known - f->buffers.items);
    if (b)
        add(f, (int64_t)b->dtype * 8 + is_packed_weight(b) * 4 + b->is_far * 2 +
                   (dim_highest(f->k->dims, b->count) > INT32_MAX / 2));
}

kernel_key kernel_fingerprint(const kernel *k, buffer_list buffers, dim_list symbols,
                              dim_list *stand_ins) {
    printer f = {k, buffers, .stand_ins = stand_ins};
    FOR_EACH (symbol, symbols) {
        PUSH(k->memory, f.symbols, *symbol);
        add(&f, dim_highest(k->dims, *symbol));
    }
    FOR_EACH (l, k->loops) {
        PUSH(k->memory, f.symbols, l->symbol);
        PUSH(k->memory, f.symbols, l->inner);
    }
    while (stand_ins->count < f.symbols.count) {
        kt_dim unbounded = dim_new_size(k->dims, "any", DIM_LIMIT);
        PUSH(k->memory, *stand_ins, unbounded);
    }

    const int64_t header[] = {
        (int64_t)symbols.count, (int64_t)k->loops.count, (int64_t)k->values.count,
        k->is_serial,           k->vector_loop,          k->lanes,
        k->task_loops,          k->spreads_sums};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        add(&f, header[i]);
    FOR_EACH (l, k->loops) {
        add(&f, (int64_t)l->tile << 3 | l->reduces | l->is_in_subtotal << 1 | l->is_in_lane << 2);
        add_index(&f, l->extent);
    }
    FOR_EACH (v, k->values) {
        add(&f, v->kind | v->dtype << 8 | v->op << 16);
        for (int i = 0; i < 3; i++)
            add(&f, v->operands[i]);
        add(&f, v->constant.i);
        add_index(&f, v->index);
        add_index(&f, v->limit);
        add_buffer(&f, v->buffer);
    }
    FOR_EACH (s, k->stores) {
        add(&f, (int64_t)s->value << 32 | s->shift);
        add_index(&f, s->index);
        add_buffer(&f, s->buffer);
    }
    return f.key;
}

#include "schedule/rows.h"

/* The number of a loop outside `taken` that moves the index by `stride`, or the count of loops. */
static size_t loop_with_stride(const kernel *k, kt_dim index, kt_dim stride, loop_set taken) {
    size_t i = 0;
    for (kt_dim own; i < k->loops.count; i++)
        if (!has_loop(taken, i) && dim_stride(k->dims, index, k->loops.items[i].symbol, &own) &&
            own == stride)
            break;
    return i;
}

bool find_row_walk(const kernel *k, const buffer *b, kt_dim index, kt_dim rows, row_walk *walk) {
    if (!dim_is_multiple(k->dims, b->count, rows)) return false;
    kt_dim width = dim_div(k->dims, b->count, rows), reached = 1;
    *walk = (row_walk){0};
    for (loop_set taken = 0; reached != rows;) {
        size_t i = loop_with_stride(k, index, dim_mul(k->dims, reached, width), taken);
        if (i == k->loops.count) return false;
        taken |= only_loop(i);
        walk->loops[walk->count++] = i;
        walk->row = dim_mul_add(k->dims, k->loops.items[i].symbol, reached, walk->row);
        reached = dim_mul(k->dims, reached, k->loops.items[i].extent);
    }
    return true;
}

static bool is_in_row(const kernel *k, const buffer *b, kt_dim index, kt_dim rows,
                      const row_walk *walk) {
    row_walk own;
    return find_row_walk(k, b, index, rows, &own) && own.row == walk->row;
}

bool keeps_to_row(const kernel *k, const buffer *b, kt_dim rows, const row_walk *walk) {
    FOR_EACH (load, k->values)
        if (load->buffer == b && (load->operands[LOAD_GUARD] || load->operands[LOAD_SHIFT] ||
                                  !is_in_row(k, b, load->index, rows, walk)))
            return false;
    FOR_EACH (stored, k->stores)
        if (stored->buffer == b && (stored->shift || !is_in_row(k, b, stored->index, rows, walk)))
            return false;
    return true;
}

/* A product of bytes takes four terms in each 32-bit lane, as the dot instructions of CPUs do. This
 * pass gives those four a loop of their own, the innermost. Later passes then lay the weights out
 * as [k/4][column][4].
 *
 *     for n: over k < 64                      for n: over j < 16: over t < 4 in each lane
 *         sum x[k] * w[k,n]           =>          sum x[4*j + t] * w[4*j + t, n]
 */
#include <stdlib.h>
#include <string.h>

#include "schedule/passes.h"

/* The factors */

/* The mul of the innermost sum, if it multiplies one signed byte by another byte. */
static value *byte_product(kernel *k) {
    value *product = k->is_contraction ? &k->values.items[kernel_product(k)] : NULL;
    if (!product || product->op != OP_mul || product->dtype != KT_I32) return NULL;
    bool has_signed = false;
    for (int side = 0; side < 2; side++) {
        const value *factor = kernel_value(k, product->operands[side]);
        kt_dtype from = kernel_value(k, factor->operands[0])->dtype;
        if (factor->kind != VALUE_OP || factor->op != OP_cast || (from != KT_I8 && from != KT_U8))
            return NULL;
        has_signed |= from == KT_I8;
    }
    return has_signed ? product : NULL;
}

static value_id bytes_of(const kernel *k, const value *product, int side) {
    return kernel_value(k, product->operands[side])->operands[0];
}

/* The load that a factor is a function of, if all else in it is the same in a whole vector. */
static value *only_load(const kernel *k, value_id id, const loop_set *loops, loop_set varying) {
    value *v = &k->values.items[id], *found = NULL;
    if (v->kind == VALUE_LOAD) return v->operands[LOAD_GUARD] || v->operands[LOAD_SHIFT] ? NULL : v;
    if (v->kind != VALUE_OP || kt_dtype_size(v->dtype) != 1) return NULL;
    for (int i = 0; i < 3; i++) {
        if (!(loops[v->operands[i]] & varying)) continue;
        if (found || !(found = only_load(k, v->operands[i], loops, varying))) return NULL;
    }
    return found;
}

static int64_t largest_in_constant(const buffer *b) {
    int largest = 0;
    for (int64_t i = 0; i < b->count; i++)
        largest = MAX(largest, b->dtype == KT_I8 ? abs(((const int8_t *)b->source->data)[i])
                                                 : ((const uint8_t *)b->source->data)[i]);
    return largest;
}

/* A bound on the magnitude of a byte. */
static int64_t largest_byte(const kernel *k, value_id id) {
    const value *v = kernel_value(k, id);
    if (v->kind == VALUE_LOAD && v->buffer->home == HOME_CONSTANT)
        return largest_in_constant(v->buffer);
    if (v->kind == VALUE_OP && v->op == OP_bit_and) {
        const value *mask = kernel_value(k, v->operands[1]);
        if (mask->kind == VALUE_CONSTANT && mask->constant.i >= 0) return mask->constant.i;
    }
    if (v->kind == VALUE_OP && v->op == OP_bitcast && largest_byte(k, v->operands[0]) <= INT8_MAX &&
        kernel_value(k, v->operands[0])->dtype == KT_U8)
        return largest_byte(k, v->operands[0]);
    return v->dtype == KT_I8 ? -INT8_MIN : UINT8_MAX;
}

/* The loops */

/* The innermost loop of whole fours that both factors load along. Between 4-bit weights lies a loop
 * over the halves of a byte, which their load does not vary with. */
static int loop_of_terms(const kernel *k, const value *product, value *loads[2]) {
    const loop_set *loops = kernel_dependences(k);
    for (int i = (int)k->loops.count - 1; i >= 0 && k->loops.items[i].reduces; i--) {
        const loop *l = &k->loops.items[i];
        if (l->is_in_subtotal != LAST(k->loops).is_in_subtotal) break;
        loop_set varying = first_loops(kernel_parallel_loops(k)) | only_loop(i);
        bool fits = dim_is_multiple(k->dims, l->extent, BYTES_IN_A_LANE);
        for (int side = 0; side < 2 && fits; side++) {
            kt_dim stride;
            loads[side] = only_load(k, bytes_of(k, product, side), loops, varying);
            fits = loads[side] && dim_stride(k->dims, loads[side]->index, l->symbol, &stride) &&
                   stride != 0;
        }
        if (fits) return i;
    }
    return -1;
}

static void split_off_lane(kernel *k, size_t at) {
    loop old = k->loops.items[at], terms = old;
    terms.symbol = dim_new_index(k->dims, terms.extent = BYTES_IN_A_LANE);
    terms.is_in_lane = true;
    kt_dim fours = dim_div(k->dims, old.extent, BYTES_IN_A_LANE),
           four = dim_new_index(k->dims, fours);
    kernel_replace_loop(k, at, four, fours);
    PUSH(k->memory, k->loops, terms);
    kt_dim index = dim_mul_add(k->dims, four, BYTES_IN_A_LANE, terms.symbol);
    kernel_rewrite(k, &(substitution){1, {old.symbol}, {index}});
}

/* A row's four terms are broadcast as one word, so they have to be neighbours. Returns a kernel
 * that copies them so, or NULL if they are, or if the copy would repeat the elements of windows. */
static kernel *gather_words(program *p, kernel *k, value *load) {
    loop_set loops = kernel_dependences(k)[load - k->values.items];
    size_t parallel = kernel_parallel_loops(k);
    kt_dim stride;
    if (!parallel || has_loop(loops, parallel - 1) ||
        (dim_stride(p->dims, load->index, LAST(k->loops).symbol, &stride) && stride == 1) ||
        kernel_points_of(k, loops) > (double)dim_highest(p->dims, load->buffer->count))
        return NULL;
    kernel *copy = kernel_serving(p, k);
    for (size_t i = 0; i < k->loops.count; i++)
        if (has_loop(loops, i)) kernel_add_parallel_loop(copy, &k->loops.items[i]);
    buffer *words = program_buffer(p, load->dtype, kernel_points(copy, false));
    kernel_store(copy, words, kernel_flat_index(copy),
                 kernel_load(copy, load->buffer, load->index));
    load->buffer = words;
    load->index = kernel_flat_index(copy);
    return copy;
}

static void group_terms(program *p, kernel *k, block *out) {
    value *product = byte_product(k), *loads[2];
    int at = product && k->loops.count < MAX_LOOPS - 1 ? loop_of_terms(k, product, loads) : -1;
    if (at < 0) return;
    product->constant.i =
        largest_byte(k, bytes_of(k, product, 0)) * largest_byte(k, bytes_of(k, product, 1));
    split_off_lane(k, at);

    const loop_set *loops = kernel_dependences(k);
    for (size_t id = 1; id < k->values.count; id++) {
        if (!k->values.items[id].buffer || !has_loop(loops[id], k->loops.count - 1)) continue;
        kernel *copy = gather_words(p, k, &k->values.items[id]);
        if (copy) PUSH(p->memory, *out, kernel_step(p, copy));
    }
    kernel_rewrite(k, NULL);
}

static void group_block(program *p, block *steps, step *owner) {
    (void)owner;
    block out = {0};
    FOR_EACH (s, *steps) {
        if ((*s)->kernel) group_terms(p, (*s)->kernel, &out);
        PUSH(p->memory, out, *s);
    }
    *steps = out;
}

void group_byte_terms(program *p) {
    if (p->target->bytes != BYTES_APART) program_visit_blocks(p, group_block);
}

/* Weights that are quantized in groups have an integer sum for each group, which is then scaled and
 * added up. Those sums stay in registers if their product moves into the kernel that adds them.
 *
 *     for n, g: over k                        for n: over g: within k
 *         t[n,g] = sum x[g,k] * w[n,g,k]          t = subtotal x[g,k] * w[n,g,k]
 *     for n: over g                   =>          y[n] = sum t * scale[n,g]
 *         y[n] = sum t[n,g] * scale[n,g]
 */
#include "schedule/passes.h"

/* With more terms, storing the subtotals costs little. [none] */
enum { MOST_SUBTOTAL_TERMS = 256 };

typedef struct {
    program *p;
    size_t *reads; /* by buffer */
    map products;  /* their steps, by the buffer that each writes */
} nester;

static bool is_short_integer_product(const kernel *k) {
    const store *only = k->stores.items;
    const value *stored = kernel_value(k, only->value);
    return k->is_contraction && k->stores.count == 1 && !only->buffer->is_pinned &&
           only->index == kernel_flat_index(k) && stored->kind == VALUE_REDUCE &&
           stored->dtype == KT_I32 &&
           dim_highest(k->dims, kernel_points(k, true)) <= MOST_SUBTOTAL_TERMS;
}

/* Whether the kernel adds up a function of the load, which takes each element just once. */
static bool sums_each_element(const kernel *k, value_id load) {
    const value *v = kernel_value(k, load);
    size_t sums = 0;
    FOR_EACH (other, k->values) {
        if (other->kind == VALUE_REDUCE && other->op != OP_add) return false;
        if (other->buffer == v->buffer && other != v) return false;
        sums += other->kind == VALUE_REDUCE;
    }
    return sums == 1 && !k->is_contraction && !k->is_serial && kernel_inner_values(k)[load] &&
           !v->operands[LOAD_GUARD] && !v->operands[LOAD_SHIFT] &&
           kernel_dependences(k)[load] == first_loops(k->loops.count) &&
           dim_mul(k->dims, kernel_points(k, false), kernel_points(k, true)) == v->buffer->count;
}

static void nest(kernel *total, value_id load, const kernel *product) {
    substitution at_load = {0};
    kt_dim index = kernel_value(total, load)->index;
    for (size_t i = kernel_parallel_loops(product); i--;) {
        const loop *l = &product->loops.items[i];
        substitution_add(&at_load, l->symbol, i ? dim_mod(total->dims, index, l->extent) : index);
        index = dim_div(total->dims, index, l->extent);
    }
    FOR_EACH (l, product->loops) {
        if (!l->reduces) continue;
        PUSH(total->memory, total->loops, *l);
        LAST(total->loops).is_in_subtotal = true;
    }
    kernel *body = kernel_like(total);
    value_id sum = product->stores.items[0].value;
    value_id term =
        kernel_copy_value(body, product, kernel_value(product, sum)->operands[0], &at_load);
    value_id *given = NEW_ARRAY(total->memory, value_id, total->values.count);
    given[load] = kernel_add(body, (value){VALUE_SUBTOTAL, KT_I32, OP_add, {term}});
    kernel_copy_body(body, total, NULL, given);
    kernel_take_body(total, body);
    total->is_contraction = true;
    total->node = product->node;
}

static void nest_product_in(nester *n, kernel *k) {
    for (value_id id = 1; id < (value_id)k->values.count; id++) {
        const buffer *read = kernel_value(k, id)->buffer;
        step *product = read ? map_get_at(&n->products, read) : NULL;
        if (!product || n->reads[read->id] != 1 || !sums_each_element(k, id)) continue;
        nest(k, id, product->kernel);
        product->kernel->stores.count = 0;
        return;
    }
}

static void nest_block(program *p, block *steps, step *owner) {
    (void)owner;
    nester n = {p};
    FOR_EACH (s, *steps) {
        kernel *k = (*s)->kernel;
        if (k && n.reads) nest_product_in(&n, k);
        if (!k || !is_short_integer_product(k)) continue;
        if (!n.reads) n.reads = program_count_reads(p);
        map_put_at(p->memory, &n.products, k->stores.items[0].buffer, *s);
    }
    size_t kept = 0;
    FOR_EACH (s, *steps)
        if (!(*s)->kernel || (*s)->kernel->stores.count) steps->items[kept++] = *s;
    steps->count = kept;
}

void nest_subtotals(program *p) {
    program_visit_blocks(p, nest_block);
}

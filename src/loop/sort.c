#include "loop/sort.h"

/* Room for so many times the elements that are wanted, and a few more. With less, a selection sorts
 * them too often; with more, it holds too many that a later element will displace. [none] */
enum { CAPACITY_FACTOR = 4, SPARE_CAPACITY = 8 };

static int64_t threads_for(const program *p, double elements) {
    return (int64_t)MAX(MIN(elements / SORT_LEAST_SHARED, p->target->cores), 1);
}

sort_layout sort_layout_of(const program *p, const step *s) {
    dim_pool *dims = p->dims;
    const ir_type *x = &ir_input(s->node, 0)->type;
    int64_t axis = ir_single(s->node->argsort.axis);
    sort_layout l = {.length = x->dims[axis],
                     .stride = dim_product(dims, x->dims + axis + 1, x->rank - axis - 1)};
    l.lines = dim_mul(dims, dim_product(dims, x->dims, axis), l.stride);
    l.capacity =
        dim_min(dims, l.length, dim_mul_add(dims, s->count, CAPACITY_FACTOR, SPARE_CAPACITY));

    int64_t lines = dim_highest(dims, l.lines), length = dim_highest(dims, l.length),
            capacity = MAX(dim_highest(dims, l.capacity), 0);
    l.record_words = kt_dtype_size(x->dtype) <= 4 && length <= UINT32_MAX ? 1 : 2;
    l.most_tasks = MIN(threads_for(p, (double)lines * (double)length), MAX(lines, 1));
    l.most_pieces = threads_for(p, (double)capacity);
    l.array_words = round_up(capacity * l.record_words, p->target->cache.line / 8);
    l.part_words = l.most_pieces * SORT_TALLY_WORDS + 2 * l.array_words;
    return l;
}

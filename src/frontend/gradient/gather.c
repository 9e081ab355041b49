/* The gradient of a gather scatters into the table's sum, so it costs by the rows that were read.
 *
 * In a loop the table is often a cast, a transpose or a multiple of a weight. The gradient of that
 * op would sweep the whole table in every step, so it is applied to the rows instead. */
#include "frontend/gradient/rules.h"

typedef struct {
    kt_tensor *table;
    int axis;
    kt_tensor *rows; /* the cotangent of what is gathered from it */
} gathered;

/* The rows as a gather from the transpose's operand would have them. */
static gathered before_transpose(gathered read, int index_rank) {
    kt_ints order = read.table->transpose.order;
    int64_t back[KT_MAX_RANK], axes[KT_MAX_RANK];
    for (size_t axis = 0; axis < order.count; axis++)
        back[order.items[axis]] = (int64_t)axis;
    kt_ints undoing = ir_gathered_order((kt_ints){order.count, back}, read.axis, index_rank, axes);
    return (gathered){ir_input(read.table, 0), (int)order.items[read.axis],
                      ir_transpose(read.rows, undoing)};
}

/* The scalar that `x` repeats, if it wants no gradient; otherwise NULL. */
static kt_tensor *fixed_scalar(const sweep *s, kt_tensor *x) {
    bool is_scalar = x->op == OP_broadcast && !ir_input(x, 0)->type.rank;
    return is_scalar && !is_on_path(s->paths, value_of(x)) ? ir_input(x, 0) : NULL;
}

/* Takes the read back through the op that made its table. False if it cannot. */
static bool look_through(const sweep *s, gathered *read, int index_rank) {
    kt_tensor *x = read->table;
    if (is_source(s->paths, value_of(x)) || !passes_gradient(s->paths, value_of(x))) return false;
    if (x->op == OP_transpose) *read = before_transpose(*read, index_rank);
    if (x->op == OP_cast)
        *read =
            (gathered){ir_input(x, 0), read->axis, ir_cast(read->rows, ir_input(x, 0)->type.dtype)};
    for (size_t side = 0; side < 2 && x->op == OP_mul; side++) {
        kt_tensor *scale = fixed_scalar(s, ir_input(x, side));
        if (scale) *read = (gathered){ir_input(x, !side), read->axis, multiply(read->rows, scale)};
    }
    return read->table != x;
}

void gradient_gather(sweep *s, kt_tensor *y, kt_tensor *dy) {
    kt_tensor *indices = ir_input(y, 1);
    gathered read = {ir_input(y, 0), (int)ir_single(y->gather.axis), dy};
    if (!is_on_path(s->paths, value_of(read.table))) return;
    for (bool goes_on = s->varying; goes_on && !ir_failed(s->g);)
        goes_on = look_through(s, &read, indices->type.rank);
    ir_value table = value_of(read.table);
    kt_tensor *sum = sweep_resume_or_zeros(s, table);
    sweep_replace(s, table, ir_scatter(OP_add, sum, indices, read.rows, read.axis), false);
}

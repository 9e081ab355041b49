/* A product of few rows decodes its narrow weights as it multiplies them. One of many rows would
 * decode each weight many times, so it decodes a panel of columns first, which stays in the cache.
 *
 *                                             chain panel < 256
 *     for m, n < 4096: over k                     for k, c < 16
 *         sum x[m,k] * cast w[k,n]    =>              t[k,c] = cast w[k, 16*panel + c]
 *                                                 for m, c < 16: over k
 *                                                     sum x[m,k] * t[k,c]
 */
#include "schedule/passes.h"
#include "schedule/split.h"

/* With fewer rows, storing and loading the panel costs more than it saves. [none] */
enum { LEAST_ROWS = 16, LEAST_ROWS_OF_CAST = 256 };

/* Of the second-level cache: weights that are no larger when decoded need no panels. [none] */
static const double whole_share = 1.0 / 2;

/* The narrow load that a value is computed from, the largest if there are several. */
static const value *narrow_load(const kernel *k, value_id id) {
    const value *v = kernel_value(k, id),
                *found = v->buffer && kt_dtype_size(v->dtype) <= 2 ? v : NULL;
    for (int i = 0; i < 3; i++) {
        const value *other = v->operands[i] ? narrow_load(k, v->operands[i]) : NULL;
        if (other && (!found || dim_highest(k->dims, other->buffer->count) >
                                    dim_highest(k->dims, found->buffer->count)))
            found = other;
    }
    return found;
}

/* Returns a kernel that stores a factor of `k`, which then loads it. Its last loop is the one along
 * which the narrow weights lie. */
static kernel *store_factor(program *p, kernel *k, value_id factor) {
    loop_set loops = kernel_dependences(k)[factor];
    kt_dim narrow_index = narrow_load(k, factor)->index;
    kernel *decode = kernel_serving(p, k);
    const loop *along = NULL;
    for (size_t i = 0; i < k->loops.count; i++) {
        const loop *l = &k->loops.items[i];
        if (!has_loop(loops, i)) continue;
        kt_dim stride = stride_in_panels(p->dims, narrow_index, l->symbol);
        if (!along && dim_highest(p->dims, l->extent) >= KT_RT_PANEL &&
            (stride == 1 || stride == BYTES_IN_A_LANE))
            along = l;
        else
            kernel_add_parallel_loop(decode, l);
    }
    if (along) kernel_add_parallel_loop(decode, along);

    kt_dim index = 0, count = 1; /* the last panel may be narrower than the others */
    bool is_in_panels = along && !along->reduces;
    if (is_in_panels) {
        index = dim_div(p->dims, along->symbol, KT_RT_PANEL);
        count = ceil_div(dim_highest(p->dims, along->extent), KT_RT_PANEL);
    }
    FOR_EACH (l, decode->loops) {
        bool is_split = is_in_panels && l->symbol == along->symbol;
        int64_t extent = is_split ? KT_RT_PANEL : dim_highest(p->dims, l->extent);
        index = dim_mul_add(p->dims, index, extent,
                            is_split ? dim_mod(p->dims, l->symbol, extent) : l->symbol);
        count = dim_mul(p->dims, count, extent);
    }
    static const kt_rt_layout panels = {.rank = 1, .column_step = 1};
    buffer *wide = program_buffer(p, kernel_value(k, factor)->dtype, count);
    wide->is_transient = true;
    wide->layout = is_in_panels ? &panels : NULL;
    kernel_store(decode, wide, index, kernel_copy_value(decode, k, factor, NULL));

    kernel *body = kernel_like(k);
    value_id *given = NEW_ARRAY(p->memory, value_id, k->values.count);
    given[factor] = kernel_load(body, wide, index);
    kernel_copy_body(body, k, NULL, given);
    kernel_take_body(k, body);
    merge_loops(k);
    normalize_kernel(decode);
    return decode;
}

/* Confines the kernel to one panel of its columns, and returns the chain over all of them. */
static step *chain_over_panels(program *p, kernel *k, loop_set columns) {
    size_t first = __builtin_ctz(columns);
    int64_t width = MAX(KT_RT_PANEL, p->target->vector_bytes * p->target->vector_registers / 32);
    int64_t piece =
        MAX((int64_t)((double)width / kernel_points_of(k, columns & ~only_loop(first))), 1);
    loop old = k->loops.items[first];

    step *chain = NEW(p->memory, step);
    *chain = (step){STEP_CHAIN, k->node, .count = dim_ceil_div(p->dims, old.extent, piece),
                    .is_on_worker = true};
    chain->symbol = dim_new_index(p->dims, chain->count);
    kt_dim extent = piece_extent(p->dims, old.extent, piece, chain->symbol);
    kt_dim within = dim_new_index(p->dims, extent);
    kernel_replace_loop(k, first, within, extent);
    kt_dim column = dim_mul_add(p->dims, chain->symbol, piece, within);
    kernel_rewrite(k, &(substitution){1, {old.symbol}, {column}});
    FOR_EACH (stored, k->stores)
        PUSH(p->memory, chain->outputs, stored->buffer);
    return chain;
}

static value_id factor_of(const kernel *k, int side) {
    return kernel_value(k, kernel_product(k))->operands[side];
}

/* A plain cast takes an instruction or two, on other units than the multiplications. */
static int least_rows(const target *cpu, const kernel *k, value_id factor) {
    const value *cast = kernel_value(k, factor), *source = kernel_value(k, cast->operands[0]);
    bool is_cheap = cast->op == OP_cast && source->kind == VALUE_LOAD &&
                    (source->dtype != KT_F16 || cpu->converts_f16);
    return is_cheap ? LEAST_ROWS_OF_CAST : LEAST_ROWS;
}

static bool is_decoded_often(const target *cpu, const kernel *k, int side) {
    if (!k || !k->is_contraction) return false;
    value_id factor = factor_of(k, side);
    loop_set rows = first_loops(kernel_parallel_loops(k)) & ~kernel_dependences(k)[factor];
    const value *load = kernel_value(k, factor)->dtype == KT_F32 ? narrow_load(k, factor) : NULL;
    /* An operand of windows would grow by the size of a window. */
    return load && kernel_points_of(k, rows) >= least_rows(cpu, k, factor) &&
           kernel_points_of(k, kernel_dependences(k)[factor]) <=
               2 * (double)dim_highest(k->dims, load->buffer->count);
}

static void decode_first(program *p, step *s, int side, bool has_threads, block *out) {
    kernel *k = s->kernel;
    const loop_set *loops = kernel_dependences(k);
    loop_set own = loops[factor_of(k, side)];
    loop_set columns = own & ~loops[factor_of(k, !side)] & first_loops(kernel_parallel_loops(k));
    double wide_bytes = sizeof(float) * kernel_points_of(k, own);
    if (has_threads && columns && wide_bytes > (double)p->target->cache.level2 * whole_share) {
        PUSH(p->memory, *out, chain_over_panels(p, k, columns));
        out = &LAST(*out)->blocks[0];
    }
    kernel *decode = store_factor(p, k, factor_of(k, side));
    PUSH(p->memory, *out, kernel_step(p, decode));
    PUSH(p->memory, *out, s);
}

static void decode_block(program *p, block *steps, step *owner) {
    block out = {0};
    FOR_EACH (s, *steps) {
        int side = is_decoded_often(p->target, (*s)->kernel, 1);
        if (side || is_decoded_often(p->target, (*s)->kernel, 0))
            decode_first(p, *s, side, !owner || !owner->is_on_worker, &out);
        else
            PUSH(p->memory, out, *s);
    }
    *steps = out;
}

void decode_by_panels(program *p) {
    program_visit_blocks(p, decode_block);
}

#include "codegen/index.h"

enum { IN_NO_LOOP = -1 };

static index_binding *find_binding(const index_scope *scope, kt_dim symbol) {
    FOR_EACH (binding, scope->bindings)
        if (binding->symbol == symbol) return binding;
    return NULL;
}

void cg_bind(index_scope *scope, kt_dim symbol, cg_value number) {
    index_binding *known = find_binding(scope, symbol);
    index_binding binding = {symbol, number,
                             LLVMIsConstant(number) ? IN_NO_LOOP : (int)scope->preheaders.count};
    if (known)
        *known = binding;
    else if (!dim_is_constant(symbol))
        PUSH(scope->cg->memory, scope->bindings, binding);
}

/* Hoisting. LLVM turns an index into a pointer that steps, unless open sizes multiply or divide
 * in it. Then it leaves all that arithmetic in the innermost loop, at half the speed. */

cg_loop cg_for_index(index_scope *scope, kt_dim symbol, cg_value end) {
    codegen *cg = scope->cg;
    LLVMBasicBlockRef before = LLVMGetInsertBlock(cg->builder);
    cg_loop loop = cg_for(cg, cg_size(cg, 0), end);
    if (scope->hoists) PUSH(cg->memory, scope->preheaders, before);
    cg_bind(scope, symbol, loop.index);
    return loop;
}

void cg_end_for_index(index_scope *scope, cg_loop loop) {
    if (scope->hoists) scope->preheaders.count--;
    cg_end_for(scope->cg, loop);
}

/* The innermost loop whose steps may change the index, counted from 1. */
static int depth_of(const index_scope *scope, kt_dim index) {
    int depth = IN_NO_LOOP;
    FOR_EACH (binding, scope->bindings)
        if (binding->depth > depth && dim_mentions(scope->dims, index, binding->symbol))
            depth = binding->depth;
    return depth;
}

static bool is_loop_invariant(const index_scope *scope, kt_dim index) {
    return scope->preheaders.count && depth_of(scope, index) < (int)scope->preheaders.count;
}

/* At its end, or before the branch that ends it. */
static void go_on_in(codegen *cg, LLVMBasicBlockRef block) {
    LLVMPositionBuilder(cg->builder, block, LLVMGetBasicBlockTerminator(block));
}

static cg_value emit_before_loop(const index_scope *scope, kt_dim index, unsigned bits) {
    index_scope outer = *scope;
    LLVMBasicBlockRef inside = LLVMGetInsertBlock(scope->cg->builder);
    go_on_in(scope->cg, outer.preheaders.items[--outer.preheaders.count]);
    cg_value number = cg_index_in(&outer, index, bits);
    /* Frozen, it is a plain number to LLVM, which would otherwise look into it again. */
    if (!LLVMIsConstant(number)) number = LLVMBuildFreeze(scope->cg->builder, number, "");
    go_on_in(scope->cg, inside);
    return number;
}

/* Expressions */

unsigned cg_bits_for(const index_scope *scope, kt_dim index) {
    bool is_narrow = dim_lowest(scope->dims, index) >= -MOST_NARROW_INDEX - 1 &&
                     dim_highest(scope->dims, index) <= MOST_NARROW_INDEX;
    return is_narrow ? 32 : 64;
}

/* The terms that the innermost loop leaves alone are gathered, and so are such factors of the
 * others, so that each group is one value from before the loop. The constant comes last: it fits
 * into an address, and the places of a tile then share the rest. */
static cg_value emit_sum(const index_scope *scope, const dim_expr *sum, unsigned bits) {
    codegen *cg = scope->cg;
    kt_dim invariant = 0, constant = 0;
    cg_value total = NULL;
    FOR_EACH (term, sum->terms) {
        kt_dim scale = term->coefficient;
        cg_value product = NULL;
        for (const kt_dim *atom = term->atoms; *atom; atom++) {
            if (is_loop_invariant(scope, *atom)) {
                scale = dim_mul(scope->dims, scale, *atom);
                continue;
            }
            cg_value factor = cg_index_in(scope, *atom, bits);
            product = product ? cg_mul(cg, factor, product) : factor;
        }
        if (!product) {
            kt_dim *group = depth_of(scope, scale) == IN_NO_LOOP ? &constant : &invariant;
            *group = dim_add(scope->dims, *group, scale);
            continue;
        }
        if (scale != 1) product = cg_mul(cg, product, cg_index_in(scope, scale, bits));
        total = total ? cg_add(cg, total, product) : product;
    }
    if (invariant != 0) total = cg_add(cg, total, cg_index_in(scope, invariant, bits));
    return constant == 0 ? total : cg_add(cg, total, cg_index_in(scope, constant, bits));
}

static cg_value emit_division(const index_scope *scope, const dim_expr *expr, cg_value a,
                              cg_value b) {
    codegen *cg = scope->cg;
    if (dim_lowest(scope->dims, expr->b) < 1)
        b = cg_intrinsic(cg, "llvm.smax", VALUES(b, cg_int_like(b, 1)));
    if (dim_lowest(scope->dims, expr->a) >= 0) {
        /* No vector unit divides 64-bit lanes by a constant well. */
        bool is_narrow =
            MAX(dim_highest(scope->dims, expr->a), dim_highest(scope->dims, expr->b)) <= INT32_MAX;
        LLVMTypeRef type = is_narrow && cg_lanes(a) > 1 ? cg_int_type(cg, 32) : cg_element_type(a);
        cg_value result =
            cg_binary(cg, expr->kind == DIM_DIV ? LLVMUDiv : LLVMURem,
                      cg_resize_int(cg, a, type, false), cg_resize_int(cg, b, type, false));
        return cg_resize_int(cg, result, cg_element_type(a), false);
    }
    /* For a negative a, floor(a / b) is ~(~a / b). */
    cg_value sign_bit = cg_int_like(a, LLVMGetIntTypeWidth(cg_element_type(a)) - 1);
    cg_value flip = cg_binary(cg, LLVMAShr, a, sign_bit);
    cg_value quotient = cg_binary(cg, LLVMUDiv, cg_binary(cg, LLVMXor, a, flip), b);
    quotient = cg_binary(cg, LLVMXor, quotient, flip);
    return expr->kind == DIM_DIV ? quotient : cg_sub(cg, a, cg_mul(cg, quotient, b));
}

/* A sum may wrap around on its way, but these need the true values of their operands. */
static cg_value emit_operation(const index_scope *scope, const dim_expr *expr) {
    unsigned bits = cg_size_bits(scope->cg);
    if (bits < 64) bits = MAX(cg_bits_for(scope, expr->a), cg_bits_for(scope, expr->b));
    cg_value a = cg_index_in(scope, expr->a, bits), b = cg_index_in(scope, expr->b, bits);
    if (expr->kind == DIM_DIV || expr->kind == DIM_MOD) return emit_division(scope, expr, a, b);
    return cg_intrinsic(scope->cg, expr->kind == DIM_MIN ? "llvm.smin" : "llvm.smax", VALUES(a, b));
}

cg_value cg_index_in(const index_scope *scope, kt_dim index, unsigned bits) {
    codegen *cg = scope->cg;
    const dim_expr *expr = dim_expr_of(scope->dims, index);
    if (expr && expr->kind != DIM_SYMBOL && is_loop_invariant(scope, index))
        return emit_before_loop(scope, index, bits);

    cg_value number = !expr                      ? cg_i64(cg, index)
                      : expr->kind == DIM_SYMBOL ? find_binding(scope, index)->value
                      : expr->kind == DIM_SUM ? emit_sum(scope, expr, MAX(bits, cg_size_bits(cg)))
                                              : emit_operation(scope, expr);
    return cg_resize_int(cg, number, cg_int_type(cg, bits), true);
}

cg_value cg_index(const index_scope *scope, kt_dim index) {
    return cg_index_in(scope, index, cg_size_bits(scope->cg));
}

typedef struct {
    const index_scope *scope;
    bool are_all_bound;
} binding_search;

static void look_for_binding(void *context, const dim_expr *symbol) {
    binding_search *search = context;
    search->are_all_bound &= find_binding(search->scope, symbol->self) != NULL;
}

bool cg_can_index(const index_scope *scope, kt_dim index) {
    binding_search search = {scope, true};
    dim_visit_symbols(scope->dims, index, look_for_binding, &search);
    return search.are_all_bound;
}

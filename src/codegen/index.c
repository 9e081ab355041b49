#include "codegen/index.h"

static index_binding *find_binding(const index_scope *scope, kt_dim symbol) {
    FOR_EACH (binding, scope->bindings)
        if (binding->symbol == symbol) return binding;
    return NULL;
}

void cg_bind(index_scope *scope, kt_dim symbol, cg_value number) {
    index_binding *known = find_binding(scope, symbol);
    if (known)
        known->value = number;
    else if (!dim_is_constant(symbol))
        PUSH(scope->cg->memory, scope->bindings, (index_binding){symbol, number});
}

static bool is_zero(cg_value number) {
    return LLVMIsConstant(number) && LLVMIsNull(number);
}

unsigned cg_bits_for(const index_scope *scope, kt_dim index) {
    bool is_narrow = dim_lowest(scope->dims, index) >= -MOST_NARROW_INDEX - 1 &&
                     dim_highest(scope->dims, index) <= MOST_NARROW_INDEX;
    return is_narrow ? 32 : 64;
}

static cg_value emit_sum(const index_scope *scope, const dim_expr *sum, unsigned bits) {
    codegen *cg = scope->cg;
    cg_value zero = LLVMConstNull(cg_int_type(cg, bits)), total = zero;
    FOR_EACH (term, sum->terms) {
        cg_value product =
            term->coefficient == 1 && term->atoms[0] ? NULL : cg_int_like(zero, term->coefficient);
        for (const kt_dim *atom = term->atoms; *atom; atom++) {
            cg_value factor = cg_index_in(scope, *atom, bits);
            product = product ? cg_mul(cg, factor, product) : factor;
        }
        if (!is_zero(product)) total = is_zero(total) ? product : cg_add(cg, total, product);
    }
    return total;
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

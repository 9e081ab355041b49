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

static cg_value emit_sum(const index_scope *scope, const dim_expr *sum) {
    codegen *cg = scope->cg;
    cg_value total = cg_i64(cg, 0);
    FOR_EACH (term, sum->terms) {
        cg_value product =
            term->coefficient == 1 && term->atoms[0] ? NULL : cg_i64(cg, term->coefficient);
        for (const kt_dim *atom = term->atoms; *atom; atom++)
            product =
                product ? cg_mul(cg, cg_index(scope, *atom), product) : cg_index(scope, *atom);
        if (!is_zero(product)) total = is_zero(total) ? product : cg_add(cg, total, product);
    }
    return total;
}

static cg_value emit_division(const index_scope *scope, const dim_expr *expr, cg_value a,
                              cg_value b) {
    codegen *cg = scope->cg;
    if (dim_lowest(scope->dims, expr->b) < 1)
        b = cg_intrinsic(cg, "llvm.smax", VALUES(b, cg_i64(cg, 1)));
    if (dim_lowest(scope->dims, expr->a) >= 0) {
        /* No vector unit divides 64-bit lanes by a constant well. */
        bool is_narrow =
            MAX(dim_highest(scope->dims, expr->a), dim_highest(scope->dims, expr->b)) <= INT32_MAX;
        LLVMTypeRef type = cg_int_type(cg, is_narrow && cg_lanes(a) > 1 ? 32 : 64);
        cg_value result =
            cg_binary(cg, expr->kind == DIM_DIV ? LLVMUDiv : LLVMURem,
                      cg_resize_int(cg, a, type, false), cg_resize_int(cg, b, type, false));
        return cg_resize_int(cg, result, cg_int_type(cg, 64), false);
    }
    /* For a negative a, floor(a / b) is ~(~a / b). */
    cg_value flip = cg_binary(cg, LLVMAShr, a, cg_i64(cg, 63));
    cg_value quotient = cg_binary(cg, LLVMUDiv, cg_binary(cg, LLVMXor, a, flip), b);
    quotient = cg_binary(cg, LLVMXor, quotient, flip);
    return expr->kind == DIM_DIV ? quotient : cg_sub(cg, a, cg_mul(cg, quotient, b));
}

cg_value cg_index(const index_scope *scope, kt_dim index) {
    const dim_expr *expr = dim_expr_of(scope->dims, index);
    if (!expr) return cg_i64(scope->cg, index);
    if (expr->kind == DIM_SYMBOL) return find_binding(scope, index)->value;
    if (expr->kind == DIM_SUM) return emit_sum(scope, expr);
    cg_value a = cg_index(scope, expr->a), b = cg_index(scope, expr->b);
    if (expr->kind == DIM_DIV || expr->kind == DIM_MOD) return emit_division(scope, expr, a, b);
    return cg_intrinsic(scope->cg, expr->kind == DIM_MIN ? "llvm.smin" : "llvm.smax", VALUES(a, b));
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

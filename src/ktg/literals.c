#include "ktg/literals.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* Sizes: sums of products of numbers, names, and div, mod, min and max of two sizes */

static kt_dim read_size(lexer *l, const map *sizes, size_t depth);

static kt_dim read_size_call(lexer *l, const map *sizes, const char *name, size_t depth) {
    static const struct {
        const char *name;
        kt_dim (*apply)(dim_pool *, kt_dim, kt_dim);
    } functions[] = {{"div", dim_div}, {"mod", dim_mod}, {"min", dim_min}, {"max", dim_max}};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (strcmp(name, functions[i].name) != 0) continue;
        kt_dim a = read_size(l, sizes, depth + 1);
        lex_expect(l, ",");
        kt_dim b = read_size(l, sizes, depth + 1);
        lex_expect(l, ")");
        bool divides = functions[i].apply == dim_div || functions[i].apply == dim_mod;
        if (divides && dim_highest(&l->g->dims, b) < 1) lex_fail(l, "a divisor is not positive");
        return functions[i].apply(&l->g->dims, a, b);
    }
    lex_fail(l, "a size may use div, mod, min and max, but not '%s'", name);
}

static kt_dim read_factor(lexer *l, const map *sizes, size_t depth) {
    if (lex_peek(l) >= '0' && lex_peek(l) <= '9') {
        uint64_t number = lex_unsigned(l);
        if (number >= (uint64_t)DIM_LIMIT) lex_fail(l, "a size must be below 2^60");
        return (kt_dim)number;
    }
    const char *name = lex_word(l, "a size");
    if (lex_accept(l, "(")) return read_size_call(l, sizes, name, depth);
    const kt_dim *size = map_get_named(sizes, name);
    if (!size) lex_fail(l, "no line above declares the size '%s'", name);
    return *size;
}

static kt_dim checked_size(lexer *l, kt_dim size) {
    lex_require_at_most(l, l->g->dims.exprs.count, KTG_MAX_SIZE_EXPRESSIONS,
                        "the number of different open sizes");
    lex_check(l);
    return size;
}

static kt_dim read_size(lexer *l, const map *sizes, size_t depth) {
    lex_require_at_most(l, depth, DIM_MAX_DEPTH, "the nesting of a size");
    kt_dim sum = 0;
    for (bool is_first = true;; is_first = false) {
        kt_dim term = lex_accept(l, "-") ? -1 : 1;
        if (term == 1 && !is_first && !lex_accept(l, "+")) return sum;
        do
            term = checked_size(l, dim_mul(&l->g->dims, term, read_factor(l, sizes, depth)));
        while (lex_accept(l, "*"));
        sum = checked_size(l, dim_add(&l->g->dims, sum, term));
    }
}

ir_type read_type(lexer *l, const map *sizes) {
    ir_type type = {KT_BOOL};
    while (dtype_is_valid(type.dtype) && !lex_accept(l, dtype_short_name(type.dtype)))
        type.dtype++;
    if (!dtype_is_valid(type.dtype)) lex_unexpected(l, "a type such as f32[2,3]");
    lex_expect(l, "[");
    for (; lex_next(l, "]", type.rank); type.rank++) {
        lex_require_at_most(l, type.rank + 1, KT_MAX_RANK, "the rank");
        type.dims[type.rank] = read_size(l, sizes, 0);
    }
    return type;
}

/* Attributes */

ir_op read_op(lexer *l) {
    const char *name = lex_word(l, "an op");
    for (int op = 0; op < OP_COUNT; op++)
        if (strcmp(name, ir_ops[op].name) == 0) return (ir_op)op;
    lex_fail(l, "there is no op '%s'", name);
}

static int64_t read_attribute_value(lexer *l, const map *sizes, ir_attribute_form form) {
    if (form == IR_FORM_OP) return read_op(l);
    if (form == IR_FORM_SIZE || form == IR_FORM_SIZES) return read_size(l, sizes, 0);
    int64_t value = lex_integer(l);
    if (!dim_is_constant(value)) lex_fail(l, "an attribute is below -2^60");
    if (form == IR_FORM_FLAG && value != 0 && value != 1) lex_fail(l, "a flag must be 0 or 1");
    return value;
}

kt_ints read_attribute(lexer *l, const map *sizes, ir_attribute_form form) {
    VECTOR(int64_t) values = {0};
    bool is_list = form == IR_FORM_NUMBERS || form == IR_FORM_SIZES;
    if (is_list) lex_expect(l, "[");
    while (is_list ? lex_next(l, "]", values.count) : !values.count)
        PUSH(l->scratch, values, read_attribute_value(l, sizes, form));
    return (kt_ints){values.count, values.count ? values.items : NEW(l->scratch, int64_t)};
}

ir_requirement read_requirement(lexer *l, const map *sizes) {
    lex_expect(l, "(");
    ir_requirement needed = {.slack = read_size(l, sizes, 0)};
    needed.exact = lex_accept(l, "=");
    if (!needed.exact) lex_expect(l, ">=");
    lex_expect(l, "0");
    lex_expect(l, ",");
    needed.message = lex_string(l);
    lex_expect(l, ")");
    return needed;
}

/* Elements */

void skip_elements(lexer *l) {
    bool is_list = lex_accept(l, "[");
    l->at += strcspn(l->at, is_list ? "]#\r\n" : " \t:#\r\n");
    if (is_list) lex_expect(l, "]");
}

/* The locale decides what strtod takes for a decimal point, so it gets none: 1.25 becomes 125e-2.
 */
static double read_decimal(lexer *l) {
    enum { MOST_DIGITS = 1100, LARGEST_EXPONENT = 1000000 };
    lex_peek(l);
    const char *whole = l->at;
    size_t whole_digits = strspn(whole, DIGITS);
    const char *fraction = whole + whole_digits + (whole[whole_digits] == '.');
    size_t fraction_digits = strspn(fraction, DIGITS);
    if (!whole_digits && !fraction_digits) lex_unexpected(l, "a number");
    lex_require_at_most(l, whole_digits + fraction_digits, MOST_DIGITS, "the length of a number");
    l->at = fraction + fraction_digits;

    int64_t exponent = 0;
    if (*l->at == 'e' || *l->at == 'E') {
        l->at += 1 + (l->at[1] == '+');
        exponent = lex_integer(l);
        exponent = MAX(MIN(exponent, LARGEST_EXPONENT), -LARGEST_EXPONENT);
    }
    text *digits = SHORT_TEXT(MOST_DIGITS + 16);
    text_printf(digits, "%.*s%.*se%" PRId64, (int)whole_digits, whole, (int)fraction_digits,
                fraction, exponent - (int64_t)fraction_digits);
    return strtod(digits->chars, NULL);
}

static scalar read_float(lexer *l, kt_dtype dtype) {
    if (lex_accept(l, "nan")) return (scalar){.f = NAN};
    double sign = lex_accept(l, "-") ? -1 : 1;
    if (lex_accept(l, "inf")) return (scalar){.f = sign * INFINITY};
    scalar value = scalar_from_double(dtype, sign * read_decimal(l));
    if (isinf(value.f)) lex_fail(l, "a number is too large for %s", dtype_short_name(dtype));
    return value;
}

static void read_float_bits(lexer *l, kt_dtype dtype, void *element) {
    size_t bytes = kt_dtype_size(dtype);
    const char *digits = lex_word(l, "a number") + strlen("0x");
    if (strlen(digits) != 2 * bytes || digits[strspn(digits, DIGITS "abcdefABCDEF")])
        lex_fail(l, "the bits of an %s take %zu hexadecimal digits", dtype_short_name(dtype),
                 2 * bytes);
    uint64_t bits = strtoull(digits, NULL, 16);
    memcpy(element, &bits, bytes);
}

static scalar read_whole(lexer *l, kt_dtype dtype) {
    if (dtype == KT_BOOL) {
        bool value = lex_accept(l, "true");
        if (!value && !lex_accept(l, "false")) lex_unexpected(l, "true or false");
        return (scalar){.u = value};
    }

    scalar value = {.u = dtype_is_signed(dtype) ? (uint64_t)lex_integer(l) : lex_unsigned(l)};
    if (scalar_cast(dtype, dtype, value).u != value.u)
        lex_fail(l, "a number does not fit in %s", dtype_short_name(dtype));
    return value;
}

static void read_element(lexer *l, kt_dtype dtype, void *element) {
    if (!dtype_is_float(dtype))
        scalar_store(dtype, element, 0, read_whole(l, dtype));
    else if (lex_peek(l) == '0' && l->at[1] == 'x')
        read_float_bits(l, dtype, element);
    else
        scalar_store(dtype, element, 0, read_float(l, dtype));
}

const void *read_elements(lexer *l, const ir_type *type) {
    kt_dim expected = ir_element_count(l->g, type);
    lex_check(l);
    if (!dim_is_constant(expected) || expected < 0 || expected > KTG_MAX_ITEMS)
        lex_fail(l, "a constant on its line has a fixed shape, of %d elements at most",
                 KTG_MAX_ITEMS);
    size_t bytes = kt_dtype_size(type->dtype), count = 0;
    char *data = arena_alloc(l->scratch, expected + 1, bytes);
    if (!type->rank) {
        read_element(l, type->dtype, data);
        if (!strchr(" \t:", *l->at)) lex_unexpected(l, "the end of the number");
        return data;
    }
    lex_expect(l, "[");
    for (; lex_next(l, "]", count); count++)
        read_element(l, type->dtype, data + MIN(count, (size_t)expected) * bytes);
    if (count != (size_t)expected)
        lex_fail(l, "the type has %" PRId64 " elements, but there are %zu", expected, count);
    return data;
}

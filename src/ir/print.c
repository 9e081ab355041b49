/* The text form:
 *
 *   size batch max=256
 *   function predict(%0 "x" : f32[batch,4]) {
 *     %1 = variable "w" : f32[4,10]
 *     %2 = dot %0, %1 left=[0,2] right=[2,1] rank=2 scope="dense" : f32[batch,10]
 *     return %2
 *   }
 */
#include "ir/print.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ELEMENTS_SHOWN = 16, INDENT = 2 };

typedef struct {
    text *out;
    const kt_graph *g;
    map names; /* of the values in scope */
    size_t named;
} printer;

/* Literals */

static void print_string(text *out, const char *string) {
    text_printf(out, "\"");
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        if (*c == '"' || *c == '\\')
            text_printf(out, "\\%c", *c);
        else
            text_printf(out, *c < ' ' || *c == 0x7F ? "\\x%02x" : "%c", *c);
    }
    text_printf(out, "\"");
}

/* The fewest digits that read back as the same element. */
static void print_float(text *out, kt_dtype dtype, double value) {
    if (!isfinite(value)) {
        text_printf(out, "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    char digits[48];
    int whole_digits = fabs(value) >= 10 && fabs(value) < 1e9 ? 1 + (int)log10(fabs(value)) : 1;
    for (int precision = whole_digits; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (scalar_from_double(dtype, strtod(digits, NULL)).f == value) break;
    }
    /* Whatever the locale put between the digits is the decimal point. */
    int whole = (int)strspn(digits, "0123456789+-e");
    const char *fraction = digits + whole + strcspn(digits + whole, "0123456789");
    text_printf(out, "%.*s%s%s", whole, digits, *fraction ? "." : "", fraction);
}

static void print_element(text *out, kt_dtype dtype, scalar value) {
    if (dtype_is_float(dtype))
        print_float(out, dtype, value.f);
    else if (dtype_is_signed(dtype))
        text_printf(out, "%" PRId64, value.i);
    else if (dtype == KT_BOOL)
        text_printf(out, "%s", value.u ? "true" : "false");
    else
        text_printf(out, "%" PRIu64, value.u);
}

static void print_constant(text *out, const kt_tensor *node) {
    kt_dtype dtype = node->type.dtype;
    int64_t count = ir_element_count(node->graph, &node->type);
    text_printf(out, node->type.rank ? " [" : " ");
    if (count > MOST_ELEMENTS_SHOWN) text_printf(out, "...");
    for (int64_t i = 0; i < count && count <= MOST_ELEMENTS_SHOWN; i++) {
        if (i) text_printf(out, ",");
        print_element(out, dtype, scalar_load(dtype, node->data, i));
    }
    if (node->type.rank) text_printf(out, "]");
}

/* Nodes */

static bool is_single_number(const char *attribute) {
    static const char *const names[] = {"axis",      "carries", "descending", "first_tie",
                                        "index",     "length",  "outputs",    "rank",
                                        "summarize", "reverse", "value"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(attribute, names[i])) return true;
    return false;
}

static void print_attribute(printer *p, const char *name, kt_ints values) {
    text_printf(p->out, " %s=", name);
    if (!strcmp(name, "combiner")) {
        text_printf(p->out, "%s", ir_ops[values.items[0]].name);
        return;
    }
    bool is_list = !is_single_number(name);
    if (is_list) text_printf(p->out, "[");
    for (size_t i = 0; i < values.count; i++) {
        if (i) text_printf(p->out, ",");
        dim_print(p->out, &p->g->dims, values.items[i]);
    }
    if (is_list) text_printf(p->out, "]");
}

static void print_definition(printer *p, const kt_tensor *node) {
    const char *name = text_format(p->out->memory, "%%%zu", p->named++);
    map_put_at(p->out->memory, &p->names, node, (void *)name);
    text_printf(p->out, "%s", name);
}

/* A value that is out of scope shows as %?, since broken IR is worth reading too. */
static void print_uses(printer *p, kt_list values) {
    for (size_t i = 0; i < values.count; i++) {
        const char *name = map_get_at(&p->names, values.items[i]);
        text_printf(p->out, "%s %s", i ? "," : "", name ? name : "%?");
    }
}

static void print_text(printer *p, const char *label, const char *string) {
    if (!string) return;
    text_printf(p->out, " %s", label);
    print_string(p->out, string);
}

static void print_type(printer *p, const kt_tensor *node) {
    text_printf(p->out, " : ");
    if (!ir_has_trait(node, IR_TUPLE)) {
        ir_print_type(p->out, p->g, &node->type);
        return;
    }
    text_printf(p->out, "(");
    FOR_EACH (type, node->results) {
        if (type != node->results.items) text_printf(p->out, ", ");
        ir_print_type(p->out, p->g, type);
    }
    text_printf(p->out, ")");
}

static void print_node(printer *p, const kt_tensor *node, int indent) {
    const ir_op_info *op = &ir_ops[node->op];
    text_printf(p->out, "%*s", indent, "");
    print_definition(p, node);
    text_printf(p->out, " = %s", op->name);
    print_uses(p, (kt_list){node->operand_count, node->inputs.items});
    print_text(p, "", node->text);
    if (node->op == OP_constant) print_constant(p->out, node);
    for (int i = 0; i < IR_MAX_ATTRIBUTES && op->attributes[i] && *op->attributes[i]; i++)
        print_attribute(p, op->attributes[i], node->attributes[i]);
    if (node->callee) print_text(p, "symbol=", node->callee->symbol);
    if (node->callee && node->callee->has_effects) text_printf(p->out, " effects=1");
    if (*node->scope) print_text(p, "scope=", node->scope);
    print_type(p, node);
    text_printf(p->out, "\n");
}

/* Regions */

static void print_parameters(printer *p, const ir_region *region) {
    text_printf(p->out, "(");
    FOR_EACH (parameter, region->parameters) {
        if (parameter != region->parameters.items) text_printf(p->out, ", ");
        print_definition(p, *parameter);
        print_text(p, "", (*parameter)->text);
        print_type(p, *parameter);
    }
    text_printf(p->out, ")");
}

static void print_block(printer *p, const ir_region *region, kt_list updates, int indent) {
    int inner = indent + INDENT;
    VECTOR(const kt_tensor *) own = {0};
    text_printf(p->out, " {\n");
    FOR_EACH (node, region->nodes) {
        if (map_get_at(&p->names, *node)) continue; /* an outer region has it too */
        PUSH(p->out->memory, own, *node);
        print_node(p, *node, inner);
        for (int i = 0; i < 2 && (*node)->regions[i]; i++) {
            text_printf(p->out, "%*s", inner + INDENT, "");
            print_parameters(p, (*node)->regions[i]);
            print_block(p, (*node)->regions[i], KT_NO_TENSORS, inner + INDENT);
        }
    }
    if (updates.count) {
        text_printf(p->out, "%*supdates", inner, "");
        print_uses(p, updates);
        text_printf(p->out, "\n");
    }
    text_printf(p->out, "%*s%s", inner, "", indent ? "yield" : "return");
    print_uses(p, region->results);
    text_printf(p->out, "\n%*s}\n", indent, "");
    FOR_EACH (node, own)
        map_put_at(p->out->memory, &p->names, *node, NULL);
}

void ir_print_function(text *out, const ir_function *function) {
    printer p = {out, function->graph};
    FOR_EACH (named, p.g->named_sizes) {
        const dim_expr *size = dim_expr_of(&p.g->dims, *named);
        text_printf(out, "size %s", size->name);
        if (size->highest < DIM_LIMIT) text_printf(out, " max=%" PRId64, size->highest);
        text_printf(out, "\n");
    }
    text_printf(out, "function %s", function->name);
    print_parameters(&p, function->body);
    if (function->training) text_printf(out, " training");
    print_block(&p, function->body, function->updates, 0);
}

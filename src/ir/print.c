/* The text form:
 *
 *   size batch max=256
 *   function predict(%0 "x" : f32[batch,4]) {
 *     %1 = variable "w" : f32[4,10]
 *     %2 = dot %0, %1 left=[0,2] right=[2,1] rank=2 scope="dense" : f32[batch,10]
 *     return %2
 *   }
 *
 * A listing has the same nodes outside any function, and then a line for each function:
 *
 *   function predict(%0) -> (%2)
 */
#include "ir/print.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/utf8.h"

enum { MOST_ELEMENTS_SHOWN = 16, INDENT = 2 };

typedef struct {
    text *out;
    const kt_graph *g;
    map names; /* of the values in scope */
    size_t named;
    const ir_listing *listing; /* NULL for a function on its own */
    text *preamble; /* of a listing: variables and placeholders that a rule needs early */
    int rule_depth;
} printer;

/* Literals */

static void print_string(text *out, const char *string) {
    text_printf(out, "\"");
    for (size_t length; *string; string += MAX(length, 1)) {
        unsigned char c = (unsigned char)*string;
        length = kt_rt_utf8_length(string);
        if (!length || c < ' ' || c == 0x7F)
            text_printf(out, "\\x%02x", c);
        else
            text_printf(out, "%s%.*s", c == '"' || c == '\\' ? "\\" : "", (int)length, string);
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

/* Any NaN but the one that "nan" reads as keeps its bits. */
static bool print_odd_nan(text *out, kt_dtype dtype, const void *data, int64_t index) {
    size_t bytes = kt_dtype_size(dtype);
    union {
        uint16_t half;
        float single;
        double whole;
        uint64_t bits;
    } usual = {.bits = 0}, own = {.bits = 0};
    scalar_store(dtype, &usual, 0, (scalar){.f = NAN});
    memcpy(&own, (const char *)data + index * bytes, bytes);
    if (own.bits != usual.bits) text_printf(out, "0x%" PRIx64, own.bits);
    return own.bits != usual.bits;
}

static void print_element(text *out, kt_dtype dtype, const void *data, int64_t index) {
    scalar value = scalar_load(dtype, data, index);
    if (dtype_is_float(dtype) && isnan(value.f) && print_odd_nan(out, dtype, data, index)) return;
    if (dtype_is_float(dtype))
        print_float(out, dtype, value.f);
    else if (dtype_is_signed(dtype))
        text_printf(out, "%" PRId64, value.i);
    else if (dtype == KT_BOOL)
        text_printf(out, "%s", value.u ? "true" : "false");
    else
        text_printf(out, "%" PRIu64, value.u);
}

bool ir_is_large_constant(const kt_tensor *node) {
    return node->op == OP_constant &&
           ir_element_count(node->graph, &node->type) > MOST_ELEMENTS_SHOWN;
}

static void print_constant(text *out, const kt_tensor *node) {
    kt_dtype dtype = node->type.dtype;
    int64_t count = ir_element_count(node->graph, &node->type);
    text_printf(out, node->type.rank ? " [" : " ");
    if (count > MOST_ELEMENTS_SHOWN) text_printf(out, "...");
    for (int64_t i = 0; i < count && count <= MOST_ELEMENTS_SHOWN; i++) {
        if (i) text_printf(out, ",");
        print_element(out, dtype, node->data, i);
    }
    if (node->type.rank) text_printf(out, "]");
}

/* Nodes */

ir_attribute_form ir_form_of(const char *attribute) {
    static const struct {
        const char *name;
        ir_attribute_form form;
    } forms[] = {
        {"after", IR_FORM_SIZES},    {"axis", IR_FORM_NUMBER},      {"before", IR_FORM_SIZES},
        {"carries", IR_FORM_NUMBER}, {"combiner", IR_FORM_OP},      {"descending", IR_FORM_FLAG},
        {"first_tie", IR_FORM_FLAG}, {"index", IR_FORM_NUMBER},     {"length", IR_FORM_SIZE},
        {"outputs", IR_FORM_NUMBER}, {"rank", IR_FORM_NUMBER},      {"reverse", IR_FORM_FLAG},
        {"start", IR_FORM_SIZES},    {"summarize", IR_FORM_NUMBER}, {"value", IR_FORM_SIZE},
    };
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (!strcmp(attribute, forms[i].name)) return forms[i].form;
    return IR_FORM_NUMBERS;
}

static void print_attribute(printer *p, const char *name, kt_ints values) {
    text_printf(p->out, " %s=", name);
    ir_attribute_form form = ir_form_of(name);
    if (form == IR_FORM_OP) {
        text_printf(p->out, "%s", ir_ops[values.items[0]].name);
        return;
    }
    bool is_list = form == IR_FORM_NUMBERS || form == IR_FORM_SIZES;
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
static void print_uses(printer *p, const char *before, kt_list values) {
    for (size_t i = 0; i < values.count; i++) {
        const char *name = map_get_at(&p->names, values.items[i]);
        text_printf(p->out, "%s%s", i ? ", " : before, name ? name : "%?");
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

static void print_requirements(printer *p, const kt_tensor *node) {
    for (const ir_requirement *needed = node->requirements; needed; needed = needed->earlier) {
        text_printf(p->out, " requires(");
        dim_print(p->out, &p->g->dims, needed->slack);
        text_printf(p->out, " %s 0,", needed->exact ? "=" : ">=");
        print_text(p, "", needed->message);
        text_printf(p->out, ")");
    }
}

/* Returns the gradient rule that is to follow the line, if any. */
static const ir_region *print_node(printer *p, const kt_tensor *node, int indent) {
    const ir_region *rule = NULL;
    const ir_op_info *op = &ir_ops[node->op];
    text_printf(p->out, "%*s", indent, "");
    print_definition(p, node);
    text_printf(p->out, " = %s", op->name);
    print_uses(p, " ", (kt_list){node->operand_count, node->inputs.items});
    print_text(p, "", node->text);
    if (node->op == OP_constant && !(p->listing && ir_is_large_constant(node)))
        print_constant(p->out, node);
    for (int i = 0; op->attributes[i]; i++)
        print_attribute(p, op->attributes[i], node->attributes[i]);
    if (p->listing) {
        rule = p->listing->annotate(p->listing->context, p->out, node, &p->names, p->rule_depth);
        print_requirements(p, node);
    } else if (node->callee) {
        print_text(p, "symbol=", node->callee->symbol);
        if (node->callee->has_effects) text_printf(p->out, " effects=1");
    }
    if (*node->scope) print_text(p, "scope=", node->scope);
    print_type(p, node);
    text_printf(p->out, "\n");
    return rule;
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

static void print_block(printer *p, const ir_region *region, kt_list updates, int indent);

static void print_region(printer *p, const ir_region *region, int indent) {
    text_printf(p->out, "%*s", indent, "");
    print_parameters(p, region);
    print_block(p, region, KT_NO_TENSORS, indent);
    FOR_EACH (parameter, region->parameters)
        map_put_at(p->out->memory, &p->names, *parameter, NULL);
}

static void print_rule(printer *p, const ir_region *rule, int indent) {
    text *out = p->out;
    p->out = p->preamble;
    FOR_EACH (node, rule->nodes)
        if ((*node)->op == OP_variable || (*node)->op == OP_parameter) print_node(p, *node, 0);
    p->out = out;
    p->rule_depth++;
    print_region(p, rule, indent);
    p->rule_depth--;
}

static void print_statement(printer *p, const kt_tensor *node, int indent) {
    const ir_region *rule = print_node(p, node, indent);
    for (int i = 0; i < 2 && node->regions[i]; i++)
        print_region(p, node->regions[i], indent + INDENT);
    if (rule) print_rule(p, rule, indent + INDENT);
}

static void print_block(printer *p, const ir_region *region, kt_list updates, int indent) {
    int inner = indent + INDENT;
    VECTOR(const kt_tensor *) own = {0};
    text_printf(p->out, " {\n");
    FOR_EACH (node, region->nodes) {
        if (map_get_at(&p->names, *node)) continue; /* an outer region has it too */
        PUSH(p->out->memory, own, *node);
        print_statement(p, *node, inner);
    }
    if (updates.count) {
        text_printf(p->out, "%*supdates", inner, "");
        print_uses(p, " ", updates);
        text_printf(p->out, "\n");
    }
    text_printf(p->out, "%*s%s", inner, "", indent ? "yield" : "return");
    print_uses(p, " ", region->results);
    text_printf(p->out, "\n%*s}\n", indent, "");
    FOR_EACH (node, own)
        map_put_at(p->out->memory, &p->names, *node, NULL);
}

/* Functions */

static void print_sizes(printer *p) {
    FOR_EACH (named, p->g->named_sizes) {
        const dim_expr *size = dim_expr_of(&p->g->dims, *named);
        text_printf(p->out, "size %s", size->name);
        if (size->highest < DIM_LIMIT) text_printf(p->out, " max=%" PRId64, size->highest);
        text_printf(p->out, "\n");
    }
    FOR_EACH (measured, p->g->data_sizes) {
        const dim_expr *size = dim_expr_of(&p->g->dims, measured->symbol);
        text_printf(p->out, "measured %s", size->name);
        if (size->extent != DIM_LIMIT) {
            text_printf(p->out, " max=");
            dim_print(p->out, &p->g->dims, size->extent);
        }
        text_printf(p->out, "\n");
    }
}

void ir_print_function(text *out, const ir_function *function) {
    printer p = {out, function->graph};
    print_sizes(&p);
    text_printf(out, "function %s", function->name);
    print_parameters(&p, function->body);
    if (function->training) text_printf(out, " training");
    print_block(&p, function->body, function->updates, 0);
}

static void print_group(printer *p, const char *label, kt_list values) {
    text_printf(p->out, "%s(", label);
    print_uses(p, "", values);
    text_printf(p->out, ")");
}

void ir_print_listing(text *out, const ir_listing *listing) {
    text preamble = {out->memory}, nodes = {out->memory};
    printer p = {&nodes, listing->graph, .listing = listing, .preamble = &preamble};
    FOR_EACH (node, listing->nodes)
        if (!map_get_at(&p.names, *node)) print_statement(&p, *node, 0);
    p.out = out;
    print_sizes(&p);
    text_printf(out, "%s%s", text_string(&preamble), text_string(&nodes));
    for (size_t i = 0; i < listing->function_count; i++) {
        const ir_function *function = &listing->functions[i];
        text_printf(out, "function %s", function->name);
        print_group(&p, "", function->body->parameters);
        print_group(&p, " -> ", function->body->results);
        if (function->updates.count) print_group(&p, " updates ", function->updates);
        if (function->state_count) text_printf(out, " states=%zu", function->state_count);
        FOR_EACH (name, function->output_names)
            print_text(&p, name == function->output_names.items ? "names " : "",
                       *name ? *name : "");
        text_printf(out, "%s\n", function->training ? " training" : "");
    }
}

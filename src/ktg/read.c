/* Every node goes through ir_add, whose shape rules decide whether it is valid. This file makes
 * sure of what they take for granted: that each attribute, text and region is there. */
#include "ktg/read.h"

#include <inttypes.h>
#include <string.h>

#include "ir/build.h"
#include "ir/data_sizes.h"
#include "keratin/custom.h"
#include "keratin/gradients.h"
#include "keratin/module.h"
#include "ktg/literals.h"
#include "ktg/rules.h"
#include "runtime/for_compiler.h"

typedef VECTOR(const char *) names;

/* A node's line. */
typedef struct {
    kt_tensor draft;
    size_t depth;         /* of the regions around it */
    const char *elements; /* where those of a constant begin */
    kt_ints trainable, autocast, learning_rate, backward, rule;
    VECTOR(ir_requirement) requirements;
} statement;

static void enter(reader *r, map *table, const char *name, const void *value) {
    map_put_named(r->l.scratch, table, name, (void *)value);
}

static void enter_once(reader *r, map *table, const char *kind, const char *name,
                       const void *value) {
    if (map_get_named(table, name)) lex_fail(&r->l, "%s '%s' is declared twice", kind, name);
    enter(r, table, name, value);
}

/* Values */

static const char *read_value_name(lexer *l) {
    if (!lex_accept(l, "%")) lex_unexpected(l, "a value such as %1");
    return lex_word(l, "the name of a value");
}

static void define(reader *r, names *defined, const char *name, kt_tensor *value) {
    lex_check(&r->l);
    if (map_get_named(&r->values, name)) lex_fail(&r->l, "%%%s is defined twice", name);
    enter(r, &r->values, name, value);
    if (defined) PUSH(r->l.scratch, *defined, name);
}

/* Any number of values, with commas between. */
static kt_list read_uses(reader *r) {
    lexer *l = &r->l;
    tensor_vector values = {0};
    for (bool more = lex_peek(l) == '%'; more; more = lex_accept(l, ",")) {
        const char *name = read_value_name(l);
        kt_tensor *value = map_get_named(&r->values, name);
        if (!value) lex_fail(l, "%%%s is not defined above, or is inside another region", name);
        PUSH(l->scratch, values, value);
        if (r->rule_depth) PUSH(l->scratch, r->rule_uses, value);
        lex_require_at_most(l, values.count, KTG_MAX_ITEMS, "the length of a list");
    }
    return AS_LIST(values);
}

static kt_list read_tensors(reader *r) {
    kt_list values = read_uses(r);
    FOR_EACH (value, values)
        if (ir_has_trait(*value, IR_TUPLE))
            lex_fail(&r->l, "a tuple is read by `result`, and by nothing else");
    return values;
}

/* The parts of a node's line */

static bool has_text(ir_op op) {
    return op == OP_parameter || op == OP_variable || op == OP_assign || op == OP_check ||
           op == OP_print || op == OP_measure || op == OP_collective || op == OP_custom_call;
}

static const char *read_scope(reader *r) {
    const char *scope = lex_string(&r->l), *kept = map_get_named(&r->scopes, scope);
    if (!kept) kept = arena_string(&r->l.g->memory, scope);
    lex_check(&r->l);
    enter(r, &r->scopes, scope, kept);
    return kept;
}

static const char *attribute_name(ir_op op, int index) {
    return index < IR_MAX_ATTRIBUTES ? ir_ops[op].attributes[index] : NULL;
}

static void read_setting(reader *r, statement *st) {
    lexer *l = &r->l;
    ir_op op = st->draft.op;
    const char *name = lex_word(l, "an attribute, or ':' and the type");
    kt_ints *place = NULL;
    ir_attribute_form form = IR_FORM_FLAG;
    if (op == OP_variable && strcmp(name, "trainable") == 0) place = &st->trainable;
    if (op == OP_variable && strcmp(name, "autocast") == 0) place = &st->autocast;
    if (op == OP_variable && r->version > KTG_FIRST_VERSION && strcmp(name, "learning_rate") == 0)
        place = &st->learning_rate;
    if (op == OP_custom_gradient && r->version > KTG_FIRST_VERSION && strcmp(name, "rule") == 0) {
        place = &st->rule;
        form = IR_FORM_NUMBERS;
    }
    if (r->version > KTG_FIRST_VERSION && strcmp(name, "backward") == 0) place = &st->backward;
    if (r->version > KTG_FIRST_VERSION && strcmp(name, "recompute") == 0) {
        place = &st->draft.recompute.scopes;
        form = IR_FORM_NUMBERS;
    }
    for (int i = 0; attribute_name(op, i); i++) {
        if (strcmp(name, attribute_name(op, i)) != 0) continue;
        place = &st->draft.attributes[i];
        form = ir_form_of(name);
    }
    if (!place && strcmp(name, "scope") != 0)
        lex_fail(l, "%s has no attribute '%s'", ir_ops[op].name, name);
    if (place ? place->items != NULL : st->draft.scope != NULL)
        lex_fail(l, "'%s' is given twice", name);
    lex_expect(l, "=");
    if (place)
        *place = read_attribute(l, &r->sizes, form);
    else
        st->draft.scope = read_scope(r);
}

static void read_types(reader *r, kt_tensor *draft) {
    lexer *l = &r->l;
    if (!ir_has_trait(draft, IR_TUPLE)) {
        draft->type = read_type(l, &r->sizes);
        return;
    }
    VECTOR(ir_type) types = {0};
    lex_expect(l, "(");
    while (lex_next(l, ")", types.count))
        PUSH(l->scratch, types, read_type(l, &r->sizes));
    draft->results.items = types.items;
    draft->results.count = types.count;
}

static void keep_recompute_marks(lexer *l, statement *st) {
    kt_ints *scopes = &st->draft.recompute.scopes;
    if (scopes->count > IR_MAX_NESTING)
        lex_fail(l, "recompute scopes may be nested %d deep at most", IR_MAX_NESTING);
    if (scopes->count)
        scopes->items = arena_copy(&l->g->memory, scopes->items, scopes->count, sizeof(int64_t));
    lex_check(l);
    st->draft.recompute.is_backward = st->backward.items && ir_single(st->backward);
}

/* Reads from after the '=' up to the end of the line. */
static void read_statement(reader *r, statement *st) {
    lexer *l = &r->l;
    kt_tensor *draft = &st->draft;
    draft->op = read_op(l);
    draft->inputs = read_uses(r);
    if (has_text(draft->op) || (draft->op == OP_constant && lex_peek(l) == '"')) {
        draft->text = lex_string(l);
    } else if (draft->op == OP_constant) {
        st->elements = l->at;
        skip_elements(l);
    }
    while (!lex_accept(l, ":")) {
        if (lex_accept(l, "requires"))
            PUSH(l->scratch, st->requirements, read_requirement(l, &r->sizes));
        else
            read_setting(r, st);
    }
    for (int i = 0; attribute_name(draft->op, i); i++)
        if (!draft->attributes[i].items)
            lex_fail(l, "%s needs the attribute '%s'", ir_ops[draft->op].name,
                     attribute_name(draft->op, i));
    if (!draft->scope) draft->scope = "";
    keep_recompute_marks(l, st);
    read_types(r, draft);
}

/* The nodes that take more than their line */

static const void *stored_data(reader *r, const kt_tensor *draft) {
    lexer *l = &r->l;
    if (r->values_fault) lex_fail(l, "'%s' has no value: %s", draft->text, r->values_fault);
    kt_array *array = kt_store_find(l->g->store, draft->text);
    const kt_buffer *value = (draft->op == OP_variable ? kt_rt_array_type : kt_array_buffer)(array);
    if (!value) lex_fail(l, "%s lacks the tensor '%s'", r->values_name, draft->text);
    ir_type type = ir_type_of(l->g, value->dtype, (kt_ints){value->rank, value->shape});
    if (!ir_type_equal(&type, &draft->type))
        lex_fail(l, "%s has '%s' as %s, not %s", r->values_name, draft->text,
                 ir_print_type(SHORT_TEXT(256), l->g, &type), TYPE_TEXT(draft));
    enter_once(r, &r->stored_names, "the tensor", draft->text, value);
    return value->data;
}

static kt_tensor *add_constant(reader *r, const statement *st) {
    if (!st->elements) return ir_constant(r->l.g, st->draft.type, stored_data(r, &st->draft));
    lexer elements = r->l;
    elements.at = st->elements;
    return ir_constant(r->l.g, st->draft.type, read_elements(&elements, &st->draft.type));
}

static kt_tensor *add_variable(reader *r, const statement *st) {
    const char *name = st->draft.text;
    stored_data(r, &st->draft);
    if (kt_store_find(r->own_store, name))
        lex_fail(&r->l, "the graph already has a variable '%s'", name);
    read_variable variable = {ir_variable(r->l.g, st->draft.type, name)};
    variable.options.non_trainable = st->trainable.items && !st->trainable.items[0];
    variable.options.no_autocast = st->autocast.items && !st->autocast.items[0];
    variable.options.is_learning_rate = st->learning_rate.items && st->learning_rate.items[0];
    PUSH(r->l.scratch, r->variables, variable);
    enter(r, &r->variable_names, name, variable.node);
    return variable.node;
}

static kt_tensor *add_placeholder(reader *r, const kt_tensor *draft) {
    kt_tensor *node = ir_parameter(r->l.g, draft->type, draft->text);
    enter_once(r, &r->placeholder_names, "the parameter", draft->text, node);
    PUSH(r->l.scratch, r->placeholders, node);
    return node;
}

/* The op's own shape rule runs again, and its registration gives the kernel and the gradient. */
static kt_tensor *add_custom_call(reader *r, const kt_tensor *draft) {
    kt_graph *g = r->l.g;
    if (kt_op_gradient_status(g, draft->text) == KT_GRADIENT_UNKNOWN_OP)
        lex_fail(&r->l, "the op '%s' is not registered; register it or load its library first",
                 draft->text);
    FOR_EACH (input, draft->inputs)
        if (ir_has_trait(*input, IR_TUPLE)) lex_fail(&r->l, "an op cannot take a tuple");
    kt_list results = kt_apply_op(g, draft->text, draft->inputs, draft->custom_call.attributes);
    lex_check(&r->l);
    return ir_input(results.items[0], 0);
}

static kt_tensor *add_node(reader *r, const statement *st) {
    lexer *l = &r->l;
    const kt_tensor *draft = &st->draft;
    bool is_source = draft->op == OP_parameter || draft->op == OP_variable;
    if (!ir_ops[draft->op].operands && draft->inputs.count)
        lex_fail(l, "%s takes no operands", ir_ops[draft->op].name);
    if ((st->depth || r->rule_depth) && (is_source || draft->op == OP_assign))
        lex_fail(l, "%s cannot be inside %s", ir_ops[draft->op].name,
                 r->rule_depth ? "a gradient rule" : "a branch or a loop");
    if (is_source && !*draft->text) lex_fail(l, "the name is empty");
    if (draft->op == OP_assign && !map_get_named(&r->variable_names, draft->text))
        lex_fail(l, "no line above declares the variable '%s'", draft->text);

    switch (draft->op) {
    case OP_parameter: return add_placeholder(r, draft);
    case OP_variable: return add_variable(r, st);
    case OP_constant: return add_constant(r, st);
    case OP_custom_call: return add_custom_call(r, draft);
    default: return ir_add(l->g, *draft);
    }
}

static void require_type(lexer *l, ir_op op, const ir_type *written, const ir_type *actual) {
    if (!ir_type_equal(written, actual))
        lex_fail(l, "the line says %s, but this %s gives %s",
                 ir_print_type(SHORT_TEXT(256), l->g, written), ir_ops[op].name,
                 ir_print_type(SHORT_TEXT(256), l->g, actual));
}

static void require_written_types(lexer *l, const kt_tensor *draft, const kt_tensor *node) {
    if (!ir_has_trait(node, IR_TUPLE)) require_type(l, node->op, &draft->type, &node->type);
    if (draft->results.count != node->results.count)
        lex_fail(l, "the line has %zu types, but this %s gives %zu results", draft->results.count,
                 ir_ops[node->op].name, node->results.count);
    for (size_t i = 0; i < node->results.count; i++)
        require_type(l, node->op, &draft->results.items[i], &node->results.items[i]);
}

static void attach_requirements(const statement *st, kt_tensor *node) {
    kt_graph *g = node->graph;
    node->requirements = NULL;
    for (size_t i = st->requirements.count; i-- && !ir_failed(g);) {
        ir_requirement needed = st->requirements.items[i];
        needed.message = arena_string(&g->memory, needed.message);
        needed.earlier = node->requirements;
        node->requirements = arena_copy(&g->memory, &needed, 1, sizeof needed);
    }
    if (st->requirements.count && !ir_failed(g)) ir_link_measures(node);
}

/* Nodes and regions. Only the nesting of regions recurses. */

static const ir_region *read_region(reader *r, size_t depth);

static int region_count(ir_op op) {
    return op == OP_cond || op == OP_loop ? 2 : op == OP_scan;
}

static void check_rule(lexer *l, const kt_tensor *node, ktg_rule rule) {
    kt_list cotangents = rule.body->parameters, gradients = rule.body->results;
    kt_list inputs = ktg_rule_inputs(node);
    bool fits = cotangents.count && cotangents.count == node->results.count;
    for (size_t i = 0; fits && i < cotangents.count; i++)
        fits = ir_type_equal(&cotangents.items[i]->type, &node->results.items[i]);
    if (!fits) lex_fail(l, "a rule takes a cotangent for each output, in that output's type");

    fits = gradients.count == rule.targets.count;
    for (size_t i = 0; fits && i < gradients.count; i++) {
        int64_t target = rule.targets.items[i];
        fits = (uint64_t)target < inputs.count && (!i || target > rule.targets.items[i - 1]) &&
               ir_type_equal(&gradients.items[i]->type, &inputs.items[target]->type);
    }
    if (!fits)
        lex_fail(l,
                 "a rule lists inputs in rising order, and yields a gradient in the type of each");
}

/* It follows the node, and so may read that node's results. */
static void read_rule(reader *r, const statement *st, kt_tensor *node, size_t own_line) {
    lexer *l = &r->l;
    size_t first_use = r->rule_uses.count;
    lex_require_at_most(l, ++r->rule_depth, KTG_MAX_RULE_DEPTH, "the nesting of gradient rules");
    ktg_rule rule = {read_region(r, st->depth), st->rule};
    tensor_vector outer = {0};
    for (size_t i = first_use; i < r->rule_uses.count; i++)
        if (r->rule_uses.items[i]->id < node->id) PUSH(l->scratch, outer, r->rule_uses.items[i]);
    if (!--r->rule_depth) r->rule_uses.count = 0;

    size_t next_line = l->line;
    l->line = own_line;
    check_rule(l, node, rule);
    ktg_attach_rule(node, rule, AS_LIST(outer));
    l->line = next_line;
}

static kt_tensor *read_node(reader *r, names *defined, size_t depth) {
    lexer *l = &r->l;
    statement st = {.draft.graph = l->g, .depth = depth};
    const char *name = read_value_name(l);
    size_t own_line = l->line;
    lex_expect(l, "=");
    read_statement(r, &st);
    lex_end_line(l);
    for (int i = 0; i < region_count(st.draft.op); i++)
        st.draft.regions[i] = read_region(r, depth + 1);

    size_t next_line = l->line;
    l->line = own_line;
    l->g->scope = st.draft.scope;
    l->g->recompute = st.draft.recompute;
    kt_tensor *node = add_node(r, &st);
    define(r, defined, name, node);
    require_written_types(l, &st.draft, node);
    attach_requirements(&st, node);
    lex_check(l);
    l->line = next_line;
    if (st.rule.items)
        read_rule(r, &st, node, own_line);
    else if (node->op == OP_custom_gradient)
        ktg_attach_rule(node, (ktg_rule){0}, KT_NO_TENSORS);
    return node;
}

static kt_list read_region_parameters(reader *r, names *defined) {
    lexer *l = &r->l;
    tensor_vector parameters = {0};
    if (!lex_accept(l, "(")) lex_unexpected(l, "a region, such as '(%1 : i64[]) {'");
    while (lex_next(l, ")", parameters.count)) {
        const char *name = read_value_name(l);
        lex_expect(l, ":");
        PUSH(l->scratch, parameters, ir_parameter(l->g, read_type(l, &r->sizes), NULL));
        define(r, defined, name, LAST(parameters));
    }
    return AS_LIST(parameters);
}

static const ir_region *read_region(reader *r, size_t depth) {
    lexer *l = &r->l;
    lex_require_at_most(l, depth, IR_MAX_NESTING, "the nesting of branches and loops");
    uint32_t first_id = l->g->node_count;
    names defined = {0};
    tensor_vector nodes = {0};
    kt_list parameters = read_region_parameters(r, &defined);
    lex_expect(l, "{");
    lex_end_line(l);
    while (lex_peek(l) == '%')
        PUSH(l->scratch, nodes, read_node(r, &defined, depth));
    lex_expect(l, "yield");
    const ir_region *region =
        ir_close_region(l->g, first_id, parameters, read_tensors(r), AS_LIST(nodes));
    lex_check(l);
    lex_end_line(l);
    lex_expect(l, "}");
    lex_end_line(l);
    FOR_EACH (name, defined)
        enter(r, &r->values, *name, NULL);
    return region;
}

/* The file */

static void read_named_size(reader *r) {
    lexer *l = &r->l;
    const char *name = lex_word(l, "the name of a size");
    int64_t maximum = 0;
    if (lex_accept(l, "max")) {
        lex_expect(l, "=");
        maximum = lex_integer(l);
        if (maximum < 1) lex_fail(l, "a maximum must be at least 1");
    }
    lex_require_at_most(l, r->sizes.count - r->data_size_count + 1, KTG_MAX_NAMED_SIZES,
                        "the number of named sizes");
    kt_dim size = kt_dim_named(l->g, name, maximum);
    lex_check(l);
    enter_once(r, &r->sizes, "the size", name, arena_copy(l->scratch, &size, 1, sizeof size));
}

static void read_data_size(reader *r) {
    lexer *l = &r->l;
    const char *name = lex_word(l, "the name of a size");
    kt_dim limit = DIM_LIMIT;
    if (lex_accept(l, "max")) {
        lex_expect(l, "=");
        limit = ir_single(read_attribute(l, &r->sizes, IR_FORM_SIZE));
    }
    lex_require_at_most(l, ++r->data_size_count, KTG_MAX_DATA_SIZES,
                        "the number of sizes that depend on data");
    kt_dim size = ir_new_data_size(l->g, name, limit);
    lex_check(l);
    enter_once(r, &r->sizes, "the size", name, arena_copy(l->scratch, &size, 1, sizeof size));
}

static kt_list read_group(reader *r) {
    lex_expect(&r->l, "(");
    kt_list values = read_tensors(r);
    lex_expect(&r->l, ")");
    return values;
}

static void read_function(reader *r) {
    lexer *l = &r->l;
    lex_require_at_most(l, ++r->function_count, KTG_MAX_FUNCTIONS, "the number of functions");
    const char *name = lex_word(l, "the name of a function");
    kt_list inputs = read_group(r);
    lex_expect(l, "->");
    kt_list outputs = read_group(r);
    kt_function_options options = {sizeof options};
    if (lex_accept(l, "updates")) options.updates = read_group(r);
    if (lex_accept(l, "states")) {
        lex_expect(l, "=");
        options.states = lex_integer(l);
    }
    if (r->version > KTG_FIRST_VERSION && lex_accept(l, "names")) {
        const char **given = NEW_ARRAY(l->scratch, const char *, outputs.count);
        for (size_t i = 0; i < outputs.count && lex_peek(l) == '"'; i++)
            given[i] = lex_string(l);
        options.output_names = given;
    }
    options.training = lex_accept(l, "training");
    kt_function(l->g, name, inputs, outputs, &options);
    lex_check(l);
    r->function_nodes += LAST(l->g->functions).body->nodes.count;
    lex_require_at_most(l, r->function_nodes, KTG_MAX_FUNCTION_NODES,
                        "the number of nodes over all functions");
}

static uint64_t read_version(lexer *l) {
    if (!lex_accept(l, "keratin") || !lex_accept(l, "graph"))
        lex_fail(l, "a .ktg file begins with '" KTG_SIGNATURE " %d'", KTG_FIRST_VERSION);
    uint64_t version = lex_unsigned(l);
    if (version < KTG_FIRST_VERSION || version > KTG_VERSION)
        lex_fail(l, "the format has version %" PRIu64 ", but this Keratin reads versions %d to %d",
                 version, KTG_FIRST_VERSION, KTG_VERSION);
    lex_end_line(l);
    return version;
}

static void require_all_values_used(reader *r) {
    const kt_store *values = r->l.g->store;
    r->l.line = 0;
    for (size_t i = 0; i < kt_store_count(values); i++)
        if (!map_get_named(&r->stored_names, kt_store_name(values, i)))
            lex_fail(&r->l, "%s has the tensor '%s', which the graph does not use", r->values_name,
                     kt_store_name(values, i));
}

void read_graph(reader *r) {
    lexer *l = &r->l;
    r->version = read_version(l);
    while (!lex_accept(l, "end")) {
        if (lex_peek(l) == '%') {
            read_node(r, NULL, 0);
            continue;
        }
        l->g->scope = "";
        if (lex_accept(l, "size"))
            read_named_size(r);
        else if (lex_accept(l, "measured"))
            read_data_size(r);
        else if (lex_accept(l, "function"))
            read_function(r);
        else
            lex_unexpected(l, "a value, 'size', 'function' or 'end'");
        lex_end_line(l);
    }
    lex_end_line(l);
    if (lex_peek(l)) lex_unexpected(l, "nothing after 'end'");
    require_all_values_used(r);
}

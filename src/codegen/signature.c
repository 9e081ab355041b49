#include "codegen/signature.h"

#include <string.h>

#include "ir/data_sizes.h"

/* The last outputs are the shapes of those that depend on data, in the same order. */
static void pair_shapes(signature *s, const ir_function *function) {
    parameter *shape = &LAST(s->parameters) + 1 - function->state_count - function->shape_count;
    size_t index = 0;
    FOR_EACH (each, s->parameters)
        if (each->role == OUTPUT && ir_output_is_measured(function, index++))
            shape++->shape_of = each;
}

/* Outputs take their names last, so that no other identifier depends on those. */
static void name_outputs(signature *s, const ir_function *function, name_set *names) {
    size_t index = 0;
    FOR_EACH (each, s->parameters) {
        if (each->role != OUTPUT || index == function->output_names.count) continue;
        each->name = function->output_names.items[index++];
        if (!each->name || !strcmp(each->name, each->identifier)) continue;
        each->numbered = each->identifier;
        each->identifier = new_identifier(names, each->name, "output");
    }
}

signature signature_of(arena *memory, const char *model, const program *p) {
    const ir_function *function = &p->function;
    const kt_graph *g = function->graph;
    kt_list inputs = function->body->parameters, outputs = function->body->results;
    signature s = {text_format(memory, "%s_%s", model, function->name),
                   .has_states = function->state_count, .writes_variables = p->writes_variables};
    FOR_EACH (named, g->named_sizes) {
        const dim_expr *size = dim_expr_of(&g->dims, *named);
        PUSH(memory, s.parameters, (parameter){SIZE, .name = size->name, .maximum = size->highest});
    }
    for (size_t i = 0; i < plain_input_count(function); i++)
        PUSH(memory, s.parameters,
             (parameter){INPUT, NULL, inputs.items[i]->text, inputs.items[i]});
    for (size_t i = 0; i < plain_output_count(function); i++)
        PUSH(memory, s.parameters, (parameter){OUTPUT, .tensor = outputs.items[i]});
    for (size_t i = plain_input_count(function); i < inputs.count; i++)
        PUSH(memory, s.parameters,
             (parameter){STATE, NULL, inputs.items[i]->text, inputs.items[i]});

    if (function->shape_count) pair_shapes(&s, function);

    static const char *const fallbacks[] = {"size", "input", "output", "state"};
    name_set names = {memory};
    take_identifier(&names, "model");
    if (s.has_states) take_identifier(&names, "state");
    take_identifier(&names, text_format(memory, "%s_state", s.symbol));
    FOR_EACH (each, s.parameters)
        if (!each->shape_of)
            each->identifier = new_identifier(&names, each->name, fallbacks[each->role]);
    name_outputs(&s, function, &names);
    FOR_EACH (each, s.parameters) {
        if (!each->shape_of) continue;
        each->name = text_format(memory, "%s_shape", each->shape_of->identifier);
        each->identifier = new_identifier(&names, each->name, "shape");
    }
    return s;
}

void print_in_comment(text *out, const char *name) {
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        bool is_plain = *c >= ' ' && *c <= '~' && !strchr("*?\\", *c);
        text_printf(out, is_plain ? "%c" : "\\x%02x", *c);
    }
}

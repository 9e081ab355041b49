/* A graph's first error, and the requirements on sizes that may become errors later. */
#include "ir/graph.h"

enum { OPERANDS_SHOWN = 6 };

static bool is_describable(const kt_tensor *x) {
    return x && x->graph && !x->is_poison && !ir_has_trait(x, IR_TUPLE);
}

static void describe(text *out, const kt_graph *g, const char *format, va_list arguments) {
    ir_caller culprit = g->caller;
    const char *scope = g->checking ? g->checking->scope : g->scope;
    if (!culprit.name && g->checking)
        culprit = (ir_caller){ir_ops[g->checking->op].name, g->checking->inputs};
    if (culprit.name) {
        text_printf(out, "%s", culprit.name);
        if (*scope) text_printf(out, " in '%s'", scope);
        text_printf(out, ": ");
    }
    text_vprintf(out, format, arguments);
    int shown = 0;
    FOR_EACH (operand, culprit.arguments) {
        if (!is_describable(*operand) || shown == OPERANDS_SHOWN) continue;
        text_printf(out, "%s%s", shown++ ? ", " : " (operands: ", TYPE_TEXT(*operand));
    }
    if (shown) text_printf(out, ")");
}

kt_tensor *ir_fail(kt_graph *g, const char *format, ...) {
    if (kt_graph_error(g)) return &g->poison;
    va_list arguments;
    va_start(arguments, format);
    describe(&(text){.chars = g->error, .capacity = sizeof g->error}, g, format, arguments);
    va_end(arguments);
    return &g->poison;
}

kt_tensor *ir_out_of_memory(kt_graph *g) {
    return ir_fail(g, "out of memory");
}

bool ir_failed(kt_graph *g) {
    if (g->dims.overflowed) ir_fail(g, "a size is too large or too complex");
    return kt_graph_error(g) != NULL;
}

const char *kt_graph_error(const kt_graph *graph) {
    if (!graph) return "the graph is NULL";
    if (*graph->error) return graph->error;
    return graph->memory.exhausted ? "out of memory" : NULL;
}

void kt_graph_clear_error(kt_graph *graph) {
    if (!graph) return;
    *graph->error = '\0';
    graph->memory.exhausted = graph->dims.overflowed = false;
}

void kt_graph_fail(kt_graph *graph, const char *message) {
    if (graph) ir_fail(graph, "%s", message && *message ? message : "failed");
}

static bool is_sure(const kt_graph *g, const ir_requirement *needed) {
    return dim_lowest(&g->dims, needed->slack) >= 0 &&
           (!needed->exact || dim_highest(&g->dims, needed->slack) == 0);
}

static bool is_impossible(const kt_graph *g, const ir_requirement *needed) {
    return dim_highest(&g->dims, needed->slack) < 0 ||
           (needed->exact && dim_lowest(&g->dims, needed->slack) > 0);
}

static bool remember(kt_graph *g, ir_requirement needed) {
    for (const ir_requirement *own = g->caller.requirements; own; own = own->earlier)
        if (own->slack == needed.slack && own->exact == needed.exact) return true;
    bool is_known = false, is_callers = g->caller.name && !g->checking;
    FOR_EACH (known, g->requirements)
        is_known |= known->slack == needed.slack && known->exact == needed.exact;
    if (is_known && !is_callers) return true;

    needed.message = arena_string(&g->memory, needed.message);
    needed.earlier = g->caller.requirements;
    if (is_callers) g->caller.requirements = arena_copy(&g->memory, &needed, 1, sizeof needed);
    return needed.message && (is_known || PUSH(&g->memory, g->requirements, needed));
}

PRINTF_LIKE(4) static bool require(kt_graph *g, kt_dim slack, bool exact, const char *format, ...) {
    text *message = SHORT_TEXT(sizeof g->error);
    ir_requirement needed = {slack, exact, message->chars};
    if (is_sure(g, &needed)) return true;
    va_list arguments;
    va_start(arguments, format);
    if (is_impossible(g, &needed))
        text_vprintf(message, format, arguments);
    else
        describe(message, g, format, arguments);
    va_end(arguments);
    if (!is_impossible(g, &needed)) return remember(g, needed);
    ir_fail(g, "%s", needed.message);
    return false;
}

void ir_require_again(kt_graph *g, ir_requirement needed) {
    if (is_impossible(g, &needed))
        ir_fail(g, "%s", needed.message);
    else if (!is_sure(g, &needed))
        remember(g, needed);
}

bool ir_require_equal(kt_graph *g, kt_dim a, kt_dim b, const char *what) {
    return a == b || require(g, dim_sub(&g->dims, a, b), true, "%s differ: %s and %s", what,
                             DIM_TEXT(&g->dims, a), DIM_TEXT(&g->dims, b));
}

bool ir_require_at_least(kt_graph *g, kt_dim a, kt_dim least, const char *what) {
    return dim_proves_at_most(&g->dims, least, a) ||
           require(g, dim_sub(&g->dims, a, least), false, "%s must be at least %s, not %s", what,
                   DIM_TEXT(&g->dims, least), DIM_TEXT(&g->dims, a));
}

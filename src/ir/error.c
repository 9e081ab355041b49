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

PRINTF_LIKE(4) static bool require(kt_graph *g, kt_dim slack, bool exact, const char *format, ...) {
    int64_t lowest = dim_lowest(&g->dims, slack), highest = dim_highest(&g->dims, slack);
    if (lowest >= 0 && (!exact || highest == 0)) return true;

    text *message = SHORT_TEXT(sizeof g->error);
    bool impossible = highest < 0 || (exact && lowest > 0);
    va_list arguments;
    va_start(arguments, format);
    if (impossible)
        text_vprintf(message, format, arguments);
    else
        describe(message, g, format, arguments);
    va_end(arguments);

    if (impossible) {
        ir_fail(g, "%s", message->chars);
        return false;
    }
    FOR_EACH (known, g->requirements)
        if (known->slack == slack && known->exact == exact) return true;
    const char *kept = arena_string(&g->memory, message->chars);
    return kept && PUSH(&g->memory, g->requirements, (ir_requirement){slack, exact, kept});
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

/* Declaring functions. */
#include "ir/function.h"
#include "frontend/api.h"
#include "frontend/lists.h"
#include "frontend/nn/statistics.h"

kt_status kt_function(kt_graph *graph, const char *name, kt_list inputs, kt_list outputs,
                      const kt_function_options *options) {
    API_BEGIN(graph, KT_NO_TENSORS);
    if (call.poison) return KT_ERROR_GRAPH;
    API_OPTIONS(kt_function_options, given, options);
    if (!text_is_identifier(name))
        ir_fail(g, "the name must be a C identifier");
    else if (ir_find_function(g, name))
        ir_fail(g, "there is already a function '%s'", name);
    if (!api_check(g, inputs) || !api_check(g, outputs) || !api_check(g, given.updates))
        return KT_ERROR_GRAPH;

    ir_function function =
        ir_make_function(g, name, inputs, outputs, given.updates, given.training);
    kt_list moving = statistics_updates(&function);
    if (moving.count)
        function = ir_make_function(g, name, inputs, outputs, joined(g, moving, given.updates),
                                    given.training);
    ir_declare_states(&function, given.states);
    ir_name_outputs(&function, given.output_names);
    return !ir_failed(g) && PUSH(&g->memory, g->functions, function) ? KT_OK : KT_ERROR_GRAPH;
}

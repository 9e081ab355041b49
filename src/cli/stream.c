/* Adding a function that takes the model's sequences a block at a time. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static bool is_integer(const char *text, int64_t *number) {
    char *end;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return !errno && end != text && !*end;
}

static kt_dim block_of(const request *r, kt_graph *g) {
    return r->block.is_open ? kt_dim_named(g, "block", r->block.size) : r->block.size;
}

/* `predict`, unless the request names another function or the model has just one. */
static kt_function_info whole_function(const request *r, const kt_graph *g) {
    kt_function_info info;
    bool is_named = r->function && !is_onnx(r->model);
    for (size_t i = 0; !is_named && kt_graph_function(g, i, &info); i++)
        if (strcmp(info.name, "predict") == 0) return info;
    return only_function(r, g);
}

/* The name may hold colons itself, as "input:0" does. */
static kt_tensor *sequence_named(const kt_function_info *whole, const char *flag, int64_t *axis) {
    const char *colon = strrchr(flag, ':');
    if (!colon || !is_integer(colon + 1, axis))
        fail_usage("--stream takes INPUT:AXIS, not '%s'", flag);
    int length = (int)(colon - flag);
    char *known = NULL;
    for (size_t i = 0; i < whole->inputs.count; i++) {
        const char *name = kt_tensor_name(whole->inputs.items[i]);
        if (strncmp(name, flag, length) == 0 && !name[length]) {
            free(known);
            return whole->inputs.items[i];
        }
        append_name(&known, name);
    }
    fail("--stream: '%s' has no input '%.*s'; it has %s", whole->name, length, flag,
         known ? known : "none");
}

void declare_stream(request *r, kt_graph *g) {
    kt_function_info whole = whole_function(r, g);
    if (whole.states || whole.updates.count)
        fail("--stream: '%s' has states or updates of its own", whole.name);
    size_t count = r->streamed.count;
    kt_tensor **sequences = allocate(count, sizeof(kt_tensor *));
    int64_t *axes = allocate(count, sizeof(int64_t));
    for (size_t i = 0; i < count; i++)
        sequences[i] = sequence_named(&whole, r->streamed.items[i], &axes[i]);

    kt_stream_result step = kt_stream(
        whole.inputs, whole.outputs,
        KT_STREAM(.sequences = {count, sequences}, .axes = {count, axes}, .block = block_of(r, g)));
    const char **names = allocate(whole.outputs.count, sizeof *names);
    for (size_t i = 0; i < whole.outputs.count; i++)
        names[i] = kt_output_name(g, whole.name, i);
    kt_function(g, "stream", step.inputs, step.outputs,
                KT_FUNCTION(.states = step.states, .output_names = names));
    free(names);
    free(sequences);
    free(axes);
    check_graph(g);
    if (!r->train) r->function = "stream";
}

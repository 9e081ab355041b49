/* Compiling ahead of time, to NAME.o and NAME.h. */
#include <stdio.h>
#include <string.h>

#include "driver/compile.h"
#include "driver/files.h"
#include "frontend/api.h"

static void write_outputs(compilation *c, text *error) {
    const char *path = c->context;
    const char *object_path = text_format(c->memory, "%s.o", path),
               *header_path = text_format(c->memory, "%s.h", path);
    text header = {c->memory};
    print_header(&header, &c->plan);
    make_folders(c->memory, path);

    const char *data_path = text_format(c->memory, "%s.%p.part", object_path, (void *)c);
    if (!write_file(c->memory, data_path, c->plan.data.items, c->plan.data.count, error)) return;
    emit_data_from_file(c->machine, &c->plan, data_path);
    bytes object = compilation_object(c, error);
    remove(data_path);
    if (write_bytes(c->memory, object_path, object, error))
        write_bytes(c->memory, header_path, (bytes){header.chars, header.length}, error);
}

kt_status kt_emit_object(kt_graph *graph, const char *path, const kt_compile_options *options) {
    API_BEGIN(graph, KT_NO_TENSORS);
    compilation c;
    if (call.poison || !compilation_begin(&c, g, options)) return KT_ERROR_GRAPH;
    const char *name = path && strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    if (!text_is_identifier(name)) {
        ir_fail(g, "the last part of the path '%s' must be a C identifier", path ? path : "");
        return KT_ERROR_GRAPH;
    }
    c.plan = (module_plan){name, .is_object = true, .embeds_variables = true};
    c.finish = write_outputs;
    c.context = (void *)path;
    return compilation_run(&c) ? KT_OK : KT_ERROR_GRAPH;
}

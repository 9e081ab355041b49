/* A first look at a model: its functions, its opsets, and the ops that cannot be imported. */
#include "onnx/table.h"

static bool is_standard(const char *domain) {
    return !*domain || same_text(domain, "ai.onnx");
}

int64_t onnx_opset(importer *im, Onnx__OperatorSetIdProto *const *imports, size_t count,
                   int64_t otherwise) {
    for (size_t i = 0; i < count; i++) {
        if (!is_standard(imports[i]->domain)) continue;
        if (imports[i]->version > NEWEST_OPSET)
            onnx_refuse(im, "the model has opset %" PRId64 ", and the newest known is %d",
                        imports[i]->version, NEWEST_OPSET);
        return imports[i]->version;
    }
    return otherwise;
}

/* Such as "Relu" or "com.example.Block:fast". */
static const char *full_name(importer *im, const char *domain, const char *name,
                             const char *overload) {
    if (is_standard(domain) && !*overload) return name;
    return text_format(&im->memory, "%s.%s%s%s", domain, name, *overload ? ":" : "", overload);
}

const char *onnx_op_name(importer *im, const node_proto *proto) {
    return full_name(im, proto->domain, proto->op_type, proto->overload);
}

const function_proto *onnx_callee(importer *im, const node_proto *proto) {
    const char *name = onnx_op_name(im, proto);
    return map_get_named(&im->functions, name);
}

typedef struct {
    const char *name;
    VECTOR(const node_proto *) nodes;
} unsupported_op;

typedef struct {
    importer *im;
    VECTOR(const function_proto *) called;
    map is_called, by_name;
    VECTOR(unsupported_op *) unsupported;
} survey;

static void note_unsupported(survey *s, const char *name, const node_proto *proto) {
    arena *memory = &s->im->memory;
    unsupported_op *found = map_get_named(&s->by_name, name);
    if (!found) {
        found = arena_copy(memory, &(unsupported_op){name}, 1, sizeof *found);
        map_put_named(memory, &s->by_name, name, found);
        PUSH(memory, s->unsupported, found);
    }
    PUSH(memory, found->nodes, proto);
}

static void visit(survey *s, node_proto *const *nodes, size_t count) {
    importer *im = s->im;
    for (size_t i = 0; i < count; i++) {
        const function_proto *callee = onnx_callee(im, nodes[i]);
        const char *name = onnx_op_name(im, nodes[i]);
        if (!callee && !onnx_op_of(im, nodes[i])) note_unsupported(s, name, nodes[i]);
        if (callee && !map_get_at(&s->is_called, callee)) {
            map_put_at(&im->memory, &s->is_called, callee, s);
            PUSH(&im->memory, s->called, callee);
        }
        for (size_t a = 0; a < nodes[i]->n_attribute; a++) {
            const graph_proto *inner = nodes[i]->attribute[a]->g;
            if (inner) visit(s, inner->node, inner->n_node);
        }
    }
}

static const char *list_unsupported(const survey *s, size_t most_nodes) {
    text list = {&s->im->memory};
    FOR_EACH (item, s->unsupported) {
        const unsupported_op *it = *item;
        size_t shown = MIN(it->nodes.count, most_nodes);
        text_printf(&list, "%s%s", list.length ? ", " : "", it->name);
        for (size_t i = 0; i < shown; i++) {
            text_printf(&list, i ? ", " : " (");
            onnx_describe(&list, it->nodes.items[i]);
        }
        if (shown && shown < it->nodes.count)
            text_printf(&list, " and %zu more", it->nodes.count - shown);
        if (shown) text_printf(&list, ")");
    }
    return text_string(&list);
}

static const char *remedy(const survey *s) {
    static const char blocked_layout[] = "com.microsoft.nchwc.";
    FOR_EACH (item, s->unsupported)
        if (!strncmp((*item)->name, blocked_layout, strlen(blocked_layout)))
            return "ONNX Runtime has laid this model out for one CPU; optimize the original at its "
                   "extended level (ORT_ENABLE_EXTENDED), or take the original as it is";
    return text_format(&s->im->memory,
                       "an op library can supply an op: register it under a name like '%.100s', "
                       "and load that with --op-library or kt_load_op_library",
                       onnx_registered_name(s->im, s->unsupported.items[0]->name));
}

/* A graph's error has limited room, so fewer nodes are named until every op fits. */
static _Noreturn void refuse_unsupported(const survey *s) {
    enum { ROOM = 980 };
    const char *advice = remedy(s);
    size_t taken = strlen(advice) + (s->im->path ? strlen(s->im->path) : 0);
    size_t most_nodes = 8;
    while (most_nodes && taken + strlen(list_unsupported(s, most_nodes)) > ROOM)
        most_nodes /= 2;
    onnx_refuse(s->im, "%zu unsupported op%s: %s; %s", s->unsupported.count,
                s->unsupported.count == 1 ? "" : "s", list_unsupported(s, most_nodes), advice);
}

void onnx_survey(importer *im) {
    const model_proto *model = im->model;
    for (size_t i = 0; i < model->n_functions; i++) {
        function_proto *f = model->functions[i];
        const char *name = full_name(im, f->domain, f->name, f->overload);
        if (map_get_named(&im->functions, name))
            onnx_refuse(im, "function '%s' is defined twice", name);
        map_put_named(&im->memory, &im->functions, name, f);
    }
    survey s = {im};
    visit(&s, model->graph->node, model->graph->n_node);
    for (size_t i = 0; i < s.called.count; i++)
        visit(&s, s.called.items[i]->node, s.called.items[i]->n_node);
    if (s.unsupported.count) refuse_unsupported(&s);
}

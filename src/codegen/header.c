#include "codegen/header.h"

#include <inttypes.h>
#include <string.h>

#include "codegen/accessors.h"
#include "codegen/signature.h"

bool check_exported_names(arena *scratch, const char *model, const ir_function *functions,
                          size_t count, text *error) {
    static const char *const built_in[] = {"open", "close", "error",   "store",
                                           "save", "load",  "publish", "program"};
    if (identifier_is_reserved(model)) {
        text_printf(error, "the name '%s' is reserved in C, in C++ or by the runtime", model);
        return false;
    }
    name_set suffixes = {scratch};
    for (size_t i = 0; i < COUNT_OF(built_in); i++)
        take_identifier(&suffixes, built_in[i]);
    for (const ir_function *f = functions; f < functions + count; f++) {
        if (!f->state_count) continue;
        take_identifier(&suffixes, text_format(scratch, "%s_state", f->name));
        take_identifier(&suffixes, text_format(scratch, "%s_reset", f->name));
    }
    for (const ir_function *f = functions; f < functions + count; f++) {
        const char *symbol = text_format(scratch, "%s_%s", model, f->name);
        if (take_identifier(&suffixes, f->name) && !identifier_is_reserved(symbol)) continue;
        text_printf(error, "function '%s': the name %s is taken", f->name, symbol);
        return false;
    }
    return true;
}

typedef struct {
    text *out;
    arena *memory;
    const char *model;
    name_set macros;
} header;

/* Starts a definition, and leaves its value to the caller. */
static void define(header *h, const char *owner, const char *fact) {
    const char *name = new_macro_name(&h->macros, text_format(h->memory, "%s_%s", owner, fact));
    text_printf(h->out, "#define %s", name);
}

/* One function */

static void print_extents(header *h, const char *owner, const parameter *each) {
    define(h, owner, each->tensor ? "count" : "max");
    text_printf(h->out, " %" PRId64 "\n",
                each->tensor ? most_elements(each->tensor) : each->maximum);
    if (!each->tensor || !each->tensor->type.rank) return;
    define(h, owner, "shape");
    for (int axis = 0; axis < each->tensor->type.rank; axis++)
        text_printf(h->out, "%s%" PRId64, axis ? ", " : " {",
                    dim_highest(&each->tensor->graph->dims, each->tensor->type.dims[axis]));
    text_printf(h->out, "}\n");
}

static void print_constants(header *h, const signature *s) {
    FOR_EACH (each, s->parameters) {
        if (each->shape_of) continue;
        print_extents(h, text_format(h->memory, "%s_%s", s->symbol, each->identifier), each);
        if (each->numbered)
            print_extents(h, text_format(h->memory, "%s_%s", s->symbol, each->numbered), each);
    }
}

static void describe(header *h, const parameter *each) {
    if (each->tensor)
        print_in_comment(h->out, TYPE_TEXT(each->tensor));
    else
        text_printf(h->out, "0 to %" PRId64, each->maximum);
    if (each->shape_of) text_printf(h->out, ", the real shape of %s", each->shape_of->identifier);
    if (!each->name || strcmp(each->name, each->identifier) == 0) return;
    text_printf(h->out, ", named \"");
    print_in_comment(h->out, each->name);
    text_printf(h->out, "\"");
}

/* The members are as long as state_offset has them. */
static void print_state(header *h, const signature *s) {
    text_printf(h->out,
                "\n/* What %s carries from call to call. Keep one for each stream. */\n"
                "typedef struct %s_state {\n",
                s->symbol, s->symbol);
    FOR_EACH (each, s->parameters) {
        if (each->role != STATE) continue;
        kt_dtype dtype = each->tensor->type.dtype;
        text_printf(
            h->out, "    %s %s[%" PRId64 "]; /* ", c_type_name(dtype), each->identifier,
            round_up(MAX(most_elements(each->tensor), 1), 8 / (int64_t)kt_dtype_size(dtype)));
        describe(h, each);
        text_printf(h->out, " */\n");
    }
    text_printf(h->out,
                "} %s_state;\n\n/* Starts a stream anew, from zeros. */\n"
                "static inline void %s_reset(%s_state *state) {\n"
                "    memset(state, 0, sizeof *state);\n}\n",
                s->symbol, s->symbol, s->symbol);
}

static void print_contract(header *h, const signature *s) {
    static const char *const roles[] = {"size", "in", "out"};
    int width = 0;
    FOR_EACH (each, s->parameters)
        if (each->role != STATE) width = MAX(width, (int)strlen(each->identifier));
    text_printf(h->out, "\n/* %s\n",
                s->writes_variables ? "Updates the variables." : "Changes no variable.");
    FOR_EACH (each, s->parameters) {
        if (each->role == STATE) continue;
        text_printf(h->out, " *   %-4s  %-*s  ", roles[each->role], width, each->identifier);
        describe(h, each);
        text_printf(h->out, "\n");
    }
    text_printf(h->out, " */\n");
}

static void print_prototype(header *h, const signature *s) {
    text_printf(h->out, "int %s(%s *model", s->symbol, h->model);
    FOR_EACH (each, s->parameters) {
        if (each->role == SIZE)
            text_printf(h->out, ",\n    int64_t %s", each->identifier);
        else if (each->role != STATE)
            text_printf(h->out, ",\n    %s%s *%s", each->role == INPUT ? "const " : "",
                        c_type_name(each->tensor->type.dtype), each->identifier);
    }
    if (s->has_states) text_printf(h->out, ",\n    %s_state *state", s->symbol);
    text_printf(h->out, ");\n");
}

/* The whole model */

static void print_memory(header *h, const kt_object_report *facts, bool is_bare) {
    text_printf(h->out, "/* The variables, which %s. */\n",
                is_bare ? "are a part of each instance"
                        : "belong to the store and which instances may share");
    define(h, h->model, "variable_bytes");
    text_printf(
        h->out,
        " %zu\n\n/* An instance on so many threads: what kt_open_options.memory has to hold. */\n",
        facts->variable_bytes);
    define(h, h->model, "memory_bytes");
    text_printf(h->out, "(threads) (%zu + (size_t)(threads) * %zu)\n\n",
                facts->instance_bytes - facts->thread_bytes, facts->thread_bytes);
}

/* Each @ is the model's name. */
static void print_template(header *h, const char *lines) {
    for (; *lines; lines++)
        if (*lines == '@')
            text_printf(h->out, "%s", h->model);
        else
            text_printf(h->out, "%c", *lines);
}

static const char conventions[] =
    " * Tensors are dense and row-major, at the alignment of one element, and outputs may overlap\n"
    " * nothing else. f16 and bf16 are their bits, in a uint16_t. Each _COUNT (of elements) and "
    "_SHAPE\n"
    " * has the sizes at their maximum. A function that returns int gives KT_OK, which is 0, or a\n"
    " * kt_status; if it fails, it changes no variable and no state. */\n"
    "#ifndef KERATIN_MODEL_@_H\n#define KERATIN_MODEL_@_H\n\n#include <string.h>\n\n";

static const char instance_type[] =
    "/* An instance of the model. One thread at a time may call into it. */\n"
    "typedef struct @ @;\n\n";

/* It goes on from the first sentence of a comment. */
static const char opening_functions[] =
    " Returns NULL on failure, with the reason in *options->error. */\n"
    "@ *@_open(const kt_open_options *options);\n\n"
    "/* NULL is fine. */\n"
    "void @_close(@ *model);\n\n"
    "/* Why the last call failed, or NULL if it did not. */\n"
    "const char *@_error(const @ *model);\n";

static const char store_functions[] =
    "\n/* The variables, borrowed: after a publication, only until the next call. */\n"
    "kt_store *@_store(const @ *model);\n\n"
    "/* Writes every variable to a safetensors file, which is replaced whole or not at all. */\n"
    "int @_save(@ *model, const char *path);\n\n"
    "/* Reads a safetensors file that holds exactly these variables. */\n"
    "int @_load(@ *model, const char *path);\n\n"
    "/* Hands a copy of `variables` to an instance that another thread may be calling. Its next "
    "call\n"
    " * takes them up, without a lock. One thread at a time may publish to an instance. */\n"
    "int @_publish(@ *model, const kt_store *variables);\n";

void print_header(text *out, const module_plan *plan, const kt_object_options *options,
                  const kt_object_report *facts) {
    header h = {out, out->memory, plan->name, {out->memory}};
    text_printf(out, "/* The model %s, compiled by Keratin for %s (%s).\n *\n", h.model,
                facts->target, facts->cpus);
    if (options->external_weights)
        print_template(&h, " * The variables are zeros until @_load has read @.safetensors.\n *\n");
    print_template(&h, conventions);
    text_printf(out, "#include %s\n\nKT_BEGIN_DECLS\n\n",
                options->with_runtime ? "\"keratin_rt.h\"" : "<keratin/runtime.h>");
    print_memory(&h, facts, plan_is_bare(plan));
    print_template(&h, instance_type);
    text_printf(out,
                plan_is_bare(plan) ? "/* It needs options->memory." : "/* `options` may be NULL.");
    print_template(&h, opening_functions);
    if (!plan_is_bare(plan)) print_template(&h, store_functions);
    for (size_t i = 0; i < plan->function_count; i++) {
        signature s = signature_of(h.memory, h.model, plan_program(plan, 0, i));
        if (s.has_states) print_state(&h, &s);
        print_contract(&h, &s);
        print_prototype(&h, &s);
        print_constants(&h, &s);
    }
    print_accessors(out, plan, &h.macros);
    text_printf(out, "\nKT_END_DECLS\n#endif\n");
}

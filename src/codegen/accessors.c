#include "codegen/accessors.h"

#include <inttypes.h>
#include <string.h>

/* Names */

static bool has_function(const module_plan *plan, const char *name) {
    for (size_t i = 0; i < plan->function_count; i++)
        if (strcmp(plan_program(plan, 0, i)->function.name, name) == 0) return true;
    return false;
}

const char *accessor_suffix(arena *memory, const module_plan *plan, const char *wanted) {
    const char *suffix = wanted;
    for (int number = 2; has_function(plan, suffix); number++)
        suffix = text_format(memory, "%s_%d", wanted, number);
    return suffix;
}

/* "critic/adam/learning_rate" is the rate of "critic/adam". */
static const char *optimizer_of(arena *memory, const char *variable) {
    const char *slash = strrchr(variable, '/');
    return slash ? text_format(memory, "%.*s", (int)(slash - variable), variable) : variable;
}

learning_rate_list object_learning_rates(arena *memory, const module_plan *plan) {
    learning_rate_list rates = {0};
    FOR_EACH (variable, plan->variables)
        if (map_get(&plan->learning_rates, (*variable)->text, strlen((*variable)->text)))
            PUSH(memory, rates, (learning_rate){(*variable)->text});
    name_set optimizers = {memory};
    FOR_EACH (rate, rates) {
        const char *owner =
            new_identifier(&optimizers, optimizer_of(memory, rate->variable), "optimizer");
        const char *stem =
            rates.count > 1 ? text_format(memory, "%s_learning_rate", owner) : "learning_rate";
        rate->getter = accessor_suffix(memory, plan, text_format(memory, "get_%s", stem));
        rate->setter = accessor_suffix(memory, plan, text_format(memory, "set_%s", stem));
    }
    return rates;
}

/* The header */

typedef struct {
    text *out;
    const module_plan *plan;
} printer;

static const char *symbol(const printer *p, const char *wanted) {
    arena *memory = p->out->memory;
    return text_format(memory, "%s_%s", p->plan->name, accessor_suffix(memory, p->plan, wanted));
}

static const char *dtype_constant(arena *memory, kt_dtype dtype) {
    return new_macro_name(&(name_set){memory},
                          text_format(memory, "kt_%s", dtype_short_name(dtype)));
}

/* An octal escape ends after three digits, and a question mark could begin a trigraph. */
static void print_string(text *out, const char *name) {
    text_printf(out, "\"");
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        bool is_plain = *c >= ' ' && *c <= '~' && !strchr("\"*?\\", *c);
        text_printf(out, is_plain ? "%c" : "\\%03o", *c);
    }
    text_printf(out, "\"");
}

static void print_entry(text *out, const kt_tensor *variable) {
    const ir_type *type = &variable->type;
    text_printf(out, "        {");
    print_string(out, variable->text);
    text_printf(out, ", %s, %d, {%s", dtype_constant(out->memory, type->dtype), type->rank,
                type->rank ? "" : "0");
    for (int axis = 0; axis < type->rank; axis++)
        text_printf(out, "%s%" PRId64, axis ? ", " : "", type->dims[axis]);
    text_printf(out, "}, %" PRId64 "},\n", most_elements(variable));
}

/* Names inside an inline function end in an underscore, so as to shadow none of the program's. */
static void print_list(const printer *p, name_set *macros) {
    text *out = p->out;
    const char *count = text_format(out->memory, "%s_variable_count", p->plan->name);
    text_printf(out,
                "\n/* Each variable's name, dtype, rank, shape and count of elements. A NULL name "
                "ends them. */\n"
                "#define %s %zu\n"
                "static inline const kt_variable_entry *%s(void) {\n"
                "    static const kt_variable_entry all_[] = {\n",
                new_macro_name(macros, count), p->plan->variables.count, symbol(p, "variables"));
    FOR_EACH (variable, p->plan->variables)
        print_entry(out, *variable);
    text_printf(out, "        {NULL, KT_DEFAULT_DTYPE, 0, {0}, 0}};\n    return all_;\n}\n");
}

static void print_typed_pair(const printer *p, kt_dtype dtype) {
    arena *memory = p->out->memory;
    for (int sets = 0; sets < 2; sets++) {
        const char *verb = sets ? "set" : "get";
        text_printf(p->out,
                    "static inline int %s(%s *model_, const char *name_, %s%s *values_, "
                    "size_t count_) {\n    return %s(model_, name_, %s, values_, count_);\n}\n",
                    symbol(p, text_format(memory, "%s_%s", verb, dtype_short_name(dtype))),
                    p->plan->name, sets ? "const " : "", c_type_name(dtype),
                    symbol(p, text_format(memory, "%s_variable", verb)),
                    dtype_constant(memory, dtype));
    }
}

static void print_getters_and_setters(const printer *p) {
    const char *model = p->plan->name;
    text_printf(p->out,
                "\n/* These copy a variable out and in. It must have `count` elements of `dtype`. "
                "*/\n"
                "int %s(%s *model, const char *name, kt_dtype dtype, void *values, size_t count);\n"
                "int %s(%s *model, const char *name, kt_dtype dtype, const void *values,\n"
                "    size_t count);\n",
                symbol(p, "get_variable"), model, symbol(p, "set_variable"), model);
    if (p->plan->variables.count) text_printf(p->out, "\n/* The same, for each dtype in use. */\n");
    bool is_printed[KT_F64 + 1] = {0};
    FOR_EACH (variable, p->plan->variables) {
        kt_dtype dtype = (*variable)->type.dtype;
        if (!is_printed[dtype]) print_typed_pair(p, dtype);
        is_printed[dtype] = true;
    }
}

static void print_learning_rates(const printer *p) {
    const char *model = p->plan->name;
    learning_rate_list rates = object_learning_rates(p->out->memory, p->plan);
    FOR_EACH (rate, rates) {
        text_printf(p->out, "\n/* The learning rate, which is the variable ");
        print_string(p->out, rate->variable);
        text_printf(p->out,
                    ". */\nint %s_%s(%s *model, double *rate);\n"
                    "int %s_%s(%s *model, double rate);\n",
                    model, rate->getter, model, model, rate->setter, model);
    }
}

static void print_checkpoints(const printer *p) {
    const char *model = p->plan->name;
    text_printf(p->out,
                "\n/* Checkpoints in memory, with the bytes of the file. `*bytes` receives the "
                "size, and NULL for\n * `data` asks for that alone. */\n"
                "int %s(%s *model, void *data, size_t capacity, size_t *bytes);\n"
                "int %s(%s *model, const void *data, size_t bytes);\n",
                symbol(p, "save_to_memory"), model, symbol(p, "load_from_memory"), model);
}

void print_accessors(text *out, const module_plan *plan, name_set *macros) {
    printer p = {out, plan};
    print_list(&p, macros);
    print_getters_and_setters(&p);
    print_learning_rates(&p);
    print_checkpoints(&p);
}

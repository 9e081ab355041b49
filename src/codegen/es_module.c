/* A module is a description of the model, and then es_module.mjs, which acts on that. */
#include "codegen/es_module.h"

#include <inttypes.h>

#include "codegen/accessors.h"
#include "codegen/signature.h"
#include "ir/data_sizes.h"

/* The build makes this from es_module.mjs. */
extern const unsigned char es_module_code[];

static void print_string(text *out, const char *name) {
    text_printf(out, "'");
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        text_printf(out, *c < ' ' || *c == '\'' || *c == '\\' || *c == '<' ? "\\x%02x" : "%c", *c);
    text_printf(out, "'");
}

/* Sizes. `s` is the array of a call's open ones. */

static void print_size(text *out, const kt_graph *g, kt_dim size);

static void print_sum(text *out, const kt_graph *g, const dim_expr *sum) {
    FOR_EACH (term, sum->terms) {
        text_printf(out, "%s%" PRId64, term == sum->terms.items ? "" : " + ", term->coefficient);
        for (const kt_dim *atom = term->atoms; *atom; atom++) {
            text_printf(out, " * ");
            print_size(out, g, *atom);
        }
    }
}

static void print_size(text *out, const kt_graph *g, kt_dim size) {
    static const char *const functions[] = {
        [DIM_DIV] = "div", [DIM_MOD] = "mod", [DIM_MIN] = "Math.min", [DIM_MAX] = "Math.max"};
    const dim_expr *expr = dim_expr_of(&g->dims, size);
    if (!expr) {
        text_printf(out, "%" PRId64, size);
    } else if (expr->kind == DIM_SYMBOL) {
        FOR_EACH (named, g->named_sizes)
            if (*named == size) text_printf(out, "s[%td]", named - g->named_sizes.items);
    } else if (expr->kind == DIM_SUM) {
        print_sum(out, g, expr);
    } else {
        text_printf(out, "%s(", functions[expr->kind]);
        print_size(out, g, expr->a);
        text_printf(out, ", ");
        print_size(out, g, expr->b);
        text_printf(out, ")");
    }
}

/* The first input whose count of elements is a fixed multiple of the size, or NULL. */
static const parameter *input_that_tells(const signature *s, kt_dim size, kt_dim *multiple) {
    FOR_EACH (each, s->parameters) {
        if (each->role != INPUT) continue;
        kt_graph *g = each->tensor->graph;
        kt_dim count = ir_element_count(g, &each->tensor->type);
        if (dim_stride(&g->dims, count, size, multiple) && *multiple > 0 &&
            dim_mul(&g->dims, size, *multiple) == count)
            return each;
    }
    return NULL;
}

/* The description */

static void describe_sizes(text *out, const signature *s, const kt_graph *g) {
    text_printf(out, "        sizes: [\n");
    for (size_t i = 0; i < g->named_sizes.count; i++) {
        const parameter *size = &s->parameters.items[i];
        text_printf(out, "            {name: '%s', most: %" PRId64, size->identifier,
                    size->maximum);
        kt_dim multiple;
        const parameter *input = input_that_tells(s, g->named_sizes.items[i], &multiple);
        if (input)
            text_printf(out, ", infer: inputs => inputs[%td].length / %" PRId64,
                        input - &s->parameters.items[g->named_sizes.count], multiple);
        text_printf(out, "},\n");
    }
    text_printf(out, "        ],\n");
}

static void describe_tensors(text *out, const signature *s, const ir_function *function,
                             parameter_role role, const char *key) {
    kt_graph *g = function->graph;
    size_t number = 0;
    text_printf(out, "        %s: [\n", key);
    FOR_EACH (each, s->parameters) {
        if (each->role != role) continue;
        const ir_type *type = &each->tensor->type;
        text_printf(out, "            {name: '%s', dtype: '%s', count: s => ", each->identifier,
                    dtype_short_name(type->dtype));
        bool is_at_most = role == STATE || ir_depends_on_data(g, type);
        print_size(out, g, is_at_most ? most_elements(each->tensor) : ir_element_count(g, type));
        if (role == STATE) text_printf(out, ", offset: %" PRId64, state_offset(function, number++));
        if (each->shape_of) text_printf(out, ", shapeOf: '%s'", each->shape_of->identifier);
        text_printf(out, "},\n");
    }
    text_printf(out, "        ],\n");
}

static void describe_function(text *out, const char *model, const program *p) {
    const ir_function *function = &p->function;
    signature s = signature_of(out->memory, model, p);
    text_printf(out, "{\n        name: '%s',\n", function->name);
    describe_sizes(out, &s, function->graph);
    describe_tensors(out, &s, function, INPUT, "inputs");
    describe_tensors(out, &s, function, OUTPUT, "outputs");
    describe_tensors(out, &s, function, STATE, "states");
    text_printf(out, "        stateBytes: %" PRId64 ",\n    }",
                state_offset(function, function->state_count));
}

static void describe_variables(text *out, const module_plan *plan) {
    text_printf(out, "    variables: [\n");
    FOR_EACH (variable, plan->variables) {
        const ir_type *type = &(*variable)->type;
        text_printf(out, "        {name: ");
        print_string(out, (*variable)->text);
        text_printf(out, ", dtype: '%s', shape: [", dtype_short_name(type->dtype));
        for (int axis = 0; axis < type->rank; axis++)
            text_printf(out, "%s%" PRId64, axis ? ", " : "", type->dims[axis]);
        text_printf(out, "]},\n");
    }
    text_printf(out, "    ],\n");
}

void print_es_module(text *out, const module_plan *plan) {
    static const char *const accessors[][2] = {{"get", "get_variable"},
                                               {"set", "set_variable"},
                                               {"save", "save_to_memory"},
                                               {"load", "load_from_memory"}};
    const char *model = plan->name;
    text_printf(out,
                "// The model %s, compiled by Keratin. %s.d.mts has its interface.\n"
                "const MODEL = {\n    name: '%s',\n"
                "    url: () => new URL('%s.wasm', import.meta.url),\n",
                model, model, model, model);
    for (size_t i = 0; i < COUNT_OF(accessors); i++)
        text_printf(out, "    %s: '%s',\n", accessors[i][0],
                    accessor_suffix(out->memory, plan, accessors[i][1]));
    text_printf(out, "    dtypes: [null");
    for (kt_dtype dtype = KT_DEFAULT_DTYPE + 1; dtype <= KT_F64; dtype++)
        text_printf(out, ", '%s'", dtype_short_name(dtype));
    text_printf(out, "],\n");
    describe_variables(out, plan);
    text_printf(out, "    functions: [");
    for (size_t i = 0; i < plan->function_count; i++) {
        if (i) text_printf(out, ", ");
        describe_function(out, model, plan_program(plan, 0, i));
    }
    text_printf(out, "],\n};\n\n%s", (const char *)es_module_code);
}

/* The types */

static const char common_types[] =
    "export type Elements = Int8Array | Int16Array | Int32Array | BigInt64Array | Uint8Array |\n"
    "    Uint16Array | Uint32Array | BigUint64Array | Float32Array | Float64Array;\n\n"
    "/** Anything but the right typed array is flattened and converted. */\n"
    "export type Numbers = number | bigint | boolean | Elements | readonly Numbers[];\n\n"
    "/** Dense and row-major. f16 and bf16 are their bits. */\n"
    "export interface Tensor { dtype: string; shape: number[]; data: Elements }\n\n"
    "export interface Options {\n"
    "    /** Default: the .wasm file beside this module. */\n"
    "    wasm?: string | URL | BufferSource | WebAssembly.Module;\n"
    "    /** Restarts the random state, unless it is 0. */\n"
    "    seed?: number | bigint;\n"
    "    /** The custom ops, by symbol. Each fills its outputs, or throws. */\n"
    "    ops?: Record<string,\n"
    "        (call: {inputs: Tensor[], outputs: Tensor[], attributes: number[]}) => void>;\n"
    "    /** Receives each line that the model prints. Default: console.log. */\n"
    "    print?: (line: string) => void;\n"
    "}\n\n"
    "export function open(options?: Options): Promise<Model>;\n\n"
    "/** A call that fails throws, and changes no variable and no state. */\n"
    "export interface Model {\n"
    "    store: {\n"
    "        variables: readonly {name: string, dtype: string, shape: number[]}[];\n"
    "        get(name: string): Elements;\n"
    "        set(name: string, values: Numbers): void;\n"
    "    };\n"
    "    /** Every variable, as the bytes of a safetensors file. */\n"
    "    save(): Uint8Array;\n"
    "    load(checkpoint: Uint8Array | ArrayBuffer): void;\n"
    "    close(): void;\n";

static const char *array_type(kt_dtype dtype) {
    static const char *const names[] = {
        [KT_BOOL] = "Uint8",    [KT_I8] = "Int8",    [KT_I16] = "Int16",   [KT_I32] = "Int32",
        [KT_I64] = "BigInt64",  [KT_U8] = "Uint8",   [KT_U16] = "Uint16",  [KT_U32] = "Uint32",
        [KT_U64] = "BigUint64", [KT_F16] = "Uint16", [KT_BF16] = "Uint16", [KT_F32] = "Float32",
        [KT_F64] = "Float64"};
    return names[dtype];
}

static void print_members(text *out, const signature *s, parameter_role role) {
    FOR_EACH (each, s->parameters) {
        if (each->role != role) continue;
        kt_dtype dtype = each->tensor->type.dtype;
        text_printf(out, "            /** ");
        print_in_comment(out, TYPE_TEXT(each->tensor));
        text_printf(out, " */\n            %s: ", each->identifier);
        if (role == INPUT && !dtype_is_half(dtype))
            text_printf(out, "Numbers,\n");
        else
            text_printf(out, "%sArray,\n", array_type(dtype));
    }
}

static void print_function_type(text *out, const char *model, const program *p) {
    const ir_function *function = &p->function;
    const kt_graph *g = function->graph;
    signature s = signature_of(out->memory, model, p);
    text_printf(out, "\n    /** %s */\n    %s: {\n        (given%s: {\n",
                s.writes_variables ? "Updates the variables." : "Changes no variable.",
                function->name, function->body->parameters.count + g->named_sizes.count ? "" : "?");
    for (size_t i = 0; i < g->named_sizes.count; i++)
        text_printf(out, "            /** 0 to %" PRId64 " */\n            %s%s: number,\n",
                    s.parameters.items[i].maximum, s.parameters.items[i].identifier,
                    input_that_tells(&s, g->named_sizes.items[i], &(kt_dim){0}) ? "?" : "");
    print_members(out, &s, INPUT);
    text_printf(out, "        }");
    if (s.has_states)
        text_printf(out, ", state: ReturnType<Model['%s']['newState']>", function->name);
    text_printf(out, "): {\n");
    print_members(out, &s, OUTPUT);
    if (s.has_states) {
        text_printf(out, "        };\n        /** Zeros. Keep one for each stream. */\n"
                         "        newState(): {\n");
        print_members(out, &s, STATE);
    }
    text_printf(out, "        };\n    };\n");
}

void print_es_types(text *out, const module_plan *plan) {
    text_printf(out, "// The model %s, compiled by Keratin.\n\n%s", plan->name, common_types);
    for (size_t i = 0; i < plan->function_count; i++)
        print_function_type(out, plan->name, plan_program(plan, 0, i));
    text_printf(out, "}\n");
}

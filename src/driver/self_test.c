/* A C program that checks an object on its target, against what the JIT computes here.
 *
 * To keep it small, each input repeats a short pattern, and only a sample of each output is kept.
 */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "driver/object.h"
#include "ir/data_sizes.h"
#include "runtime/for_compiler.h"

enum { PATTERN_COUNT = 61, SAMPLE_COUNT = 64, USUAL_SIZE = 19, LARGEST_SIZE = 4096 };

/* The second call shows what the first did to the variables and the states. */
enum { CALL_COUNT = 2 };

typedef struct {
    kt_dtype dtype;
    int64_t count;
    void *data;
    double samples[CALL_COUNT][SAMPLE_COUNT];
} argument;

typedef struct {
    const ir_function *function;
    int64_t *sizes;
    argument *inputs, *outputs; /* a next state has the data of its state */
    void **pointers;            /* to the data of both */
} trial;

/* Choosing the arguments */

static int64_t at_sizes(const trial *t, kt_dim dim) {
    kt_graph *g = t->function->graph;
    return dim_highest(&g->dims, dim_substitute(&g->dims, dim, g->named_sizes.count,
                                                g->named_sizes.items, t->sizes));
}

static bool try_sizes(trial *t, int64_t wanted) {
    const kt_graph *g = t->function->graph;
    for (size_t i = 0; i < g->named_sizes.count; i++)
        t->sizes[i] = MIN(wanted, dim_highest(&g->dims, g->named_sizes.items[i]));
    FOR_EACH (needed, g->requirements) {
        if (!ir_is_due(g, needed, 0)) continue;
        int64_t slack = at_sizes(t, needed->slack);
        if (needed->exact ? slack != 0 : slack < 0) return false;
    }
    return true;
}

/* The usual size runs both a vector body and a tail. If none fits, the call will say why. */
static void choose_sizes(trial *t) {
    for (int64_t i = 0; i < LARGEST_SIZE; i++)
        if (try_sizes(t, (USUAL_SIZE - 1 + i) % LARGEST_SIZE + 1)) return;
}

static argument argument_for(arena *memory, const trial *t, const kt_tensor *x) {
    int64_t count = at_sizes(t, ir_element_count(x->graph, &x->type));
    return (argument){x->type.dtype, count,
                      arena_alloc(memory, count + 1, kt_dtype_size(x->type.dtype))};
}

/* Integers are 0 or 1, which any label can be. A lone float is small, as a learning rate is. */
static void fill(argument *input, uint32_t seed) {
    for (int64_t i = 0; i < input->count; i++) {
        uint64_t noise = kt_rt_philox(i % PATTERN_COUNT, seed, 0);
        double real = input->count == 1 ? 0x1p-10 : (double)(2 * (noise % 64) + 1) / 128;
        double number = dtype_is_float(input->dtype) ? real : (double)(noise % 2);
        scalar_store(input->dtype, input->data, i, scalar_from_double(input->dtype, number));
    }
}

/* An object has such an output among its arguments, and the JIT keeps it to itself. */
static bool is_shape(const ir_function *function, size_t output) {
    size_t end = plain_output_count(function);
    return output < end && output >= end - function->shape_count;
}

static trial plan_trial(arena *memory, const ir_function *function) {
    kt_list inputs = function->body->parameters, outputs = function->body->results;
    trial t = {function, NEW_ARRAY(memory, int64_t, function->graph->named_sizes.count),
               NEW_ARRAY(memory, argument, inputs.count),
               NEW_ARRAY(memory, argument, outputs.count),
               NEW_ARRAY(memory, void *, inputs.count + outputs.count)};
    choose_sizes(&t);
    for (size_t i = 0; i < inputs.count; i++) {
        t.inputs[i] = argument_for(memory, &t, inputs.items[i]);
        if (i < plain_input_count(function)) fill(&t.inputs[i], i);
        t.pointers[i] = t.inputs[i].data;
    }
    void **next = t.pointers + inputs.count;
    for (size_t i = 0; i < outputs.count; i++) {
        t.outputs[i] = i < plain_output_count(function)
                           ? argument_for(memory, &t, outputs.items[i])
                           : t.inputs[inputs.count - (outputs.count - i)];
        if (!is_shape(function, i)) *next++ = t.outputs[i].data;
    }
    return t;
}

/* Recording */

static int64_t sample_count(const argument *output) {
    return MIN(output->count, SAMPLE_COUNT);
}

static void fetch_shapes(const kt_module *module, trial *t) {
    size_t count = plain_output_count(t->function) - t->function->shape_count;
    argument *next = t->outputs + count;
    for (size_t i = 0; i < count; i++) {
        kt_ints shape = kt_output_shape(module, t->function->name, i);
        if (shape.items) memcpy(next++->data, shape.items, shape.count * sizeof(int64_t));
    }
}

static bool record_trial(kt_module *module, trial *t, text *error) {
    const ir_function *function = t->function;
    for (int call = 0; call < CALL_COUNT; call++) {
        if (kt_call(module, function->name, t->sizes, (const void *const *)t->pointers,
                    t->pointers + function->body->parameters.count) != KT_OK) {
            text_printf(error, "function '%s' refuses the self-test's inputs: %s", function->name,
                        kt_module_error(module));
            return false;
        }
        fetch_shapes(module, t);
        for (argument *y = t->outputs; y < t->outputs + plain_output_count(function); y++)
            for (int64_t i = 0, n = sample_count(y); i < n; i++)
                y->samples[call][i] =
                    scalar_to_double(y->dtype, scalar_load(y->dtype, y->data, i * y->count / n));
    }
    return true;
}

static bool record_trials(const compilation *c, trial *trials, text *error) {
    kt_graph *own = kt_graph_new(); /* for its errors, and for a store that may be trained */
    kt_open_options open = {sizeof open, .threads = 1, .store = kt_graph_store(own)};
    kt_compile_options options = c->options;
    options.cpu = NULL, options.progress = NULL, options.object = NULL, options.open = &open;
    /* In a quantized model, the rounding of one multiply-add can change a whole step. */
    if (!LAST(c->plan.levels).has_fma && target_find("sse2")) options.cpu = "sse2";
    kt_module *module = own ? driver_jit(own, c->functions, c->function_count, &options) : NULL;
    if (!module)
        text_printf(error, "the self-test: %s", own ? kt_graph_error(own) : "out of memory");
    bool ok = module;
    for (size_t i = 0; i < c->function_count && ok; i++)
        ok = record_trial(module, &trials[i], error);
    kt_module_free(module);
    kt_graph_free(own);
    return ok;
}

/* Printing */

static const char helpers[] =
    "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n\n"
    "static int kt_failures;\n\n"
    "static inline void *kt_repeated(size_t bytes, const char *pattern, size_t period) {\n"
    "    char *data = malloc(bytes + 1);\n"
    "    if (!data) puts(\"FAILED: out of memory\"), exit(1);\n"
    "    for (size_t i = 0; i < bytes; i++) data[i] = pattern[i % period];\n"
    "    return data;\n}\n\n"
    "static inline double kt_half(unsigned bits, int width, int bias) {\n"
    "    int exponent = (bits & 0x7fff) >> width, fraction = bits & ((1 << width) - 1);\n"
    "    double size = exponent > 2 * bias ? (fraction ? NAN : INFINITY)\n"
    "                  : exponent ? ldexp(fraction + (1 << width), exponent - bias - width)\n"
    "                             : ldexp(fraction, 1 - bias - width);\n"
    "    return bits >> 15 ? -size : size;\n}\n\n"
    "static inline double kt_element(kt_dtype dtype, const void *data, size_t i) {\n"
    "    switch (dtype) {\n"
    "    case KT_I8: return ((const int8_t *)data)[i];\n"
    "    case KT_I16: return ((const int16_t *)data)[i];\n"
    "    case KT_I32: return ((const int32_t *)data)[i];\n"
    "    case KT_I64: return (double)((const int64_t *)data)[i];\n"
    "    case KT_U16: return ((const uint16_t *)data)[i];\n"
    "    case KT_U32: return ((const uint32_t *)data)[i];\n"
    "    case KT_U64: return (double)((const uint64_t *)data)[i];\n"
    "    case KT_F16: return kt_half(((const uint16_t *)data)[i], 10, 15);\n"
    "    case KT_BF16: return kt_half(((const uint16_t *)data)[i], 7, 127);\n"
    "    case KT_F32: return ((const float *)data)[i];\n"
    "    case KT_F64: return ((const double *)data)[i];\n"
    "    default: return ((const uint8_t *)data)[i];\n"
    "    }\n}\n\n"
    "static inline void kt_compare(const char *what, kt_dtype dtype, const void *data, size_t "
    "count,\n"
    "                           double tolerance, size_t samples, const double *expected) {\n"
    "    for (size_t i = 0; i < samples; i++) {\n"
    "        double found = kt_element(dtype, data, i * count / samples), error = found - "
    "expected[i];\n"
    "        if (found == expected[i] || fabs(error) <= tolerance) continue;\n"
    "        if (isnan(found) && isnan(expected[i])) continue;\n"
    "        printf(\"FAILED: %s, element %zu: %.9g, not %.9g\\n\", what, i * count / samples, "
    "found,\n"
    "               expected[i]);\n"
    "        kt_failures++;\n"
    "        return;\n"
    "    }\n}\n";

/* Levels differ in the order of their sums, so this is relative to the largest sample. */
static double tolerance(const argument *output, int call) {
    double largest = 0;
    for (int64_t i = 0; i < sample_count(output); i++)
        if (isfinite(output->samples[call][i]))
            largest = fmax(largest, fabs(output->samples[call][i]));
    if (!dtype_is_float(output->dtype)) return 0;
    return (dtype_is_half(output->dtype) ? 2e-2 : 1e-3) * largest + 1e-6;
}

/* As an integer and a power of two, which is exact and the same in every locale. */
static void print_number(text *out, double number) {
    int exponent = 0;
    if (!isfinite(number)) {
        text_printf(out, isnan(number) ? "NAN" : number < 0 ? "-INFINITY" : "INFINITY");
        return;
    }
    int64_t digits = (int64_t)ldexp(frexp(fabs(number), &exponent), 53);
    for (exponent -= 53; digits && digits % 16 == 0; digits /= 16)
        exponent += 4;
    text_printf(out, "%s0x%" PRIx64 "p%d", number < 0 ? "-" : "", digits, exponent);
}

static void print_allocation(text *out, char letter, size_t number, const argument *x,
                             bool is_input) {
    int64_t item = (int64_t)kt_dtype_size(x->dtype);
    int64_t period = is_input ? MIN(x->count, PATTERN_COUNT) * item : 0;
    text_printf(out, "    void *%c%zu = kt_repeated(%" PRId64 ", \"", letter, number,
                x->count * item);
    for (int64_t i = 0; i < period; i++)
        text_printf(out, i % 22 ? "\\%03o" : "\"\n        \"\\%03o", ((const uint8_t *)x->data)[i]);
    text_printf(out, "\", %" PRId64 ");\n", MAX(period, 1));
}

static void print_comparison(text *out, const trial *t, int call, size_t number) {
    const argument *y = &t->outputs[number];
    if (!y->count) return;
    text_printf(out,
                "    kt_compare(\"%s, call %d, output %zu\", (kt_dtype)%d, y%zu, %" PRId64 ", ",
                t->function->name, call + 1, number + 1, y->dtype, number, y->count);
    print_number(out, tolerance(y, call));
    text_printf(out, ", %" PRId64 ", (const double[]){", sample_count(y));
    for (int64_t i = 0; i < sample_count(y); i++) {
        text_printf(out, i % 5 ? " " : "\n        ");
        print_number(out, y->samples[call][i]);
        text_printf(out, ",");
    }
    text_printf(out, "});\n");
}

static void print_call(text *out, const char *model, const trial *t) {
    const ir_function *function = t->function;
    text_printf(out, "    if (%s_%s(instance", model, function->name);
    for (size_t i = 0; i < function->graph->named_sizes.count; i++)
        text_printf(out, ", %" PRId64, t->sizes[i]);
    for (size_t i = 0; i < plain_input_count(function); i++)
        text_printf(out, ", x%zu", i);
    for (size_t i = 0; i < plain_output_count(function); i++)
        text_printf(out, ", y%zu", i);
    text_printf(out,
                "%s) != KT_OK)\n        kt_failures++, printf(\"FAILED: %s: %%s\\n\", "
                "%s_error(instance));\n",
                function->state_count ? ", &state" : "", function->name, model);
}

static void print_trial(text *out, const char *model, const trial *t) {
    const ir_function *function = t->function;
    size_t inputs = plain_input_count(function), outputs = plain_output_count(function);
    text_printf(out, "\nstatic void kt_check_%s(struct %s *instance) {\n", function->name, model);
    if (function->state_count)
        text_printf(out, "    static %s_%s_state state;\n", model, function->name);
    for (size_t i = 0; i < inputs; i++)
        print_allocation(out, 'x', i, &t->inputs[i], true);
    for (size_t i = 0; i < outputs; i++)
        print_allocation(out, 'y', i, &t->outputs[i], false);
    for (int call = 0; call < CALL_COUNT; call++) {
        print_call(out, model, t);
        for (size_t i = 0; i < outputs; i++)
            print_comparison(out, t, call, i);
    }
    for (size_t i = 0; i < inputs + outputs; i++)
        text_printf(out, "    free(%c%zu);\n", i < inputs ? 'x' : 'y', i < inputs ? i : i - inputs);
    text_printf(out, "}\n");
}

static void print_main(text *out, const emission *e, const trial *trials) {
    const char *model = e->c.plan.name;
    bool is_bare = platform_is_bare(e->c.system);
    if (is_bare) text_printf(out, "\nstatic char kt_memory[%zu];\n", e->report.instance_bytes);
    text_printf(out,
                "\nint main(int argc, char **argv) {\n"
                "    const char *error = NULL;\n"
                "    struct %s *instance = %s_open(KT_OPEN(.error = &error%s));\n",
                model, model,
                is_bare ? ", .memory = kt_memory, .memory_bytes = sizeof kt_memory" : "");
    if (e->options.external_weights)
        text_printf(
            out,
            "    if (instance && %s_load(instance, argc > 1 ? argv[1] : \"%s.safetensors\"))\n"
            "        error = %s_error(instance);\n",
            model, model, model);
    else
        text_printf(out, "    (void)argc, (void)argv;\n");
    text_printf(
        out,
        "    if (error) {\n        printf(\"FAILED: %%s\\n\", error);\n        return 1;\n    }\n");
    for (size_t i = 0; i < e->c.function_count; i++)
        text_printf(out, "    kt_check_%s(instance);\n", trials[i].function->name);
    text_printf(out,
                "    %s_close(instance);\n    if (!kt_failures) puts(\"%s: ok\");\n"
                "    return kt_failures != 0;\n}\n",
                model, model);
}

bool print_self_test(text *out, const emission *e, text *error) {
    const compilation *c = &e->c;
    trial *trials = NEW_ARRAY(c->memory, trial, c->function_count);
    /* Those that train go last, so that their rounding errors do not reach the others. */
    size_t count = 0;
    for (int trains = 0; trains < 2; trains++)
        for (size_t i = 0; i < c->function_count; i++)
            if (plan_program(&c->plan, 0, i)->writes_variables == trains)
                trials[count++] = plan_trial(c->memory, &plan_program(&c->plan, 0, i)->function);
    if (!record_trials(c, trials, error)) return false;

    text_printf(out,
                "/* Checks the model %s against results that Keratin recorded while compiling it.\n"
                " * Build it in place of main.c, with -lm.%s */\n#include \"%s.h\"\n\n%s",
                c->plan.name,
                e->options.external_weights ? " Its argument is the path of the weights." : "",
                c->plan.name, helpers);
    for (size_t i = 0; i < count; i++)
        print_trial(out, c->plan.name, &trials[i]);
    print_main(out, e, trials);
    return true;
}

/* keratin inspect */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

enum { NAME_WIDTH = 24 };

static void print_sizes(const request *r, kt_graph *g) {
    kt_pin size;
    for (size_t i = 0; kt_graph_size(g, r->function, i, &size); i++) {
        const kt_pin *pin = find_pin(r->pinned, size.name), *bound = find_pin(r->maxima, size.name);
        int64_t value = pin ? pin->value : bound ? bound->value : size.value;
        printf("%s  %-*s ", i ? "" : "Sizes\n", NAME_WIDTH, size.name);
        if (pin || value)
            printf("%s%" PRId64 "\n", pin ? "" : "up to ", value);
        else
            printf("no maximum\n");
    }
    check_graph(g);
}

static void print_variables(kt_graph *g) {
    kt_list variables = kt_variables(g);
    int64_t trainable = 0, others = 0;
    double bytes = 0;
    printf("Variables\n");
    for (size_t i = 0; i < variables.count; i++) {
        kt_tensor *x = variables.items[i];
        int64_t count = kt_count_params(x);
        *(kt_is_trainable(x) ? &trainable : &others) += count;
        bytes += (double)count * (double)kt_dtype_size(kt_tensor_dtype(x));
        printf("  %-*s %s%s\n", NAME_WIDTH, kt_tensor_name(x), kt_tensor_type_text(x),
               kt_is_trainable(x) ? "" : ", not trainable");
    }
    printf("  %" PRId64 " trainable parameters and %" PRId64 " other values, in %s\n", trainable,
           others, bytes_figure(bytes).text);
}

static kt_module *compiled(const request *r, kt_graph *g, const char *function) {
    kt_compile_options options = compile_options_of(r);
    options.function = function;
    options.describe_only = true;
    options.profile = r->dot;
    return kt_jit(g, &options);
}

static void print_cost(const request *r, kt_graph *g, const char *function) {
    char *flags = NULL;
    append_unbounded_sizes(&flags, r, g, function);
    if (flags) {
        printf("  give%s for its FLOPs and memory\n", flags);
        free(flags);
        return;
    }
    kt_module *module = compiled(r, g, function);
    if (!module && strstr(kt_graph_error(g), "--data-max")) {
        kt_graph_clear_error(g);
        printf("  give --data-max N for its FLOPs and memory\n");
        return;
    }
    check_graph(g);
    double flops = 0;
    size_t count = 0;
    for (kt_kernel_profile line; kt_module_profile(module, count, &line); count++)
        flops += line.flops * line.repeats;
    printf("  %s FLOPs in %zu kernel%s, with %s of working memory\n", count_figure(flops).text,
           count, count == 1 ? "" : "s", bytes_figure((double)kt_module_memory(module)).text);
    kt_module_free(module);
}

static void print_function(const request *r, kt_graph *g, const kt_function_info *f) {
    printf("Function %s%s\n", f->name, f->training ? ", in the training phase" : "");
    for (size_t i = 0; i < f->inputs.count; i++)
        printf("  input %-*s %s\n", NAME_WIDTH - (int)strlen("input "),
               kt_tensor_name(f->inputs.items[i]), kt_tensor_type_text(f->inputs.items[i]));
    for (size_t i = 0; i < f->outputs.count; i++) {
        printf("  output_%-*zu ", NAME_WIDTH - (int)strlen("output_"), i);
        print_output_type(f->outputs.items[i], kt_output_name(g, f->name, i));
    }
    if (f->states)
        printf("  the last %" PRId64 " of the inputs and outputs carry state\n", f->states);
    print_cost(r, g, f->name);
}

void inspect_command(const request *r, kt_graph *g) {
    if (r->dot) {
        require_bounded_sizes(r, g);
        kt_module *module = compiled(r, g, r->function);
        check_graph(g);
        fputs(kt_module_dot(module), stdout);
        kt_module_free(module);
        return;
    }
    print_sizes(r, g);
    print_variables(g);
    kt_function_info function;
    for (size_t i = 0; selected_function(r, g, i, &function); i++)
        print_function(r, g, &function);
}

/* Finding a call's sizes, and making its arguments. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli.h"

/* Sizes */

/* The length of the first axis of a given input that is just this size; -1 if there is none. */
static int64_t size_in_inputs(const call *c, kt_dim size) {
    for (size_t i = 0; i < c->function.inputs.count; i++) {
        kt_ints shape = kt_tensor_shape(c->function.inputs.items[i]);
        const kt_buffer *given = kt_array_buffer(c->arrays[i]);
        for (size_t axis = 0; given && (size_t)given->rank == shape.count && axis < shape.count;
             axis++)
            if (shape.items[axis] == size) return given->shape[axis];
    }
    return -1;
}

/* -1 if nothing gives it. */
static int64_t size_value(const call *c, const request *r, kt_graph *g, kt_pin size, bool invents) {
    const kt_pin *pin = find_pin(r->pinned, size.name), *bound = find_pin(r->maxima, size.name);
    int64_t maximum = bound ? bound->value : size.value;
    int64_t value = pin ? pin->value : size_in_inputs(c, kt_dim_named(g, size.name, size.value));
    if (value < 0 && invents && maximum) value = maximum;
    if (maximum && value > maximum)
        fail("size '%s' is %" PRId64 ", above its maximum of %" PRId64, size.name, value, maximum);
    return value;
}

static void find_sizes(call *c, const request *r, kt_graph *g, bool invents) {
    kt_pin size;
    size_t count = 0;
    while (kt_graph_size(g, c->function.name, count, &size))
        count++;
    check_graph(g);
    c->sizes.items = allocate(count, sizeof(kt_pin));
    c->pinned.items = allocate(count, sizeof(kt_pin));
    c->open = allocate(count, sizeof(int64_t));
    char *missing = NULL;
    for (size_t i = 0; i < count && kt_graph_size(g, c->function.name, i, &size); i++) {
        size.value = size_value(c, r, g, size, invents);
        if (size.value < 0) append_dim_flag(&missing, size.name);
        c->sizes.items[c->sizes.count++] = size;
        if (find_pin(r->maxima, size.name))
            c->open[i - c->pinned.count] = size.value;
        else
            c->pinned.items[c->pinned.count++] = size;
    }
    if (missing) fail("the inputs do not give every size; give%s", missing);
}

/* Arguments */

static kt_array *zeros_for(const call *c, const kt_tensor *x, kt_dtype dtype) {
    kt_ints dims = kt_tensor_shape(x);
    int64_t shape[KT_MAX_RANK];
    for (size_t axis = 0; axis < dims.count; axis++)
        shape[axis] =
            kt_dim_value(kt_tensor_graph(x), dims.items[axis], c->sizes.items, c->sizes.count);
    kt_array *array = kt_array_new(dtype, (int32_t)dims.count, shape, NULL);
    if (!array) fail("cannot make a tensor %s with these sizes", kt_tensor_type_text(x));
    return array;
}

/* Floats spread over (0, 1). Integers stay 0, which is a valid label and a valid index. */
static kt_array *invented_input(const call *c, const kt_tensor *x) {
    kt_dtype dtype = kt_tensor_dtype(x);
    if (dtype < KT_F16) return zeros_for(c, x, dtype);
    kt_array *floats = zeros_for(c, x, KT_F32);
    const kt_buffer *buffer = kt_array_buffer(floats);
    size_t count = kt_buffer_bytes(buffer) / sizeof(float);
    for (size_t i = 0; i < count; i++)
        ((float *)buffer->data)[i] = (float)(i * 7919 % 997 + 1) / 998;
    kt_array *input = kt_array_convert(buffer, dtype, NULL);
    kt_array_release(floats);
    if (!input) fail("out of memory");
    return input;
}

static _Noreturn void refuse_shape(const call *c, const kt_tensor *x, const kt_buffer *given) {
    char *message = format_text("input '%s' has the shape [", kt_tensor_name(x));
    for (int32_t axis = 0; axis < given->rank; axis++)
        message = format_text("%s%s%" PRId64, message, axis ? "," : "", given->shape[axis]);
    message = format_text("%s], but must be %s", message, kt_tensor_type_text(x));
    for (size_t i = 0; i < c->sizes.count; i++)
        message = format_text("%s%s%s=%" PRId64, message, i ? ", " : " with ",
                              c->sizes.items[i].name, c->sizes.items[i].value);
    fail("%s", message);
}

/* Until the sizes are found, only the rank and the fixed axes can be wrong. */
static void check_shapes(const call *c) {
    for (size_t i = 0; i < c->function.inputs.count; i++) {
        const kt_tensor *x = c->function.inputs.items[i];
        const kt_buffer *given = kt_array_buffer(c->arrays[i]);
        kt_ints dims = kt_tensor_shape(x);
        if (given && (size_t)given->rank != dims.count) refuse_shape(c, x, given);
        for (size_t axis = 0; given && axis < dims.count; axis++) {
            if (!c->sizes.items && !kt_dim_is_constant(dims.items[axis])) continue;
            if (given->shape[axis] !=
                kt_dim_value(kt_tensor_graph(x), dims.items[axis], c->sizes.items, c->sizes.count))
                refuse_shape(c, x, given);
        }
    }
}

call call_prepare(const request *r, kt_graph *g, kt_function_info function, bool invents) {
    size_t input_count = function.inputs.count, count = input_count + function.outputs.count;
    call c = {function, .arrays = allocate(count, sizeof(kt_array *)),
              .data = allocate(count, sizeof(void *))};
    read_inputs(r, &function, c.arrays);
    for (size_t i = 0; i < input_count && !invents; i++) {
        const kt_tensor *x = function.inputs.items[i];
        if (!c.arrays[i])
            fail("'%s' needs a file for input '%s', %s", function.name, kt_tensor_name(x),
                 kt_tensor_type_text(x));
    }
    check_shapes(&c);
    find_sizes(&c, r, g, invents);
    check_shapes(&c);
    for (size_t i = 0; i < input_count; i++) {
        if (!c.arrays[i]) c.arrays[i] = invented_input(&c, function.inputs.items[i]);
        c.data[i] = kt_array_buffer(c.arrays[i])->data;
    }
    return c;
}

/* Calling */

/* Only the module knows how much room an output that depends on data can take. */
static void make_outputs(const call *c, const kt_module *module) {
    for (size_t i = 0, at = c->function.inputs.count; i < c->function.outputs.count; i++, at++) {
        const kt_tensor *y = c->function.outputs.items[i];
        int64_t bytes = (int64_t)kt_output_bytes(module, c->function.name, i);
        kt_array_release(c->arrays[at]);
        c->arrays[at] = kt_output_shape(module, c->function.name, i).items
                            ? kt_array_new(KT_U8, 1, &bytes, NULL)
                            : zeros_for(c, y, kt_tensor_dtype(y));
        if (!c->arrays[at]) fail("there is no memory for output %zu at its bound", i);
        c->data[at] = kt_array_buffer(c->arrays[at])->data;
    }
}

kt_module *call_compile(const call *c, const request *r, kt_graph *g, bool profile) {
    kt_compile_options options = compile_options_of(r);
    options.function = c->function.name;
    options.pins = c->pinned.items;
    options.pin_count = c->pinned.count;
    options.open = KT_OPEN(.threads = r->threads);
    options.profile = profile;
    kt_module *module = kt_jit(g, &options);
    check_graph(g);
    make_outputs(c, module);
    return module;
}

void call_run(const call *c, kt_module *module) {
    if (kt_call(module, c->function.name, c->open, (const void *const *)c->data,
                c->data + c->function.inputs.count) != KT_OK)
        fail("'%s' failed: %s", c->function.name, kt_module_error(module));
}

void call_cut_outputs(const call *c, const kt_module *module) {
    for (size_t i = 0, at = c->function.inputs.count; i < c->function.outputs.count; i++, at++) {
        kt_ints shape = kt_output_shape(module, c->function.name, i);
        if (!shape.items) continue;
        kt_array *room = c->arrays[at];
        c->arrays[at] = kt_array_new(kt_tensor_dtype(c->function.outputs.items[i]),
                                     (int32_t)shape.count, shape.items, c->data[at]);
        if (!c->arrays[at]) fail("out of memory");
        kt_array_release(room);
    }
}

void call_free(call *c) {
    for (size_t i = 0; i < c->function.inputs.count + c->function.outputs.count; i++)
        kt_array_release(c->arrays[i]);
    free(c->arrays);
    free(c->data);
    free(c->sizes.items);
    free(c->pinned.items);
    free(c->open);
}

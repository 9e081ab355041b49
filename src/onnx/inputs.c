/* The inputs of the main graph, and their dimensions. */
#include <ctype.h>

#include "onnx/states.h"

typedef struct {
    const char *written; /* as the file has it */
    const char *name;
    kt_dim size;
} dimension;

typedef struct {
    importer *im;
    VECTOR(const dimension *) in_order;
    map by_written, by_name;
} dimensions;

/* Dimensions */

static const char *identifier_for(dimensions *all, const char *written) {
    text name = {&all->im->memory};
    if (isdigit((unsigned char)*written)) text_printf(&name, "_");
    bool in_gap = false;
    for (const char *c = written; *c; c++) {
        bool is_legal = text_is_identifier((char[]){'_', *c, 0});
        if (is_legal || !in_gap) text_printf(&name, "%c", is_legal ? *c : '_');
        in_gap = !is_legal;
    }
    if (map_get(&all->by_name, name.chars, name.length))
        text_printf(&name, "_%zu", all->in_order.count);
    return text_string(&name);
}

static bool is_for(const kt_pin *pin, const dimension *d) {
    return same_text(pin->name, d->name) || same_text(pin->name, d->written);
}

static const kt_pin *find_pin(const kt_pin *pins, size_t count, const dimension *d) {
    for (size_t i = 0; i < count; i++)
        if (is_for(&pins[i], d)) return &pins[i];
    return NULL;
}

/* A size that the graph has already keeps its maximum. */
static int64_t maximum_of(const importer *im, const dimension *d) {
    const kt_pin *given = find_pin(im->options.maxima, im->options.maximum_count, d);
    if (given) return given->value;
    kt_pin size;
    for (size_t i = 0; kt_graph_size(im->g, NULL, i, &size); i++)
        if (same_text(size.name, d->name)) return size.value;
    return 0;
}

/* `given` is the size on the caller's own input, or NULL. */
static kt_dim size_named(dimensions *all, const char *written, const kt_dim *given) {
    enum { MOST_DIMENSIONS = 1024 };
    importer *im = all->im;
    dimension *d = map_get_named(&all->by_written, written);
    if (d) return d->size;
    if (all->in_order.count == MOST_DIMENSIONS)
        onnx_refuse(im, "the inputs have more than %d open dimensions", MOST_DIMENSIONS);
    d = NEW(&im->memory, dimension);
    *d = (dimension){written, identifier_for(all, written)};
    const kt_pin *pin = find_pin(im->options.pins, im->options.pin_count, d);
    d->size = pin ? pin->value : given ? *given : kt_dim_named(im->g, d->name, maximum_of(im, d));
    map_put_named(&im->memory, &all->by_written, written, d);
    map_put_named(&im->memory, &all->by_name, d->name, d);
    PUSH(&im->memory, all->in_order, d);
    return d->size;
}

/* NULL for a fixed size. Some exporters write -1 or "?" for an open one without a name. */
static const char *name_of_axis(importer *im, const Onnx__ValueInfoProto *input, size_t axis) {
    const Onnx__TensorShapeProto__Dimension *dim = input->type->tensor_type->shape->dim[axis];
    if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
        dim->dim_value >= 0)
        return NULL;
    if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
        *dim->dim_param && !same_text(dim->dim_param, "?"))
        return dim->dim_param;
    return text_format(&im->memory, "%s_%zu", input->name, axis);
}

static kt_dim size_of_axis(dimensions *all, const Onnx__ValueInfoProto *input, size_t axis,
                           const kt_dim *given) {
    const char *name = name_of_axis(all->im, input, axis);
    return name ? size_named(all, name, given)
                : input->type->tensor_type->shape->dim[axis]->dim_value;
}

/* A cache holds as many rows as its input may have. */
static int64_t capacity_of(dimensions *all, const Onnx__ValueInfoProto *input, size_t axis) {
    const char *name = name_of_axis(all->im, input, axis);
    if (!name)
        onnx_refuse(all->im, "the cache '%s' grows along axis %zu, which the model has fixed",
                    input->name, axis);
    const dimension *d = map_get_named(&all->by_written, name);
    int64_t capacity = maximum_of(all->im, d);
    if (!capacity)
        onnx_refuse(all->im, "the cache '%s' needs a capacity: give its size '%s' a maximum",
                    input->name, d->name);
    return capacity;
}

static void check_pins_are_used(const dimensions *all, const kt_pin *pins, size_t count) {
    for (const kt_pin *pin = pins; count && pin < pins + count; pin++) {
        bool is_used = false;
        text *known = SHORT_TEXT(512);
        FOR_EACH (d, all->in_order) {
            is_used |= is_for(pin, *d);
            text_printf(known, "%s%s", known->length ? ", " : "", (*d)->name);
        }
        if (!is_used)
            onnx_refuse(all->im, "the model has no size '%s'; it has %s", pin->name,
                        known->length ? text_string(known) : "none");
    }
}

/* Inputs */

static kt_dtype dtype_of_input(importer *im, const Onnx__ValueInfoProto *input) {
    const char *subject = text_format(&im->memory, "input '%s'", input->name);
    if (!input->type || input->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        onnx_refuse(im, "%s is no dense tensor; sequences, maps and optionals are not supported",
                    subject);
    return onnx_dtype(im, input->type->tensor_type->elem_type, subject);
}

static kt_tensor *new_placeholder(dimensions *all, const Onnx__ValueInfoProto *input) {
    importer *im = all->im;
    kt_dtype dtype = dtype_of_input(im, input);
    const Onnx__TensorShapeProto *shape = input->type->tensor_type->shape;
    if (!shape) onnx_refuse(im, "the model does not give the rank of input '%s'", input->name);
    kt_dim *sizes = NEW_ARRAY(&im->memory, kt_dim, shape->n_dim);
    for (size_t axis = 0; axis < shape->n_dim; axis++)
        sizes[axis] = size_of_axis(all, input, axis, NULL);
    kt_ints all_sizes = {shape->n_dim, sizes};
    state *s = onnx_state_of(im, input->name);
    kt_tensor *x = s && s->appender
                       ? onnx_open_cache(im, s, dtype, all_sizes, capacity_of(all, input, s->axis))
                       : kt_placeholder(im->g, input->name, dtype, all_sizes);
    if (!kt_graph_error(im->g)) return x;
    onnx_locate_error(im->g, text_format(&im->memory, "input '%s'", input->name));
    return NULL;
}

static void check_given(dimensions *all, const Onnx__ValueInfoProto *input, const kt_tensor *x) {
    importer *im = all->im;
    kt_dtype dtype = dtype_of_input(im, input);
    const Onnx__TensorShapeProto *declared = input->type->tensor_type->shape;
    kt_ints shape = kt_tensor_shape(x);
    const char *type = kt_tensor_type_text(x);
    if (dtype != kt_tensor_dtype(x))
        onnx_refuse(im, "input '%s' is %s, not %s", input->name, kt_dtype_name(dtype), type);
    if (declared && declared->n_dim != shape.count)
        onnx_refuse(im, "input '%s' has rank %zu, unlike %s", input->name, declared->n_dim, type);
    for (size_t axis = 0; declared && axis < shape.count; axis++) {
        kt_dim size = size_of_axis(all, input, axis, &shape.items[axis]);
        if (size >= 0 && shape.items[axis] >= 0 && size != shape.items[axis])
            onnx_refuse(im, "input '%s' has the size %" PRId64 " on axis %zu, unlike %s",
                        input->name, size, axis, type);
    }
}

static value *given_value(importer *im, const kt_onnx_input *given) {
    const kt_buffer *constant = given->constant;
    if (!given->tensor == !constant)
        onnx_refuse(im, "give input '%s' either a tensor or a constant", given->name);
    if (constant)
        return value_new(im,
                         kt_prim_constant(im->g, constant->dtype,
                                          (kt_ints){constant->rank, constant->shape},
                                          constant->data),
                         CONSTANT);
    if (kt_tensor_graph(given->tensor) != im->g || kt_ndim(given->tensor) < 0)
        onnx_refuse(im, "the tensor for input '%s' is of another graph, or of a failed op",
                    given->name);
    return value_new(im, given->tensor, VARYING);
}

static const Onnx__ValueInfoProto *input_named(importer *im, const char *name) {
    const graph_proto *graph = im->model->graph;
    text *known = SHORT_TEXT(512);
    for (size_t i = 0; i < graph->n_input; i++) {
        if (name && same_text(graph->input[i]->name, name)) return graph->input[i];
        text_printf(known, "%s%s", i ? ", " : "", graph->input[i]->name);
    }
    onnx_refuse(im, "the model has no input '%s'; it has %s", name ? name : "",
                graph->n_input ? text_string(known) : "none");
}

/* The caller's inputs come first, to lend their sizes to the others and to replace initializers. */
named_tensors onnx_bind_inputs(importer *im, scope *names) {
    const graph_proto *graph = im->model->graph;
    dimensions all = {im};
    map given = {0};
    for (size_t i = 0; i < im->options.input_count; i++) {
        const kt_onnx_input *own = &im->options.inputs[i];
        const Onnx__ValueInfoProto *input = input_named(im, own->name);
        value *v = given_value(im, own);
        check_given(&all, input, v->tensor);
        scope_bind(im, names, input->name, v);
        map_put_named(&im->memory, &given, own->name, (void *)own);
    }
    for (size_t i = 0; i < graph->n_initializer; i++) {
        const tensor_proto *stored = graph->initializer[i];
        if (!map_get_named(&given, stored->name))
            scope_bind(im, names, stored->name, onnx_initializer(im, stored));
    }

    named_tensors fed = {0};
    for (size_t i = 0; i < graph->n_input; i++) {
        const char *name = graph->input[i]->name;
        const kt_onnx_input *own = map_get_named(&given, name);
        value *v = map_get_named(&names->by_name, name);
        if (own ? own->constant != NULL : v != NULL) continue;
        if (!v) {
            v = value_new(im, new_placeholder(&all, graph->input[i]), VARYING);
            scope_bind(im, names, name, v);
        }
        v->source = onnx_keep(im, name, strlen(name) + 1);
        PUSH(&im->memory, fed.tensors, v->tensor);
        PUSH(&im->memory, fed.names, v->source);
    }
    check_pins_are_used(&all, im->options.pins, im->options.pin_count);
    check_pins_are_used(&all, im->options.maxima, im->options.maximum_count);
    return fed;
}

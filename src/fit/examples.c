/* Matching a data set to a function's inputs, and taking batches of its rows. */
#include "fit/fit.h"
#include "runtime/for_compiler.h"

const kt_buffer *fit_hold(kt_fit *fit, kt_array *array) {
    if (!array) fit_refuse(fit, "out of memory");
    LAST(fit->held) = array;
    PUSH(&fit->memory, fit->held, NULL); /* with room in hand, no jump loses an array */
    return kt_array_buffer(array);
}

/* Sizes */

static bool has_pin(const kt_pin *pins, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(pins[i].name, name) == 0) return true;
    return false;
}

/* The name of a size that is just one named size, and that nothing has given a value yet. */
static const char *unknown_size(kt_fit *fit, kt_dim dim) {
    kt_pin size;
    for (size_t i = 0; kt_graph_size(fit->g, NULL, i, &size); i++)
        if (kt_dim_named(fit->g, size.name, size.value) == dim &&
            !has_pin(fit->sizes.items, fit->sizes.count, size.name) &&
            !has_pin(fit->batch_sizes.items, fit->batch_sizes.count, size.name))
            return size.name;
    return NULL;
}

static void learn_sizes(kt_fit *fit, const kt_tensor *input, const kt_buffer *given) {
    kt_ints dims = kt_tensor_shape(input);
    const char *name = unknown_size(fit, dims.items[0]);
    if (name) PUSH(&fit->memory, fit->batch_sizes, (kt_pin){name, 1});
    for (size_t axis = 1; (size_t)given->rank == dims.count && axis < dims.count; axis++) {
        name = unknown_size(fit, dims.items[axis]);
        if (name) PUSH(&fit->memory, fit->sizes, (kt_pin){name, given->shape[axis]});
    }
}

/* Axes of size 1 move no element, so either side may have them. */
static bool rows_fit(kt_fit *fit, const kt_tensor *input, const kt_buffer *given) {
    kt_ints dims = kt_tensor_shape(input);
    int32_t at = 1;
    for (size_t axis = 1; axis <= dims.count; axis++) {
        while (at < given->rank && given->shape[at] == 1)
            at++;
        if (axis == dims.count) break;
        int64_t size = kt_dim_value(fit->g, dims.items[axis], fit->sizes.items, fit->sizes.count);
        if (size != 1 && (at == given->rank || given->shape[at++] != size)) return false;
    }
    return at == given->rank;
}

static _Noreturn void refuse_shape(kt_fit *fit, const kt_tensor *input, const kt_buffer *given) {
    text *message = SHORT_TEXT(768);
    for (int32_t axis = 0; axis < given->rank; axis++)
        text_printf(message, "%s%" PRId64, axis ? "," : "", given->shape[axis]);
    text_printf(message, "], but its rows must be those of %s", kt_tensor_type_text(input));
    FOR_EACH (size, fit->sizes)
        text_printf(message, "%s%s=%" PRId64, size == fit->sizes.items ? " with " : ", ",
                    size->name, size->value);
    fit_refuse(fit, "'%s' has the shape [%s", kt_tensor_name(input), text_string(message));
}

/* Columns */

static kt_array *examples_of(kt_fit *fit, const kt_tensor *input, const kt_store *data) {
    const char *name = kt_tensor_name(input);
    kt_array *given = kt_store_find(data, name);
    if (!given)
        fit_refuse(fit, "the data has no tensor '%s', for %s", name, kt_tensor_type_text(input));
    if (!kt_ndim(input)) fit_refuse(fit, "input '%s' is a scalar, and so takes no batch", name);
    if (!kt_array_buffer(given)->rank || !kt_buffer_bytes(kt_array_buffer(given)))
        fit_refuse(fit, "'%s' has no examples", name);
    return given;
}

static const kt_buffer *converted(kt_fit *fit, const kt_tensor *input, kt_array *given) {
    if (kt_array_buffer(given)->dtype == kt_tensor_dtype(input))
        return fit_hold(fit, kt_array_retain(given));
    kt_message error;
    kt_array *array = kt_array_convert(kt_array_buffer(given), kt_tensor_dtype(input), &error);
    if (!array) fit_refuse(fit, "'%s': %s", kt_tensor_name(input), error.text);
    return fit_hold(fit, array);
}

void fit_read_examples(kt_fit *fit, pass *p, const kt_store *data) {
    kt_list inputs = p->function.inputs;
    FOR_EACH (input, inputs)
        learn_sizes(fit, *input, kt_array_buffer(examples_of(fit, *input, data)));
    p->columns = NEW_ARRAY(&fit->memory, column, inputs.count);
    for (size_t i = 0; i < inputs.count; i++) {
        const kt_tensor *input = inputs.items[i];
        const kt_buffer *given = converted(fit, input, examples_of(fit, input, data));
        if (!rows_fit(fit, input, given)) refuse_shape(fit, input, given);
        if (i && given->shape[0] != p->row_count)
            fit_refuse(fit, "'%s' has %" PRId64 " rows, but '%s' has %" PRId64,
                       kt_tensor_name(input), given->shape[0], kt_tensor_name(inputs.items[0]),
                       p->row_count);
        p->row_count = given->shape[0];
        p->columns[i] = (column){given->data, kt_buffer_bytes(given) / p->row_count, given->dtype};
    }
    p->order = NEW_ARRAY(&fit->memory, int64_t, p->row_count);
    for (int64_t row = 0; row < p->row_count; row++)
        p->order[row] = row;
}

/* Batches */

void fit_shuffle(const kt_fit *fit, int64_t *rows, int64_t count, uint64_t stream) {
    for (int64_t last = count - 1; last > 0 && !fit->options.no_shuffle; last--) {
        uint64_t other = kt_rt_philox(last, stream, fit->options.seed) % (uint64_t)(last + 1);
        int64_t row = rows[other];
        rows[other] = rows[last];
        rows[last] = row;
    }
}

void fit_gather(const pass *p, int64_t place, int64_t row_of_batch) {
    for (size_t i = 0; i < p->function.inputs.count; i++) {
        const column *c = &p->columns[i];
        memcpy((char *)p->arguments[i] + row_of_batch * c->row_bytes,
               c->rows + p->order[place] * c->row_bytes, c->row_bytes);
    }
}

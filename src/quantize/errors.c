/* Comparing the outputs of a quantized function with those of the original. */
#include <string.h>

#include "quantize/quantize.h"

typedef struct {
    double largest, error_squares, exact_squares;
} distance;

static double element(const kt_buffer *array, int64_t index) {
    return scalar_to_double(array->dtype, scalar_load(array->dtype, array->data, index));
}

/* An infinity that both have is no error. */
static void compare(void *distances, size_t index, const kt_buffer *exact, const kt_buffer *near) {
    distance *d = (distance *)distances + index;
    if (exact->rank && memcmp(exact->shape, near->shape, exact->rank * sizeof(int64_t)) != 0) {
        d->largest = d->error_squares = INFINITY;
        return;
    }
    int64_t count = (int64_t)(kt_buffer_bytes(exact) / kt_dtype_size(exact->dtype));
    for (int64_t i = 0; i < count; i++) {
        double x = element(exact, i), y = element(near, i), error = x == y ? 0 : fabs(x - y);
        d->largest = larger(d->largest, error);
        d->error_squares += error * error;
        if (isfinite(x * x)) d->exact_squares += x * x;
    }
}

void report_errors(narrowing *n, const ir_function *old, const ir_function *narrow,
                   kt_quantize_report *report) {
    ir_function exact = for_samples(n, old), near = for_samples(n, narrow);
    size_t count = exact.body->results.count - exact.state_count;
    distance *distances = NEW_ARRAY(n->scratch, distance, count);
    run_on_samples(
        n, &(sample_run){&exact,
                         n->options.inputs,
                         n->options.input_count,
                         {{count, exact.body->results.items}, {count, near.body->results.items}},
                         compare,
                         distances});
    kt_output_error *errors = NEW_ARRAY(&n->g->memory, kt_output_error, count);
    for (size_t i = 0; errors && i < count; i++) {
        distance d = distances[i];
        errors[i].largest = d.largest;
        errors[i].relative = d.error_squares ? sqrt(d.error_squares / d.exact_squares) : 0;
    }
    report->errors = errors;
    report->error_count = count;
}

#include "tests/fuzz/reference.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "ir/interpreter.h"

enum { MOST_JITTERED_RUNS = 24, SPREADS_ALLOWED = 3, DEEP_ROUNDINGS = 512 };

/* Data */

static scalar random_element(rng *r, kt_dtype dtype, data_kind kind, double scale) {
    static const double extremes[] = {0, -0.0, INFINITY, -INFINITY, NAN, 1e30, -3e9, 1e-30, 70000};
    bool is_extreme = kind == DATA_EXTREME && chance(r, 4);
    if (dtype == KT_BOOL) return (scalar){.u = chance(r, 60)};
    if (dtype_is_integer(dtype))
        return (scalar){.u = is_extreme ? random_bits(r) : (uint64_t)between(r, -1, 9)};
    if (is_extreme) return (scalar){.f = extremes[below(r, COUNT_OF(extremes))]};
    if (kind == DATA_SMOOTH || kind == DATA_BALANCED)
        return (scalar){.f = scale * (4 * random_fraction(r) - 2)};
    return (scalar){.f =
                        scale * (kind == DATA_WHOLE ? between(r, -2, 2) : between(r, -8, 8) / 4.0)};
}

/* Weights shrink with their fan-in, so that a network's values stay near 1. */
void fill_operand(const operand *x, kt_ints shape, data_kind kind, uint64_t seed) {
    rng r = rng_named(seed, x->name);
    int64_t fan_in = *x->name == 'w' && shape.count && x->count ? x->count / LAST(shape) : 1;
    double scale =
        kind == DATA_BALANCED ? sqrt(0.75 / (double)fan_in) : ldexp(1, -ilogb((double)fan_in) / 2);
    for (int64_t i = 0; i < x->count; i++)
        scalar_store(x->dtype, x->before, i, random_element(&r, x->dtype, kind, scale));
}

static operand new_operand(arena *memory, const char *name, kt_buffer type) {
    size_t bytes = kt_buffer_bytes(&type);
    return (operand){name,
                     type.dtype,
                     (int64_t)(bytes / kt_dtype_size(type.dtype)),
                     bytes,
                     arena_alloc(memory, bytes + 1, 1),
                     arena_alloc(memory, bytes + 1, 1)};
}

static kt_buffer type_of(const kt_tensor *x) {
    return (kt_buffer){x->type.dtype, x->type.rank, x->type.dims};
}

/* Running */

static void *stored(const reference *r, const operand *variable) {
    return kt_array_buffer(kt_store_find(r->g->store, variable->name))->data;
}

/* Puts result i in results[i]. */
static kt_status interpret(reference *r, const ir_function *function, void *const *results) {
    const void **inputs = NEW_ARRAY(r->memory, const void *, r->inputs.count + 1);
    for (size_t i = 0; i < r->inputs.count; i++)
        inputs[i] = r->inputs.items[i].before;
    const operand *all = r->results.items;
    for (size_t i = r->output_count; i < r->results.count; i++)
        memcpy(stored(r, &all[i]), all[i].before, all[i].bytes);
    kt_graph_clear_error(r->g);
    kt_status status = ir_interpret(function, inputs, results);
    for (size_t i = r->output_count; i < r->results.count; i++)
        memcpy(results[i], stored(r, &all[i]), all[i].bytes);
    r->statuses |= 1U << status;
    return status;
}

reference *reference_new(arena *memory, const ir_function *function, const kt_pin *pins,
                         size_t pin_count, data_kind kind, uint64_t seed) {
    kt_store *store = function->graph->store;
    reference *r = NEW(memory, reference);
    *r = (reference){memory, kt_graph_new_with_store(store), .status = KT_ERROR_SIZE};
    r->exact = ir_specialize(r->g, function, pins, pin_count);
    if (!r->exact.body) return r;

    FOR_EACH (x, r->exact.body->parameters) {
        PUSH(memory, r->inputs, new_operand(memory, (*x)->text, type_of(*x)));
        fill_operand(&LAST(r->inputs), ir_shape(*x), kind, seed);
    }
    FOR_EACH (y, r->exact.body->results) {
        const char *name = text_format(memory, "output %zu", r->output_count++);
        PUSH(memory, r->results, new_operand(memory, name, type_of(*y)));
    }
    for (size_t i = 0; i < kt_store_count(store); i++) {
        const char *name = kt_store_name(store, i);
        const kt_buffer *value = kt_array_buffer(kt_store_find(store, name));
        PUSH(memory, r->results, new_operand(memory, name, *value));
        memcpy(LAST(r->results).before, value->data, LAST(r->results).bytes);
    }
    void **results = NEW_ARRAY(memory, void *, r->results.count + 1);
    for (size_t i = 0; i < r->results.count; i++)
        results[i] = r->results.items[i].after;
    r->status = interpret(r, &r->exact, results);
    return r;
}

void reference_keep(const reference *r, const operand *x, const void *data) {
    memcpy(stored(r, x), data, x->bytes);
}

/* Comparing */

/* Infinite if the two are not on one scale. Zeros are alike, and so are NaNs. */
static double distance(const operand *expected, const void *actual, int64_t i) {
    scalar a = scalar_load(expected->dtype, expected->after, i);
    scalar b = scalar_load(expected->dtype, actual, i);
    if (expected->dtype == KT_BOOL) b.u = ((const uint8_t *)actual)[i];
    if (!dtype_is_float(expected->dtype)) return a.u == b.u ? 0 : INFINITY;
    if (a.f == b.f || (isnan(a.f) && isnan(b.f))) return 0;
    return isfinite(a.f - b.f) ? fabs(a.f - b.f) : INFINITY;
}

/* Runs come in opposite pairs. Later ones try a bias, weaker noise and stronger noise. */
static bool run_jittered(reference *r) {
    static const double strengths[] = {1, 1, 2, 0.1, 4, 0.3, 1, 0.05, 2, 8, 1, 4};
    int run = r->jittered_runs, pair = run / 2;
    if (run == MOST_JITTERED_RUNS || !r->exact.body) return false;
    r->jittered_runs++;
    kt_graph_clear_error(r->g);
    if (!run) r->jittered = with_jitter(r->memory, &r->exact, &r->source);
    r->source = (noise){
        {pair}, run % 2 ? -strengths[pair] : strengths[pair], pair % 5 == 1, r->source.flushes};

    arena scratch = {0};
    void **results = NEW_ARRAY(&scratch, void *, r->results.count + 1);
    for (size_t i = 0; i < r->results.count; i++)
        results[i] = arena_alloc(&scratch, r->results.items[i].bytes + 1, 1);
    bool is_comparable = interpret(r, &r->jittered, results) == r->status;
    for (size_t k = 0; k < r->results.count && is_comparable; k++) {
        operand *x = &r->results.items[k];
        if (!x->spread) x->spread = NEW_ARRAY(r->memory, double, x->count + 1);
        for (int64_t i = 0; i < x->count; i++)
            x->spread[i] = fmax(x->spread[i], distance(x, results[k], i));
    }
    arena_free(&scratch);
    return true;
}

bool reference_allows_status(reference *r, kt_status status) {
    while (status != r->status && !(r->statuses >> status & 1))
        if (!run_jittered(r)) return false;
    return true;
}

static const char *element_text(text *out, kt_dtype dtype, const void *data, int64_t i) {
    scalar x = scalar_load(dtype, data, i);
    if (dtype_is_float(dtype))
        text_printf(out, "%.*g", dtype == KT_F64 ? 17 : 9, x.f);
    else
        text_printf(out, "%" PRId64, x.i);
    return text_string(out);
}

/* What a deep graph's element may be off by, with no further question: a few hundred roundings of
 * a typical element. For a variable that is one of its changes, which would hide behind its value.
 */
typedef struct {
    double typical, epsilon;
} yardstick;

static double change_at(const operand *x, int64_t i) {
    return scalar_load(x->dtype, x->after, i).f - scalar_load(x->dtype, x->before, i).f;
}

static yardstick yardstick_for(const reference *r, const operand *x) {
    if (!r->is_deep || (x->dtype != KT_F32 && x->dtype != KT_F64)) return (yardstick){0};
    double squares = 0, count = 0;
    for (int64_t i = 0; i < x->count; i++) {
        double change = change_at(x, i); /* an output starts from zeros */
        if (change == 0 || !isfinite(change)) continue;
        squares += change * change;
        count++;
    }
    return count ? (yardstick){sqrt(squares / count), x->dtype == KT_F32 ? 0x1p-24 : 0x1p-53}
                 : (yardstick){0};
}

static double allowance(yardstick y, const operand *x, int64_t i) {
    if (!y.epsilon || !isfinite(change_at(x, i))) return 0;
    return y.epsilon * (DEEP_ROUNDINGS * (y.typical + fabs(change_at(x, i))) +
                        4 * fabs(scalar_load(x->dtype, x->after, i).f));
}

bool reference_allows_value(reference *r, const operand *expected, const void *actual,
                            verdict *result) {
    if (!memcmp(expected->after, actual, expected->bytes)) {
        result->exact += expected->count;
        return true;
    }
    yardstick y = yardstick_for(r, expected);
    for (int64_t i = 0; i < expected->count; i++) {
        double off = distance(expected, actual, i), spread = 0, allowed = allowance(y, expected, i);
        while (off >
               allowed + SPREADS_ALLOWED * (spread = expected->spread ? expected->spread[i] : 0)) {
            if (run_jittered(r)) continue;
            snprintf(result->message, sizeof result->message,
                     "element %" PRId64 " of %s is %s, and not %s to within %.3g", i,
                     expected->name, element_text(SHORT_TEXT(32), expected->dtype, actual, i),
                     element_text(SHORT_TEXT(32), expected->dtype, expected->after, i),
                     allowed + SPREADS_ALLOWED * spread);
            return false;
        }
        ++*(off == 0 ? &result->exact : isinf(spread) ? &result->unknown : &result->close);
    }
    return true;
}

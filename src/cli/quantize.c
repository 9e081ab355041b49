/* --quantize and --calibrate */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli.h"

kt_weights_format weights_format_named(const char *name) {
    return CHOOSE("--quantize", name, {"int8", KT_WEIGHTS_INT8}, {"int4", KT_WEIGHTS_INT4},
                  {"f16", KT_WEIGHTS_F16}, {"bf16", KT_WEIGHTS_BF16});
}

/* A value for each input of a function, or for none. */
typedef struct {
    kt_array **arrays;
    kt_buffer *buffers;
    size_t count;
} samples;

static void free_samples(samples *s) {
    for (size_t i = 0; i < s->count; i++)
        kt_array_release(s->arrays[i]);
    free(s->arrays);
    free(s->buffers);
    *s = (samples){0};
}

/* `flag` names the option that needs every input. Without one, a missing input leaves none. */
static samples read_samples(request r, words files, const kt_function_info *f, const char *flag) {
    if (!files.count) return (samples){0};
    size_t count = f->inputs.count;
    samples s = {allocate(count, sizeof(kt_array *)), allocate(count, sizeof(kt_buffer)), count};
    r.inputs = files;
    read_inputs(&r, f, s.arrays);
    for (size_t i = 0; i < s.count; i++) {
        const kt_tensor *x = f->inputs.items[i];
        if (s.arrays[i])
            s.buffers[i] = *kt_array_buffer(s.arrays[i]);
        else if (flag)
            fail("%s needs samples of input '%s', %s", flag, kt_tensor_name(x),
                 kt_tensor_type_text(x));
        else {
            fprintf(stderr, "keratin: no error is measured without input '%s'\n",
                    kt_tensor_name(x));
            free_samples(&s);
        }
    }
    return s;
}

/* The first that does not train, preferably of those that the request is about. */
static bool find_inference(const request *r, const kt_graph *g, kt_function_info *info) {
    for (size_t i = 0; selected_function(r, g, i, info); i++)
        if (!info->training) return true;
    for (size_t i = 0; kt_graph_function(g, i, info); i++)
        if (!info->training) return true;
    return false;
}

static void print_report(const request *r, const kt_quantize_report *report) {
    fprintf(stderr, "Quantized %zu weight%s to %s%s: %s before, %s after\n", report->narrowed,
            report->narrowed == 1 ? "" : "s", r->quantize,
            r->calibration.count ? ", with activations" : "",
            bytes_figure((double)report->bytes_before).text,
            bytes_figure((double)report->bytes_after).text);
    for (size_t i = 0; i < report->error_count; i++)
        if (isinf(report->errors[i].largest))
            fprintf(stderr, "  output_%zu has another shape now, or an infinite error\n", i);
        else
            fprintf(stderr, "  output_%zu has an error of %.3g%%, and at most %.3g\n", i,
                    100 * report->errors[i].relative, report->errors[i].largest);
}

void quantize_model(const request *r, kt_graph *g) {
    kt_function_info f, named;
    bool infers = find_inference(r, g, &f);
    bool is_named = infers && r->function && selected_function(r, g, 0, &named) && !named.training;
    if (!infers && r->calibration.count) fail("--calibrate needs a function that does not train");

    /* The command's inputs may be those of another function, or examples to train on. */
    bool is_of_another = r->function ? !is_named : r->train;
    bool takes_inputs = infers && !is_of_another && !f.updates.count && !r->streamed.count;
    samples calibration = read_samples(*r, r->calibration, &f, "--calibrate");
    samples inputs = read_samples(*r, takes_inputs && !r->quiet ? r->inputs : (words){0}, &f, NULL);
    const samples *tried = inputs.count || r->quiet ? &inputs : &calibration;
    const kt_quantize_report *report = kt_quantize_graph(
        g, weights_format_named(r->quantize),
        KT_QUANTIZE_GRAPH(.function = is_named ? f.name : NULL, .fast_math = r->fast_math,
                          .calibration = calibration.buffers,
                          .calibration_count = calibration.count, .inputs = tried->buffers,
                          .input_count = tried->count, .pins = r->pinned.items,
                          .pin_count = r->pinned.count, .data_max = r->data_max));
    free_samples(&calibration);
    free_samples(&inputs);
    check_graph(g);
    if (!r->quiet) print_report(r, report);
}

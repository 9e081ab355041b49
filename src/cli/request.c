/* The request as a whole: its memory, and which options go together. */
#include <stdlib.h>

#include "cli.h"

#define WORD_LISTS(r)                                                                   \
    ((words *const[]){&(r)->inputs, &(r)->outputs, &(r)->op_libraries, &(r)->trainable, \
                      &(r)->validation, &(r)->states, &(r)->streamed, &(r)->calibration, NULL})

request request_new(size_t most_words) {
    request r = {
        .pinned.items = allocate(most_words, sizeof(kt_pin)),
        .maxima.items = allocate(most_words, sizeof(kt_pin)),
        .seconds = 1,
    };
    for (words *const *list = WORD_LISTS(&r); *list; list++)
        (*list)->items = allocate(most_words, sizeof(char *));
    return r;
}

static void check_training(const request *r, const command *c) {
    bool shapes_step = r->loss || r->optimizer || r->class_axis.is_set;
    bool adapts = r->new_head || r->lora;
    if (!is_onnx(r->model) && (r->train || adapts))
        fail_usage("--train, --new-head and --lora go with a model NAME.onnx");
    if (c->bit != TRAIN) {
        if (!r->train && (shapes_step || r->learning_rate || r->ignore_label.is_set ||
                          (r->trainable.count && !r->lora) || (r->loss_on && !r->new_head)))
            fail_usage("--loss, --loss-on, --class-axis, --ignore-label, --optimizer, "
                       "--learning-rate and --trainable go with --train");
        if (!r->train && r->output_is)
            fail_usage("--output-is goes with --train and a cross-entropy");
        return;
    }
    if (!r->inputs.count) fail_usage("train needs the data, such as a .npz or safetensors file");
    if (r->outputs.count != 1) fail_usage("train needs one -o OUT");
    const char *out = r->outputs.items[0];
    if (r->validation.count && r->validation_split)
        fail_usage("give --validation or --validation-split, but not both");
    if (ends_with(out, ".npz") || ends_with(out, ".npy") || ends_with(out, ".json") ||
        ends_with(out, ".ktg") || (is_onnx(out) && !is_onnx(r->model)))
        fail_usage("-o takes a safetensors file, or NAME.onnx for an ONNX model, not '%s'", out);
    if (!is_onnx(r->model) &&
        (shapes_step || r->trainable.count || r->loss_on || r->output_is || r->ignore_label.is_set))
        fail_usage(
            "a saved graph's own function 'train' has its loss, its optimizer and its choice "
            "of weights; those options go with a model NAME.onnx");
}

/* The command trains every layer, also those with their weights in Constant nodes. */
static void complete_training(request *r) {
    r->train = true;
    if (!r->epochs) r->epochs = 1;
    if (!r->trainable.count) r->trainable.items[r->trainable.count++] = "layer:*";
}

static void check_request(const request *r, const command *c) {
    if (!r->model) fail_usage("%s needs a model, NAME.ktg or NAME.onnx", c->name);
    bool measures_errors = r->quantize && !r->train && !r->streamed.count;
    if (r->inputs.count && !measures_errors && !(c->bit & (RUN | TRAIN | BENCH)))
        fail_usage("%s takes one model, but '%s' follows it", c->name, r->inputs.items[0]);
    if (c->bit == COMPILE && r->outputs.count != 1) fail_usage("compile needs one -o FOLDER/NAME");
    if ((r->ignore_extra || r->allow_missing) && !r->weights)
        fail_usage("--ignore-extra and --allow-missing go with --weights");
    check_training(r, c);
    if (r->calibration.count &&
        (!r->quantize || weights_format_named(r->quantize) != KT_WEIGHTS_INT8))
        fail_usage("--calibrate goes with --quantize int8");
    if (r->quantize) weights_format_named(r->quantize);
    if (r->block.size && !r->streamed.count) fail_usage("--block goes with --stream");
    if (r->states.count && (r->train || !is_onnx(r->model)))
        fail_usage("--state goes with a model NAME.onnx, and without --train");
    /* Only a cache has use for both: the maximum is its capacity, and the pin its filled part. */
    for (size_t i = 0; i < r->pinned.count && !r->states.count; i++)
        if (find_pin(r->maxima, r->pinned.items[i].name))
            fail_usage("--dim gives '%s' twice", r->pinned.items[i].name);
}

void request_settle(request *r, const command *c) {
    check_request(r, c);
    if (c->bit == TRAIN) complete_training(r);
}

static void free_pins(pins list) {
    for (size_t i = 0; i < list.count; i++)
        free((char *)list.items[i].name);
    free(list.items);
}

void request_drop_pins(request *r) {
    size_t kept = 0;
    for (size_t i = 0; i < r->maxima.count; i++) {
        kt_pin maximum = r->maxima.items[i];
        if (find_pin(r->pinned, maximum.name))
            free((char *)maximum.name);
        else
            r->maxima.items[kept++] = maximum;
    }
    r->maxima.count = kept;
    free_pins(r->pinned);
    r->pinned = (pins){0};
}

void request_free(request *r) {
    free_pins(r->pinned);
    free_pins(r->maxima);
    for (words *const *list = WORD_LISTS(r); *list; list++)
        free((*list)->items);
}

/* Importing ONNX models.
 *
 * A model becomes ordinary tensors of a graph, so it can be extended, differentiated and compiled.
 * Its float initializers, other than scalars, become variables of the same names. A named dimension
 * becomes a named size, with '_' for each run of characters that no C identifier has. One without a
 * name is called after its input and its axis: "x_0". */
#ifndef KERATIN_ONNX_H
#define KERATIN_ONNX_H

#include "keratin/module.h"

KT_BEGIN_DECLS

/* What stands for one of a model's inputs, in place of a new placeholder. Set one of the two. */
typedef struct kt_onnx_input {
    const char *name;
    kt_tensor *tensor;
    const kt_buffer *constant; /* is copied; unlike a tensor, it may decide a shape */
} kt_onnx_input;

/* An input whose next value is an output. Each '*' in `input` matches any text, and stands for the
 * same text in `output`. If the output is the input with rows appended, the state is a cache: it
 * has as many rows as the maximum of the input's size, and that size tells how many are filled. */
typedef struct kt_onnx_state {
    const char *input, *output;
} kt_onnx_state;

/* Readies a model for training. With any such options, the main graph's Dropout and
 * BatchNormalization nodes that were exported for training act so in the training phase alone, and
 * a model without float initializers gets variables for its Constant nodes. */
typedef struct kt_onnx_tuning_options {
    size_t size;
    const char *output; /* the one to train; default: the first that holds floats */

    /* Shell patterns for the names of weights; default: all. One that matches none, or starts with
     * "layer:", also takes the weights of the nodes that match, even out of Constant nodes. */
    const char *const *trainable;
    size_t trainable_count;

    int64_t new_head;  /* non-zero: start the output's last layer anew with so many classes */
    int64_t lora_rank; /* non-zero: the selected layers get adapters, "WEIGHT.lora_a" and
                          "WEIGHT.lora_b", and only those and a new head are trainable */
    uint64_t seed;     /* of the new weights */
} kt_onnx_tuning_options;
#define KT_ONNX_TUNING(...) KT_OPTIONS(kt_onnx_tuning_options, __VA_ARGS__)

typedef struct kt_onnx_options {
    size_t size;
    const kt_pin *pins; /* these dimensions become plain numbers; see KT_PINS */
    size_t pin_count;
    const kt_pin *maxima; /* of those that stay open; see KT_MAXIMA */
    size_t maximum_count;
    const kt_onnx_input *inputs; /* see KT_ONNX_INPUTS */
    size_t input_count;
    int64_t no_predict; /* non-zero: declare no function `predict` */
    const char *folder; /* of external data; default: the file's, or none for kt_onnx_parse */
    const char **needs_constant; /* receives the name of an input whose values decide a shape, if
                                    that is why the import failed, and otherwise NULL */
    kt_file_callback *on_file;   /* hears of the file of each tensor with external data */
    void *on_file_user;
    const kt_onnx_state *states; /* see KT_ONNX_STATES */
    size_t state_count;
    int64_t fast_math; /* non-zero: MatMulNBits rounds its input to i8, at any accuracy_level */
    const kt_onnx_tuning_options *tuning;
} kt_onnx_options;
#define KT_ONNX(...) KT_OPTIONS(kt_onnx_options, __VA_ARGS__)
#define KT_ONNX_INPUTS(...)                            \
    .inputs = KT_ITEMS_OF(kt_onnx_input, __VA_ARGS__), \
    .input_count = KT_COUNT_OF(kt_onnx_input, __VA_ARGS__)
#define KT_ONNX_STATES(...)                            \
    .states = KT_ITEMS_OF(kt_onnx_state, __VA_ARGS__), \
    .state_count = KT_COUNT_OF(kt_onnx_state, __VA_ARGS__)

/* An imported model. It lives as long as its graph. */
typedef struct kt_onnx_model {
    kt_list inputs; /* those that are not constants, in the model's order, with states last */
    const char *const *input_names;
    kt_list outputs;
    const char *const *output_names;
    const char *const *output_ops; /* what computed each before any reshaping or cast, such as
                                      "Softmax"; "" if no op did */
    kt_list variables;
} kt_onnx_model;

/* Adds the model in a .onnx file to `graph`, with a function `predict` from its inputs to its
 * outputs. Returns NULL on failure; see kt_graph_error. */
KT_API const kt_onnx_model *kt_onnx_import(kt_graph *graph, const char *path,
                                           const kt_onnx_options *options);

/* The same for the bytes of such a file in memory. */
KT_API const kt_onnx_model *kt_onnx_parse(kt_graph *graph, const void *data, size_t bytes,
                                          const kt_onnx_options *options);

/* An input, an initializer or a node's output in the model's main graph, by its name in the file.
 * NULL if there is none such. Gradient: as the ops that compute it. */
KT_API kt_tensor *kt_onnx_value(const kt_onnx_model *model, const char *name);

/* How many of the last inputs are states, with their next values as the last outputs. */
KT_API size_t kt_onnx_state_count(const kt_onnx_model *model);

typedef enum kt_onnx_output_kind {
    KT_ONNX_OUTPUT_UNKNOWN,
    KT_ONNX_OUTPUT_LOGITS, /* also the logarithms of probabilities, as from LogSoftmax */
    KT_ONNX_OUTPUT_PROBABILITIES
} kt_onnx_output_kind;

/* What an output seems to hold: probabilities if the ops that compute it keep it between 0 and 1,
 * as a softmax or a sigmoid in any usual spelling does, and otherwise logits.
 * KT_ONNX_OUTPUT_UNKNOWN if there is no such output. */
KT_API kt_onnx_output_kind kt_onnx_output_is(const kt_onnx_model *model, size_t index);

typedef struct kt_onnx_logits_options {
    size_t size;
    int64_t output_is; /* a kt_onnx_output_kind; default: what kt_onnx_output_is says */
    int64_t is_binary; /* non-zero: for kt_binary_crossentropy, not for a categorical one */
} kt_onnx_logits_options;
#define KT_ONNX_LOGITS(...) KT_OPTIONS(kt_onnx_logits_options, __VA_ARGS__)

/* An output as logits, for a cross-entropy with KT_FROM_LOGITS. Those of probabilities are taken
 * from before the softmax or the sigmoid, or else from the probabilities, kept kt_epsilon away from
 * 0 and 1. NULL if `model` is. Gradient: yes. */
KT_API kt_tensor *kt_onnx_logits(const kt_onnx_model *model, size_t index,
                                 const kt_onnx_logits_options *options);

/* The index of the output that the options of tuning chose, or 0. */
KT_API size_t kt_onnx_tuned_output(const kt_onnx_model *model);

/* The updates of a tuned model's batch norms, for the function that trains it. Gradient: none. */
KT_API kt_list kt_onnx_updates(const kt_onnx_model *model);

/* Writes the model as a .onnx file, with the values that its variables have now. It reads the
 * model's own file again. Adapters are merged into float weights, and stay as nodes beside
 * quantized ones. A model with external data gets the file PATH.data too. On failure no file has
 * changed; see kt_graph_error. */
KT_API kt_status kt_onnx_save(const kt_onnx_model *model, const char *path);

KT_END_DECLS
#endif

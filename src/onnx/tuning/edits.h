/* The edits that tuning makes, and their common state. */
#ifndef ONNX_TUNING_EDITS_H
#define ONNX_TUNING_EDITS_H

#include "onnx/tuning/editor.h"
#include "onnx/tuning/tuning.h"

typedef struct {
    kt_tensor *variable, *next;
} statistic;

typedef struct tuning {
    editor e;
    kt_onnx_tuning_options options;
    const kt_onnx_model *trained; /* while saving, the model that has the values; or NULL */
    const char *output;
    const node_proto *head; /* the new one, or NULL */
    bool trains_all;
    map is_chosen; /* otherwise, the slots to train */
    map is_merged; /* tensors */
    map is_phased; /* nodes that act as in training in that phase alone */
    map statistics_by_variable;
    VECTOR(statistic *) statistics;
    uint64_t drawn_count; /* of the new tensors that start at random */
} tuning;

/* weights.c */

/* A stored tensor, as a node reads it: perhaps through casts, moves and dequantizing. */
typedef struct {
    slot *home;
    tensor_proto *tensor; /* NULL if the input is no such thing */
    int32_t type;         /* of the input */
    bool is_transposed, is_reshaped, is_quantized;
} weight;

weight weight_of(editor *e, const node_proto *node, size_t index);

bool is_float_type(int64_t type);

/* Whether the importer makes a variable of it, if it is an initializer. */
bool can_be_variable(const tensor_proto *tensor);

/* layers.c */

/* A product or a convolution of floats with weights. */
typedef struct {
    node_proto *node;          /* that gives the result */
    const node_proto *product; /* that reads the weights: the same, or an integer one before it */
    const char *input;
    weight weight;
    size_t rank;
    int64_t shape[KT_MAX_RANK]; /* that its weights have, or would have as floats */
    size_t outputs_axis;        /* 0 or 1 */
    bool is_packed;             /* it stands for a MatMul, and itself decodes the weights */
} layer;

/* Whether a layer ends in this node. */
bool layer_of(editor *e, node_proto *node, layer *found);

/* values.c */

/* A tensor that is `fill` everywhere. */
tensor_proto *filled_tensor(tuning *t, int32_t type, kt_ints shape, float fill);

/* First weights for a layer like `l` with so many outputs. */
tensor_proto *drawn_weights(tuning *t, const layer *l, int64_t outputs);

/* The value that a tensor has now, as the data of `tensor`. */
void fill_from(importer *im, tensor_proto *tensor, kt_tensor *x);

/* selection.c */

/* Whether a pattern matches the name of the node or of the weight. Either may be NULL. */
bool pattern_selects(const char *pattern, const node_proto *node, const slot *home);

void choose(tuning *t, const char *name);
bool is_chosen(tuning *t, const slot *home);
void choose_variables(tuning *t);

/* head.c */
void replace_head(tuning *t);

/* adapters.c */
void add_adapters(tuning *t);

/* phases.c */
void find_phased_nodes(tuning *t);

#endif

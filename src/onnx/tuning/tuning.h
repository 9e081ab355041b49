/* Readying a model for training.
 *
 * A new head and adapters are edits of the decoded model, which is then imported like any other.
 * Saving decodes the file again and makes the same edits, so the two cannot drift apart:
 *
 *     y = MatMul(x, w)     ->     y = Add(MatMul(x, w), MatMul(MatMul(x, w.lora_a), w.lora_b)) */
#ifndef ONNX_TUNING_TUNING_H
#define ONNX_TUNING_TUNING_H

#include "onnx/importer.h"

/* What outlives an import, for training the model and for saving it. */
typedef struct recipe {
    const char *path, *folder;
    kt_onnx_tuning_options options; /* without a size if the model is not tuned */
    size_t output;
    kt_list updates;
} recipe;

/* Edits the importer's model, and sets its `tuning`. `options` may be NULL, for no edit. */
void onnx_tune(importer *im, const kt_onnx_tuning_options *options, const kt_onnx_model *trained);

/* Once the initializers are bound. */
void onnx_freeze_unchosen(importer *im, const scope *names);

const recipe *onnx_keep_recipe(importer *im, const named_tensors *outputs);

const recipe *onnx_recipe_of(const kt_onnx_model *model);

/* Whether a node that was exported for training acts so in that phase alone. */
bool node_is_phased(const struct node *n);

/* A statistic of a phased node, after the updates that earlier nodes made to it. */
kt_tensor *node_statistic(const struct node *n, size_t index);

/* Has each step of training store `next` there, if it is a variable. */
void node_move_statistic(const struct node *n, size_t index, kt_tensor *next);

#endif

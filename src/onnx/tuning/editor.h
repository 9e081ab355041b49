/* Changing the main graph of a decoded model. */
#ifndef ONNX_TUNING_EDITOR_H
#define ONNX_TUNING_EDITOR_H

#include "onnx/importer.h"

/* What a name stands for. */
typedef struct {
    const char *name;
    tensor_proto *initializer;
    node_proto *maker;
    size_t readers;
    bool is_taken;
    bool is_stale; /* what the model declares of it no longer holds */
} slot;

typedef struct {
    importer *im;
    graph_proto *graph; /* its lists stay as they are until editor_close */
    map slots, dropped_nodes, followers;
    VECTOR(tensor_proto *) added;
} editor;

editor editor_open(importer *im);
void editor_close(editor *e);

slot *edit_slot(editor *e, const char *name);

/* Takes `wanted`, with a number after it if that is in use. */
char *edit_claim_name(editor *e, const char *wanted);

/* Adds an initializer, whose name has been claimed. */
void edit_add_tensor(editor *e, tensor_proto *tensor);

/* A new node after `leader` and its other followers. `second` may be NULL. */
node_proto *edit_add_node(editor *e, const node_proto *leader, const char *op, const char *first,
                          const char *second, const char *output);

void edit_drop_node(editor *e, node_proto *node);

/* Keeps the first `count` inputs. What then has no reader goes. */
void edit_cut_inputs(editor *e, node_proto *node, size_t count);

/* Has an input read another name. */
void edit_redirect_input(editor *e, node_proto *node, size_t index, const char *name);

/* Makes a new tensor an input. It gets the name of the old one, unless others still read that. */
void edit_replace_input(editor *e, node_proto *node, size_t index, tensor_proto *tensor);

#endif

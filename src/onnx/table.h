/* The ops that can be imported. */
#ifndef ONNX_TABLE_H
#define ONNX_TABLE_H

#include "onnx/node.h"

/* How an op takes part in computing shapes. */
typedef enum {
    FOLD_NEVER,
    FOLD_NUMBERS, /* it is cheap to evaluate on small constants; the rest also take open sizes */
    FOLD_MOVE,    /* it rearranges its first input, or all if they are MANY */
    FOLD_PRODUCT,
    FOLD_LEAST,
    FOLD_GREATEST,
    FOLD_WHOLE, /* it leaves a whole number as it is */
    FOLD_NEG,
    FOLD_ABS,
    FOLD_NOT,
    FOLD_ADD,
    FOLD_SUB,
    FOLD_MUL,
    FOLD_DIV,
    FOLD_MOD,
    FOLD_MIN,
    FOLD_MAX,
    FOLD_EQUAL,
    FOLD_LESS,
    FOLD_GREATER,
    FOLD_AT_MOST,
    FOLD_AT_LEAST,
    FOLD_WHERE
} folding;

enum { MANY = -1 };

typedef kt_tensor *op_rule(node *n);

typedef struct op {
    const char *name;
    op_rule *rule;
    int most_inputs;
    folding fold;
    int since; /* set where older opsets give the same operands another meaning */

    /* For a rule that several ops share. */
    kt_tensor *(*unary)(kt_tensor *x);
    kt_tensor *(*binary)(kt_tensor *a, kt_tensor *b);
    kt_tensor *(*reduction)(kt_tensor *x, const kt_reduce_options *options);
    kt_combiner combiner;

    bool takes_lists; /* an input may be a sequence or an optional */

    uint32_t scales; /* a bit for each input that is a scale; the last one is for all the rest */
} op;

/* NULL if there is none such. */
const op *onnx_find_op(const char *name);

/* ops/library.c */

/* That of the table, or else one that the user has registered with the graph, or NULL. */
const op *onnx_op_of(importer *im, const node_proto *proto);

/* The name under which the user may register it: "com_example_Gelu". */
const char *onnx_registered_name(importer *im, const char *op_name);

static inline bool node_is(const node *n, const char *op_name) {
    return same_text(n->op->name, op_name);
}

#endif

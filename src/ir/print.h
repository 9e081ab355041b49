/* The IR as text. */
#ifndef IR_PRINT_H
#define IR_PRINT_H

#include "ir/graph.h"

/* Deterministic: values are numbered in the order of their printing. `out` needs an arena that
 * never returns NULL. */
void ir_print_function(text *out, const ir_function *function);

/* Functions over one list of nodes, so that what they share stays shared: the body of a .ktg. */
typedef struct ir_listing {
    kt_graph *graph;
    kt_list nodes; /* all that the functions need, their parameters too, oldest first */
    const ir_function *functions;
    size_t function_count;

    /* Appends to a node's line what the IR does not know, and the place of a large constant. May
     * return a gradient rule, to print after the line. Its nodes are those that it needs beside the
     * keys of `in_scope`, and `rule_depth` rules lie around it. */
    const ir_region *(*annotate)(void *context, text *out, const kt_tensor *node,
                                 const map *in_scope, int rule_depth);
    void *context;
} ir_listing;

void ir_print_listing(text *out, const ir_listing *listing);

/* Whether it is a constant with too many elements for its line. */
bool ir_is_large_constant(const kt_tensor *node);

/* How an attribute is written. Only the two kinds of size may be open. */
typedef enum {
    IR_FORM_NUMBERS,
    IR_FORM_SIZES,
    IR_FORM_NUMBER,
    IR_FORM_SIZE,
    IR_FORM_FLAG,
    IR_FORM_OP
} ir_attribute_form;

ir_attribute_form ir_form_of(const char *attribute);

#endif

/* The statements of a .ktg file. */
#ifndef KTG_READ_H
#define KTG_READ_H

#include "keratin/variables.h"
#include "ktg/lexer.h"

typedef struct {
    kt_tensor *node;
    kt_variable_options options;
} read_variable;

typedef struct reader {
    lexer l;
    kt_store *own_store;      /* the graph's; while reading, the graph has the file's values */
    const char *values_name;  /* for messages */
    const char *values_fault; /* why there are none, which matters once one is needed */

    /* What the file declares. The frontend hears of them only when all of it has been read. */
    VECTOR(read_variable) variables;
    VECTOR(kt_tensor *) placeholders;

    map sizes, values, scopes, variable_names, placeholder_names, stored_names;
    size_t function_nodes, function_count;
    uint64_t version;

    int rule_depth;
    VECTOR(kt_tensor *) rule_uses; /* of each value, by the gradient rules that are being read */
    size_t data_size_count;
} reader;

/* Reads from the signature to the end, adding nodes, named sizes and functions to the graph. */
void read_graph(reader *r);

#endif

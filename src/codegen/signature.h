/* A function's parameters, as the header and the ES module name them. */
#ifndef CODEGEN_SIGNATURE_H
#define CODEGEN_SIGNATURE_H

#include "codegen/identifiers.h"
#include "codegen/module.h"

typedef enum { SIZE, INPUT, OUTPUT, STATE } parameter_role;

typedef struct parameter {
    parameter_role role;
    const char *identifier;
    const char *name; /* the user's, if there is one */
    const kt_tensor *tensor;
    int64_t maximum;                  /* of a size */
    const struct parameter *shape_of; /* the output whose real shape it receives, or NULL */
    const char *numbered; /* of an output with a name, its identifier without: "output_2" */
} parameter;

typedef struct {
    const char *symbol;
    VECTOR(parameter) parameters; /* the states come last, and are members of one struct */
    bool has_states, writes_variables;
} signature;

/* The sizes come first, then the inputs and the outputs. */
signature signature_of(arena *memory, const char *model, const program *p);

/* A user's name may hold anything, so it stays in a comment, without what could end or bend one. */
void print_in_comment(text *out, const char *name);

#endif

/* What the interpreter's files share. */
#ifndef IR_INTERPRETER_RULES_H
#define IR_INTERPRETER_RULES_H

#include <string.h>

#include "ir/build.h"

/* One node to compute. A tuple's data is an array of pointers to its parts. */
typedef struct ir_step {
    const kt_tensor *node;
    const void *const *operands;
    void *result;       /* allocated by the caller */
    struct slot *slots; /* the values of the function in progress, for the ops with regions */
} ir_step;

/* Running out of memory is the one failure that a rule leaves to its caller to describe. */
typedef kt_status ir_interpret_rule(const ir_step *s);

ir_interpret_rule interpret_elementwise;
#define X(name, ...) ir_interpret_rule interpret_##name;
IR_TENSOR_OPS(X)
#undef X

/* A binary elementwise op, with a float result left unrounded. */
scalar interpreter_combine(ir_op op, kt_dtype dtype, scalar a, scalar b);

/* The number of elements in the axes from `begin` up to `end`. */
static inline int64_t elements_between(const ir_type *type, int begin, int end) {
    int64_t count = 1;
    for (int axis = begin; axis < end; axis++)
        count *= type->dims[axis];
    return count;
}

static inline int64_t elements_of(const ir_type *type) {
    return elements_between(type, 0, type->rank);
}

static inline size_t bytes_of(const ir_type *type) {
    return elements_of(type) * kt_dtype_size(type->dtype);
}

/* Unlike memcpy, this takes the NULL that an empty tensor's data may be. */
static inline void copy_tensor(void *to, const void *from, const ir_type *type) {
    if (from && elements_of(type)) memcpy(to, from, bytes_of(type));
}

#endif

/* Running a function once, by the interpreter or as compiled code, and remembering the work. */
#ifndef DRIVER_EXECUTE_H
#define DRIVER_EXECUTE_H

#include "ir/function.h"

typedef struct execution {
    const ir_function *function; /* needed only during the call */
    const kt_pin *pins;          /* for every named size that it uses */
    size_t pin_count;
    const void *const *inputs; /* of the types that the pins give its parameters */
    kt_array **outputs;        /* receives new arrays on success */
    double expected_calls;     /* to weigh against compiling; infinite to compile in any case */
    bool fast_math;
    bool *has_begun; /* set once the function runs, and so tells the other ranks of any failure */
    int64_t data_max;
} execution;

/* Errors go to the function's graph. `scratch` never returns NULL. */
kt_status driver_execute(arena *scratch, const execution *request);

#endif

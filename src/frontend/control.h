/* What the branches and loops of the public API share. */
#ifndef FRONTEND_CONTROL_H
#define FRONTEND_CONTROL_H

#include "frontend/lists.h"
#include "frontend/state.h"
#include "keratin/control.h"

struct kt_results {
    kt_graph *g;
    tensor_vector tensors;
};

/* Surrounds a call of a user's callback, and stays where it is until callback_leave. */
typedef struct callback_frame {
    kt_results results;
    ir_caller caller;
    loop_trace loop;
} callback_frame;

/* `iteration` is that of the loop which the callback builds a part of, or NULL for a branch. False
 * if the graph has failed; the callback is then not called, and nor is callback_leave. */
bool callback_enter(callback_frame *frame, kt_graph *g, kt_tensor *iteration);

/* What the callback yielded; empty if the graph has failed. */
kt_list callback_leave(callback_frame *frame);

/* Selects by a condition that lines up with the leading axes of the values. */
kt_tensor *select_leading(kt_tensor *condition, kt_tensor *if_true, kt_tensor *if_false);

#endif

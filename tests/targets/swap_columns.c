/* The learner's custom op. It uses every field of its call, to show that their layout is right. */
#if __has_include("keratin_rt.h")
#include "keratin_rt.h"
#else
#include <keratin/runtime.h>
#endif

/* Swaps the two columns of the first input, and adds the second input and the attribute. */
int swap_columns(const kt_op_call *call) {
    if (call->input_count != 2 || call->output_count != 1 || call->attribute_count != 1 ||
        call->user || call->inputs[1].dtype != KT_I32 || call->outputs->rank != 2)
        return 1;
    const float *x = call->inputs[0].data;
    float *y = call->outputs->data;
    int32_t shift = *(const int32_t *)call->inputs[1].data + (int32_t)call->attributes[0];
    for (int64_t i = 0; i < 2 * call->outputs->shape[0]; i++)
        y[i] = x[i ^ 1] + (float)shift;
    return 0;
}

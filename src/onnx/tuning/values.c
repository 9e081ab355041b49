/* The data of new tensors, and of trained ones. */
#include <math.h>

#include "onnx/tuning/edits.h"
#include "runtime/for_compiler.h"

/* Its elements are uniform within `spread` of `middle`. */
static tensor_proto *new_tensor(tuning *t, int32_t type, kt_ints shape, float middle,
                                float spread) {
    importer *im = t->e.im;
    double elements = 1;
    FOR_EACH (size, shape)
        elements *= (double)*size;
    if (!(elements >= 1 && elements <= INT32_MAX))
        onnx_refuse(im, "a new weight would have %.0f elements, and may have from 1 to %d",
                    elements, INT32_MAX);
    size_t count = (size_t)elements;
    kt_dtype dtype = onnx_dtype(im, type, "a new weight");
    void *data = arena_alloc(&im->memory, count, kt_dtype_size(dtype));
    t->drawn_count += spread != 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = spread ? kt_rt_philox(i, t->drawn_count, t->options.seed) : 0;
        float number = middle + spread * ((float)(bits >> 40) * 0x1p-23F - 1);
        switch (dtype) {
        case KT_F16: ((uint16_t *)data)[i] = kt_rt_f32_to_f16(number); break;
        case KT_BF16: ((uint16_t *)data)[i] = kt_rt_f32_to_bf16(number); break;
        case KT_F32: ((float *)data)[i] = number; break;
        default: ((double *)data)[i] = number;
        }
    }
    tensor_proto *tensor = proto_new_tensor(im, type, shape);
    proto_set_data(tensor, data, count * kt_dtype_size(dtype));
    return tensor;
}

tensor_proto *filled_tensor(tuning *t, int32_t type, kt_ints shape, float fill) {
    return new_tensor(t, type, shape, fill, 0);
}

/* As PyTorch starts a layer. */
tensor_proto *drawn_weights(tuning *t, const layer *l, int64_t outputs) {
    layer resized = *l;
    resized.shape[l->outputs_axis] = outputs;
    double inputs = 1;
    for (size_t axis = 0; axis < l->rank; axis++)
        if (axis != l->outputs_axis) inputs *= (double)l->shape[axis];
    return new_tensor(t, l->weight.type, (kt_ints){l->rank, resized.shape}, 0,
                      (float)(1 / sqrt(inputs)));
}

void fill_from(importer *im, tensor_proto *tensor, kt_tensor *x) {
    onnx_check(im);
    kt_ints shape = kt_tensor_shape(x);
    if (shape.count != tensor->n_dims ||
        (shape.count && memcmp(shape.items, tensor->dims, shape.count * sizeof(int64_t)) != 0) ||
        kt_tensor_dtype(x) != onnx_dtype(im, tensor->data_type, "a weight"))
        onnx_refuse(im, "the file has changed since it was imported: '%s' was %s", tensor->name,
                    kt_tensor_type_text(x));
    size_t bytes = (size_t)kt_count_params(x) * kt_dtype_size(kt_tensor_dtype(x));
    proto_set_data(tensor, arena_alloc(&im->memory, bytes, 1), bytes);
    kt_get_value(x, tensor->raw_data.data, bytes);
    onnx_check(im);
}

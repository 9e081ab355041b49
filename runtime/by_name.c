#include "runtime/by_name.h"

#include <float.h>

kt_status kt_instance_get_variable(kt_instance *instance, const char *name, kt_dtype dtype,
                                   void *values, size_t count) {
    return kt_rt_copy_variable(instance, name, dtype, values, count, false);
}

kt_status kt_instance_set_variable(kt_instance *instance, const char *name, kt_dtype dtype,
                                   const void *values, size_t count) {
    return kt_rt_copy_variable(instance, name, dtype, (void *)values, count, true);
}

/* Keras keeps its rate in f32, and the optimizers of the C API theirs in f64. */
kt_status kt_instance_get_learning_rate(kt_instance *instance, const char *name, double *rate) {
    float narrow = 0;
    if (!rate || kt_rt_copy_variable(instance, name, KT_F32, &narrow, 1, false) != KT_OK)
        return kt_rt_copy_variable(instance, name, KT_F64, rate, 1, false);
    *rate = narrow;
    return KT_OK;
}

kt_status kt_instance_set_learning_rate(kt_instance *instance, const char *name, double rate) {
    if (!instance) return KT_ERROR_ARGUMENT;
    if (!(rate >= 0 && rate <= FLT_MAX))
        return kt_rt_refuse_variable(instance, name,
                                     "a learning rate must be finite, and not negative");
    if (kt_rt_copy_variable(instance, name, KT_F32, &(float){(float)rate}, 1, true) == KT_OK)
        return KT_OK;
    return kt_rt_copy_variable(instance, name, KT_F64, &rate, 1, true);
}
